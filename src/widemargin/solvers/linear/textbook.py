"""The textbook methods: gradient descent, its accelerated proximal form, and coordinate descent."""

import math

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.solvers.linear.descent import Move
from widemargin.solvers.linear.line_search import search_line
from widemargin.solvers.linear.newton import centred_diagonal
from widemargin.solvers.linear.problem import Problem
from widemargin.solvers.linear.proximal_newton import column_model
from widemargin.solvers.linear.risk import Evaluation, Risk

# One step of these methods may gain a tiny share of what is left.
_DOUBT = 1e6
_PATIENCE = 5000


class _Metric:
    """Centres and scales the columns by their curvature, which leaves the objective as it is."""

    def __init__(self, problem: Problem, risk: Risk, coef: Floats) -> None:
        self.penalty = penalty = problem.penalty
        diagonal, self._means = centred_diagonal(
            *risk.hessian_edges(coef), penalty.has_free_intercept
        )
        self._is_seen = diagonal > 0
        self._is_seen[:, -1] = True
        self.diagonal = np.where(diagonal > 0, diagonal, 1e-6 * risk.total_weight)

    def step(self, coef: Floats, gradient: Floats, stiffness: float) -> tuple[Floats, float]:
        """Return the proximal gradient step's end, and its squared length in this metric."""
        gradient = gradient - self._means * gradient[:, -1:]
        gradient = np.where(self._is_seen | (self.penalty.l2 > 0), gradient, 0.0)
        result = self.penalty.proximal_step(coef, gradient, stiffness * self.diagonal)
        move = result - coef
        result[:, -1] -= np.einsum("kj,kj->k", self._means, move)
        return result, float(np.vdot(move * self.diagonal, move))


class GradientDescent:
    """Steps against the gradient, with weight decay for the L2 penalty.

    Given a learning rate, this is `w <- w - rate * gradient` on the objective as a mean over the
    rows. Without one, the columns are scaled implicitly and each step's length is searched for.
    """

    patience = _PATIENCE

    def __init__(self, problem: Problem, learning_rate: float | None) -> None:
        self._problem, self._learning_rate = problem, learning_rate
        self._metric: _Metric | None = None
        self._first_objective = math.nan

    def move(self, risk: Risk, coef: Floats, here: Evaluation, distance: float) -> Move:
        penalty = self._problem.penalty
        self._metric = self._metric or _Metric(self._problem, risk, coef)
        target, square = self._metric.step(coef, here.gradient, 1.0)
        gain = (square + float(np.vdot(penalty.times(target - coef), target - coef))) / 2
        if self._learning_rate is None:
            return Move(search_line(risk, penalty, coef, here, target - coef, 1e6), gain, _DOUBT)
        self._check_descent(here.value + float(np.vdot(penalty.times(coef), coef)) / 2)
        gradient = (here.gradient + penalty.times(coef)) * penalty.is_movable
        return Move(coef - self._learning_rate / risk.total_weight * gradient, gain, _DOUBT)

    def _check_descent(self, objective: float) -> None:
        if objective > self._first_objective * (1 + 1e-6):
            raise ValueError(
                f"Gradient descent diverges: learning_rate={self._learning_rate} is too large for "
                "this data, and the objective rose. Lower it, scale the columns, or use "
                "learning_rate=None, which finds its own steps."
            )
        if math.isnan(self._first_objective):
            self._first_objective = objective


class AcceleratedProximal:
    """FISTA (Beck and Teboulle, 2009), restarted as by O'Donoghue and Candes (2015)."""

    patience = _PATIENCE

    def __init__(self, problem: Problem) -> None:
        self._problem, self._stiffness = problem, 1.0
        self._risk: Risk | None = None

    def _restart(self, risk: Risk, coef: Floats) -> None:
        self._ahead, self._momentum = coef, 1.0
        self._metric = _Metric(self._problem, risk, coef)

    def move(self, risk: Risk, coef: Floats, here: Evaluation, distance: float) -> Move:
        if risk is not self._risk:
            self._risk = risk
            self._restart(risk, coef)
        ahead = self._ahead
        there = here if ahead is coef else risk.evaluate(ahead)
        self._stiffness *= 0.9
        while True:
            target, square = self._metric.step(ahead, there.gradient, self._stiffness)
            value, slope, _ = risk.along(ahead, target - ahead, 1.0)
            tangent = float(np.vdot(there.gradient, target - ahead))
            # The slopes bound the rise above the tangent too, and outlast the values in rounding.
            excess = min(value - there.value - tangent + 1e-14 * value, slope - tangent)
            if not excess > self._stiffness * square / 2 or self._stiffness > 1e30:
                break
            self._stiffness *= 2
        if np.vdot((ahead - target) * self._metric.diagonal, target - coef) > 0:
            self._ahead, self._momentum = target, 1.0
        else:
            momentum, self._momentum = self._momentum, (1 + math.hypot(1, 2 * self._momentum)) / 2
            self._ahead = target + (momentum - 1) / self._momentum * (target - coef)
        return Move(target, max(self._stiffness, 1.0) ** 2 * square / 2, _DOUBT)


class CoordinateDescent:
    """One cyclic sweep of soft thresholding an iteration, on the loss's quadratic model.

    As in Friedman, Hastie and Tibshirani (2010), "Regularization Paths for Generalized Linear
    Models via Coordinate Descent". For the squared loss, the model is the loss itself.
    """

    patience = _PATIENCE

    def __init__(self, problem: Problem) -> None:
        self._penalty = problem.penalty

    def move(self, risk: Risk, coef: Floats, here: Evaluation, distance: float) -> Move:
        penalty, columns, gain = self._penalty, np.arange(coef.shape[1]), 0.0
        for k in range(len(coef)):
            here = risk.evaluate(coef) if k else here
            model = column_model(risk, penalty, coef, here.gradient, k, columns)
            model.sweep()
            direction = np.zeros_like(coef)
            direction[k] = model.minimiser() - coef[k]
            gain -= np.vdot(here.gradient, direction) + penalty.along(coef, direction, 1.0)[0]
            coef = penalty.clipped(search_line(risk, penalty, coef, here, direction, 1.0))
        return Move(coef, float(gain), _DOUBT)
