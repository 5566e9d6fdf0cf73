"""Linear models on the similarities to landmarks, and those similarities as features."""

from dataclasses import replace
from inspect import cleandoc
from textwrap import dedent
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.door import (
    checked_labels,
    checked_values,
    restored_on_failure,
    run_of,
    warn_of,
)
from widemargin.estimators.kernel_rows import checked_kernel_rows
from widemargin.estimators.sharded_door import checked_shards, chunkwise, gathered
from widemargin.kernels.columns import as_numbers, as_table
from widemargin.kernels.given import count_rows
from widemargin.models.expansion import Expansion
from widemargin.native.arrays import Array, Floats
from widemargin.shards.arrays import is_sharded
from widemargin.shards.chunks import Kind
from widemargin.shards.rows import ShardedRows
from widemargin.solvers.driver import Run
from widemargin.training.landmarks.choice import FeatureFit, Landmarks, fit_features
from widemargin.training.landmarks.settings import CLASS_LOSSES, VALUE_LOSSES, LandmarkSettings
from widemargin.training.landmarks.sharded import sharded_features, sharded_landmark_trainer
from widemargin.training.landmarks.trainer import (
    LandmarkFit,
    LandmarkTrainer,
    classifier_trainer,
    regressor_trainer,
)
from widemargin.training.weights import row_weights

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


class _LandmarkEstimator(BaseEstimator):
    _losses: ClassVar[tuple[str, ...]] = ()
    _y_kind: ClassVar[Kind] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ == __name__ and cls.__doc__:
            parts = (
                [_MODEL_PARAMETERS, _SHARED_DOCS, _MODEL_ATTRIBUTES]
                if cls._losses
                else [_SHARED_DOCS]
            )
            cls.__doc__ = cleandoc(cls.__doc__) + dedent("".join(map(str.rstrip, parts)))

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as they are, which is all that it may do."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)

    def _own_landmarks(self, settings: LandmarkSettings) -> Any:
        """Return the user's landmarks, in the form that X has past the door."""
        landmarks, names = self.landmarks, getattr(self, "feature_names_in_", None)
        if landmarks is None or settings.of_kernel.has_given_kernel:
            if landmarks is not None and count_rows(landmarks) == 0:
                raise ValueError("landmarks has no rows. Give some, or None to have them chosen.")
            return landmarks
        if names is not None and list(getattr(landmarks, "columns", names)) != list(names):
            raise ValueError("landmarks must have the same column names as X, in the same order.")
        reads_text = settings.of_kernel.kernel_object().reads_text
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


