"""The squared error with an L2 penalty or none, in closed form: primal or dual, by shape."""

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dpotrs

from widemargin.native.arrays import Array, Floats
from widemargin.rows.design import MatrixDesign
from widemargin.rows.matrix import to_dense
from widemargin.solvers.linear.aside import aside
from widemargin.solvers.linear.newton import CHOLESKY_COST, MOST_GRAM_COLUMNS, cholesky
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.problem import Problem, Solutions
from widemargin.solvers.linear.risk import Risk
from widemargin.solvers.linear.squared_errors import RowsAtHand, SquaredErrors, certify
from widemargin.solvers.whitening import whitener_of

# Under this pivot, as a share of its diagonal, the normal equations lose too many digits.
_LEAST_PIVOT = 1e-7
# A combination of columns is zero if it is shorter than this share of its parts.
_DEPENDENT = 1e-11
_BLOCK_VALUES = 2**21


def _is_affordable(risk: Risk, size: int, gram_nanoseconds: float) -> bool:
    """Return whether to factor a matrix of this size, and not to iterate."""
    cost = gram_nanoseconds + CHOLESKY_COST * size**3
    return size <= MOST_GRAM_COLUMNS and cost <= 300 * risk.product_nanoseconds + 30e6


def prefers_dual(errors: SquaredErrors, penalty: ElasticPenalty) -> bool:
    """The dual is for few rows, where the features are all penalised and the intercept is not."""
    risk = errors.risks[0]
    if errors.at_hand is None or risk.n_rows >= risk.shape[1] or errors.has_cheap_gram:
        return False
    l2 = penalty.l2[:-1][penalty.is_movable[:-1]]
    return type(penalty) is ElasticPenalty and penalty.l2[-1] == 0 and len(l2) > 0 and l2.min() > 0


def _live_system(gram: Floats, penalty: ElasticPenalty) -> tuple[Floats, Array]:
    system = gram.copy()
    penalty.add_to(system)
    is_live = penalty.is_movable & (system.diagonal() > 0)
    if not np.isfinite(system.diagonal()).all():
        raise ValueError("The products of X's columns overflow float64. Scale the columns.")
    return (system if is_live.all() else system[np.ix_(is_live, is_live)]), is_live


def _shortened(coef: Floats, null: Floats, has_intercept: bool) -> Floats:
    """Return the shortest of the fits that differ by columns of `null`, the intercept aside."""
    counted = slice(-1 if has_intercept else None)
    return coef - null @ np.linalg.lstsq(null[counted], coef[counted])[0] if null.size else coef


def _shortest(root: Floats, targets: Floats, cutoff: float, has_intercept: bool) -> Floats:
    """Solve `root @ w = targets` by least squares. Rank is judged on scaled columns."""
    lengths = np.linalg.norm(root, axis=0)
    left, values, right = aside(np.linalg.svd, root / lengths)
    rank = int(np.count_nonzero(values > cutoff * values[0]))
    coef = right[:rank].T @ (left[:, :rank].T @ targets / values[:rank, None]) / lengths[:, None]
    return _shortened(coef, right[rank:].T / lengths[:, None], has_intercept)


def _past_dependent_columns(
    system: Floats, pulls: Floats, is_live: Array, l2: Floats, data: RowsAtHand
) -> Floats | None:
    """Solve if the columns are sound but for exact dependence, as one-hot columns have it."""
    kept, whitener = whitener_of(system.copy(), _LEAST_PIVOT, data.design.n_jobs)
    others = np.setdiff1d(np.arange(len(system)), kept)
    solved, null = np.zeros(pulls.shape), np.zeros((len(system), len(others)))
    solved[kept] = whitener.T @ (whitener @ pulls[kept])
    null[kept] = -whitener.T @ (whitener @ system[np.ix_(kept, others)])
    null[others, np.arange(len(others))] = 1.0
    if len(others):
        # Its own rounding hides that from the Gram matrix, so a random mixture meets the rows.
        units = null / np.sqrt(system.diagonal() @ np.square(null))
        mixture = np.zeros((1, len(is_live)))
        mixture[0, is_live] = units @ np.random.default_rng(0).uniform(1, 2, len(others))
        square = np.square(data.design.times(mixture)) @ data.weights + np.square(mixture) @ l2
        if not square[0] < len(others) * _DEPENDENT**2:
            return None
    return _shortened(solved, null, is_live[-1])


