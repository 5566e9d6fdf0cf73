"""What the models of LIBSVM and LIBLINEAR have in common."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.matrix import Matrix

Purpose = Literal["classes", "regression", "novelty"]


@dataclass(frozen=True)
class ClassicModel:
    """Rows may have any width, since these files do not record it.

    Scores follow the order of `labels`, which also settles ties. Predictions and probabilities
    follow the sorted `classes`, as those of our own models do.
    """

    labels: Indices  # empty unless it is a classifier
    first_index: int  # the index in the file of a row's column 0

    @property
    def purpose(self) -> Purpose:
        raise NotImplementedError

    @property
    def has_probabilities(self) -> bool:
        raise NotImplementedError

    @property
    def n_features(self) -> int:
        """The width up to the last feature that the model knows."""
        raise NotImplementedError

    def scores(self, X: Matrix, n_jobs: int | None = None) -> Floats:
        """Return the original's decision values, a column for each."""
        raise NotImplementedError

    def sorted_scores(self) -> tuple[Indices, Floats]:
        """Return which of `scores` each of `class_scores` is, and with what sign."""
        ranks = self.labels.argsort()
        first, second = np.take(ranks, np.triu_indices(len(ranks), 1))
        low, high = np.minimum(first, second), np.maximum(first, second)
        pairs = low * (2 * len(ranks) - low - 1) // 2 + high - low - 1
        return pairs, np.where((first < second) == (len(ranks) > 2), 1.0, -1.0)

    def class_scores(self, X: Matrix, n_jobs: int | None = None) -> Floats:
        """Return the scores for the sorted classes; of two, the second has the positive ones."""
        if len(self.labels) < 2:
            return self.scores(X, n_jobs)
        columns, signs = self.sorted_scores()
        return self.scores(X, n_jobs)[:, columns] * signs

    def label_probabilities(self, X: Matrix, n_jobs: int | None = None) -> Floats:
        """Return a column for each of `labels` or, for novelty, for inliers and outliers."""
        raise NotImplementedError

    def _winners(self, X: Matrix, n_jobs: int | None) -> Indices:
        """Return each row's place among `labels` or, for novelty, 0 for an inlier and else 1."""
        raise NotImplementedError

    @cached_property
    def classes(self) -> Indices:
        return np.sort(self.labels)

    def predict_labels(self, X: Matrix, n_jobs: int | None = None) -> Array:
        """Return labels, values or, for novelty, 1 for an inlier and -1 for an outlier."""
        if self.purpose == "regression":
            return self.scores(X, n_jobs)[:, 0]
        winners = self._winners(X, n_jobs)
        return 1 - 2 * winners if self.purpose == "novelty" else self.labels[winners]

    def labels_beside(self, probabilities: Floats, X: Matrix) -> Array:
        """Return the labels that the original gives together with `label_probabilities`."""
        return self.predict_labels(X)

    def predict(self, X: Matrix, n_jobs: int | None = None) -> Array:
        """Like `predict_labels`, with class numbers in place of labels."""
        labels = self.predict_labels(X, n_jobs)
        return self.classes.searchsorted(labels) if self.purpose == "classes" else labels

    def probabilities(self, X: Matrix, n_jobs: int | None = None) -> Floats:
        if self.purpose != "classes" or not self.has_probabilities:
            raise ValueError(
                "This model has no class probabilities. Train with -b 1 (LIBSVM), "
                "or with -s 0, 6 or 7 (LIBLINEAR)."
            )
        return self.label_probabilities(X, n_jobs)[:, self.labels.argsort()]
