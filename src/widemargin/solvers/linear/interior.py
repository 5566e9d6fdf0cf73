"""An interior-point method for a `Tube` loss, for where Newton's method crawls.

When about as many rows lie at a corner as there are columns, each Newton step settles only a few.
Here every row has some curvature, and some twenty steps do, whatever the data. After Mehrotra
(1992), "On the Implementation of a Primal-Dual Interior Point Method".

Each side of a row has a multiplier `a`, which is paired with the `room` by which it clears the
corner; and `cap - a` is paired with its `overrun`. All four stay positive as each pair's product
falls to zero, and then `excess - softness * a + room - overrun = 0`. An L1 penalty is one more row
for each coefficient, with a corner at zero.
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
_RESTING_SHARE = 0.999  # of its L1 penalty, that pulls on a coefficient which is taken to be zero
_SMOOTHING = 1e-2  # for Newton's method to finish with, in units of the scores


def suits(problem: Problem) -> bool:
    risk, penalty = problem.risk, problem.penalty
    is_tube = isinstance(risk.loss, Tube) and risk.loss != SQUARED_ERROR
    has_room = risk.shape[1] <= MOST_GRAM_COLUMNS and problem.preconditioner is None
    return is_tube and has_room and is_of_matrix(risk) and not penalty.is_bounded


class _Interior:
    """`pairs` is `[[a, cap - a], [room, overrun]]`, each with an item for every side of a row."""

    def __init__(self, problem: Problem) -> None:
        risk, unit = problem.risk, problem.unit
        assert is_of_matrix(risk)
        assert isinstance(risk.loss, Tube)
        self._design, self._penalty = risk.design, problem.penalty
        shape, n_rows = risk.loss.shape, risk.n_rows
        held = n_rows + np.flatnonzero(self._penalty.l1)
        rows = np.tile(np.arange(n_rows), 1 if shape.one_sided else 2)
        signs = risk.targets if shape.one_sided else np.repeat([1.0, -1.0], n_rows)
        # Each side's place among the scores and then the coefficients.
        self._places = np.concatenate([rows, held, held])
        self._signs = np.append(signs, np.repeat([1.0, -1.0], len(held)))
        # A coefficient's row weighs as much as the others, or the start would be far off centre.
        usual = np.full(risk.shape[1], risk.weights.sum() / np.count_nonzero(risk.weights))
        self._weights = np.append(risk.weights, usual)[self._places]
        is_row = self._places < n_rows
        self._softness, self._l1_shares = shape.softness * is_row, self._penalty.l1 / usual
        caps = np.full(n_rows, 1e12 * unit if shape.softness else shape.cap)
        cap = np.append(caps, self._l1_shares)[self._places]
        first = np.where(self._softness > 0, unit, cap / 2)
        rooms = unit * first[0] / np.array([first, cap - first])
        self.coef = self._penalty.clipped(np.zeros(risk.shape))
        self.pairs = np.array([[first, cap - first], rooms])
        errors = np.append(risk.targets - risk.scores(self.coef), -self.coef)[self._places]
        self._excesses = self._signs * errors - shape.epsilon * is_row

    def _summed(self, values: Floats) -> list[Floats]:
        """Return the sums over the sides of each row, and of each coefficient."""
        n_rows = self._design.n_rows
        return np.split(np.bincount(self._places, values, n_rows + self.coef.size), [n_rows])

    def gap(self, pairs: Floats) -> float:
        return float(((pairs[0] * pairs[1]) @ self._weights).sum())

    def objective(self) -> float:
        excesses, caps = np.maximum(self._excesses, 0), self.pairs[0].sum(axis=0)
        losses = excesses * np.where(self._softness > 0, excesses / (2 * self._softness), caps)
        penalty = np.vdot(self.coef, self._penalty.times(self.coef)) / 2
        return float(losses @ self._weights + penalty)

    def start(self, smoothing: float) -> Start:
        multipliers, shares = self._summed(self._signs * self.pairs[0, 0])
        is_resting = (self._l1_shares > 0) & (np.abs(shares) < _RESTING_SHARE * self._l1_shares)
        return Start(self.coef * ~is_resting, multipliers, smoothing=smoothing)

    def _factor(self, gives: Floats) -> Floats:
        weights, holds = self._summed(self._weights * gives)
        system, dead = self._design.gram(weights), np.empty(len(holds), bool)
        self._penalty.add_to(system)
        system.flat[:: len(system) + 1] += holds
        set_apart_dead(system, self._penalty.is_movable, np.zeros(len(system)), dead)
        factor = steadied_cholesky(system).T
        factor[dead, dead] = 0.0
        return factor

    def _direction(
        self, factor: Floats, gives: Floats, products: Floats | float
    ) -> tuple[Floats, Floats, Floats, float]:
        """Aim at those products. Return the moves of `coef`, excesses and pairs, and their room."""
        (a, _), aims = self.pairs[0], products / self.pairs[0]
        pulls = self._excesses - self._softness * a + aims[0] - aims[1]
        values, own = self._summed(self._weights * self._signs * (a + gives * pulls))
        move = self._design.transposed_times(values[None]) + own - self._penalty.times(self.coef)
        solve_in_place(factor, move[0])
        changes = -self._signs * np.append(self._design.times(move), move)[self._places]
        moves = np.empty_like(self.pairs)
        moves[0, 0] = gives * (pulls + changes)
        moves[0, 1] = -moves[0, 0]
        moves[1] = aims - self.pairs[1] * (1 + moves[0] / self.pairs[0])
        moves *= self._weights > 0
        return move, changes, moves, 1 / max(-float((moves / self.pairs).min()), 0.99)

    def step(self) -> None:
        """See how far a step towards products of zero could go, and then aim accordingly."""
        gives = 1 / (self._softness + (self.pairs[1] / self.pairs[0]).sum(axis=0))
        factor, gap = self._factor(gives), self.gap(self.pairs)
        _, _, moves, room = self._direction(factor, gives, 0.0)
        share = (self.gap(self.pairs + min(room, 1) * moves) / gap) ** 3
        aims = share * gap / (2 * self._weights.sum()) - moves[0] * moves[1]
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
    return point.start(_SMOOTHING * problem.unit) if distance < 1e-3 else None
