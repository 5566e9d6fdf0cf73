"""Linear models on the similarities to landmarks, and those similarities as features."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import (
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils.metaestimators import available_if

from widemargin.estimators.base import LogProbabilities
from widemargin.estimators.door import (
    checked_labels,
    checked_values,
)
from widemargin.estimators.landmark_base import LandmarkEstimator
from widemargin.estimators.sharded_door import chunkwise
from widemargin.kernels.given import count_rows
from widemargin.native.arrays import Array, Floats
from widemargin.shards.rows import ShardedRows
from widemargin.solvers.driver import Run
from widemargin.training.landmarks.choice import FeatureFit, fit_features
from widemargin.training.landmarks.settings import CLASS_LOSSES, VALUE_LOSSES, LandmarkSettings
from widemargin.training.landmarks.sharded import sharded_features, sharded_landmark_trainer
from widemargin.training.landmarks.trainer import (
    LandmarkFit,
    LandmarkTrainer,
    classifier_trainer,
    regressor_trainer,
)
from widemargin.training.weights import row_weights


class _LandmarkPredictor(LandmarkEstimator):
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


class LandmarkClassifier(LogProbabilities, ClassifierMixin, _LandmarkPredictor):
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


class LandmarkFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LandmarkEstimator):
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
