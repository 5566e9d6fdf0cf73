"""The arguments of a few *target* rows with a panel of *source* rows, summed in registers.

Sources are packed side by side, one to a lane. Targets are read where they lie, one value at a
time, and broadcast. Results go to a *strip*: up to `STRIP_ROWS` rows of `width` entries.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from widemargin.kernels.formulas import Term
from widemargin.kernels.jobs import padded
from widemargin.native import simd
from widemargin.native.arrays import Array, Indices, scratch
from widemargin.native.jit import inner, inner_method
from widemargin.rows.operand import Operand, Side

STRIP_ROWS = 6
MOST_WIDTH = 512
PANEL_BYTES = 400_000  # stays in a level-2 cache
# Six rows of accumulators, the panel's row and a broadcast value must all fit in registers.
DENSE_REGISTERS = 4 if simd.N_REGISTERS == 32 else 2
# A sparse row goes alone, so it needs more accumulators to hide the latency of its sums.
SPARSE_REGISTERS = 8


class Shape(NamedTuple):
    """How many rows some tiles take."""

    width: int  # the most sources at once
    step: int  # a strip's width is a multiple of this
    # With no more targets than this, it is faster to pack those, and stream the sources past them.
    most_turned: int = 0


class Tiles(Protocol):
    """One way to fill strips: a named tuple of one thread's working memory."""

    @property
    def shape(self) -> Shape: ...

    @inner_method
    def pack(self, rows: Operand, sources: Indices) -> int:
        """Take as many of the sources as fit, at least one, and return their number."""

    @inner_method
    def strip(
        self, rows: Operand, targets: Indices, offsets: Array, strip: Array, width: int
    ) -> None:
        """Fill a strip against the packed sources, given their offsets."""


def lanes_of(dtype: Any) -> int:
    return simd.REGISTER_BYTES // np.dtype(dtype).itemsize


@inner
def _dense_tile(
    term: Term, rows: Operand, targets: Indices, panel: Array, start: Any, strip: Array, width: int
) -> None:
    """Fill as many columns as the vector `start` has; rows past the last target repeat it."""
    lanes, depth, last = DENSE_REGISTERS * simd.lanes(panel), rows.n_features, len(targets) - 1
    t0, t1, t2 = targets[0], targets[min(1, last)], targets[min(2, last)]
    t3, t4, t5 = targets[min(3, last)], targets[min(4, last)], targets[min(5, last)]
    x0, x1, x2 = rows.values[t0 * depth :], rows.values[t1 * depth :], rows.values[t2 * depth :]
    x3, x4, x5 = rows.values[t3 * depth :], rows.values[t4 * depth :], rows.values[t5 * depth :]
    s0, s1, s2 = start + rows.offsets[t0], start + rows.offsets[t1], start + rows.offsets[t2]
    s3, s4, s5 = start + rows.offsets[t3], start + rows.offsets[t4], start + rows.offsets[t5]
    for k in range(depth):
        column = simd.load_like(panel, k * lanes, start)
        s0 = term.add(s0, column, x0[k])
        s1 = term.add(s1, column, x1[k])
        s2 = term.add(s2, column, x2[k])
        s3 = term.add(s3, column, x3[k])
        s4 = term.add(s4, column, x4[k])
        s5 = term.add(s5, column, x5[k])
    simd.store(strip, 0, s0)
    simd.store(strip, width, s1)
    simd.store(strip, 2 * width, s2)
    simd.store(strip, 3 * width, s3)
    simd.store(strip, 4 * width, s4)
    simd.store(strip, 5 * width, s5)


