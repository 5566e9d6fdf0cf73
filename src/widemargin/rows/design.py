"""The features of a linear model, behind the few products that its solvers need.

A design has one more column than it has features: the last is all ones, for the intercept.
Coefficients are laid out `[output, column]`, and scores `[output, row]`.
"""

import copy
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.threads import run_parts, run_tasks, thread_count
from widemargin.rows import gram
from widemargin.rows.matrix import Matrix, flat_parts
from widemargin.rows.products import dot_lines, sum_lines, sum_squares
from widemargin.rows.sampling import thinned
from widemargin.rows.tiles import LANES, multiply_lines

_SAMPLED_ROWS = 15
# Nanoseconds for one stored value in a product.
_DENSE_COST, _SPARSE_COST = 0.15, 0.6
_BLOCK_VALUES = 2**17
_LEVERAGE_STRIDE = 13
_FEW_VALUES, _FEW_PRODUCTS = 30_000, 2e7
_FEW_VECTORS = 2  # that take a pass each
_NO_VECTOR = np.empty(0)

Kept = TypeVar("Kept")


class Roughness(NamedTuple):
    """What a Gram matrix may leave out: the digits beyond float32's, and all but some rows."""

    is_single: bool = False
    most_rows: float = np.inf


EXACT = Roughness()


