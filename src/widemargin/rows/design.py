"""The features of a linear model, behind the few products that its solvers need.

A design has one more column than it has features: the last is all ones, for the intercept.
Coefficients are laid out `[output, column]`, and scores `[output, row]`.
"""

import copy
import math
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.threads import run_parts, run_tasks, thread_count
from widemargin.rows import gram
from widemargin.rows.lines import dot_lines, line_squares, sum_lines, weighted_squares
from widemargin.rows.matrix import Matrix, flat_parts
from widemargin.rows.used_columns import on_columns, used_columns

_SAMPLED_ROWS = 15
# Nanoseconds for one stored value in a product.
_DENSE_COST, _SPARSE_COST = 0.2, 0.6
_BLOCK_VALUES = 2**17
_MANY_COLUMNS = 10_000
_FEW_VALUES, _FEW_PRODUCTS = 20_000, 2e7
_LEAST_CONVERTED_VALUES, _MOST_CONVERTED_DENSITY = 500_000, 0.1

Kept = TypeVar("Kept")


class Design(Protocol):
    n_rows: int
    n_features: int
    product_nanoseconds: float  # roughly, on one core

    def times(self, coef: Floats) -> Floats:
        """Return the scores."""

    def transposed_times(self, values: Floats) -> Floats:
        """Return, for each output, the sum of the rows times their `values`."""

    def squares(self, weights: Floats) -> Floats:
        """Return the diagonal of `gram(weights)`."""

    def gram(self, weights: Floats, columns: Indices | None = None, rough: bool = False) -> Floats:
        """Return the weighted inner products of the sorted `columns` and then the ones.

        No weight is negative. A `rough` answer may have the precision of float32.
        """

    def gram_nanoseconds(self, n_columns: int) -> float:
        """Return roughly how long `gram` takes."""


