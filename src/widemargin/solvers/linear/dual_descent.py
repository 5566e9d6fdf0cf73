"""Coordinate ascent on the dual of an L2-penalised loss, one row at a time. It suits wide data.

After Hsieh et al. (2008), "A Dual Coordinate Descent Method for Large-scale Linear SVM". With the
penalty scaled to |w|**2 / 2, w is the sum of `cost * multiplier * row`. A free intercept is a
penalised one whose centre moves to it after every pass: an augmented Lagrangian.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.native import simd
from widemargin.native.arrays import Floats, Indices
from widemargin.native.jit import compiled, inner
from widemargin.rows.design import MatrixDesign
from widemargin.rows.lines import Lines, add_line, line_dot, prefetch_line
from widemargin.solvers.driver import Certificate, Ending
from widemargin.solvers.linear.descent import limit_reached
from widemargin.solvers.linear.losses import Logistic, Tube, TubeShape, best_multiplier, has_corners
from widemargin.solvers.linear.penalties import violation
from widemargin.solvers.linear.problem import Goal, Job, Problem, Solution, Start
from widemargin.solvers.linear.risk import DesignRisk, is_of_matrix
from widemargin.solvers.linear.shuffling import HOT, shuffle

_NO_SHAPE = TubeShape(False, 0.0, -1.0, 0.0)  # stands for the logistic loss
# The intercept's column, squared, as a share of a row's mean squared length.
_INTERCEPT_SHARE = 0.1
# Its least, times the sum of the costs.
_LEAST_INTERCEPT_PULL = 200.0
# A row is set aside if it rests by more than this share of the last pass's largest change.
_LEEWAY = 0.15
_AHEAD = 6  # visits, by which what a row needs is fetched
# A dual value that still grows like this power of the work is far from its end.
_CRAWLING_POWER = 0.3


class Passes(NamedTuple):
    """Limits on the visits, in passes over all the rows: on any ascent, and on one that crawls."""

    most: float
    crawling: float = math.inf


@inner
def _logistic_multiplier(margin: float, old: float, stiffness: float) -> float:
    """Solve `log(p / (1 - p)) + margin + stiffness * (p - old) = 0`, in terms of the log odds."""
    offset = margin - stiffness * old
    # The function is convex below zero and concave above, so work on the convex side, where
    # Newton's method falls straight to the root from any point above it.
    is_mirrored = offset + 0.5 * stiffness < 0
    offset = -offset - stiffness if is_mirrored else offset
    odds = top = -offset if offset > 0 else 0.0
    p = 1 - old if is_mirrored else old
    if stiffness > 4 and 0 < p < 0.5:  # the fall would be long, and the last answer is near
        odds = min(math.log(p / (1 - p)), top)
    for _ in range(40):
        p = math.exp(odds)
        p /= 1 + p
        step = (odds + offset + stiffness * p) / (1 + stiffness * p * (1 - p))
        odds = min(odds - step, top)
        if abs(step) < 1e-2:
            p -= p * (1 - p) * step
            break
    return 1 - p if is_mirrored else p


@inner
def _visit(
    lines: Lines,
    shape: TubeShape,
    rows: tuple[Floats, Floats, Floats],
    order: Indices,
    unknowns: tuple[Floats, Floats, Floats],
    reach: float,
    leeway: float,
) -> tuple[float, float, int]:
    """Visit the rows in `order`, and keep at its front those not at rest by more than `leeway`.

    `reach` is the intercept's column, squared. Returns the gain, the largest change in a score, and
    how many rows were kept.
    """
    (targets, costs, squares), (multipliers, coef, gains) = rows, unknowns
    gain, largest, n_kept, slopes = 0.0, 0.0, 0, coef[:-1]
    for position in range(len(order)):
        i = order[position]
        if position + _AHEAD < len(order):
            ahead = order[position + _AHEAD]
            for array in (targets, costs, squares, multipliers, gains):
                simd.prefetch(array, ahead)
            simd.prefetch(lines[1], ahead)
            prefetch_line(lines, order[position + 2], len(slopes))
        old, target, stiffness = multipliers[i], targets[i], costs[i] * (squares[i] + reach)
        score, is_resting = line_dot(lines, i, slopes) + coef[-1], False
        if shape.softness < 0:
            new = target * _logistic_multiplier(target * score, target * old, stiffness)
            softness = 1 / max(abs(new) * (1 - abs(new)), abs(old) * (1 - abs(old)), 1e-9)
        else:
            softness, error = shape.softness, target - score
            pull, total = error + stiffness * old, stiffness + softness
            new = best_multiplier(shape, target, pull, total)
            is_resting = (
                new == old
                and best_multiplier(shape, target, pull - leeway, total) == old
                and best_multiplier(shape, target, pull + leeway, total) == old
            )
        gains[i] = 0.5 * costs[i] * (stiffness + softness) * (new - old) ** 2
        if new != old:
            multipliers[i] = new
            add_line(lines, i, costs[i] * (new - old), slopes)
            coef[-1] += reach * costs[i] * (new - old)
            gain += gains[i]
            largest = max(largest, abs(new - old) * stiffness)
        order[n_kept] = i
        n_kept += not is_resting
    return gain, largest, n_kept


@compiled
def _ascend(
    lines: Lines,
    shape_parts: tuple[Any, ...],
    rows: tuple[Floats, Floats, Floats],
    order: Indices,
    hot: Indices,
    unknowns: tuple[Floats, Floats, Floats],
    reach: float,
    leeway: float,
    seed: int,
) -> tuple[float, float, int]:
    """Make a pass; then, while that pays, go over the rows that gained far more than the others."""
    shape, gains = TubeShape(*shape_parts), unknowns[2]
    shuffle(order, seed)
    gain, largest, n_kept = _visit(lines, shape, rows, order, unknowns, reach, leeway)
    mean, n_hot, visits = gain / max(n_kept, 1), 0, 0
    for i in order[:n_kept]:
        hot[n_hot] = i
        n_hot += gains[i] > HOT * mean
    while n_hot > 0 and visits < len(order):
        shuffle(hot[:n_hot], seed + visits)
        visits += n_hot + 10
        more = _visit(lines, shape, rows, hot[:n_hot], unknowns, reach, math.inf)[0]
        if not more > mean * n_hot:
            break
    return gain, largest, n_kept


def suits(problem: Problem) -> bool:
    """Return whether the problem has this dual: every feature has just an L2 penalty."""
    risk, penalty = problem.risk, problem.penalty
    if not is_of_matrix(risk):
        return False
    is_plain = isinstance(risk.loss, Tube | Logistic) and not (
        risk.design.is_sparse and risk.design.is_shifted
    )
    return is_plain and penalty.is_ridge and problem.preconditioner is None


class Dual:
    def __init__(self, problem: Problem) -> None:
        risk, penalty = problem.risk, problem.penalty
        assert is_of_matrix(risk)
        l2 = penalty.l2[:-1]
        self.strength, self.scale = float(l2[0]), None
        self.design = risk.design
        if l2.min() < l2.max():
            self.scale = np.sqrt(self.strength / l2)
        if self.scale is not None or self.design.is_shifted or not self.design.by_rows:
            self.design = MatrixDesign(self.design.plain_rows(self.scale), None, self.design.n_jobs)
        self.loss, self.targets, self.unit = risk.loss, risk.targets, problem.unit
        self.shape = self.loss.shape if isinstance(self.loss, Tube) else _NO_SHAPE
        self.costs, self.squares = risk.weights / self.strength, self.design.row_squares
        self.is_free, self.reach = penalty.has_free_intercept, 0.0
        if self.is_free:
            # Under a strong penalty, the intercept must be given more reach to move at all.
            least = (
                _LEAST_INTERCEPT_PULL
                * (self.unit if has_corners(self.loss) else 1.0)
                / float(self.costs.sum())
            )
            self.reach = max(_INTERCEPT_SHARE * float(self.squares.mean()), least)
        elif penalty.is_movable[-1]:
            self.reach = self.strength / float(penalty.l2[-1])
        self.multipliers, self.coef = np.zeros(risk.n_rows), np.zeros(risk.shape[1])
        self.centre = 0.0

    def start_from(self, multipliers: Floats, intercept: float) -> None:
        """Take the best of a few multiples of `multipliers`, which came from another problem."""
        sums = self.design.transposed_times((self.costs * multipliers)[None])[0]
        sums[-1] *= 0.0 if self.is_free else self.reach
        self.centre, best = intercept if self.is_free else 0.0, 0.0
        kept = self.multipliers, self.coef
        for share in 0.6 ** np.arange(15):
            self.multipliers, self.coef = share * multipliers, share * sums
            value = self._loss_value() - self.norm()
            if value > best:
                best, kept = value, (self.multipliers, self.coef)
            elif best > 0:
                break
        self.multipliers, self.coef = kept
        if self.is_free:  # the intercept is always its centre plus the pull of any imbalance
            self.coef[-1] = intercept
            self.centre -= self.reach * float(self.costs @ self.multipliers)

    def ascend(self, order: Indices, leeway: float, seed: int) -> tuple[float, float, Indices]:
        rows = self.targets, self.costs, self.squares
        given = self.design.lines, tuple(self.shape), rows, order, np.empty_like(order)
        unknowns = self.multipliers, self.coef, np.empty(len(self.costs))
        gain, largest, n_kept = _ascend(*given, unknowns, self.reach, leeway, seed)
        if self.is_free:
            self.centre, self.coef[-1] = self.coef[-1], 2 * self.coef[-1] - self.centre
        return gain, largest, order[:n_kept]

    @property
    def intercept(self) -> float:
        return self.centre if self.is_free else float(self.coef[-1])

    def _loss_value(self) -> float:
        a, shape, size = self.multipliers, self.shape, np.abs(self.multipliers)
        if isinstance(self.loss, Tube):
            values = a * self.targets - size * (shape.epsilon + shape.softness / 2 * size)
        else:
            shares = np.maximum([size, 1 - size], 1e-300)
            values = -(shares * np.log(shares)).sum(axis=0)
        return float(self.costs @ values)

    def dual_value(self) -> float:
        imbalance = float(self.costs @ self.multipliers) if self.is_free else 0.0
        doubt = self.intercept * imbalance + self.unit * abs(imbalance)
        return self._loss_value() - self.norm() - doubt

    def norm(self) -> float:
        is_penalised = self.reach > 0 and not self.is_free
        return (
            float(
                self.coef[:-1] @ self.coef[:-1]
                + is_penalised * self.coef[-1] ** 2 / (self.reach or 1)
            )
            / 2
        )

    def measure(self) -> tuple[float, Floats]:
        """Return the objective, and each row's score."""
        scores = self.design.times(self.coef[None])
        scores += self.intercept - self.coef[-1]
        loss = self.loss.anchored(None, 1.0) if has_corners(self.loss) else self.loss
        return loss.terms(scores, self.targets, self.costs).loss + self.norm(), scores[0]

    def violations(self, scores: Floats) -> Floats:
        """Return how far each multiplier is from one that its score allows, in units of scores."""
        violations = np.empty(len(scores))
        if not isinstance(self.loss, Tube):
            return np.abs(self.targets / (1 + np.exp(self.targets * scores)) - self.multipliers)
        _tube_violations(tuple(self.shape), self.targets, scores, self.multipliers, violations)
        return violations

    def primal_coef(self) -> Floats:
        slopes = self.coef[:-1] if self.scale is None else self.coef[:-1] * self.scale
        return np.append(slopes, self.intercept)[None]


