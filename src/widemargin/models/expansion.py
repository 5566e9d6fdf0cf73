"""Weighted sums of kernel values against the support vectors: the scores of a kernel model."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.kernels.base import Kernel, Sources
from widemargin.kernels.columns import take
from widemargin.kernels.given import Precomputed, UserFunction
from widemargin.kernels.jobs import Gram, Jobs, padded_block_of
from widemargin.kernels.numeric import Linear
from widemargin.kernels.stored import Held, StoredGram
from widemargin.kernels.tiles import STRIP_ROWS
from widemargin.models.multiclass import pair_scores
from widemargin.native.arrays import Floats, Indices
from widemargin.rows.matrix import Matrix, to_dense
from widemargin.rows.moments import Scaling


@dataclass(frozen=True)
class Expansion:
    """The scores `dual_coef @ K(vectors, x) + intercept`.

    With `class_sizes`, the vectors are grouped by class and there is a score for each pair of
    classes, in LIBSVM's layout: class i's coefficients against class j are in row j - 1 of
    `dual_coef` if i < j, and otherwise in row j.
    """

    kernel: Kernel | Precomputed | UserFunction
    scaling: Scaling | None
    n_features: int  # for a given kernel, the number of training rows
    support: Indices  # the vectors' numbers among the training rows
    vectors: Matrix  # unscaled; empty for a given kernel
    dual_coef: Floats
    intercept: Floats
    class_sizes: Indices | None

    def __post_init__(self) -> None:
        # Compiled code checks no bounds, and these arrays may come from a file.
        (n_rows, n_vectors), sizes = self.dual_coef.shape, self.class_sizes
        n_scores = n_rows if sizes is None else n_rows * (n_rows + 1) // 2
        fits = self.support.shape == (n_vectors,) and self.intercept.shape == (n_scores,)
        if isinstance(self.kernel, Kernel):
            fits &= self.vectors.shape == (n_vectors, self.n_features)
        else:
            fits &= bool(np.all((self.support >= 0) & (self.support < self.n_features)))
        if sizes is not None:
            fits &= sizes.shape == (n_rows + 1,) and sizes.min() >= 0 and sizes.sum() == n_vectors
        if not (fits and (self.scaling is None or len(self.scaling.mean) == self.n_features)):
            raise ValueError("The model's arrays do not fit together.")

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _sources(self) -> Sources:
        assert isinstance(self.kernel, Kernel)
        return self.kernel.prepare(self.vectors, self.scaling)

    @cached_property
    def _coef(self) -> Floats:
        return np.require(self.dual_coef, np.float64, ["C", "W", "E"])

    @cached_property
    def _group_sizes(self) -> Indices:
        return np.array([len(self.support)] if self.class_sizes is None else self.class_sizes)

    def _by_score(self, group_sums: Floats, intercept: Floats) -> Floats:
        """Turn `group_sums[group, row, row of dual_coef]` into `[row, score]`."""
        if self.class_sizes is None:
            return group_sums[0] + intercept
        scores = np.empty((group_sums.shape[1], len(intercept)))
        pair_scores(group_sums, np.require(intercept, np.float64, ["C", "W", "E"]), scores)
        return scores

    def _combine(self, coef: Floats, columns: Matrix) -> Floats:
        """Return, for each score, the sum of its `coef` times the rows of `columns`."""
        ends = np.cumsum(self._group_sizes).tolist()
        groups = map(slice, [0, *ends], ends)
        sums = np.array([columns[group].T @ coef[:, group].T for group in groups], order="C")
        return self._by_score(sums, np.zeros(len(self.intercept))).T

    @cached_property
    def hyperplanes(self) -> tuple[Floats, Floats]:
        """Return the weights and intercepts of a linear kernel's scores, on unscaled rows."""
        assert isinstance(self.kernel, Linear)
        weights = self._combine(self._coef, self.vectors)
        columns = take(np.arange(self.n_features), self.kernel.columns)
        uses = np.bincount(columns, minlength=self.n_features)
        if self.scaling is None:
            return weights * uses, self.intercept
        totals = self._combine(self._coef, np.ones((len(self.support), 1)))
        weights = (weights - totals * self.scaling.mean) * uses / self.scaling.deviation**2
        return weights, self.intercept - weights @ self.scaling.mean

    def row_nanoseconds(self) -> float:
        """Estimate a row's time in float32; 0 where float32 is not on offer."""
        if isinstance(self.kernel, Linear) or not isinstance(self.kernel, Kernel):
            return 0.0
        return len(self.support) * self._sources.entry_nanoseconds

    def row_size(self, X: Any) -> int:
        """Count the numbers that are held for one row of `X` while it is scored."""
        width = self.n_features * isinstance(self.kernel, UserFunction)
        if isinstance(self.kernel, Kernel):
            width = X.size // max(1, X.shape[0])  # of a sparse matrix, only what is stored
        if isinstance(self.kernel, Kernel) and not isinstance(self.kernel, Linear):
            width = max(width, self._sources.row_size)
        return width + 4 * len(self._group_sizes) * len(self.dual_coef)

    def gram(self, X: Any, dtype: type, n_jobs: int | None) -> Gram:
        """Return the kernel matrix between the rows of `X` and the vectors."""
        assert isinstance(self.kernel, Kernel)
        return self.kernel.gram(self._sources, X, dtype, n_jobs)

    def errors(self, gram: Gram) -> Floats:
        """Estimate each score's greatest rounding error on that matrix."""
        squares = np.square(self._coef * gram.noise)
        if self.class_sizes is None:
            return np.sqrt(squares.sum(axis=1))
        return np.sqrt(self._combine(squares, np.ones((len(self.support), 1)))[:, 0])

    def scores(self, gram: Gram, n_rows: int) -> Floats:
        sizes, n_outputs = self._group_sizes.tolist(), len(self.dual_coef)
        spans, first = [], 0
        for group, size in enumerate(sizes):
            spans.append((0, n_rows, first, size, group * n_rows * n_outputs))
            first += size
        jobs = Jobs(np.array(spans, np.int64), np.arange(n_rows), np.arange(first))
        sums = np.zeros((len(sizes), n_rows, n_outputs))
        gram.accumulate(jobs, self._coef, sums.reshape(-1))
        return self._by_score(sums, self.intercept)

    def _given_scores(self, values: Floats, columns: Indices, n_jobs: int | None) -> Floats:
        """Return the scores of rows whose kernel values with the vectors are in those columns."""
        gram = StoredGram(Held.columns(values, columns), np.zeros(len(columns)), n_jobs)
        return self.scores(gram, len(values))

    def exact_scores(self, X: Any, n_rows: int, n_jobs: int | None) -> Floats:
        if isinstance(self.kernel, Linear):
            weights, intercept = self.hyperplanes
            scores = np.ascontiguousarray(to_dense(X @ weights.T)) + intercept
        elif isinstance(self.kernel, Kernel):
            gram = self.gram(X, np.float64, n_jobs)
            if n_rows < STRIP_ROWS < len(self.dual_coef):  # a strip's sums would be mostly idle
                vectors = np.arange(len(self.support))
                values = padded_block_of(gram, np.arange(n_rows), vectors)
                scores = self._given_scores(values, vectors, n_jobs)
            else:
                scores = self.scores(gram, n_rows)
        else:
            scores = self._given_scores(self.kernel.matrix(X), self.support, n_jobs)
        if not np.isfinite(scores).all():
            raise ValueError(
                "The kernel overflows on X. Check that X is in the units of the training data."
            )
        return scores
