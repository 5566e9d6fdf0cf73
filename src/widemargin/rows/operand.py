"""Rows as the kernel tiles read them: shifted, scaled, and dense or sparse as is faster.

Each column is shifted by its median. That keeps float32 accurate on data far from the origin, and
turns a column that mostly holds one value (a standardised indicator, a background) into zeros.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled, inner_sum
from widemargin.native.threads import run_parts
from widemargin.rows.matrix import Matrix, flat_parts, share, to_dense
from widemargin.rows.moments import Scaling

_SAMPLED_ROWS = 31
# Time for one more feature in a kernel entry, in nanoseconds of float32 on one AVX-512 core.
_DENSE_COST, _SPARSE_COST, _SPARSE_OVERHEAD = 0.008, 0.016, 0.08
_FORMULA_COST = 0.1
# A sparse panel of more features than this leaves the level-1 cache, and costs twice as much.
_NARROW_FEATURES = 300


class Operand(NamedTuple):
    """Stored rows `x`; the kernel's argument for two of them is `x @ x' + offset + offset'`."""

    values: Array
    indptr: Indices  # empty when the rows are dense
    indices: Array
    offsets: Floats
    n_features: int


@dataclass(frozen=True)
class Frame:
    """How a row is stored: as `(x - shift) * scale`.

    `origin` is where the point that inner products are taken from lies in those coordinates. It is
    None for a kernel of distances, whose argument is minus half the squared distance.
    """

    shift: Floats
    scale: Floats
    origin: Floats | None
    shifted_columns: Indices
    is_sparse: bool
    entry_nanoseconds: float


def choose_frame(X: Matrix, scaling: Scaling | None, of_distances: bool) -> Frame:
    n_rows, n_features = X.shape
    sample = X[:: max(1, n_rows // _SAMPLED_ROWS)]
    n_sampled, shift = max(1, sample.shape[0]), np.zeros(n_features)
    columns: Any
    if sp.issparse(X):
        counts = np.bincount(sample.indices, minlength=n_features)
        columns = np.flatnonzero(2 * counts >= n_sampled)
        n_stored = sample.nnz - counts[columns].sum()
        sample = sample[:, columns].toarray()
    else:
        columns, n_stored = slice(None), 0
    if n_rows:
        shift[columns] = np.sort(sample, axis=0)[n_sampled // 2]
    n_stored += np.count_nonzero(sample != shift[columns])
    dense_cost = _DENSE_COST * n_features
    sparse_cost = _SPARSE_COST * n_stored / n_sampled * (1 if n_features <= _NARROW_FEATURES else 2)
    sparse_cost += _SPARSE_OVERHEAD
    scale = np.ones(n_features) if scaling is None else 1 / scaling.deviation
    origin = None if of_distances else ((0 if scaling is None else scaling.mean) - shift) * scale
    is_sparse, cost = (
        bool(sparse_cost < dense_cost),
        _FORMULA_COST + float(min(dense_cost, sparse_cost)),
    )
    return Frame(shift, scale, origin, shift.nonzero()[0], is_sparse, cost)


@inner_sum
def _store_dense_row(
    row: Array, shift: Floats, scale: Floats, origin: Floats, stored: Array
) -> tuple[float, float]:
    square, along = 0.0, 0.0
    for j in range(len(row)):
        stored[j] = (row[j] - shift[j]) * scale[j]
        # Measured after rounding, so that a row's distance to itself is zero.
        value = np.float64(stored[j])
        square += value * value
        along += value * origin[j]
    return square, along


@compiled
def _store_dense(
    values: Array, frame: tuple[Floats, ...], stored: Array, sums: Floats, part: int, n_parts: int
) -> None:
    shift, scale, origin = frame
    width = len(shift)
    start, stop = share(sums.shape[1], part, n_parts)
    for i in range(start, stop):
        row, out = values[i * width : (i + 1) * width], stored[i * width : (i + 1) * width]
        sums[0, i], sums[1, i] = _store_dense_row(row, shift, scale, origin, out)


@compiled
def _store_sparse(
    given: tuple[Array, Indices, Array],
    frame: tuple[Floats, ...],
    shifted_columns: Indices,
    stored: Operand,
    sums: Floats,
) -> None:
    values, indptr, indices = given
    shift, scale, origin = frame
    count = 0
    for i in range(sums.shape[1]):
        first = count
        if len(indptr) == 0:
            row = values[i * len(shift) : (i + 1) * len(shift)]
            for j in range(len(row)):
                stored.values[count], stored.indices[count] = (row[j] - shift[j]) * scale[j], j
                count += row[j] != shift[j]
        else:
            # Merge the row's entries with the shifted columns, where a zero is stored too.
            k, stop, m = indptr[i], indptr[i + 1], 0
            while k < stop or m < len(shifted_columns):
                entry = int(indices[k]) if k < stop else len(shift)
                shifted = shifted_columns[m] if m < len(shifted_columns) else len(shift)
                j = entry if entry < shifted else shifted
                gap = (values[k] if entry == j else 0.0) - shift[j]
                stored.values[count], stored.indices[count] = gap * scale[j], j
                count += gap != 0
                k += entry == j
                m += shifted == j
        square, along = 0.0, 0.0
        for k in range(first, count):
            value = np.float64(stored.values[k])
            square += value * value
            along += value * origin[stored.indices[k]]
        stored.indptr[i + 1], sums[0, i], sums[1, i] = count, square, along


def make_operand(
    X: Matrix, frame: Frame, dtype: DTypeLike, n_jobs: int | None
) -> tuple[Operand, Floats]:
    """Return the stored rows, and their squared lengths."""
    n_rows, n_features = X.shape
    origin = frame.shift if frame.origin is None else frame.origin  # unused for distances
    vectors = frame.shift, frame.scale, origin
    sums = np.empty((2, n_rows))
    squares, offsets = sums
    if frame.is_sparse:
        # The spare item takes the write that comes before a zero is skipped.
        room = X.size + 1 + (n_rows * len(frame.shifted_columns) if sp.issparse(X) else 0)
        values, indices = np.empty(room, dtype), np.empty(room, np.uint32)
        operand = Operand(values, np.zeros(n_rows + 1, np.int64), indices, offsets, n_features)
        _store_sparse(flat_parts(X), vectors, frame.shifted_columns, operand, sums)
    else:
        given, values = flat_parts(to_dense(X))[0], np.empty(n_rows * n_features, dtype)
        operand = Operand(
            values, np.empty(0, np.int64), np.empty(0, np.uint32), offsets, n_features
        )
        run_parts(
            lambda *part: _store_dense(given, vectors, values, sums, *part), len(given) / 2, n_jobs
        )
    offsets[:] = -squares / 2 if frame.origin is None else np.square(origin).sum() / 2 - offsets
    return operand, squares
