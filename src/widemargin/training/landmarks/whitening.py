"""Finds which landmarks add anything to the others, and the inverse of their Cholesky factor."""

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from widemargin.native.arrays import Floats, Indices


def whitener_of(matrix: Floats, least_pivot: float) -> tuple[Indices, Floats]:
    """Return `kept` and a lower triangle W, such that `W @ matrix[kept][:, kept] @ W.T` is I.

    A row is left out if the kept ones explain all but `least_pivot` of its diagonal entry.
    `matrix` is overwritten.
    """
    diagonal = matrix.diagonal()
    scale = np.divide(1, np.sqrt(np.abs(diagonal)), out=np.zeros(len(matrix)), where=diagonal > 0)
    # The most central row goes first, so that the rows' order does not settle the tie.
    scale *= 1 + 1e-3 * scale * (matrix @ scale) / len(matrix)
    matrix *= scale
    matrix *= scale[:, None]
    factor, order, rank, _ = dpstrf(matrix.T, tol=least_pivot, overwrite_a=True)
    kept = order[:rank].astype(np.int64) - 1
    if rank == 0:  # the kernel is zero, and so is its one feature
        return np.zeros(1, np.int64), np.zeros((1, 1))
    return kept, np.tril(dtrtri(factor[:rank, :rank], overwrite_c=True)[0].T) * scale[kept]
