"""The risk of data in shards: the sum of the shards' own risks."""

import copy
from dataclasses import replace
from functools import partial
from itertools import combinations
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from widemargin.native.arrays import Floats, Indices
from widemargin.rows.design import EXACT, Roughness
from widemargin.shards.base import Shards
from widemargin.solvers.linear.losses import Loss, Tube
from widemargin.solvers.linear.risk import Evaluation, Risk

# Reading a shard again, and scoring it, takes about as long as this many products.
_LOADING_PRODUCTS = 8
# A Hessian that costs no more than this many passes comes along with each gradient.
_CHEAP_PASSES = 2
_MOST_ANSWER_BYTES = 32e6
_TRAVEL_NANOSECONDS = 2.0  # for a byte of an answer
Pair = tuple[int, int]


class Outline(NamedTuple):
    """What solvers want to know of the shards without asking. Times are on one core, in all."""

    n_rows: int
    n_features: int
    product_nanoseconds: float
    gram_nanoseconds: float  # of all the columns


def _hessians(risk: Risk, coef: Floats, pairs: list[Pair], rough: Roughness) -> tuple[Floats, ...]:
    return tuple(risk.hessian(coef, pair, None, rough) for pair in pairs)


def _evaluation(risk: Risk, coef: Floats, pairs: list[Pair], rough: Roughness) -> tuple[Any, ...]:
    return *risk.evaluate(coef), *_hessians(risk, coef, pairs, rough)


def _along_and_there(risk: Any, coef: Floats, direction: Floats, step: float) -> tuple[Any, ...]:
    # The copy moves to the new point, and the original stays on its line, for another trial.
    return *risk.along(coef, direction, step), *copy.copy(risk).evaluate(coef + step * direction)


def _alone(risk: Risk, method: str, arguments: tuple[Any, ...]) -> tuple[Any]:
    return (getattr(risk, method)(*arguments),)


class _Point:
    """What has been learnt at some coefficients."""

    def __init__(self, coef: Floats) -> None:
        self.coef = coef
        self.evaluation: Evaluation | None = None
        self.needed_hessian = False
        self.blocks: dict[tuple[Pair, Roughness], Floats] = {}


