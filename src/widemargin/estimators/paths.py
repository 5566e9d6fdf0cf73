"""Regularisation paths: the coefficients for many strengths of the penalty."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from widemargin.estimators.door import checked_labels, checked_matrix, checked_targets, warn_of
from widemargin.estimators.sharded_door import checked_shards
from widemargin.models.linear_model import LinearModel
from widemargin.native.arrays import Floats
from widemargin.native.parameters import NOT_NEGATIVE, check_parameters, one_of
from widemargin.shards.arrays import is_sharded
from widemargin.solvers.driver import Run, combine
from widemargin.training.linear import (
    LinearPath,
    LinearTrainer,
    classification_trainer,
    regression_trainer,
)
from widemargin.training.linear_paths import strength_grid, train_lars
from widemargin.training.linear_settings import GRID_RULES, LinearSettings
from widemargin.training.sharded import sharded_trainer

_OPTIONS = {
    *("sample_weight", "fit_intercept", "penalty_factor", "lower_bounds", "upper_bounds"),
    *("standardize", "solver", "tol", "max_iter", "max_time", "n_jobs", "verbose"),
}
# scikit-learn's ways to save itself work, which change no result.
_IGNORED = {"precompute", "Xy", "copy_X", "check_input", "selection", "random_state"}
_RULES = GRID_RULES | {"alpha_min": NOT_NEGATIVE, "method": one_of("lar", "lasso")}


def _checked(name: str, given: Mapping[str, Any], also: set[str]) -> tuple[dict[str, Any], Run]:
    """Check a path function's `locals()`, and return its parameters together."""
    options = given["options"]
    for unknown in options.keys() - _OPTIONS - also:
        raise TypeError(f"{name}() got an unexpected keyword argument {unknown!r}")
    parameters = {**given, **options}
    check_parameters(name, parameters, _RULES)
    run = Run(options.get("n_jobs"), options.get("max_time"), bool(options.get("verbose")))
    return parameters, run


def _lasso_trainer(name: str, parameters: dict[str, Any], run: Run) -> LinearTrainer:
    parameters = {"fit_intercept": False} | parameters
    settings = LinearSettings.of(parameters, loss="squared_error", convention="lasso")
    X, y, weights = parameters["X"], parameters["y"], parameters.get("sample_weight")
    if is_sharded(X):
        rows = checked_shards(None, X, y, weights, "values", run.n_jobs)
        return sharded_trainer(rows, settings, run)
    X = checked_matrix(None, X, fitting=True)
    y = checked_targets(None, y, X.shape[0])
    if y.size > len(y):
        raise ValueError(
            f"y has {y.shape[1]} columns, but {name} takes one target. Call it for each: "
            "scikit-learn's multi-task penalty, which ties targets together, is not offered."
        )
    return regression_trainer(X, y, weights, settings, run)


def _solved(
    trainer: LinearTrainer, grid: Any, eps: float, start: LinearModel | None = None
) -> tuple[Floats, LinearPath]:
    """Return the strengths, from the strongest penalty to the weakest, and their fits."""
    if isinstance(grid, Integral):
        strengths = strength_grid(trainer, int(grid), eps)
    else:
        strengths = np.array(grid, np.float64)[trainer.settings.strongest_first(grid)]
    path = trainer.path(strengths, start)
    certificate = combine([part for parts in path.certificates for part in parts])
    warn_of(trainer.separation(path, -1) or trainer.cautions(certificate))
    return strengths, path


@np.errstate(all="ignore")
def _elastic_path(name: str, given: Mapping[str, Any]) -> tuple[Any, ...]:
    parameters, run = _checked(name, given, _IGNORED)
    trainer, start = _lasso_trainer(name, {"l1_ratio": 1.0} | parameters, run), None
    if given["coef_init"] is not None:
        start = LinearModel("regression", np.array(given["coef_init"], float, ndmin=2), np.zeros(1))
    grid = given["n_alphas"] if given["alphas"] is None else given["alphas"]
    alphas, path = _solved(trainer, grid, given["eps"], start)
    coefs = path.coefs.transpose(1, 2, 0)
    gaps = np.array([parts[0].duality_gap for parts in path.certificates])
    results = [alphas, coefs if np.ndim(given["y"]) == 2 else coefs[0], gaps]
    if given["return_n_iter"]:
        results.append([parts[0].iterations for parts in path.certificates])
    if trainer.settings.fit_intercept:
        results.append(path.intercepts[:, 0])
    return tuple(results)


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int = 100,
    alphas: Any = None,
    coef_init: Any = None,
    return_n_iter: bool = False,
    positive: bool = False,
    **options: Any,
) -> tuple[Any, ...]:
    """Fit `ElasticNet` for many alphas, each from the one before.

    Parameters
    ----------
    X, y : array-like
        Dense or sparse rows, and one target.
    l1_ratio : float, default=0.5
        The share of L1 in the penalty.
    alphas : int, array-like or None, default=None
        The alphas, or how many; None is `n_alphas` of them. A number of them runs, on a log scale,
        from the least alpha that uses no feature down to `eps` times that.
    coef_init : array-like of shape (n_features,) or None, default=None
        Where to start.
    **options
        `sample_weight`, and these of `ElasticNet`: `fit_intercept` (False here), `penalty_factor`,
        `lower_bounds`, `upper_bounds`, `standardize`, `solver`, `tol`, `max_iter`, `max_time`,
        `n_jobs` and `verbose`.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        From the largest to the least.
    coefs : ndarray of shape (n_features, n_alphas)
    dual_gaps : ndarray of shape (n_alphas,)
    n_iters : list of int
        Only with `return_n_iter=True`.
    intercepts : ndarray of shape (n_alphas,)
        Only with `fit_intercept=True`.
    """
    return _elastic_path("enet_path", locals())


