"""From a model's raw scores on held-out rows to predictions, probabilities and a merit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from widemargin.models import multiclass
from widemargin.models.kernel_model import Calibration
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.training.calibration import fit_curves
from widemargin.training.contests import Contests
from widemargin.tuning.folds import Target
from widemargin.tuning.metrics import Metric

# The score of a class that a model never saw is vast. No real score comes near this.
_LARGEST_SCORE = 1e3
_CHUNK_NUMBERS = 4_000_000
# The curve of all the contests together counts as this many rows of a contest's smaller side.
_POOLED_ROWS = 100


def _sharpness(scores: Floats, labels: Indices, weights: Floats) -> float:
    """Return the multiple of softmax scores with the least log loss (Guo et al. 2017).

    The labels are smoothed by one row's worth, which keeps it finite when none is wrong.
    """
    doubt = 1 / (np.count_nonzero(weights) + 2)
    wanted = (1 - doubt) * scores[np.arange(len(labels)), labels] + doubt * np.median(scores, 1)
    low, high = -10.0, 20.0
    for _ in range(16):
        middle = (low + high) / 2
        expected = (softmax(2**middle * scores, axis=1) * scores).sum(axis=1)
        low, high = (low, middle) if weights @ (expected - wanted) > 0 else (middle, high)
    return 2**low


@dataclass(frozen=True)
class Outputs:
    """A model's raw scores on some rows, with a column for each of its subproblems."""

    scores: Floats
    task: Any  # of a kernel model or a linear one
    is_trained: Array  # for each class, whether the model saw it

    @classmethod
    def joined(cls, parts: Sequence["Outputs"]) -> "Outputs":
        is_trained = np.logical_or.reduce([part.is_trained for part in parts])
        return cls(np.concatenate([part.scores for part in parts]), parts[0].task, is_trained)

    def take(self, rows: Array) -> "Outputs":
        return replace(self, scores=self.scores[rows])

    def predictions(self, break_ties: bool = False) -> Array:
        if self.task == "regression":
            return self.scores[:, 0]
        if break_ties and self.task == "one-vs-one":
            return multiclass.ranked_votes(self.scores, len(self.is_trained)).argmax(axis=1)
        return multiclass.labels_from(self.scores, self.task, len(self.is_trained))

    def calibration(self, labels: Indices, weights: Floats) -> Calibration:
        """Fit the curves from these scores to log odds."""
        size = self.scores.shape[1]
        slope, offset = np.ones(size), np.zeros(size)
        is_unseen = self.scores < -_LARGEST_SCORE
        scores = self.scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        if self.task == "softmax":
            weights = weights * ~is_unseen[np.arange(len(labels)), labels]
            return Calibration(slope * _sharpness(scores, labels, weights), offset)
        scheme = "ovo" if self.task == "one-vs-one" else "ovr"
        for numbers, parts in Contests(labels, weights, len(self.is_trained), scheme).batches():
            cells, curves = (parts.rows, parts.spread(numbers)), np.empty((len(numbers), 2))
            kept = parts.weights * np.where(is_unseen[cells], 1e-12, 1)
            fit_curves(parts.starts, scores[cells], parts.targets, kept, curves)
            if self.task != "binary":
                # A curve from a few rows is so noisy that it would undo the model's own labels.
                pooled = np.empty((1, 2))
                fit_curves(parts.starts[[0, -1]], scores[cells], parts.targets, kept, pooled)
                pooled[0, 1] *= scheme == "ovr"  # which of a pair comes first is arbitrary
                n_positive = parts.total(parts.targets.clip(0))
                fewer = np.minimum(n_positive, np.diff(parts.starts) - n_positive)[:, None]
                curves += (pooled - curves) * _POOLED_ROWS / (_POOLED_ROWS + fewer)
            slope[numbers], offset[numbers] = curves.T
        return Calibration(slope, offset)

    def probabilities(self, calibration: Calibration | None) -> Floats:
        """With no calibration, the scores are log odds already."""
        scores = self.scores
        if calibration is not None:
            scores = scores * calibration.slope + calibration.offset
        if self.task == "softmax":
            return softmax(scores, axis=1)
        chunks = np.array_split(scores, scores.size // _CHUNK_NUMBERS + 1)
        return np.concatenate(
            [multiclass.probabilities_from(chunk, self.task, self.is_trained) for chunk in chunks]
        )


@dataclass(frozen=True)
class MetricJudge:
    """`tests` has, for each fold, the parts that its test rows consist of; each gets a merit."""

    metric: Metric
    target: Target
    tests: Sequence[Sequence[Indices]]
    break_ties: bool = False

    def _shown(self, outputs: Outputs, rows: Indices) -> Array:
        needs = self.metric.needs
        if needs in ("labels", "values"):
            return outputs.predictions(self.break_ties)
        if needs == "ranking" and outputs.task == "binary":
            return outputs.scores
        # Curves fitted to the very rows flatter every point about equally.
        curves = outputs.calibration(self.target.values[rows], self.target.weights[rows])
        return outputs.probabilities(curves)

    def __call__(self, C: float, gamma: float, outputs: Iterable[Outputs]) -> Floats:
        truth, weights, merits = self.target.values, self.target.weights, []
        for parts, output in zip(self.tests, outputs, strict=True):
            shown, start = self._shown(output, np.concatenate(parts)), 0
            for rows in parts:
                own, start = shown[start : start + len(rows)], start + len(rows)
                merits.append(self.metric.merit(truth[rows], own, weights[rows]))
        return np.array(merits)
