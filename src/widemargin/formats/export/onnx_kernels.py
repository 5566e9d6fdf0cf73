"""The part of an ONNX graph that turns features into scores."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.formats.export.graph import Tensor, side_by_side
from widemargin.formats.export.machine import ExportError
from widemargin.kernels import formulas
from widemargin.kernels.columns import take
from widemargin.kernels.combined import Multiple, Product, Sum
from widemargin.kernels.given import Precomputed
from widemargin.kernels.numeric import Linear, NumericKernel
from widemargin.models.expansion import Expansion
from widemargin.rows.matrix import Matrix, to_dense
from widemargin.rows.moments import Scaling

# A block's largest tensor stays near the level-2 cache.
_BLOCK_NUMBERS = 2**17
_LEAST_PRODUCT_ROWS = 64
# Below this share of entries, gathering them beats a dense product.
_SPARSE_SHARE = 0.02
_TERMS: dict[type, Callable[[Tensor, Any], Tensor]] = {
    formulas.MinimumTerm: lambda x, z: x.at_most(z),
    formulas.HarmonicTerm: lambda x, z: x * (2 * z) / (x + z).at_least(np.finfo(float).tiny),
}


def _stays_sparse(vectors: Matrix) -> bool:
    return sp.issparse(vectors) and 0 < vectors.nnz < _SPARSE_SHARE * math.prod(vectors.shape)


def _sparse_sums(x: Tensor, vectors: Matrix, term: Callable[[Tensor, Any], Tensor]) -> Tensor:
    """Sum `term` over each vector's entries, as the differences of a running total."""
    terms = term(x.take(np.append(0, vectors.indices)), np.append(0, vectors.data))
    totals = terms.apply("CumSum", np.array(1))
    return totals.take(vectors.indptr[1:]) - totals.take(vectors.indptr[:-1])


def _argument(kernel: NumericKernel, x: Tensor, vectors: Matrix, scaling: Scaling | None) -> Tensor:
    """Return the sum of the kernel's terms, which for a distance is minus half of it."""
    geometry, is_product = kernel.geometry, isinstance(kernel.term, formulas.ProductTerm)
    if not (is_product or type(kernel.term) in _TERMS):
        raise ExportError(f"{kernel} has no ONNX form. Export a fit with kernel='precomputed'.")
    term = (lambda x, z: x * z) if is_product else _TERMS[type(kernel.term)]
    # A minimum is 0 against an absent entry only in a histogram.
    if not (_stays_sparse(vectors) and (is_product or geometry.of_histograms)):
        x.graph.make_room(8 * math.prod(vectors.shape))
        vectors = to_dense(vectors)
    vectors, centre = vectors.astype(np.float64), np.zeros(vectors.shape[1])
    if scaling is not None and kernel.is_scalable:
        x, vectors = x / scaling.deviation, vectors @ sp.diags(1 / scaling.deviation)
        centre = centre if geometry.of_distances else scaling.mean / scaling.deviation
    if geometry.of_distances and is_product and not sp.issparse(vectors):
        centre = vectors.mean(axis=0)  # so that an offset cancels before it is squared
    x = x - centre if centre.any() else x
    if sp.issparse(vectors):
        sums = _sparse_sums(x, vectors, term)
        sums = sums - x @ centre[:, None] if centre.any() else sums
    else:
        vectors = vectors - centre
        sums = x @ vectors.T if is_product else term(x.reshape(0, 1, -1), vectors).sum(2, False)
    if not geometry.of_distances:
        return sums
    if is_product:
        x, vectors = x * x, vectors.power(2) if sp.issparse(vectors) else np.square(vectors)
    return sums - x.sum() * 0.5 - np.ravel(vectors.sum(axis=1)) * 0.5


def _matrix(kernel: Any, x: Tensor, vectors: Matrix, scaling: Scaling | None) -> Tensor:
    """Return `K[row, vector]`."""
    if not isinstance(kernel, NumericKernel | Sum | Product | Multiple):
        raise ExportError(
            f"ONNX takes the built-in kernels of numbers, and not {kernel!r}. "
            "Fit on that kernel's matrix with kernel='precomputed'."
        )
    if kernel.columns is not None:
        places = take(np.arange(vectors.shape[1]), kernel.columns)
        x, vectors = x.take(places), take(vectors, kernel.columns)
        scaling = scaling and Scaling(scaling.mean[places], scaling.deviation[places])
    if isinstance(kernel, Multiple):
        return _matrix(kernel.kernel, x, vectors, scaling) * kernel.factor
    if isinstance(kernel, Sum | Product):
        first, second = (_matrix(part, x, vectors, scaling) for part in (kernel.k1, kernel.k2))
        return first + second if isinstance(kernel, Sum) else first * second
    argument, formula = _argument(kernel, x, vectors, scaling), kernel.formula()
    if formula.function == formulas.EXPONENTIAL:
        return (argument * (formula.slope / formulas.LOG2_E)).apply("Exp")
    argument = argument * formula.slope + formula.constant
    return argument.apply("Tanh") if formula.function == formulas.TANH else argument**formula.degree


def _weighted_sums(matrix: Tensor, expansion: Expansion) -> Tensor:
    if (sizes := expansion.class_sizes) is None:
        return matrix @ expansion.dual_coef.T
    # Class c's sums against each of the others are in columns c * (n_classes - 1) onwards.
    groups = np.split(np.arange(sizes.sum()), sizes.cumsum()[:-1])
    sums = side_by_side(
        [
            matrix.take(group if len(group) else [0])
            @ (expansion.dual_coef[:, group].T if len(group) else np.zeros((1, len(sizes) - 1)))
            for group in groups
        ]
    )
    (first, second), step = np.triu_indices(len(sizes), 1), len(sizes) - 1
    return sums.take(first * step + second - 1) + sums.take(second * step + first)


def _block_rows(kernel: Any, vectors: Matrix) -> int:
    if parts := [part for part in vars(kernel).values() if hasattr(part, "columns")]:
        return min(_block_rows(part, vectors) for part in parts)
    is_product = isinstance(getattr(kernel, "term", None), formulas.ProductTerm)
    if is_product and not _stays_sparse(vectors):
        return max(_LEAST_PRODUCT_ROWS, _BLOCK_NUMBERS // vectors.shape[0])
    return max(1, _BLOCK_NUMBERS // max(1, vectors.size))


def scores(x: Tensor, expansion: Expansion) -> Tensor:
    """Mirror `Expansion.exact_scores`."""
    kernel, vectors = expansion.kernel, expansion.vectors
    if isinstance(kernel, Linear):
        weights, intercept = expansion.hyperplanes
        return x @ weights.T + intercept
    if len(expansion.support) == 0:
        return x @ np.zeros((expansion.n_features, len(expansion.intercept))) + expansion.intercept
    if isinstance(kernel, Precomputed):
        return _weighted_sums(x.take(expansion.support), expansion) + expansion.intercept

    def of_block(block: Tensor) -> Tensor:
        return _weighted_sums(_matrix(kernel, block, vectors, expansion.scaling), expansion)

    return x.graph.in_blocks(x, _block_rows(kernel, vectors), of_block) + expansion.intercept
