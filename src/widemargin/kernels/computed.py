"""A kernel matrix that is computed anew wherever it is asked for.

With few features that is faster than reading it back from memory.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from widemargin.kernels import tiles
from widemargin.kernels.formulas import Formula, Kernel, apply_formula
from widemargin.kernels.jobs import (
    FIRST_OUTPUT,
    FIRST_SOURCE,
    FIRST_TARGET,
    N_SOURCES,
    N_TARGETS,
    ROW_PADDING,
    Jobs,
    count_entries,
    padded,
    share_of_targets,
)
from widemargin.native import simd
from widemargin.native.arrays import Array, Floats, scratch
from widemargin.native.jit import compiled, inner
from widemargin.native.threads import run_parts
from widemargin.rows.matrix import Matrix, share
from widemargin.rows.operand import Frame, Operand, make_operand

_MOST_WIDTH = 512
_DENSE_PANEL_BYTES = 400_000  # stays in a level-2 cache
_SPARSE_PANEL_SLOTS = 8192
_STRIP_SIZE = (tiles.STRIP_ROWS + 2) * _MOST_WIDTH
_NO_COEF = np.empty((0, 0))
_NO_SUMS = np.empty(0)


class _Workspace(NamedTuple):
    panels: Array
    slots: Array  # zeros between calls
    strip: Array
    columns: Array  # the packed sources' offsets, and then each row of their coefficients
    width: int


@inner
def _write_strip(
    strip: Array, width: int, n_rows: int, count: int, out: Array, stride: int
) -> None:
    step = simd.lanes(strip)
    whole = count // step * step
    for i in range(n_rows):
        for j in range(0, whole, step):
            simd.store(out, i * stride + j, simd.load(strip, i * width + j, 1))
        for j in range(whole, count):
            out[i * stride + j] = strip[i * width + j]


@inner
def _add_strip(
    strip: Array, width: int, n_rows: int, count: int, coef: Array, n_outputs: int, sums: Floats
) -> None:
    """Add the strip's product with `coef[output, width]`, which is zero from `count` on."""
    for output in range(n_outputs):
        s0 = s1 = s2 = s3 = s4 = s5 = simd.filled(strip, 0, 1)
        for j in range(0, count, simd.lanes(strip)):
            weights = simd.load(coef, output * width + j, 1)
            s0 += weights * simd.load(strip, j, 1)
            s1 += weights * simd.load(strip, j + width, 1)
            s2 += weights * simd.load(strip, j + 2 * width, 1)
            s3 += weights * simd.load(strip, j + 3 * width, 1)
            s4 += weights * simd.load(strip, j + 4 * width, 1)
            s5 += weights * simd.load(strip, j + 5 * width, 1)
        totals = (
            simd.lane_sum(s0),
            simd.lane_sum(s1),
            simd.lane_sum(s2),
            simd.lane_sum(s3),
            simd.lane_sum(s4),
            simd.lane_sum(s5),
        )
        for i in range(n_rows):
            sums[i * n_outputs + output] += totals[i]


@compiled
def _sweep(
    formula: Formula,
    left: Operand,
    right: Operand,
    jobs: Jobs,
    coef: Floats,
    sums: Floats,
    blocks: Array,
    work: _Workspace,
    part: int,
    n_parts: int,
) -> None:
    """Do one part of the jobs: `accumulate` if there are coefficients, or else `fill`."""
    is_sparse, n_outputs, n_entries = len(right.indptr) > 0, len(coef), 0
    for span in jobs.spans:
        n_entries += span[N_TARGETS] * span[N_SOURCES]
    start, stop = share(n_entries, part, n_parts)
    before = 0
    for span in jobs.spans:
        first_row, last_row = share_of_targets(span, before, start, stop)
        before += span[N_TARGETS] * span[N_SOURCES]
        targets = jobs.targets[span[FIRST_TARGET] : span[FIRST_TARGET] + last_row]
        stride, done = padded(span[N_SOURCES], ROW_PADDING), 0
        while first_row < last_row and done < span[N_SOURCES]:
            first = span[FIRST_SOURCE] + done
            count = min(work.width, span[N_SOURCES] - done)
            if is_sparse:
                width = work.width
                count = tiles.pack_sparse(
                    right, jobs.sources[first : first + count], work.panels, work.slots
                )
            else:
                width = padded(count, tiles.DENSE_REGISTERS * simd.lanes(work.strip))
                tiles.pack_dense(right, jobs.sources[first : first + count], work.panels)
            for j in range(width):
                work.columns[j] = right.offsets[jobs.sources[first + min(j, count - 1)]]
                for output in range(n_outputs):
                    value = coef[output, first + j] if j < count else 0.0
                    work.columns[(1 + output) * width + j] = value
            for row in range(first_row, last_row, tiles.STRIP_ROWS):
                rows = targets[row : row + tiles.STRIP_ROWS]
                if is_sparse:
                    tiles.sparse_strip(
                        left, rows, work.panels, work.slots, work.columns, work.strip
                    )
                else:
                    tiles.dense_strip(left, rows, work.panels, work.columns, work.strip, width)
                apply_formula(formula, work.strip, len(rows) * width)
                if n_outputs:
                    out = sums[span[FIRST_OUTPUT] + row * n_outputs :]
                    _add_strip(
                        work.strip, width, len(rows), count, work.columns[width:], n_outputs, out
                    )
                else:
                    block = blocks[span[FIRST_OUTPUT] + row * stride + done :]
                    _write_strip(work.strip, width, len(rows), count, block, stride)
            if is_sparse:
                tiles.clear_slots(right, jobs.sources[first : first + count], work.slots)
            done += count


