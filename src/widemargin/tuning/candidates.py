"""The kinds of model that the automatic search chooses among, behind one interface."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from widemargin.models.kernel_model import Calibration
from widemargin.models.linear_model import HOPELESS
from widemargin.rows.matrix import Matrix
from widemargin.rows.moments import column_moments
from widemargin.solvers.driver import Run
from widemargin.training import svm
from widemargin.training.linear import LinearFit, LinearTrainer
from widemargin.training.linear_settings import LinearSettings
from widemargin.training.svm_settings import SvmSettings
from widemargin.training.training_kernel import TrainingKernel
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.linear_path import LinearPath, linear_targets, strength_of
from widemargin.tuning.search import NO_GAMMA, Axis, Path, Space
from widemargin.tuning.svm_space import at_gamma, has_open_gamma, svm_space
from widemargin.tuning.wishes import Wishes

# The width of a regression's tube, as a share of the target's standard deviation.
_TUBE = 0.05
_L1_RATIOS = {"lasso": 1.0, "elastic-net": 0.5}


class Candidate(Protocol):
    """Times are of two cores of 2024; they shape the plan, so must not come from a clock."""

    @property
    def name(self) -> str: ...

    @property
    def needs_calibration(self) -> bool: ...

    def fit_seconds(self, n_rows: float) -> float:
        """Estimate one cold fit."""

    def search_seconds(self, n_rows: float) -> float:
        """Estimate the whole search on one fold that trains on so many rows."""

    def space(self, folds: Sequence[Fold], target: Target) -> Space: ...

    def parameters(self, C: float, gamma: float) -> dict[str, Any]:
        """Return a point of the search as the model's own estimator would be given it."""

    def train(self, X: Matrix, target: Target, C: float, gamma: float, run: Run) -> Any: ...

    def calibrated(self, fit: Any, calibration: Calibration) -> Any: ...


def _pinned(value: float | None) -> list[float] | None:
    return None if value is None else [value]


