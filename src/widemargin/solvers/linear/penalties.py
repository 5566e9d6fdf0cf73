"""Penalties on coefficients laid out `[output, column]`, with the intercept last."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled, inner

# l1, l2, lower and upper, each with an item for every column.
Separable = tuple[Floats, Floats, Floats, Floats]


@inner
def proximal(pull: float, stiffness: float, l1: float, lower: float, upper: float) -> float:
    """Minimise `stiffness * w**2 / 2 - pull * w + l1 * |w|` over the bounds: soft thresholding."""
    size = abs(pull) - l1
    # An exact zero matters: the support is read off with `coef != 0`.
    best = math.copysign(size, pull) / stiffness if size > 0 else 0.0
    return lower if best < lower else upper if best > upper else best


@inner
def violation(w: float, slope: float, l1: float, lower: float, upper: float) -> float:
    """Return the fastest rate at which the objective falls as `w` moves; negative if it cannot."""
    rising = -slope - (-l1 if w < 0 else l1) if w < upper else -math.inf
    falling = slope - (-l1 if w > 0 else l1) if w > lower else -math.inf
    return rising if rising > falling else falling


@compiled
def _violations(
    parts: Separable, strength: float, coef: Floats, gradient: Floats, violations: Floats
) -> None:
    l1, l2, lower, upper = parts
    for k in range(len(coef)):
        for j in range(len(l1)):
            slope = gradient[k, j] + strength * l2[j] * coef[k, j]
            violations[k, j] = violation(coef[k, j], slope, strength * l1[j], lower[j], upper[j])


@compiled
def _proximal_step(parts: Separable, pulls: Floats, stiffness: Floats, coef: Floats) -> None:
    l1, l2, lower, upper = parts
    for k in range(len(coef)):
        for j in range(len(l1)):
            coef[k, j] = proximal(pulls[k, j], stiffness[k, j] + l2[j], l1[j], lower[j], upper[j])


@compiled
def _assess(
    parts: Separable, strength: float, coef: Floats, gradient: Floats, loss: float, unit: float
) -> tuple[float, float, float]:
    l1s, l2s, lower, upper = parts
    value, worst, scale = 0.0, 0.0, 1.0
    for k in range(len(coef)):
        for j in range(len(l1s)):
            w, slope, l1 = coef[k, j], gradient[k, j], strength * l1s[j]
            if not abs(slope) <= l1 or w != 0:
                l2 = strength * l2s[j]
                value += abs(w) * (l1 + 0.5 * l2 * abs(w)) + 0.0 * slope  # NaN if that overflowed
                worst = max(worst, violation(w, slope + l2 * w, l1, lower[j], upper[j]))
                is_endless = math.isinf(upper[j] if slope < 0 else lower[j])
                if l2 == 0 and is_endless and 0 < l1 < scale * abs(slope):
                    scale = l1 / abs(slope) * (1 - 1e-15)
    gap = (1 - scale) * loss
    for k in range(len(coef)):
        for j in range(len(l1s)):
            w, pull, l1 = coef[k, j], -scale * gradient[k, j], strength * l1s[j]
            if abs(pull) > l1 or w != 0:
                l2 = strength * l2s[j]
                best = proximal(pull, l2, l1, lower[j], upper[j])
                if not math.isinf(best):
                    gap += (w - best) * (0.5 * l2 * (w + best) - pull) + l1 * (abs(w) - abs(best))
                else:
                    gap += abs(pull) * (unit + abs(w)) if j == len(l1s) - 1 else math.nan
    return value, 0.0 if gap < 0 else gap, worst


@compiled
def _along(
    parts: Separable, coef: Floats, direction: Floats, step: float
) -> tuple[float, float, float]:
    l1, l2, _, _ = parts
    change, slope, curvature = 0.0, 0.0, 0.0
    for k in range(len(coef)):
        for j in range(len(l1)):
            move, start = direction[k, j], coef[k, j]
            if move != 0:
                w = start + step * move
                change += l1[j] * (abs(w) - abs(start)) + 0.5 * l2[j] * step * move * (w + start)
                side = w if w != 0 else move if step == 0 else start
                slope += move * (math.copysign(l1[j], side) + l2[j] * w)
                curvature += l2[j] * move * move
    return change, slope, curvature


_KINDS = "is_movable", "is_smooth", "is_ridge", "has_free_intercept"


class Assessment(NamedTuple):
    value: float
    gap: float
    kkt_violation: float


@dataclass(frozen=True)
class ElasticPenalty:
    """`l1 * |w| + l2 * w**2 / 2`, with `lower <= w <= upper`. Bounds of 0 leave a column out."""

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats

    @cached_property
    def parts(self) -> Separable:
        return self.l1, self.l2, self.lower, self.upper

    @cached_property
    def is_movable(self) -> Array:
        return self.lower < self.upper

    @cached_property
    def is_bounded(self) -> bool:
        """Whether any coefficient has a bound, other than those that leave a column out."""
        return bool(((np.isfinite(self.lower) | np.isfinite(self.upper)) & self.is_movable).any())

    @cached_property
    def is_smooth(self) -> bool:
        return not (self.is_bounded or (self.is_movable & (self.l1 != 0)).any())

    @cached_property
    def is_ridge(self) -> bool:
        """Whether every feature has an L2 penalty, and nothing else."""
        is_plain = type(self) is ElasticPenalty and self.is_smooth and self.is_movable[:-1].all()
        return bool(is_plain and self.l2[:-1].min() > 0)

    @cached_property
    def has_free_intercept(self) -> bool:
        return bool(self.lower[-1] < self.upper[-1] and self.l1[-1] == self.l2[-1] == 0)

    def scaled(self, factor: float) -> "ElasticPenalty":
        if factor == 1:
            return self
        scaled = type(self)(self.l1 * factor, self.l2 * factor, self.lower, self.upper)
        if factor > 0:  # these stay as they are, and take long to find for wide data
            vars(scaled).update({name: getattr(self, name) for name in _KINDS})
        return scaled

    def on(self, columns: Indices) -> "ElasticPenalty":
        return type(self)(*(part[columns] for part in self.parts))

    def clipped(self, coef: Floats) -> Floats:
        result = np.maximum(coef, self.lower)
        return np.minimum(result, self.upper, out=result)

    def times(self, coef: Floats) -> Floats:
        """Multiply by the Hessian of the quadratic part."""
        return self.l2 * coef

    def add_to(self, hessian: Floats) -> None:
        """Add the Hessian of the quadratic part to one output's."""
        hessian.flat[:: len(hessian) + 1] += self.l2

    def along(self, coef: Floats, direction: Floats, step: float) -> tuple[float, float, float]:
        """Return the change from `coef` to `coef + step * direction`, and two derivatives there."""
        return _along(self.parts, coef, direction, step)

    def assess(
        self, coef: Floats, gradient: Floats, loss: float, unit: float, strength: float = 1.0
    ) -> Assessment:
        """Measure `coef`, where the loss has the tangent given by `loss` and `gradient`.

        The loss lies above that tangent and above zero, so above any share of the tangent. The gap
        is the distance down to the least of such a share plus the penalty. A free intercept is
        taken to be within `unit` plus its own size of its best; a free feature leaves no bound.
        """
        return Assessment(*_assess(self.parts, strength, coef, gradient, loss, unit))

    def violations(self, coef: Floats, gradient: Floats, strength: float = 1.0) -> Floats:
        violations = np.empty_like(coef)
        _violations(self.parts, strength, coef, gradient, violations)
        return violations

    def proximal_step(self, coef: Floats, gradient: Floats, stiffness: Floats) -> Floats:
        """Minimise the penalty plus the loss's tangent plus `stiffness * (w - coef)**2 / 2`."""
        result = np.empty_like(coef)
        _proximal_step(self.parts, stiffness * coef - gradient, stiffness, result)
        return result


# The names that `penalty=` takes. These three differ only in their share of L1. A subclass with a
# quadratic part of its own overrides `times`, `add_to`, `along` and `assess`.
PENALTIES = {"l1": ElasticPenalty, "l2": ElasticPenalty, "elasticnet": ElasticPenalty}
