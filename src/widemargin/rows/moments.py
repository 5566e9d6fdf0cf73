"""Weighted means and variances of columns, and the scaling that is learnt from them."""

from dataclasses import dataclass

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled
from widemargin.rows.matrix import Matrix, flat_parts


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

    def scaling(self) -> Scaling:
        """Return the scaling to unit variance; a constant column is only centred."""
        return Scaling(self.mean, np.where(self.variance > 0, np.sqrt(self.variance), 1.0))

    def standardised(self) -> "Moments":
        return Moments(np.zeros_like(self.mean), (self.variance > 0).astype(np.float64))

    def overall_variance(self) -> float:
        """Return the variance of all the entries together, as `X.var()` does."""
        spread = self.mean - self.mean.sum() / len(self.mean)
        return float(self.variance.sum() + np.square(spread).sum()) / len(self.mean)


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
    sums = np.zeros((4, X.shape[1]))
    _accumulate(*flat_parts(X), weights, int(weights.argmax()), sums)
    return Moments(sums[0], sums[1])
