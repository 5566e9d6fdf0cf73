"""A small problem with corners and a free intercept is a box QP, which SMO solves sooner."""

import numpy as np

from widemargin.kernels.stored import StoredGram
from widemargin.solvers.box_qp import problem as box
from widemargin.solvers.box_qp.solver import solve
from widemargin.solvers.driver import Certificate, Run
from widemargin.solvers.linear import dual_descent
from widemargin.solvers.linear.losses import has_corners
from widemargin.solvers.linear.problem import Goal, Problem, Solution

_MOST_VARIABLES = 500
# Past this cost times a row's squared length, as on raw columns, SMO crawls.
_MOST_STIFFNESS = 300.0
_EXACT = 1e-10


def solve_if_small(problem: Problem, goal: Goal) -> Solution | None:
    """Return the exact optimum, or None to leave the problem to Newton's method."""
    loss = problem.risk.loss
    if not (has_corners(loss) and problem.penalty.has_free_intercept and goal.max_iter is None):
        return None
    n_variables = problem.risk.n_rows * (1 if loss.shape.one_sided else 2)
    if n_variables > _MOST_VARIABLES or not dual_descent.suits(problem):
        return None
    dual = dual_descent.Dual(problem)
    rows = np.flatnonzero(dual.costs)
    costs, targets = dual.costs[rows], dual.targets[rows]
    is_stiff = not costs @ dual.squares[rows] < _MOST_STIFFNESS * problem.unit * len(rows)
    if is_stiff and not problem.is_in_span:
        return None
    zeros, epsilon = np.zeros(len(rows)), dual.shape.epsilon
    fields = [epsilon - targets, -epsilon - targets], [zeros, -costs], [costs, zeros]
    if dual.shape.one_sided:
        fields = [-targets], [np.minimum(costs * targets, 0)], [np.maximum(costs * targets, 0)]
    linear, lower, upper = np.array(fields)
    qps = box.BoxQPs(np.array([0, len(rows)]), rows, linear, lower, upper, np.zeros((1, 1)))
    gram = StoredGram.given(dual.design.row_products(), 1)
    found = solve(qps, lambda _: gram, box.Goal(1e-3, problem.unit, exact=True), None, Run(1))
    spread = np.zeros((1, len(dual.costs)))
    spread[0, rows], dual.multipliers[rows] = found.coef, found.coef / costs
    dual.coef = dual.design.transposed_times(spread)[0]
    dual.coef[-1] = dual.centre = -float(found.levels[0, 0])
    (part,) = found.certificates
    size = part.duality_gap - part.objective
    if not part.duality_gap <= _EXACT * size:
        return None
    objective, gap = size * dual.strength, part.duality_gap * dual.strength
    certificate = Certificate(objective, gap, part.kkt_violation, part.iterations, "optimal")
    return Solution(dual.primal_coef(), dual.multipliers, certificate, np.array([objective]))
