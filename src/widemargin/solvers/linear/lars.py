"""Least angle regression, and the lasso's exact path.

After Efron, Hastie, Johnstone and Tibshirani (2004), "Least Angle Regression". As the strength
falls, each active column's correlation with the error stays at `strength * l1`, and the
coefficients move in straight lines between the knots where a column joins or leaves.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled
from widemargin.rows.matrix import Matrix
from widemargin.solvers.driver import Certificate, Ending
from widemargin.solvers.linear import factor as cholesky
from widemargin.solvers.linear.descent import limit_reached
from widemargin.solvers.linear.problem import Goal, Job, Path, Problem
from widemargin.solvers.linear.squared_errors import Origin, certify

# A column that the active ones explain but for this share of its square depends on them.
_DEPENDENT = 1e-11
# Rounding leaves about this share of the first correlations.
_NOISE = 1e-13
_MOST_STEPS_IN_PLACE = 1000


@dataclass(frozen=True)
class Knots:
    strengths: Floats
    coefs: Matrix  # sparse, [knot, column]
    active: list[int]  # the features in use at the end, in the order in which they joined
    certificate: Certificate
    history: Floats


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
        for side, sign in enumerate((1.0, -1.0)):
            closing = l1[j] - sign * rates[j]
            if sides[side, j] and closing > 1e-10 * l1[j]:
                fall = max(strength * l1[j] - sign * pulls[j], 0.0) / closing
                if fall < nearest:
                    nearest, joiner, its_sign = fall, j, sign
    return nearest, joiner, its_sign


class _ActiveSet:
    """The columns in use, with the Cholesky factor of their Gram matrix."""

    def __init__(self, problem: Problem, gram: Floats | None, ridge: Floats) -> None:
        self._risk, self._gram, self._ridge = problem.risk, gram, ridge
        self._zero, self._factor = np.zeros(problem.risk.shape), np.empty((32, 32))
        self.columns: Indices = np.empty(0, np.int64)

    def curved(self, columns: Indices, values: Floats) -> Floats:
        """Return the Gram matrix's `columns` times `values`."""
        if self._gram is not None:
            products = values @ self._gram[columns]
        else:
            direction = self._zero.copy()
            direction[0, columns] = values
            products = self._risk.hessian_times(self._zero, direction)[0]
        products[columns] += self._ridge[columns] * values
        return products

    def add(self, column: int) -> bool:
        """Add a column unless it depends on the others."""
        products, size = self.curved(np.array([column]), np.ones(1)), len(self.columns)
        if size == len(self._factor):
            self._factor = np.pad(self._factor, (0, size // 2))
        is_added = products[column] > 0 and _join(
            self._factor, products[self.columns], products[column]
        )
        if is_added:
            self.columns = np.append(self.columns, column)
        return is_added

    def remove(self, position: int) -> None:
        _leave(self._factor, len(self.columns), position)
        self.columns = np.delete(self.columns, position)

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
    active, coef, signs = _ActiveSet(problem, gram, ridge), np.zeros(len(l1)), np.zeros(len(l1))
    for column in np.flatnonzero(penalty.is_movable & (l1 == 0))[::-1].tolist():
        active.add(column)
    coef[active.columns] = active.solved(-origin.gradient)
    pulls = -origin.gradient - active.curved(active.columns, coef[active.columns])
    strength = max(float(np.where(allowed, [pulls / l1, -pulls / l1], 0.0).max()), last)
    noise = _NOISE * float(np.where(l1 > 0, np.abs(origin.gradient) / l1, 0.0).max())
    sides, knots, history, steps_in_place = allowed.copy(), [], [], 0
    ending: Ending | None = None

    def record() -> Certificate:
        gradient = -pulls - ridge * coef
        knots.append((strength, active.columns, coef[active.columns]))
        history.append(certify(problem, last, coef, gradient, origin).objective)
        return certify(problem, max(strength, last), coef, gradient, origin)

    certificate = record()
    has_moved = False
    while strength > max(last, noise):
        direction = active.solved(signs * l1)
        rates = active.curved(active.columns, direction)
        fall, joiner, sign = _next_joiner(strength, pulls, rates, l1, sides)
        is_shrinking = (direction * signs[active.columns] < 0) & is_lasso
        falls = np.append(np.where(is_shrinking, -coef[active.columns] / direction, np.inf), fall)
        event = int(falls.argmin())
        fall = max(float(falls[event]), 0.0)
        is_end = strength - fall <= max(last, noise)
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
            signs[joiner] = sign
        if has_moved or is_end:
            certificate = record()
        ending = limit_reached(goal, len(knots) - 1) if not is_end else None
        ending = "stall" if steps_in_place > _MOST_STEPS_IN_PLACE + len(l1) else ending
        if ending is not None:
            break
        yield (strength + noise) / (last + noise)
    strengths, columns, values = zip(*knots, strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    parts = np.concatenate(values), np.concatenate(columns), starts
    coefs = sp.csr_array(parts, shape=(len(knots), len(l1)))
    features = [j for j in active.columns.tolist() if j < len(l1) - 1 and coef[j] != 0]
    certificate = replace(certificate, iterations=len(knots) - 1, ending=ending or "optimal")
    return Knots(np.array(strengths), coefs, features, certificate, np.array(history))


def lars_solutions(
    problem: Problem, origin: Origin, gram: Floats | None, strengths: Floats, goal: Goal
) -> Job[Path]:
    """Follow the lasso's path down to each strength."""
    coefs, certificates = np.empty((len(strengths), *problem.risk.shape)), []
    for coef, strength in zip(coefs, strengths.tolist(), strict=True):
        knots = yield from follow_knots(problem, origin, gram, strength, True, goal)
        coef[:] = knots.coefs[[-1]].toarray()
        certificates.append(knots.certificate)
    return Path(coefs, certificates, knots.history)