class Design(Protocol):
    n_rows: int
    n_features: int
    product_nanoseconds: float  # roughly, on one core

    def times(self, coef: Floats) -> Floats:
        """Return the scores."""

    def transposed_times(self, values: Floats) -> Floats:
        """Return, for each output, the sum of the rows times their `values`."""

    def gram_times(self, weights: Floats, coef: Floats) -> Floats:
        """Return `transposed_times(weights * times(coef))`."""

    def squares(self, weights: Floats) -> Floats:
        """Return the diagonal of `gram`, for each row of `weights`."""

    def gram(
        self, weights: Floats, columns: Indices | None = None, rough: Roughness = EXACT
    ) -> Floats:
        """Return the weighted inner products of the sorted `columns` and then the ones.

        No weight is negative.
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
        self.offsets: Floats | None = None  # that were taken from the user's columns to make `X`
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
        design._in_rows, design.offsets = self if self.by_rows else None, self.offsets
        return design

    def of_rows(self, rows: Indices, more: Floats | None = None) -> "MatrixDesign":
        """Return the design of some rows, and then of `more`, which are shifted already."""
        more = np.empty((0, self.n_features)) if more is None else more + self.shift
        if self.is_sparse:
            X = sp.vstack([self.X[rows], sp.csr_matrix(more, dtype=self.X.dtype)], self.X.format)
        else:
            rows = np.append(rows, np.zeros(len(more), int))
            X = self.X.take(rows, axis=0) if self.by_rows else self.X.T.take(rows, axis=1).T
            X[len(X) - len(more) :] = more
        return MatrixDesign(X, self.shift, self.n_jobs)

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
        """The squared length of each row, for a design that has no shift."""
        given = np.ones(self.n_features), self.n_rows, self.by_rows
        return self.once("squares", lambda: self._sum_squares(*given))

    @property
    def leverages(self) -> Floats:
        """Each row's share of the columns' squares, which is large if it has a rare feature."""

        def make() -> Floats:
            weights = np.zeros(self.n_rows)
            weights[::_LEVERAGE_STRIDE] = _LEVERAGE_STRIDE
            scale = 1 / np.maximum(self.squares(weights[None])[0, :-1], 1e-200)
            # A column that those rows miss is a rare one, and its rows get the whole share.
            shares = np.fmin(self._sum_squares(scale, self.n_rows, self.by_rows), 1.0)
            shares += (1 + 0.2 * shares.sum()) / self.n_rows
            return shares

        return self.once("leverages", make)

    def row_products(self, scale: Floats | None = None) -> Floats:
        """Return the inner products of `plain_rows(scale)`."""
        rows = self.plain_rows(None if scale is None or (scale == 1).all() else scale)
        if not self.is_sparse and rows.size * len(rows) < _FEW_PRODUCTS:
            rows = rows.astype(np.float64, copy=False)
            return rows @ rows.T
        products = MatrixDesign(rows.T, None, self.n_jobs).gram(np.ones(self.n_features))
        return np.ascontiguousarray(products[:-1, :-1])

    def times(self, coef: Floats) -> Floats:
        if self._whole is not None:
            return coef @ self._whole.T
        slopes, intercepts = self._unshifted(coef)
        is_wide = self.by_rows and not self.is_sparse and self.n_features > 1000
        if is_wide and 32 * len(used := np.flatnonzero(slopes.any(axis=0))) < self.n_features:
            scores = slopes[:, used] @ self.X[:, used].T
        elif len(slopes) > _FEW_VECTORS and (self.by_rows or not self.is_sparse):
            scores = self._multiply_in_tiles(slopes, self.n_rows, self.by_rows)
        elif self.by_rows:
            return self._dot_lines(slopes, intercepts.tolist(), np.empty((len(coef), self.n_rows)))
        else:
            return self._sum_lines(slopes, self.n_rows)[:, :-1] + intercepts[:, None]
        return np.add(scores, intercepts[:, None], out=scores)

    def transposed_times(self, values: Floats) -> Floats:
        if self._whole is not None:
            return values @ self._whole
        if self._in_rows is not None:
            return self._in_rows.on_threads(self.n_jobs).transposed_times(values)
        if self.by_rows and len(values) <= _FEW_VECTORS:
            return self._shifted(self._sum_lines(values, self.n_features))
        sums = np.empty((len(values), self.n_features + 1))
        if len(values) > _FEW_VECTORS:
            sums[:, :-1] = self._multiply_in_tiles(values, self.n_features, not self.by_rows)
        else:
            self._dot_lines(values, [0.0] * len(values), sums[:, :-1])
        sums[:, -1] = values.sum(axis=1)
        return self._shifted(sums)

    def gram_times(self, weights: Floats, coef: Floats) -> Floats:
        """Each row is read once for both products, and not at all if it has no weight."""
        if self._whole is not None or not self.by_rows or len(coef) > 1:
            return self.transposed_times(weights * self.times(coef))
        slopes, intercepts = self._unshifted(coef)
        sums = self._sum_lines(weights[None], self.n_features, slopes[0], float(intercepts[0]))
        return self._shifted(sums)

    def _unshifted(self, coef: Floats) -> tuple[Floats, Floats]:
        """Return the slopes and intercepts that give the same scores on `X` itself."""
        slopes = coef[:, :-1]
        return slopes, coef[:, -1] - slopes @ self.shift if self.is_shifted else coef[:, -1]

    def _shifted(self, sums: Floats) -> Floats:
        if self.is_shifted:
            sums[:, :-1] -= sums[:, -1:] * self.shift
        return sums

    def _dot_lines(self, vectors: Floats, offsets: list[float], dots: Floats) -> Floats:
        def fill(*part: int) -> None:
            for k, offset in enumerate(offsets):
                dot_lines(self.lines, vectors[k], offset, dots[k], *part)

        run_parts(fill, self.product_nanoseconds * len(offsets), self.n_jobs)
        return dots

    def _split(self, n_vectors: int, length: float) -> tuple[int, int]:
        """Return the numbers of partial sums, which the threads must not affect, and of threads."""
        n_parts = self.product_nanoseconds / gram.LEAST_PART_NANOSECONDS
        n_threads = thread_count(self.n_jobs) if n_parts * n_vectors >= 2 else 1
        return gram.part_count(n_parts, self.X.size / (4 * length * n_vectors)), n_threads

    def _sum_lines(
        self, factors: Floats, length: int, along: Floats = _NO_VECTOR, offset: float = 0.0
    ) -> Floats:
        """Return what `sum_lines` gives for each row of `factors`."""
        n_parts, n_threads = self._split(len(factors), length)
        parts = np.empty((n_parts, len(factors), length + 1))

        def add(task: int) -> None:
            k, part = divmod(task, n_parts)
            sum_lines(self.lines, factors[k], along, offset, parts[part, k], part, n_parts)

        run_tasks(add, n_parts * len(factors), n_threads)
        return parts[0] if n_parts == 1 else np.add.reduce(parts)

    def _multiply_in_tiles(self, vectors: Floats, length: int, are_dots: bool) -> Floats:
        """Return, for each vector, the lines' products with it or their sum weighted by it."""
        n_lines, line_length = self.X.shape if self.by_rows else self.X.shape[::-1]
        step = LANES if self.is_sparse else len(vectors)
        held: float = 1 if are_dots else length
        if self.is_sparse:  # each part lays out its own copy of the vectors, or of the sums
            held = line_length / min(LANES, len(vectors))
        n_parts, n_threads = self._split(len(vectors), held)
        parts = np.empty((1 if are_dots else n_parts, len(vectors), length))

        def multiply(task: int) -> None:
            group, part = divmod(task, n_parts)
            span = n_lines * part // n_parts, n_lines * (part + 1) // n_parts
            some = slice(group * step, (group + 1) * step)
            given = np.ascontiguousarray(vectors[some]), are_dots, span
            multiply_lines(self.lines, *given, parts[0 if are_dots else part, some])

        run_tasks(multiply, n_parts * -(-len(vectors) // step), n_threads)
        return parts[0] if len(parts) == 1 else np.add.reduce(parts)

    def _sum_squares(self, factors: Floats, length: int, by_line: bool) -> Floats:
        sums = np.zeros(length)
        given = self.lines, self.by_rows, self.shift, factors, by_line, sums
        cost = self.product_nanoseconds * by_line  # only then do the shares have sums of their own
        run_parts(lambda *part: sum_squares(*given, *part), cost, self.n_jobs)
        return sums

    def _squares_for_many(self, weights: Floats) -> Floats:
        if self.is_sparse:
            squared = self.once("squared", lambda: MatrixDesign(self.X.astype(float).power(2)))
            return squared.on_threads(self.n_jobs).transposed_times(weights)[:, :-1]
        step = max(32, _BLOCK_VALUES // self.n_features)
        blocks = (slice(first, first + step) for first in range(0, self.n_rows, step))
        sums = (weights[:, some] @ (self.X[some] - self.shift) ** 2 for some in blocks)
        return sum(sums, np.zeros((len(weights), self.n_features)))

    def squares(self, weights: Floats) -> Floats:
        if len(weights) == 1:
            squares = self._sum_squares(weights[0], self.n_features, not self.by_rows)[None]
        else:
            squares = self._squares_for_many(weights)
        totals = weights.sum(axis=1, keepdims=True)
        if self.is_sparse and self.is_shifted:
            sums = self.transposed_times(weights)[:, :-1]
            squares -= self.shift * (2 * sums + totals * self.shift)
        return np.hstack([squares, totals])

    def gram(
        self, weights: Floats, columns: Indices | None = None, rough: Roughness = EXACT
    ) -> Floats:
        if self._whole is not None:
            rows = self._whole if columns is None else self._whole.take([*columns.tolist(), -1], 1)
            rows = rows * np.sqrt(weights)[:, None]
            return rows.T @ rows
        chosen = np.arange(self.n_features) if columns is None else columns
        dtype = np.float32 if rough.is_single else np.float64
        if rough.most_rows < self.n_rows and 2 * rough.most_rows < np.count_nonzero(weights > 0):
            weights = thinned(weights, rough.most_rows, self.leverages)
        if not self.is_sparse:
            given = self.lines[0], self.by_rows, self.shift, weights, chosen
            return gram.dense_gram(*given, dtype, self.n_jobs)
        if columns is not None and self.by_rows and self.n_features < 3 * len(columns) + 100:
            places = np.append(columns, -1)  # sooner than the columns could be picked out
            return self.gram(weights, None, Roughness(rough.is_single))[np.ix_(places, places)]
        rows = (self.X if columns is None else self.X[:, columns]).tocsr()
        shift, size = self.shift[chosen], len(chosen)
        if gram.sparse_nanoseconds(1, rows.nnz / self.n_rows) > gram.dense_nanoseconds(2, size) > 0:
            return self._densified_gram(rows, shift, weights, Roughness(rough.is_single))
        products = gram.sparse_gram(flat_parts(rows), size, weights, self.n_jobs)
        return shifted_gram(products, shift) if self.is_shifted else products

    def _densified_gram(
        self, rows: Matrix, shift: Floats, weights: Floats, rough: Roughness
    ) -> Floats:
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