class SummedRisk:
    """Each value of `risks` is a `Risk`. A pass over them is dear, so it does all that it can."""

    def __init__(self, risks: Shards, outline: Outline, loss: Loss, total_weight: float) -> None:
        self.risks, self.outline = risks, outline
        self.loss, self.total_weight, self.n_rows = loss, total_weight, outline.n_rows
        self.shape = getattr(loss, "n_classes", 1), outline.n_features + 1
        loading = 0 if risks.is_held else _LOADING_PRODUCTS * outline.product_nanoseconds
        self.pass_nanoseconds = risks.call_nanoseconds + min(loading, outline.gram_nanoseconds)
        # Solvers count two products for a step of conjugate gradients, which is one pass.
        self.product_nanoseconds = outline.product_nanoseconds + self.pass_nanoseconds / 2
        self._points: list[_Point] = []
        self._expects_hessian = True  # until a solver takes a step without a new one
        self._rough = EXACT  # as the last Hessian was

    def _at(self, coef: Floats) -> _Point:
        """Remember two points: where a line starts, and where on it the search has got to."""
        known = [point for point in self._points if np.array_equal(point.coef, coef)]
        point = known[0] if known else _Point(coef)
        self._points = [point, *(other for other in self._points if other is not point)][:2]
        return point

    def _total(self, method: str, *arguments: Any) -> Any:
        return self.risks.total(partial(_alone, method=method, arguments=arguments))[0]

    def _pairs(self, is_diagonal: bool) -> list[Pair]:
        outputs = range(self.shape[0])
        return [(k, k) for k in outputs] if is_diagonal else list(combinations(outputs, 2))

    def _pairs_to_foresee(self) -> list[Pair]:
        """Return the Hessian's blocks that are worth bringing along with a gradient."""
        extra = self.hessian_nanoseconds(self.outline.n_features) - self.pass_nanoseconds
        is_cheap = extra <= _CHEAP_PASSES * self.pass_nanoseconds
        return [(0, 0)] if is_cheap and self._expects_hessian and self.shape[0] == 1 else []

    def evaluate(self, coef: Floats) -> Evaluation:
        point = self._at(coef)
        if point.evaluation is None:
            pairs = self._pairs_to_foresee()
            question = partial(_evaluation, coef=coef, pairs=pairs, rough=self._rough)
            value, loss, slack, gradient, *blocks = self.risks.total(question)
            point.evaluation = Evaluation(value, loss, slack, gradient)
            point.blocks |= {(pair, self._rough): x for pair, x in zip(pairs, blocks, strict=True)}
        return point.evaluation

    def along(self, coef: Floats, direction: Floats, step: float) -> tuple[float, float, float]:
        if self.risks.is_held and step == 1:
            return self.risks.total(methodcaller("along", coef, direction, step))
        if self.risks.is_held:  # a corrected step is usually taken, so its gradient comes along
            *line, value, loss, slack, gradient = self.risks.total(
                partial(_along_and_there, coef=coef, direction=direction, step=step)
            )
            self._at(coef + step * direction).evaluation = Evaluation(value, loss, slack, gradient)
            return line[0], line[1], line[2]
        self._expects_hessian = self._at(coef).needed_hessian
        # If the step is taken, this was the next iteration's pass. The curvature is a secant's.
        here, there = self.evaluate(coef), self.evaluate(coef + step * direction)
        first_slope, slope = (float(np.vdot(end.gradient, direction)) for end in (here, there))
        return there.value, slope, (slope - first_slope) / step

    def hessian(
        self, coef: Floats, outputs: Pair, columns: Indices | None, rough: Roughness
    ) -> Floats:
        if rough.most_rows > 10 * self.shape[1]:  # such a sample grows, and could not be foreseen
            rough = Roughness(rough.is_single)
        blocks, self._rough = self._at(coef).blocks, rough
        self._at(coef).needed_hessian = True
        block = blocks.get((outputs, EXACT), blocks.get((outputs, rough)))
        if block is None:
            pairs, size = self._pairs(outputs[0] == outputs[1]), self.shape[1]
            is_narrow = columns is not None and 2 * len(columns) < size
            if is_narrow or 8 * len(pairs) * size**2 > _MOST_ANSWER_BYTES:
                return self._total("hessian", coef, outputs, columns, rough)
            answers = self.risks.total(partial(_hessians, coef=coef, pairs=pairs, rough=rough))
            blocks |= {(pair, rough): x for pair, x in zip(pairs, answers, strict=True)}
            block = blocks[outputs, rough]
        if columns is None:
            return block.copy()
        chosen = np.append(columns, len(block) - 1)
        return block[np.ix_(chosen, chosen)]

    def hessian_nanoseconds(self, n_columns: int) -> float:
        outline = self.outline
        travel = _TRAVEL_NANOSECONDS * 8 * n_columns**2 * self.risks.n_answers
        work = outline.gram_nanoseconds * min(n_columns / outline.n_features, 1) ** 2
        return work + travel + self.pass_nanoseconds

    def hessian_times(self, coef: Floats, direction: Floats) -> Floats:
        return self._total("hessian_times", coef, direction)

    def hessian_edges(self, coef: Floats) -> tuple[Floats, Floats]:
        return self.risks.total(methodcaller("hessian_edges", coef))

    def n_fading(self, before: Floats, coef: Floats) -> int:
        return self._total("n_fading", before, coef)

    def smoothed(self, smoothing: float, anchor: Floats | None) -> "SummedRisk":
        """The rows' multipliers follow from the anchors so far, so a lost shard can replay them."""
        assert isinstance(self.loss, Tube)
        risk, step = copy.copy(self), methodcaller("smoothed", smoothing, anchor)
        risk.risks, risk._points = self.risks.mapped(step, is_passing=True), []
        risk.loss = replace(self.loss, smoothing=smoothing)
        return risk