@dataclass(frozen=True)
class Svm:
    settings: SvmSettings
    wishes: Wishes
    entry_nanoseconds: float
    name = "svm"
    needs_calibration = True

    @classmethod
    def of(cls, X: Matrix, target: Target, wishes: Wishes) -> "Svm":
        given = {"kernel": wishes.kernel or "rbf", "class_weight": wishes.class_weight}
        if wishes.kernel == "poly":
            given |= {"degree": wishes.degree or 3, "coef0": 1.0}
        if target.classes is None:
            unit = target.deviation()
            given |= {"epsilon": _TUBE * unit, "tol": 1e-3 * max(1.0, unit)}
        settings = SvmSettings.checked("SVR" if target.classes is None else "SVC", given)
        rows = X[:: X.shape[0] // 200 + 1]
        gram = TrainingKernel(rows, np.ones(rows.shape[0]), settings, 1).gram_in(np.float32)
        return cls(settings, wishes, gram.entry_nanoseconds)

    def fit_seconds(self, n_rows: float) -> float:
        return 1e-9 * n_rows**2 * (1 + 0.5 * self.entry_nanoseconds)

    def search_seconds(self, n_rows: float) -> float:
        n_paths = 5 if self.wishes.gamma is None and has_open_gamma(self.settings) else 1
        return n_paths * (5 if self.wishes.C is None else 1) * self.fit_seconds(n_rows)

    def space(self, folds: Sequence[Fold], target: Target) -> Space:
        Cs, gammas = _pinned(self.wishes.C), _pinned(self.wishes.gamma)
        return svm_space(folds, target, self.settings, Cs, gammas)

    def parameters(self, C: float, gamma: float) -> dict[str, Any]:
        names = ["degree", "coef0"] * (self.settings.kernel == "poly")
        names += ["epsilon"] * (self.settings.machine == "SVR")
        found = {"C": C} if gamma == NO_GAMMA else {"C": C, "gamma": gamma}
        rest = {name: getattr(self.settings, name) for name in names}
        return {"kernel": self.settings.kernel} | found | rest

    def train(self, X: Matrix, target: Target, C: float, gamma: float, run: Run) -> svm.SvmFit:
        settings = at_gamma(replace(self.settings, C=C), gamma)
        if target.classes is None:
            return svm.train_function(X, target.values, target.weights, settings, run)
        return svm.train_classifier(X, target.values, target.classes, target.weights, settings, run)

    def calibrated(self, fit: svm.SvmFit, calibration: Calibration) -> svm.SvmFit:
        return replace(fit, model=replace(fit.model, calibration=calibration))


def _linear_path(
    folds: Sequence[Fold], target: Target, settings: LinearSettings, gamma: float, run: Run
) -> Path:
    return LinearPath(folds, target, settings, run)


def _zeroing_alpha(X: Matrix, target: Target) -> float:
    """Return the least L1 penalty, on the mean loss, at which no feature is used."""
    shares = target.weights / target.weights.sum()
    columns = target.values[:, None]
    if target.classes is not None:
        columns = columns == np.arange(len(target.classes))
    return float(np.abs(X.T @ ((columns - shares @ columns) * shares[:, None])).max()) or 1.0


@dataclass(frozen=True)
class Linear:
    name: str
    settings: LinearSettings
    wishes: Wishes
    row_products: float  # the multiplications that score one row

    @classmethod
    def of(cls, name: str, X: Matrix, target: Target, wishes: Wishes) -> "Linear":
        classifies = target.classes is not None
        if name == "logistic":
            settings = LinearSettings("logistic")
        elif name == "linear-svm" and classifies:
            settings = LinearSettings("squared_hinge")
        elif name == "linear-svm":
            settings = LinearSettings("epsilon_insensitive", epsilon=_TUBE * target.deviation())
        elif name == "ridge":
            settings = LinearSettings("squared_error", convention="ridge")
        else:
            loss: Any = "logistic" if classifies else "squared_error"
            settings = LinearSettings(loss, convention="lasso", l1_ratio=_L1_RATIOS[name])
        n_classes = 0 if target.classes is None else len(target.classes)
        row_products = X.size / X.shape[0] * (n_classes if n_classes > 2 else 1)
        return cls(name, replace(settings, class_weight=wishes.class_weight), wishes, row_products)

    @property
    def _pin(self) -> float | None:
        return self.wishes.C if self.wishes.alpha is None else 1 / self.wishes.alpha

    @property
    def needs_calibration(self) -> bool:
        """A logistic model that is pinned in full is left as it was asked for."""
        return self.settings.loss != "logistic" or self._pin is None

    def fit_seconds(self, n_rows: float) -> float:
        return 1e-9 * n_rows * (200 + 20 * self.row_products)

    def search_seconds(self, n_rows: float) -> float:
        return (5 if self._pin is None else 1) * self.fit_seconds(n_rows)

    def space(self, folds: Sequence[Fold], target: Target) -> Space:
        X, settings = folds[0].X, self.settings
        if self._pin is not None:
            Cs = Axis.fixed([self._pin])
        elif settings.l1_ratio:
            # Features enter fast, so the steps are short; the start is four below the centre.
            Cs = Axis.around(64 * settings.l1_ratio / _zeroing_alpha(X, target), step=2.0)
        else:
            spread = column_moments(X, target.weights).variance.sum() * target.weights.mean()
            unit = target.deviation() if settings.loss == "epsilon_insensitive" else 1.0
            Cs = Axis.around(2.0 ** round(np.log2(4 * unit / (spread or 1.0))))
        start = float(np.median(Cs.values)) / 16
        path_at = partial(_linear_path, folds, target, settings)
        return Space(path_at, Cs, Axis.fixed([NO_GAMMA]), [(NO_GAMMA, start)])

    def parameters(self, C: float, gamma: float) -> dict[str, Any]:
        settings, degree = self.settings, self.wishes.feature_degree
        found = {"C": C} if settings.convention == "C" else {"alpha": self.wishes.alpha or 1 / C}
        found |= {"l1_ratio": settings.l1_ratio} if self.name == "elastic-net" else {}
        found |= {"epsilon": settings.epsilon} if settings.epsilon else {}
        return found | ({"degree": degree} if degree > 1 else {})

    @np.errstate(all="ignore")
    def train(self, X: Matrix, target: Target, C: float, gamma: float, run: Run) -> LinearFit:
        settings = replace(self.settings, strength=strength_of(C, self.settings))
        return LinearTrainer(X, linear_targets(target, settings), settings, run).fit()

    def calibrated(self, fit: LinearFit, calibration: Calibration) -> LinearFit:
        """Fold the curves into the coefficients, whose scores are then log odds."""
        model, slope = fit.model, calibration.slope
        coef, intercept = model.coef * slope[:, None], model.intercept * slope + calibration.offset
        intercept = np.where(model.intercept > HOPELESS, intercept, HOPELESS)
        return replace(fit, model=replace(model, coef=coef, intercept=intercept, is_logistic=True))


def candidate(name: str, X: Matrix, target: Target, wishes: Wishes) -> Candidate:
    if name == "svm":
        return Svm.of(X, target, wishes)
    return Linear.of(name, X, target, wishes)
