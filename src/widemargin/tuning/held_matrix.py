"""For a kernel whose entries are dear: one matrix that serves every gamma, C and fold.

It holds the kernel's *arguments*, such as squared distances, which a cheap formula turns into its
values at any gamma. A kernel that has no such formula has its values held instead.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.kernels.base import block_of
from widemargin.kernels.computed import largest_safe
from widemargin.kernels.formulas import OVERRUN, Formula, apply_formula
from widemargin.kernels.jobs import Gram
from widemargin.kernels.stored import Held, StoredGram
from widemargin.native.arrays import Floats, Indices
from widemargin.native.jit import compiled
from widemargin.solvers.driver import Run
from widemargin.training.training_kernel import TrainingKernel

_STRIP_ROWS, _STRIP_NANOSECONDS = 128, 1e8


@compiled
def _largest_value(formula: Formula, least: float, greatest: float) -> float:
    ends = np.zeros(OVERRUN)
    ends[0], ends[1] = least, greatest
    apply_formula(formula, ends, 2)
    return max(abs(ends[0]), abs(ends[1]))


@dataclass(frozen=True)
class Arguments:
    """The rows of a class lie together in the matrix."""

    held: Held
    extremes: tuple[float, float]

    @classmethod
    def of(cls, gram: Gram, groups: Indices, run: Run) -> "Arguments | None":
        """Compute half of a symmetric matrix and mirror it; None if the time runs out."""
        rows, size = groups.argsort(kind="stable"), len(groups)
        matrix, ends = np.empty((size, size)), []
        step = int(np.clip(_STRIP_NANOSECONDS / (size * gram.entry_nanoseconds), 8, _STRIP_ROWS))
        for start in range(0, size, step):
            if run.is_out_of_time():
                return None
            stop = start + step
            strip = block_of(gram, rows[:stop], rows[start:stop])
            matrix[:stop, start:stop], matrix[start:stop, :stop] = strip, strip.T
            ends += [strip.min(), strip.max()]
        return cls(
            Held.symmetric(matrix, rows.argsort()), (float(np.min(ends)), float(np.max(ends)))
        )

    def gram(self, formula: Formula, noise: Floats, n_jobs: int | None, dtype: type) -> Gram:
        """Return `formula` of the arguments, in float64 if its values need that range."""
        largest = _largest_value(formula, *self.extremes)
        dtype = dtype if 1 / largest_safe(dtype) < largest < largest_safe(dtype) else np.float64
        noise = noise + largest * float(np.finfo(dtype).eps) / 2
        return StoredGram(self.held._replace(formula=formula), noise, n_jobs, dtype)


class Shelf:
    """What the gammas share, for each version of the rows. The first thread to ask makes it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[int, Arguments | None] = {}
        self._kernels: dict[int, TrainingKernel] = {}

    def __reduce__(self) -> Any:
        return Shelf, ()  # another process computes them sooner than it could receive them

    def kernel(self, number: int, make: Callable[[], TrainingKernel]) -> TrainingKernel:
        with self._lock:
            if number not in self._kernels:
                self._kernels[number] = make()
            return self._kernels[number]

    def arguments(self, number: int, gram: Gram, groups: Indices, run: Run) -> Arguments | None:
        with self._lock:
            if self._kept.get(number) is None:
                self._kept[number] = Arguments.of(gram, groups, run)
            return self._kept[number]
