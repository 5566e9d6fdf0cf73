"""Newton steps on a working set's free variables.

SMO crawls along the flat directions of an ill-conditioned block. A Newton step crosses them at
once, and on the right free set it lands on the exact optimum.
"""

import math

import numpy as np

from widemargin.native import simd
from widemargin.native.arrays import Floats, Indices
from widemargin.native.jit import inner
from widemargin.solvers.box_qp.smo import WorkingSet, move
from widemargin.solvers.box_qp.state import group_of
from widemargin.solvers.factor import rotate, solve


@inner
def _factorise(factor: Floats, size: int, stride: int, least_pivot: float) -> None:
    """Overwrite a matrix's upper triangle with U, where U'U is the matrix.

    A variable whose pivot is too small, as an indefinite kernel has them, gets a row of zeros.
    """
    lanes = 4 * simd.lanes(factor)
    for i in range(size):
        row = factor[i * stride : (i + 1) * stride]
        for first in range(i // lanes * lanes, size, lanes):
            entries = simd.load(row, first, 4)
            for k in range(i):
                entries -= simd.load(factor, k * stride + first, 4) * factor[k * stride + i]
            simd.store(row, first, entries)
        scale = 1 / math.sqrt(row[i]) if row[i] > least_pivot else 0.0
        for j in range(np.uint64(i), np.uint64(size)):
            row[j] *= scale


@inner
def _remove(factor: Floats, removed: int) -> None:
    """Take a variable out of the factor, by rotating its row into those below."""
    size = len(factor)
    factor[removed, removed] = 0.0
    for i in range(removed + 1, size):
        if factor[i, i] > 0:
            rotate(factor[i][i:size], factor[removed][i:size])


@inner
def _room(ws: WorkingSet, i: int, direction: float) -> float:
    """Return the multiple of `direction` that takes a variable to its bound."""
    if direction == 0:
        return np.inf
    return ((ws.upper[i] if direction > 0 else ws.lower[i]) - ws.coef[i]) / direction


@inner
def _list_free(ws: WorkingSet, free: Indices, anchors: Indices) -> int:
    """List the free variables, but for each group's *anchor*: the one farthest from its bounds."""
    size = 0
    for group in range(ws.n_groups):
        first, anchor, widest = size, 0, 0.0
        for i in range(ws.size):
            room = min(ws.upper[i] - ws.coef[i], ws.coef[i] - ws.lower[i])
            if room > 0 and group_of(ws.upper[i], ws.n_groups) == group:
                if room > widest:
                    anchor, widest = size, room
                free[size] = i
                size += 1
        if size > first:
            size -= 1
            variable, free[anchor] = free[anchor], free[size]
            for k in range(first, size):
                anchors[k] = variable
    return size


@inner
def newton(ws: WorkingSet, indices: Indices, work: Floats) -> None:
    """Minimise over the free variables, fixing each one that meets a bound on the way.

    Every variable moves against its group's anchor, which keeps the sums. A ridge as large as the
    block's rounding error makes each step a proximal one, so it descends on a singular block too.
    """
    free, anchors, block = indices[: ws.size], indices[ws.size :], ws.block
    size = _list_free(ws, free, anchors)
    stride = (size + 31) // 32 * 32
    descent, direction, before, factor = (
        work,
        work[stride:],
        work[2 * stride :],
        work[2 * stride + (ws.size + 7) // 8 * 8 :],
    )
    largest = 0.0
    for a in range(size):
        row, anchor_row = block[free[a] * ws.stride :], block[anchors[a] * ws.stride :]
        for b in range(stride):
            entry = 0.0
            if a <= b < size:
                entry = (
                    np.float64(row[free[b]])
                    - row[anchors[b]]
                    - anchor_row[free[b]]
                    + anchor_row[anchors[b]]
                )
            factor[a * stride + b] = entry
        descent[a] = np.float64(ws.gradient[anchors[a]]) - ws.gradient[free[a]]
        largest = max(largest, np.float64(abs(row[free[a]]) + abs(anchor_row[anchors[a]])))
    ridge = 4 * math.sqrt(size) * ws.eps * largest + 1e-30
    for a in range(size):
        factor[a * stride + a] += ridge
    _factorise(factor, size, stride, ridge / 2)
    triangle = factor[: size * stride].reshape(size, stride)
    for i in range(ws.size):
        before[i] = ws.coef[i]
    for _ in range(size // 4 + 16 if size else 0):
        for a in range(size):
            direction[a] = descent[a]
        solve(triangle, direction[:size])
        step, blocker, first_total, last_total = 1.0, -1, 0.0, 0.0
        for a in range(size):
            if anchors[a] == anchors[0]:
                first_total += direction[a]
            else:
                last_total += direction[a]
            room = _room(ws, free[a], direction[a])
            if room < step:
                step, blocker = room, a
        room = min(_room(ws, anchors[0], -first_total), _room(ws, anchors[size - 1], -last_total))
        if room < step:
            step, blocker = room, -1
        for a in range(size):
            move(ws, free[a], step * direction[a])
            descent[a] *= 1 - step
        move(ws, anchors[0], -step * first_total)
        move(ws, anchors[size - 1], -step * last_total)
        if blocker < 0:
            break
        _remove(triangle, blocker)
    for i in range(ws.size):
        change = ws.coef[i] - before[i]
        if change != 0:
            for k in range(0, ws.stride, simd.lanes(block)):
                moved = (
                    simd.load(ws.gradient, k, 1) + simd.load(block, i * ws.stride + k, 1) * change
                )
                simd.store(ws.gradient, k, moved)
