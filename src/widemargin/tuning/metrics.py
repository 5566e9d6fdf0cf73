"""Weighted measures of predictions, with scikit-learn's definitions but without its import.

A measure that is undefined on its rows, such as the AUC of one class, is NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices


def confusion(truth: Indices, labels: Indices, weights: Floats, n_classes: int) -> Array:
    """Return the weight of the rows of each true class (row) and predicted class (column)."""
    cells = np.bincount(truth * n_classes + labels, weights, n_classes * n_classes)
    return cells.reshape(n_classes, n_classes)


def _tallies(truth: Indices, labels: Indices, weights: Floats) -> tuple[Array, Array, Array]:
    """Return each class's weight of rows that are predicted rightly, in it, and predicted in it."""
    size = max(truth.max(), labels.max(), 1) + 1
    right = np.bincount(truth, weights * (truth == labels), size)
    return right, np.bincount(truth, weights, size), np.bincount(labels, weights, size)


def _mean(values: Array, weights: Floats) -> float:
    return float((values * weights).sum() / weights.sum())


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else 0.0


def accuracy(truth: Indices, labels: Indices, weights: Floats) -> float:
    return _mean(truth == labels, weights)


def balanced_accuracy(truth: Indices, labels: Indices, weights: Floats) -> float:
    right, actual, _ = _tallies(truth, labels, weights)
    return float(np.mean(right[actual > 0] / actual[actual > 0]))


def precision(truth: Indices, labels: Indices, weights: Floats) -> float:
    right, _, predicted = _tallies(truth, labels, weights)
    return _share(right[1], predicted[1])


def recall(truth: Indices, labels: Indices, weights: Floats) -> float:
    right, actual, _ = _tallies(truth, labels, weights)
    return _share(right[1], actual[1])


def f1(truth: Indices, labels: Indices, weights: Floats) -> float:
    right, actual, predicted = _tallies(truth, labels, weights)
    return _share(2 * right[1], actual[1] + predicted[1])


def f1_macro(truth: Indices, labels: Indices, weights: Floats) -> float:
    right, actual, predicted = _tallies(truth, labels, weights)
    met = actual + predicted > 0
    return float(np.mean(2 * right[met] / (actual + predicted)[met]))


def f1_weighted(truth: Indices, labels: Indices, weights: Floats) -> float:
    right, actual, predicted = _tallies(truth, labels, weights)
    met = actual > 0
    return _mean(2 * right[met] / (actual + predicted)[met], actual[met])


def _by_rank(is_positive: Array, scores: Floats, weights: Floats) -> tuple[Array, Array]:
    """Return the positive and the negative weight at each distinct score, lowest first."""
    _, ranks = np.unique(scores, return_inverse=True)
    return np.bincount(ranks, weights * is_positive), np.bincount(ranks, weights * ~is_positive)


def roc_curve(is_positive: Array, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the shares of negative and of positive rows that each threshold flags, from none."""
    positive, negative = (
        np.append(0, x[::-1].cumsum()) for x in _by_rank(is_positive, scores, weights)
    )
    return negative / negative[-1], positive / positive[-1]


def _area_under_roc(is_positive: Array, scores: Floats, weights: Floats) -> float:
    positive, negative = _by_rank(is_positive, scores, weights)
    pairs = positive.sum() * negative.sum()
    return float(positive @ (negative.cumsum() - negative / 2) / pairs) if pairs else np.nan


def _average_precision(is_positive: Array, scores: Floats, weights: Floats) -> float:
    positive, negative = (part[::-1] for part in _by_rank(is_positive, scores, weights))
    hits = positive > 0
    if not hits.any():
        return np.nan
    return _mean(positive.cumsum()[hits] / (positive + negative).cumsum()[hits], positive[hits])


def _against_the_rest(
    measure: Callable[[Array, Floats, Floats], float],
    truth: Indices,
    scores: Floats,
    weights: Floats,
) -> float:
    """Measure the second of two classes, or else average over the classes that have rows."""
    if scores.shape[1] <= 2:
        return measure(truth == 1, scores[:, -1], weights)
    present = np.unique(truth[weights > 0])
    return float(np.mean([measure(truth == label, scores[:, label], weights) for label in present]))


def auc(truth: Indices, scores: Floats, weights: Floats) -> float:
    return _against_the_rest(_area_under_roc, truth, scores, weights)


def average_precision(truth: Indices, scores: Floats, weights: Floats) -> float:
    return _against_the_rest(_average_precision, truth, scores, weights)


def log_loss(truth: Indices, probabilities: Floats, weights: Floats) -> float:
    of_truth = probabilities[np.arange(len(truth)), truth]
    return _mean(-np.log(np.maximum(of_truth, np.finfo(float).eps)), weights)


def mse(truth: Floats, values: Floats, weights: Floats) -> float:
    return _mean(np.square(truth - values), weights)


def rmse(truth: Floats, values: Floats, weights: Floats) -> float:
    return float(np.sqrt(mse(truth, values, weights)))


def mae(truth: Floats, values: Floats, weights: Floats) -> float:
    return _mean(np.abs(truth - values), weights)


def r2(truth: Floats, values: Floats, weights: Floats) -> float:
    if len(truth) < 2:
        return np.nan
    error = mse(truth, values, weights)
    variance = _mean(np.square(truth - _mean(truth, weights)), weights)
    return 1 - error / variance if variance > 0 else float(error == 0)


@dataclass(frozen=True)
class Metric:
    """`measure(truth, output, weights)`, where the output is what the metric `needs`."""

    measure: Callable[[Array, Array, Floats], float]
    needs: Literal["labels", "ranking", "probabilities", "values"]
    sign: int = 1  # -1 where less is better
    is_binary: bool = False  # it measures the second of two classes

    @property
    def name(self) -> str:
        return self.measure.__name__

    def merit(self, truth: Array, output: Array, weights: Floats) -> float:
        """Return the measure, negated if need be so that more is better."""
        return self.sign * self.measure(truth, output, weights) if weights.any() else np.nan


# By scikit-learn's names.
SCORERS = {
    "accuracy": Metric(accuracy, "labels"),
    "balanced_accuracy": Metric(balanced_accuracy, "labels"),
    "precision": Metric(precision, "labels", is_binary=True),
    "recall": Metric(recall, "labels", is_binary=True),
    "f1": Metric(f1, "labels", is_binary=True),
    "f1_macro": Metric(f1_macro, "labels"),
    "f1_weighted": Metric(f1_weighted, "labels"),
    "roc_auc": Metric(auc, "ranking"),
    "average_precision": Metric(average_precision, "ranking"),
    "neg_log_loss": Metric(log_loss, "probabilities", -1),
    "r2": Metric(r2, "values"),
    "neg_mean_squared_error": Metric(mse, "values", -1),
    "neg_root_mean_squared_error": Metric(rmse, "values", -1),
    "neg_mean_absolute_error": Metric(mae, "values", -1),
}
METRICS = {metric.name: metric for metric in SCORERS.values()}
