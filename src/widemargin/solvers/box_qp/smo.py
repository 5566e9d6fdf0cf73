"""Sequential minimal optimisation of one working set, whose kernel block is at hand."""

from typing import NamedTuple

import numpy as np

from widemargin.native import simd
from widemargin.native.arrays import Array, Floats
from widemargin.native.jit import inner
from widemargin.solvers.box_qp.state import group_of


class WorkingSet(NamedTuple):
    """Vectors are `stride` long in the block's precision; `coef` and its bounds are float64."""

    block: Array
    gradient: Array
    diagonal: Array
    # For each group, 0 where a variable of that group can rise, then where it can fall; else inf.
    barriers: Array
    coef: Floats
    lower: Floats
    upper: Floats
    size: int
    stride: int
    n_groups: int
    eps: float


@inner
def move(ws: WorkingSet, i: int, step: float) -> None:
    """Move a variable, onto its bound if only rounding keeps it off, and set its barriers."""
    value, slack = ws.coef[i] + step, 1e-13 * abs(step)
    value = ws.upper[i] if value >= ws.upper[i] - slack else value
    ws.coef[i] = value = ws.lower[i] if value <= ws.lower[i] + slack else value
    first = 2 * group_of(ws.upper[i], ws.n_groups) * ws.stride
    ws.barriers[first + i] = 0.0 if value < ws.upper[i] else np.inf
    ws.barriers[first + ws.stride + i] = 0.0 if value > ws.lower[i] else np.inf


@inner
def smo(ws: WorkingSet, aim: float, most_steps: int) -> int:
    """Take steps until the violation is at most `aim`; return their number.

    Each step raises the variable of least gradient, and lowers the one that gains most with it:
    the second-order rule of Fan, Chen and Lin (2005), "Working Set Selection Using Second Order
    Information for Training Support Vector Machines".
    """
    block, gradient, diagonal, stride = ws.block, ws.gradient, ws.diagonal, ws.stride
    lanes, nowhere = simd.lanes(block), simd.filled(block, np.inf, 1)
    i = j = steps = group = n_settled = 0
    step = 0.0
    while True:
        can_rise, can_fall = 2 * group * stride, (2 * group + 1) * stride
        # The last step reaches the gradient in the pass that chooses the next variable.
        least, place, position = nowhere, nowhere, simd.lane_numbers(block)
        for k in range(0, stride, lanes):
            difference = simd.load(block, i * stride + k, 1) - simd.load(block, j * stride + k, 1)
            updated = simd.load(gradient, k, 1) + difference * step
            simd.store(gradient, k, updated)
            candidate = updated + simd.load(ws.barriers, can_rise + k, 1)
            place = simd.where(candidate < least, position, place)
            least = simd.minimum(candidate, least)
            position += lanes
        if steps >= most_steps:
            return steps
        lowest, step, violation = simd.lane_min(least), 0.0, 0.0
        if lowest < np.inf:
            i = int(simd.lane_max(simd.where(least == lowest, place, -1)))
            flattest = ws.eps * abs(diagonal[i]) + 1e-30
            best = widest = simd.filled(block, 0, 1)
            place, position = nowhere, simd.lane_numbers(block)
            for k in range(0, stride, lanes):
                gap = simd.load(gradient, k, 1) - lowest - simd.load(ws.barriers, can_fall + k, 1)
                gap = simd.maximum(gap, 0)
                curvature = (
                    simd.load(diagonal, k, 1)
                    + diagonal[i]
                    - 2 * simd.load(block, i * stride + k, 1)
                )
                gain = gap * gap / simd.maximum(curvature, flattest)
                place = simd.where(gain > best, position, place)
                best, widest = simd.maximum(gain, best), simd.maximum(gap, widest)
                position += lanes
            partner = simd.lane_min(simd.where(best == simd.lane_max(best), place, nowhere))
            if partner < np.inf:
                j, violation = int(partner), simd.lane_max(widest)
        if violation > aim:
            bend = np.float64(diagonal[i]) + diagonal[j] - 2.0 * block[i * stride + j]
            step = (np.float64(gradient[j]) - lowest) / (bend if bend > flattest else flattest)
            step = min(step, min(ws.upper[i] - ws.coef[i], ws.coef[j] - ws.lower[j]))
            move(ws, i, step)
            move(ws, j, -step)
            steps, n_settled = steps + 1, 0
        else:
            n_settled += 1
            if n_settled == ws.n_groups:
                return steps
        group = ws.n_groups - 1 - group
