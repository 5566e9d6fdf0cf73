"""Losses: each turns the rows' scores into a weighted sum, never negative, and its derivatives."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, TypeGuard

import numpy as np

from widemargin.native.arrays import Array, Floats
from widemargin.native.jit import compiled, inner, inner_sum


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

    def curved(self, moves: Floats) -> Floats:
        """Return the change in the slopes when the scores move."""
        return self.curvatures * moves


@dataclass
class CoupledTerms(Terms):
    """Softmax terms: outputs k and l also have the curvature `-shares[k] * probabilities[l]`."""

    probabilities: Floats
    shares: Floats

    def curved(self, moves: Floats) -> Floats:
        result = moves - np.einsum("ki,ki->i", self.probabilities, moves)
        return np.multiply(result, self.shares, out=result)


class Loss(Protocol):
    # Whether the curvature changes gradually, so that Newton's model foretells what is to gain.
    @property
    def is_gradual(self) -> bool: ...

    def terms(self, scores: Floats, targets: Array, weights: Floats) -> Terms: ...


@inner_sum
def _logistic_sum(
    scores: Floats, signs: Floats, weights: Floats, slopes: Floats, curvatures: Floats
) -> float:
    total = 0.0
    for i in range(len(scores)):
        margin, odds = signs[i] * scores[i], slopes[i]
        total += weights[i] * (curvatures[i] - (margin if margin < 0 else 0.0))
        likelier = 1 / (1 + odds)
        slopes[i] = -signs[i] * weights[i] * likelier * (1.0 if margin < 0 else odds)
        curvatures[i] = weights[i] * odds * likelier * likelier
    return total


@compiled
def _finish_logistic(
    scores: Floats, signs: Floats, weights: Floats, slopes: Floats, curvatures: Floats
) -> float:
    """On entry `slopes` holds exp(-|score|), and `curvatures` the log of one more than that."""
    return _logistic_sum(scores, signs, weights, slopes, curvatures)


@dataclass(frozen=True)
class Logistic:
    """log(1 + exp(-target * score)), for targets of 1 and -1."""

    is_gradual: ClassVar[bool] = True

    def terms(self, scores: Floats, targets: Array, weights: Floats) -> Terms:
        slopes = np.copysign(scores, -1.0)
        curvatures = np.log1p(np.exp(slopes, out=slopes))
        value = _finish_logistic(scores[0], targets, weights, slopes[0], curvatures[0])
        return Terms(value, value, 0.0, slopes, curvatures)


@compiled
def _finish_softmax(
    targets: Array,
    weights: Floats,
    probabilities: Floats,
    shares: Floats,
    slopes: Floats,
    curvatures: Floats,
    rests: Floats,
) -> None:
    """On entry `probabilities` holds the exponentials. `rests` gets the others' sum, and the own.

    They are summed apart, so that a row that is all but certain keeps its small loss and slope.
    """
    others, own, inverse = rests[0], rests[1], rests[2]
    for k in range(len(probabilities)):
        line = probabilities[k]
        for i in range(len(targets)):
            others[i] += 0.0 if targets[i] == k else line[i]
            own[i] += line[i] if targets[i] == k else 0.0
    for i in range(len(targets)):
        inverse[i] = 1 / (others[i] + own[i])
    for k in range(len(probabilities)):
        line, share, slope, curvature = probabilities[k], shares[k], slopes[k], curvatures[k]
        for i in range(len(targets)):
            line[i] *= inverse[i]
            share[i] = line[i] * weights[i]
            curvature[i] = share[i] * (1 - line[i])
        for i in range(len(targets)):
            slope[i] = -weights[i] * others[i] * inverse[i] if targets[i] == k else share[i]


@dataclass(frozen=True)
class Softmax:
    """log(sum(exp(scores))) - scores[target], for targets that are class numbers."""

    n_classes: int
    is_gradual: ClassVar[bool] = True

    def terms(self, scores: Floats, targets: Array, weights: Floats) -> Terms:
        probabilities = scores - scores.max(axis=0)
        shortfalls = -probabilities.take(targets * len(targets) + np.arange(len(targets)))
        np.exp(probabilities, out=probabilities)
        (shares, slopes, curvatures), rests = (
            np.empty((3, *scores.shape)),
            np.zeros((3, len(targets))),
        )
        _finish_softmax(targets, weights, probabilities, shares, slopes, curvatures, rests)
        value = float(weights @ (shortfalls + np.log1p(rests[0] + (rests[1] - 1))))
        return CoupledTerms(value, value, 0.0, slopes, curvatures, probabilities, shares)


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


@inner_sum
def _tube_sums(
    shape: TubeShape,
    smoothing: float,
    given: tuple[Floats, Floats, Floats, Floats],
    slopes: Floats,
    curvatures: Floats,
) -> tuple[float, float, float]:
    scores, targets, weights, anchors = given
    value, loss, tangent = 0.0, 0.0, 0.0
    stiffness = shape.softness + smoothing
    give, cap, epsilon = 1 / stiffness, shape.cap, shape.epsilon
    wrong_side = 0.0 if shape.one_sided else 1.0
    for i in range(len(scores)):  # branch-free, so that it vectorises
        error, weight = targets[i] - scores[i], weights[i]
        pull = error + smoothing * anchors[i]
        size = (abs(pull) * (wrong_side if pull * targets[i] < 0 else 1.0) - epsilon) * give
        curvatures[i] = weight * give if (size >= 0) & (size < cap) else 0.0
        if shape.one_sided & (size == 0):
            curvatures[i] = 0.0
        size = 0.0 if size < 0 else size
        size = cap if size > cap else size
        a = -size if pull < 0 else size
        slopes[i] = -weight * a
        line = a * error - size * (epsilon + 0.5 * shape.softness * size)
        tangent += weight * line
        value += weight * (line - 0.5 * smoothing * (a - anchors[i]) ** 2)
        excess = abs(error) * (wrong_side if error * targets[i] < 0 else 1.0) - epsilon
        loss += weight * (excess if excess > 0 else 0.0)
    return value, loss, tangent


@compiled
def _tube_terms(
    shape: tuple[Any, ...],
    smoothing: float,
    given: tuple[Floats, Floats, Floats, Floats],
    slopes: Floats,
    curvatures: Floats,
) -> tuple[float, float, float]:
    return _tube_sums(TubeShape(*shape), smoothing, given, slopes, curvatures)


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
        slopes, curvatures = np.empty((2, *scores.shape))
        anchors = np.zeros(len(targets)) if self.anchors is None else self.anchors
        given = scores[0], targets, weights, anchors
        value, loss, tangent = _tube_terms(
            tuple(self.shape), self.smoothing, given, slopes[0], curvatures[0]
        )
        if not has_corners(self):
            loss = tangent
        return Terms(value, loss, loss - tangent, slopes, curvatures)

    def anchored(self, anchors: Floats | None, smoothing: float) -> "Tube":
        return replace(self, anchors=anchors, smoothing=smoothing)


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
