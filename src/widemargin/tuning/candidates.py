"""What the automatic search asks of each kind of model that it chooses among."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from widemargin.models.kernel_model import Calibration
from widemargin.native.arrays import Floats
from widemargin.rows.matrix import Matrix
from widemargin.solvers.driver import Run
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.search import Path, Space

# The width of a regression's tube, as a share of the target's standard deviation.
TUBE = 0.05


class Candidate(Protocol):
    """Times are of two recent cores; they shape the plan, so must not come from a clock."""

    @property
    def name(self) -> str: ...

    @property
    def needs_calibration(self) -> bool: ...

    def fit_seconds(self, n_rows: float) -> float:
        """Estimate one cold fit."""

    def search_seconds(self, n_rows: float) -> float:
        """Estimate the whole search on one fold that trains on so many rows."""

    def space(self, folds: Sequence[Fold], target: Target) -> Space: ...

    def path(self, folds: Sequence[Fold], target: Target, gamma: float, run: Run) -> Path:
        """Return a path of the very model that `train` fits."""

    def parameters(self, C: float, gamma: float) -> dict[str, Any]:
        """Return a point of the search as the model's own estimator would be given it."""

    def settings_at(self, C: float, gamma: float) -> Any:
        """Return a point of the search as the model's trainer is given it."""

    def train(self, X: Matrix, target: Target, C: float, gamma: float, run: Run) -> Any: ...

    def calibrated(self, fit: Any, calibration: Calibration) -> Any: ...


def usual_weights(X: Matrix, target: Target) -> Floats:
    """Return the weights without the rows of wild values, which would misplace a search."""
    if not isinstance(X, np.ndarray):
        return target.weights
    # No value that has had its part in a column's deviation lies further out than this.
    is_usual = abs(X).max(axis=1) <= np.sqrt(len(X))
    return target.weights * is_usual if 2 * is_usual.sum() > len(X) else target.weights


def task_of(target: Target, of_many_classes: str) -> str:
    if target.classes is None:
        return "regression"
    return "binary" if len(target.classes) == 2 else of_many_classes
