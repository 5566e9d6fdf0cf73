"""A linear model on all the folds, moved from one penalty to the next."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from widemargin.models.linear_model import HOPELESS, LinearModel
from widemargin.solvers.driver import Run
from widemargin.training.linear import LinearTrainer
from widemargin.training.linear_settings import LinearSettings
from widemargin.training.linear_targets import Targets, class_targets, value_targets
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.judging import Outputs


def strength_of(C: float, settings: LinearSettings) -> float:
    """The search always climbs towards a weaker penalty, so for it alpha is 1 / C."""
    return C if settings.convention == "C" else 1 / C


def linear_targets(target: Target, settings: LinearSettings) -> Targets:
    if target.classes is None:
        return value_targets(target.values[:, None], target.weights, settings)
    return class_targets(target.values, target.classes, target.weights, settings)


class _FoldFit:
    def __init__(self, fold: Fold, target: Target, settings: LinearSettings, run: Run) -> None:
        target, self._X_test = target.take(fold.train), fold.X[fold.test]
        self._trainer, self.is_converged = None, True
        self._is_trained = np.empty(0, bool)
        self._model: Any = None
        if target.classes is not None:
            self._is_trained = np.bincount(target.values, minlength=len(target.classes)) > 0
        if self._is_trained.sum() == 1:
            self._model = _one_class_model(self._is_trained, fold.X.shape[1], settings)
        else:
            targets = linear_targets(target, settings)
            self._trainer = LinearTrainer(fold.X[fold.train], targets, settings, run)

    def move_to(self, C: float) -> None:
        if trainer := self._trainer:
            path = trainer.path(np.array([strength_of(C, trainer.settings)]), self._model)
            self._model = trainer.model_at(path, 0)
            self.is_converged = all(each.converged for each in path.certificates[0])

    def outputs(self) -> Outputs:
        return Outputs(self._model.scores(self._X_test), self._model.task, self._is_trained)


def _one_class_model(is_trained: Any, n_features: int, settings: LinearSettings) -> LinearModel:
    if len(is_trained) == 2:
        return LinearModel("binary", np.zeros((1, n_features)), 2.0 * is_trained[1:] - 1)
    coef, intercept = np.zeros((len(is_trained), n_features)), np.where(is_trained, 0, HOPELESS)
    return LinearModel("softmax" if settings.loss == "logistic" else "one-vs-all", coef, intercept)


class LinearPath:
    def __init__(
        self, folds: Sequence[Fold], target: Target, settings: LinearSettings, run: Run
    ) -> None:
        self._fits = [_FoldFit(fold, target, settings, run) for fold in folds]

    @property
    def is_converged(self) -> bool:
        return all(fit.is_converged for fit in self._fits)

    @np.errstate(all="ignore")
    def move_to(self, C: float) -> bool:
        for fit in self._fits:
            fit.move_to(C)
        return True

    def held_out(self) -> Iterator[Outputs]:
        return (fit.outputs() for fit in self._fits)
