"""A model as LIBLINEAR's file has it, which predicts by LIBLINEAR's rules."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from widemargin.models.classic import ClassicModel, Purpose
from widemargin.models.multiclass import logistic, normalise_odds
from widemargin.native.arrays import Floats, Indices
from widemargin.rows.matrix import Matrix


class SolverType(NamedTuple):
    name: str
    purpose: Purpose
    loss: str
    penalty: str = "l2"


# By the number that -s takes. A primal solver and its dual twin have one objective.
SOLVER_TYPES = {
    0: SolverType("L2R_LR", "classes", "logistic"),
    1: SolverType("L2R_L2LOSS_SVC_DUAL", "classes", "squared_hinge"),
    2: SolverType("L2R_L2LOSS_SVC", "classes", "squared_hinge"),
    3: SolverType("L2R_L1LOSS_SVC_DUAL", "classes", "hinge"),
    4: SolverType("MCSVM_CS", "classes", "crammer_singer"),
    5: SolverType("L1R_L2LOSS_SVC", "classes", "squared_hinge", "l1"),
    6: SolverType("L1R_LR", "classes", "logistic", "l1"),
    7: SolverType("L2R_LR_DUAL", "classes", "logistic"),
    11: SolverType("L2R_L2LOSS_SVR", "regression", "squared_epsilon_insensitive"),
    12: SolverType("L2R_L2LOSS_SVR_DUAL", "regression", "squared_epsilon_insensitive"),
    13: SolverType("L2R_L1LOSS_SVR_DUAL", "regression", "epsilon_insensitive"),
    21: SolverType("ONECLASS_SVM", "novelty", "one_class"),
}
CRAMMER_SINGER, ONE_CLASS = 4, 21


@dataclass(frozen=True)
class LiblinearModel(ClassicModel):
    """The scores are `[x, bias] @ weights - rho`; a negative `bias` stands for none."""

    solver: int
    weights: Floats
    bias: float
    rho: float = 0.0

    @property
    def purpose(self) -> Purpose:
        return SOLVER_TYPES[self.solver].purpose

    @property
    def has_probabilities(self) -> bool:
        return SOLVER_TYPES[self.solver].loss == "logistic"

    @property
    def n_features(self) -> int:
        return len(self.weights) - (self.bias >= 0)

    @property
    def hyperplanes(self) -> tuple[Floats, Floats]:
        """Return each score's weights and intercept. Two classes have one score, even in -s 4."""
        weights = self.weights[:, :1] if len(self.labels) == 2 else self.weights
        return weights[: self.n_features].T, self.bias * weights[self.n_features :].sum(
            0
        ) - self.rho

    def scores(self, X: Matrix, n_jobs: int | None = None) -> Floats:
        weights, intercept = self.hyperplanes
        if X.shape[1] > self.n_features:
            X = X[:, : self.n_features]
        with np.errstate(all="ignore"):
            scores = X @ weights[:, : X.shape[1]].T + intercept
        if not np.isfinite(scores).all():
            raise ValueError("The scores overflow. Check that X is in the training data's units.")
        return scores

    def sorted_scores(self) -> tuple[Indices, Floats]:
        is_by_class = len(self.labels) > 2
        return (self.labels.argsort(), np.ones(1)) if is_by_class else super().sorted_scores()

    def _winners(self, X: Matrix, n_jobs: int | None) -> Indices:
        scores = self.scores(X)
        if len(self.labels) in (0, 2):
            return (scores[:, 0] <= 0).astype(np.int64)
        return scores.argmax(axis=1)

    def label_probabilities(self, X: Matrix, n_jobs: int | None = None) -> Floats:
        if len(self.labels) == 2:
            return logistic(self.scores(X) * [1, -1])
        return normalise_odds(self.scores(X), np.ones(len(self.labels), bool))
