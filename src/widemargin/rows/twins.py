"""Rows that are equal. Tables of categories are full of them."""

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled, inner, inner_sum
from widemargin.rows.matrix import Matrix, flat_parts


@inner_sum
def _fingerprint(values: Array, columns: Array, factors: Floats) -> float:
    total = 0.0
    if len(columns):
        for k in range(len(values)):
            total += values[k] * factors[columns[k] & (len(factors) - 1)]
    else:
        for k in range(len(values)):
            total += values[k] * factors[k]
    return total


@inner
def _are_equal(a: Array, b: Array) -> bool:
    n_equal = 0
    for k in range(min(len(a), len(b))):
        n_equal += a[k] == b[k]
    return n_equal == len(a) == len(b)


@compiled
def _match(
    given: tuple[Array, Indices, Array], factors: Floats, table: Indices, twins: Indices
) -> None:
    """Look each row up in a hash table of earlier ones. A collision only costs a match."""
    values, indptr, indices = given
    width = len(values) // len(twins)
    prints = np.empty(len(twins))
    bits = prints.view(np.uint64)
    for i in range(len(twins)):
        row = slice(indptr[i], indptr[i + 1]) if len(indptr) else slice(i * width, (i + 1) * width)
        prints[i] = _fingerprint(values[row], indices[row], factors)
        slot = np.int64(bits[i] * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33)) % len(table)
        while table[slot] >= 0 and bits[table[slot]] != bits[i]:
            slot = (slot + 1) % len(table)
        twins[i] = j = table[slot]
        if j < 0:
            twins[i] = table[slot] = i
            continue
        twin = slice(indptr[j], indptr[j + 1]) if len(indptr) else slice(j * width, (j + 1) * width)
        if not (_are_equal(values[row], values[twin]) and _are_equal(indices[row], indices[twin])):
            twins[i] = i


def first_twins(X: Matrix) -> Indices:
    """Return, for each row, the number of the first that equals it."""
    n_rows, n_columns = X.shape
    n_factors = n_columns if isinstance(X, np.ndarray) else 2**12
    factors = np.sin(np.square(np.arange(1.0, n_factors + 1)))  # no sums of these coincide
    twins = np.empty(n_rows, np.int64)
    _match(flat_parts(X), factors, np.full(2 * n_rows + 1, -1), twins)
    return twins
