"""The kernel of one fit: its parameters as learnt from the data, and its matrix on those rows."""

import copy
from typing import Any

import numpy as np

from widemargin.kernels.base import Kernel, block_of
from widemargin.kernels.checks import flaw_of
from widemargin.kernels.given import Precomputed, UserFunction, check_square, count_rows
from widemargin.kernels.jobs import Gram
from widemargin.kernels.numeric import GammaKernel, Gaussian, NumericKernel
from widemargin.kernels.stored import StoredGram
from widemargin.models.expansion import Expansion
from widemargin.native.arrays import Floats, Indices
from widemargin.rows.moments import Moments, Scaling
from widemargin.training.cautions import SCALING_ADVICE, Caution, swamping_column
from widemargin.training.svm_settings import SvmSettings

# For a kernel that may be indefinite: how many support vectors are tested, and how many others.
_TESTED_ROWS = 100


def _spread(rows: Indices) -> Indices:
    return rows[:: len(rows) // (_TESTED_ROWS + 1) + 1]


def learnt_kernel(
    settings: SvmSettings, moments: Moments
) -> tuple[Kernel, Scaling | None, list[Caution]]:
    """Return the kernel with its gammas, and the scaling, for rows that have these moments."""
    kernel = settings.kernel_object.fitted(moments, settings.gamma, settings.standardize)
    if settings.standardize:
        return kernel, moments.scaling(), []
    is_plain_gaussian = isinstance(kernel, Gaussian) and kernel.columns is None
    return kernel, None, swamping_column(moments) if is_plain_gaussian else []


class TrainingKernel:
    kernel: Kernel | Precomputed | UserFunction

    def __init__(self, X: Any, weights: Floats, settings: SvmSettings, n_jobs: int | None) -> None:
        self._X, self._weights, self._n_jobs = X, weights, n_jobs
        self._gram: Gram | None = None
        self.scaling: Scaling | None = None
        self.cautions: list[Caution] = []
        if settings.has_given_kernel:
            is_function = callable(settings.kernel)
            self.kernel = UserFunction(settings.kernel, X) if is_function else Precomputed()
            self._matrix = matrix = self.kernel.matrix(X)
            check_square(matrix)
            self._gram = StoredGram.given(matrix, n_jobs)
            return
        self._moments = settings.kernel_object.moments(X, weights)
        self.kernel, self.scaling, self.cautions = learnt_kernel(settings, self._moments)
        self._sources = self.kernel.prepare(X, self.scaling)

    @property
    def natural_gamma(self) -> float | None:
        """The gamma at which a typical pair's argument is about 1, for a kernel with one gamma."""
        if not (isinstance(self.kernel, GammaKernel) and self.kernel.has_gamma):
            return None
        return self.kernel.natural_gamma(self._moments, self.scaling is not None)

    def at(self, settings: SvmSettings, n_jobs: int | None) -> "TrainingKernel":
        """Return the kernel of settings that differ only in gamma, on the same prepared rows."""
        other = copy.copy(self)
        other._n_jobs = n_jobs
        if not settings.has_given_kernel:
            other.kernel, other._gram = learnt_kernel(settings, self._moments)[0], None
        return other

    def argument_gram(self) -> Gram | None:
        """Return the matrix that `kernel.formula()` turns into the kernel's, if there is one."""
        if not isinstance(self.kernel, NumericKernel):
            return None
        return self.kernel.argument_gram(self._sources, self._n_jobs)

    def gram_in(self, dtype: type) -> Gram:
        """Return the kernel matrix in `dtype`, or in float64 if its values need that range."""
        gram = self._gram
        if not isinstance(self.kernel, Kernel) or (gram and gram.dtype is dtype):
            assert gram is not None
            return gram
        gram = self.kernel.gram(self._sources, None, dtype, self._n_jobs)
        if not gram.noise[0] < np.inf:
            if dtype is np.float32:
                return self.gram_in(np.float64)
            raise ValueError(
                "The dual coefficients or intercepts are not finite, because the kernel overflows "
                f"on this data. {SCALING_ADVICE}, or lower gamma or the degree."
            )
        self._gram = gram
        return gram

    def _definiteness(self, support: Indices) -> list[Caution]:
        """Test a sample. Support vectors are in it, as negative curvature draws a solver to it."""
        rows = np.union1d(_spread(support), _spread(self._weights.nonzero()[0]))
        if isinstance(self.kernel, Kernel):
            gram = self.kernel.gram(self.kernel.prepare(self._X[rows], self.scaling), None)
            matrix = block_of(gram, np.arange(len(rows)), np.arange(len(rows)))
        else:
            matrix = self._matrix[rows[:, None], rows]
        if not (flaw := flaw_of(matrix)):
            return []
        advice = (
            "The problem is not convex, so the fit may have ended at a local optimum. "
            "Choose another kernel, or a landmark model, which takes any similarity."
        )
        return [Caution("data", f"{flaw} {advice}")]

    def expansion(
        self, support: Indices, dual_coef: Floats, intercept: Floats, class_sizes: Indices | None
    ) -> Expansion:
        """Return the scores with these coefficients; the matrix is given up to make room."""
        if not (isinstance(self.kernel, Kernel) and self.kernel.is_definite):
            self.cautions = self.cautions + self._definiteness(support)
        self._gram = None
        vars(self).pop("_sources", None)
        if isinstance(self.kernel, Kernel):
            vectors, n_features = self._X[support], self._X.shape[1]
            if not self.kernel.reads_text:
                vectors = vectors.astype(np.float64, copy=False)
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