@compiled
def _tube_violations(
    shape_parts: tuple[Any, ...],
    targets: Floats,
    scores: Floats,
    multipliers: Floats,
    violations: Floats,
) -> None:
    shape = TubeShape(*shape_parts)
    for i in range(len(scores)):
        a = multipliers[i]
        lower = 0.0 if shape.one_sided and targets[i] > 0 else -shape.cap
        upper = 0.0 if shape.one_sided and targets[i] < 0 else shape.cap
        slope = scores[i] - targets[i] + shape.softness * a
        violations[i] = violation(a, slope, shape.epsilon, lower, upper)


def _multipliers_of(start: Start, problem: Problem) -> Floats:
    if start.multipliers is not None:
        return start.multipliers
    risk = problem.risk
    assert isinstance(risk, DesignRisk)
    if has_corners(risk.loss):
        risk = risk.smoothed(0.1 * problem.unit, None)
    return risk.multipliers(start.coef)


def ascend_dual(problem: Problem, goal: Goal, start: Start | None, limits: Passes) -> Job[Solution]:
    """Ends with "stall" at one of the `limits`."""
    dual = Dual(problem)
    if start is not None:
        dual.start_from(_multipliers_of(start, problem), float(start.coef[0, -1]))
    is_used = dual.costs > 0
    order, leeway = np.flatnonzero(is_used), math.inf
    n_rows, risen, last_look = len(order), 0.0, (0, 0.0)
    history: list[float] = []
    passes, visits, next_look, gap_per_gain, size = 0, 0, 8 * len(order), 1.0, 0.0
    ending: Ending | None = None
    while ending is None:
        passes, visits = passes + 1, visits + len(order) + 50
        gain, largest, order = dual.ascend(order, leeway, passes)
        leeway, size = _LEEWAY * largest, size or gain
        risen += gain
        ending = limit_reached(goal, passes) or ("stall" if visits > n_rows * limits.most else None)
        size = size if history else size + gain * (passes > 1)
        if (
            gain * gap_per_gain > goal.tol * (size or dual.dual_value())
            and visits < next_look
            and ending is None
        ):
            yield gain * gap_per_gain / (goal.tol * size)
            continue
        size, scores = dual.measure()
        history.append(size * dual.strength)
        gap, violations = max(size - dual.dual_value(), 0.0), dual.violations(scores)
        ending = "optimal" if gap <= goal.tol * size else ending if math.isfinite(gap) else "stall"
        is_crawling = 1 - last_look[1] / (risen or 1) > _CRAWLING_POWER * (
            1 - last_look[0] / visits
        )
        if ending is None and is_crawling and visits > n_rows * limits.crawling:
            ending = "stall"
        last_look = visits, risen
        gap_per_gain = 1.3 * gap / gain if gain > 0 else 1.0
        leeway = max(leeway, float(violations[is_used].max()))
        order = np.flatnonzero(is_used & (violations > -leeway))
        next_look = visits + max(4 * len(scores), visits // 4)
    worst = max(float(violations[is_used].max()), 0.0)
    certificate = Certificate(history[-1], gap * dual.strength, worst, passes, ending)
    return Solution(dual.primal_coef(), dual.multipliers, certificate, np.array(history))
