"""Features that are similarities to landmarks, made a block of rows at a time."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg.blas import dtrmv

from widemargin.kernels.base import Kernel, block_of
from widemargin.kernels.given import UserFunction, count_rows, take_rows
from widemargin.models.expansion import Expansion
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.blas import single_threaded_blas
from widemargin.native.threads import run_tasks, thread_count

_BLOCK_ENTRIES = 2**20
_LEAST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 384, 4096
_PANEL = 256
_GIVEN_NANOSECONDS = 10.0


@dataclass(frozen=True)
class Basis:
    """A row's features are `whitener @ K(vectors, row)`, or those similarities as they are.

    The whitener is the inverse of the Cholesky factor of the vectors' own kernel matrix. A
    function's norm in the kernel's space is then the plain norm of its weights on the features
    (Williams and Seeger, 2001, "Using the Nystrom Method to Speed Up Kernel Machines").
    """

    expansion: Expansion  # only its kernel and vectors count
    whitener: Floats | None = None

    def __post_init__(self) -> None:
        if self.whitener is not None and self.whitener.shape != (self.size, self.size):
            raise ValueError("The landmarks' arrays do not fit together.")

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def size(self) -> int:
        return len(self.expansion.support)

    @property
    def is_given(self) -> bool:
        return not isinstance(self.expansion.kernel, Kernel)

    @property
    def block_rows(self) -> int:
        return min(max(_BLOCK_ENTRIES // self.size, _LEAST_BLOCK_ROWS), _MOST_BLOCK_ROWS)

    def entry_nanoseconds(self, dtype: type) -> float:
        if self.is_given:
            return _GIVEN_NANOSECONDS
        in_float32 = max(self.expansion.row_nanoseconds() / self.size, 0.1)
        return in_float32 * np.dtype(dtype).itemsize / 4

    def thread_count(self, n_jobs: int | None) -> int:
        """A user's function may not be safe on threads."""
        return 1 if isinstance(self.expansion.kernel, UserFunction) else thread_count(n_jobs)

    def similarities(self, X: Any, dtype: type, n_jobs: int | None = 1) -> Array:
        """Return `[row, vector]`."""
        kernel = self.expansion.kernel
        if not isinstance(kernel, Kernel):
            return np.asarray(kernel.matrix(X).take(self.expansion.support, axis=1), dtype)
        gram = self.expansion.gram(X, dtype, n_jobs)
        return block_of(gram, np.arange(X.shape[0]), np.arange(self.size))

    @cached_property
    def _rough_whitener(self) -> Array:
        return np.asarray(self.whitener, np.float32)

    def _whiten(self, similarities: Array, out: Array) -> None:
        if self.whitener is None:
            out[:] = similarities
            return
        whitener = self._rough_whitener if similarities.dtype == np.float32 else self.whitener
        for first in range(0, self.size, _PANEL):  # skips most of the triangle of zeros
            last = first + _PANEL
            np.matmul(similarities[:, :last], whitener[first:last, :last].T, out=out[:, first:last])

    def whitened(self, vectors: Floats, transposed: bool = False) -> Floats:
        """Multiply a few vectors by the whitener. Its transpose takes weights to the landmarks."""
        if self.whitener is None:
            return vectors
        if len(vectors) > 2:
            return vectors @ (self.whitener if transposed else self.whitener.T)
        return np.array([dtrmv(self.whitener.T, x, trans=not transposed) for x in vectors])

    def features(self, X: Any, dtype: type, n_jobs: int | None) -> Array:
        """Return `[row, vector]`."""
        features: Array = np.empty((count_rows(X), self.size), dtype)
        threads_each = n_jobs if len(features) <= self.block_rows else 1

        def similarities_of(rows: Indices) -> Array:
            return self.similarities(
                take_rows(X, slice(rows[0], rows[-1] + 1)), dtype, threads_each
            )

        self.fill(features, np.arange(len(features)), similarities_of, n_jobs)
        return features

    def fill(
        self,
        features: Array,
        rows: Indices,
        similarities_of: Callable[[Indices], Array],
        n_jobs: int | None,
    ) -> None:
        """Fill in the features of these rows, a block at a time."""
        step = self.block_rows

        def fill(block: int) -> None:
            some = slice(block * step, (block + 1) * step)
            with np.errstate(over="ignore", invalid="ignore"):
                self._whiten(similarities_of(rows[some]), features[some])
                if not np.isfinite(features[some].sum()):
                    raise ValueError("The kernel overflows on X. Check X's units, or scale it.")

        with single_threaded_blas():
            run_tasks(fill, -(-len(features) // step), self.thread_count(n_jobs))
