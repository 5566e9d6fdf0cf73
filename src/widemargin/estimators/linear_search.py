"""What the linear estimators that choose their own penalty share."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from widemargin.estimators.door import checked_labels, checked_matrix, run_of, warn_of
from widemargin.estimators.linear_base import LinearEstimator
from widemargin.estimators.searching import (
    UNDEFINED_SCORES,
    asked_scoring,
    ignored_weights,
    own_metric,
    splits_of,
    takes_weights,
)
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.solvers.driver import Run, combine
from widemargin.training.linear import LinearFit, LinearPath, LinearTrainer
from widemargin.training.linear_settings import LinearSettings
from widemargin.training.linear_targets import Targets, class_targets, value_targets
from widemargin.training.weights import row_weights
from widemargin.tuning.linear_folds import Curve, FoldResults, LinearFolds, curve_of, path_scores
from widemargin.tuning.metrics import Metric

SEARCH_DOCS = """
    cv : int, splitter, iterable of (train, test) or None, default=None
        As in `GridSearchCV`, but a number of folds keeps `groups` together when they are given.
    rule : {"min", "1se"}, default="min"
        Take the best mean score, or the strongest penalty within one standard error of it.

    The other parameters are those of the estimator that is tuned. `standardize` and
    `class_weight` are learnt inside each fold, and weights count in the scores.

    Attributes
    ----------
    cv_curve_ : Curve
        The strengths, their mean scores and standard errors, and the choices of both rules.
    coef_, intercept_, certificate_, history_
        Of the fit on all the rows.
