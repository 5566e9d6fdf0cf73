"""The kernel of one fit: its parameters as learnt from the data, and its matrix on those rows."""

from typing import Any

import numpy as np

from widemargin.kernels.computed import ComputedGram, Side
from widemargin.kernels.formulas import Gaussian, Kernel, Linear, Polynomial, Sigmoid
from widemargin.kernels.given import Precomputed, UserFunction, count_rows
from widemargin.kernels.jobs import Gram
from widemargin.kernels.stored import StoredGram
from widemargin.models.expansion import Expansion
from widemargin.native.arrays import Floats, Indices
from widemargin.rows.moments import Moments, Scaling, column_moments
from widemargin.rows.operand import choose_frame
from widemargin.training.cautions import SCALING_ADVICE, Caution, swamping_column
from widemargin.training.svm_settings import SvmSettings


def _built_in_kernel(settings: SvmSettings, moments: Moments) -> Kernel:
    gamma = settings.gamma
    if isinstance(gamma, str):
        variance = moments.overall_variance() if gamma == "scale" else 1.0
        gamma = 1 / (len(moments.mean) * variance) if variance != 0 else 1.0
    match settings.kernel:
        case "linear":
            return Linear()
        case "poly":
            return Polynomial(int(settings.degree), float(gamma), float(settings.coef0))
        case "sigmoid":
            return Sigmoid(float(gamma), float(settings.coef0))
    return Gaussian(float(gamma))


class TrainingKernel:
    kernel: Kernel | Precomputed | UserFunction

    def __init__(self, X: Any, weights: Floats, settings: SvmSettings, n_jobs: int | None) -> None:
        self._X, self._n_jobs = X, n_jobs
        self._gram: Gram | None = None
        self.scaling: Scaling | None = None
        self.cautions: list[Caution] = []
        if settings.has_given_kernel:
            is_function = callable(settings.kernel)
            self.kernel = UserFunction(settings.kernel, X) if is_function else Precomputed()
            matrix = self.kernel.matrix(X)
            if matrix.shape[0] != matrix.shape[1]:
                raise ValueError(
                    f"Precomputed matrix must be a square matrix, but X has shape {matrix.shape}. "
                    "Pass the kernel between all pairs of training rows."
                )
            sizes = np.sqrt(np.abs(matrix.diagonal(), dtype=np.float64))
            self._gram = StoredGram(matrix, 2.0**-51 * sizes * sizes.max(), n_jobs)
            return
        moments = column_moments(X, weights)
        if settings.standardize:
            self.scaling, moments = moments.scaling(), moments.standardised()
        self.kernel = _built_in_kernel(settings, moments)
        if self.kernel.of_distances:
            self.cautions = swamping_column(moments)
        self._frame = choose_frame(X, self.scaling, self.kernel.of_distances)

    def gram_in(self, dtype: type) -> Gram:
        """Return the kernel matrix in `dtype`, or in float64 if its values need that range."""
        if not isinstance(self.kernel, Kernel) or (self._gram and self._gram.dtype is dtype):
            assert self._gram is not None
            return self._gram
        self._gram = None  # frees the other precision first
        side = Side.of(self._X, self._frame, dtype, self._n_jobs)
        gram = ComputedGram(self.kernel, side, side, self._n_jobs)
        if not gram.noise[0] < np.inf:
            if dtype is np.float32:
                return self.gram_in(np.float64)
            raise ValueError(
                "The dual coefficients or intercepts are not finite, because the kernel overflows "
                f"on this data. {SCALING_ADVICE}, or lower gamma or the degree."
            )
        self._gram = gram
        return gram

    def expansion(
        self, support: Indices, dual_coef: Floats, intercept: Floats, class_sizes: Indices | None
    ) -> Expansion:
        """Return the scores with these coefficients; the matrix is given up to make room."""
        self._gram = None
        if isinstance(self.kernel, Kernel):
            vectors, n_features = self._X[support].astype(np.float64, copy=False), self._X.shape[1]
        else:
            vectors, n_features = np.empty((0, 0)), count_rows(self._X)
        return Expansion(
            self.kernel,
            self.scaling,
            n_features,
            support,
            vectors,
            dual_coef,
            intercept,
            class_sizes,
        )
