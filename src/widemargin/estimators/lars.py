"""Least angle regression, and the lasso by way of it."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from widemargin.estimators.linear_base import LinearRegressor
from widemargin.native.parameters import FLAG, NONE, NOT_NEGATIVE, POSITIVE_COUNT
from widemargin.solvers.driver import Run
from widemargin.training.linear import LinearFit, regression_trainer
from widemargin.training.linear_paths import train_lars
from widemargin.training.linear_settings import LINEAR_RULES, LinearSettings

_LARS_DOCS = """
    fit_path : bool, default=True
        Keep the coefficients at every knot.
    fit_intercept, penalty_factor, standardize, max_time, n_jobs, verbose
        As in `Lasso`.

    scikit-learn's `precompute`, `eps`, `copy_X`, `jitter` and `random_state` are accepted, and
    change nothing: ties and dependent columns need no help.

    Attributes
    ----------
    alphas_ : ndarray of shape (n_knots,)
        The lasso's alpha at each knot, where a feature joins or leaves.
    coef_path_ : ndarray of shape (n_features, n_knots)
        The coefficients at the knots. Between them, they are linear in alpha.
    active_ : list of int
        The features in use at the end, in the order in which they joined.
    coef_, intercept_, n_iter_, certificate_, history_
        As in `Lasso`. With several targets, the attributes above are lists.
    """


class _LeastAngle(LinearRegressor):
    _works_on_shards = False
    _is_lasso: ClassVar[bool]
    _rules = LINEAR_RULES | {
        "n_nonzero_coefs": POSITIVE_COUNT,
        "fit_path": FLAG,
        "jitter": NONE | NOT_NEGATIVE,
    }

    def _settings(self) -> LinearSettings:
        meanings = {"convention": "lasso", "l1_ratio": 1.0, "solver": "lars"}
        return LinearSettings.of(vars(self), loss="squared_error", **meanings)

    def _train(
        self, X: Any, y: Any, weights: Any, settings: LinearSettings, run: Run, **options: Any
    ) -> LinearFit:
        values = self._checked_y(y, X.shape[0])
        trainer = regression_trainer(X, values, weights, settings, run)
        fit, paths = train_lars(trainer, self._is_lasso, self.fit_path)
        self.__dict__.pop("coef_path_", None)
        found: dict[str, Any] = {"alphas_": [path.alphas for path in paths]}
        found["active_"] = [path.active for path in paths]
        if self.fit_path:
            found["coef_path_"] = [path.coefs for path in paths]
        else:
            found["alphas_"] = np.array(found["alphas_"])
        self.__dict__.update({name: v[0] if len(paths) == 1 else v for name, v in found.items()})
        return replace(fit, is_flat=values.ndim == 1)


class Lars(_LeastAngle):
    """Least angle regression: features join one at a time, and never leave.

    Parameters
    ----------
    n_nonzero_coefs : int, default=500
        The most features to use. With enough of them, the end is the least squares fit."""

    __doc__ += _LARS_DOCS
    _is_lasso = False

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        verbose: bool | int = False,
        precompute: Any = "auto",
        n_nonzero_coefs: int = 500,
        eps: float = np.finfo(float).eps,
        copy_X: bool = True,
        fit_path: bool = True,
        jitter: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        penalty_factor: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())

    def _settings(self) -> LinearSettings:
        return replace(super()._settings(), strength=0.0, max_iter=self.n_nonzero_coefs)


class LassoLars(_LeastAngle):
    """`Lasso`, solved exactly by following its whole path from the first feature on.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty; 0 ends at a least squares fit.
    positive : bool, default=False
        Allow no negative coefficient.
    max_iter : int or None, default=None
        The most knots."""

    __doc__ += _LARS_DOCS
    _is_lasso = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        verbose: bool | int = False,
        precompute: Any = "auto",
        max_iter: int | None = None,
        eps: float = np.finfo(float).eps,
        copy_X: bool = True,
        fit_path: bool = True,
        positive: bool = False,
        jitter: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        penalty_factor: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())

    def _settings(self) -> LinearSettings:
        return replace(super()._settings(), strength=self.alpha)
