"""Tiles for sparse rows of many features, such as text.

A feature that many of the packed sources have gets a row of the panel. A rare one gets *postings*:
a list of the lanes that have it, with their values. No processor can guess which kind comes next
in a row, so the loops over a row's entries have no branches.
"""

from typing import NamedTuple

import numpy as np

from widemargin.kernels.formulas import Term
from widemargin.kernels.jobs import padded
from widemargin.kernels.tiles import (
    MOST_WIDTH,
    PANEL_BYTES,
    SPARSE_REGISTERS,
    STRIP_ROWS,
    Shape,
    entries_of,
    lanes_of,
)
from widemargin.native import simd
from widemargin.native.arrays import Array, Indices, scratch
from widemargin.native.jit import inner
from widemargin.rows.operand import Operand, Side

_POSTINGS_AT_ONCE = 200_000
_IN_PANEL = -1
# To pack a row takes about as long as to compute this many of its entries.
PACKING_ENTRIES = 400


class IndexedTiles(NamedTuple):
    term: Term
    shape: Shape
    # The panel, as [block of lanes, frequent feature, lane], and from `n_panel` on the postings.
    packed: Array
    n_panel: int
    lanes: Array  # of the postings
    # For each feature, where its row or its postings start, and `_IN_PANEL` or their number.
    table: Array
    # How many features are in the table, and then which; kept so that the next pack can clear them.
    features: Array
    # Each target has a share of these, for its values and their items of the table. Those of the
    # panel fill it from the front, and those with postings from the back.
    values: Array
    items: Array
    ends: Array
    # The postings that one target meets.
    hit_lanes: Array
    hit_terms: Array

    @classmethod
    def make(cls, term: Term, targets: Side, sources: Side) -> "IndexedTiles":
        dtype, n_features = sources.dtype, sources.operand.n_features
        step, longest = SPARSE_REGISTERS * lanes_of(dtype), max(targets.longest, sources.longest)
        # Longer rows have more frequent features, so the panel has to be narrower.
        step_bytes = SPARSE_REGISTERS * simd.REGISTER_BYTES * (1 + sources.typical)
        width = min(max(PANEL_BYTES // step_bytes, 1) * step, MOST_WIDTH)
        n_panel = 2 * PANEL_BYTES // np.dtype(dtype).itemsize
        n_postings, n_listed = _POSTINGS_AT_ONCE + longest, STRIP_ROWS * (longest + 2)
        return cls(
            term,
            Shape(width, step, most_turned=1024),
            # Cut to size, as the room decides the order of the sums.
            scratch("panels", n_panel + n_postings, dtype)[: n_panel + n_postings],
            n_panel,
            scratch("posted lanes", n_panel + n_postings + 64, np.uint16),
            scratch("feature table", 2 * n_features, np.int32),
            scratch("indexed features", 2 + n_features, np.uint32),
            scratch("values", n_listed, dtype)[:n_listed],
            scratch("items", 2 * n_listed, np.int32),
            scratch("ends", 2 * STRIP_ROWS, np.uint64),
            scratch("hit lanes", n_postings + 64, np.uint16),
            scratch("hit terms", n_postings, dtype),
        )

    def pack(self, rows: Operand, sources: Indices) -> int:
        packed, table, lanes = self.packed, self.table, simd.lanes(self.packed)
        count, step = _count_features(self, rows, sources), SPARSE_REGISTERS * lanes
        width = padded(count, step)
        block, n_panel, n_postings = _block_size(self, width), 0, self.n_panel
        for feature in self.features[1:][: self.features[0]]:
            size = table[2 * feature + 1]
            # A register of the panel takes about as long as a posting.
            if size * lanes > width and n_panel < block:
                table[2 * feature], table[2 * feature + 1] = n_panel, _IN_PANEL
                for j in range(width // step):
                    simd.store(
                        packed, j * block + n_panel, simd.filled(packed, 0, SPARSE_REGISTERS)
                    )
                n_panel += step
            else:
                table[2 * feature], table[2 * feature + 1] = n_postings, 0
                n_postings += size
        for lane in range(count):
            in_panel = lane // step * block + lane % step
            for k in entries_of(rows, sources[lane]):
                start, size = table[2 * rows.indices[k]], table[2 * rows.indices[k] + 1]
                is_posted = size != _IN_PANEL
                packed[np.uint64(start + in_panel + is_posted * (size - in_panel))] = rows.values[k]
                self.lanes[np.uint64(is_posted * (start + size))] = lane
                table[2 * rows.indices[k] + 1] = size + is_posted
        return count

    def strip(
        self, rows: Operand, targets: Indices, offsets: Array, strip: Array, width: int
    ) -> None:
        step, room = SPARSE_REGISTERS * simd.lanes(strip), len(self.values) // STRIP_ROWS
        for i in range(len(targets)):
            _look_up(self, rows, targets[i], i, room)
        # A block of the panel serves every target while it is in the level-1 cache.
        for j in range(0, width, step):
            block = self.packed[j // step * _block_size(self, width) :]
            for i in range(len(targets)):
                total = simd.load(offsets, j, SPARSE_REGISTERS) + rows.offsets[targets[i]]
                for m in range(np.uint64(i * room), self.ends[2 * i]):
                    column = simd.load(block, self.items[m + m], SPARSE_REGISTERS)
                    total = self.term.add(total, column, self.values[m])
                simd.store(strip, i * width + j, total)
        for i in range(len(targets)):
            _add_postings(self, self.ends[2 * i + 1], (i + 1) * room, strip[i * width :])


@inner
def _block_size(tiles: IndexedTiles, width: int) -> int:
    return tiles.n_panel // width * SPARSE_REGISTERS * simd.lanes(tiles.packed)


@inner
def _count_features(tiles: IndexedTiles, rows: Operand, sources: Indices) -> int:
    """Count in the table the features of as many sources as fit, and return their number."""
    table, features = tiles.table, tiles.features[1:]
    for feature in features[: tiles.features[0]]:
        table[2 * feature] = table[2 * feature + 1] = 0
    count, n_features, room = 0, 0, len(tiles.packed) - tiles.n_panel - simd.lanes(tiles.packed)
    for source in sources:
        room -= rows.indptr[source + 1] - rows.indptr[source]
        if room < 0:
            break
        count += 1
        for k in entries_of(rows, source):
            feature = features[np.uint64(n_features)] = rows.indices[k]
            n_features += table[2 * feature + 1] == 0
            table[2 * feature + 1] += 1
    tiles.features[0] = n_features
    return count


@inner
def _look_up(tiles: IndexedTiles, rows: Operand, target: int, i: int, room: int) -> None:
    front, back, items = np.uint64(i * room), np.uint64((i + 1) * room - 1), tiles.items
    for k in entries_of(rows, target):
        start, size = tiles.table[2 * rows.indices[k]], tiles.table[2 * rows.indices[k] + 1]
        tiles.values[front] = tiles.values[back] = rows.values[k]
        items[front + front] = items[back + back] = start
        items[back + back + np.uint64(1)] = size
        front += np.uint64(size == _IN_PANEL)
        back -= np.uint64(size > 0)
    tiles.ends[2 * i], tiles.ends[2 * i + 1] = front, back + np.uint64(1)


@inner
def _add_postings(tiles: IndexedTiles, first: int, last: int, out: Array) -> None:
    lanes, terms, n_hits, zeros = tiles.hit_lanes, tiles.hit_terms, 0, simd.filled(out, 0, 1)
    # Postings are copied a register at a time into one list, as a loop over each feature's own
    # few would end in a mispredicted branch.
    for m in range(first, np.uint64(last)):
        start, size, done = tiles.items[m + m], tiles.items[m + m + np.uint64(1)], 0
        while True:
            posted = simd.load(tiles.packed, start + done, 1)
            simd.store(terms, n_hits + done, tiles.term.add(zeros, posted, tiles.values[m]))
            simd.store(lanes, n_hits + done, simd.load(tiles.lanes, start + done, 1))
            done += simd.lanes(out)
            if done >= size:
                break
        n_hits += size
    for m in range(n_hits):
        out[lanes[m]] += terms[m]
