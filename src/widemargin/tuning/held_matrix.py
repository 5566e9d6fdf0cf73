"""For a kernel whose entries are dear: one matrix that serves every gamma, C and fold.

It holds the kernel's *arguments*, such as squared distances, which a cheap formula turns into its
values at any gamma. A kernel that has no such formula has its values held instead.
"""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.kernels.base import block_of
from widemargin.kernels.computed import largest_safe
from widemargin.kernels.formulas import Formula, apply_formula
from widemargin.kernels.jobs import (
    FIRST_OUTPUT,
    FIRST_SOURCE,
    FIRST_TARGET,
    N_SOURCES,
    N_TARGETS,
    ROW_PADDING,
    Gram,
    Jobs,
    count_entries,
    padded,
    share_of_targets,
)
from widemargin.native.arrays import Array, Floats, Indices, scratch
from widemargin.native.jit import compiled
from widemargin.native.threads import run_parts
from widemargin.rows.lines import dot
from widemargin.rows.matrix import share
from widemargin.solvers.driver import Run

ENTRY_NANOSECONDS = 1.0
# `apply_formula` may run on for this many entries.
_OVERRUN = 64
_STRIP_ROWS, _STRIP_NANOSECONDS = 128, 1e8


@compiled
def _read(
    held: tuple[Floats, Indices, Formula],
    jobs: Jobs,
    output: tuple[Floats, Floats, Array],
    entries: Floats,
    shares: tuple[int, int, int],
) -> None:
    """Do one part of the jobs: `accumulate` if there are coefficients, or else `fill`."""
    (matrix, place_of, formula), (coef, sums, blocks) = held, output
    start, stop = share(*shares)
    for span in jobs.spans:
        first, last = share_of_targets(span, 0, start, stop)
        size = span[N_SOURCES]
        start, stop = start - span[N_TARGETS] * size, stop - span[N_TARGETS] * size
        if first == last:
            continue
        places = np.empty(size, np.uint32)
        for s in range(size):
            places[s] = place_of[jobs.sources[span[FIRST_SOURCE] + s]]
        for t in range(first, last):
            row = matrix[place_of[jobs.targets[span[FIRST_TARGET] + t]]]
            for s in range(size):
                entries[s] = row[places[s]]
            for s in range(size, size + _OVERRUN):
                entries[s] = 0.0
            apply_formula(formula, entries, size)
            for c in range(len(coef)):
                product = dot(entries[:size], coef[c, span[FIRST_SOURCE] :])
                sums[span[FIRST_OUTPUT] + t * len(coef) + c] += product
            if len(coef) == 0:
                block = blocks[span[FIRST_OUTPUT] + t * padded(size, ROW_PADDING) :]
                for s in range(size):
                    block[s] = entries[s]


@compiled
def _largest_value(formula: Formula, least: float, greatest: float) -> float:
    ends = np.zeros(_OVERRUN)
    ends[0], ends[1] = least, greatest
    apply_formula(formula, ends, 2)
    return max(abs(ends[0]), abs(ends[1]))


@dataclass(frozen=True)
class Arguments:
    """Row i is at `place_of[i]`, so that the rows of a class lie together."""

    matrix: Floats
    place_of: Indices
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
        return cls(matrix, rows.argsort(), (float(np.min(ends)), float(np.max(ends))))


class FormulaGram:
    """`formula(arguments)`. Only the blocks that it fills are rounded to `dtype`."""

    entry_nanoseconds = ENTRY_NANOSECONDS

    def __init__(
        self, arguments: Arguments, formula: Formula, noise: Floats, dtype: type, n_jobs: int | None
    ) -> None:
        self._held, self._n_jobs = (arguments.matrix, arguments.place_of, formula), n_jobs
        largest = _largest_value(formula, *arguments.extremes)
        self.dtype = (
            dtype if 1 / largest_safe(dtype) < largest < largest_safe(dtype) else np.float64
        )
        self.noise = noise + largest * float(np.finfo(self.dtype).eps) / 2

    def fill(self, jobs: Jobs, blocks: Array) -> None:
        self._run(jobs, (np.empty((0, 0)), np.empty(0), blocks))

    def accumulate(self, jobs: Jobs, coef: Floats, sums: Floats) -> None:
        self._run(jobs, (coef, sums, np.empty(0, self.dtype)))

    def _run(self, jobs: Jobs, output: tuple[Floats, Floats, Array]) -> None:
        def run_part(part: int, n_parts: int) -> None:
            room = int(jobs.spans[:, N_SOURCES].max()) + _OVERRUN
            entries = scratch("held entries", room, np.float64)
            _read(self._held, jobs, output, entries, (n_entries, part, n_parts))

        if n_entries := count_entries(jobs):
            run_parts(run_part, n_entries * ENTRY_NANOSECONDS, self._n_jobs)


class Shelf:
    """The arguments for each version of the rows, made by the first thread that wants them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[int, Arguments | None] = {}

    def __reduce__(self) -> Any:
        return Shelf, ()  # another process computes them sooner than it could receive them

    def get(self, number: int, gram: Gram, groups: Indices, run: Run) -> Arguments | None:
        with self._lock:
            if self._kept.get(number) is None:
                self._kept[number] = Arguments.of(gram, groups, run)
            return self._kept[number]
