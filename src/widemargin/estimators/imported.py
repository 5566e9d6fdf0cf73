"""What `load` gives for a model of LIBSVM or LIBLINEAR."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array

from widemargin.estimators.sharded_door import chunkwise
from widemargin.formats.classic.loading import ImportedFit
from widemargin.native.arrays import Array, Floats
from widemargin.rows.matrix import Matrix, canonical

_TYPES = {"classes": "classifier", "regression": "regressor", "novelty": "outlier_detector"}


def _only_for(*purposes: str) -> Callable[..., Any]:
    return available_if(lambda self: self._fit.model.purpose in purposes)


class ImportedModel(BaseEstimator):
    """A model that predicts as svm-predict or LIBLINEAR's predict does. It cannot be fitted again.

    Column j of `X` is the feature with index j + 1, or j if the model has an index 0. The files do
    not record the width of the training data, so `X` may be wider than `n_features_in_`.

    Attributes
    ----------
    classes_ : ndarray
        A classifier's labels, sorted. Ties still go by their order in the file.
    n_features_in_ : int
        The width up to the last feature that the model has.
    """

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if hasattr(self, "_fit"):
            tags.estimator_type = _TYPES[self._fit.model.purpose]
            tags.classifier_tags = ClassifierTags() if hasattr(self, "classes_") else None
            tags.regressor_tags = RegressorTags() if tags.estimator_type == "regressor" else None
        return tags

    def _adopt(self, fit: ImportedFit) -> None:
        self._fit, self.n_features_in_ = fit, fit.model.n_features

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        raise TypeError(
            "A LIBSVM or LIBLINEAR model does not record how it was trained, so it cannot be "
            "fitted again. Make a new estimator, such as SVC or LinearSVC."
        )

    def _rows(self, X: Any) -> Matrix:
        X = canonical(check_array(X, accept_sparse="csr", dtype=np.float64))
        # Sparse rows are as wide as their last entry, but a narrow array has lost a column.
        if not sp.issparse(X) and X.shape[1] < self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but the model has {self.n_features_in_}. "
                "If the others are all zero, pass X as a sparse matrix."
            )
        return X

    @chunkwise
    def predict(self, X: Any) -> Array:
        """Return each row's class or value or, for one class, 1 (inlier) or -1 (outlier).

        The class is that of the vote, which may not be the most probable one.
        """
        return self._fit.model.predict_labels(self._rows(X), self.n_jobs)

    @_only_for("classes", "novelty")
    @chunkwise
    def decision_function(self, X: Any) -> Floats:
        """Return scores as scikit-learn orders them: by pair for LIBSVM, by class for LIBLINEAR."""
        scores = self._fit.model.class_scores(self._rows(X), self.n_jobs)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @available_if(lambda self: hasattr(self, "classes_") and self._fit.model.has_probabilities)
    @chunkwise
    def predict_proba(self, X: Any) -> Floats:
        """Return a probability for each class, in the order of `classes_`."""
        return self._fit.model.probabilities(self._rows(X), self.n_jobs)

    @_only_for("classes", "regression")
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or for regression R squared."""
        mixin = ClassifierMixin if hasattr(self, "classes_") else RegressorMixin
        return mixin.score(self, X, y, sample_weight)
