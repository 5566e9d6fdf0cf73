"""The *risk*, a loss summed over the rows: all that the solvers see of the data.

Every answer is a sum over rows, whose size does not depend on their number. So the risk of data in
shards or blocks is the sum of the parts' answers, wherever those parts are.
"""

from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Protocol, Self, TypeGuard, TypeVar

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.design import Design, MatrixDesign, Roughness
from widemargin.solvers.linear.losses import CoupledTerms, Loss, Softmax, Terms, Tube

# Below this curvature, even a value 1e10 times its column's others adds little to the Hessian.
_FADED = 1e-20

AnyDesign = TypeVar("AnyDesign", bound=Design)


class Evaluation(NamedTuple):
    """The sums of `Terms`, and the gradient of `value`."""

    value: float
    loss: float
    slack: float
    gradient: Floats


class Risk(Protocol):
    """Coefficients have the given `shape`, `[output, column]`, and are never altered in place."""

    loss: Loss
    shape: tuple[int, int]
    n_rows: int
    total_weight: float
    product_nanoseconds: float

    def evaluate(self, coef: Floats) -> Evaluation: ...

    def along(self, coef: Floats, direction: Floats, step: float) -> tuple[float, float, float]:
        """Return the value at `coef + step * direction`, and its two derivatives by `step`."""

    def hessian(
        self, coef: Floats, outputs: tuple[int, int], columns: Indices | None, rough: Roughness
    ) -> Floats:
        """Return the block for two outputs, on `columns` and the intercept, as `Design.gram`."""

    def hessian_nanoseconds(self, n_columns: int) -> float: ...

    def hessian_times(self, coef: Floats, direction: Floats) -> Floats: ...

    def hessian_edges(self, coef: Floats) -> tuple[Floats, Floats]:
        """Return the diagonal and the intercept's row of each output's own block."""

    def n_fading(self, before: Floats, coef: Floats) -> int:
        """Count the curvatures that halved on the way from `before`, and could yet matter."""

    def smoothed(self, smoothing: float, anchor: Floats | None) -> "Risk":
        """Return the risk of a `Tube` loss, anchored at the multipliers that `anchor` has here."""


@dataclass
class _Point:
    coef: Floats
    scores: Floats
    terms: Terms


@dataclass
class _Line:
    origin: _Point
    direction: Floats
    moves: Floats
    last: tuple[float, Floats, Terms] | None = None  # the step, with its scores and terms


def _same(first: Floats, second: Floats) -> bool:
    return first is second or not np.count_nonzero(first != second)


class DesignRisk(Generic[AnyDesign]):
    """The risk of rows that are at hand. It remembers its last scores, to save products."""

    def __init__(self, design: AnyDesign, loss: Loss, targets: Array, weights: Floats) -> None:
        self.design, self.loss, self.targets, self.weights = design, loss, targets, weights
        self.shape = (loss.n_classes if isinstance(loss, Softmax) else 1, design.n_features + 1)
        self.n_rows, self.total_weight = design.n_rows, float(weights.sum())
        self.product_nanoseconds = design.product_nanoseconds
        self._point: _Point | None = None
        self._line: _Line | None = None
        self._before: tuple[Floats, Floats] | None = None  # the last point, and its curvatures

    def _terms_of(self, scores: Floats) -> Terms:
        return self.loss.terms(scores, self.targets, self.weights)

    def _at(self, coef: Floats) -> _Point:
        if self._point is not None and _same(coef, self._point.coef):
            self._point.coef = coef
            return self._point
        line, self._line = self._line, None
        self._before = (
            None if self._point is None else (self._point.coef, self._point.terms.curvatures)
        )
        if line and line.last and _same(coef, line.origin.coef + line.last[0] * line.direction):
            self._point = _Point(coef, *line.last[1:])
        else:
            has_slopes = np.count_nonzero(coef[:, :-1])
            scores = self.design.times(coef) if has_slopes else coef[:, -1:].repeat(self.n_rows, 1)
            self._point = _Point(coef, scores, self._terms_of(scores))
        return self._point

    def scores(self, coef: Floats) -> Floats:
        return self._at(coef).scores

    def terms(self, coef: Floats) -> Terms:
        return self._at(coef).terms

    def multipliers(self, coef: Floats) -> Floats:
        """Return each row's dual variable: minus its loss's slope, for a unit weight."""
        slopes = self.terms(coef).slopes[0]
        return slopes / np.minimum(-self.weights, -1e-300)

    def evaluate(self, coef: Floats) -> Evaluation:
        terms = self.terms(coef)
        gradient = self.design.transposed_times(terms.slopes)
        return Evaluation(terms.value, terms.loss, terms.slack, gradient)

    def along(self, coef: Floats, direction: Floats, step: float) -> tuple[float, float, float]:
        origin, line = self._at(coef), self._line
        if line is None or not _same(direction, line.direction):
            line = self._line = _Line(origin, direction, self.design.times(direction))
        scores = line.moves * step
        scores += origin.scores
        terms = self._terms_of(scores)
        line.last = step, scores, terms
        return terms.value, *terms.along(line.moves)

    def hessian(
        self, coef: Floats, outputs: tuple[int, int], columns: Indices | None, rough: Roughness
    ) -> Floats:
        terms, (first, second) = self.terms(coef), outputs
        if first != second and isinstance(terms, CoupledTerms):
            coupling = terms.shares[first] * terms.probabilities[second]
            return -self.design.gram(coupling, columns, rough)
        return self.design.gram(terms.curvatures[first], columns, rough)

    def hessian_nanoseconds(self, n_columns: int) -> float:
        return self.design.gram_nanoseconds(n_columns)

    def hessian_times(self, coef: Floats, direction: Floats) -> Floats:
        terms = self.terms(coef)
        if isinstance(terms, CoupledTerms):
            return self.design.transposed_times(terms.curved(self.design.times(direction)))
        return self.design.gram_times(terms.curvatures[0], direction)

    def hessian_edges(self, coef: Floats) -> tuple[Floats, Floats]:
        curvatures = self.terms(coef).curvatures
        return self.design.squares(curvatures), self.design.transposed_times(curvatures)

    def n_fading(self, before: Floats, coef: Floats) -> int:
        is_known = self._before is not None and _same(before, self._before[0])
        old = self._before[1] if self._before and is_known else self.terms(before).curvatures
        new = self.terms(coef).curvatures
        return int(np.count_nonzero((2 * new < old) & (old > _FADED * self.weights)))

    def anchored(self, multipliers: Floats | None, smoothing: float) -> Self:
        assert isinstance(self.loss, Tube)
        loss = self.loss.anchored(multipliers, smoothing)
        return type(self)(self.design, loss, self.targets, self.weights)

    def smoothed(self, smoothing: float, anchor: Floats | None) -> Self:
        risk = self.anchored(None if anchor is None else self.multipliers(anchor), smoothing)
        if anchor is not None:
            point = self._at(anchor)
            risk._point = replace(point, terms=risk._terms_of(point.scores))
        return risk


MatrixRisk = DesignRisk[MatrixDesign]


def is_of_matrix(risk: Risk) -> TypeGuard[MatrixRisk]:
    """Return whether the risk's rows are at hand, and can be read one by one."""
    return isinstance(risk, DesignRisk) and isinstance(risk.design, MatrixDesign)
