"""Weighted means and variances of columns, and the scaling that is learnt from them."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled
from widemargin.rows.matrix import Matrix, flat_parts
from widemargin.rows.used_columns import ColumnSet


@dataclass(frozen=True)
class Scaling:
    """Standardises a row as `(x - mean) / deviation`."""

    mean: Floats
    deviation: Floats

    def __post_init__(self) -> None:
        if self.mean.ndim != 1 or self.mean.shape != self.deviation.shape:
            raise ValueError("A scaling needs one mean and one deviation for each column.")


@dataclass(frozen=True)
class Moments:
    mean: Floats
    variance: Floats
    # Empty columns may be left out. `columns` then numbers the others.
    n_empty: int = 0
    columns: Indices | None = None

    @property
    def n_columns(self) -> int:
        return len(self.mean) + self.n_empty

    def of_every_column(self) -> "Moments":
        if self.columns is None:
            return self
        mean, variance = np.zeros((2, self.n_columns))
        mean[self.columns], variance[self.columns] = self.mean, self.variance
        return Moments(mean, variance)

    def scaling(self) -> Scaling:
        """Return the scaling to unit variance; a constant column is only centred."""
        whole = self.of_every_column()
        return Scaling(whole.mean, np.where(whole.variance > 0, np.sqrt(whole.variance), 1.0))

    def standardised(self) -> "Moments":
        return replace(self, mean=np.zeros_like(self.mean), variance=np.sign(self.variance))

    def overall_variance(self) -> float:
        """Return the variance of all the entries together, as `X.var()` does."""
        centre = self.mean.sum() / self.n_columns
        spread = np.square(self.mean - centre).sum() + self.n_empty * centre * centre
        return float(self.variance.sum() + spread) / self.n_columns


@compiled
def _accumulate(
    values: Array, indptr: Indices, indices: Array, weights: Floats, pivot: int, sums: Floats
) -> None:
    """Fill `sums` with each column's mean and variance.

    Values are measured from those of the row `pivot`, so that a large offset cancels before
    anything is squared, and a constant column has a variance of exactly zero.
    """
    mean, variance, origin, covered = sums[0], sums[1], sums[2], sums[3]
    n_columns, total = len(mean), 0.0
    if len(indptr) == 0:
        for j in range(n_columns):
            origin[j] = values[pivot * n_columns + j]
    else:
        for k in range(indptr[pivot], indptr[pivot + 1]):
            origin[indices[k]] = values[k]
    for i in range(len(weights)):
        weight = weights[i]
        total += weight
        if weight == 0:
            continue
        if len(indptr) == 0:
            row = values[i * n_columns : (i + 1) * n_columns]
            for j in range(n_columns):
                gap = row[j] - origin[j]
                mean[j] += weight * gap
                variance[j] += weight * gap * gap
        else:
            for k in range(indptr[i], indptr[i + 1]):
                column = indices[k]
                gap = values[k] - origin[column]
                mean[column] += weight * gap
                variance[column] += weight * gap * gap
                covered[column] += weight
    for j in range(n_columns):
        zeros = total - covered[j] if len(indptr) else 0.0
        gap = (mean[j] - zeros * origin[j]) / total
        square = (variance[j] + zeros * origin[j] * origin[j]) / total - gap * gap
        mean[j], variance[j] = origin[j] + gap, 0.0 if square < 0 else square


def column_moments(X: Matrix, weights: Floats) -> Moments:
    """Return the columns' moments, a weight of k counting as k copies of its row."""
    used = ColumnSet.if_few(X)
    sums = np.zeros((4, used.size if used else X.shape[1]))
    _accumulate(*(used.flat_parts if used else flat_parts)(X), weights, int(weights.argmax()), sums)
    columns = used.columns(X.indices) if used else None
    return Moments(sums[0], sums[1], X.shape[1] - sums.shape[1], columns)
