"""Ridge regression with alpha chosen by exact leave-one-out, or by folds."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring

from widemargin.estimators.linear_base import LinearRegressor
from widemargin.estimators.linear_search import SEARCH_DOCS, Data, Line, LinearSearch, weighting
from widemargin.estimators.ridge import Ridge, ridge_settings
from widemargin.estimators.searching import (
    plain_estimator,
)
from widemargin.native.arrays import Floats
from widemargin.native.blas import single_threaded_blas
from widemargin.native.parameters import FLAG, NONE, NOT_NEGATIVE, ParameterError, list_of, one_of
from widemargin.solvers.driver import Run
from widemargin.training.linear import LinearFit, LinearTrainer
from widemargin.training.linear_settings import GRID_RULES, LinearSettings
from widemargin.tuning.linear_folds import Curve, curve_of, left_out_errors


class _Given(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are made already."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


class RidgeCV(LinearSearch, LinearRegressor):
    """`Ridge` that chooses alpha. With no `cv`, each row is left out in turn, in closed form.

    Leave-one-out, unlike folds, takes the scaling of `standardize` from all the rows.

    Parameters
    ----------
    alphas : array-like, default=(0.1, 1.0, 10.0)
        The values to try.
    scoring : str, callable or None, default=None
        Any scikit-learn scorer. None is the squared error or, with `cv`, R2.
    store_cv_results : bool, default=False
        Keep each row's squared error, or with `scoring` its prediction, in `cv_results_`.
    alpha_per_target : bool, default=False
        Choose an alpha for each target. `cv_curve_` is then of them all together."""

    __doc__ += SEARCH_DOCS
    __doc__ += """    alpha_, best_score_, cv_results_
        As in scikit-learn.
    """
    _parameter, _default_scoring = "alpha", "r2"
    _rules = GRID_RULES | {
        "alphas": NOT_NEGATIVE | list_of(NOT_NEGATIVE),
        "gcv_mode": NONE | one_of("auto", "svd", "eigen"),
        "store_cv_results": FLAG,
        "alpha_per_target": FLAG,
    }

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        rule: str = "min",
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        penalty_factor: Any = None,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())

    def _settings(self) -> LinearSettings:
        for name in ("store_cv_results", "alpha_per_target"):
            if self.cv is not None and getattr(self, name):
                raise ParameterError(f"cv!=None and {name}=True are incompatible. Drop one.")
        return ridge_settings(self, 1.0)

    def _grid(self, trainer: LinearTrainer) -> Floats:
        return np.array(self.alphas, np.float64, ndmin=1)

    def _tuned(self, settings: LinearSettings) -> Any:
        return plain_estimator(Ridge, self, alpha=settings.strength)

    def _report(self, lines: list[Line], best: Line, strength: float) -> None:
        self.alpha_, self.best_score_ = self._choice(best.curve)

    def _choice(self, curve: Curve) -> tuple[Any, Any]:
        index = curve.chosen(self.rule)
        return float(curve.strengths[index]), float(curve.merits[index])

    @np.errstate(all="ignore")
    def _train(
        self, X: Any, y: Any, weights: Any, settings: LinearSettings, run: Run, **options: Any
    ) -> LinearFit:
        self.__dict__.pop("cv_results_", None)
        if self.cv is not None or options["groups"] is not None:
            return super()._train(X, y, weights, settings, run, **options)
        data = self._data(X, y, weights, settings)
        trainer = LinearTrainer(X, data.targets_of(data.weights), settings, run)
        if not (grid := self._grid(trainer)).all():
            raise ParameterError("alphas must be > 0.0 for leave-one-out. Drop 0, or give a cv.")
        order = settings.strongest_first(grid)
        with single_threaded_blas():
            errors = left_out_errors(trainer, grid[order])
        self.cv_curve_ = self._curve(grid[order], errors, data, slice(None))
        self.alpha_, self.best_score_ = self._choice(self.cv_curve_)
        if self.alpha_per_target and (n_targets := errors.shape[1]) > 1:
            each = (self._curve(grid[order], errors, data, [k]) for k in range(n_targets))
            self.alpha_, self.best_score_ = np.transpose([self._choice(curve) for curve in each])
        if self.store_cv_results:
            kept = data.truth.T - errors if self.scoring else errors * errors * data.weights
            kept = kept[np.argsort(order)].T
            self.cv_results_ = kept[:, 0] if data.y.ndim == 1 else kept
        fit = trainer.fit_from(trainer.path(np.array([self.alpha_])))
        return replace(fit, is_flat=data.y.ndim == 1)

    def _curve(self, alphas: Floats, errors: Floats, data: Data, targets: Any) -> Curve:
        errors, truth = errors[:, targets], data.truth[:, targets]
        if self.scoring is None:
            squares = np.einsum("ski,ski->si", errors, errors) * (-data.weights / truth.shape[1])
            return curve_of("alpha", alphas, "neg_mean_squared_error", squares.T)
        if self.rule == "1se":
            raise ParameterError(
                "rule='1se' needs a score for each fold, and a scorer gives leave-one-out only "
                "one. Use scoring=None, or give a cv."
            )
        scorer, columns = check_scoring(self, self.scoring), 0 if truth.shape[1] == 1 else ...
        given = weighting(scorer, data, slice(None))
        merits = [
            scorer(_Given(), (truth - e.T)[:, columns], truth[:, columns], **given) for e in errors
        ]
        measure = self.scoring if isinstance(self.scoring, str) else "score"
        return curve_of("alpha", alphas, measure, np.array([merits], np.float64))