def lasso_path(
    X: Any,
    y: Any,
    *,
    eps: float = 1e-3,
    n_alphas: int = 100,
    alphas: Any = None,
    coef_init: Any = None,
    return_n_iter: bool = False,
    positive: bool = False,
    **options: Any,
) -> tuple[Any, ...]:
    """Fit `Lasso` for many alphas: `enet_path` with `l1_ratio=1`."""
    return _elastic_path("lasso_path", locals())


@np.errstate(all="ignore")
def lars_path(
    X: Any,
    y: Any,
    Xy: Any = None,
    *,
    alpha_min: float = 0.0,
    method: str = "lar",
    return_path: bool = True,
    return_n_iter: bool = False,
    positive: bool = False,
    **options: Any,
) -> tuple[Any, ...]:
    """Return the knots of least angle regression or, with `method="lasso"`, of the lasso.

    Parameters
    ----------
    X, y : array-like
        Dense or sparse rows, and one target.
    alpha_min : float, default=0.0
        The lasso's alpha at which to stop.
    return_path : bool, default=True
        With False, return only the last knot.
    **options
        `sample_weight`, and these of `LassoLars`: `fit_intercept` (False here), `penalty_factor`,
        `standardize`, `max_iter`, `max_time`, `n_jobs` and `verbose`.

    Returns
    -------
    alphas : ndarray of shape (n_knots,)
    active : list of int
        The features in use at the end, in the order in which they joined.
    coefs : ndarray of shape (n_features, n_knots)
        Between knots, they are linear in alpha.
    n_iter : int
        Only with `return_n_iter=True`.
    """
    parameters, run = _checked("lars_path", locals(), _IGNORED | {"Gram", "copy_Gram", "eps"})
    meanings = {"l1_ratio": 1.0, "strength": alpha_min, "solver": "lars"}
    trainer = _lasso_trainer("lars_path", parameters | meanings, run)
    fit, (path,) = train_lars(trainer, method == "lasso", return_path)
    if fit.certificate.ending != "max_iter":  # the path's last alpha shows how far it went
        warn_of(fit.cautions)
    results = path.alphas, path.active, path.coefs if return_path else path.coefs[:, 0]
    return (*results, fit.certificate.iterations) if return_n_iter else results


@np.errstate(all="ignore")
def logistic_path(
    X: Any, y: Any, *, Cs: Any = 50, l1_ratio: float = 0.0, eps: float | None = None, **options: Any
) -> tuple[Floats, Floats, Floats]:
    """Fit `LogisticRegression` for many values of C, each from the one before.

    Parameters
    ----------
    X, y : array-like
        Dense or sparse rows, and their labels.
    Cs : int or array-like, default=50
        The values, or how many. A number of them runs, on a log scale, from the largest C that uses
        no feature up to that over `eps`. An L2 path starts where its coefficients are near zero.
    l1_ratio : float, default=0.0
        The share of L1 in the penalty.
    eps : float or None, default=None
        None is 1e-3, or 1e-6 for an L2 path.
    **options
        `sample_weight`, and these of `LogisticRegression`: `fit_intercept`, `intercept_scaling`,
        `class_weight`, `penalty_factor`, `lower_bounds`, `upper_bounds`, `standardize`, `solver`,
        `tol`, `max_iter`, `max_time`, `n_jobs` and `verbose`.

    Returns
    -------
    Cs : ndarray of shape (n_Cs,)
        From the least to the largest.
    coefs : ndarray of shape (n_features, n_Cs)
        For the second of two classes. With more, `(n_classes, n_features, n_Cs)`, in the order of
        the sorted labels.
    intercepts : ndarray of shape (n_Cs,) or (n_classes, n_Cs)
    """
    eps = (1e-3 if l1_ratio else 1e-6) if eps is None else eps
    parameters, run = _checked("logistic_path", locals(), {"class_weight", "intercept_scaling"})
    settings, weights = LinearSettings.of(parameters, loss="logistic"), options.get("sample_weight")
    if is_sharded(X):
        rows = checked_shards(None, X, y, weights, "labels", run.n_jobs)
        trainer = sharded_trainer(rows, settings, run)
    else:
        X = checked_matrix(None, X, fitting=True)
        classes, labels = checked_labels(None, y, X.shape[0])
        trainer = classification_trainer(X, labels, classes, weights, settings, run)
    strengths, path = _solved(trainer, Cs, eps)
    outputs = 0 if trainer.targets.task == "binary" else slice(None)
    return strengths, path.coefs.transpose(1, 2, 0)[outputs], path.intercepts.T[outputs]


def soft_threshold(values: Any, threshold: Any) -> Any:
    """Move `values` towards zero by `threshold`, stopping at zero; both may be arrays.

    This minimises `(w - value)**2 / 2 + threshold * |w|`, and is the lasso's coordinate update.
    """
    values, threshold = np.broadcast_arrays(np.asarray(values, float), np.asarray(threshold, float))
    if not (threshold >= 0).all():
        raise ValueError(f"threshold must be from 0 up, but holds {threshold.min()}.")
    return values - np.clip(values, -threshold, threshold)
