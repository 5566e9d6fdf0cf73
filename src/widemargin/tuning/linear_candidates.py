"""The linear models that the automatic search chooses among."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from widemargin.models.kernel_model import Calibration
from widemargin.models.linear_model import HOPELESS
from widemargin.rows.kept_columns import KeptColumns
from widemargin.rows.matrix import Matrix
from widemargin.rows.moments import column_moments
from widemargin.solvers.driver import Run
from widemargin.training.linear import LinearFit, LinearTrainer
from widemargin.training.linear_settings import LinearSettings
from widemargin.training.linear_targets import class_targets, value_targets
from widemargin.tuning.candidates import TUBE, task_of, usual_weights
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.foldwise_path import Fitter, FoldwisePath
from widemargin.tuning.search import NO_GAMMA, Axis, Path, Space
from widemargin.tuning.wishes import Wishes

_L1_RATIOS = {"lasso": 1.0, "elastic-net": 0.5}


def _at(settings: LinearSettings, C: float) -> LinearSettings:
    """The search always climbs towards a weaker penalty, so for it alpha is 1 / C."""
    return replace(settings, strength=C if settings.convention == "C" else 1 / C)


def _fitter(settings: LinearSettings, X: Matrix, target: Target, run: Run) -> Fitter:
    if target.classes is None:
        targets = value_targets(target.values[:, None], target.weights, settings)
    else:
        targets = class_targets(target.values, target.classes, target.weights, settings)
    trainer = LinearTrainer(X, targets, settings, run)

    def fit(C: float, start: LinearFit | None) -> LinearFit:
        trainer.settings = _at(settings, C)
        return trainer.fit(start.model if start else None)

    return fit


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
            settings = LinearSettings("epsilon_insensitive", epsilon=TUBE * target.deviation())
        elif name == "ridge":
            settings = LinearSettings("squared_error", convention="ridge")
        else:
            loss: Any = "logistic" if classifies else "squared_error"
            settings = LinearSettings(loss, convention="lasso", l1_ratio=_L1_RATIOS[name])
        row_products = X.size / X.shape[0] * (target.n_classes if target.n_classes > 2 else 1)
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
        usual = replace(target, weights=usual_weights(X, target))
        if self._pin is not None:
            Cs = Axis.fixed([self._pin])
        elif settings.l1_ratio:
            # Features enter fast, so the steps are short; the start is four below the centre.
            Cs = Axis.around(64 * settings.l1_ratio / _zeroing_alpha(X, usual), step=2.0)
        else:
            spread = column_moments(X, usual.weights).variance.sum() * target.weights.mean()
            unit = target.deviation() if settings.loss == "epsilon_insensitive" else 1.0
            Cs = Axis.around(2.0 ** round(np.log2(4 * unit / (spread or 1.0))))
        start = float(np.median(Cs.values)) / 16
        path_at = partial(self.path, folds, target)
        return Space(path_at, Cs, Axis.fixed([NO_GAMMA]), [(NO_GAMMA, start)])

    def path(self, folds: Sequence[Fold], target: Target, gamma: float, run: Run) -> Path:
        task = task_of(target, "softmax" if self.settings.loss == "logistic" else "one-vs-all")
        # Or each fold's model would hold a coefficient for every one of the empty columns.
        folds = [replace(fold, X=KeptColumns.of(fold.X).narrowed(fold.X)) for fold in folds]
        return FoldwisePath(folds, target, partial(_fitter, self.settings), task, run)

    def parameters(self, C: float, gamma: float) -> dict[str, Any]:
        settings, degree = self.settings, self.wishes.feature_degree
        found = {"C": C} if settings.convention == "C" else {"alpha": self.wishes.alpha or 1 / C}
        found |= {"l1_ratio": settings.l1_ratio} if self.name == "elastic-net" else {}
        found |= {"epsilon": settings.epsilon} if settings.epsilon else {}
        return found | ({"degree": degree} if degree > 1 else {})

    def settings_at(self, C: float, gamma: float) -> LinearSettings:
        return _at(self.settings, C)

    @np.errstate(all="ignore")
    def train(self, X: Matrix, target: Target, C: float, gamma: float, run: Run) -> LinearFit:
        return _fitter(self.settings, X, target, run)(C, None)

    def calibrated(self, fit: LinearFit, calibration: Calibration) -> LinearFit:
        """Fold the curves into the coefficients, whose scores are then log odds."""
        model, slope = fit.model, calibration.slope
        coef, intercept = model.coef * slope[:, None], model.intercept * slope + calibration.offset
        intercept = np.where(model.intercept > HOPELESS, intercept, HOPELESS)
        return replace(fit, model=replace(model, coef=coef, intercept=intercept, is_logistic=True))
