"""Where to look for a kernel machine's C and gamma, judging by the data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from widemargin.kernels.jobs import ROW_PADDING, Jobs
from widemargin.native.arrays import Floats
from widemargin.rows.moments import column_moments
from widemargin.solvers.driver import Run
from widemargin.training.svm_settings import SvmSettings
from widemargin.training.training_kernel import TrainingKernel
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.search import STEP, Axis, Space
from widemargin.tuning.svm_path import SvmPath

_SAMPLED_ROWS = 256
# The first gammas to try, in steps from the natural one.
_OPENING_STEPS = (1, 0, -1, -2)


def has_gamma(settings: SvmSettings) -> bool:
    return settings.kernel in ("rbf", "poly", "sigmoid")


def with_gamma(settings: SvmSettings, gamma: float) -> SvmSettings:
    return replace(settings, gamma=gamma)


def natural_gamma(X: Any, weights: Floats, settings: SvmSettings) -> float:
    """Return the gamma that makes the kernel's argument about 1 for a typical pair of rows."""
    moments = column_moments(X, weights)
    if settings.standardize:
        moments = moments.standardised()
    size = moments.variance.sum()
    if settings.kernel != "rbf":
        size += np.square(moments.mean).sum()
    return float(1 / size) if 0 < size < np.inf else 1.0


def _sample(X: Any, weights: Floats, settings: SvmSettings) -> tuple[Floats, Floats]:
    """Return the kernel matrix of a few rows, and their shares of the weight."""
    rows = weights.nonzero()[0]
    rows = rows[:: -(-len(rows) // _SAMPLED_ROWS)]
    size = len(rows)
    matrix = np.empty((size, -(-size // ROW_PADDING) * ROW_PADDING))
    gram = TrainingKernel(X, weights, settings, n_jobs=1).gram_in(np.float64)
    gram.fill(Jobs(np.array([[0, size, 0, size, 0]]), rows, rows), matrix.reshape(-1))
    return matrix[:, :size], weights[rows] / weights[rows].sum()


def _scouting_steps(X: Any, weights: Floats, settings: SvmSettings) -> range:
    """Return the steps to some far narrower kernels, in which a row still sees its neighbour.

    In few dimensions a fine pattern, such as a spiral, gives no hint of itself to a wide kernel.
    """
    matrix, shares = _sample(X, weights, settings)
    nearest = np.where(matrix < 1 - 1e-9, matrix, 0).max(axis=1)
    typical = np.quantile(nearest, 0.5, weights=shares, method="inverted_cdf")
    if not (np.allclose(matrix.diagonal(), 1) and typical > 0):
        return range(0)
    return range(3, min(int(-np.log(-2 * np.log(typical)) / np.log(STEP)), 7) + 1, 2)


def natural_C(X: Any, target: Target, settings: SvmSettings) -> float:
    """Return the C at which one row can move its own score by about the target's spread."""
    matrix, shares = _sample(X, target.weights, settings)
    # The rows' mean squared distance from their centre, as the kernel sees them.
    spread = shares @ matrix.diagonal() - shares @ matrix @ shares
    unit = target.deviation() if target.classes is None else 1.0
    # Weights multiply C. Small counts are left alone, to search just as their copies would.
    typical_weight = target.weights[target.weights > 0].mean()
    unit /= 1.0 if 1 / 8 < typical_weight < 8 else typical_weight
    # A power of 2 is easy to read, and hides the luck of the sample.
    return float(2 ** np.round(np.log2(unit / spread if spread > 1e-200 else unit)))


def _path_at(
    folds: Sequence[Fold], target: Target, settings: SvmSettings, gamma: float, run: Run
) -> SvmPath:
    return SvmPath(folds, target, with_gamma(settings, gamma), run)


def svm_space(
    folds: Sequence[Fold],
    target: Target,
    settings: SvmSettings,
    Cs: Sequence[float] | None,
    gammas: Sequence[float] | None,
) -> Space:
    """Lay out the search; a grid that is None comes from the data."""
    X = folds[0].X
    if gammas is None and has_gamma(settings):
        centre = natural_gamma(X, target.weights, settings)
        scouts = _scouting_steps(X, target.weights, with_gamma(settings, centre))
        gamma_axis = Axis.around(centre)
        first = [centre * STEP**k for k in (*scouts, *_OPENING_STEPS)]
    else:
        gamma_axis = Axis.fixed([0.0] if gammas is None else gammas)
        # Long paths go first, to keep the workers evenly loaded: those of the larger gammas.
        first = gamma_axis.values[::-1].tolist()
    if Cs is None:
        starts = [natural_C(X, target, with_gamma(settings, gamma)) for gamma in first]
        C_axis = Axis.around(starts[0])
    else:
        C_axis, starts = Axis.fixed(Cs), [1.0] * len(first)
    path_at = partial(_path_at, folds, target, settings)
    return Space(path_at, C_axis, gamma_axis, list(zip(first, starts, strict=True)))
