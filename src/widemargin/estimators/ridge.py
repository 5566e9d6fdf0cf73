"""Ridge regression and classification, and ordinary least squares."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import is_multilabel

from widemargin.estimators.door import checked_targets
from widemargin.estimators.linear_base import LinearClassifier, LinearRegressor
from widemargin.native.parameters import NOT_NEGATIVE, list_of
from widemargin.rows.matrix import to_dense
from widemargin.solvers.driver import Run
from widemargin.training.linear import LinearFit, train_regressor
from widemargin.training.linear_settings import LINEAR_RULES, LinearSettings
from widemargin.training.weights import row_weights

_RULES = LINEAR_RULES | {"alpha": NOT_NEGATIVE | list_of(NOT_NEGATIVE)}


def ridge_settings(estimator: Any, alpha: Any) -> LinearSettings:
    return LinearSettings.of(
        vars(estimator), loss="squared_error", strength=alpha, convention="ridge"
    )


class Ridge(LinearRegressor):
    """Minimises `sum(weight * error**2) + alpha * |w|**2`.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The strength of the penalty.
    positive : bool, default=False
        Allow no negative coefficient.
    """

    _rules = _RULES

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        learning_rate: float | None = None,
        positive: bool = False,
        random_state: Any = None,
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
        return ridge_settings(self, self.alpha)

    def _attributes(self, fit: LinearFit) -> dict[str, Any]:
        return super()._attributes(fit) | {"n_iter_": fit.iterations, "solver_": self.solver}


class RidgeClassifier(LinearClassifier):
    """Ridge regression on targets of 1 for a row's own class and -1 for the others.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows; "balanced" evens the classes' totals.
    positive : bool, default=False
        Allow no negative coefficient.
    """

    _rules = _RULES

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        class_weight: Any = None,
        solver: str = "auto",
        learning_rate: float | None = None,
        positive: bool = False,
        random_state: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        penalty_factor: Any = None,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _settings(self) -> LinearSettings:
        return ridge_settings(self, self.alpha)

    def _train(
        self, X: Any, y: Any, weights: Any, settings: LinearSettings, run: Run, **options: Any
    ) -> LinearFit:
        if y is None or getattr(y, "ndim", 2) == 1 or not is_multilabel(y):
            return super()._train(X, y, weights, settings, run)
        marks = checked_targets(self, to_dense(y), X.shape[0])
        self.classes_, weights = np.arange(marks.shape[1]), row_weights(weights, len(marks))
        if self.class_weight is not None:
            weights = weights * compute_sample_weight(self.class_weight, marks)
        fit = train_regressor(X, np.where(marks > 0, 1.0, -1.0), weights, settings, run)
        return replace(fit, model=replace(fit.model, task="multilabel"))

    def _attributes(self, fit: LinearFit) -> dict[str, Any]:
        coef = fit.model.coef[0] if fit.model.task == "binary" else fit.model.coef
        own = {"coef_": coef, "n_iter_": fit.iterations, "solver_": self.solver}
        return super()._attributes(fit) | own


class LinearRegression(LinearRegressor):
    """Minimises `sum(weight * error**2)`.

    Parameters
    ----------
    positive : bool, default=False
        Allow no negative coefficient.
    fit_intercept, lower_bounds, upper_bounds, solver, learning_rate, tol, max_iter, max_time, \
n_jobs, verbose
        As in `Ridge`.

    Attributes
    ----------
    coef_, intercept_, n_iter_, certificate_, history_
        As in `Ridge`. Where several fits are equally good, the closed form gives the shortest.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        solver: str = "auto",
        learning_rate: float | None = None,
        max_iter: int | None = None,
        verbose: bool | int = False,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())

    def _settings(self) -> LinearSettings:
        return ridge_settings(self, 0.0)

    def _attributes(self, fit: LinearFit) -> dict[str, Any]:
        coef = fit.model.coef[0] if fit.is_flat else fit.model.coef
        return super()._attributes(fit) | {"coef_": coef}
