"""Newton's method for a smooth penalty: by Cholesky or by conjugate gradients, as is cheaper."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf

from widemargin.native.arrays import Array, Floats
from widemargin.native.jit import compiled
from widemargin.rows.design import Roughness
from widemargin.solvers.factor import solve_in_place
from widemargin.solvers.linear.aside import aside
from widemargin.solvers.linear.coupling import (
    joint_hessian,
    joint_nanoseconds,
    sampled,
    sampled_nanoseconds,
)
from widemargin.solvers.linear.descent import SUDDEN_DOUBT, Move, gradual_doubt, least_curvature
from widemargin.solvers.linear.line_search import step_length
from widemargin.solvers.linear.losses import SQUARED_ERROR
from widemargin.solvers.linear.problem import Goal, Problem
from widemargin.solvers.linear.risk import Evaluation, Risk

Inverse = Callable[[Floats], Floats]

MOST_GRAM_COLUMNS = 3500
CHOLESKY_COST = 0.005  # nanoseconds for each unit of the size cubed
_CALL_NANOSECONDS = 30e3
# Conjugate-gradient steps that a direction is expected to take, before any has been seen.
_FIRST_STEPS = 6.0
_MOST_STEPS = 500
# Past these many steps, a sample of rows is drawn again; or given up, as missing rare features.
_STALE_SAMPLE_STEPS, _POOR_SAMPLE_STEPS = 3, 8
_LONGEST_STEP = 8.0
# Pivots, as shares of their diagonal, below which float32 and float64 Hessians are not believed.
_LEAST_ROUGH_PIVOT, _LEAST_PIVOT = 3e-5, 1e-13
# Sampled rows for a Hessian that gives the direction, and for one that helps conjugate gradients.
_ROWS_A_COLUMN, _ROWS_A_COLUMN_TO_HELP = 15, 5
# Once a step gains less than this share of the loss, each sample is twice the last.
GROWING_SHARE = 0.2


@compiled
def _has_sound_pivots(factor: Floats, matrix: Floats, least_pivot: float) -> bool:
    is_sound = True
    for j in range(len(matrix)):
        is_sound &= factor[j, j] ** 2 >= least_pivot * matrix[j, j]
    return is_sound


def cholesky(matrix: Floats, least_pivot: float) -> Floats | None:
    """Return the factor of a symmetric matrix, unless the matrix is too near to singular."""
    if len(matrix) <= MOST_GRAM_COLUMNS:
        factor, failure = dpotrf(matrix.T, lower=True, clean=False)
    else:
        try:
            factor, failure = aside(partial(np.linalg.cholesky, upper=True), matrix).T, 0
        except np.linalg.LinAlgError:
            return None
    return factor if not failure and _has_sound_pivots(factor.T, matrix, least_pivot) else None


def steadied_cholesky(matrix: Floats) -> Floats:
    """Return the factor, with as little added to the diagonal as a singular matrix needs."""
    diagonal, jitter = matrix.diagonal().copy(), 1e-11
    while (factor := cholesky(matrix, _LEAST_PIVOT)) is None:
        if jitter > 1:
            raise ValueError("The products of X's columns overflow float64. Scale the columns.")
        np.fill_diagonal(matrix, diagonal * (1 + jitter))
        jitter *= 100
    return factor


def centred_diagonal(diagonal: Floats, sums: Floats, centre: bool) -> tuple[Floats, Floats]:
    """From `Risk.hessian_edges`, return the diagonal for centred columns, and their means."""
    means = np.zeros_like(sums)
    if centre:
        np.divide(sums[:, :-1], sums[:, -1:], out=means[:, :-1], where=sums[:, -1:] > 0)
    centred = diagonal - means * sums
    return np.where(centred > 1e-13 * diagonal, centred, 0.0), means


@compiled
def set_apart_dead(hessian: Floats, is_movable: Array, least: Floats, is_dead: Array) -> int:
    """Raise the diagonal to `least`, and set apart the variables that then cannot move.

    Returns how many of those lack only curvature.
    """
    n_flat = 0
    for i in range(len(hessian)):
        j = i % len(least)
        least[j] = max(least[j], 1e-13 * hessian[i, i])
        hessian[i, i] = max(hessian[i, i], least[j])
        is_dead[i] = not is_movable[j] or hessian[i, i] == 0
        if is_dead[i]:
            n_flat += is_movable[j]
            for k in range(len(hessian)):
                hessian[i, k] = hessian[k, i] = i == k
    return n_flat


def sample_size(risk: Risk, size: int) -> float:
    """Return enough rows for a Hessian of this size, or as many as cost less than a product."""
    affordable = 0.5 * (risk.product_nanoseconds + _CALL_NANOSECONDS)
    share = affordable / (risk.hessian_nanoseconds(size) + 1)
    return max(_ROWS_A_COLUMN * size, share * risk.n_rows)


class Newton:
    def __init__(self, problem: Problem, goal: Goal) -> None:
        risk, self._problem, self._goal = problem.risk, problem, goal
        n_outputs, size = risk.shape
        self.patience = 30 if risk.loss.is_gradual else 100
        self._penalty = problem.penalty
        n_passes = 1.3 if n_outputs == 1 else 2 * math.sqrt(n_outputs)
        self._step_cost = n_passes * risk.product_nanoseconds + _CALL_NANOSECONDS
        self._step_cost += 2.0 * risk.n_rows * (n_outputs - 1)  # for the coupling of the classes
        self._most_rows = math.inf if problem.is_small else sample_size(risk, size)
        row_cost = risk.hessian_nanoseconds(size - 1) / 2 / risk.n_rows
        self._is_rough = row_cost * risk.n_rows > 9 * _CALL_NANOSECONDS
        self._whole_cost, self._block_cost = (
            row_cost * min(n_rows, risk.n_rows) + _CALL_NANOSECONDS
            for n_rows in (self._most_rows, _ROWS_A_COLUMN_TO_HELP * size)
        )
        if n_outputs > 1:
            self._whole_cost = joint_nanoseconds(risk, n_outputs * size)
        self._steps = _FIRST_STEPS * (1 if risk.loss.is_gradual else 4)
        if problem.is_small:
            self._steps = math.inf if n_outputs <= 3 else 6 * _FIRST_STEPS
        self._uses_blocks = self._uses_sample = self._uses_whole = False
        self._sample_cost = math.inf if n_outputs == 1 else sampled_nanoseconds(risk)
        self._last_steps = 0
        self._blocks: list[Inverse] = []
        self._kept: Inverse | None = None
        self._last_gain, self._before = math.inf, np.empty(0)
        self._least_diagonal = np.zeros(size)  # under corners, a trace of what it has been

    def _is_affordable(self, nanoseconds: float, size: int, n_factors: int) -> bool:
        cost = nanoseconds + n_factors * CHOLESKY_COST * size**3
        has_room = n_factors * size**2 <= MOST_GRAM_COLUMNS**2
        return has_room and cost < min(self._steps, _MOST_STEPS) * self._step_cost

    def _choose(self, n_outputs: int, size: int) -> None:
        """Move up to factoring the Hessian, or each output's block, once that would be faster."""
        if self._uses_sample and self._last_steps >= _POOR_SAMPLE_STEPS:
            self._uses_sample, self._sample_cost, self._kept = False, math.inf, None
        if self._problem.preconditioner is None:
            beats_sample = self._whole_cost < 1.5 * self._sample_cost or self._problem.is_small
            self._uses_whole |= beats_sample and self._is_affordable(
                self._whole_cost, n_outputs * size, 1
            )
            self._uses_sample |= self._is_affordable(self._sample_cost, n_outputs * size, 1)
            self._uses_blocks |= self._is_affordable(n_outputs * self._block_cost, size, n_outputs)

    def _is_settled(self, risk: Risk, coef: Floats, pull: Floats, loss: float) -> bool:
        """Return whether the last Hessian left so little that it will do again."""
        if not risk.loss.is_gradual or self._kept is None or self._problem.is_small:
            return False
        gain = float(np.vdot(pull, self._kept(pull))) / 2
        is_near = gain < min(0.02 * self._last_gain, 1e-2 * loss)
        return is_near and not risk.n_fading(self._before, coef)

    def move(self, risk: Risk, coef: Floats, here: Evaluation, distance: float) -> Move:
        pull = -(here.gradient + self._penalty.times(coef))
        if risk.loss.is_gradual:
            self._least_diagonal[:] = 0.0
        self._least_diagonal[-1] = least_curvature(risk, here)
        if not self._uses_whole:
            self._choose(*risk.shape)
        if self._uses_whole:
            if not self._is_settled(risk, coef, pull, here.loss):
                self._kept = self._inverse_of(risk, coef, range(len(coef)))
            assert self._kept is not None
            direction, doubt = self._kept(pull), 1.0
        else:
            inverse = self._preconditioner(risk, coef)
            forcing = min(0.2, max(math.sqrt(distance), 1e-3))
            if risk.loss == SQUARED_ERROR:  # the model is exact, and a restart loses ground
                forcing = max(min(forcing, 0.3 * self._goal.tol), 1e-8)
            direction = self._conjugate_gradients(risk, coef, pull.copy(), inverse, forcing)
            is_sampled = self._uses_sample and self._last_steps < _POOR_SAMPLE_STEPS
            is_helped = is_sampled or (self._uses_blocks and not self._uses_sample)
            doubt = 10.0 if is_helped else 100.0
        gain = float(np.vdot(pull, direction)) / 2
        if risk.loss.is_gradual:
            doubt = max(doubt, gradual_doubt(gain, self._last_gain))
        else:
            doubt *= SUDDEN_DOUBT
        step = step_length(risk, self._penalty, coef, here, direction, _LONGEST_STEP)
        if gain < GROWING_SHARE * here.loss or (step < 0.7 and gain > 0.2 * self._last_gain):
            self._most_rows *= 2
        self._last_gain, self._before = gain, coef
        return Move(coef + step * direction if step else coef, gain, doubt)

    def _hessian(self, risk: Risk, coef: Floats, outputs: range) -> Floats:
        """Return the objective's Hessian for these outputs."""
        size = coef.shape[1]
        if len(outputs) == 1:
            most_rows = self._most_rows
            if most_rows < math.inf and not self._uses_whole:
                most_rows = _ROWS_A_COLUMN_TO_HELP * size
            rough = Roughness(self._is_rough, most_rows)
            hessian = risk.hessian(coef, (outputs[0], outputs[0]), None, rough)
        else:
            every = np.ones(coef.shape, bool)
            hessian = joint_hessian(risk, coef, every, Roughness(self._is_rough))
        for first in range(0, len(hessian), size):
            self._penalty.add_to(hessian[first : first + size, first : first + size])
        return hessian

    def _inverse_of(self, risk: Risk, coef: Floats, outputs: range) -> Inverse:
        hessian = self._hessian(risk, coef, outputs)
        is_dead = np.empty(len(hessian), bool)
        n_flat = set_apart_dead(hessian, self._penalty.is_movable, self._least_diagonal, is_dead)
        if n_flat and self._most_rows < math.inf:  # the sample may have missed their rows
            self._most_rows = math.inf
            return self._inverse_of(risk, coef, outputs)
        if len(outputs) > 1 and self._penalty.has_free_intercept:
            # Adding the same to every intercept changes nothing, so pin their sum.
            intercepts = slice(coef.shape[1] - 1, None, coef.shape[1])
            hessian[intercepts, intercepts] += hessian[intercepts, intercepts].trace()
        factor = cholesky(hessian, _LEAST_ROUGH_PIVOT if self._is_rough else _LEAST_PIVOT)
        if factor is None and self._is_rough:
            self._is_rough = False
            return self._inverse_of(risk, coef, outputs)
        upper = (steadied_cholesky(hessian) if factor is None else factor).T
        upper.reshape(-1)[:: len(upper) + 1][is_dead] = 0.0  # these are then solved as zero

        def inverse(residual: Floats) -> Floats:
            result = residual.copy()
            solve_in_place(upper, result.reshape(-1))
            return result

        return inverse

    def _diagonal_inverse(self, risk: Risk, coef: Floats) -> Inverse:
        """Centre and scale the columns, by their curvature."""
        penalty = self._penalty
        diagonal, means = centred_diagonal(*risk.hessian_edges(coef), penalty.has_free_intercept)
        if risk.n_rows < coef.shape[1]:
            # Most of the spectrum is then the penalty's own, and full scaling would spread it.
            diagonal[:, :-1] *= 0.1
        diagonal = np.maximum(diagonal + penalty.l2, self._least_diagonal)
        scale = np.divide(penalty.is_movable, diagonal, out=diagonal, where=diagonal > 0)

        def inverse(residual: Floats) -> Floats:
            result = means * -residual[:, -1:]
            result += residual
            result *= scale
            result[:, -1] -= np.einsum("kj,kj->k", means, result)
            return result

        return inverse

    def _preconditioner(self, risk: Risk, coef: Floats) -> Inverse:
        if self._problem.preconditioner is not None:
            given = self._problem.preconditioner(risk, coef)
            parts = [lambda residual: given(residual) * self._penalty.is_movable]
        elif self._uses_sample:
            if self._kept is None or self._last_steps > _STALE_SAMPLE_STEPS:
                self._kept = self._inverse_of(sampled(risk, coef), coef, range(len(coef)))
            parts = [self._kept]
        elif self._uses_blocks:
            cost = len(coef) * (self._block_cost + CHOLESKY_COST * coef.shape[1] ** 3)
            is_stale = not risk.loss.is_gradual or 2 * self._last_steps * self._step_cost > cost
            if is_stale or not self._blocks:
                outputs = (range(k, k + 1) for k in range(len(coef)))
                self._blocks = [self._inverse_of(risk, coef, output) for output in outputs]
            parts = self._blocks
        else:
            parts = [self._diagonal_inverse(risk, coef)]

        def inverse(residual: Floats) -> Floats:
            if len(parts) == 1:
                result = parts[0](residual)
            else:
                result = np.array([part(row) for part, row in zip(parts, residual, strict=True)])
            if len(result) > 1:  # softmax's best coefficients sum to zero over the classes
                result -= result.mean(axis=0)
            return result

        return inverse

    def _conjugate_gradients(
        self, risk: Risk, coef: Floats, residual: Floats, inverse: Inverse, forcing: float
    ) -> Floats:
        """Stop when a step adds little to the model's gain (Nash and Sofer, 1990)."""
        direction, search = np.zeros_like(coef), inverse(residual)
        size, gain = float(np.vdot(residual, search)), 0.0
        for steps in range(1, 1 + (_POOR_SAMPLE_STEPS if self._uses_sample else _MOST_STEPS)):
            curved = risk.hessian_times(coef, search) + self._penalty.times(search)
            curvature = float(np.vdot(search, curved))
            if not curvature > 0:
                return search if steps == 1 else direction
            length = size / curvature
            direction += length * search
            gain += length * size
            residual -= length * curved
            smoothed = inverse(residual)
            size, last_size = float(np.vdot(residual, smoothed)), size
            is_spent = steps * length * last_size <= forcing * gain and size <= forcing * gain
            if is_spent or size <= 1e-20 * gain or self._goal.run.is_out_of_time():
                break
            search *= size / last_size
            search += smoothed
        self._steps, self._last_steps = max(1.5 * steps, _FIRST_STEPS), steps
        return direction
