"""Training of the landmark models on shards."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from widemargin.models.landmark_basis import Basis
from widemargin.native.arrays import Floats, Indices
from widemargin.native.blas import single_threaded_blas
from widemargin.native.memory import cache_bytes
from widemargin.rows.design import Roughness
from widemargin.rows.sampling import weighted_sample
from widemargin.shards.risk import Outline, Pair, SummedRisk
from widemargin.shards.rows import Piece, ShardedRows, stacked
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.problem import Problem
from widemargin.training.landmarks import design
from widemargin.training.landmarks.choice import FeatureFit, basis_of, drawn_landmarks
from widemargin.training.landmarks.design import LandmarkDesign, LandmarkRisk
from widemargin.training.landmarks.precision import Precision
from widemargin.training.landmarks.preconditioner import SampledInverse
from widemargin.training.landmarks.settings import LandmarkSettings
from widemargin.training.landmarks.trainer import LandmarkTrainer
from widemargin.training.linear import LinearTrainer
from widemargin.training.linear_targets import Response
from widemargin.training.sharded import Features, ShardedTrainer, digest

# The rows for a preconditioner meet on one machine, so their number is bounded.
_MOST_SAMPLED_FOR_A_LANDMARK = 100


def _design(X: Any, basis: Basis, precision: Precision, row_bytes: float) -> LandmarkDesign:
    return LandmarkDesign(X, basis, precision, row_bytes * X.shape[0], 1)


def _curved_sample(risk: LandmarkRisk, coef: Floats, output: int, share: float) -> Any:
    curvatures = risk.terms(coef).curvatures[output]
    size = share * np.count_nonzero(risk.weights)
    rows, weights = design.weighted_sample(curvatures, max(size, 1.0))
    return risk.design.X[rows], weights


def _sample_gram(samples: list[Any], basis: Basis, dtype: type) -> Floats:
    parts, weights = zip(*samples, strict=True)
    X = stacked(parts)
    with single_threaded_blas():
        return design.feature_gram(
            lambda rows: basis.similarities(X[rows], dtype),
            np.concatenate(weights),
            basis,
            dtype,
            None,
        )


class _SampledRisk(SummedRisk):
    """Its Hessian is a sample's, for a preconditioner. Those rows travel, as they are smaller."""

    gram_of: Callable[[list[Any]], Floats]
    share: float

    def _pairs_to_foresee(self) -> list[Pair]:
        return []

    def hessian(
        self, coef: Floats, outputs: Pair, columns: Indices | None, rough: Roughness
    ) -> Floats:
        ask = partial(_curved_sample, coef=coef, output=outputs[0], share=self.share)
        return self.risks.gather(ask, self.gram_of)

    def hessian_nanoseconds(self, n_columns: int) -> float:
        return self.outline.gram_nanoseconds + self.pass_nanoseconds


class _FeatureTrainer(ShardedTrainer):
    def __init__(self, owner: "_Trainer", precision: Precision) -> None:
        rows, basis, n_rows = owner.rows, owner.basis, owner.n_rows
        room = cache_bytes(owner.settings.cache_size) if rows.shards.is_held else 0
        product = n_rows * basis.size * basis.entry_nanoseconds(precision.rough)
        # A step on shards costs more than its products, so a better preconditioner pays.
        size = design.sample_size(
            basis, precision.rough, 2 * product + rows.shards.call_nanoseconds
        )
        size = min(size, n_rows, _MOST_SAMPLED_FOR_A_LANDMARK * basis.size)
        self._share = size / n_rows
        self._gram_of = partial(_sample_gram, basis=basis, dtype=precision.rough)
        gram = size * design.gram_row_nanoseconds(basis, precision.rough)
        design_of = partial(_design, basis=basis, precision=precision, row_bytes=room / n_rows)
        features = Features(
            Outline(n_rows, basis.size, product, gram), design_of, None, LandmarkRisk
        )
        super().__init__(rows, owner.targets, owner.settings.linear, owner.run, features)

    def _summed(self, risks: Any, target: Response, weight: float) -> SummedRisk:
        risk = _SampledRisk(risks, self._features.outline, target.loss, weight)
        risk.gram_of, risk.share = self._gram_of, self._share
        return risk

    def problem(self, target: Response, alone_on_thread: bool = False) -> Problem:
        return replace(super().problem(target), preconditioner=SampledInverse(self.penalty))


def _thinned(piece: Piece, share: float) -> Piece:
    assert piece.y is not None
    rows = weighted_sample(np.ones(len(piece.weights)), share * len(piece.weights))[0]
    return piece._replace(X=piece.X[rows], y=piece.y[rows], weights=piece.weights[rows])


class _Trainer(LandmarkTrainer):
    @property
    def rows(self) -> ShardedRows:
        return self._X

    @property
    def n_rows(self) -> int:
        return self.rows.survey.n_used

    def _linear_trainer(self, precision: Precision) -> LinearTrainer:
        return _FeatureTrainer(self, precision)

    def _rarest_count(self) -> int:
        counts = self.rows.survey.class_counts
        return self.n_rows if counts is None else int(counts[counts > 0].min())

    def _sampled(self, share: float, settings: LandmarkSettings, run: Run) -> Any:
        if not self.rows.shards.is_held:  # a pass over a sample would still read every row
            return None
        thinned = ShardedRows.of(self.rows.shards.mapped(partial(_thinned, share=share)))
        return _Trainer(*digest(thinned, settings.linear), self.features, settings, run)


@np.errstate(all="ignore")
def sharded_features(
    rows: ShardedRows, settings: LandmarkSettings, n_jobs: int | None
) -> FeatureFit:
    """Choose the landmarks that the same rows in memory would give."""
    moments = None if settings.of_kernel.has_given_kernel else rows.survey.columns
    if settings.landmarks is not None:
        return basis_of(settings.landmarks, None, moments, settings, n_jobs)
    drawn = drawn_landmarks(rows.take, rows.survey.n_used, settings)
    return basis_of(*drawn, moments, settings, n_jobs)


def sharded_landmark_trainer(
    rows: ShardedRows, settings: LandmarkSettings, run: Run
) -> LandmarkTrainer:
    rows, targets = digest(rows, settings.linear)
    return _Trainer(rows, targets, sharded_features(rows, settings, run.n_jobs), settings, run)
