"""The lasso and the elastic net, with alpha chosen by cross-validation."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from widemargin.estimators.linear_base import LinearRegressor
from widemargin.estimators.linear_search import SEARCH_DOCS, Line, LinearSearch
from widemargin.estimators.paths import enet_path, lasso_path
from widemargin.native.arrays import Floats
from widemargin.native.parameters import list_of
from widemargin.training.linear import LinearFit, LinearTrainer
from widemargin.training.linear_paths import strength_grid
from widemargin.training.linear_settings import GRID_RULES, SHARE, LinearSettings

_GRID_DOCS = """
    alphas : int, array-like or None, default=100
        The alphas, or how many (`n_alphas` is the older spelling). A number of them runs, on a log
        scale, from the least alpha that uses no feature down to `eps` times that."""
_ATTRIBUTE_DOCS = """    alpha_, alphas_, mse_path_, dual_gap_, n_iter_
        As in scikit-learn.
    """


class _ElasticSearch(LinearSearch, LinearRegressor):
    _parameter, _default_scoring = "alpha", "neg_mean_squared_error"
    _rules = GRID_RULES | {"l1_ratio": SHARE | list_of(SHARE)}
    _takes_several_targets = False

    def _settings(self) -> LinearSettings:
        return LinearSettings.of(vars(self), loss="squared_error", convention="lasso", l1_ratio=1.0)

    def _grid(self, trainer: LinearTrainer) -> Floats:
        grid = (
            self.alphas if np.ndim(self.alphas) or self.alphas not in (None, 100) else self.n_alphas
        )
        if isinstance(grid, Integral):
            return strength_grid(trainer, int(grid), self.eps)
        return np.array(grid, np.float64)

    def _report(self, lines: list[Line], best: Line, strength: float) -> None:
        is_one_grid = len(lines) == 1 or np.ndim(self.alphas) > 0
        grids = np.array([line.curve.strengths for line in lines])
        self.alpha_, self.alphas_ = strength, grids[0] if is_one_grid else grids
        self.mse_path_ = -np.squeeze([line.results.merits.T for line in lines])

    def _attributes(self, fit: LinearFit) -> dict[str, Any]:
        return super()._attributes(fit) | {"dual_gap_": fit.duality_gaps[0]}


class LassoCV(_ElasticSearch):
    """`Lasso` that chooses alpha by cross-validation along its path.

    Parameters
    ----------"""

    __doc__ += _GRID_DOCS + SEARCH_DOCS + _ATTRIBUTE_DOCS
    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        n_alphas: int = 100,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int | None = None,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        rule: str = "min",
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())


class ElasticNetCV(_ElasticSearch):
    """`ElasticNet` that chooses alpha, and `l1_ratio_`, by cross-validation along its paths.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
        The shares of L1 to try."""

    __doc__ += _GRID_DOCS + SEARCH_DOCS + _ATTRIBUTE_DOCS
    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        n_alphas: int = 100,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int | None = None,
        tol: float = 1e-4,
        cv: Any = None,
        rule: str = "min",
        copy_X: bool = True,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())

    def _l1_ratios(self, settings: LinearSettings) -> Sequence[float]:
        return np.ravel(self.l1_ratio).tolist()

    def _report(self, lines: list[Line], best: Line, strength: float) -> None:
        super()._report(lines, best, strength)
        self.l1_ratio_ = best.trainer.settings.l1_ratio
