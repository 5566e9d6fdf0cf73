"""Tiles for strings, which are stored as sparse rows whose values are their code points.

A string's offset is a factor here: an entry is a count of matches, times both strings' factors.
"""

from typing import Any, NamedTuple

import numpy as np

from widemargin.kernels.tiles import MOST_WIDTH, Shape, entries_of, lanes_of
from widemargin.native import simd
from widemargin.native.arrays import Array, Indices, scratch
from widemargin.native.jit import inner
from widemargin.rows.operand import Operand, Side

_RUN_REGISTERS = 4
_TABLE_REGISTERS = 2
_NO_CHARACTER = -1


@inner
def _length(rows: Operand, row: int) -> int:
    return rows.indptr[row + 1] - rows.indptr[row]


@inner
def _pack_strings(rows: Operand, sources: Indices, panel: Array, lanes: int) -> int:
    """Write `panel[position, lane]`, and return the greatest length."""
    longest = 0
    for source in sources:
        longest = max(longest, _length(rows, source))
    for k in range(longest * lanes):
        panel[k] = _NO_CHARACTER
    for lane in range(len(sources)):
        codes = rows.values[rows.indptr[sources[lane]] : rows.indptr[sources[lane] + 1]]
        for position in range(len(codes)):
            panel[position * lanes + lane] = codes[position]
    return longest


class RunTiles(NamedTuple):
    """Sums r * (2 * degree + 1 - r) over the positions of two strings.

    r is the length of the run of equal characters that ends there, or the degree if that is less.
    """

    degree: int
    shape: Shape
    panel: Array
    longest: Indices  # one item: the length of the longest packed string

    @classmethod
    def make(cls, degree: int, sources: Side) -> "RunTiles":
        width = _RUN_REGISTERS * lanes_of(sources.dtype)
        panel = scratch("panels", width * sources.longest, sources.dtype)
        return cls(degree, Shape(width, width), panel, np.zeros(1, np.int64))

    def pack(self, rows: Operand, sources: Indices) -> int:
        self.longest[0] = _pack_strings(rows, sources, self.panel, self.shape.width)
        return len(sources)

    def strip(
        self, rows: Operand, targets: Indices, factors: Array, strip: Array, width: int
    ) -> None:
        for i in range(len(targets)):
            codes = rows.values[rows.indptr[targets[i]] : rows.indptr[targets[i] + 1]]
            total = run = simd.filled(strip, 0, _RUN_REGISTERS)
            for position in range(min(len(codes), self.longest[0])):
                column = simd.load(self.panel, position * width, _RUN_REGISTERS)
                run = simd.where(column == codes[position], simd.minimum(run + 1, self.degree), 0)
                total += run * (2 * self.degree + 1 - run)
            scale = simd.load(factors, 0, _RUN_REGISTERS) * rows.offsets[targets[i]]
            simd.store(strip, i * width, total * scale)


class SubsequenceTiles(NamedTuple):
    """Sums decay ** (characters skipped in both strings) over common subsequences of length k.

    This is the recursion of Lodhi et al. (2002). As the target is read, `table[i, b]` weighs the
    subsequences of length i that it shares so far with a source's first b characters, counting as
    skipped all that follows them.
    """

    k: int
    decay: float
    floor: float  # stands for 0, to keep the table clear of subnormal numbers, which are slow
    shape: Shape
    panels: Array  # [group, position, lane]; strings of like length are grouped
    table: Array
    order: Indices  # of the packed sources, by length; the last item is their number
    ordered: Indices  # the sources in that order
    lengths: Indices  # of each group's longest string

    @classmethod
    def make(cls, k: int, decay: float, sources: Side) -> "SubsequenceTiles":
        dtype, lanes = sources.dtype, _TABLE_REGISTERS * lanes_of(sources.dtype)
        return cls(
            k,
            decay,
            float(np.finfo(dtype).tiny) * 1e8,
            Shape(MOST_WIDTH, lanes),
            scratch("panels", MOST_WIDTH * sources.longest, dtype),
            scratch("subsequence table", lanes * (1 + k * (sources.longest + 1)), dtype),
            *np.zeros((3, MOST_WIDTH + 1), np.int64),
        )

    def pack(self, rows: Operand, sources: Indices) -> int:
        order, ordered, lanes = self.order, self.ordered, self.shape.step
        for j in range(len(sources)):
            place = j
            while place and _length(rows, ordered[place - 1]) > _length(rows, sources[j]):
                order[place], ordered[place] = order[place - 1], ordered[place - 1]
                place -= 1
            order[place], ordered[place] = j, sources[j]
        order[-1], used = len(sources), 0
        for first in range(0, len(sources), lanes):
            group = ordered[first : min(first + lanes, len(sources))]
            self.lengths[first // lanes] = _pack_strings(rows, group, self.panels[used:], lanes)
            used += self.lengths[first // lanes] * lanes
        return len(sources)

    def strip(
        self, rows: Operand, targets: Indices, factors: Array, strip: Array, width: int
    ) -> None:
        lanes, count, used = self.shape.step, self.order[-1], 0
        for first in range(0, count, lanes):
            panel = self.panels[used : used + self.lengths[first // lanes] * lanes]
            used += len(panel)
            for i in range(len(targets)):
                simd.store(self.table, 0, _common_subsequences(self, rows, targets[i], panel))
                for j in range(first, first + lanes):
                    column = self.order[j] if j < count else j
                    scale = factors[column] * rows.offsets[targets[i]]
                    strip[i * width + column] = self.table[j - first] * scale


@inner
def _common_subsequences(tiles: SubsequenceTiles, rows: Operand, target: int, panel: Array) -> Any:
    table, decay, lanes = tiles.table, tiles.decay, _TABLE_REGISTERS * simd.lanes(panel)
    total = zeros = simd.filled(panel, 0, _TABLE_REGISTERS)
    depth = len(panel) + lanes
    for place in range(0, tiles.k * depth, lanes):
        simd.store(table, place, zeros + int(place < depth))
    for a in entries_of(rows, target):
        code, subtotal, shorter = rows.values[a], zeros, table[(tiles.k - 1) * depth :]
        for b in range(0, len(panel), lanes):
            is_match = simd.load_like(panel, b, zeros) == code
            subtotal += simd.where(is_match, simd.load_like(shorter, b, zeros), 0)
        total += subtotal
        # Longer subsequences go first, as they extend the shorter ones that came before `code`.
        for i in range(tiles.k - 1, 0, -1):
            ending_here, shorter, longer = (
                zeros,
                table[(i - 1) * depth :],
                table[i * depth + lanes :],
            )
            for b in range(0, len(panel), lanes):
                is_match = simd.load_like(panel, b, zeros) == code
                extended = simd.where(is_match, simd.load_like(shorter, b, zeros), tiles.floor)
                ending_here = ending_here * decay + extended
                simd.store(longer, b, simd.load_like(longer, b, zeros) * decay + ending_here)
    return simd.where(total > 1e10 * tiles.floor, total, 0)
