"""Paths of the squared error with an L1 part or bounds, solved on Gram matrices.

Where the whole Gram matrix is cheap, the data is read once. Otherwise a stretch of the path is
solved on a working set, and one product with the data checks all of that stretch.
"""

from dataclasses import dataclass, replace

import numpy as np

from widemargin.native.arrays import Floats, Indices
from widemargin.rows.design import EXACT
from widemargin.solvers.driver import Certificate
from widemargin.solvers.linear.descent import limit_reached
from widemargin.solvers.linear.gram_descent import GramPath, descend_gram
from widemargin.solvers.linear.newton import MOST_GRAM_COLUMNS
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.problem import Goal, Job, Problem, Solutions
from widemargin.solvers.linear.proximal_newton import gram_limit, gram_serves, working_set
from widemargin.solvers.linear.risk import Risk
from widemargin.solvers.linear.squared_errors import Origin, certify

_STRETCH = 12
_LEAST_NEWCOMERS = 100
# A column joins the working set when it would be in use at this share of the strength.
_FORESIGHT = 0.92
# From a far start, the first rounds ease the strength down by this ratio, and so choose better.
_EASING = 0.25


@dataclass(frozen=True)
class Quadratic:
    """The squared error as `value + gradient @ w + w @ gram @ w / 2`."""

    value: float
    gradient: Floats
    gram: Floats


def wants_whole_gram(risk: Risk, n_solutions: int) -> bool:
    """Return whether the Gram matrix costs less than the products that a working set would take."""
    size = risk.shape[1]
    cost = risk.hessian_nanoseconds(size) + 3 * size**2
    budget = (20 + 2 * n_solutions) * (risk.product_nanoseconds + 10e3)
    return size <= min(MOST_GRAM_COLUMNS, max(2 * risk.n_rows, 200)) and cost <= budget


def _descend(
    quadratic: Quadratic,
    penalty: ElasticPenalty,
    coef: Floats,
    strengths: Floats,
    problem: Problem,
    goal: Goal,
) -> Job[GramPath]:
    """A free intercept is eliminated, which centres the columns exactly."""
    gram, gradient, coef = quadratic.gram, quadratic.gradient, coef.copy()
    means = gram[-1] / gram[-1, -1]
    if penalty.has_free_intercept:
        gram, gradient = gram - np.outer(means, gram[-1]), gradient - means * gradient[-1]
        constant = np.flatnonzero(gram.diagonal() <= 1e-13 * quadratic.gram.diagonal())
        gram[constant], gram[:, constant], gradient[constant], coef[-1] = 0.0, 0.0, 0.0, 0.0
    # A sweep may gain far less than is left, and the last digits come cheaply from a Gram matrix.
    share = 1e-24 if problem.is_small else max(1e-24, 1e-4 * goal.tol**2)
    given = penalty.parts, coef, gradient + gram @ coef, strengths, share * quadratic.value
    path = yield from descend_gram(gram, *given, goal.max_iter, goal.run)
    if penalty.has_free_intercept:
        path.coefs[:, -1] = -path.coefs @ means - quadratic.gradient[-1] / quadratic.gram[-1, -1]
    return path


def _certified(
    problem: Problem,
    goal: Goal,
    strengths: Floats,
    path: GramPath,
    origin: Origin,
) -> list[Certificate]:
    certificates = []
    for strength, coef, gradient, sweeps, is_done in zip(strengths.tolist(), *path, strict=True):
        certificate = certify(problem, strength, coef, gradient, origin)
        is_near = is_done or certificate.duality_gap <= goal.tol * certificate.objective
        ending = "optimal" if is_near else limit_reached(goal, int(sweeps)) or "stall"
        certificates.append(replace(certificate, iterations=int(sweeps), ending=ending))
    return certificates


