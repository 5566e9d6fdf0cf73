"""The kernel models that the automatic search chooses among."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from widemargin.models.kernel_model import Calibration
from widemargin.rows.matrix import Matrix
from widemargin.solvers.driver import Run
from widemargin.training import svm
from widemargin.training.landmarks.settings import LandmarkSettings
from widemargin.training.landmarks.trainer import LandmarkFit, classifier_trainer, regressor_trainer
from widemargin.training.svm_settings import SvmSettings
from widemargin.training.training_kernel import TrainingKernel
from widemargin.tuning.candidates import TUBE, task_of, usual_weights
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.foldwise_path import Fitter, FoldwisePath
from widemargin.tuning.search import NO_GAMMA, Path, Space
from widemargin.tuning.svm_path import SvmPath
from widemargin.tuning.svm_space import Grids, at_gamma, has_open_gamma, svm_space
from widemargin.tuning.wishes import Wishes

# Past this, a score for each pair of classes takes too much memory.
MOST_PAIRED_CLASSES = 120
_LANDMARK_RANGE = 100, 3000
# More would raise every point's score about alike, and the search's time with it.
_SEARCHED_LANDMARKS = 500
# The search's fits stop this many tolerances short, which moves no score by more than its noise.
_SEARCH_SLACK = 20
_MOST_STACKED_NUMBERS = 400_000


def _pinned(value: float | None) -> list[float] | None:
    return None if value is None else [value]


def _stacked(folds: Sequence[Fold], target: Target) -> tuple[Sequence[Fold], Target]:
    """Lay small folds' own features end to end, so that the solver takes them as one batch."""
    n_rows, width = len(target.values), max(fold.X.shape[1] for fold in folds)
    is_alike = all(isinstance(fold.X, np.ndarray) and fold.X.shape[1] == width for fold in folds)
    is_shared = all(fold.X is folds[0].X for fold in folds)
    n_numbers = len(folds) * n_rows * (width + target.n_classes)
    if is_shared or not is_alike or n_numbers > _MOST_STACKED_NUMBERS:
        return folds, target
    X = np.concatenate([fold.X for fold in folds])
    moved = [Fold(X, x.train + k * n_rows, x.test + k * n_rows) for k, x in enumerate(folds)]
    return moved, target.take(np.tile(np.arange(n_rows), len(folds)))


