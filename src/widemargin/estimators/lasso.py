"""The lasso and the elastic net."""

from typing import Any, ClassVar, Self

import scipy.sparse as sp
from sklearn.utils.metadata_routing import UNUSED

from widemargin.estimators.linear_base import LinearRegressor
from widemargin.training.linear import LinearFit
from widemargin.training.linear_settings import LinearSettings


class ElasticNet(LinearRegressor):
    """Minimises `mean(error**2) / 2 + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|**2 / 2)`.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty.
    l1_ratio : float, default=0.5
        The share of L1 in the penalty.
    positive : bool, default=False
        Allow no negative coefficient.
    warm_start : bool, default=False
        Start from the last fit, if that had the same shape.
    """

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        solver: str = "auto",
        learning_rate: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        penalty_factor: Any = None,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model. A weight of k counts as k copies of its row. Input is always checked."""
        return self._fit_safely(X, y, sample_weight)

    def _settings(self) -> LinearSettings:
        meanings = {"strength": self.alpha, "convention": "lasso", "l1_ratio": self.l1_ratio}
        return LinearSettings.of(vars(self), loss="squared_error", **meanings)

    def _attributes(self, fit: LinearFit) -> dict[str, Any]:
        gaps = fit.duality_gaps
        return super()._attributes(fit) | {"dual_gap_": gaps[0] if len(gaps) == 1 else gaps}

    @property
    def sparse_coef_(self) -> Any:
        return sp.csr_matrix(self.coef_)


class Lasso(ElasticNet):
    """Minimises `mean(error**2) / 2 + alpha * |w|_1`.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty.
    positive : bool, default=False
        Allow no negative coefficient.
    warm_start : bool, default=False
        Start from the last fit, if that had the same shape.
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        solver: str = "auto",
        learning_rate: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        penalty_factor: Any = None,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())
