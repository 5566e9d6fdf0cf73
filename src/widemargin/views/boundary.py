"""A fitted classifier's regions and margins, as heights whose contours can be drawn."""

import copy
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.pipeline import Pipeline

from widemargin.native.arrays import Array, Floats, Indices

# A model with probabilities and no margin gets a line at this probability instead.
SURE = 0.9
# A row on the margin is only there to within the solver's tolerance.
_ON_THE_MARGIN = 5e-3


@dataclass(frozen=True)
class Reading:
    """What a classifier makes of some rows.

    Attributes:
        labels: The predicted classes' numbers.
        leads: For each class, how far it is ahead of its best rival. It is 0 at its boundary.
        clearance: For each class, the narrowest margin that the row would have as one of that
            class. It is 1 on the margin, or where the class's probability is `SURE`.
    """

    labels: Indices
    leads: Floats
    clearance: Floats

    def region(self, label: int) -> Floats:
        """Return heights that are positive just where `label` is predicted."""
        return np.where(self.labels == label, 1, -1) * np.maximum(abs(self.leads[:, label]), 1e-12)

    def own_clearance(self, labels: Indices) -> Floats:
        return self.clearance[np.arange(len(labels)), labels]

    def violators(self, labels: Indices) -> Array:
        """Return whether each row is inside its margin, or on the wrong side."""
        return self.own_clearance(labels) < 1 - _ON_THE_MARGIN


def _best_rivals(scores: Floats) -> Floats:
    """Return, for each class, the highest score of the others."""
    first = second = np.full(len(scores), -np.inf)
    for column in scores.T:
        first, second = np.maximum(first, column), np.maximum(second, np.minimum(first, column))
    return np.where(scores == first[:, None], second[:, None], first[:, None])


def _against_each(scores: Floats, n_classes: int) -> Floats:
    """Return each class's worst score among its one-vs-one contests."""
    worst, start = np.full((n_classes, len(scores)), np.inf), 0
    for first in range(n_classes - 1):
        pairs = scores[:, start : start + n_classes - 1 - first].T.copy()
        np.minimum(worst[first], pairs.min(axis=0), out=worst[first])
        np.minimum(worst[first + 1 :], -pairs, out=worst[first + 1 :])
        start += len(pairs)
    return worst.T


class Lens:
    """Reads any fitted classifier, through the pipelines and searches around it."""

    def __init__(self, estimator: Any) -> None:
        self._steps = []
        while isinstance(estimator := getattr(estimator, "best_estimator_", estimator), Pipeline):
            self._steps += [estimator[:-1]] * (len(estimator) > 1)
            estimator = estimator[-1]
        if not hasattr(estimator, "classes_"):
            raise ValueError(
                f"A decision boundary needs a fitted classifier, but this "
                f"{type(estimator).__name__} has no classes_. Call fit on a classifier first."
            )
        self.classifier, self.classes = estimator, np.asarray(estimator.classes_)
        self._scorer, self._is_pairwise = estimator, False
        if hasattr(estimator, "decision_function_shape"):
            self._scorer = copy.copy(estimator)
            self._scorer.decision_function_shape = "ovo"
            self._is_pairwise = getattr(estimator, "multiclass", "ovo") == "ovo"

    @property
    def edge(self) -> Literal["margin", "probability"] | None:
        """What a clearance of 1 means, if anything."""
        classifier = self.classifier
        if hasattr(classifier, "support_") or "hinge" in str(getattr(classifier, "loss", "")):
            return "margin"
        return "probability" if hasattr(classifier, "predict_proba") else None

    def numbers(self, y: Any) -> Indices:
        """Return each label's place among the classes."""
        y = np.ravel(y)
        is_known = np.isin(y, self.classes)
        if not is_known.all():
            raise ValueError(
                f"y holds {y[~is_known].tolist()[0]!r}, which is not one of the model's classes, "
                f"{self.classes.tolist()}."
            )
        order = self.classes.argsort()
        return order[self.classes.searchsorted(y, sorter=order)]

    def read(self, X: Any) -> Reading:
        for step in self._steps:
            X = step.transform(X)
        labels = self.numbers(self.classifier.predict(X))
        if not hasattr(self.classifier, "predict_proba"):
            return Reading(labels, *self._margins(X))
        shares = np.clip(self.classifier.predict_proba(X), 1e-100, 1 - 1e-15)
        logs = np.log(shares)
        leads = logs - _best_rivals(logs)
        if self.edge == "probability":
            return Reading(labels, leads, (logs - np.log1p(-shares)) / math.log(SURE / (1 - SURE)))
        # An SVM with probabilities predicts by them here, and by its scores in scikit-learn.
        score_leads, clearance = self._margins(X)
        is_by_shares = np.array_equal(shares.argmax(axis=1), labels)
        return Reading(labels, leads if is_by_shares else score_leads, clearance)

    def _margins(self, X: Any) -> tuple[Floats, Floats]:
        """Return the leads and the clearances that the scores give."""
        scores = self._scorer.decision_function(X)
        if scores.ndim == 1 or self._is_pairwise:
            pairs = -scores[:, None] if scores.ndim == 1 else scores
            clearance = _against_each(pairs, len(self.classes))
            return clearance, clearance
        # Against all the others, a class's narrowest margin is its own score or minus a rival's.
        rivals = _best_rivals(scores)
        return scores - rivals, np.minimum(scores, -rivals)

    def support(self, reading: Reading, labels: Indices, rows: Any = slice(None)) -> Array:
        """Return whether each training row holds up the boundary. `reading` is of those `rows`."""
        if getattr(self.classifier, "shape_fit_", (None,))[0] == len(labels):
            return np.isin(np.arange(len(labels))[rows], self.classifier.support_)
        return reading.own_clearance(labels[rows]) <= 1 + _ON_THE_MARGIN
