"""A fitted kernel machine: scores, predictions and probabilities, in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.kernels.given import UserFunction, count_rows
from widemargin.models import multiclass
from widemargin.models.expansion import Expansion
from widemargin.models.multiclass import Task
from widemargin.native.arrays import Array, Floats

_CHUNK_NUMBERS = 4_000_000
# Less work than this is done in float64. Labels never depend on the precision, so they may leave
# it sooner than scores.
_EXACT_NANOSECONDS = {"labels": 1e5, "scores": 2e6}
# To estimate float32's error takes this long for each coefficient.
_ERROR_NANOSECONDS = 2.0
# The share of the scores' size that float32 may err by: a row in doubt is redone in float64.
_ALLOWED_ERROR = {"labels": 1e-2, "scores": 1e-5}
_DOUBT = 4


@dataclass(frozen=True)
class Calibration:
    """Each score's log odds are `slope * score + offset`."""

    slope: Floats
    offset: Floats


@dataclass(frozen=True)
class KernelModel:
    """A positive binary score means the second class, and a positive novelty score an inlier."""

    task: Task
    expansion: Expansion
    score_size: float  # the root mean square of the training scores
    is_trained: Array  # for each class, whether it had any weight
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        size, n_scores = len(self.is_trained), len(self.expansion.intercept)
        wanted = {"one-vs-one": size * (size - 1) // 2, "one-vs-all": size}.get(self.task, 1)
        if n_scores != wanted:
            raise ValueError("The model's scores do not match its classes.")

    @property
    def has_probabilities(self) -> bool:
        return self.calibration is not None

    def scores(self, X: Any, n_jobs: int | None = None) -> Floats:
        """Return a column for each subproblem."""
        return self._map(X, "scores", lambda scores: scores, n_jobs)

    def class_scores(self, X: Any, n_jobs: int | None = None) -> Floats:
        """Return, for one-vs-one, each class's votes with its ties broken."""
        return self._map(X, "scores", self._ranked_votes, n_jobs)

    def probabilities(self, X: Any, n_jobs: int | None = None) -> Floats:
        return self._map(X, "exact", self._probabilities, n_jobs)

    def predict(self, X: Any, n_jobs: int | None = None, break_ties: bool = False) -> Array:
        """Return class numbers, values or, for novelty, 1 for an inlier and -1 for an outlier."""
        if self.task == "regression":
            return self.scores(X, n_jobs)[:, 0]
        if self.calibration is not None:
            return self._map(X, "exact", lambda s: self._probabilities(s).argmax(axis=1), n_jobs)
        if break_ties and self.task == "one-vs-one":
            return self._map(X, "exact", lambda s: self._ranked_votes(s).argmax(axis=1), n_jobs)
        return self._map(X, "labels", self._labels, n_jobs)

    def _ranked_votes(self, scores: Floats) -> Floats:
        return multiclass.ranked_votes(scores, len(self.is_trained))

    def _labels(self, scores: Floats) -> Array:
        return multiclass.labels_from(scores, self.task, len(self.is_trained))

    def _probabilities(self, scores: Floats) -> Floats:
        if self.calibration is None:
            raise ValueError("This model has no probabilities; fit it with probability=True.")
        log_odds = scores * self.calibration.slope + self.calibration.offset
        return multiclass.probabilities_from(log_odds, self.task, self.is_trained)

    def _in_doubt(self, scores: Floats, errors: Floats, need: str) -> Array:
        """Return the rows whose label or, for scores, vote an error of this size could change."""
        if self.task == "regression":
            return np.empty(0, int)
        if self.task == "one-vs-all":
            contenders = scores > scores.max(axis=1, keepdims=True) - 2 * _DOUBT * errors.max()
            return np.flatnonzero(contenders.sum(axis=1) > 1)
        if self.task == "one-vs-one" and need == "labels":
            winners = multiclass.vote_winners(scores, _DOUBT * errors, len(self.is_trained))
            return np.flatnonzero(winners < 0)
        return np.flatnonzero((np.abs(scores) < _DOUBT * errors).any(axis=1))

    def _quick_scores(self, X: Any, need: str, n_jobs: int | None) -> Floats:
        gram = self.expansion.gram(X, np.float32, n_jobs)
        errors = self.expansion.errors(gram)
        if not errors.max() <= _ALLOWED_ERROR[need] * self.score_size:
            return self.expansion.exact_scores(X, X.shape[0], n_jobs)
        scores = self.expansion.scores(gram, X.shape[0])
        rows = self._in_doubt(scores, errors, need)
        if len(rows):
            scores[rows] = self.expansion.exact_scores(X[rows], len(rows), n_jobs)
        return scores

    def _map(
        self, X: Any, need: str, finish: Callable[[Floats], Array], n_jobs: int | None
    ) -> Array:
        """Score `X` in chunks, as precisely as `need` says; keep what `finish` makes of each."""
        expansion, n_rows = self.expansion, count_rows(X)
        least = _EXACT_NANOSECONDS.get(need, np.inf) + _ERROR_NANOSECONDS * expansion.dual_coef.size
        is_quick = n_rows * expansion.row_nanoseconds() > least

        def result_for(chunk: Any) -> Array:
            with np.errstate(over="ignore", invalid="ignore"):
                if is_quick:
                    return finish(self._quick_scores(chunk, need, n_jobs))
                return finish(expansion.exact_scores(chunk, count_rows(chunk), n_jobs))

        if not isinstance(expansion.kernel, UserFunction) and X.shape[1] != expansion.n_features:
            raise ValueError(
                f"X has {X.shape[1]} columns, but the model has {expansion.n_features}."
            )
        step = max(1, _CHUNK_NUMBERS // expansion.row_size(X))
        if n_rows <= step:
            return result_for(X)
        first = result_for(X[:step])
        result = np.empty((n_rows, *first.shape[1:]), first.dtype)
        result[:step] = first
        for start in range(step, n_rows, step):
            result[start : start + step] = result_for(X[start : start + step])
        return result
