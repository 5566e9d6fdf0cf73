"""A penalised loss, what is asked of its solver, and its solution."""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.solvers.driver import Certificate, Run
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.risk import Risk

Result = TypeVar("Result")
# Work that pauses now and then to give its distance from the optimum, in tolerances.
Job = Generator[float, None, Result]
# Given the risk and the current coefficients, returns a function like the Hessian's inverse.
Preconditioner = Callable[[Risk, Floats], Callable[[Floats], Floats]]

# A problem with at most this many entries is solved exactly, which takes little longer.
_SMALL_JOB_ENTRIES = 20_000


@dataclass(frozen=True)
class Problem:
    """Minimise `risk + penalty`. `unit` is the size of a typical score."""

    risk: Risk
    penalty: ElasticPenalty
    unit: float = 1.0
    preconditioner: Preconditioner | None = None  # asks for conjugate gradients, with its help
    is_in_span: bool = False  # whether the columns are a sound basis of few, wide rows
    intercepts: Floats | float = 0.0  # where to start them: at their best for slopes of zero

    @property
    def is_small(self) -> bool:
        return self.risk.n_rows * self.risk.shape[1] <= _SMALL_JOB_ENTRIES

    def first_coef(self) -> Floats:
        coef = np.zeros(self.risk.shape)
        coef[:, -1] = self.intercepts
        return coef


@dataclass(frozen=True)
class Goal:
    """The objective is to be within a share `tol` of the least; `method` is a solver's name."""

    tol: float = 1e-4
    max_iter: int | None = None
    method: str = "auto"
    learning_rate: float | None = None
    run: Run = field(default_factory=Run)
    most_doubt: float = math.inf  # that is put on a method's estimate of what is left to gain


@dataclass(frozen=True)
class Start:
    coef: Floats
    # Each row's dual variable for a unit weight, where a solver of rows at hand had them.
    multipliers: Floats | None
    smoothing: float = field(default=0.0, kw_only=True)  # of corners, where it was left


@dataclass(frozen=True)
class Solution(Start):
    certificate: Certificate
    history: Floats  # the objective, each time that it was measured


@dataclass(frozen=True)
class Solutions:
    """The solutions for several strengths of one penalty."""

    coefs: Floats  # [strength, output, column]
    certificates: list[Certificate]
    history: Floats  # of the last
    multipliers: Floats | None = None  # likewise


def finish(job: Job[Result]) -> Result:
    """Run a short job to its end."""
    while True:
        try:
            next(job)
        except StopIteration as end:
            return end.value
