"""Training of the landmark models: the linear trainer, on the landmarks' features."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from widemargin.kernels.cached import cache_bytes
from widemargin.kernels.given import count_rows
from widemargin.models.landmark_model import LandmarkModel
from widemargin.models.linear_model import HOPELESS, LinearModel
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.blas import single_threaded_blas
from widemargin.rows.matrix import to_dense
from widemargin.solvers.driver import Certificate, Run
from widemargin.solvers.linear.problem import Problem
from widemargin.training.cautions import Caution
from widemargin.training.landmarks.choice import FeatureFit, Landmarks, fit_features
from widemargin.training.landmarks.design import LandmarkDesign, LandmarkRisk
from widemargin.training.landmarks.preconditioner import SampledInverse
from widemargin.training.landmarks.settings import LandmarkSettings
from widemargin.training.linear import LinearFit, LinearTrainer
from widemargin.training.linear_targets import Target, Targets, class_targets, value_targets
from widemargin.training.weights import row_weights

# Up to this many multiply-adds of whitening, float64 costs too little to matter.
_SMALL_JOB = 2e8
# The share of the tolerance that float32's rounding may take.
_ROUNDING_SHARE = 0.03
_MOST_HELD_BYTES = 1e9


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
    def problem(self, target: Target, alone_on_thread: bool = False) -> Problem:
        risk = LandmarkRisk(self.design, target.loss, target.values, target.costs)
        return Problem(risk, self.penalty, target.unit, SampledInverse(self.penalty))


class LandmarkTrainer:
    """Fits of one data set and one basis, for any C.

    Similarities are in float32 unless its rounding, which whitening magnifies, could matter.
    """

    def __init__(
        self, X: Any, targets: Targets, features: FeatureFit, settings: LandmarkSettings, run: Run
    ) -> None:
        self._X, self.targets, self.features = X, targets, features
        self.settings, self.run, self.basis = settings, run, features.basis
        self._trainers: dict[type, LinearTrainer] = {}
        self._noise = self._rough_noise()

    @property
    def n_rows(self) -> int:
        return count_rows(self._X)

    def _rough_noise(self) -> float:
        """Return the likely error of a float32 similarity, or infinity if it is not to be used."""
        expansion = self.basis.expansion
        if self.basis.is_given or self.n_rows * self.basis.size**2 < _SMALL_JOB:
            return np.inf
        noise = expansion.gram(expansion.vectors, np.float32, 1).noise
        # The kernels' own estimate is a bound for the largest entries, and several times the mean.
        return float(np.sqrt(np.square(noise).mean())) / 4

    def _linear_trainer(self, dtype: type) -> LinearTrainer:
        basis, run, settings = self.basis, self.run, self.settings.linear
        room = cache_bytes(self.settings.cache_size)
        n_bytes = self.n_rows * basis.size * np.dtype(dtype).itemsize
        hold = n_bytes <= min(room, _MOST_HELD_BYTES) and self.n_rows <= 8 * basis.size
        if hold:
            return LinearTrainer(
                basis.features(self._X, dtype, run.n_jobs), self.targets, settings, run
            )
        design = LandmarkDesign(self._X, basis, dtype, room, run.n_jobs)
        return _BlockwiseTrainer(design, self.targets, settings, run)

    def _solved(self, dtype: type, C: float, start: LinearModel | None) -> LinearFit:
        if dtype not in self._trainers:
            self._trainers.clear()  # makes room
            self._trainers[dtype] = self._linear_trainer(dtype)
        trainer = self._trainers[dtype]
        trainer.settings = replace(trainer.settings, strength=C)
        return trainer.fit(start)

    def _fit_features(self, C: float, start: LinearModel | None) -> LinearFit:
        allowed, whitener = _ROUNDING_SHARE * self.settings.tol, self.basis.whitener
        cost = C * float(self.targets.each[0].costs.sum())
        # Rounding is a random feature, of which the fit would make use.
        gain = self.basis.size if whitener is None else float(np.vdot(whitener, whitener))
        if not cost / self.n_rows * self._noise**2 * gain <= allowed:
            return self._solved(np.float64, C, start)
        fit = self._solved(np.float32, C, start)
        # It is also an error in the scores, which grows with the landmarks' coefficients.
        coef = self.basis.whitened(fit.model.coef, transposed=True)
        harm = cost * self._noise**2 * float(np.vdot(coef, coef))
        if harm <= allowed * fit.certificate.objective and fit.certificate.ending != "stall":
            return fit
        self._noise = np.inf
        return fit if self.run.is_out_of_time() else self._solved(np.float64, C, fit.model)

    def _start_from(self, earlier: LandmarkFit | None) -> LinearModel | None:
        """Return an earlier model as weights on the features, if it had the same landmarks."""
        if earlier is None or self.basis.is_given:
            return None
        ours, theirs = self.basis.expansion, earlier.model.expansion
        if ours.kernel != theirs.kernel or ours.vectors.shape != theirs.vectors.shape:
            return None
        if not np.array_equal(to_dense((ours.vectors != theirs.vectors).sum()), 0):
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

    def fits(self, Cs: Iterable[float], start: LandmarkFit | None = None) -> Iterator[LandmarkFit]:
        """Fit each C from the one before. That is fastest from the least to the greatest."""
        model = self._start_from(start)
        for C in Cs:
            with np.errstate(all="ignore"), single_threaded_blas():
                fit = self._fit_features(C, model)
                result, model = self._fit_of(fit), fit.model
            yield result

    def fit(self, start: LandmarkFit | None = None) -> LandmarkFit:
        (fit,) = self.fits([self.settings.C], start)
        return fit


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
