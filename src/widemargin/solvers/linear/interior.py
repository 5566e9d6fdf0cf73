"""An interior-point method for a `Tube` loss, for where Newton's method crawls.

When about as many rows lie at a corner as there are columns, each Newton step settles only a few.
Here every row has some curvature, and some twenty steps do, whatever the data. After Mehrotra
(1992), "On the Implementation of a Primal-Dual Interior Point Method".

Each side of a row has a multiplier `a`, which is paired with the `room` by which it clears the
corner; and `cap - a` is paired with its `overrun`. All four stay positive as each pair's product
falls to zero, and then `excess - softness * a + room - overrun = 0`.
"""

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.solvers.factor import solve_in_place
from widemargin.solvers.linear.losses import SQUARED_ERROR, Tube
from widemargin.solvers.linear.newton import MOST_GRAM_COLUMNS, set_apart_dead, steadied_cholesky
from widemargin.solvers.linear.problem import Goal, Job, Problem, Start
from widemargin.solvers.linear.risk import is_of_matrix

_MOST_STEPS = 60
_LAST_GAP = 1e-8  # as a share of the objective
_SMOOTHING = 1e-2  # for Newton's method to finish with, in units of the scores


def suits(problem: Problem) -> bool:
    risk = problem.risk
    is_tube = isinstance(risk.loss, Tube) and risk.loss != SQUARED_ERROR
    has_room = risk.shape[1] <= MOST_GRAM_COLUMNS and problem.preconditioner is None
    return is_tube and has_room and is_of_matrix(risk) and problem.penalty.is_smooth


class _Interior:
    """`pairs` is `[[a, cap - a], [room, overrun]]`, each `[side, row]`."""

    def __init__(self, problem: Problem) -> None:
        risk, unit = problem.risk, problem.unit
        assert is_of_matrix(risk)
        assert isinstance(risk.loss, Tube)
        self._design, self._penalty, self._shape = risk.design, problem.penalty, risk.loss.shape
        self._weights, self._targets = risk.weights, risk.targets
        self._signs = risk.targets[None] if self._shape.one_sided else np.array([[1.0], [-1.0]])
        first, cap = (unit, 1e12 * unit) if self._shape.softness else (0.5, self._shape.cap)
        self.coef = self._penalty.clipped(np.zeros(risk.shape))
        self.pairs = np.empty((2, 2, len(self._signs), risk.n_rows))
        self.pairs.T[:] = [[first, unit], [cap - first, unit * first / (cap - first)]]
        self._excesses = self._signs * (risk.targets - risk.scores(self.coef)) - self._shape.epsilon

    def gap(self, pairs: Floats) -> float:
        return float(((pairs[0] * pairs[1]) @ self._weights).sum())

    def objective(self) -> float:
        excesses = np.maximum(self._excesses, 0)
        losses = excesses**2 / (2 * self._shape.softness) if self._shape.softness else excesses
        penalty = np.vdot(self.coef, self._penalty.times(self.coef)) / 2
        return float((losses @ self._weights).sum() + penalty)

    def multipliers(self) -> Floats:
        return (self._signs * self.pairs[0, 0]).sum(axis=0)

    def _factor(self, gives: Floats) -> Floats:
        system = self._design.gram(self._weights * gives.sum(axis=0))
        self._penalty.add_to(system)
        dead = np.empty(len(system), bool)
        set_apart_dead(system, self._penalty.is_movable, np.zeros(len(system)), dead)
        factor = steadied_cholesky(system).T
        factor[dead, dead] = 0.0
        return factor

    def _direction(
        self, factor: Floats, gives: Floats, products: Floats | float
    ) -> tuple[Floats, Floats, Floats, float]:
        """Aim at those products. Return the moves of `coef`, excesses and pairs, and their room."""
        (a, _), aims = self.pairs[0], products / self.pairs[0]
        pulls = self._excesses - self._shape.softness * a + aims[0] - aims[1]
        values = self._weights * (self._signs * (a + gives * pulls)).sum(axis=0)
        move = self._design.transposed_times(values[None]) - self._penalty.times(self.coef)
        solve_in_place(factor, move[0])
        changes, moves = -self._signs * self._design.times(move), np.empty_like(self.pairs)
        moves[0, 0] = gives * (pulls + changes)
        moves[0, 1] = -moves[0, 0]
        moves[1] = aims - self.pairs[1] * (1 + moves[0] / self.pairs[0])
        moves *= self._weights > 0
        return move, changes, moves, 1 / max(-float((moves / self.pairs).min()), 0.99)

    def step(self) -> None:
        """See how far a step towards products of zero could go, and then aim accordingly."""
        gives = 1 / (self._shape.softness + (self.pairs[1] / self.pairs[0]).sum(axis=0))
        factor, gap = self._factor(gives), self.gap(self.pairs)
        _, _, moves, room = self._direction(factor, gives, 0.0)
        share = (self.gap(self.pairs + min(room, 1) * moves) / gap) ** 3
        mean = gap / (2 * len(gives) * self._weights.sum())
        aims = share * mean - moves[0] * moves[1]
        move, changes, moves, room = self._direction(factor, gives, aims)
        self.coef = self.coef + 0.99 * room * move
        self._excesses += 0.99 * room * changes
        self.pairs += 0.99 * room * moves


def interior_start(problem: Problem, goal: Goal) -> Job[Start | None]:
    """Return a start that is all but optimal, unless rounding or the clock gets in the way."""
    point = _Interior(problem)
    for _ in range(_MOST_STEPS):
        point.step()
        distance = point.gap(point.pairs) / (point.objective() + 1e-300)
        if goal.run.is_out_of_time() or not distance > _LAST_GAP:
            break
        yield distance / goal.tol
    start = Start(point.coef, point.multipliers(), smoothing=_SMOOTHING * problem.unit)
    return start if distance < 1e-3 else None
