"""SVC and SVR with the linear kernel, by way of the linear solvers.

Those find w and each row's multiplier. The multipliers are then held to the box QP's own test, and
if they fall short of it they are the box solver's start.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.rows.design import MatrixDesign, typical_row
from widemargin.rows.moments import Scaling
from widemargin.solvers.box_qp.problem import BoxQPs, BoxSolution
from widemargin.solvers.driver import Certificate, Ending, Run
from widemargin.solvers.linear.jobs import are_side_by_side, run_jobs
from widemargin.solvers.linear.losses import tube_loss
from widemargin.solvers.linear.problem import Goal, Job, Problem, Start
from widemargin.solvers.linear.risk import DesignRisk
from widemargin.solvers.linear.solver import solve
from widemargin.training.linear_settings import LinearSettings
from widemargin.training.svm_problems import Subproblems
from widemargin.training.svm_settings import SvmSettings

# The shares of the objective that are aimed at in turn, in multiples of the KKT tolerance.
_AIMS = (1e-3, 1e-5, 1e-7)


class _Answer(NamedTuple):
    coef: Floats
    scores: Floats
    level: float
    squared_norm: float
    certificate: Certificate


def _balanced(coef: Floats, lower: Floats, upper: Floats) -> Floats:
    """Bring the sum to zero, by moving the variables that are off their bounds."""
    room = np.minimum(np.abs(coef), np.minimum(coef - lower, upper - coef))
    room = room if room.sum() > abs(coef.sum()) else np.abs(coef) * (coef * coef.sum() > 0)
    return coef - room * (coef.sum() / (room.sum() or 1.0))


def _judged(coef: Floats, scores: Floats, linear: Floats, lower: Floats, upper: Floats) -> _Answer:
    """The last three have a row for each copy, as in `BoxQPs`."""
    copies, gradient = np.clip(coef, lower, upper), scores + linear
    can_rise, can_fall = copies < upper, copies > lower
    lowest, highest = (
        gradient[can_rise].min(initial=np.inf),
        gradient[can_fall].max(initial=-np.inf),
    )
    is_free = can_rise & can_fall
    level = float(gradient[is_free].mean() if is_free.any() else (lowest + highest) / 2)
    gradient -= level
    gap = float(np.vdot(gradient, copies - np.where(gradient > 0, lower, upper)))
    squared_norm = float(coef @ scores)
    objective = squared_norm / 2 + float(np.vdot(linear, copies))
    certificate = Certificate(objective, gap, max(float(highest - lowest), 0.0), 0, "optimal")
    return _Answer(coef, scores, level, squared_norm, certificate)


class LinearRoute:
    def __init__(self, X: Any, scaling: Scaling | None, settings: SvmSettings, run: Run) -> None:
        self._X, self._scaling, self._settings, self._run = X, scaling, settings, run
        deviations = None if scaling is None else scaling.deviation
        self._penalty = LinearSettings("hinge").penalty(X.shape[1], deviations)
        is_classifier = settings.machine == "SVC"
        self._loss = tube_loss(is_classifier, 0.0 if is_classifier else settings.epsilon, False)

    def _job(
        self, parts: Subproblems, qps: BoxQPs, own: slice, tol: float, earlier: Floats | None
    ) -> Job[_Answer]:
        rows, targets, caps = parts.rows[own], parts.targets[own], parts.weights[own]
        X = self._X if np.array_equal(rows, np.arange(self._X.shape[0])) else self._X[rows]
        design, caps = (
            MatrixDesign(X, typical_row(X, caps), self._run.n_jobs),
            self._settings.C * caps,
        )
        linear, lower, upper = qps.linear[:, own], qps.lower[:, own], qps.upper[:, own]
        origin = 0.0 if self._scaling is None else self._scaling.mean
        unit = 1.0
        if self._settings.machine == "SVR":
            targets = targets - np.average(targets, weights=caps)
            unit = float(np.average(np.abs(targets), weights=caps)) or 1.0

        def slopes_of(coef: Floats) -> Floats:
            """Return w, and the intercept at which the scores are those of the kernel."""
            slopes = design.transposed_times(coef[None])
            slopes[:, :-1] /= self._penalty.l2[:-1]
            slopes[:, -1] = slopes[:, :-1] @ (design.shift - origin)
            return slopes

        start: Start | None = None
        if earlier is not None:
            coef = np.clip(earlier[own], lower.sum(axis=0), upper.sum(axis=0))
            slopes = slopes_of(earlier[own])
            slopes[:, -1] = 0.0
            start = Start(slopes, np.divide(coef, caps, out=np.zeros(len(caps)), where=caps > 0))
        problem = Problem(DesignRisk(design, self._loss, targets, caps), self._penalty, unit)
        iterations = 0
        for aim in _AIMS:
            start = solution = yield from solve(problem, Goal(aim * tol, run=self._run), start)
            assert solution.multipliers is not None
            # Rounding is not to keep a multiplier off its bound.
            coef = caps * np.round(solution.multipliers, 14)
            coef = _balanced(coef, lower.sum(axis=0), upper.sum(axis=0))
            answer = _judged(coef, design.times(slopes_of(coef))[0], linear, lower, upper)
            iterations += solution.certificate.iterations
            if answer.certificate.kkt_violation <= tol or not solution.certificate.converged:
                break
        ending: Ending = "optimal" if answer.certificate.kkt_violation <= tol else "stall"
        certificate = replace(answer.certificate, iterations=iterations, ending=ending)
        return answer._replace(certificate=certificate)

    def solve(
        self, parts: Subproblems, qps: BoxQPs, tol: float, earlier: Floats | None
    ) -> BoxSolution:
        """`tol` bounds the KKT violation. A subproblem that misses it has not converged."""
        starts = parts.starts.tolist()
        jobs = [self._job(parts, qps, own, tol, earlier) for own in map(slice, starts, starts[1:])]
        cost = MatrixDesign(self._X).product_nanoseconds * starts[1] / self._X.shape[0]
        found = run_jobs(jobs, self._run, are_side_by_side(len(jobs), cost))
        coefs, scores, levels, norms, certificates = zip(*found, strict=True)
        given = np.concatenate(coefs), np.concatenate(scores), np.array(levels)[:, None]
        return BoxSolution(*given, np.ones(len(jobs)), np.array(norms), list(certificates))
