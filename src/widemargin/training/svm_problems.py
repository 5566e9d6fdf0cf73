"""The five machines as box QPs, after Chang and Lin (2011), "LIBSVM", section 2."""

import math
from dataclasses import dataclass, replace

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.solvers.box_qp.problem import BoxQPs, BoxSolution, Goal
from widemargin.solvers.driver import Certificate
from widemargin.training.svm_settings import SvmSettings

# A job with at most this many rows runs in float64, and ends at the exact optimum.
SMALL_JOB_ROWS = 400


@dataclass(frozen=True)
class Subproblems:
    """The rows of some subproblems, laid end to end, with a target and a weight for each."""

    starts: Indices
    rows: Indices
    targets: Floats  # for a classifier, 1 or -1
    weights: Floats

    def total(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts[:-1])

    def spread(self, values: Array) -> Array:
        """Repeat each subproblem's value for each of its rows."""
        return np.repeat(values, self.starts[1:] - self.starts[:-1])

    def repeated(self, times: int) -> "Subproblems":
        """Return these subproblems, then the same again, so many `times` in all."""
        return Subproblems(
            np.append(0, np.tile(np.diff(self.starts), times).cumsum()),
            np.tile(self.rows, times),
            np.tile(self.targets, times),
            np.tile(self.weights, times),
        )

    def largest_nu(self) -> Floats:
        total = self.total(self.weights)
        return 1 - np.abs(self.total(self.weights * self.targets)) / total


def _caps(C: float, weights: Floats) -> Floats:
    return np.where(weights > 0, C, 0.0) * weights


def box_qps(parts: Subproblems, settings: SvmSettings) -> BoxQPs:
    targets, weights, n_parts = parts.targets, parts.weights, len(parts.starts) - 1
    zeros, totals = np.zeros(len(targets)), np.zeros((n_parts, 1))
    has_C = settings.machine not in ("NuSVC", "OneClassSVM")
    caps = _caps(settings.C, weights) if has_C else weights
    if settings.machine in ("SVC", "NuSVC"):
        upper = np.where(targets > 0, caps, 0)
        fields = [-targets if has_C else zeros], [np.where(targets > 0, 0, -caps)], [upper]
        if settings.machine == "NuSVC":
            # A calibration fold may allow a little less than the whole does.
            nu = np.minimum(settings.nu, parts.largest_nu())
            totals = np.outer(nu * parts.total(caps) / 2, [1, -1])
    elif settings.machine == "OneClassSVM":
        fields = [zeros], [zeros], [caps]
        totals = settings.nu * parts.total(caps)[:, None]
    else:
        tube = settings.epsilon if settings.machine == "SVR" else 0.0
        fields = [tube - targets, -tube - targets], [zeros, -caps], [caps, zeros]
        if settings.machine == "NuSVR":
            totals = np.outer(settings.nu * parts.total(caps) / 2, [1, -1])
    linear, lower, upper = np.array(fields)
    return BoxQPs(parts.starts, parts.rows, linear, lower, upper, totals)


def goal_for(parts: Subproblems, settings: SvmSettings, n_rows: int) -> Goal:
    """Measure `tol` as scikit-learn does, but more strictly where the scores are small."""
    unit: float | None = 1.0
    if settings.machine == "NuSVC":
        unit = None
    elif settings.machine == "OneClassSVM":
        unit = min(1.0, settings.nu * float(parts.weights.sum()))
    elif settings.machine != "SVC":
        unit = min(1.0, float(np.ptp(parts.targets))) or 1.0
    exact = n_rows <= SMALL_JOB_ROWS
    return Goal(settings.tol, unit, exact, settings.iteration_limit, settings.shrinking)


def starting_point(parts: Subproblems, qps: BoxQPs, coef: Floats) -> Floats:
    """Return a start for the solver from an earlier fit's coefficients on the same rows."""
    start = np.broadcast_to(coef, qps.linear.shape)
    if not qps.totals.any():
        return start
    mass = np.maximum(parts.total(np.abs(coef)), 1e-300)
    return start * parts.spread(np.abs(qps.totals).sum(axis=1) / mass)


@dataclass(frozen=True)
class Answers:
    """The solved subproblems, in the units of the model."""

    coef: Floats
    scores: Floats  # on the training rows, with the intercept
    intercept: Floats
    margin: Floats
    certificates: list[Certificate]


def _rescaled(certificate: Certificate, unit: float, has_margin: bool) -> Certificate:
    is_cut_short = certificate.ending in ("max_iter", "max_time")
    return replace(
        certificate,
        objective=certificate.objective / unit / unit,
        duality_gap=certificate.duality_gap / unit / unit,
        kkt_violation=certificate.kkt_violation / unit,
        ending=certificate.ending if has_margin or is_cut_short else "no_margin",
    )


def answers_from(parts: Subproblems, solution: BoxSolution, settings: SvmSettings) -> Answers:
    coef, scores, certificates = solution.coef, solution.scores, solution.certificates
    levels, squared_norms = solution.levels, solution.squared_norms
    intercept = 0.0 - (levels[:, 0] + levels[:, -1]) / 2
    if settings.machine == "NuSVC":
        # Rescaled to a margin of 1, it is the C-SVC with C = 1 / unit.
        units, per_row = solution.units, parts.spread(solution.units)
        coef, scores, intercept = coef / per_row, scores / per_row, intercept / units
        intercept[np.abs(intercept) < 1e-8] = 0  # a symmetric problem ties exactly
        squared_norms = squared_norms / units / units
        has_margin = levels[:, 0] - levels[:, 1] > units  # else the unit is the solver's least
        has_margin &= [each.kkt_violation for each in certificates] < units
        certificates = list(map(_rescaled, certificates, units.tolist(), has_margin))
    elif settings.machine == "OneClassSVM":
        intercept += 1e-10 * np.abs(intercept)  # rows on the boundary are inliers, despite rounding
    elif settings.C == math.inf and any(c.ending in ("precision", "stall") for c in certificates):
        failure = "The classes cannot be separated"
        if settings.machine == "SVR":
            failure = f"The targets cannot be fitted within epsilon={settings.epsilon}"
        raise ValueError(
            f"{failure} by this kernel (within float64 precision), so C=inf, the hard margin, has "
            "no solution. Use a finite C, or a more flexible kernel."
        )
    margin = 1 / np.sqrt(np.maximum(squared_norms, 0))
    return Answers(coef, scores + parts.spread(intercept), intercept, margin, certificates)