@dataclass(frozen=True)
class Svm:
    settings: SvmSettings
    wishes: Wishes
    entry_nanoseconds: float
    n_classes: int
    name = "svm"
    needs_calibration = True

    @classmethod
    def of(cls, X: Matrix, target: Target, wishes: Wishes) -> "Svm":
        given = {"kernel": wishes.kernel or "rbf", "class_weight": wishes.class_weight}
        if wishes.kernel == "poly":
            given |= {"degree": wishes.degree or 3, "coef0": 1.0}
        if target.classes is None:
            unit = target.deviation()
            given |= {"epsilon": TUBE * unit, "tol": 1e-3 * max(1.0, unit)}
        if target.n_classes > MOST_PAIRED_CLASSES:
            given["multiclass"] = "ovr"
        settings = SvmSettings.checked("SVR" if target.classes is None else "SVC", given)
        rows = X[:: X.shape[0] // 200 + 1]
        gram = TrainingKernel(rows, np.ones(rows.shape[0]), settings, 1).gram_in(np.float32)
        return cls(settings, wishes, gram.entry_nanoseconds, target.n_classes)

    def fit_seconds(self, n_rows: float) -> float:
        whole, size = 1e-9 * n_rows**2 * (1 + 0.5 * self.entry_nanoseconds), self.n_classes
        if self.settings.multiclass == "ovr":
            return whole * size / 4
        return whole + 4e-6 * size * size + 1e-7 * n_rows * size

    @property
    def n_points(self) -> int:
        """About how many the search tries."""
        n_paths = 5 if self.wishes.gamma is None and has_open_gamma(self.settings) else 1
        return n_paths * (5 if self.wishes.C is None else 1)

    @property
    def grids(self) -> Grids:
        return Grids(_pinned(self.wishes.C), _pinned(self.wishes.gamma))

    def search_seconds(self, n_rows: float) -> float:
        # Few rows lie inside a regression's tube, so its larger Cs are dearer.
        difficulty = 2.5 if self.settings.machine == "SVR" else 1
        return difficulty * self.n_points * self.fit_seconds(n_rows)

    def space(self, folds: Sequence[Fold], target: Target) -> Space:
        rough = replace(self.settings, tol=_SEARCH_SLACK * self.settings.tol)
        folds, target = _stacked(folds, target)
        return svm_space(folds, target, rough, self.grids, usual_weights(folds[0].X, target))

    def path(self, folds: Sequence[Fold], target: Target, gamma: float, run: Run) -> Path:
        return SvmPath(*_stacked(folds, target), at_gamma(self.settings, gamma), None, run)

    def parameters(self, C: float, gamma: float) -> dict[str, Any]:
        names = ["degree", "coef0"] * (self.settings.kernel == "poly")
        names += ["multiclass"] * (self.settings.multiclass == "ovr")
        names += ["epsilon"] * (self.settings.machine == "SVR")
        found = {"C": C} if gamma == NO_GAMMA else {"C": C, "gamma": gamma}
        rest = {name: getattr(self.settings, name) for name in names}
        return {"kernel": self.settings.kernel} | found | rest

    def settings_at(self, C: float, gamma: float) -> SvmSettings:
        return at_gamma(replace(self.settings, C=C), gamma)

    def train(self, X: Matrix, target: Target, C: float, gamma: float, run: Run) -> svm.SvmFit:
        settings = self.settings_at(C, gamma)
        if target.classes is None:
            return svm.train_function(X, target.values, target.weights, settings, run)
        return svm.train_classifier(X, target.values, target.classes, target.weights, settings, run)

    def calibrated(self, fit: svm.SvmFit, calibration: Calibration) -> svm.SvmFit:
        return replace(fit, model=replace(fit.model, calibration=calibration))


def _landmark_fitter(settings: LandmarkSettings, X: Matrix, target: Target, run: Run) -> Fitter:
    if target.classes is None:
        trainer = regressor_trainer(X, target.values, target.weights, settings, run)
    else:
        trainer = classifier_trainer(
            X, target.values, target.classes, target.weights, settings, run
        )
    return lambda C, start: trainer.fit(start, C)


@dataclass(frozen=True)
class Landmarks:
    """Stands in for an `exact` machine that would take too long."""

    exact: Svm
    n_landmarks: int
    loss: str
    nanoseconds: float  # of a fit, for each row and landmark
    name = "landmarks"
    needs_calibration = True

    @classmethod
    def instead_of(cls, exact: Svm, target: Target, seconds: float) -> "Landmarks":
        """Take as many landmarks as can be fitted in `seconds`."""
        n_rows, n_classes = len(target.values), target.n_classes
        nanoseconds = 11 * (n_classes if n_classes > 2 else 1) + 4 * exact.entry_nanoseconds
        count = np.clip(round(1e9 * seconds / (n_rows * nanoseconds), -2), *_LANDMARK_RANGE)
        loss = "squared_hinge" if n_classes else "squared"
        return cls(exact, min(int(count), n_rows), loss, nanoseconds)

    @property
    def smaller(self) -> "Landmarks":
        return replace(self, n_landmarks=min(self.n_landmarks, _SEARCHED_LANDMARKS))

    def fit_seconds(self, n_rows: float) -> float:
        count = min(self.n_landmarks, n_rows)
        return 1e-9 * count * self.nanoseconds * (n_rows + 2 * count)

    def search_seconds(self, n_rows: float) -> float:
        return self.exact.n_points * self.smaller.fit_seconds(n_rows)

    def _settings(self, gamma: float) -> LandmarkSettings:
        given = vars(at_gamma(self.exact.settings, gamma))
        shared = {
            name: given[name] for name in ("kernel", "degree", "gamma", "coef0", "class_weight")
        }
        seed = self.exact.wishes.seed
        return LandmarkSettings(
            self.loss, n_landmarks=self.n_landmarks, random_state=seed, **shared
        )

    def space(self, folds: Sequence[Fold], target: Target) -> Space:
        path_at, exact = partial(self.smaller.path, folds, target), self.exact
        X = folds[0].X
        return exact.grids.space(path_at, X, usual_weights(X, target), exact.settings, unit=1.0)

    def path(self, folds: Sequence[Fold], target: Target, gamma: float, run: Run) -> Path:
        prepare = partial(_landmark_fitter, self._settings(gamma))
        return FoldwisePath(folds, target, prepare, task_of(target, "one-vs-all"), run)

    def parameters(self, C: float, gamma: float) -> dict[str, Any]:
        found = self.exact.parameters(C, gamma)
        found = {name: found[name] for name in found if name not in ("epsilon", "multiclass")}
        return found | {"loss": self.loss, "n_landmarks": self.n_landmarks}

    def settings_at(self, C: float, gamma: float) -> LandmarkSettings:
        return replace(self._settings(gamma), C=C)

    def train(self, X: Matrix, target: Target, C: float, gamma: float, run: Run) -> LandmarkFit:
        return _landmark_fitter(self._settings(gamma), X, target, run)(C, None)

    def calibrated(self, fit: Any, calibration: Calibration) -> Any:
        return self.exact.calibrated(fit, calibration)