"""


@dataclass(frozen=True)
class Data:
    """`truth` holds class numbers or values, and `y` what the user gave."""

    X: Any
    y: Array
    truth: Array
    weights: Floats
    is_weighted: bool
    targets_of: Callable[[Floats], Targets]


class Line(NamedTuple):
    """The search at one l1_ratio. `results` and `paths` follow the order of `curve`."""

    trainer: LinearTrainer
    order: Indices  # of the grid's strengths, from the strongest penalty
    curve: Curve
    results: FoldResults
    paths: dict[int, LinearPath]  # by fold, if they are kept

    def in_grid_order(self, values: Array) -> Array:
        """Rearrange `[fold, strength, ...]`."""
        return values[:, np.argsort(self.order)]

    def rank(self) -> float:
        return self.curve.merits.max()


class LinearSearch(LinearEstimator):
    _works_on_shards = False
    _parameter: ClassVar[str]
    _default_scoring: ClassVar[str]
    _keeps_paths: ClassVar[bool] = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty by cross-validation, and fit all the rows with it."""
        self._fit_safely(X, y, sample_weight, groups=groups)
        warn_of(ignored_weights(self, sample_weight))
        return self

    def _l1_ratios(self, settings: LinearSettings) -> Sequence[float]:
        return [settings.l1_ratio]

    def _grid(self, trainer: LinearTrainer) -> Floats:
        raise NotImplementedError

    def _tuned(self, settings: LinearSettings) -> Any:
        """Return the plain estimator, for a scorer to call."""
        raise NotImplementedError

    def _report(self, lines: list[Line], best: Line, strength: float) -> None:
        """Set scikit-learn's attributes."""
        raise NotImplementedError

    def _data(self, X: Any, y: Any, sample_weight: Any, settings: LinearSettings) -> Data:
        weights, is_weighted = row_weights(sample_weight, X.shape[0]), sample_weight is not None
        if is_classifier(self):
            classes, labels = self.classes_, _ = checked_labels(self, y, X.shape[0])
            targets_of = lambda w: class_targets(labels, classes, w, settings)  # noqa: E731
            return Data(X, classes[labels], labels, weights, is_weighted, targets_of)
        values = self._checked_y(y, X.shape[0])
        columns = values.reshape(len(values), -1)
        targets_of = lambda w: value_targets(columns, w, settings)  # noqa: E731
        return Data(X, values, columns, weights, is_weighted, targets_of)

    @np.errstate(all="ignore")
    def _train(
        self, X: Any, y: Any, weights: Any, settings: LinearSettings, run: Run, **options: Any
    ) -> LinearFit:
        data = self._data(X, y, weights, settings)
        splits = splits_of(self, data.X, data.y, options["groups"])
        targets, lines, folds, trainer = data.targets_of(data.weights), [], None, None
        for l1_ratio in self._l1_ratios(settings):
            given = targets, replace(settings, l1_ratio=l1_ratio)
            trainer = trainer.on_same_rows(*given) if trainer else LinearTrainer(X, *given, run)
            grid, trains = self._grid(trainer), [train for train, _ in splits]
            folds = folds or LinearFolds(trainer, data.targets_of, data.weights, trains, len(grid))
            folds.share_with(trainer)
            lines.append(self._line(data, [test for _, test in splits], folds, trainer, grid))
        best = max(lines, key=Line.rank)
        self.cv_curve_, index = best.curve, best.curve.chosen(self.rule)
        self._report(lines, best, float(best.curve.strengths[index]))
        fit = self._last_fit(lines, best, index)
        certificate = combine([line.results.certificate for line in lines])
        cautions = fit.cautions or best.trainer.cautions(certificate)
        if any(np.isnan(line.results.merits).any() for line in lines):
            cautions.append(UNDEFINED_SCORES)
        return replace(fit, cautions=cautions, is_flat=data.y.ndim == 1)

    @np.errstate(all="ignore")
    def coef_path(self, X: Any, y: Any, sample_weight: Any = None) -> Floats:
        """Return `[strength, output, feature]` along `cv_curve_`, fitted on all of these rows."""
        settings = self._settings()
        l1_ratio = np.ravel(getattr(self, "l1_ratio_", self._l1_ratios(settings)))[0]
        X = checked_matrix(self, X, fitting=False)
        data = copy.copy(self)._data(X, y, sample_weight, settings)  # which sets classes_
        targets, settings = data.targets_of(data.weights), replace(settings, l1_ratio=l1_ratio)
        return (
            LinearTrainer(X, targets, settings, run_of(self)).path(self.cv_curve_.strengths).coefs
        )

    def _last_fit(self, lines: list[Line], best: Line, index: int) -> LinearFit:
        trainer = best.trainer
        start = trainer.model_at(best.paths[min(best.paths)], index) if best.paths else None
        return trainer.fit_from(trainer.path(best.curve.strengths[index : index + 1], start))

    def _line(
        self,
        data: Data,
        tests: list[Indices],
        folds: LinearFolds,
        trainer: LinearTrainer,
        grid: Floats,
    ) -> Line:
        order, paths = trainer.settings.strongest_first(grid), {}
        scoring = asked_scoring(self) or self._default_scoring
        metric, strengths = own_metric(self, scoring, hasattr(self, "predict_proba")), grid[order]

        def judge(fold: int, trainer: LinearTrainer, some: Floats, path: LinearPath) -> Floats:
            if self._keeps_paths:
                paths[fold] = path
            if not data.weights[tests[fold]].any():
                return np.full(len(some), np.nan)
            if metric is not None:
                return path_merits(metric, trainer, path, data, tests[fold])
            return self._scored(scoring, trainer, path, some, data, tests[fold])

        results = folds.results(trainer, strengths, judge, self._keeps_paths)
        measure = scoring if isinstance(scoring, str) else "score"
        curve = curve_of(self._parameter, strengths, measure, results.merits)
        return Line(trainer, order, curve, results, paths)

    def _scored(
        self,
        scoring: Any,
        trainer: LinearTrainer,
        path: LinearPath,
        strengths: Floats,
        data: Data,
        rows: Indices,
    ) -> Floats:
        X, y, merits = data.X[rows], data.y[rows], np.empty(len(strengths))
        for k, strength in enumerate(strengths.tolist()):
            model = self._tuned(replace(trainer.settings, strength=strength))
            learnt = {"classes_", "n_features_in_"} & vars(self).keys()
            vars(model).update({name: vars(self)[name] for name in learnt})
            model._adopt(replace(trainer.fit_from(path, k), is_flat=y.ndim == 1))
            scorer = _knowing_classes(check_scoring(model, scoring), model)
            merits[k] = scorer(model, X, y, **weighting(scorer, data, rows))
        return merits


def _knowing_classes(scorer: Any, model: Any) -> Any:
    """A fold may lack a class, so a measure of probabilities is told of them all."""
    if getattr(scorer, "_response_method", None) == "predict_proba" and (
        "labels" in inspect.signature(scorer._score_func).parameters
    ):
        scorer = copy.copy(scorer)
        scorer._kwargs = {"labels": model.classes_} | scorer._kwargs
    return scorer


def weighting(scorer: Any, data: Data, rows: Any) -> dict[str, Floats]:
    is_weighted = data.is_weighted and takes_weights(scorer)
    return {"sample_weight": data.weights[rows]} if is_weighted else {}


def path_merits(
    metric: Metric, trainer: LinearTrainer, path: LinearPath, data: Data, rows: Indices
) -> Floats:
    truth, weights, merits = data.truth[rows], data.weights[rows], np.empty(len(path.strengths))
    model = trainer.model_at(path, 0)
    for k, scores in enumerate(path_scores(data.X[rows], path)):
        if metric.needs == "values":
            pairs = zip(truth.T, scores.T, strict=True)
            merits[k] = sum(metric.merit(*pair, weights) for pair in pairs) / scores.shape[1]
        elif metric.needs == "ranking":
            merits[k] = metric.merit(truth, scores, weights)
        else:
            output = (
                model.predictions_from if metric.needs == "labels" else model.probabilities_from
            )
            merits[k] = metric.merit(truth, output(scores), weights)
    return merits
