"""What the landmark estimators share."""

from dataclasses import replace
from inspect import cleandoc
from textwrap import dedent
from typing import Any, ClassVar, Self

from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.base import Estimator
from widemargin.estimators.door import (
    restored_on_failure,
    run_of,
    warn_of,
)
from widemargin.estimators.kernel_rows import checked_kernel_rows
from widemargin.estimators.sharded_door import checked_shards, gathered
from widemargin.kernels.columns import as_numbers, as_table
from widemargin.kernels.given import count_rows
from widemargin.models.expansion import Expansion
from widemargin.shards.arrays import is_sharded
from widemargin.shards.chunks import Kind
from widemargin.solvers.driver import Run
from widemargin.training.landmarks.choice import Landmarks
from widemargin.training.landmarks.settings import LandmarkSettings

_MODEL_PARAMETERS = """
    C : float, default=1.0
        The weight of the loss; a larger one regularises less.
    penalty : {"kernel", "plain"}, default="kernel"
        The norm of f. "kernel" is that of the kernel's space, as in an SVM (Nystrom's method).
        "plain" is that of the landmarks' coefficients, and suits any similarity.
    fit_intercept : bool, default=True
        Fit an intercept, which is not penalised.
    tol : float, default=1e-4
        The share by which the objective may exceed the least.
    max_iter : int or None, default=None
        The most iterations. With None the solver goes on until it converges or stalls.
    max_time : float or None, default=None
        Seconds after which the solver stops, with a warning.
    cache_size : "auto" or float, default="auto"
        The most megabytes of features to keep. "auto" is a quarter of the available memory, up to
        2,000. They are kept only where that is faster than computing them again.
    warm_start : bool, default=False
        Start from the last fit, if that had the same landmarks and kernel.
    verbose : bool, default=False
        Show progress on standard error.
"""
_SHARED_DOCS = """
    n_landmarks : int, "all" or None, default=1000
        How many distinct training rows to draw as landmarks; "all" or None takes every one.
    landmarks : array-like or None, default=None
        Landmarks of your own, in the form and the units of `X`. They override `n_landmarks`.
    kernel, gamma, degree, coef0
        As for `SVC`. A function is called as `kernel(rows, landmarks)`.
    standardize : bool, default=False
        Scale each column to mean 0 and variance 1 inside the model.
    random_state : int, RandomState or None, default=0
        Seeds the draw of the landmarks.
    n_jobs : int or None, default=None
        Threads; None and -1 are all the cores that may be used. It does not change the model.

    Attributes
    ----------
    landmarks_ : array-like of shape (n_landmarks, n_features)
        In the units of `X`.
    landmark_indices_ : ndarray or None
        Their numbers among the training rows; None for your own.
    gamma_ : float or None
        The value that `gamma` came to, for a kernel that has one.
"""
_MODEL_ATTRIBUTES = """
    dual_coef_, intercept_ : ndarray
        The scores are `kernel(X, landmarks_) @ dual_coef_.T + intercept_`.
    certificate_ : Certificate
        The objective, duality gap, KKT violation and iterations, and whether it converged.
    n_iter_, history_
        The number of iterations, and the objective by iteration.
"""


class LandmarkEstimator(Estimator):
    _losses: ClassVar[tuple[str, ...]] = ()
    _y_kind: ClassVar[Kind] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("widemargin.") and cls.__doc__:
            parts = (
                [_MODEL_PARAMETERS, _SHARED_DOCS, _MODEL_ATTRIBUTES]
                if cls._losses
                else [_SHARED_DOCS]
            )
            cls.__doc__ = cleandoc(cls.__doc__) + dedent("".join(map(str.rstrip, parts)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _own_landmarks(self, settings: LandmarkSettings) -> Any:
        """Return the user's landmarks, in the form that X has past the door."""
        landmarks, names = self.landmarks, getattr(self, "feature_names_in_", None)
        if landmarks is None or settings.of_kernel.has_given_kernel:
            if landmarks is not None and count_rows(landmarks) == 0:
                raise ValueError("landmarks has no rows. Give some, or None to have them chosen.")
            return landmarks
        if names is not None and list(getattr(landmarks, "columns", names)) != list(names):
            raise ValueError("landmarks must have the same column names as X, in the same order.")
        reads_text = settings.of_kernel.kernel_object.reads_text
        try:
            return (as_table if reads_text else as_numbers)(landmarks)
        except ValueError as error:
            raise ValueError(
                f"landmarks must be rows like those of X; for a number, use n_landmarks. {error}"
            ) from None

    def _fit_safely(self, X: Any, y: Any, sample_weight: Any) -> Self:
        settings = LandmarkSettings.checked(type(self).__name__, vars(self), self._losses)
        run = run_of(self) if self._losses else Run(self.n_jobs)
        with restored_on_failure(self):
            is_numeric = self.kernel != "precomputed" and not getattr(
                self.kernel, "reads_text", False
            )
            if is_numeric and is_sharded(X):
                X = checked_shards(self, X, y, sample_weight, self._y_kind, run.n_jobs)
            else:
                X = checked_kernel_rows(self, gathered(self, X), fitting=True)
            settings = settings.on_columns(getattr(self, "feature_names_in_", None))
            settings = replace(settings, landmarks=self._own_landmarks(settings))
            self._adopt(self._train(X, y, sample_weight, settings, run))
        warn_of(self._fit.cautions)
        return self

    def _train(self, X: Any, y: Any, weights: Any, settings: LandmarkSettings, run: Run) -> Any:
        raise NotImplementedError

    def _adopt(self, fit: Any) -> None:
        """Set the fitted attributes, after a fit or from a file."""
        raise NotImplementedError

    def _adopt_landmarks(self, landmarks: Landmarks, expansion: Expansion) -> None:
        self.landmarks_, self.landmark_indices_ = landmarks.rows, landmarks.numbers
        self._expansion, self.gamma_ = expansion, getattr(expansion.kernel, "gamma", None)

    def _new_rows(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return checked_kernel_rows(self, X, fitting=False)
