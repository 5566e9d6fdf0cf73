"""Starts from easier problems: the same on fewer rows, or with a stronger penalty.

They are only starts: the solver that follows judges them on the problem itself.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from widemargin.native.arrays import Floats, Indices
from widemargin.rows.sampling import thinned
from widemargin.solvers.linear.losses import has_corners
from widemargin.solvers.linear.problem import Goal, Job, Problem, Solution, Start
from widemargin.solvers.linear.risk import DesignRisk, MatrixRisk, is_of_matrix

Descend = Callable[[Problem, Goal, Start | None], Job[Solution]]

# Below this, a step spends its time in Python, however few its rows.
_LEAST_PRODUCT_NANOSECONDS = 50e3
_ROUGH_TOL = 1e-2
_MOST_NEAR_STEPS = 25
_SAMPLED_SHARE, _NEAR_SHARE = 1 / 12, 0.15
# Rows for each variable: of a sample that is worth solving, of one that can tell which rows are
# near a corner, and of the rows that are.
_ROWS_TO_START, _ROWS_TO_SORT, _ROWS_NEAR = 30, 100, 6
# Rows this few for each column may well be separable. An L1 penalty is then eased down by this
# ratio, from this share of the least that uses no column.
_FEW_ROWS_A_COLUMN, _EASING, _FIRST_PENALTY_SHARE = 5, 4.0, 0.01


def _rough(goal: Goal) -> Goal:
    return replace(goal, tol=max(goal.tol, _ROUGH_TOL), most_doubt=1.0)


def _from_sample(problem: Problem, risk: MatrixRisk, goal: Goal, descend: Descend) -> Job[Start]:
    """Rows of a rare class, or with a rare feature, are drawn more surely."""
    leverages = risk.design.leverages
    if np.any(problem.intercepts):
        pulls = np.abs(risk.terms(problem.first_coef()).slopes).sum(axis=0)
        leverages = leverages * (pulls + 1e-300) / (risk.weights + 1e-300)
    weights = thinned(risk.weights, _SAMPLED_SHARE * risk.n_rows, leverages)
    rows = np.flatnonzero(weights > 0)
    sample = DesignRisk(risk.design.of_rows(rows), risk.loss, risk.targets[rows], weights[rows])
    found = yield from descend(replace(problem, risk=sample), _rough(goal), None)
    return Start(found.coef, None, smoothing=found.smoothing)


def _merged(risk: MatrixRisk, rows: Indices, sides: Floats) -> MatrixRisk:
    """Keep `rows`, and add the mean of those on each side, over which the loss is linear."""
    members = np.array([sides > 0, sides < 0]) * risk.weights
    sums = risk.design.transposed_times(members)
    totals = np.maximum(sums[:, -1], 1e-300)
    design = risk.design.of_rows(rows, sums[:, :-1] / totals[:, None])
    targets = np.append(risk.targets[rows], members @ risk.targets / totals)
    return DesignRisk(design, risk.loss, targets, np.append(risk.weights[rows], sums[:, -1]))


def _excesses(risk: MatrixRisk, coef: Floats) -> tuple[Floats, Floats]:
    """Return how far each row is past its nearer corner, and the sign of its error."""
    assert has_corners(risk.loss)
    shape, errors = risk.loss.shape, risk.targets - risk.design.times(coef)[0]
    if shape.one_sided:
        return errors * risk.targets, risk.targets
    return np.abs(errors) - shape.epsilon, np.sign(errors)


def _from_rows_near_corners(
    problem: Problem, risk: MatrixRisk, goal: Goal, descend: Descend, start: Start
) -> Job[Start]:
    """The other rows are taken to stay on their sides. A rare feature's rows move the farthest."""
    excesses, signs = _excesses(risk, start.coef)
    sides, gaps = signs * (excesses > 0), excesses * excesses / risk.design.leverages
    rank = int(_NEAR_SHARE * len(gaps[::17]))
    is_near = gaps <= np.partition(gaps[::17], rank)[rank]
    multipliers = sides.copy() if start.multipliers is None else start.multipliers.copy()
    is_near |= np.abs(multipliers - sides) > 1e-9
    rows = np.flatnonzero(is_near & (risk.weights > 0))
    near = _merged(risk, rows, sides * ~is_near)
    warm = Start(start.coef, np.append(multipliers[rows], [1, -1]), smoothing=start.smoothing)
    brief = replace(goal, max_iter=_MOST_NEAR_STEPS)
    found = yield from descend(replace(problem, risk=near), brief, warm)
    assert found.multipliers is not None
    multipliers[rows] = found.multipliers[:-2]
    # Rows that changed sides after all show as more loss. They need gentler corners to settle.
    whole, part = (r.weights @ np.maximum(_excesses(r, found.coef)[0], 0) for r in (risk, near))
    surprise = whole / part - 1
    if not surprise < _ROUGH_TOL:
        return start
    smoothing = max(found.smoothing, start.smoothing * math.sqrt(abs(surprise) / _ROUGH_TOL))
    return Start(found.coef, multipliers, smoothing=smoothing)


def _from_stronger_penalties(problem: Problem, goal: Goal, descend: Descend) -> Job[Start | None]:
    """A loss that is flat past the margin lets a first step overshoot into far too many columns."""
    penalty, start = problem.penalty, None
    pulls = np.abs(problem.risk.evaluate(penalty.clipped(problem.first_coef())).gradient)
    first = _FIRST_PENALTY_SHARE * np.max(pulls / penalty.l1, where=penalty.l1 > 0, initial=0.0)
    for power in range(int(math.log(min(max(first, 1), 1e12), _EASING)), 0, -1):
        stronger = replace(problem, penalty=penalty.scaled(_EASING**power))
        start = yield from descend(
            stronger, replace(_rough(goal), max_iter=_MOST_NEAR_STEPS), start
        )
    return start


def head_start(
    problem: Problem, goal: Goal, start: Start | None, descend: Descend
) -> Job[Start | None]:
    """Return a better start than `start`, if an easier problem gives one soon."""
    risk = problem.risk
    is_wide = risk.n_rows < _FEW_ROWS_A_COLUMN * risk.shape[1]
    if start is None and is_wide and not risk.loss.is_gradual and problem.penalty.l1.any():
        return (yield from _from_stronger_penalties(problem, goal, descend))
    if not is_of_matrix(risk) or risk.product_nanoseconds < _LEAST_PRODUCT_NANOSECONDS:
        return start
    rows_a_variable, can_sort = risk.n_rows / (risk.shape[0] * risk.shape[1]), False
    if start is None and _SAMPLED_SHARE * rows_a_variable > _ROWS_TO_START:
        start = yield from _from_sample(problem, risk, goal, descend)
        can_sort = _SAMPLED_SHARE * rows_a_variable > _ROWS_TO_SORT
    if has_corners(risk.loss) and _NEAR_SHARE * rows_a_variable > _ROWS_NEAR:
        if start is None or not can_sort:
            start = yield from descend(problem, _rough(goal), start)
        start = yield from _from_rows_near_corners(problem, risk, goal, descend, start)
    return start
