"""Where float32 will do for the similarities. Whitening magnifies its rounding."""

from typing import NamedTuple

import numpy as np

from widemargin.models.landmark_basis import Basis
from widemargin.training.linear import LinearFit

# Up to this many multiply-adds of whitening, float64 costs too little to matter.
_SMALL_JOB = 2e8
# The kernels' estimate of their noise is this many times the errors that were measured.
_PESSIMISM = 8
# The share of the tolerance that rounding may take, and the error that a Hessian may have.
_TOLERANCE_SHARE, _HESSIAN_ERROR = 0.1, 0.03


class Precision(NamedTuple):
    exact: type  # of the scores and the gradient
    rough: type  # of the Hessian


class Rounding:
    """`weight` is the total of the rows' costs."""

    def __init__(self, basis: Basis, n_rows: int, weight: float, tol: float) -> None:
        self._basis, self._allowed = basis, _TOLERANCE_SHARE * tol
        self.is_small = n_rows * basis.size**2 < _SMALL_JOB
        self._noise = np.inf  # the weighted sum of squares of a landmark's errors
        if not (basis.is_given or self.is_small):
            noise = basis.expansion.gram(basis.expansion.vectors, np.float32, 1).noise
            self._noise = weight * float(np.square(noise / _PESSIMISM).mean())
        whitener = basis.whitener
        self._gain = 1.0 if whitener is None else float(np.vdot(whitener, whitener)) / basis.size

    def precision(self, C: float) -> Precision:
        """The errors add to a feature's curvature, of which the penalty gives 1."""
        error = C * self._noise * self._gain
        limits = self._allowed, _HESSIAN_ERROR
        return Precision(*(np.float32 if error <= limit else np.float64 for limit in limits))

    def is_harmless(self, C: float, fit: LinearFit) -> bool:
        """Judge a float32 fit by the errors of its scores, which grow with its coefficients."""
        coef = self._basis.whitened(fit.model.coef, transposed=True)
        harm = C * self._noise * float(np.vdot(coef, coef))
        return harm <= self._allowed * fit.certificate.objective and fit.certificate.converged
