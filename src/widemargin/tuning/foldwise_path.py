"""A linear or landmark model on all the folds, each moved by itself from one C to the next."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from widemargin.models.linear_model import HOPELESS
from widemargin.native.arrays import Array, Floats
from widemargin.rows.matrix import Matrix
from widemargin.solvers.driver import Run
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.judging import Outputs

# Takes C and the fit to start from, if any. A fit has a `model` and a `certificate`.
Fitter = Callable[[float, Any], Any]


class _FoldFit:
    def __init__(self, fold: Fold, target: Target, prepare: Callable[..., Fitter], run: Run):
        target, self._X_test = target.take(fold.train), fold.X[fold.test]
        self._is_trained = np.empty(0, bool)
        if target.classes is not None:
            self._is_trained = np.bincount(target.values, minlength=len(target.classes)) > 0
        has_one_class = self._is_trained.sum() == 1
        self._fitter = None if has_one_class else prepare(fold.X[fold.train], target, run)
        self.fit: Any = None

    def move_to(self, C: float) -> None:
        self.fit = self._fitter and self._fitter(C, self.fit)

    def outputs(self, task: str, n_jobs: int | None) -> Outputs:
        if self.fit is None:
            scores = np.tile(_only_class_scores(self._is_trained), (self._X_test.shape[0], 1))
        else:
            scores = self.fit.model.scores(self._X_test, n_jobs)
        return Outputs(scores, task, self._is_trained)


def _only_class_scores(is_trained: Array) -> Floats:
    return 2.0 * is_trained[1:] - 1 if len(is_trained) == 2 else np.where(is_trained, 0, HOPELESS)


class FoldwisePath:
    """`prepare` is given a fold's training rows. `task` says what the models' scores are."""

    effort = 0.0

    def __init__(
        self,
        folds: Sequence[Fold],
        target: Target,
        prepare: Callable[[Matrix, Target, Run], Fitter],
        task: str,
        run: Run,
    ) -> None:
        self._folds = [_FoldFit(fold, target, prepare, run) for fold in folds]
        self._task, self._n_jobs = task, run.n_jobs

    @property
    def is_converged(self) -> bool:
        return all(fold.fit is None or fold.fit.certificate.converged for fold in self._folds)

    @np.errstate(all="ignore")
    def move_to(self, C: float) -> bool:
        for fold in self._folds:
            fold.move_to(C)
        return True

    def held_out(self) -> Iterator[Outputs]:
        return (fold.outputs(self._task, self._n_jobs) for fold in self._folds)
