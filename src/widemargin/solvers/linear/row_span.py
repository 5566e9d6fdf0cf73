"""A problem of few, wide rows, in their span: under an L2 penalty the optimum lies there."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtrs

from widemargin.native.arrays import Floats, Indices
from widemargin.rows.design import MatrixDesign
from widemargin.solvers.linear.problem import Problem
from widemargin.solvers.linear.risk import DesignRisk, is_of_matrix

# Shares of the longest row's square: below the first a pivot is rounding; above the other, sound.
_NO_PIVOT, _SOUND_PIVOT = 1e-13, 1e-7


class Smaller(NamedTuple):
    """A problem with fewer columns, and the ways to its coefficients and back."""

    problem: Problem
    shrunk: Callable[[Floats], Floats] = np.ascontiguousarray
    restored: Callable[[Floats], Floats] = np.ascontiguousarray


def _span(design: MatrixDesign, scale: Floats) -> tuple[MatrixDesign, Indices] | None:
    """Return rows with the same inner products, and the basis among them, which is a triangle."""
    kernel = design.row_products(scale)
    size = float(kernel.diagonal().max())
    if not 0 < size < np.inf:
        return None
    factor, order, rank, _ = dpstrf(kernel, tol=_NO_PIVOT * size, lower=True)
    if 2 * rank < len(kernel) or factor[rank - 1, rank - 1] ** 2 < _SOUND_PIVOT * size:
        return None  # some columns swamp the others
    return MatrixDesign(np.tril(factor[:, :rank])[np.argsort(order)]), order[:rank] - 1


def in_span_of_rows(problem: Problem) -> Smaller | None:
    risk, penalty, n_rows = problem.risk, problem.penalty, problem.risk.n_rows
    if not is_of_matrix(risk) or problem.preconditioner is not None:
        return None
    design = risk.design
    is_cheap = 0.1 * n_rows**3 < 30 * design.product_nanoseconds + 1e6
    if not (is_cheap and 1.5 * n_rows < design.n_features and penalty.is_ridge):
        return None
    if design.is_sparse and design.is_shifted:
        return None
    scale = np.sqrt(penalty.l2[0] / penalty.l2[:-1])
    if (span := design.once("span", lambda: _span(design, scale), scale.tobytes())) is None:
        return None
    rows, basis = span
    triangle, columns = rows.X[basis], np.append(np.zeros(len(basis), int), design.n_features)

    def shrunk(coef: Floats) -> Floats:
        scores = design.times(coef)[:, basis] - coef[:, -1:]
        return np.column_stack([dtrtrs(triangle, scores.T, lower=True)[0].T, coef[:, -1]])

    def restored(coef: Floats) -> Floats:
        shares = np.zeros((len(coef), n_rows))
        shares[:, basis] = dtrtrs(triangle, coef[:, :-1].T, lower=True, trans=1)[0].T
        slopes = design.transposed_times(shares)[:, :-1] * scale * scale
        return np.column_stack([slopes, coef[:, -1]])

    turned = DesignRisk(rows.on_threads(design.n_jobs), risk.loss, risk.targets, risk.weights)
    smaller = replace(problem, risk=turned, penalty=penalty.on(columns), is_in_span=True)
    return Smaller(smaller, shrunk, restored)