@dataclass(frozen=True)
class Side:
    """The rows on one side of a kernel matrix, in one precision."""

    frame: Frame
    operand: Operand
    squares: Floats
    longest_row: int

    @classmethod
    def of(cls, X: Matrix, frame: Frame, dtype: type, n_jobs: int | None) -> "Side":
        operand, squares = make_operand(X, frame, dtype, n_jobs)
        longest_row = int(np.diff(operand.indptr).max(initial=0)) if frame.is_sparse else 0
        return cls(frame, operand, squares, longest_row)


def entry_noise(kernel: Kernel, targets: Side, sources: Side, dtype: type) -> Floats:
    """Estimate, for each source, the rounding error of its kernel values in `dtype`.

    It is infinite where the values or their terms leave the range of `dtype`.
    """
    if kernel.of_distances:
        # Only targets near a source, and so of about its length, have a value that matters.
        reach = 2 * sources.squares
    else:
        reach = np.sqrt(sources.squares * targets.squares.max()) + np.abs(sources.operand.offsets)
        reach += np.abs(targets.operand.offsets).max()
    limits = np.finfo(dtype)
    sensitivity = kernel.sensitivity(reach)
    extremes = [reach.max(initial=0), targets.squares.max(), sensitivity.max(initial=0)]
    extremes.append(abs(kernel.formula().slope))
    safe = float(limits.max) ** (0.5 if dtype is np.float32 else 0.99)
    if not all(extreme < safe for extreme in extremes):
        return np.full(len(reach), np.inf)
    n_terms = sources.longest_row if sources.frame.is_sparse else sources.operand.n_features
    return sensitivity * (float(limits.eps) * (1 + math.sqrt(n_terms) / 16)) + 1 / safe


class ComputedGram:
    """`kernel(targets, sources)`, in the precision of the two sides."""

    def __init__(self, kernel: Kernel, targets: Side, sources: Side, n_jobs: int | None) -> None:
        self._kernel, self._targets, self._sources, self._n_jobs = kernel, targets, sources, n_jobs
        self._formula = kernel.formula()
        self.dtype = sources.operand.values.dtype.type
        self.entry_nanoseconds = sources.frame.entry_nanoseconds * (
            1 if self.dtype is np.float32 else 2.2
        )
        item_bytes, n_features = sources.operand.values.itemsize, sources.operand.n_features
        lanes = simd.REGISTER_BYTES // item_bytes
        if sources.frame.is_sparse:
            self._width = tiles.SPARSE_REGISTERS * lanes
            n_slots = min(n_features, _SPARSE_PANEL_SLOTS) + sources.longest_row + 1
            self._sizes = self._width * n_slots, n_features
        else:
            lanes *= tiles.DENSE_REGISTERS
            n_panels = max(1, _DENSE_PANEL_BYTES // (n_features * item_bytes * lanes))
            self._width = min(n_panels * lanes, _MOST_WIDTH)
            self._sizes = self._width * n_features, 0

    @cached_property
    def noise(self) -> Floats:
        return entry_noise(self._kernel, self._targets, self._sources, self.dtype)

    def fill(self, jobs: Jobs, blocks: Array) -> None:
        self._run(jobs, _NO_COEF, _NO_SUMS, blocks)

    def accumulate(self, jobs: Jobs, coef: Floats, sums: Floats) -> None:
        self._run(jobs, coef, sums, self._sources.operand.values)

    def _run(self, jobs: Jobs, coef: Floats, sums: Floats, blocks: Array) -> None:
        (panel_size, n_slots), dtype = self._sizes, self.dtype
        left, right = self._targets.operand, self._sources.operand

        def sweep(part: int, n_parts: int) -> None:
            work = _Workspace(
                # Cut to size, as the room in a sparse panel decides the order of the sums.
                scratch("panels", panel_size, dtype)[:panel_size],
                scratch("slots", n_slots, np.uint32),
                scratch("strip", _STRIP_SIZE, dtype),
                scratch("columns", (1 + len(coef)) * self._width, dtype),
                self._width,
            )
            _sweep(self._formula, left, right, jobs, coef, sums, blocks, work, part, n_parts)

        if n_entries := count_entries(jobs):
            nanoseconds = self.entry_nanoseconds + 0.03 * len(coef)
            run_parts(sweep, n_entries * nanoseconds, self._n_jobs)
