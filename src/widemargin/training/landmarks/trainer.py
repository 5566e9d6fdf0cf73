"""Training of the landmark models: the linear trainer, on the landmarks' features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from widemargin.kernels.given import count_rows, take_rows
from widemargin.models.landmark_model import LandmarkModel
from widemargin.models.linear_model import HOPELESS, LinearModel
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.blas import single_threaded_blas
from widemargin.native.memory import cache_bytes
from widemargin.rows.sampling import weighted_sample
from widemargin.solvers.driver import Certificate, Run
from widemargin.solvers.linear.problem import Problem
from widemargin.training.cautions import Caution
from widemargin.training.landmarks.choice import FeatureFit, Landmarks, fit_features
from widemargin.training.landmarks.design import LandmarkDesign, LandmarkRisk
from widemargin.training.landmarks.precision import Precision, Rounding
from widemargin.training.landmarks.preconditioner import SampledInverse
from widemargin.training.landmarks.settings import LandmarkSettings
from widemargin.training.linear import LinearFit, LinearTrainer
from widemargin.training.linear_targets import Response, Targets, class_targets, value_targets
from widemargin.training.weights import row_weights

# With few rows for each landmark, the features are held; with many, a sample gives the start.
_FEW_FOR_A_LANDMARK, _MANY_FOR_A_LANDMARK, _MANY_FOR_A_CLASS = 8, 80, 400
_SAMPLE_SHARE, _SAMPLE_TOL, _SAMPLE_ITERATIONS = 1 / 8, 1e-2, 8
# A fit that needs more is crawling along corners, for which held features have better methods.
_BLOCKWISE_ITERATIONS = 25


@dataclass(frozen=True)
class LandmarkFit:
    """A model, with what else its fit found."""

    model: LandmarkModel
    landmarks: Landmarks
    certificate: Certificate
    iterations: Indices  # by problem
    history: Floats
    class_weight: Floats
    cautions: list[Caution]


class _BlockwiseTrainer(LinearTrainer):
    def problem(self, target: Response, alone_on_thread: bool = False) -> Problem:
        risk = LandmarkRisk(self.design, target.loss, target.values, target.costs)
        return Problem(risk, self.penalty, target.unit, SampledInverse(self.penalty))


class LandmarkTrainer:
    """Fits of one data set and one basis, for any C."""

    def __init__(
        self, X: Any, targets: Targets, features: FeatureFit, settings: LandmarkSettings, run: Run
    ) -> None:
        self._X, self.targets, self.features = X, targets, features
        self.settings, self.run, self.basis = settings, run, features.basis
        self._trainers: dict[Precision, LinearTrainer] = {}
        self._is_hard = False
        weight = float(targets.each[0].costs.sum())
        self._rounding = Rounding(self.basis, self.n_rows, weight, settings.tol)

    @property
    def n_rows(self) -> int:
        return count_rows(self._X)

    def _can_hold(self, precision: Precision) -> bool:
        n_bytes = self.n_rows * self.basis.size * np.dtype(precision.exact).itemsize
        return n_bytes <= cache_bytes(self.settings.cache_size)

    def _linear_trainer(self, precision: Precision) -> LinearTrainer:
        basis, given = self.basis, (self.targets, self.settings.linear, self.run)
        is_few = self.n_rows <= _FEW_FOR_A_LANDMARK * basis.size or self._rounding.is_small
        if (is_few or self._is_hard) and self._can_hold(precision):
            return LinearTrainer(basis.features(self._X, precision.exact, self.run.n_jobs), *given)
        room = cache_bytes(self.settings.cache_size)
        design = LandmarkDesign(self._X, basis, precision, room, self.run.n_jobs)
        return _BlockwiseTrainer(design, *given)

    def _sampled(
        self, share: float, settings: LandmarkSettings, run: Run
    ) -> "LandmarkTrainer | None":
        """Return the trainer of a share of the rows, if that would be of use."""
        rows = weighted_sample(np.ones(self.n_rows), share * self.n_rows)[0]
        each = [x._replace(values=x.values[rows], costs=x.costs[rows]) for x in self.targets.each]
        targets = replace(self.targets, each=each, weights=self.targets.weights[rows])
        given = take_rows(self._X, rows), targets, self.features, settings, run
        return LandmarkTrainer(*given) if targets.weights.any() else None

    def _rarest_count(self) -> int:
        """Count the rows that have any weight; for classes, those of the rarest."""
        counts = [
            np.bincount((values[costs > 0] * (self.targets.task != "regression")).astype(int) + 1)
            for _, values, costs, *_ in self.targets.each
        ]
        return min(int(each[each > 0].min()) for each in counts)

    def _rough_start(self, C: float) -> LinearModel | None:
        """Return the fit of a sample, if the rows are so many that it will be near."""
        if self.n_rows < _MANY_FOR_A_LANDMARK * self.basis.size or self._rounding.is_small:
            return None
        if self._rarest_count() < _MANY_FOR_A_CLASS:
            return None
        settings = replace(self.settings, tol=_SAMPLE_TOL, max_iter=_SAMPLE_ITERATIONS)
        sampled = self._sampled(_SAMPLE_SHARE, settings, replace(self.run, verbose=False))
        return sampled._fit_features(C, None).model if sampled else None

    def _solved(self, precision: Precision, C: float, start: LinearModel | None) -> LinearFit:
        if precision not in self._trainers:
            self._trainers.clear()  # makes room
            self._trainers[precision] = self._linear_trainer(precision)
        trainer = self._trainers[precision]
        trainer.settings = replace(trainer.settings, strength=C)
        goal, may_hold = trainer.goal, isinstance(trainer, _BlockwiseTrainer) and not self._is_hard
        has_more = goal.max_iter is None or goal.max_iter > _BLOCKWISE_ITERATIONS
        if not (may_hold and has_more and self._can_hold(precision)):
            return trainer.fit(start)
        trainer.goal = replace(goal, max_iter=_BLOCKWISE_ITERATIONS)
        fit, trainer.goal = trainer.fit(start), goal
        if fit.certificate.ending != "max_iter":
            return fit
        self._is_hard = True
        del trainer, self._trainers[precision]  # makes room
        return self._solved(precision, C, fit.model)

    def _fit_features(self, C: float, start: LinearModel | None) -> LinearFit:
        precision = self._rounding.precision(C)
        fit = self._solved(precision, C, start or self._rough_start(C))
        if precision.exact is np.float64 or self._rounding.is_harmless(C, fit):
            return fit
        if fit.certificate.ending in ("max_iter", "max_time"):
            return fit
        return self._solved(precision._replace(exact=np.float64), C, fit.model)

    def _start_from(self, earlier: LandmarkFit | None) -> LinearModel | None:
        """Return an earlier model as weights on the features, if it had the same landmarks."""
        if earlier is None or self.basis.is_given:
            return None
        ours, theirs = self.basis.expansion, earlier.model.expansion
        if ours.kernel != theirs.kernel or ours.vectors.shape != theirs.vectors.shape:
            return None
        if (ours.vectors != theirs.vectors).sum():
            return None
        coef, whitener = theirs.dual_coef, self.basis.whitener
        if whitener is not None and whitener[0, 0] != 0:
            coef = solve_triangular(whitener, coef.T, trans="T", lower=True).T
        return LinearModel(self.targets.task, coef, theirs.intercept)

    def _fit_of(self, fit: LinearFit) -> LandmarkFit:
        linear, targets = fit.model, self.targets
        coef = np.ascontiguousarray(self.basis.whitened(linear.coef, transposed=True))
        expansion = replace(self.basis.expansion, dual_coef=coef, intercept=linear.intercept)
        is_trained = np.ones(len(targets.class_weight), bool)
        if targets.mixing is not None:
            is_trained = linear.intercept > HOPELESS
        task: Any = "one-vs-all" if linear.task == "softmax" else linear.task
        unit = targets.each[0].unit
        model = LandmarkModel(task, expansion, unit, is_trained, None, linear.is_logistic)
        cautions = self.features.cautions + fit.cautions
        found = fit.certificate, fit.iterations, fit.history, fit.class_weight
        return LandmarkFit(model, self.features.landmarks, *found, cautions)

    def fit(self, start: LandmarkFit | None = None, C: float | None = None) -> LandmarkFit:
        """Fit at `C`, or at that of the settings, from `start` if that had the same landmarks."""
        with np.errstate(all="ignore"), single_threaded_blas():
            return self._fit_of(self._fit_features(C or self.settings.C, self._start_from(start)))


def classifier_trainer(
    X: Any,
    labels: Indices,
    classes: Array,
    sample_weight: Any,
    settings: LandmarkSettings,
    run: Run,
) -> LandmarkTrainer:
    """Return the trainer of a classifier of `classes[labels]`."""
    weights = row_weights(sample_weight, len(labels))
    targets = class_targets(labels, classes, weights, settings.linear)
    features = fit_features(X, targets.weights, settings, run.n_jobs)
    return LandmarkTrainer(X, targets, features, settings, run)


def regressor_trainer(
    X: Any, values: Floats, sample_weight: Any, settings: LandmarkSettings, run: Run
) -> LandmarkTrainer:
    weights = row_weights(sample_weight, len(values))
    targets = value_targets(values[:, None], weights, settings.linear)
    features = fit_features(X, weights, settings, run.n_jobs)
    return LandmarkTrainer(X, targets, features, settings, run)
