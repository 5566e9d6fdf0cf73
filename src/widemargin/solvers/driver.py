"""The loop that runs every solver: it owns time limits, progress and Ctrl-C."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, Protocol

from widemargin.native import clock

Ending = Literal["optimal", "max_iter", "max_time", "precision", "stall", "no_margin"]


@dataclass(frozen=True)
class Certificate:
    """How near a fit is to its optimum; over several subproblems, their sum or worst.

    Attributes:
        objective: The value of what the solver minimised.
        duality_gap: A bound on how far `objective` is above the best; NaN where there is none.
        kkt_violation: The largest breach of the conditions for an optimum.
        iterations: The solver's steps.
        ending: Why the solver stopped.
    """

    objective: float
    duality_gap: float
    kkt_violation: float
    iterations: int
    ending: Ending

    @property
    def converged(self) -> bool:
        return self.ending == "optimal"


def combine(certificates: Sequence[Certificate]) -> Certificate:
    """Return the certificate of independent subproblems taken together."""
    return Certificate(
        objective=sum(part.objective for part in certificates),
        duality_gap=sum(part.duality_gap for part in certificates),
        kkt_violation=max(part.kkt_violation for part in certificates),
        iterations=sum(part.iterations for part in certificates),
        ending=next((part.ending for part in certificates if not part.converged), "optimal"),
    )


@dataclass(frozen=True)
class Run:
    """What one fit may spend, and whether it shows progress. Its clock starts when it is made."""

    n_jobs: int | None = None
    max_time: float | None = None
    verbose: bool = False
    started: float = field(default_factory=clock.now)

    def is_out_of_time(self) -> bool:
        return self.max_time is not None and clock.now() - self.started > self.max_time


class Solver(Protocol):
    def step(self) -> bool:
        """Do a short piece of work, and return whether any is left."""

    def distance(self) -> float:
        """Return the distance from the optimum, in multiples of the tolerance."""


@contextmanager
def _progress_bar(solver: Solver) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = "Fitting", BarColumn(), "{task.description}", TimeElapsedColumn()
    farthest, next_line = 2.0, 0.0

    def show() -> None:
        nonlocal farthest, next_line
        distance = solver.distance()
        if not math.isfinite(distance):
            return
        distance = max(distance, 1.0)
        farthest = max(farthest, distance)
        # Solvers gain digits at a roughly steady rate.
        done = 1 - math.log(distance) / math.log(farthest)
        text = f"{distance:.3g} times the tolerance"
        bar.update(task, completed=done, description=text)
        if not (console.is_terminal or console.is_jupyter) and time.monotonic() > next_line:
            console.print(f"Fitting: {text}")  # a log file gets lines, as it cannot be redrawn
            next_line = time.monotonic() + 5

    with Progress(*columns, console=console, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield show


def drive(solver: Solver, run: Run) -> bool:
    """Step `solver` until it ends (True) or the time is up (False)."""
    if not run.verbose:
        return _step_in_time(solver, run, lambda: None)
    with _progress_bar(solver) as show:
        return _step_in_time(solver, run, show)


def _step_in_time(solver: Solver, run: Run, show: Callable[[], None]) -> bool:
    while solver.step():
        show()
        if run.is_out_of_time():
            return False
    show()
    return True
