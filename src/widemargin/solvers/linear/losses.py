"""Losses: each turns the rows' scores into a weighted sum, never negative, and its derivatives."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, TypeGuard

import numpy as np

from widemargin.native import simd
from widemargin.native.arrays import Array, Floats
from widemargin.native.jit import compiled, inner, inner_sum
from widemargin.solvers.linear.lanes import exp_of_negative, load, log1p_of_share, size_of, store

_NO_ANCHORS = np.empty(0)  # read as zeros


@inner_sum
def _line_sums(slopes: Floats, curvatures: Floats, moves: Floats) -> tuple[float, float]:
    slope, curvature = 0.0, 0.0
    for i in range(len(moves)):
        slope += slopes[i] * moves[i]
        curvature += curvatures[i] * moves[i] * moves[i]
    return slope, curvature


@compiled
def _along(slopes: Floats, curvatures: Floats, moves: Floats) -> tuple[float, float]:
    return _line_sums(slopes[0], curvatures[0], moves[0])


@dataclass
class Terms:
    """A loss at some scores. The arrays are weighted derivatives, laid out like the scores.

    A loss with corners is smoothed: `value` and the derivatives belong to the smooth one, and
    `slack` is how far their tangent lies below the true `loss`.
    """

    value: float
    loss: float
    slack: float
    slopes: Floats
    curvatures: Floats

    def along(self, moves: Floats) -> tuple[float, float]:
        """Return the two derivatives of `value` as the scores move."""
        return _along(self.slopes, self.curvatures, moves)


@dataclass
class CoupledTerms(Terms):
    """Softmax terms: outputs k and l also have the curvature `-shares[k] * probabilities[l]`."""

    probabilities: Floats
    shares: Floats

    def along(self, moves: Floats) -> tuple[float, float]:
        return float(np.vdot(self.slopes, moves)), float(np.vdot(self.curved(moves), moves))

    def curved(self, moves: Floats) -> Floats:
        """Return the change in the slopes when the scores move."""
        result = moves - np.einsum("ki,ki->i", self.probabilities, moves)
        return np.multiply(result, self.shares, out=result)


class Loss(Protocol):
    # Whether the curvature changes gradually, so that Newton's model foretells what is to gain.
    @property
    def is_gradual(self) -> bool: ...

    def terms(self, scores: Floats, targets: Array, weights: Floats) -> Terms: ...


@compiled
def _logistic_terms(scores: Floats, signs: Floats, weights: Floats, derivatives: Floats) -> float:
    slopes, curvatures, own = derivatives[0, 0], derivatives[1, 0], scores[0]
    total = simd.filled(own, 0, 1)
    for i in range(0, len(own), simd.lanes(own)):
        sign, weight = load(signs, i), load(weights, i)
        margin = sign * load(own, i)
        odds = exp_of_negative(0 - size_of(margin))
        total += weight * (log1p_of_share(odds) - simd.minimum(0, margin))
        likelier = 1 / (1 + odds)
        store(slopes, i, (0 - sign) * weight * likelier * simd.where(margin < 0, 1, odds))
        store(curvatures, i, weight * odds * likelier * likelier)
    return simd.lane_sum(total)


@dataclass(frozen=True)
class Logistic:
    """log(1 + exp(-target * score)), for targets of 1 and -1."""

    is_gradual: ClassVar[bool] = True

    def terms(self, scores: Floats, targets: Array, weights: Floats) -> Terms:
        derivatives = np.empty((2, *scores.shape))
        value = _logistic_terms(scores, targets, weights, derivatives)
        return Terms(value, value, 0.0, derivatives[0], derivatives[1])


@inner
def _softmax_lanes(
    scores: Floats, targets: Floats, weights: Floats, i: int, found: Floats, rests: Floats
) -> None:
    """Odds below the top are summed apart, so that a row that is all but sure keeps its digits."""
    slopes, curvatures, probabilities, shares = found[0], found[1], found[2], found[3]
    target, weight, top = load(targets, i), load(weights, i), load(scores[0], i)
    for k in range(1, len(scores)):
        top = simd.maximum(top, load(scores[k], i))
    rest = n_top = shortfall = simd.filled(weights, 0, 1)
    for k in range(len(scores)):
        gap = load(scores[k], i) - top
        odds = exp_of_negative(gap)
        store(probabilities[k], i, odds)
        rest, n_top = rest + simd.where(odds < 1, odds, 0), n_top + simd.where(odds < 1, 0, odds)
        shortfall = simd.where(target == k, 0 - gap, shortfall)
    rest += n_top - 1
    store(rests[0], i, rest)
    store(rests[1], i, shortfall)
    inverse = 1 / (1 + rest)
    for k in range(len(scores)):
        odds = load(probabilities[k], i)
        share, others = odds * inverse * weight, (rest + (1 - odds)) * inverse
        store(probabilities[k], i, odds * inverse)
        store(shares[k], i, share)
        store(curvatures[k], i, share * others)
        store(slopes[k], i, simd.where(target == k, (0 - weight) * others, share))


@compiled
def _softmax_terms(
    scores: Floats, targets: Floats, weights: Floats, found: Floats, rests: Floats
) -> None:
    for i in range(0, len(targets), simd.lanes(scores)):
        _softmax_lanes(scores, targets, weights, i, found, rests)


@dataclass(frozen=True)
class Softmax:
    """log(sum(exp(scores))) - scores[target], for targets that are class numbers."""

    n_classes: int
    is_gradual: ClassVar[bool] = True

    def terms(self, scores: Floats, targets: Array, weights: Floats) -> Terms:
        found, rests = np.empty((4, *scores.shape)), np.empty((2, len(targets)))
        _softmax_terms(scores, targets.astype(np.float64), weights, found, rests)
        value = float(weights @ (np.log1p(rests[0]) + rests[1]))
        return CoupledTerms(value, value, 0.0, *found)


class TubeShape(NamedTuple):
    """The loss is the largest `a * (target - score) - epsilon * |a| - softness * a**2 / 2`.

    The *multiplier* `a` is at most `cap` in size and, if `one_sided`, has the sign of the target.
    """

    one_sided: bool
    epsilon: float
    softness: float
    cap: float


@inner
def best_multiplier(shape: TubeShape, target: float, pull: float, stiffness: float) -> float:
    """Return the allowed `a` that maximises `a * pull - epsilon * |a| - stiffness * a**2 / 2`."""
    size = abs(pull) - shape.epsilon
    if size <= 0 or (shape.one_sided and pull * target < 0):
        return 0.0
    size /= stiffness
    return math.copysign(size if size < shape.cap else shape.cap, pull)


@compiled
def _tube_terms(
    shape: tuple[Any, ...],
    smoothing: float,
    scores: Floats,
    given: tuple[Floats, Floats, Floats],
    derivatives: Floats,
) -> tuple[float, float, float]:
    """Return the smooth loss, the true one if it has corners, and the tangent's."""
    (one_sided, epsilon, softness, cap), (targets, weights, anchors) = shape, given
    slopes, curvatures, own = derivatives[0, 0], derivatives[1, 0], scores[0]
    value = loss = tangent = zero = simd.filled(own, 0, 1)
    give, wrong_side = 1 / (softness + smoothing), 0.0 if one_sided else 1.0
    for i in range(0, len(own), simd.lanes(own)):
        target, weight = load(targets, i), load(weights, i)
        error, anchor = target - load(own, i), load(anchors, i)
        pull = error + smoothing * anchor
        size = (
            size_of(pull) * simd.where(pull * target < 0, wrong_side, zero + 1) - epsilon
        ) * give
        is_flat = size == 0 if one_sided else size < 0
        store(curvatures, i, simd.where(is_flat, 0, simd.where(size < cap, weight * give, 0)))
        size = simd.minimum(cap, simd.maximum(0, size))
        a = simd.where(pull < 0, 0 - size, size)
        store(slopes, i, 0 - weight * a)
        line = a * error - size * (epsilon + 0.5 * softness * size)
        tangent += weight * line
        value += weight * (line - 0.5 * smoothing * (a - anchor) * (a - anchor))
        excess = size_of(error) * simd.where(error * target < 0, wrong_side, zero + 1) - epsilon
        loss += weight * simd.maximum(excess, 0)
    return simd.lane_sum(value), simd.lane_sum(loss), simd.lane_sum(tangent)


