"""Where to look for a kernel machine's C and gamma, judging by the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from statistics import geometric_mean
from typing import Any

import numpy as np

from widemargin.kernels.base import Kernel, block_of
from widemargin.native.arrays import Floats
from widemargin.solvers.driver import Run
from widemargin.training.svm_settings import SvmSettings
from widemargin.training.training_kernel import TrainingKernel
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.held_matrix import Shelf
from widemargin.tuning.search import NO_GAMMA, STEP, Axis, PathMaker, Space
from widemargin.tuning.svm_path import SvmPath

_SAMPLED_ROWS = 256
# The first gammas to try, in steps from the natural one. The likeliest lead, in case the time
# runs out.
_OPENING_STEPS = (-1, 0, -2, 1)


def _open_gammas(settings: SvmSettings) -> list[str]:
    """Name the kernel's gammas that are the search's to set: those that the user left alone."""
    if settings.has_given_kernel:
        return []
    kernel = settings.kernel_object
    if kernel.has_gamma:
        own = vars(kernel)
        is_set = own.get("sigma") or own["gamma"] not in (vars(type(kernel)())["gamma"], "scale")
        return [] if is_set and isinstance(settings.kernel, Kernel) else ["gamma"]
    given = kernel.get_params()
    unset = [name for name, value in given.items() if name.endswith("__gamma") and value is None]
    return [name for name in unset if given.get(name.removesuffix("gamma") + "sigma") is None]


def has_open_gamma(settings: SvmSettings) -> bool:
    return bool(_open_gammas(settings))


def at_gamma(settings: SvmSettings, gamma: float) -> SvmSettings:
    return settings if gamma == NO_GAMMA else settings.with_gamma(gamma)


class _Sample:
    """A few of the rows, as the kernel sees them."""

    def __init__(self, X: Any, weights: Floats, settings: SvmSettings) -> None:
        rows = weights.nonzero()[0]
        rows = rows[:: -(-len(rows) // _SAMPLED_ROWS)]
        self.shares, self._settings = weights[rows] / weights[rows].sum(), settings
        self._rows, self._kernel = rows, TrainingKernel(X, weights, settings, n_jobs=1)

    def natural_gamma(self) -> float:
        """Return the gamma that makes the kernel's argument about 1 for a typical pair of rows."""
        fitted: Any = self._kernel.kernel
        gammas = [fitted.get_params()[name] for name in _open_gammas(self._settings)]
        return self._kernel.natural_gamma or geometric_mean(gammas)

    def matrix(self, gamma: float) -> Floats:
        kernel = self._kernel.at(at_gamma(self._settings, gamma), n_jobs=1)
        return block_of(kernel.gram_in(np.float64), self._rows, self._rows)


def _scouting_steps(matrix: Floats, shares: Floats) -> range:
    """Return the steps to some far narrower kernels, in which a row still sees its neighbour.

    In few dimensions a fine pattern, such as a spiral, gives no hint of itself to a wide kernel.
    """
    nearest = np.where(matrix < 1 - 1e-9, matrix, 0).max(axis=1)
    typical = np.quantile(nearest, 0.5, weights=shares, method="inverted_cdf")
    if not (np.allclose(matrix.diagonal(), 1) and typical > 0):
        return range(0)
    return range(3, min(int(-np.log(-2 * np.log(typical)) / np.log(STEP)), 7) + 1, 2)


def _natural_C(matrix: Floats, shares: Floats, unit: float) -> float:
    """Return the C at which one row can move its own score by about `unit`."""
    # The rows' mean squared distance from their centre, as the kernel sees them.
    spread = shares @ matrix.diagonal() - shares @ matrix @ shares
    rounding = 1e-13 * np.abs(matrix).max() + 1e-200
    # A power of 2 is easy to read, and hides the luck of the sample.
    return float(2 ** np.round(np.log2(unit / spread if spread > rounding else unit)))


def _path_at(
    folds: Sequence[Fold],
    target: Target,
    settings: SvmSettings,
    shelf: Shelf,
    gamma: float,
    run: Run,
) -> SvmPath:
    if gamma != NO_GAMMA and not settings.has_gamma:
        shelf = Shelf()  # no formula leads from a combination's matrix at one gamma to another's
    return SvmPath(folds, target, at_gamma(settings, gamma), shelf, run)


@dataclass(frozen=True)
class Grids:
    """The values to try; None takes them from the data."""

    Cs: Sequence[float] | None
    gammas: Sequence[float] | None

    def space(
        self, path_at: PathMaker, X: Any, weights: Floats, settings: SvmSettings, unit: float
    ) -> Space:
        """Lay out the search of any model on this kernel. C is in the units of `unit`."""
        sample = cache(partial(_Sample, X, weights, settings))
        if self.gammas is None and has_open_gamma(settings):
            centre = sample().natural_gamma()
            scouts = _scouting_steps(sample().matrix(centre), sample().shares)
            gammas, first = (
                Axis.around(centre),
                [centre * STEP**k for k in (*_OPENING_STEPS, *scouts)],
            )
        else:
            gammas = Axis.fixed([NO_GAMMA] if self.gammas is None else self.gammas)
            # Long paths go first, to keep the workers evenly loaded: those of the larger gammas.
            first = gammas.values[::-1].tolist()
        if self.Cs is not None:
            return Space(path_at, Axis.fixed(self.Cs), gammas, [(gamma, 1.0) for gamma in first])
        # Weights multiply C. Small counts are left alone, to search just as their copies would.
        typical_weight = weights[weights > 0].mean()
        unit /= 1.0 if 1 / 8 < typical_weight < 8 else typical_weight
        starts = [_natural_C(sample().matrix(gamma), sample().shares, unit) for gamma in first]
        return Space(path_at, Axis.around(min(starts)), gammas, [*zip(first, starts, strict=True)])


def svm_space(
    folds: Sequence[Fold], target: Target, settings: SvmSettings, grids: Grids, weights: Floats
) -> Space:
    """The rows that have `weights` show where to look."""
    path_at = partial(_path_at, folds, target, settings, Shelf())
    unit = target.deviation() if target.classes is None else 1.0
    return grids.space(path_at, folds[0].X, weights, settings, unit)
