"""Inner products of a few *target* rows with a panel of *source* rows, held in registers.

Sources are packed side by side, one to a lane. Targets are read where they lie, one value at a
time, and broadcast. A tile's results go to a *strip*: `STRIP_ROWS` rows of `width` entries.
"""

import numpy as np

from widemargin.native import simd
from widemargin.native.arrays import Array, Indices
from widemargin.native.jit import inner
from widemargin.rows.operand import Operand

STRIP_ROWS = 6
# Six rows of accumulators, the panel's row and a broadcast value must all fit in registers.
DENSE_REGISTERS = 4 if simd.N_REGISTERS == 32 else 2
# A sparse row goes alone, so it needs more accumulators to hide the latency of its sums.
SPARSE_REGISTERS = 8


@inner
def pack_dense(rows: Operand, sources: Indices, panels: Array) -> None:
    """Write `panels[panel, feature, lane]`, filling spare lanes with the last source."""
    lanes, depth = DENSE_REGISTERS * simd.lanes(panels), rows.n_features
    for first in range(0, len(sources), lanes):
        panel = panels[first * depth :]
        for lane in range(0, lanes, 4):
            last = len(sources) - 1
            a = rows.values[sources[min(first + lane, last)] * depth :]
            b = rows.values[sources[min(first + lane + 1, last)] * depth :]
            c = rows.values[sources[min(first + lane + 2, last)] * depth :]
            d = rows.values[sources[min(first + lane + 3, last)] * depth :]
            for k in range(depth):
                simd.store_four(panel, k * lanes + lane, (a[k], b[k], c[k], d[k]))


@inner
def dense_strip(
    rows: Operand, targets: Indices, panels: Array, offsets: Array, strip: Array, width: int
) -> None:
    """Fill the strip with arguments; rows past the last target repeat it."""
    lanes, depth, last = DENSE_REGISTERS * simd.lanes(panels), rows.n_features, len(targets) - 1
    t0, t1, t2 = targets[0], targets[min(1, last)], targets[min(2, last)]
    t3, t4, t5 = targets[min(3, last)], targets[min(4, last)], targets[min(5, last)]
    x0, x1, x2 = rows.values[t0 * depth :], rows.values[t1 * depth :], rows.values[t2 * depth :]
    x3, x4, x5 = rows.values[t3 * depth :], rows.values[t4 * depth :], rows.values[t5 * depth :]
    for first in range(0, width, lanes):
        start = simd.load(offsets, first, DENSE_REGISTERS)
        s0, s1, s2 = start + rows.offsets[t0], start + rows.offsets[t1], start + rows.offsets[t2]
        s3, s4, s5 = start + rows.offsets[t3], start + rows.offsets[t4], start + rows.offsets[t5]
        for k in range(depth):
            column = simd.load(panels, first * depth + k * lanes, DENSE_REGISTERS)
            s0 += column * x0[k]
            s1 += column * x1[k]
            s2 += column * x2[k]
            s3 += column * x3[k]
            s4 += column * x4[k]
            s5 += column * x5[k]
        simd.store(strip, first, s0)
        simd.store(strip, first + width, s1)
        simd.store(strip, first + 2 * width, s2)
        simd.store(strip, first + 3 * width, s3)
        simd.store(strip, first + 4 * width, s4)
        simd.store(strip, first + 5 * width, s5)


@inner
def pack_sparse(rows: Operand, sources: Indices, panel: Array, slots: Array) -> int:
    """Write `panel[slot, lane]` for the features that the sources use, and set their `slots`.

    Slot 0 holds zeros, and stands for every other feature. Returns how many sources fitted.
    """
    lanes = SPARSE_REGISTERS * simd.lanes(panel)
    zeros = simd.filled(panel, 0, SPARSE_REGISTERS)
    simd.store(panel, 0, zeros)
    used = lanes
    for lane in range(len(sources)):
        start, stop = rows.indptr[sources[lane]], rows.indptr[sources[lane] + 1]
        if used + (stop - start) * lanes > len(panel):
            return lane
        for k in range(start, stop):
            feature = rows.indices[k]
            if slots[feature] == 0:
                slots[feature] = used
                simd.store(panel, used, zeros)
                used += lanes
            panel[slots[feature] + lane] = rows.values[k]
    return len(sources)


@inner
def clear_slots(rows: Operand, sources: Indices, slots: Array) -> None:
    for source in sources:
        for k in range(rows.indptr[source], rows.indptr[source + 1]):
            slots[rows.indices[k]] = 0


@inner
def sparse_strip(
    rows: Operand, targets: Indices, panel: Array, slots: Array, offsets: Array, strip: Array
) -> None:
    width = SPARSE_REGISTERS * simd.lanes(panel)
    for i in range(len(targets)):
        target = targets[i]
        total = simd.load(offsets, 0, SPARSE_REGISTERS) + rows.offsets[target]
        for k in range(np.uint64(rows.indptr[target]), np.uint64(rows.indptr[target + 1])):
            total += simd.load(panel, slots[rows.indices[k]], SPARSE_REGISTERS) * rows.values[k]
        simd.store(strip, i * width, total)
