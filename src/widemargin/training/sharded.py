"""Training of the linear models on shards, by the trainer and the solvers of data in memory.

The trainer is shown a *digest* of the targets, with a row for each class or two for a quantity.
From the problems that it makes of those, each piece makes its own.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from widemargin.models.linear_model import LinearModel
from widemargin.native.arrays import Array, Floats
from widemargin.native.parameters import ParameterError
from widemargin.rows.design import Design, MatrixDesign
from widemargin.shards.risk import Outline, SummedRisk
from widemargin.shards.rows import ShardedRows
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.problem import Problem
from widemargin.solvers.linear.risk import DesignRisk
from widemargin.training.linear import LinearTrainer
from widemargin.training.linear_separation import misplaced
from widemargin.training.linear_settings import LinearSettings
from widemargin.training.linear_targets import Response, Targets, class_targets, value_targets


def digest(rows: ShardedRows, settings: LinearSettings) -> tuple[ShardedRows, Targets]:
    """Return the rows that count, and targets with the same totals or moments as theirs."""
    survey = rows.survey
    if survey.targets is not None:
        values = survey.targets.mean + np.sqrt(survey.targets.variance) * [[-1], [1]]
        return rows, value_targets(values, np.full(2, survey.total_weight / 2), settings)
    classes, totals = survey.classes, survey.class_totals
    assert classes is not None
    assert totals is not None
    targets = class_targets(np.arange(len(classes)), classes, totals, settings)
    is_left_out = targets.weights < totals
    return rows.without_classes(is_left_out) if is_left_out.any() else rows, targets


class Features(NamedTuple):
    outline: Outline
    design_of: Callable[[Any], Design]  # takes a piece's X
    shift: Floats | None = None
    risk_kind: type[DesignRisk] = DesignRisk


def _with_design(piece: Any, design_of: Callable[[Any], Design], classes: Array | None) -> Any:
    if not piece.weights.any():
        return None
    has_all = classes is None or np.array_equal(piece.labels, classes)
    y = piece.y if classes is None or has_all else classes.searchsorted(piece.labels)[piece.y]
    return piece._replace(X=design_of(piece.X), y=y, labels=None)


def _value_risk(piece: Any, kind: type[DesignRisk], target: Response, column: int) -> DesignRisk:
    return kind(piece.X, target.loss, piece.y[:, column] - target.offset, piece.weights)


def _class_risk(
    piece: Any, kind: type[DesignRisk], target: Response, factors: Floats
) -> DesignRisk:
    costs = piece.weights if (factors == 1).all() else piece.weights * factors[piece.y]
    return kind(piece.X, target.loss, target.values[piece.y], costs)


def _misplaced(piece: Any, model: LinearModel, targets: Targets) -> tuple[Array]:
    each = [target._replace(values=target.values[piece.y]) for target in targets.each]
    return (misplaced(model.scores(piece.X.X), replace(targets, each=each, weights=piece.weights)),)


def _plain_features(rows: ShardedRows, settings: LinearSettings) -> Features:
    survey = rows.survey
    is_centred = settings.has_free_intercept and not survey.is_sparse
    if settings.standardize and not settings.has_free_intercept:
        is_centred = settings.fit_intercept
    shift = survey.columns.mean if is_centred else None
    outline = Outline(survey.n_used, survey.n_features, *survey.nanoseconds)
    return Features(outline, partial(MatrixDesign, shift=shift, n_jobs=1), shift)


class ShardedTrainer(LinearTrainer):
    """`rows` and `targets` are as `digest` gives them."""

    def __init__(
        self,
        rows: ShardedRows,
        targets: Targets,
        settings: LinearSettings,
        run: Run,
        features: Features | None = None,
    ) -> None:
        self._survey = survey = rows.survey
        self._features = features = features or _plain_features(rows, settings)
        design_of = partial(_with_design, design_of=features.design_of, classes=survey.classes)
        self._pieces = rows.shards.mapped(design_of)
        deviations = survey.columns.scaling().deviation if settings.standardize else None
        penalty = settings.penalty(features.outline.n_features, deviations)
        # The problems take turns, since each one's questions keep all the cores busy.
        plain, run = replace(settings, standardize=False), replace(run, n_jobs=1)
        super().__init__(features.outline, targets, plain, run, penalty)
        self._shift = features.shift

    def problem(self, target: Response, alone_on_thread: bool = False) -> Problem:
        totals, kind = self._survey.class_totals, self._features.risk_kind
        if totals is None:
            column = next(k for k, each in enumerate(self.targets.each) if each is target)
            make = partial(_value_risk, kind=kind, target=target, column=column)
        else:
            factors = np.divide(target.costs, totals, out=np.zeros(len(totals)), where=totals > 0)
            make = partial(_class_risk, kind=kind, target=target, factors=factors)
        risks, weight = self._pieces.mapped(make), float(target.costs.sum())
        risk = self._summed(risks, target, weight)
        return Problem(risk, self.penalty, target.unit)

    def _misplaced(self, model: LinearModel) -> Array:
        return self._pieces.total(partial(_misplaced, model=model, targets=self.targets))[0]

    def _summed(self, risks: Any, target: Response, weight: float) -> SummedRisk:
        return SummedRisk(risks, self._features.outline, target.loss, weight)


def sharded_trainer(rows: ShardedRows, settings: LinearSettings, run: Run) -> LinearTrainer:
    """Return the trainer of a classifier if the rows have labels, and else of a regression."""
    if settings.solver == "cd":
        raise ParameterError(
            "solver='cd' needs whole columns, which chunks lack. Use solver='auto'."
        )
    return ShardedTrainer(*digest(rows, settings), settings, run)