def typical_row(X: Any, weights: Floats) -> Floats:
    """Return a shift that saves dense products from rounding, and makes a constant column 0."""
    if sp.issparse(X):
        return np.zeros(X.shape[1])
    rows = np.flatnonzero(weights > 0)
    sample = X[rows[:: -(-len(rows) // _SAMPLED_ROWS)]]
    return sample[0] + (sample - sample[0]).mean(axis=0, dtype=np.float64)


def sparse_if_mostly_zero(X: Array) -> Matrix:
    """Return a large array in sparse form, if its products are then much faster."""
    if X.size < _LEAST_CONVERTED_VALUES:
        return X
    sample = X[:: -(-len(X) // (4 * _SAMPLED_ROWS))]
    if np.count_nonzero(sample) > _MOST_CONVERTED_DENSITY * sample.size:
        return X
    # Sparse rows are not shifted, so a column far from zero would lose digits.
    full = sample[:, sample.all(axis=0)]
    if (np.abs(full.mean(axis=0)) > 30 * full.std(axis=0)).any():
        return X
    lines = X.T if X.flags.f_contiguous else X
    is_stored = lines != 0
    if np.count_nonzero(is_stored) > 2 * _MOST_CONVERTED_DENSITY * X.size:
        return X
    places, (n_lines, width) = np.flatnonzero(is_stored), lines.shape
    starts = places.searchsorted(width * np.arange(n_lines + 1))
    values = lines.ravel()[places]
    stored = sp.csr_matrix((values, np.remainder(places, width, out=places), starts), lines.shape)
    return stored if lines is X else stored.T


def weighted_sample(weights: Floats, size: float) -> tuple[Indices, Floats]:
    """Return about `size` rows, the heavy ones more surely, and weights that undo that bias."""
    rows = np.flatnonzero(weights > 0)
    if len(rows) <= size:
        return rows, weights[rows]
    level = weights.sum() / size
    for _ in range(3):  # rows above the level are all taken, which leaves more room for the rest
        level *= np.minimum(weights / level, 1).sum() / size
    counts = np.floor(np.cumsum(np.minimum(weights / level, 1)) + 0.5)
    rows = np.flatnonzero(np.diff(counts, prepend=0))
    return rows, np.maximum(weights[rows], level)


def shifted_gram(products: Floats, shift: Floats) -> Floats:
    """Turn a Gram matrix into that of its columns less `shift`, in place."""
    shift = np.append(shift, 0.0)
    products -= np.outer(shift, products[-1])
    products -= np.outer(products[:, -1], shift)
    return products


class MatrixDesign:
    """The rows of `X` less `shift`. `X`, a `Matrix` or the transpose of one, is not copied."""

    def __init__(self, X: Any, shift: Floats | None = None, n_jobs: int | None = None) -> None:
        self.X, self.n_jobs = X, n_jobs
        self.n_rows, self.n_features = X.shape
        self.shift = np.zeros(self.n_features) if shift is None else shift
        self.is_shifted, self.is_sparse = shift is not None and shift.any(), sp.issparse(X)
        self.by_rows = X.format == "csr" if self.is_sparse else X.flags.c_contiguous
        self.lines = flat_parts(X if self.by_rows or self.is_sparse else X.T)
        self.product_nanoseconds = X.size * (_SPARSE_COST if self.is_sparse else _DENSE_COST)
        self._kept: dict[str, Any] = {}  # shared with the copies for other thread counts
        self._in_rows: MatrixDesign | None = None
        # A few values are copied whole, as calls would take longer than their products.
        self._whole = None
        if not self.is_sparse and X.size <= _FEW_VALUES:
            self._whole = np.ones((self.n_rows, self.n_features + 1))
            np.subtract(X, self.shift, out=self._whole[:, :-1])

    def on_threads(self, n_jobs: int | None) -> "MatrixDesign":
        design = copy.copy(self)
        design.n_jobs = n_jobs
        return design

    def stored_by(self, form: str) -> "MatrixDesign":
        """Return a sparse design in the form "csr" or "csc"."""
        if self.X.format == form:
            return self
        design = MatrixDesign(self.X.asformat(form), self.shift, self.n_jobs)
        # Columns of text are so short that rows make the faster products.
        design._in_rows = self if self.by_rows else None
        return design

    def plain_rows(self, scale: Floats | None = None) -> Matrix:
        """Return the shifted rows times `scale`, copied only if need be. Sparse have no shift."""
        if self.is_sparse:
            rows = self.X.tocsr()
            if scale is None:
                return rows
            parts = rows.data * scale[rows.indices], rows.indices, rows.indptr
            return sp.csr_array(parts, shape=rows.shape)
        if scale is None and not self.is_shifted:
            return np.ascontiguousarray(self.X)
        rows = np.subtract(self.X, self.shift, order="C")
        return rows if scale is None else np.multiply(rows, scale, out=rows)

    def once(self, name: str, make: Callable[[], Kept], key: Hashable = None) -> Kept:
        """Keep what classes and folds share. Two threads may both make it, and get the same."""
        kept = self._kept.get(name)
        if kept is None or kept[0] != key:
            kept = self._kept[name] = key, make()
        return kept[1]

    @property
    def row_squares(self) -> Floats:
        """The squared length of each row, for a design that is stored by rows and has no shift."""

        def make() -> Floats:
            squares = np.empty(self.n_rows)
            line_squares(self.lines, self.n_features, squares)
            return squares

        return self.once("squares", make)

    def row_products(self, scale: Floats | None = None) -> Floats:
        """Return the inner products of `plain_rows(scale)`."""
        rows = self.plain_rows(None if scale is None or (scale == 1).all() else scale)
        if not self.is_sparse and rows.size * len(rows) < _FEW_PRODUCTS:
            rows = rows.astype(np.float64, copy=False)
            return rows @ rows.T
        products = MatrixDesign(rows.T, None, self.n_jobs).gram(np.ones(self.n_features))
        return np.ascontiguousarray(products[:-1, :-1])

    def _narrow(self) -> tuple["MatrixDesign", Indices] | None:
        X = self.X
        used = used_columns(X.indices) if self.by_rows else np.flatnonzero(np.diff(X.indptr))
        if not 0 < len(used) < 0.6 * self.n_features:
            return None
        return MatrixDesign(on_columns(X, used)[0] if self.by_rows else X[:, used]), used

    def without_empty_columns(self) -> tuple["MatrixDesign", Indices] | None:
        """Return the design on the columns that hold values, if that is much narrower."""
        if (
            not self.is_sparse
            or self.is_shifted
            or self.n_features < max(_MANY_COLUMNS, self.X.size / 10)
        ):
            return None
        narrow = self.once("narrow", self._narrow)
        return narrow and (narrow[0].on_threads(self.n_jobs), narrow[1])

    def times(self, coef: Floats) -> Floats:
        if self._whole is not None:
            return coef @ self._whole.T
        scores, slopes = np.empty((len(coef), self.n_rows)), coef[:, :-1]
        is_wide = self.by_rows and not self.is_sparse and self.n_features > 1000
        if is_wide and 32 * len(used := np.flatnonzero(slopes.any(axis=0))) < self.n_features:
            np.matmul(slopes[:, used], self.X[:, used].T, out=scores)
        else:
            self._multiply(slopes, scores, self.by_rows)
        scores += (coef[:, -1] - slopes @ self.shift if self.is_shifted else coef[:, -1])[:, None]
        return scores

    def transposed_times(self, values: Floats) -> Floats:
        if self._whole is not None:
            return values @ self._whole
        if self._in_rows is not None:
            return self._in_rows.on_threads(self.n_jobs).transposed_times(values)
        sums = np.empty((len(values), self.n_features + 1))
        self._multiply(values, sums[:, :-1], not self.by_rows)
        sums[:, -1] = values.sum(axis=1)
        if self.is_shifted:
            sums[:, :-1] -= sums[:, -1:] * self.shift
        return sums

    def _multiply(self, vectors: Floats, results: Floats, along_lines: bool) -> None:
        """Fill each result with the lines' products with its vector, or their weighted sum."""
        if len(vectors) > 2 and not self.is_sparse:
            self._multiply_in_blocks(vectors, results, along_lines)
        elif along_lines:
            for vector, result in zip(vectors, results, strict=True):
                self._dot_lines(vector, result)
        else:
            self._sum_lines(vectors, results)

    def _dot_lines(self, vector: Floats, dots: Floats) -> None:
        cost = self.product_nanoseconds
        run_parts(lambda *part: dot_lines(self.lines, vector, dots, *part), cost, self.n_jobs)

    def _split(self, n_vectors: int, length: int) -> tuple[int, int]:
        """Return the numbers of partial sums, which the threads must not affect, and of threads."""
        n_parts = self.product_nanoseconds / gram.LEAST_PART_NANOSECONDS
        n_threads = thread_count(self.n_jobs) if n_parts * n_vectors >= 2 else 1
        n_parts = min(n_parts, self.X.size / (4 * length * n_vectors), gram.MOST_PARTS)
        return 2 ** int(math.log2(max(n_parts, 1))), n_threads

    def _sum_lines(self, factors: Floats, totals: Floats) -> None:
        n_parts, n_threads = self._split(*totals.shape)
        parts = totals[None] if n_parts == 1 else np.empty((n_parts, *totals.shape))

        def add(task: int) -> None:
            k, part = divmod(task, n_parts)
            sum_lines(self.lines, factors[k], parts[part, k], part, n_parts)

        run_tasks(add, n_parts * len(totals), n_threads)
        if n_parts > 1:
            np.add.reduce(parts, out=totals)

    def _multiply_in_blocks(self, vectors: Floats, results: Floats, along_lines: bool) -> None:
        lines = self.X if self.by_rows else self.X.T
        n_parts, n_threads = self._split(len(vectors), 1 if along_lines else lines.shape[1])
        step = max(16, _BLOCK_VALUES // lines.shape[1])
        parts = np.zeros((0 if along_lines else n_parts, *results.shape))

        def multiply(part: int) -> None:
            stop = len(lines) * (part + 1) // n_parts
            for first in range(len(lines) * part // n_parts, stop, step):
                some = slice(first, min(first + step, stop))
                if along_lines:
                    results[:, some] = vectors @ lines[some].T
                else:
                    parts[part] += vectors[:, some] @ lines[some]

        run_tasks(multiply, n_parts, n_threads)
        if not along_lines:
            np.add.reduce(parts, out=results)

    def squares(self, weights: Floats) -> Floats:
        squares = np.zeros(self.n_features + 1)
        weighted_squares(self.lines, self.by_rows, self.shift, weights, squares)
        squares[-1] = weights.sum()
        if self.is_sparse and self.is_shifted:
            sums = self.transposed_times(weights[None])[0, :-1]
            squares[:-1] -= self.shift * (2 * sums + squares[-1] * self.shift)
        return squares

    def gram(self, weights: Floats, columns: Indices | None = None, rough: bool = False) -> Floats:
        if self._whole is not None:
            rows = self._whole if columns is None else self._whole[:, np.append(columns, -1)]
            rows = rows * np.sqrt(weights)[:, None]
            return rows.T @ rows
        chosen = np.arange(self.n_features) if columns is None else columns
        dtype = np.float32 if rough else np.float64
        if not self.is_sparse:
            given = self.lines[0], self.by_rows, self.shift, weights, chosen
            return gram.dense_gram(*given, dtype, self.n_jobs)
        rows = (self.X if columns is None else self.X[:, columns]).tocsr()
        shift, size = self.shift[chosen], len(chosen)
        if gram.sparse_nanoseconds(1, rows.nnz / self.n_rows) > gram.dense_nanoseconds(2, size) > 0:
            return self._densified_gram(rows, shift, weights, rough)
        products = gram.sparse_gram(flat_parts(rows), size, weights, self.n_jobs)
        return shifted_gram(products, shift) if self.is_shifted else products

    def _densified_gram(self, rows: Matrix, shift: Floats, weights: Floats, rough: bool) -> Floats:
        used = np.flatnonzero(weights > 0)
        total: Array = np.zeros((len(shift) + 1,) * 2)
        step = max(1024, 16 * _BLOCK_VALUES // len(shift))
        for first in range(0, len(used), step):
            some = used[first : first + step]
            block = MatrixDesign(rows[some].toarray(), shift, self.n_jobs)
            total += block.gram(weights[some], None, rough)
        return total

    def gram_nanoseconds(self, n_columns: int) -> float:
        dense = gram.dense_nanoseconds(self.n_rows, n_columns)
        if not self.is_sparse:
            return dense
        row_entries = self.X.size / self.n_rows * n_columns / self.n_features
        return min(2 * dense, gram.sparse_nanoseconds(self.n_rows, row_entries))
