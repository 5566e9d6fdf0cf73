"""Rows as the kernel tiles read them: shifted, scaled, and dense or sparse as is faster.

Each column is shifted by its median. That keeps float32 accurate on data far from the origin, and
turns a column that mostly holds one value (a standardised indicator, a background) into zeros.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled, inner, inner_sum
from widemargin.native.threads import run_parts
from widemargin.rows.matrix import Matrix, flat_parts, share, to_dense
from widemargin.rows.moments import Scaling
from widemargin.rows.used_columns import ColumnSet

_SAMPLED_ROWS, _SORTED_VALUES = 31, 2000
# Past this, a panel of every feature no longer stays near the level-1 cache.
MOST_UNINDEXED_FEATURES = 400
# Time for one more feature in a kernel entry, in nanoseconds of float32 on one AVX-512 core.
_DENSE_COST, _SPARSE_COST, _INDEXED_COST, _SPARSE_OVERHEAD = 0.008, 0.015, 0.04, 0.08
FORMULA_COST = 0.1


class Operand(NamedTuple):
    """Stored rows. A pair's argument is the sum of a term over their features, and both offsets."""

    values: Array
    indptr: Indices  # empty when the rows are dense
    indices: Array
    offsets: Array
    n_features: int


class Geometry(NamedTuple):
    """What the argument is. For distances, it is minus half of one."""

    of_distances: bool
    # The term is a product, and a distance a sum of squares. Otherwise a value's term with itself
    # is that value.
    is_quadratic: bool = True
    # Zero has a meaning, so the columns are never shifted.
    of_histograms: bool = False


@dataclass(frozen=True)
class Frame:
    """How a row is stored: as `(x - shift) * scale`."""

    geometry: Geometry
    shift: Floats
    scale: Floats
    # For inner products, where the point that they are taken from lies in those coordinates.
    # Otherwise ones, so that a row's product with it is the row's sum.
    origin: Floats
    shifted_columns: Indices
    is_sparse: bool
    entry_nanoseconds: float
    # If given, the arrays are of these columns only, and of one more that stands for the rest.
    used: ColumnSet | None

    @cached_property
    def squared_origin(self) -> float:
        return float(np.square(self.origin).sum())


