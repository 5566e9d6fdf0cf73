"""Runs a search's independent tasks, on our own threads or on the user's joblib backend."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from widemargin.native import clock
from widemargin.native.blas import single_threaded_blas
from widemargin.native.threads import run_tasks, thread_count
from widemargin.solvers.driver import Run

Result = TypeVar("Result")


@dataclass(frozen=True)
class _SharedRun(Run):
    """Ends early when another task has failed, or Ctrl-C has reached the main thread."""

    is_abandoned: threading.Event = field(default_factory=threading.Event)

    def is_out_of_time(self) -> bool:
        return self.is_abandoned.is_set() or super().is_out_of_time()


def _on_threads(
    tasks: Sequence[Callable[[Run], Result]], run: Run, tick: Callable[[], None]
) -> list[Result]:
    n_threads = thread_count(run.n_jobs)
    each = _SharedRun(max(1, n_threads // len(tasks)), run.max_time, started=run.started)
    results: list[Any] = [None] * len(tasks)

    def work(index: int) -> None:
        results[index] = tasks[index](each)
        tick()

    def work_or_abandon(index: int) -> None:
        try:
            work(index)
        except BaseException:
            each.is_abandoned.set()
            raise

    try:
        with single_threaded_blas():
            run_tasks(work_or_abandon, len(tasks), n_threads)
    finally:
        each.is_abandoned.set()
    return results


def _on_worker(task: Callable[[Run], Result], deadline: float | None) -> Result:
    # Only the wall clock means the same on another machine.
    return task(Run(max_time=None if deadline is None else deadline - time.time()))


def _on_backend(
    tasks: Sequence[Callable[[Run], Result]], run: Run, tick: Callable[[], None]
) -> list[Result]:
    from joblib import Parallel, delayed

    deadline = None
    if run.max_time is not None:
        deadline = time.time() + run.max_time - (clock.now() - run.started)
    results = Parallel(run.n_jobs or -1)(delayed(_on_worker)(task, deadline) for task in tasks)
    for _ in results:
        tick()
    return results


def _has_chosen_backend() -> bool:
    """Tell whether the user has set a joblib backend other than threads."""
    from joblib.parallel import SequentialBackend, ThreadingBackend, get_active_backend

    backend, _ = get_active_backend(prefer="threads")
    return type(backend) not in (ThreadingBackend, SequentialBackend)


@contextmanager
def _progress(title: str, n_tasks: int, is_shown: bool) -> Iterator[Callable[[], None]]:
    if not is_shown:
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        line = bar.add_task(title, total=n_tasks)
        yield lambda: bar.advance(line)


def spread(tasks: Sequence[Callable[[Run], Result]], run: Run, title: str) -> list[Result]:
    """Call each task with its share of `run`, and return the results in order.

    joblib's own threads are left out, as it polls for their results: a short search would spend
    a tenth of its time asleep.
    """
    with _progress(title, len(tasks), run.verbose) as tick:
        return (_on_backend if _has_chosen_backend() else _on_threads)(tasks, run, tick)
