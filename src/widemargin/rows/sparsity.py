"""Turns an array that is mostly zeros into sparse form, and keeps sparse columns near zero."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats, Indices, read_only
from widemargin.native.jit import compiled, inner
from widemargin.native.threads import run_parts
from widemargin.rows.matrix import Matrix, share

_SAMPLED_ROWS = 60
_LEAST_VALUES, _MOST_DENSITY = 500_000, 0.1
_FAR_FROM_ZERO = 1e3
_VALUE_NANOSECONDS = 0.3


@inner
def _count_nonzero(line: Array) -> int:
    count = 0
    for j in range(len(line)):
        count += line[j] != 0
    return count


@compiled
def _count(lines: Array, counts: Indices, part: int, n_parts: int) -> None:
    for i in range(*share(len(lines), part, n_parts)):
        counts[i] = _count_nonzero(lines[i])


@inner
def _store_line(line: Array, values: Array, indices: Array) -> None:
    j, count = np.uint64(0), np.uint64(0)
    while count < np.uint64(len(values)):  # a zero's place is overwritten, which saves a branch
        indices[count] = j
        count += np.uint64(line[j] != 0)
        j += np.uint64(1)
    for k in range(len(values)):
        values[k] = line[np.uint32(indices[k])]


@compiled
def _store(
    lines: Array, values: Array, indices: Array, starts: Indices, part: int, n_parts: int
) -> None:
    for i in range(*share(len(lines), part, n_parts)):
        _store_line(lines[i], values[starts[i] : starts[i + 1]], indices[starts[i] :])


def sparse_if_mostly_zero(X: Array, n_jobs: int | None = None) -> Matrix:
    """Return a large array in sparse form, if its products are then much faster."""
    if X.size < _LEAST_VALUES:
        return X
    sample = X[:: -(-len(X) // _SAMPLED_ROWS)]
    if np.count_nonzero(sample != 0) > _MOST_DENSITY * sample.size:
        return X
    # Sparse rows are not shifted, so a column far from zero would lose digits.
    full = sample[:, sample.all(axis=0)]
    if (np.abs(full.mean(axis=0)) > 30 * full.std(axis=0)).any():
        return X
    lines, cost = read_only(X if X.flags.c_contiguous else X.T), _VALUE_NANOSECONDS * X.size
    starts = np.zeros(len(lines) + 1, np.int64)
    run_parts(lambda *part: _count(lines, starts[1:], *part), cost, n_jobs)
    if starts.cumsum(out=starts)[-1] > 2 * _MOST_DENSITY * X.size:
        return X
    parts = np.empty(starts[-1], X.dtype), np.empty(starts[-1], np.int32), starts
    run_parts(lambda *part: _store(lines, *parts, *part), cost, n_jobs)
    return (sp.csr_matrix if X.flags.c_contiguous else sp.csc_matrix)(parts, X.shape)


def without_offsets(X: Any) -> tuple[Any, Floats | None]:
    """Take its median from each sparse column that is full and far from zero, as a date is.

    Its spread would be lost in the rounding of its products. Also returns what was taken.
    """
    is_csr, n_rows = X.format == "csr", X.shape[0]
    first = slice(X.indptr[1]) if is_csr else X.indptr[:-1][np.diff(X.indptr) == n_rows]
    if not (np.abs(X.data[first]) > _FAR_FROM_ZERO).any():
        return X, None
    counts = np.bincount(X.indices, minlength=X.shape[1]) if is_csr else np.diff(X.indptr)
    full, offsets = np.flatnonzero(counts == n_rows), np.zeros(X.shape[1])
    offsets[full] = np.median(X[:, full].toarray(), axis=0)
    values = X.data - (offsets[X.indices] if is_csr else offsets.repeat(counts))
    return type(X)((values, X.indices, X.indptr), X.shape), offsets
