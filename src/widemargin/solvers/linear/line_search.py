"""Finds how far to go in a direction of descent."""

import math

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.risk import Evaluation, Risk

_FLAT_SHARE = 0.1
_MOST_TRIALS = 60
_ROUNDING = 1e-13


def step_length(
    risk: Risk,
    penalty: ElasticPenalty,
    coef: Floats,
    here: Evaluation,
    direction: Floats,
    longest: float,
) -> float:
    """Return a step after which little slope is left, by Newton's method kept within a bracket."""
    first_slope = float(np.vdot(here.gradient, direction)) + penalty.along(coef, direction, 0.0)[1]
    if not first_slope < 0:
        return 0.0
    low, high, step = 0.0, math.inf, 1.0
    for _ in range(_MOST_TRIALS):
        value, slope, curvature = risk.along(coef, direction, step)
        change, more_slope, more_curvature = penalty.along(coef, direction, step)
        change, slope = change + value - here.value, slope + more_slope
        is_lower = slope <= 0 or change <= _ROUNDING * abs(here.value)
        is_flat = abs(slope) <= -_FLAT_SHARE * first_slope
        if is_lower and (is_flat or (slope < 0 and step == longest) or high - low < 0.05 * low):
            break
        low, high = (step, high) if slope < 0 else (low, step)
        curvature += more_curvature
        step = step - slope / curvature if curvature > 0 else math.inf
        if high == math.inf:
            step = min(max(step, 1.2 * low), 4 * low, longest)
        elif not low + 0.02 * (high - low) < step < high - 0.02 * (high - low):
            step = high / 8 if low == 0 else math.sqrt(low * high)
    else:
        step = low
    return step


def search_line(
    risk: Risk,
    penalty: ElasticPenalty,
    coef: Floats,
    here: Evaluation,
    direction: Floats,
    longest: float,
) -> Floats:
    step = step_length(risk, penalty, coef, here, direction, longest)
    return coef + step * direction if step else coef
