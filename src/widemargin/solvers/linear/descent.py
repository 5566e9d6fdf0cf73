"""The iteration that all primal methods share: move, measure, and decide whether to stop."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.solvers.driver import Certificate, Ending
from widemargin.solvers.linear.losses import SQUARED_ERROR, has_corners
from widemargin.solvers.linear.problem import Goal, Job, Problem, Solution, Start
from widemargin.solvers.linear.risk import DesignRisk, Evaluation, Risk

# Shares of the objective. A gain or a slack this small is lost in rounding.
_SETTLED, _NO_SLACK = 1e-14, 1e-12
_EXACT = 1e-18
# How long a small problem may go on past its tolerance, in multiples of the method's patience.
_POLISHING = 3
# An objective that can fall to zero is followed down to this share of the rows' weight.
# One that a penalty holds above zero goes further, unless corners pass on the scores' rounding.
_LEAST_OBJECTIVE, _LEAST_PENALISED_OBJECTIVE = 1e-9, 1e-15
# The smoothing of corners, in units of the scores: where it starts, its ratio, and where it stays.
_FIRST_SMOOTHING, _WARM_SMOOTHING, _SHARPENING, _LEAST_SMOOTHING = 1.5, 0.2, 0.5, 1e-6


class Move(NamedTuple):
    """Where a method went, and what its model said was to be gained from where it was.

    What is left after the move is taken to be at most `doubt` times that gain.
    """

    coef: Floats
    gain: float
    doubt: float


SUDDEN_DOUBT = 1e4  # where the curvature can jump


def least_curvature(risk: Risk, here: Evaluation) -> float:
    """Return what stands in where no row has curvature, so that a line search finds the next."""
    return 1e-10 * (
        min(here.loss, risk.total_weight) if risk.loss.is_gradual else risk.total_weight
    )


def gradual_doubt(gain: float, last_gain: float) -> float:
    """Gains that fall slowly betray a few rows whose curvature is fading, with more to give."""
    rate = gain / last_gain if 0 < last_gain < math.inf else 0.1
    return min(2 + 100 * rate, 50.0)


class Method(Protocol):
    patience: int  # iterations without progress that count as a stall

    def move(self, risk: Risk, coef: Floats, here: Evaluation, distance: float) -> Move:
        """Take one step; `distance` is the share of the objective that may be left to gain."""


class StallWatch:
    """Notices when neither the objective nor the distance to its least is falling any more."""

    def __init__(self, patience: int, tol: float) -> None:
        self._patience, self._tol = patience, tol
        self._objective, self._distance, self._waited = math.inf, math.inf, 0

    def is_stalled(self, objective: float, distance: float) -> bool:
        self._waited += 1
        least_fall = max(0.1 * self._tol, 1e-2 * min(distance, 1e-3)) * abs(objective)
        if distance < 0.7 * self._distance or objective < self._objective - least_fall:
            self._objective, self._waited = min(objective, self._objective), 0
            self._distance = min(distance, self._distance)
        return self._waited > self._patience


def limit_reached(goal: Goal, iterations: int) -> Ending | None:
    if goal.max_iter is not None and iterations >= goal.max_iter:
        return "max_iter"
    return "max_time" if goal.run.is_out_of_time() else None


def _first_smoothed(problem: Problem, start: Start | None) -> tuple[Risk, float]:
    risk = problem.risk
    if not has_corners(risk.loss):
        return risk, 0.0
    smoothing = problem.unit * (_FIRST_SMOOTHING if start is None else _WARM_SMOOTHING)
    if start is None or not isinstance(risk, DesignRisk):
        return risk.smoothed(smoothing, None), smoothing
    smoothing = start.smoothing or smoothing
    return risk.anchored(start.multipliers, smoothing), smoothing


def descend(problem: Problem, method: Method, goal: Goal, start: Start | None) -> Job[Solution]:
    penalty, unit = problem.penalty, problem.unit
    coef = penalty.clipped(problem.first_coef() if start is None else start.coef)
    risk, smoothing = _first_smoothed(problem, start)
    is_held = penalty.is_ridge and not smoothing
    least_size = _LEAST_PENALISED_OBJECTIVE if is_held else _LEAST_OBJECTIVE
    least_size *= risk.total_weight * unit ** (1 if smoothing else 2)
    is_bending = risk.loss.is_gradual and risk.loss != SQUARED_ERROR
    may_hide, before = is_bending and problem.preconditioner is None and goal.most_doubt > 1, coef
    # On a loss made of quadratic pieces, a step lands on the optimum and needs none to confirm it.
    exact = _EXACT if risk.loss.is_gradual or smoothing else _SETTLED
    aim = min(goal.tol, exact) if problem.is_small else goal.tol
    watch, history = StallWatch(method.patience, goal.tol), []
    gain, doubt, n_polishing, last_sharpened = math.inf, 1.0, 0, 0
    while True:
        here = risk.evaluate(coef)
        value, gap, kkt_violation = penalty.assess(coef, here.gradient, here.loss, unit)
        objective = here.loss + value
        history.append(objective)
        size = max(objective, least_size)
        if not math.isfinite(size + kkt_violation):
            raise ValueError(
                "The objective overflowed float64: X, y or the weights hold extreme values. "
                "Scale them to a moderate size."
            )
        if not risk.loss.is_gradual:  # near a hard margin, a row that leaves frees far more
            doubt *= min(max(0.1 * value / (here.loss + 1e-300), 1.0), 1e4)
        is_settled = doubt < math.inf and not gain > _SETTLED * size / max(1.0, 1e-4 * doubt)
        estimate = 0.0 if is_settled else max(gain, 1e-300) * doubt
        # A few wild values can own a column's curvature, and hide all that it has to give.
        is_last = may_hide and estimate <= goal.tol * size and not gap <= goal.tol * size
        if is_last and risk.n_fading(before, coef):
            estimate = math.inf
        unsolved = gap if gap < estimate else estimate
        slack = here.slack if here.slack > _NO_SLACK * size else 0.0
        distance = min(unsolved + slack, objective) / size
        n_polishing += distance <= goal.tol
        is_spent = n_polishing > _POLISHING * method.patience or objective <= goal.tol * size
        ending = "optimal" if distance <= aim or is_spent else limit_reached(goal, len(history) - 1)
        if ending is None and watch.is_stalled(objective, distance):
            ending = "stall"
        if ending is not None:
            break
        yield distance / goal.tol
        if slack > 0.5 * aim * size and min(unsolved, gain) <= 0.15 * slack:
            # Sharper corners take more steps, so go gently unless the last needed only one.
            ratio = _SHARPENING ** (2 if len(history) == last_sharpened + 1 else 1)
            smoothing = max(smoothing * ratio, _LEAST_SMOOTHING * unit)
            risk, last_sharpened = risk.smoothed(smoothing, coef), len(history)
            here = risk.evaluate(coef)
        before = coef
        coef, gain, doubt = method.move(risk, coef, here, distance)
        doubt = min(doubt, goal.most_doubt)
    ending = "optimal" if distance <= goal.tol else ending
    gap += max(here.slack, 0.0)
    certificate = Certificate(objective, gap, kkt_violation, len(history) - 1, ending)
    multipliers = risk.multipliers(coef) if smoothing and isinstance(risk, DesignRisk) else None
    return Solution(coef, multipliers, certificate, np.array(history), smoothing=smoothing)