class DenseTiles(NamedTuple):
    term: Term
    shape: Shape
    panels: Array  # [panel, feature, lane]

    @classmethod
    def make(cls, term: Term, dtype: type, depth: int) -> "DenseTiles":
        lanes = DENSE_REGISTERS * lanes_of(dtype)
        n_panels = max(1, PANEL_BYTES // (depth * DENSE_REGISTERS * simd.REGISTER_BYTES))
        width = min(n_panels * lanes, MOST_WIDTH)
        shape = Shape(width, lanes_of(dtype), depth // 3 if depth >= 48 else 0)
        return cls(term, shape, scratch("panels", width * depth, dtype))

    def pack(self, rows: Operand, sources: Indices) -> int:
        lanes, depth = DENSE_REGISTERS * simd.lanes(self.panels), rows.n_features
        last = len(sources) - 1  # fills the spare lanes
        for j in range(0, padded(len(sources), self.shape.step), 4):
            panel = self.panels[j // lanes * lanes * depth + j % lanes :]
            a = rows.values[sources[min(j, last)] * depth :]
            b = rows.values[sources[min(j + 1, last)] * depth :]
            c = rows.values[sources[min(j + 2, last)] * depth :]
            d = rows.values[sources[min(j + 3, last)] * depth :]
            for k in range(depth):
                simd.store_four(panel, k * lanes, (a[k], b[k], c[k], d[k]))
        return len(sources)

    def strip(
        self, rows: Operand, targets: Indices, offsets: Array, strip: Array, width: int
    ) -> None:
        lanes, depth = DENSE_REGISTERS * simd.lanes(strip), rows.n_features
        whole = width // lanes * lanes
        for j in range(0, whole, lanes):
            start = simd.load(offsets, j, DENSE_REGISTERS)
            _dense_tile(self.term, rows, targets, self.panels[j * depth :], start, strip[j:], width)
        for j in range(whole, width, simd.lanes(strip)):
            panel, narrow = self.panels[whole * depth + j - whole :], simd.load(offsets, j, 1)
            _dense_tile(self.term, rows, targets, panel, narrow, strip[j:], width)


@inner
def _lone_argument(term: Term, rows: Operand, target: int, source: Array) -> Any:
    """Return the sum of a pair's terms, of which there are enough to fill a register."""
    row, depth, step = rows.values[target * rows.n_features :], rows.n_features, simd.lanes(source)
    even, n_spare = simd.filled(source, 0, 1), depth % step
    first = term.add(even, simd.load(row, 0, 1), simd.load(source, 0, 1))
    odd = simd.where(simd.lane_numbers(source) < n_spare, first, 0)
    for k in range(n_spare, depth, step):
        even, odd = odd, term.add(even, simd.load(row, k, 1), simd.load(source, k, 1))
    return simd.lane_sum(even + odd)


class DenseOrLoneTiles(NamedTuple):
    """A lone row would leave all lanes but one idle, so its features take them instead.

    One type does both, so that a first prediction of one row has nothing to compile.
    """

    shape: Shape
    dense: DenseTiles
    is_lone: bool

    @classmethod
    def make(cls, term: Term, targets: Side, sources: Side) -> "DenseOrLoneTiles":
        dense = DenseTiles.make(term, sources.dtype, sources.operand.n_features)
        is_lone = len(targets.sizes) == 1 and sources.operand.n_features >= 16
        return cls(dense.shape._replace(most_turned=1) if is_lone else dense.shape, dense, is_lone)

    def pack(self, rows: Operand, sources: Indices) -> int:
        if not self.is_lone:
            return self.dense.pack(rows, sources)
        for k in range(rows.n_features):
            self.dense.panels[k] = rows.values[sources[0] * rows.n_features + k]
        return 1

    def strip(
        self, rows: Operand, targets: Indices, offsets: Array, strip: Array, width: int
    ) -> None:
        if not self.is_lone:
            self.dense.strip(rows, targets, offsets, strip, width)
            return
        for i in range(len(targets)):
            terms = _lone_argument(self.dense.term, rows, targets[i], self.dense.panels)
            start = simd.load(offsets, 0, 1) + rows.offsets[targets[i]]
            simd.store(strip, i * width, start + terms)


class SparseTiles(NamedTuple):
    """For sparse rows of so few features that the panel can hold them all."""

    term: Term
    shape: Shape
    panel: Array  # [feature, lane]

    @classmethod
    def make(cls, term: Term, sources: Side) -> "SparseTiles":
        width = SPARSE_REGISTERS * lanes_of(sources.dtype)
        panel = scratch("panels", width * sources.operand.n_features, sources.dtype)
        return cls(term, Shape(width, width), panel)

    def pack(self, rows: Operand, sources: Indices) -> int:
        panel, lanes = self.panel, SPARSE_REGISTERS * simd.lanes(self.panel)
        for feature in range(rows.n_features):
            simd.store(panel, feature * lanes, simd.filled(panel, 0, SPARSE_REGISTERS))
        for lane in range(len(sources)):
            for k in entries_of(rows, sources[lane]):
                panel[np.uint64(rows.indices[k] * lanes + lane)] = rows.values[k]
        return len(sources)

    def strip(
        self, rows: Operand, targets: Indices, offsets: Array, strip: Array, width: int
    ) -> None:
        lanes = SPARSE_REGISTERS * simd.lanes(strip)
        for i in range(len(targets)):
            total = simd.load(offsets, 0, SPARSE_REGISTERS) + rows.offsets[targets[i]]
            for k in entries_of(rows, targets[i]):
                column = simd.load(self.panel, rows.indices[k] * lanes, SPARSE_REGISTERS)
                total = self.term.add(total, column, rows.values[k])
            simd.store(strip, i * lanes, total)


@inner
def entries_of(rows: Operand, row: int) -> range:
    """Unsigned, so that indexing with them needs no test for a negative."""
    return range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1]))