@dataclass(frozen=True)
class Tube:
    """The hinge, epsilon-insensitive and squared losses, which differ only in their `shape`.

    Those with corners are smoothed by taking `smoothing * (a - anchor)**2 / 2` from the shape's
    formula. Moving the anchors to the last multipliers is the method of Rockafellar (1976),
    "Augmented Lagrangians and Applications of the Proximal Point Algorithm".
    """

    shape: TubeShape
    smoothing: float = 0.0
    anchors: Floats | None = field(default=None, repr=False)

    @property
    def is_gradual(self) -> bool:
        return self.shape == SQUARED_ERROR.shape

    def terms(self, scores: Floats, targets: Array, weights: Floats) -> Terms:
        derivatives = np.empty((2, *scores.shape))
        given = targets, weights, _NO_ANCHORS if self.anchors is None else self.anchors
        sums = _tube_terms(tuple(self.shape), self.smoothing, scores, given, derivatives)
        value, loss, tangent = sums
        loss = tangent if self.shape.softness else loss
        return Terms(value, loss, loss - tangent, derivatives[0], derivatives[1])

    def anchored(self, anchors: Floats | None, smoothing: float) -> "Tube":
        return Tube(self.shape, smoothing, anchors)


def has_corners(loss: Loss) -> TypeGuard[Tube]:
    return isinstance(loss, Tube) and loss.shape.softness == 0


def tube_loss(one_sided: bool, epsilon: float, squared: bool) -> Tube:
    """Return max(0, excess) or its square, where the excess is over the margin or over epsilon."""
    softness, cap = (0.5, math.inf) if squared else (0.0, 1.0)
    return Tube(TubeShape(one_sided, float(epsilon), softness, cap))


# (target - score)**2 / 2
SQUARED_ERROR = Tube(TubeShape(False, 0.0, 1.0, math.inf))

# Each loss by its name, made from `epsilon`. The first are LinearSVC's, the second LinearSVR's.
MARGIN_LOSSES: dict[str, Callable[[float], Loss]] = {
    "hinge": lambda _: tube_loss(True, 0.0, squared=False),
    "squared_hinge": lambda _: tube_loss(True, 0.0, squared=True),
}
VALUE_LOSSES: dict[str, Callable[[float], Loss]] = {
    "epsilon_insensitive": lambda epsilon: tube_loss(False, epsilon, squared=False),
    "squared_epsilon_insensitive": lambda epsilon: tube_loss(False, epsilon, squared=True),
}
LOSSES = MARGIN_LOSSES | VALUE_LOSSES
LOSSES |= {"logistic": lambda _: Logistic(), "squared_error": lambda _: SQUARED_ERROR}
