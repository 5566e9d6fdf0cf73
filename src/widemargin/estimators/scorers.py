"""Judging a search's folds by any scikit-learn scorer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from widemargin.models.multiclass import ranked_votes
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.judging import Outputs


@dataclass(frozen=True)
class ScorerJudge:
    """Calls `scorer(model, X, y)`, where each fold's model behaves as a plain fit."""

    scorer: Any
    estimator_at: Any  # from C and gamma to an estimator
    X: Any
    target: Target
    folds: Sequence[Fold]
    is_weighted: bool

    def __call__(self, C: float, gamma: float, outputs: Iterable[Outputs]) -> Floats:
        estimator = self.estimator_at(C, gamma)
        merits = []
        for fold, output in zip(self.folds, outputs, strict=True):
            X, y, weights = self.part(estimator, fold.test, fold)
            model = _FoldEstimator(self, estimator, fold, X, output)
            weighting = {"sample_weight": weights} if self.is_weighted else {}
            merits.append(float(self.scorer(model, X, y, **weighting)))
        return np.array(merits)

    def part(self, estimator: Any, rows: Indices, fold: Fold) -> tuple[Any, Array, Floats]:
        X, target = _safe_indexing(self.X, rows), self.target
        if estimator.kernel == "precomputed":
            X = np.asarray(X)[:, fold.train]
        y = target.values[rows]
        return X, y if target.classes is None else target.classes[y], target.weights[rows]


class _FoldEstimator:
    """Answers for the fold's test rows from the search's own scores.

    Asked for anything else, such as probabilities or its support vectors, it makes the real fit.
    """

    def __init__(
        self, judge: ScorerJudge, estimator: Any, fold: Fold, X_test: Any, outputs: Outputs
    ) -> None:
        self._judge, self._estimator, self._fold = judge, estimator, fold
        self._X_test, self._outputs = X_test, outputs
        if judge.target.classes is not None:
            self.classes_ = judge.target.classes
            self.decision_function = self._decision_function

    @cached_property
    def _fitted(self) -> Any:
        judge, train = self._judge, self._fold.train
        if self._outputs.is_trained.all():
            return clone(self._estimator).fit(*judge.part(self._estimator, train, self._fold))
        # Rows of no weight keep the columns of the classes that the fold lacks.
        absent = np.flatnonzero(~self._outputs.is_trained[judge.target.values])
        X, y, weights = judge.part(self._estimator, np.concatenate([train, absent]), self._fold)
        weights[len(train) :] = 0
        return clone(self._estimator).fit(X, y, weights)

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_"):
            return getattr(self._fitted, name)
        unfitted = getattr(self._estimator, name)
        return getattr(self._fitted, name) if name.startswith(("predict", "score")) else unfitted

    def predict(self, X: Any) -> Array:
        if X is not self._X_test:
            return self._fitted.predict(X)
        if self._outputs.task == "regression":
            return self._outputs.predictions()
        return self.classes_[self._outputs.predictions(self._estimator.break_ties)]

    def _decision_function(self, X: Any) -> Floats:
        if X is not self._X_test:
            return self._fitted.decision_function(X)
        scores, task = self._outputs.scores, self._outputs.task
        if task == "one-vs-one" and self._estimator.decision_function_shape == "ovr":
            return ranked_votes(scores, len(self.classes_))
        return scores[:, 0] if task == "binary" else scores

    # Scorers look a method up again by its name.
    _decision_function.__name__ = "decision_function"
