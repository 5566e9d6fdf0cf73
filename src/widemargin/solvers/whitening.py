"""Finds a Gram matrix's independent variables, and the inverse of their Cholesky factor.

A large one goes a panel at a time: one LAPACK call would use one core, and hold off Ctrl-C.
"""

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from widemargin.native.arrays import Floats, Indices
from widemargin.native.threads import run_tasks, thread_count

_PANEL, _MOST_AT_ONCE = 256, 1500
# For stability, a pivot must be at least this share of any that waits outside the panel.
_PIVOT_SHARE = 0.03


class _Factor:
    """`lower[i, :rank]` is row i in terms of the kept rows, and `left[i]` what that leaves."""

    def __init__(self, matrix: Floats, n_jobs: int | None) -> None:
        self._matrix, self._n_threads = matrix, thread_count(n_jobs)
        self._width = _PANEL if len(matrix) > _MOST_AT_ONCE else len(matrix)
        self.lower, self.inverse = np.zeros(matrix.shape), np.zeros(matrix.shape)
        self.left, self.kept = matrix.diagonal().copy(), np.empty(0, np.int64)

    def extend(self, least_pivot: float) -> None:
        """Keep some of the rows that are the least explained."""
        rank, ranked = len(self.kept), np.argsort(-self.left, kind="stable")
        waiting = ranked[: np.count_nonzero(self.left > least_pivot)]
        panel, outside = waiting[: self._width], self.left[waiting[self._width :]].max(initial=0)
        known = self.lower[panel, :rank]
        block = self._matrix[panel].take(panel, axis=1)
        if rank:
            block -= known @ known.T
        corner, order, count, _ = dpstrf(block.T, tol=max(least_pivot, _PIVOT_SHARE * outside))
        if count == 0:  # what seemed to be left was rounding
            self.left[panel] = 0.0
            return
        order, columns = order[:count] - 1, slice(rank, rank + count)
        new, known = panel[order], known[order]
        inverse = self.inverse[columns, columns] = np.tril(dtrtri(corner[:count, :count])[0].T)
        self.left[new], self.kept = 0.0, np.append(self.kept, new)
        others = np.flatnonzero(self.left > least_pivot)
        n_groups = -(-len(others) // _PANEL)

        def work(task: int) -> None:
            if task < n_groups:
                rows = others[task * _PANEL : (task + 1) * _PANEL]
                rest = self._matrix[np.ix_(rows, new)] - self.lower[rows, :rank] @ known.T
                values = self.lower[rows, columns] = rest @ inverse.T
                self.left[rows] -= np.square(values).sum(axis=1)
            else:
                first = (task - n_groups) * _PANEL
                some = slice(first, min(first + _PANEL, rank))
                above = known[:, first:] @ self.inverse[first:rank, some]
                self.inverse[columns, some] = -inverse @ above

        run_tasks(work, n_groups + -(-rank // _PANEL), self._n_threads)


def whitener_of(matrix: Floats, least_pivot: float, n_jobs: int | None) -> tuple[Indices, Floats]:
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
    factor = _Factor(matrix, n_jobs)
    while factor.left.max() > least_pivot:
        factor.extend(least_pivot)
    kept, inverse = factor.kept, factor.inverse
    del factor
    if len(kept) == 0:  # the kernel is zero, and so is its one feature
        return np.zeros(1, np.int64), np.zeros((1, 1))
    inverse = np.ascontiguousarray(inverse[: len(kept), : len(kept)])
    inverse *= scale[kept]
    return kept, inverse