def whole_path(
    problem: Problem, origin: Origin, gram: Floats, strengths: Floats, goal: Goal, coef: Floats
) -> Job[Solutions]:
    path = yield from _descend(
        Quadratic(*origin, gram), problem.penalty, coef, strengths, problem, goal
    )
    certificates = _certified(problem, goal, strengths, path, origin)
    return Solutions(
        path.coefs[:, None], certificates, np.array([origin.value, certificates[-1].objective])
    )


def _first_violated(
    penalty: ElasticPenalty, strengths: Floats, path: GramPath, columns: Indices
) -> int:
    """Return the number of the first solution that a column outside `columns` would improve."""
    for k, strength in enumerate(strengths.tolist()):
        violations = penalty.violations(path.coefs[k : k + 1], path.gradients[k : k + 1], strength)[
            0
        ]
        violations[columns] = 0.0
        if violations.max() > 0:
            return k
    return len(strengths)


def working_set_path(
    problem: Problem, origin: Origin, strengths: Floats, goal: Goal, coef: Floats
) -> Job[Solutions]:
    """The path ends early where its working set outgrows a Gram matrix."""
    risk, penalty, zero = problem.risk, problem.penalty, np.zeros(problem.risk.shape)
    coefs, history = np.zeros((len(strengths), *risk.shape)), [origin.value]
    certificates: list[Certificate] = []
    # The solutions that hint at the next working set: the last, and any that were turned down.
    hints = (
        coef[None],
        origin.gradient[None] + (risk.hessian_times(zero, coef[None]) if coef.any() else 0),
    )
    room, sweeps = _LEAST_NEWCOMERS, 0
    eased = float(np.abs(hints[1]).max() / penalty.l1.max()) if penalty.l1.any() else 0.0
    while len(certificates) < len(strengths):
        first = len(certificates)
        stretch = strengths[first : first + _STRETCH]
        is_used = np.count_nonzero(hints[0], axis=0) > 0
        is_used[-1] = True
        violations = penalty.violations(*hints, _FORESIGHT * stretch[-1]).max(axis=0)
        chosen, _ = working_set(is_used, violations, max(room, int(np.count_nonzero(is_used))))
        columns = np.flatnonzero(chosen)
        if len(columns) > gram_limit(risk) or not gram_serves(risk, int((violations > 0).sum())):
            break
        gram = risk.hessian(zero, (0, 0), columns[:-1], EXACT)
        quadratic = Quadratic(origin.value, origin.gradient[columns], gram)
        start = hints[0][0, columns]
        eased = _EASING * eased if _EASING * eased > stretch[0] > _EASING**6 * eased else 0.0
        aims = np.maximum(stretch, eased)
        part = yield from _descend(quadratic, penalty.on(columns), start, aims, problem, goal)
        found = coefs[first : first + len(stretch), 0]
        found[:] = 0.0
        found[:, columns] = part.coefs
        gradients = risk.hessian_times(zero, found)
        gradients += origin.gradient
        part.sweeps[0] += sweeps
        path = GramPath(found, gradients, part.sweeps, part.is_done)
        n_good = 0 if eased else _first_violated(penalty, stretch, path, columns)
        if n_good == 0 and limit_reached(goal, int(part.sweeps[0])):
            n_good, part.is_done[0] = 1, False
        kept = GramPath._make(array[:n_good] for array in path)
        certificates += _certified(problem, goal, stretch[:n_good], kept, origin)
        sweeps = int(part.sweeps[n_good]) if n_good < len(stretch) else 0
        rows = [n_good, -1] if n_good < len(stretch) - 1 else [-1]
        hints = found[rows], gradients[rows]
        room = _LEAST_NEWCOMERS if n_good else int(1.15 * room)
        if len(strengths) == 1:
            history.append(certify(problem, stretch[0], found[0], gradients[0], origin).objective)
    if len(certificates) < len(strengths):
        coefs[len(certificates), 0] = hints[0][0]
    return Solutions(coefs, certificates, np.array(history))
