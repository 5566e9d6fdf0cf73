"""Sparse rows on only the columns that matter, so that a huge index costs nothing."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats, Indices, read_only
from widemargin.native.jit import compiled, inner
from widemargin.rows.matrix import Matrix, flat_parts


@inner
def _count_bits(word: Any) -> int:
    bits = np.int64(word)
    bits -= bits >> 1 & 0x55555555
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333)
    return int(((bits + (bits >> 4) & 0x0F0F0F0F) * 0x01010101 & 0xFFFFFFFF) >> 24)


@compiled
def _mark(indices: Array, words: Array) -> int:
    """Give each 32 columns a word of bits, and then the count of the bits before them."""
    for index in indices:
        words[2 * (index >> 5)] |= 1 << (index & 31)
    count = 0
    for k in range(0, len(words), 2):
        words[k + 1] = count
        count += _count_bits(words[k])
    return count


@compiled
def _look_up(words: Array, indices: Array, absent: int, places: Array) -> None:
    for k in range(len(indices)):
        at, bit = min(2 * (indices[k] >> 5), len(words) - 2), 1 << (indices[k] & 31)
        places[k] = (
            words[at + 1] + _count_bits(words[at] & (bit - 1)) if words[at] & bit else absent
        )


def _unsigned(indices: Array) -> Array:
    return read_only(np.ascontiguousarray(indices, np.int32).view(np.uint32))


class ColumnSet:
    """Some column numbers, at two bits for each number up to the largest."""

    def __init__(self, indices: Array) -> None:
        # The last word stays empty, and stands for every later column.
        self._words = np.zeros(2 * (int(indices.max(initial=0)) // 32 + 2), np.uint32)
        self.size = _mark(_unsigned(indices), self._words)

    @classmethod
    def if_few(cls, X: Matrix) -> "ColumnSet | None":
        """Return the columns that rows use, if a pass over all would take longer than the rows."""
        return cls(X.indices) if sp.issparse(X) and X.shape[1] > X.nnz // 2 + 2**16 else None

    def places(self, indices: Array, absent: int = -1) -> Array:
        """Return each index's place in the set's order, or `absent`."""
        places = np.empty(len(indices), np.int32)
        _look_up(self._words, _unsigned(indices), absent, places)
        return places

    def columns(self, indices: Array) -> Indices:
        """Return the set's numbers in order, given the indices that it was made from."""
        columns = np.empty(self.size, np.int64)
        columns[self.places(indices)] = indices
        return columns

    def flat_parts(self, X: Matrix) -> tuple[Array, Indices, Array]:
        """Return those of rows on these columns, and one more that has all their other values."""
        values, indptr, indices = flat_parts(X if sp.issparse(X) else sp.csr_matrix(X))
        return values, indptr, _unsigned(self.places(indices, self.size))


def _set_is_small(indices: Array, n_values: int) -> bool:
    return int(indices.max(initial=0)) <= min(256 * n_values + 2**22, 2**31 - 1)


def used_columns(indices: Array) -> Indices:
    """Return the distinct indices, in order."""
    if not _set_is_small(indices, len(indices)):
        return np.unique(indices).astype(np.int64)
    return ColumnSet(indices).columns(indices)


def places_among(columns: Indices, indices: Array) -> Array:
    """Return each index's place among the sorted `columns`, or -1."""
    if len(columns) < 16 * len(indices) and _set_is_small(columns, len(indices)):
        return ColumnSet(columns).places(indices)
    places = columns.searchsorted(indices).astype(np.int32)
    return np.where(np.append(columns, -1)[places] == indices, places, -1)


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