class _LandmarkPredictor(_LandmarkEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A weight of k counts as k copies of its row, and 0 leaves it out."""
        return self._fit_safely(X, y, sample_weight)

    def _train(self, X: Any, y: Any, weights: Any, settings: LandmarkSettings, run: Run) -> Any:
        start = vars(self).get("_fit") if self.warm_start else None
        if isinstance(X, ShardedRows):
            return sharded_landmark_trainer(X, settings, run).fit(start)
        return self._trainer(X, y, weights, settings, run).fit(start)

    def _trainer(
        self, X: Any, y: Any, weights: Any, settings: LandmarkSettings, run: Run
    ) -> LandmarkTrainer:
        raise NotImplementedError

    def _adopt(self, fit: LandmarkFit) -> None:
        self._fit, expansion = fit, fit.model.expansion
        self._adopt_landmarks(fit.landmarks, expansion)
        self.dual_coef_ = fit.landmarks.spread(expansion.dual_coef)
        self.intercept_ = expansion.intercept
        self.certificate_, self.history_ = fit.certificate, fit.history
        self.n_iter_ = int(fit.iterations.max())


class LandmarkClassifier(ClassifierMixin, _LandmarkPredictor):
    """A kernel classifier for many rows: a linear model on the similarities to some landmarks.

    It minimises `C * sum(weight * loss) + |f|**2 / 2`, where f is a weighted sum of those
    similarities. Three classes or more go by softmax for the logistic loss, and else one-vs-all.

    Parameters
    ----------
    loss : {"squared_hinge", "hinge", "logistic", "squared"}, default="squared_hinge"
        "logistic" gives probabilities. "squared" is half the squared error from -1 or 1.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows; "balanced" evens the classes' totals.
    """

    _losses = CLASS_LOSSES
    _y_kind = "labels"

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "squared_hinge",
        n_landmarks: int | str | None = 1000,
        landmarks: Any = None,
        penalty: str = "kernel",
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        standardize: bool = False,
        tol: float = 1e-4,
        max_iter: int | None = None,
        max_time: float | None = None,
        cache_size: float | str = "auto",
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    def _trainer(
        self, X: Any, y: Any, weights: Any, settings: LandmarkSettings, run: Run
    ) -> LandmarkTrainer:
        self.classes_, labels = checked_labels(self, y, count_rows(X))
        return classifier_trainer(X, labels, self.classes_, weights, settings, run)

    @chunkwise
    def decision_function(self, X: Any) -> Floats:
        """Return a score a row for two classes, and otherwise a column for each class."""
        X = self._new_rows(X)
        scores = self._fit.model.scores(X, self.n_jobs)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @chunkwise
    def predict(self, X: Any) -> Array:
        """Return each row's class."""
        X = self._new_rows(X)
        return self.classes_.take(self._fit.model.predict(X, self.n_jobs))

    def _has_probabilities(self) -> bool:
        if self.loss != "logistic":
            raise AttributeError("Probabilities need loss='logistic'.")
        return True

    @available_if(_has_probabilities)
    @chunkwise
    def predict_proba(self, X: Any) -> Floats:
        """Return a probability for each class, in the order of `classes_`."""
        X = self._new_rows(X)
        return self._fit.model.probabilities(X, self.n_jobs)

    @available_if(_has_probabilities)
    @chunkwise
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class LandmarkRegressor(RegressorMixin, _LandmarkPredictor):
    """A kernel regression for many rows: a linear model on the similarities to some landmarks.

    It minimises `C * sum(weight * loss) + |f|**2 / 2`, where f is a weighted sum of those
    similarities.

    Parameters
    ----------
    loss : {"squared", "epsilon_insensitive", "squared_epsilon_insensitive"}, default="squared"
        "squared" is half the squared error: kernel ridge regression with `alpha = 1 / C`.
    epsilon : float, default=0.1
        Errors up to this size cost nothing, in the other two losses.
    """

    _losses = VALUE_LOSSES
    _y_kind = "values"

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "squared",
        epsilon: float = 0.1,
        n_landmarks: int | str | None = 1000,
        landmarks: Any = None,
        penalty: str = "kernel",
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        standardize: bool = False,
        tol: float = 1e-4,
        max_iter: int | None = None,
        max_time: float | None = None,
        cache_size: float | str = "auto",
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    def _trainer(
        self, X: Any, y: Any, weights: Any, settings: LandmarkSettings, run: Run
    ) -> LandmarkTrainer:
        return regressor_trainer(X, checked_values(self, y, count_rows(X)), weights, settings, run)

    @chunkwise
    def predict(self, X: Any) -> Floats:
        """Return each row's value."""
        X = self._new_rows(X)
        return self._fit.model.predict(X, self.n_jobs)


class LandmarkFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _LandmarkEstimator):
    """Turns rows into a feature for each landmark.

    Parameters
    ----------
    whiten : bool, default=True
        Mix the similarities so that the inner products of the features approximate the kernel
        (Nystrom's method). With False, each feature is the plain similarity to its landmark.
    """

    def __init__(
        self,
        *,
        n_landmarks: int | str | None = 1000,
        landmarks: Any = None,
        whiten: bool = True,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        standardize: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the landmarks, from the rows that have any weight."""
        return self._fit_safely(X, y, sample_weight)

    def _train(self, X: Any, y: Any, weights: Any, settings: LandmarkSettings, run: Run) -> Any:
        settings = replace(settings, penalty="kernel" if self.whiten else "plain")
        if isinstance(X, ShardedRows):
            return sharded_features(X, settings, run.n_jobs)
        return fit_features(X, row_weights(weights, count_rows(X)), settings, run.n_jobs)

    def _adopt(self, fit: FeatureFit) -> None:
        self._fit, self._n_features_out = fit, count_rows(fit.landmarks.rows)
        self._adopt_landmarks(fit.landmarks, fit.basis.expansion)

    @chunkwise
    def transform(self, X: Any) -> Floats:
        """Return as many columns as landmarks. Whitened, any that would add nothing are zero."""
        X = self._new_rows(X)
        features = self._fit.basis.features(X, np.float64, self.n_jobs)
        n_missing = self._n_features_out - features.shape[1]
        return np.pad(features, [(0, 0), (0, n_missing)]) if n_missing else features
