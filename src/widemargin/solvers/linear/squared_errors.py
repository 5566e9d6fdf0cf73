"""The squared errors of several targets on the same weighted rows, and the work that they share."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.rows.design import EXACT, MatrixDesign
from widemargin.solvers.driver import Certificate
from widemargin.solvers.linear.problem import Problem
from widemargin.solvers.linear.risk import Risk, is_of_matrix

Kept = TypeVar("Kept")


class Origin(NamedTuple):
    """A squared error's value and gradient where every coefficient is zero."""

    value: float
    gradient: Floats


class RowsAtHand(NamedTuple):
    design: MatrixDesign
    weights: Floats
    values: Floats  # [target, row]


class SquaredErrors:
    def __init__(self, risks: Sequence[Risk]) -> None:
        self.risks = risks
        self.make_gram: Callable[[], Floats] | None = None  # a cheaper way to it, as folds have
        self._lock = threading.RLock()
        self._kept: dict[str, Any] = {}

    def once(self, name: str, make: Callable[[], Kept]) -> Kept:
        """Return what `make` gave when it was first asked for by this name."""
        with self._lock:
            if name not in self._kept:
                self._kept[name] = make()
            return self._kept[name]

    @property
    def has_cheap_gram(self) -> bool:
        return self.make_gram is not None or "gram" in self._kept

    @property
    def gram(self) -> Floats:
        risk = self.risks[0]
        own = lambda: risk.hessian(np.zeros(risk.shape), (0, 0), None, EXACT)  # noqa: E731
        return self.once("gram", self.make_gram or own)

    @property
    def at_hand(self) -> RowsAtHand | None:
        return self.once("rows", self._rows)

    def _rows(self) -> RowsAtHand | None:
        if not (risks := list(filter(is_of_matrix, self.risks))):
            return None
        values = np.array([risk.targets for risk in risks])
        return RowsAtHand(risks[0].design, risks[0].weights, values)

    @property
    def origins(self) -> list[Origin]:
        return self.once("origins", self._origins)

    def _origins(self) -> list[Origin]:
        if self.at_hand is None:
            evaluations = [risk.evaluate(np.zeros(risk.shape)) for risk in self.risks]
            return [Origin(at_zero.value, at_zero.gradient[0]) for at_zero in evaluations]
        design, weights, values = self.at_hand
        slopes = values * -weights
        halves = -0.5 * np.einsum("ki,ki->k", slopes, values)
        return list(map(Origin, halves.tolist(), design.transposed_times(slopes)))


def certify(
    problem: Problem, strength: float, coef: Floats, gradient: Floats, origin: Origin
) -> Certificate:
    """Measure `coef`, where the error has `gradient`, without reading the rows."""
    loss = max(origin.value + float((origin.gradient + gradient) @ coef) / 2, 0.0)
    if not math.isfinite(origin.value + loss):
        raise ValueError("The squared error overflowed float64. Scale X and y to a moderate size.")
    value, gap, worst = problem.penalty.assess(
        coef[None], gradient[None], loss, problem.unit, strength
    )
    return Certificate(loss + value, gap, worst, 1, "optimal")