def _from_rows(data: RowsAtHand, l2: Floats, is_live: Array) -> Floats:
    triangle, size = _triangle(*data), len(is_live)
    root = np.vstack([triangle[:size, :size], np.diag(np.sqrt(l2))])[:, is_live]
    targets = np.zeros((len(root), len(data.values)))
    targets[: min(size, len(triangle))] = triangle[:size, size:]
    return _shortest(root, targets, 1e-12, is_live[-1])


def _triangle(design: MatrixDesign, weights: Floats, values: Floats) -> Floats:
    """Return R of the QR factorisation of the weighted `[design, values]`, made block by block."""
    width, X = design.n_features + 1 + len(values), design.X
    triangle, step = np.zeros((0, width)), max(2 * width, _BLOCK_VALUES // width)
    for first in range(0, design.n_rows, step):
        some = slice(first, first + step)
        rows = to_dense(X[some]) - design.shift
        block = np.column_stack([rows, np.ones(len(rows)), values[:, some].T])
        triangle = scipy.linalg.qr(
            np.vstack([triangle, block * np.sqrt(weights[some, None])]),
            mode="r",
            check_finite=False,
        )[0][:width]
    return triangle


def solve_primal(
    gram: Floats,
    gradients: Floats,
    penalty: ElasticPenalty,
    data: RowsAtHand | None,
) -> Floats:
    """Return coefficients for each of `gradients`, the error's at zero.

    Where the normal equations are ill-conditioned, the rows are read again if `data` gives them.
    """
    system, is_live = _live_system(gram, penalty)
    coef, pulls = np.zeros(gradients.shape), -gradients[:, is_live].T
    if not is_live.any():
        return coef
    if (factor := cholesky(system, _LEAST_PIVOT)) is not None:
        solved = dpotrs(factor, pulls, lower=True)[0]
    elif data is not None and type(penalty) is ElasticPenalty:
        solved = _past_dependent_columns(system, pulls, is_live, penalty.l2, data)
        solved = _from_rows(data, penalty.l2, is_live) if solved is None else solved
    else:
        lengths = np.sqrt(system.diagonal())[:, None]
        solved = _shortest(system / lengths, pulls / lengths, 1e-13, is_live[-1])
    coef[:, is_live] = solved.T
    return coef


class RidgeDual:
    """The rows' weighted and centred inner products, with each feature over its penalty's root.

    `kernel` has `pin` added along `level`, the direction that a free intercept takes care of.
    """

    def __init__(self, design: MatrixDesign, weights: Floats, penalty: ElasticPenalty) -> None:
        self._design, self._weights, self.roots = design, weights, np.sqrt(weights)
        self._has_intercept, is_movable = penalty.has_free_intercept, penalty.is_movable[:-1]
        self._spread = np.divide(1.0, penalty.l2[:-1], out=is_movable * 1.0, where=is_movable)
        kernel, shares = design.row_products(np.sqrt(self._spread)), weights / weights.sum()
        if not np.isfinite(kernel.diagonal()).all():
            raise ValueError("The products of X's rows overflow float64. Scale the columns.")
        if self._has_intercept:
            kernel -= shares @ kernel
            kernel -= (kernel @ shares)[:, None]
        kernel *= self.roots
        self.kernel = np.multiply(kernel, self.roots[:, None], out=kernel)
        self.level = np.sqrt(shares) * self._has_intercept
        self.pin = float(self.kernel.diagonal().max()) or 1.0
        self.kernel += np.outer(self.pin * self.level, self.level)

    def system_at(self, strength: float) -> Floats:
        system = self.kernel.copy()
        system.reshape(-1)[:: len(system) + 1] += strength + self.pin * (self._weights == 0)
        return system

    def solve(self, values: Floats, strength: float) -> Floats:
        """Return coefficients for each row of `values`, which are centred for a free intercept."""
        targets = (values * self.roots).T
        if (factor := cholesky(self.system_at(strength), _LEAST_PIVOT)) is not None:
            multipliers = dpotrs(factor, targets, lower=True)[0]
        else:
            # Directions that the rows do not span add nothing to the coefficients but rounding.
            spectrum, basis = aside(np.linalg.eigh, self.kernel)
            is_spanned = spectrum > 1e-14 * len(spectrum) * spectrum[-1]
            basis, spectrum = basis[:, is_spanned], spectrum[is_spanned, None]
            multipliers = basis @ (basis.T @ targets / (spectrum + strength))
        multipliers -= np.outer(self.level, self.level @ multipliers)
        coef = self._design.transposed_times(np.ascontiguousarray(multipliers.T * self.roots))
        coef *= np.append(self._spread, 0.0)
        if self._has_intercept:
            errors = values - self._design.times(coef)
            coef[:, -1] = errors @ self._weights / self._weights.sum()
        return coef


def has_closed_form(errors: SquaredErrors, penalty: ElasticPenalty) -> bool:
    """Return whether the closed form is the faster way."""
    risk = errors.risks[0]
    if not prefers_dual(errors, penalty):
        size = risk.shape[1]
        return _is_affordable(risk, size, risk.hessian_nanoseconds(size) / len(errors.risks))
    assert errors.at_hand is not None
    kernel = MatrixDesign(errors.at_hand.design.X.T).gram_nanoseconds(risk.n_rows)
    return _is_affordable(risk, risk.n_rows, kernel / len(errors.risks))


def dual_of(errors: SquaredErrors, penalty: ElasticPenalty) -> RidgeDual:
    rows = errors.at_hand
    assert rows is not None
    return errors.once("dual", lambda: RidgeDual(rows.design, rows.weights, penalty))


def _solve_some(
    errors: SquaredErrors, penalty: ElasticPenalty, strength: float, some: slice
) -> tuple[Floats, Floats]:
    """Return those targets' coefficients, and their errors' gradients there."""
    at_zero, risk = np.array([origin.gradient for origin in errors.origins[some]]), errors.risks[0]
    rows = errors.at_hand and errors.at_hand._replace(values=errors.at_hand.values[some])
    if rows and prefers_dual(errors, penalty):
        coef = dual_of(errors, penalty).solve(rows.values, strength)
        return coef, at_zero + risk.hessian_times(np.zeros(risk.shape), coef)
    coef = solve_primal(errors.gram, at_zero, penalty.scaled(strength), rows)
    return coef, at_zero + coef @ errors.gram


def ridge_path(
    problem: Problem, errors: SquaredErrors, number: int, strengths: Floats
) -> Solutions:
    """Return the solutions of target `number`. The first to ask solves for them all."""

    def solve(some: slice) -> list[tuple[Floats, Floats]]:
        return [_solve_some(errors, problem.penalty, s, some) for s in strengths.tolist()]

    first, solved = errors.once("ridge", lambda: (strengths, solve(slice(None))))
    origin = errors.origins[number]
    if not np.array_equal(first, strengths):  # this target has strengths of its own
        solved, number = solve(slice(number, number + 1)), 0
    certificates = [
        certify(problem, strength, coef[number], gradient[number], origin)
        for strength, (coef, gradient) in zip(strengths.tolist(), solved, strict=True)
    ]
    coefs = np.array([coef[number : number + 1] for coef, _ in solved])
    return Solutions(coefs, certificates, np.array([origin.value, certificates[-1].objective]))
