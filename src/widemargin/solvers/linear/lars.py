"""Least angle regression, and the lasso's exact path.

After Efron, Hastie, Johnstone and Tibshirani (2004), "Least Angle Regression". As the strength
falls, each active column's correlation with the error stays at `strength * l1`, and the
coefficients move in straight lines between the knots where a column joins or leaves.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled
from widemargin.solvers import factor as cholesky
from widemargin.solvers.driver import Certificate, Ending
from widemargin.solvers.linear.descent import limit_reached
from widemargin.solvers.linear.problem import Goal, Job, Problem, Solutions
from widemargin.solvers.linear.risk import is_of_matrix
from widemargin.solvers.linear.squared_errors import Origin, certify

# A column that the active ones explain but for this share of its square depends on them.
_DEPENDENT = 1e-11
# Rounding leaves about this share of the first correlations.
_NOISE = 1e-13
_MOST_STEPS_IN_PLACE = 1000


@dataclass(frozen=True)
class Knots:
    strengths: Floats
    in_use: list[tuple[Indices, Floats]]  # at each knot, the columns and their coefficients
    width: int
    active: list[int]  # the features in use at the end, in the order in which they joined
    certificate: Certificate
    history: Floats

    def coefs(self, some: slice = slice(-1, None)) -> Floats:
        """Return `[knot, column]`; by default, of the last knot."""
        coefs = np.zeros((len(self.in_use[some]), self.width))
        for coef, (columns, values) in zip(coefs, self.in_use[some], strict=True):
            coef[columns] = values
        return coefs

    def at(self, strength: float) -> Floats:
        """Return the coefficients between two knots, or beyond an end."""
        first = max(int(np.count_nonzero(self.strengths > strength)) - 1, 0)
        coefs, ends = self.coefs(slice(first, first + 2)), self.strengths[first : first + 2]
        if len(ends) == 1 or strength >= ends[0]:
            return coefs[0]
        share = (strength - ends[1]) / (ends[0] - ends[1])
        return share * coefs[0] + (1 - share) * coefs[1]


@compiled
def _join(factor: Floats, products: Floats, square: float) -> bool:
    return cholesky.append(factor, products, square) > _DEPENDENT * square


@compiled
def _leave(factor: Floats, size: int, position: int) -> None:
    cholesky.delete(factor, size, position)


@compiled
def _next_joiner(
    strength: float, pulls: Floats, rates: Floats, l1: Floats, sides: Array
) -> tuple[float, int, float]:
    """Return how far the strength falls until a column joins, with that column and its sign."""
    nearest, joiner, its_sign = math.inf, -1, 0.0
    for j in range(len(pulls)):
        for side in range(2):
            sign = 1.0 - 2 * side
            closing, room = l1[j] - sign * rates[j], max(strength * l1[j] - sign * pulls[j], 0.0)
            if room < nearest * closing and sides[side, j] and closing > 1e-10 * l1[j]:
                nearest, joiner, its_sign = room / closing, j, sign
    return nearest, joiner, its_sign


@compiled
def _next_leaver(
    coef: Floats, signs: Floats, columns: Indices, direction: Floats, fall: float
) -> tuple[float, int]:
    """Cut the `fall` short if a coefficient reaches zero; give its position, or one past all."""
    leaver = len(columns)
    for i in range(len(columns) - 1, -1, -1):
        if direction[i] * signs[columns[i]] < 0 and -coef[columns[i]] / direction[i] <= fall:
            fall, leaver = -coef[columns[i]] / direction[i], i
    return max(fall, 0.0), leaver


class _ActiveSet:
    """The columns in use, with the Cholesky factor of their Gram matrix.

    Each keeps a line, if that saves products: its row of a given Gram matrix, or else its values.
    """

    def __init__(self, problem: Problem, gram: Floats | None, ridge: Floats) -> None:
        self._risk, self._gram, self._ridge = problem.risk, gram, ridge
        is_dense = is_of_matrix(self._risk) and not self._risk.design.is_sparse
        length = len(gram) if gram is not None else self._risk.n_rows * is_dense
        self._factor, self._lines = np.empty((32, 32)), np.empty((32, length))
        self._zero = np.zeros(problem.risk.shape)
        self.columns: Indices = np.empty(0, np.int64)

    def _spread(self, columns: Indices | int, values: Floats | float) -> Floats:
        coef = self._zero.copy()
        coef[0, columns] = values
        return coef

    def curved(self, values: Floats) -> Floats:
        """Return the Gram matrix's active columns times `values`."""
        risk, result = self._risk, values @ self._lines[: len(values)]
        if len(result) == 0:
            result = risk.hessian_times(self._zero, self._spread(self.columns, values))[0]
        elif self._gram is None and is_of_matrix(risk):
            result = risk.design.transposed_times((result * risk.weights)[None])[0]
        result[self.columns] += self._ridge[self.columns] * values
        return result

    def _products_of(self, columns: Indices) -> Floats:
        """Return the last column's products with them all, and keep its line."""
        risk, lines, new = self._risk, self._lines[: len(columns)], int(columns[-1])
        if self._gram is not None:
            lines[-1] = self._gram[new]
            return lines[-1, columns]
        if not (lines.size and is_of_matrix(risk)):
            return risk.hessian_times(self._zero, self._spread(new, 1.0))[0, columns]
        design = risk.design
        lines[-1] = design.X[:, new] - design.shift[new] if new < design.n_features else 1.0
        return lines @ (lines[-1] * risk.weights)

    def add(self, column: int) -> bool:
        """Add a column unless it depends on the others."""
        if (size := len(self.columns)) == len(self._factor):
            self._factor = np.pad(self._factor, (0, size // 2))
            self._lines = np.pad(self._lines, [(0, size // 2), (0, 0)])
        columns = np.concatenate([self.columns, [column]])
        products = self._products_of(columns)
        square = products[-1] + self._ridge[column]
        is_added = square > 0 and _join(self._factor, products[:-1], square)
        self.columns = columns if is_added else self.columns
        return is_added

    def remove(self, position: int) -> None:
        size = len(self.columns)
        _leave(self._factor, size, position)
        self._lines[position : size - 1] = self._lines[position + 1 : size]
        self.columns = np.concatenate([self.columns[:position], self.columns[position + 1 :]])

    def solved(self, vector: Floats) -> Floats:
        result = vector[self.columns]
        cholesky.solve_in_place(self._factor, result)
        return result


def follow_knots(
    problem: Problem, origin: Origin, gram: Floats | None, last: float, is_lasso: bool, goal: Goal
) -> Job[Knots]:
    """Follow the path down to the strength `last`, or for `goal.max_iter` steps.

    The lasso drops a column whose coefficient reaches zero. An L2 part is held at its last value.
    """
    penalty, ridge = problem.penalty, last * problem.penalty.l2
    l1 = penalty.l1
    allowed = np.array([penalty.upper > 0, penalty.lower < 0]) & (l1 > 0)
    # An active column's sign is kept times its `l1`.
    active, coef, signs = _ActiveSet(problem, gram, ridge), np.zeros(len(l1)), np.zeros(len(l1))
    for column in np.flatnonzero(penalty.is_movable & (l1 == 0))[::-1].tolist():
        active.add(column)
    coef[active.columns] = active.solved(-origin.gradient)
    pulls = -origin.gradient - active.curved(coef[active.columns])
    strength = max(float(np.where(allowed, [pulls / l1, -pulls / l1], 0.0).max()), last)
    noise = _NOISE * float(np.where(l1 > 0, np.abs(origin.gradient) / l1, 0.0).max())
    sides, knots, history, steps_in_place = allowed.copy(), [], [], 0
    ending: Ending | None = None

    def record() -> None:
        columns, values = active.columns, coef[active.columns]
        knots.append((strength, columns, values))
        smooth = origin.value + (origin.gradient[columns] - pulls[columns]) @ values / 2
        history.append(smooth + last * (l1[columns] @ np.abs(values)))

    record()
    has_moved = False
    while strength > max(last, noise):
        direction = active.solved(signs)
        rates = active.curved(direction)
        fall, joiner, sign = _next_joiner(strength, pulls, rates, l1, sides)
        event = len(direction)
        if is_lasso:
            fall, event = _next_leaver(coef, signs, active.columns, direction, fall)
        is_end = strength - fall <= last + noise
        fall = strength - last if is_end else fall
        coef[active.columns] += fall * direction
        pulls -= fall * rates
        strength, has_moved = last if is_end else strength - fall, has_moved or bool(signs.any())
        steps_in_place = 0 if fall > 0 else steps_in_place + 1
        if not is_end and event < len(direction):
            coef[active.columns[event]] = signs[active.columns[event]] = 0.0
            active.remove(event)
            sides = allowed & (signs == 0)  # what depended on that column may join again
        elif not is_end:
            sides[:, joiner] = False
            if not active.add(joiner):
                continue
            signs[joiner] = sign * l1[joiner]
        if has_moved or is_end:
            record()
        ending = limit_reached(goal, len(knots) - 1) if not is_end else None
        ending = "stall" if steps_in_place > _MOST_STEPS_IN_PLACE + len(l1) else ending
        if ending is not None:
            break
        yield (strength + noise) / (last + noise)
    strengths, columns, values = zip(*knots, strict=True)
    features = [j for j in active.columns.tolist() if j < len(l1) - 1 and coef[j] != 0]
    certificate = certify(problem, strength, coef, -pulls - ridge * coef, origin)
    certificate = replace(certificate, iterations=len(knots) - 1, ending=ending or "optimal")
    return Knots(
        np.array(strengths),
        list(zip(columns, values, strict=True)),
        len(l1),
        features,
        certificate,
        np.array(history),
    )


def lars_solutions(
    problem: Problem, origin: Origin, gram: Floats | None, strengths: Floats, goal: Goal
) -> Job[Solutions]:
    """Read each strength off one path. An L2 part bends the path, so then each has its own."""
    coefs, certificates = np.empty((len(strengths), *problem.risk.shape)), []
    zero, is_bent = np.zeros(problem.risk.shape), problem.penalty.l2.any()
    for k, strength in enumerate(strengths.tolist()):
        if k == 0 or is_bent:
            last = strength if is_bent else float(strengths.min())
            knots = yield from follow_knots(problem, origin, gram, last, True, goal)
        coefs[k] = knots.at(strength)
        gradient = origin.gradient + problem.risk.hessian_times(zero, coefs[k])[0]
        found, end = certify(problem, strength, coefs[k, 0], gradient, origin), knots.certificate
        certificates.append(replace(found, iterations=end.iterations, ending=end.ending))
    return Solutions(coefs, certificates, knots.history)
