"""Sparse rows on only the columns that matter, so that a huge index costs nothing."""

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.matrix import Matrix


def _table_is_small(width: int, indices: Array) -> bool:
    return width <= 4 * len(indices) + 2**16


def used_columns(indices: Array) -> Indices:
    """Return the distinct indices, in order."""
    width = int(indices.max(initial=0)) + 1
    if not _table_is_small(width, indices):
        return np.unique(indices).astype(np.int64)
    is_used = np.zeros(width, bool)
    is_used[indices] = True
    return np.flatnonzero(is_used)


def places_among(columns: Indices, indices: Array) -> Array:
    """Return each index's place among the sorted `columns`, or -1."""
    width = int(indices.max(initial=0)) + 1
    if not _table_is_small(width, indices):
        places = columns.searchsorted(indices).astype(np.int32)
        return np.where(np.append(columns, -1)[places] == indices, places, -1)
    table, n_within = np.full(width, -1, np.int32), columns.searchsorted(width)
    table[columns[:n_within]] = np.arange(n_within)
    return table[indices]


@np.errstate(over="ignore")
def on_columns(X: Matrix, columns: Indices) -> tuple[Matrix, Floats]:
    """Return those columns of CSR rows, and the squared length of the rest of each row."""
    n_rows, places = X.shape[0], places_among(columns, X.indices)
    values, indptr, rest = X.data, X.indptr, np.zeros(n_rows)
    if len(dropped := np.flatnonzero(places < 0)):
        rows = indptr.searchsorted(dropped, "right") - 1
        rest += np.bincount(rows, np.square(values[dropped], dtype=np.float64), n_rows)
        values, places = np.delete(values, dropped), np.delete(places, dropped)
        indptr = indptr - dropped.searchsorted(indptr)
    return sp.csr_matrix((values, places, indptr), shape=(n_rows, max(1, len(columns)))), rest


def spread_out(X: Matrix, columns: Indices) -> Matrix:
    """Return CSR rows in which column j of `X` is column `columns[j]`."""
    X = sp.csr_matrix(X)
    shape = X.shape[0], int(columns.max(initial=0)) + 1
    return sp.csr_matrix((X.data, columns[X.indices], X.indptr), shape=shape)
