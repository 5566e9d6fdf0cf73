"""The similarities of many rows to the landmarks, as blocks that can be multiplied."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from widemargin.kernels.base import Kernel
from widemargin.kernels.given import count_rows, take_rows
from widemargin.kernels.jobs import Gram, Jobs
from widemargin.models.landmark_basis import Basis
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.threads import run_tasks

# Nanoseconds for a float32 entry: to read it from memory, and above which that beats computing it.
_READ_COST, _DEAR_COST = 0.15, 0.6
# With more outputs than this, a stored block and a matrix product beat sums made on the fly.
_MOST_FUSED_OUTPUTS = 16


class Block(Protocol):
    def times(self, coef: Floats) -> Floats:
        """Turn `[output, landmark]` into `[output, row]`."""

    def transposed_times(self, values: Floats) -> Floats: ...


def _unit_of(values: Floats) -> float:
    """Return a divisor that brings the values within the range of float32."""
    return float(np.abs(values).max()) or 1.0


class _Stored(NamedTuple):
    entries: Array

    def times(self, coef: Floats) -> Floats:
        return self._product(coef, self.entries.T)

    def transposed_times(self, values: Floats) -> Floats:
        return self._product(values, self.entries)

    def _product(self, vectors: Floats, matrix: Array) -> Floats:
        unit = _unit_of(vectors)
        return np.multiply((vectors / unit).astype(matrix.dtype) @ matrix, unit, dtype=np.float64)


class _Fused(NamedTuple):
    """Each entry is computed in a register, added to its sums, and forgotten."""

    forward: Gram
    backward: Gram
    rows: Indices
    landmarks: Indices

    def times(self, coef: Floats) -> Floats:
        return self._sums(self.forward, self.rows, self.landmarks, coef)

    def transposed_times(self, values: Floats) -> Floats:
        return self._sums(self.backward, self.landmarks, self.rows, values)

    def _sums(self, gram: Gram, targets: Indices, sources: Indices, coef: Floats) -> Floats:
        sums, unit = np.zeros((len(targets), len(coef))), _unit_of(coef)
        jobs = Jobs(np.array([[0, len(targets), 0, len(sources), 0]]), targets, sources)
        gram.accumulate(jobs, np.divide(coef, unit, order="C"), sums.reshape(-1))
        return sums.T * unit


class Similarities:
    """Entries that are dear to compute are held, for as many rows as `cache_bytes` allows."""

    def __init__(
        self, X: Any, basis: Basis, dtype: type, cache_bytes: float, n_jobs: int | None
    ) -> None:
        self._X, self._basis, self._dtype = X, basis, dtype
        n_rows, size, item = count_rows(X), basis.size, np.dtype(dtype).itemsize
        cost, expansion = basis.entry_nanoseconds(dtype), basis.expansion
        self._grams, n_held = None, min(n_rows, int(cache_bytes / (size * item)))
        if isinstance(expansion.kernel, Kernel) and cost < _DEAR_COST * item / 4:
            kernel, n_held = expansion.kernel, 0
            backward = kernel.gram(
                kernel.prepare(X, expansion.scaling), expansion.vectors, dtype, 1
            )
            self._grams = expansion.gram(X, dtype, 1), backward
        self.is_fused, self.n_bytes = self._grams is not None, n_held * size * item
        self._held: Array = np.empty((n_held, size), dtype)
        step = basis.block_rows

        def hold(block: int) -> None:
            rows = slice(block * step, min((block + 1) * step, n_held))
            self._held[rows] = basis.similarities(take_rows(X, rows), dtype)

        run_tasks(hold, -(-n_held // step), basis.thread_count(n_jobs))
        self.product_nanoseconds = size * (
            n_held * _READ_COST * item / 4 + (n_rows - n_held) * cost
        )

    def entries(self, rows: Indices) -> Array:
        """Return `[row, landmark]` for some sorted rows."""
        is_run = rows[-1] - rows[0] == len(rows) - 1
        some: Any = slice(rows[0], rows[-1] + 1) if is_run else rows
        if rows[-1] < len(self._held):
            return self._held[some]
        return self._basis.similarities(take_rows(self._X, some), self._dtype)

    def block(self, rows: Indices, n_outputs: int) -> Block:
        if self._grams is None or n_outputs > _MOST_FUSED_OUTPUTS:
            return _Stored(self.entries(rows))
        return _Fused(*self._grams, rows, np.arange(self._basis.size))
