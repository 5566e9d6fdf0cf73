"""The kernel machines that fit one function: regression, and novelty detection."""

from typing import Any, Self

from sklearn.base import OutlierMixin, RegressorMixin

from widemargin.estimators.door import checked_values
from widemargin.estimators.kernel_machine import KernelMachine
from widemargin.estimators.sharded_door import chunkwise
from widemargin.kernels.given import count_rows
from widemargin.native.arrays import Array, Floats
from widemargin.solvers.driver import Run
from widemargin.training.svm import SvmFit, train_function
from widemargin.training.svm_settings import SvmSettings


class _OneFunction(KernelMachine):
    def _train(
        self, X: Any, y: Any, weights: Any, settings: SvmSettings, run: Run, previous: SvmFit | None
    ) -> SvmFit:
        targets = None if self._machine == "OneClassSVM" else checked_values(self, y, count_rows(X))
        return train_function(X, targets, weights, settings, run, previous)

    @chunkwise
    def predict(self, X: Any) -> Array:
        """Return each row's value or, for novelty detection, 1 (inlier) or -1 (outlier)."""
        model, X = self._model_and_rows(X)
        return model.predict(X, self.n_jobs)


class SVR(RegressorMixin, _OneFunction):
    """Support vector regression: minimises |w|**2 / 2 + C * sum(weight * error beyond epsilon).

    Parameters
    ----------
    C : float, default=1.0
        The cost of an error; `inf` allows none beyond `epsilon`.
    epsilon : float, default=0.1
        The error that costs nothing, in the units of `y`.
    """

    _machine = "SVR"

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        warm_start: bool = False,
        max_time: float | None = None,
        standardize: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class NuSVR(RegressorMixin, _OneFunction):
    """Support vector regression that finds its own epsilon.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight lies outside the tube.
    C : float, default=1.0
        The cost of an error.
    """

    _machine = "NuSVR"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        warm_start: bool = False,
        max_time: float | None = None,
        standardize: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class OneClassSVM(OutlierMixin, _OneFunction):
    """Novelty detection: finds a region that holds most of the rows.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight lies outside the region.
    """

    _machine = "OneClassSVM"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        warm_start: bool = False,
        max_time: float | None = None,
        standardize: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model; `y` is ignored."""
        return super().fit(X, y, sample_weight)

    def _adopt(self, fit: SvmFit) -> None:
        super()._adopt(fit)
        self.offset_ = -self.intercept_

    @chunkwise
    def decision_function(self, X: Any) -> Floats:
        """Return scores that are positive inside the region and negative outside."""
        model, X = self._model_and_rows(X)
        return model.scores(X, self.n_jobs)[:, 0]

    @chunkwise
    def score_samples(self, X: Any) -> Floats:
        """Return the scores without the offset."""
        return self.decision_function(X) + self.offset_
