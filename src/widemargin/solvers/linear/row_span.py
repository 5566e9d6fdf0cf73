"""The same problem with fewer columns: without the empty ones, or in the span of its few rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtrs

from widemargin.native.arrays import Floats, Indices
from widemargin.rows.design import MatrixDesign
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.problem import Problem
from widemargin.solvers.linear.risk import DesignRisk, is_of_matrix

# Shares of the longest row's square: below the first a pivot is rounding; above the other, sound.
_NO_PIVOT, _SOUND_PIVOT = 1e-13, 1e-7


class Smaller(NamedTuple):
    problem: Problem
    shrunk: Callable[[Floats], Floats]
    fill: Callable[
        [Floats, Floats], None
    ]  # writes its coefficients among the whole problem's zeros


def _on(problem: Problem, design: MatrixDesign, penalty: ElasticPenalty) -> Problem:
    risk = problem.risk
    assert isinstance(risk, DesignRisk)
    risk = DesignRisk(design, risk.loss, risk.targets, risk.weights)
    return replace(problem, risk=risk, penalty=penalty)


def _chosen(problem: Problem, columns: Indices | slice) -> Smaller:
    def fill(coef: Floats, whole: Floats) -> None:
        whole[:, columns] = coef

    return Smaller(problem, lambda coef: np.ascontiguousarray(coef[:, columns]), fill)


def _without_empty_columns(problem: Problem, design: MatrixDesign) -> Smaller | None:
    """Hashed features have many."""
    narrow, penalty = design.without_empty_columns(), problem.penalty
    if narrow is None or penalty.lower.max() > 0 or penalty.upper.min() < 0:
        return None
    columns = np.append(narrow[1], design.n_features)
    return _chosen(_on(problem, narrow[0], penalty.on(columns)), columns)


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


def _in_span_of_rows(problem: Problem, design: MatrixDesign) -> Smaller | None:
    """Under an L2 penalty, the best coefficients are a combination of the rows."""
    penalty, n_rows = problem.penalty, design.n_rows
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

    def fill(coef: Floats, whole: Floats) -> None:
        shares = np.zeros((len(coef), n_rows))
        shares[:, basis] = dtrtrs(triangle, coef[:, :-1].T, lower=True, trans=1)[0].T
        whole[:, :-1] = design.transposed_times(shares)[:, :-1] * scale * scale
        whole[:, -1] = coef[:, -1]

    turned = _on(problem, rows.on_threads(design.n_jobs), penalty.on(columns))
    return Smaller(replace(turned, is_in_span=True), shrunk, fill)


def smaller(problem: Problem, may_turn: bool) -> Smaller:
    """Without `may_turn`, the columns that remain are as they were."""
    risk, found = problem.risk, None
    is_plain = type(problem.penalty) is ElasticPenalty and problem.preconditioner is None
    if is_plain and is_of_matrix(risk):
        found = _in_span_of_rows(problem, risk.design) if may_turn else None
        found = found or _without_empty_columns(problem, risk.design)
    return found or _chosen(problem, slice(None))