def sample_of(X: Matrix) -> Matrix:
    return X[:: X.shape[0] // (_SAMPLED_ROWS + 1) + 1]


def _rough_medians(sample: Array) -> Array:
    """Return each column's median or, where sorting would take long, a median of medians."""
    while sample.size > _SORTED_VALUES and len(sample) >= 3:
        a, b, c = np.split(sample[: len(sample) // 3 * 3], 3)
        sample = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return np.sort(sample, axis=0)[len(sample) // 2] if len(sample) > 2 else sample[0]


def choose_frame(X: Matrix, scaling: Scaling | None, geometry: Geometry, term_cost: float) -> Frame:
    n_rows, n_features = X.shape
    sample, used = sample_of(X), None if scaling else ColumnSet.if_few(X)
    if used:
        n_features, indices = used.size + 1, used.places(sample.indices)
        sample = sp.csr_matrix((sample.data, indices, sample.indptr), (sample.shape[0], n_features))
    n_sampled, shift = max(1, sample.shape[0]), np.zeros(n_features)
    if sp.issparse(X):
        columns, counts = np.unique(sample.indices, return_counts=True)
        is_common = 2 * counts >= n_sampled
        columns, n_stored = columns[is_common].astype(np.int64), counts[~is_common].sum()
        sample = sample[:, columns].toarray()
    else:
        columns, n_stored = np.arange(n_features), 0
    if n_rows and not geometry.of_histograms:
        shift[columns] = medians = _rough_medians(sample)
        if sp.issparse(X):  # a column with several zeros is near enough to the origin as it is
            shift[columns] *= (sample == 0).sum(axis=0) <= (sample == medians).sum(axis=0) + 1
    n_stored += np.count_nonzero(sample != shift[columns])
    dense_cost = _DENSE_COST * term_cost * n_features
    least_cost = _SPARSE_COST if n_features <= MOST_UNINDEXED_FEATURES else _INDEXED_COST
    sparse_cost = max(least_cost, _DENSE_COST * term_cost) * float(n_stored / n_sampled)
    sparse_cost += _SPARSE_OVERHEAD
    origin = np.ones(n_features)
    scale = origin if scaling is None else 1 / scaling.deviation
    if geometry.is_quadratic and not geometry.of_distances:
        origin = ((0 if scaling is None else scaling.mean) - shift) * scale
    is_sparse, shifted = sparse_cost < dense_cost or bool(used), columns[shift[columns] != 0]
    cost = FORMULA_COST + (sparse_cost if is_sparse else dense_cost)
    return Frame(geometry, shift, scale, origin, shifted, is_sparse, cost, used)


@inner_sum
def _store_dense_row(
    row: Array, shift: Floats, scale: Floats, origin: Floats, stored: Array
) -> tuple[float, float]:
    for j in range(len(row)):
        stored[j] = (row[j] - shift[j]) * scale[j]
    # In a loop that also stores, the order of a sum would depend on how near the arrays lie.
    square, along = 0.0, 0.0
    for j in range(len(row)):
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
def _count_stored(
    given: tuple[Array, Indices, Array],
    shift: Floats,
    n_shifted: int,
    counts: Indices,
    part: int,
    n_parts: int,
) -> None:
    values, indptr, indices = given
    for i in range(*share(len(counts), part, n_parts)):
        if len(indptr) == 0:
            row, count = values[i * len(shift) :], 0
            for j in range(len(shift)):
                count += row[j] != shift[j]
        else:
            count = n_shifted
            for k in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                count += int(values[k] != shift[indices[k]]) - int(shift[indices[k]] != 0)
        counts[i] = count


@inner
def _list_gaps(
    given: tuple[Array, Indices, Array],
    i: int,
    frame: tuple[Floats, Indices],
    last_seen: Indices,
    listed: tuple[Floats, Array],
) -> None:
    """List where row `i` differs from the shift, in any order; `listed` needs a spare item."""
    (values, indptr, indices), (shift, shifted_columns), (gaps, columns) = given, frame, listed
    count = np.uint64(0)
    if len(indptr) == 0:
        row = values[i * len(shift) :]
        for j in range(len(shift)):
            gaps[count], columns[count] = row[j] - shift[j], j
            count += np.uint64(row[j] != shift[j])
        return
    for k in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
        column = indices[k]
        gap = values[k] - shift[column]
        gaps[count], columns[count] = gap, column
        if shift[column] != 0:
            last_seen[column] = i
        count += np.uint64(gap != 0)
    for shifted in shifted_columns:
        gaps[count], columns[count] = -shift[shifted], shifted
        count += np.uint64(last_seen[shifted] != i)


@compiled
def _store_sparse(
    given: tuple[Array, Indices, Array],
    frame: tuple[Floats, ...],
    shifted_columns: Indices,
    longest: int,
    stored: Operand,
    sums: Floats,
    part: int,
    n_parts: int,
) -> None:
    shift, scale, origin = frame
    gaps, columns = np.empty(longest + 1), np.empty(longest + 1, np.uint32)
    last_seen = np.empty(len(shift), np.int64)
    for shifted in shifted_columns:
        last_seen[shifted] = -1
    # Tiles skip zeros, which for a minimum is right only if nothing is negative. Negative values
    # then get columns of their own; that leaves absolute distances as they were.
    has_negative_columns = stored.n_features > len(shift)
    for i in range(*share(sums.shape[1], part, n_parts)):
        _list_gaps(given, i, (shift, shifted_columns), last_seen, (gaps, columns))
        values, indices = stored.values[stored.indptr[i] :], stored.indices[stored.indptr[i] :]
        square, along = 0.0, 0.0
        for k in range(stored.indptr[i + 1] - stored.indptr[i]):
            gap, is_moved = gaps[k] * scale[columns[k]], has_negative_columns & (gaps[k] < 0)
            values[k], indices[k] = -gap if is_moved else gap, columns[k] + is_moved * len(shift)
            value = np.float64(values[k])
            square += value * value
            along += value * origin[columns[k]]
        sums[0, i], sums[1, i] = square, along


@dataclass(frozen=True)
class Side:
    """The rows on one side of a kernel matrix, in one precision."""

    operand: Operand
    sizes: Floats  # for each row, a bound on the sum of the sizes of its terms with itself
    longest: int  # the most values that a row has
    typical: int  # their mean number

    @property
    def dtype(self) -> type:
        return self.operand.values.dtype.type

    @classmethod
    def of(cls, X: Matrix, frame: Frame, dtype: type, n_jobs: int | None) -> "Side":
        n_rows, n_features, geometry = X.shape[0], len(frame.shift), frame.geometry
        vectors, sums = (frame.shift, frame.scale, frame.origin), np.empty((2, n_rows))
        squares, offsets = sums
        if frame.is_sparse:
            parts = frame.used.flat_parts(X) if frame.used else flat_parts(X)
            shifted = frame.shifted_columns
            indptr, size = np.zeros(n_rows + 1, np.int64), len(parts[0])
            count = partial(_count_stored, parts, frame.shift, len(shifted), indptr[1:])
            run_parts(count, size / 2, n_jobs)
            longest = int(indptr.max())
            n_values = indptr.cumsum(out=indptr)[-1]
            values, indices = np.empty(n_values, dtype), np.empty(n_values, np.uint32)
            is_signed = not (geometry.is_quadratic or geometry.of_histograms)
            operand = Operand(values, indptr, indices, offsets, n_features * (1 + is_signed))
            store = partial(_store_sparse, parts, vectors, shifted, longest, operand, sums)
            run_parts(store, size + n_values, n_jobs)
            typical = int(indptr[-1]) // max(1, n_rows)
        else:
            given, values = flat_parts(to_dense(X))[0], np.empty(n_rows * n_features, dtype)
            indptr, indices = np.empty(0, np.int64), np.empty(0, np.uint32)
            operand = Operand(values, indptr, indices, offsets, n_features)
            run_parts(
                lambda *part: _store_dense(given, vectors, values, sums, *part),
                len(given) / 2,
                n_jobs,
            )
            longest = typical = n_features
        if not geometry.is_quadratic:
            offsets *= -0.5 * geometry.of_distances
            return cls(operand, np.sqrt(longest * squares), longest, typical)
        if geometry.of_distances:
            np.multiply(squares, -0.5, out=offsets)
        else:
            np.subtract(frame.squared_origin / 2, offsets, out=offsets)
        return cls(operand, squares, longest, typical)
