"""The two forms that numeric rows take past the door: a C-ordered array, or canonical CSR."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Indices, read_only
from widemargin.native.jit import compiled, inner, inner_sum
from widemargin.native.threads import run_parts

# An array, or a SciPy CSR matrix with sorted, distinct indices; float32 or float64.
Matrix = Any

_NO_INDPTR = read_only(np.empty(0, np.int64))
_NO_INDICES = read_only(np.empty(0, np.uint32))
MOST_COLUMNS = 2**27


def canonical(X: Any) -> Matrix:
    """Return `X` as a `Matrix`, without altering it, and without a copy if it is one already."""
    if not sp.issparse(X):
        X = np.asarray(X)
        return np.ascontiguousarray(X, X.dtype if X.dtype == np.float32 else np.float64)
    if X.shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"X has {X.shape[1]:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Drop the empty columns, or hash the features into fewer."
        )
    X = X.tocsr().astype(X.dtype if X.dtype == np.float32 else np.float64, copy=False)
    if X.nnz and not 0 <= X.indices.min() <= X.indices.max() < X.shape[1]:
        raise ValueError("The sparse matrix has column indices outside its shape; build it again.")
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def canonical_as_stored(X: Any) -> Any:
    """Like `canonical`, but data that is stored by columns stays so, as a `Matrix` transposed."""
    if sp.issparse(X):
        by_columns = X.format == "csc" and max(X.shape) <= MOST_COLUMNS
    else:
        X = np.asarray(X)
        by_columns = X.flags.f_contiguous and not X.flags.c_contiguous
    return canonical(X.T).T if by_columns else canonical(X)


def to_dense(X: Matrix) -> Array:
    return X.toarray() if sp.issparse(X) else X


def flat_parts(X: Matrix) -> tuple[Array, Indices, Array]:
    """Return values, row starts and column indices for compiled code; dense has only values."""
    if not sp.issparse(X):
        return read_only(X.reshape(-1)), _NO_INDPTR, _NO_INDICES
    return (
        read_only(np.ascontiguousarray(X.data)),
        read_only(np.ascontiguousarray(X.indptr, np.int64)),
        read_only(np.ascontiguousarray(X.indices, np.int32).view(np.uint32)),
    )


@inner
def share(size: int, part: int, n_parts: int) -> tuple[int, int]:
    """Return where one of `n_parts` equal shares of `size` items starts and stops."""
    return size * part // n_parts, size * (part + 1) // n_parts


@inner_sum
def _zero_if_finite(values: Array) -> float:
    total = 0.0
    for k in range(len(values)):
        total += values[k] * 0.0
    return total


@compiled
def _is_share_finite(values: Array, part: int, n_parts: int) -> bool:
    start, stop = share(len(values), part, n_parts)
    return _zero_if_finite(values[start:stop]) == 0


def are_finite(X: Any, n_jobs: int | None) -> bool:
    """Return whether a `Matrix`, or the transpose of one, is free of NaN and infinity."""
    values = read_only(X.data if sp.issparse(X) else X).ravel(order="K")
    answers: list[bool] = []
    run_parts(
        lambda *part: answers.append(_is_share_finite(values, *part)), len(values) / 5, n_jobs
    )
    return all(answers)
