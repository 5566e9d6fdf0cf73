"""The Hessians of a run of working sets: rough far from the optimum, and reused near it."""

import math

import numpy as np

from widemargin.native.arrays import Array, Floats
from widemargin.rows.design import EXACT, Roughness
from widemargin.solvers.linear.coupling import joint_hessian
from widemargin.solvers.linear.newton import sample_size
from widemargin.solvers.linear.risk import Risk

# A dear Hessian is in float32 for the first few steps, while they are far from the optimum.
_MOST_SINGLE_STEPS, _DEAR_NANOSECONDS = 8, 500e3
# These shares are added to the diagonal, which keeps a singular model's minimum finite.
_JITTER, _SINGLE_JITTER = 1e-11, 1e-5


class SetHessians:
    def __init__(self, is_exact: bool) -> None:
        self._is_exact, self._n_single_left = is_exact, _MOST_SINGLE_STEPS
        self._kept: tuple[Array, Floats, Floats] | None = None  # with its variables and point
        self.sample_multiple = 1.0
        self.was_single = False  # its jitter then hid what nearly dependent columns have to give

    def _roughness(self, risk: Risk, size: int, is_far: bool) -> Roughness:
        if self._is_exact or risk.shape[0] > 1:
            return EXACT
        self._n_single_left = self._n_single_left - 1 if is_far else -1
        is_single = self._n_single_left >= 0 and risk.hessian_nanoseconds(size) > _DEAR_NANOSECONDS
        return Roughness(is_single, self.sample_multiple * sample_size(risk, size))

    def at(self, risk: Risk, coef: Floats, chosen: Array, is_far: bool) -> Floats:
        """Return the Hessian of the `chosen` variables, which the caller must not alter."""
        kept, self._kept = self._kept, None
        is_covered = kept is not None and not is_far and not (chosen & ~kept[0]).any()
        if kept is not None and is_covered and not risk.n_fading(kept[2], coef):
            places = np.flatnonzero(chosen[kept[0]])
            return kept[1][np.ix_(places, places)]
        rough = self._roughness(risk, int(np.count_nonzero(chosen)), is_far)
        hessian = joint_hessian(risk, coef, chosen, rough)
        if rough != EXACT and not 0 < hessian.diagonal().min() <= hessian.trace() < math.inf:
            self._is_exact = True  # the sample missed a column, or float32 overflowed
            return self.at(risk, coef, chosen, is_far)
        self.was_single = rough.is_single
        hessian.flat[:: len(hessian) + 1] *= 1 + (_SINGLE_JITTER if rough.is_single else _JITTER)
        if risk.loss.is_gradual and not (self._is_exact or rough.is_single):
            self._kept = chosen, hessian, coef
        return hessian
