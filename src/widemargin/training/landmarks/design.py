"""The landmark features of some rows, as a design that never has to hold them.

Products go through the plain similarities, a block at a time. Only their short results are
whitened.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin.kernels.given import count_rows
from widemargin.models.landmark_basis import Basis
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.threads import run_tasks
from widemargin.rows.design import EXACT, MatrixDesign, Roughness
from widemargin.rows.gram import dense_nanoseconds
from widemargin.rows.sampling import weighted_sample
from widemargin.solvers.linear.losses import CoupledTerms
from widemargin.solvers.linear.risk import DesignRisk
from widemargin.training.landmarks.precision import Precision
from widemargin.training.landmarks.similarities import Block, Similarities

_MOST_PARTS = 64
# A sampled Gram matrix has at least so many rows for each feature, and else costs so many products.
_SAMPLED_FOR_A_FEATURE, _SAMPLED_FOR_PRODUCTS = 4, 1.0
_MOST_SAMPLED_VALUES = 2**24


def gram_row_nanoseconds(basis: Basis, dtype: type) -> float:
    """Return the time to whiten a row and add it to a Gram matrix."""
    return dense_nanoseconds(2, basis.size) * np.dtype(dtype).itemsize / 8


def sample_size(basis: Basis, dtype: type, product_nanoseconds: float) -> float:
    affordable = _SAMPLED_FOR_PRODUCTS * product_nanoseconds / gram_row_nanoseconds(basis, dtype)
    return max(_SAMPLED_FOR_A_FEATURE * basis.size, affordable)


def feature_gram(
    similarities_of: Callable[[Indices], Array],
    weights: Floats,
    basis: Basis,
    dtype: type,
    n_jobs: int | None,
) -> Floats:
    """Return `Design.gram` of the features of some rows, given a way to their similarities."""
    # Plain similarities are too alike for float32 to tell their products apart.
    dtype, size = np.float64 if basis.whitener is None else dtype, basis.size
    step, total = max(_MOST_SAMPLED_VALUES // size, size), np.zeros((size + 1, size + 1))
    for first in range(0, len(weights), step):
        rows = np.arange(first, min(first + step, len(weights)))
        features: Array = np.empty((len(rows), size), dtype)
        basis.fill(features, rows, similarities_of, n_jobs)
        total += MatrixDesign(features, None, n_jobs).gram(
            weights[rows], None, Roughness(dtype is np.float32)
        )
    return total


class LandmarkDesign:
    def __init__(
        self, X: Any, basis: Basis, precision: Precision, cache_bytes: float, n_jobs: int | None
    ) -> None:
        self.X, self.basis, self._rough_dtype, self._n_jobs = X, basis, precision.rough, n_jobs
        self.n_rows, self.n_features = count_rows(X), basis.size
        self._exact = self._rough = Similarities(X, basis, precision.rough, cache_bytes, n_jobs)
        if precision.exact is not precision.rough:
            room = cache_bytes - self._rough.n_bytes
            self._exact = Similarities(X, basis, precision.exact, room, n_jobs)
        self.product_nanoseconds = self._rough.product_nanoseconds
        self.n_sampled = sample_size(basis, precision.rough, self.product_nanoseconds)

    def _sum_blocks(
        self, rows: Indices, n_outputs: int, work: Callable[[Block, Indices], Any], rough: bool
    ) -> Any:
        """Add up the work on blocks of these rows, in an order that the threads do not affect."""
        similarities = self._rough if rough else self._exact
        step = self.basis.block_rows * (2 if similarities.is_fused else 1)
        starts = range(0, len(rows), step)
        sums: list[Any] = [0.0] * min(len(starts), _MOST_PARTS)

        def add(part: int) -> None:
            with np.errstate(all="ignore"):
                for first in starts[part :: len(sums)]:
                    some = rows[first : first + step]
                    sums[part] += work(similarities.block(some, n_outputs), some)

        run_tasks(add, len(sums), self.basis.thread_count(self._n_jobs))
        return sum(sums)

    def scorer(self, coef: Floats) -> Callable[[Block], Floats]:
        on_landmarks = self.basis.whitened(coef[:, :-1], transposed=True)
        return lambda block: block.times(on_landmarks) + coef[:, -1:]

    def sum_rows(
        self, is_used: Array, values_of: Callable[[Block, Indices], Floats], rough: bool
    ) -> Floats:
        """Return `transposed_times` of values that are zero where `is_used[output, row]` is not."""

        def add(block: Block, rows: Indices) -> Floats:
            values = values_of(block, rows)
            return np.column_stack([block.transposed_times(values), values.sum(axis=1)])

        sums = np.zeros((len(is_used), self.n_features + 1))
        sums += self._sum_blocks(np.flatnonzero(is_used.any(axis=0)), len(is_used), add, rough)
        sums[:, :-1] = self.basis.whitened(sums[:, :-1])
        return sums

    def times(self, coef: Floats) -> Floats:
        scores, scores_of = np.empty((len(coef), self.n_rows)), self.scorer(coef)

        def score(block: Block, rows: Indices) -> float:
            scores[:, rows[0] : rows[-1] + 1] = scores_of(block)
            return 0.0

        self._sum_blocks(np.arange(self.n_rows), len(coef), score, rough=False)
        return scores

    def transposed_times(self, values: Floats) -> Floats:
        return self.sum_rows(values != 0, lambda _, rows: values.take(rows, axis=1), rough=False)

    def gram_times(self, weights: Floats, coef: Floats) -> Floats:
        return self.transposed_times(weights * self.times(coef))

    def squares(self, weights: Floats) -> Floats:
        return np.array([self.gram(each).diagonal() for each in weights])

    def gram(
        self, weights: Floats, columns: Indices | None = None, rough: Roughness = EXACT
    ) -> Floats:
        """Return an estimate from a sample of the rows, which serves only as a preconditioner."""
        assert columns is None
        rows, weights = weighted_sample(weights, self.n_sampled)
        given = weights, self.basis, self._rough_dtype, self._n_jobs
        return feature_gram(lambda some: self._rough.entries(rows[some]), *given)

    def gram_nanoseconds(self, n_columns: int) -> float:
        return min(self.n_sampled, self.n_rows) * gram_row_nanoseconds(
            self.basis, self._rough_dtype
        )


class LandmarkRisk(DesignRisk):
    design: LandmarkDesign

    def hessian_times(self, coef: Floats, direction: Floats) -> Floats:
        """Make each block once for both products, and only of the rows that have curvature."""
        terms, moves_of = self.terms(coef), self.design.scorer(direction)

        def curved(block: Block, rows: Indices) -> Floats:
            moves = moves_of(block)
            if not isinstance(terms, CoupledTerms):
                return terms.curvatures[:, rows] * moves
            moves -= np.einsum("ki,ki->i", terms.probabilities[:, rows], moves)
            return terms.shares[:, rows] * moves

        return self.design.sum_rows(terms.curvatures > 0, curved, rough=True)
