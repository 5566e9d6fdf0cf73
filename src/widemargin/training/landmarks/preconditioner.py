"""Stands in for the Hessian's inverse with that of a sample of the rows.

After Rudi, Carratino and Rosasco (2017), "FALKON: An Optimal Large Scale Kernel Method". Their
sample is the landmarks; here it is drawn by curvature, since under a hinge most rows have none.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import dtrsv

from widemargin.native.arrays import Floats
from widemargin.rows.design import Roughness
from widemargin.solvers.linear.newton import steadied_cholesky
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.risk import Risk

_MOST_BYTES = 400e6
# Nanoseconds: for each unit of the size cubed in a factorisation, and squared in a step.
_FACTOR_COST, _STEP_COST = 0.01, 1.0
# Conjugate-gradient steps that even a fresh sample would need for a direction.
_FRESH_STEPS = 3


class SampledInverse:
    """For one problem. It is made afresh once its age has cost as much as that would."""

    def __init__(self, penalty: ElasticPenalty) -> None:
        self._penalty = penalty
        self._factors: list[Floats] = []
        self._n_steps = self._n_wasted = 0

    def __call__(self, risk: Risk, coef: Floats) -> Callable[[Floats], Floats]:
        size = risk.shape[1]
        making = risk.hessian_nanoseconds(size) + _FACTOR_COST * size**3
        step = risk.product_nanoseconds / 2 + _STEP_COST * len(coef) * size**2
        self._n_wasted += max(0, self._n_steps - 1 - _FRESH_STEPS)
        self._n_steps = 0
        if not self._factors or self._n_wasted * step > len(coef) * making:
            self._factors, self._n_wasted = [], 0
            blocks = (risk.hessian(coef, (k, k), None, Roughness(True)) for k in range(len(coef)))
            if len(coef) * 8 * size**2 > _MOST_BYTES:  # the outputs then share their mean
                mean = sum(blocks, np.zeros((size, size))) / len(coef)
                self._factors = [self._factor(mean, risk)] * len(coef)
            else:
                self._factors = [self._factor(block, risk) for block in blocks]
        return self._solve

    def _factor(self, block: Floats, risk: Risk) -> Floats:
        self._penalty.add_to(block)
        if not self._penalty.has_free_intercept:
            block[-1], block[:, -1] = 0.0, 0.0
        # Where no row has curvature, the line search must find the next corner.
        block[-1, -1] += 1e-10 * risk.total_weight
        return steadied_cholesky(block)

    def _solve(self, residual: Floats) -> Floats:
        self._n_steps += 1
        halves = (dtrsv(L, x, lower=True) for L, x in zip(self._factors, residual, strict=True))
        pairs = zip(self._factors, halves, strict=True)
        return np.array([dtrsv(L, x, lower=True, trans=True) for L, x in pairs])
