"""Tiles for sparse rows of many features, such as text.

A feature that many of the packed sources have gets a row of the panel. A rare one gets *postings*:
a list of the lanes that have it, with their values.
"""

from typing import NamedTuple

import numpy as np

from widemargin.kernels.formulas import Term
from widemargin.kernels.jobs import padded
from widemargin.kernels.tiles import (
    MOST_WIDTH,
    PANEL_BYTES,
    SPARSE_REGISTERS,
    Shape,
    entries_of,
    lanes_of,
)
from widemargin.native import simd
from widemargin.native.arrays import Array, Indices, scratch
from widemargin.rows.operand import Operand, Side

_POSTINGS_AT_ONCE = 200_000
_IN_PANEL = -1


class IndexedTiles(NamedTuple):
    term: Term
    shape: Shape
    panel: Array  # [frequent feature, lane]
    # For each feature, where its row or its postings start, and `_IN_PANEL` or their number.
    table: Array
    # How many features are in the table, and then which; kept so that the next pack can clear them.
    features: Array
    postings: Array  # the lanes, and then the values
    hits: Array  # likewise, the postings that one target meets, and their terms
    starts: Array  # in the panel, of one target's frequent features
    values: Array  # of those features

    @classmethod
    def make(cls, term: Term, targets: Side, sources: Side) -> "IndexedTiles":
        dtype, n_features = sources.dtype, sources.operand.n_features
        step, longest = SPARSE_REGISTERS * lanes_of(dtype), max(targets.longest, sources.longest)
        # Longer rows have more frequent features, so the panel has to be narrower.
        step_bytes = SPARSE_REGISTERS * simd.REGISTER_BYTES * (1 + sources.typical)
        width = min(max(PANEL_BYTES // step_bytes, 1) * step, MOST_WIDTH)
        n_panel = 2 * PANEL_BYTES // np.dtype(dtype).itemsize
        n_postings = 2 * (_POSTINGS_AT_ONCE + longest)
        return cls(
            term,
            Shape(width, step, most_turned=256),
            # Cut to size, as the room decides the order of the sums.
            scratch("panels", n_panel, dtype)[:n_panel],
            scratch("feature table", 2 * n_features, np.int32),
            scratch("indexed features", 2 + n_features, np.uint32),
            scratch("postings", n_postings, dtype)[:n_postings],
            scratch("hits", n_postings, dtype)[:n_postings],
            scratch("starts", longest + 1, np.int32),
            scratch("values", longest + 1, dtype),
        )

    def pack(self, rows: Operand, sources: Indices) -> int:
        panel, table, features, postings = self.panel, self.table, self.features[1:], self.postings
        for feature in features[: self.features[0]]:
            table[2 * feature] = table[2 * feature + 1] = 0
        half, lanes = len(postings) // 2, simd.lanes(panel)
        count, n_features, room = 0, 0, half - lanes
        for source in sources:
            room -= rows.indptr[source + 1] - rows.indptr[source]
            if room < 0:
                break
            count += 1
            for k in entries_of(rows, source):
                feature = features[np.uint64(n_features)] = rows.indices[k]
                n_features += table[2 * feature + 1] == 0
                table[2 * feature + 1] += 1
        self.features[0] = n_features
        width, n_panel, n_postings = padded(count, self.shape.step), 0, 0
        for feature in features[:n_features]:
            size = table[2 * feature + 1]
            # A register of the panel takes about as long as a posting.
            if size * lanes > width and n_panel + width <= len(panel):
                table[2 * feature], table[2 * feature + 1] = n_panel, _IN_PANEL
                for j in range(n_panel, n_panel + width, lanes):
                    simd.store(panel, j, simd.filled(panel, 0, 1))
                n_panel += width
            else:
                table[2 * feature], table[2 * feature + 1] = n_postings, 0
                n_postings += size
        for lane in range(count):
            for k in entries_of(rows, sources[lane]):
                start, size = table[2 * rows.indices[k]], table[2 * rows.indices[k] + 1]
                if size == _IN_PANEL:
                    panel[np.uint64(start + lane)] = rows.values[k]
                else:
                    postings[np.uint64(start + size)] = lane
                    postings[np.uint64(half + start + size)] = rows.values[k]
                    table[2 * rows.indices[k] + 1] += 1
        return count

    def strip(
        self, rows: Operand, targets: Indices, offsets: Array, strip: Array, width: int
    ) -> None:
        table, postings, hits = self.table, self.postings, self.hits
        half, lanes, zeros = len(postings) // 2, simd.lanes(strip), simd.filled(strip, 0, 1)
        for i in range(len(targets)):
            out, n_frequent, n_hits = strip[i * width :], 0, 0
            # Postings are copied a register at a time into one list, as a loop over each feature's
            # own few would end in a mispredicted branch.
            for k in entries_of(rows, targets[i]):
                start, size = table[2 * rows.indices[k]], table[2 * rows.indices[k] + 1]
                value = self.values[np.uint64(n_frequent)] = rows.values[k]
                self.starts[np.uint64(n_frequent)] = start
                n_frequent += size == _IN_PANEL
                start, size, done = start * (size > 0), max(size, 0), 0
                while True:
                    terms = self.term.add(zeros, simd.load(postings, half + start + done, 1), value)
                    simd.store(hits, half + n_hits + done, terms)
                    simd.store(hits, n_hits + done, simd.load(postings, start + done, 1))
                    done += lanes
                    if done >= size:
                        break
                n_hits += size
            for j in range(0, width, SPARSE_REGISTERS * lanes):
                total = simd.load(offsets, j, SPARSE_REGISTERS) + rows.offsets[targets[i]]
                for m in range(n_frequent):
                    column = simd.load(self.panel, self.starts[m] + j, SPARSE_REGISTERS)
                    total = self.term.add(total, column, self.values[m])
                simd.store(out, j, total)
            hit_terms = hits[half:]
            for m in range(n_hits):
                out[np.uint32(np.int32(hits[m]))] += hit_terms[m]
