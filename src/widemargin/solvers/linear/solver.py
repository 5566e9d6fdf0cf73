"""Chooses a method for a penalised loss, by its shape."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.solvers.driver import Certificate
from widemargin.solvers.linear import dual_descent, interior, lasso, ridge, textbook
from widemargin.solvers.linear.descent import Method, descend
from widemargin.solvers.linear.lars import lars_solutions
from widemargin.solvers.linear.line_search import search_line
from widemargin.solvers.linear.losses import SQUARED_ERROR, has_corners
from widemargin.solvers.linear.newton import CHOLESKY_COST, Newton
from widemargin.solvers.linear.problem import Goal, Job, Problem, Solution, Solutions, Start
from widemargin.solvers.linear.proximal_newton import ProximalNewton
from widemargin.solvers.linear.risk import is_of_matrix
from widemargin.solvers.linear.row_span import Smaller, in_span_of_rows
from widemargin.solvers.linear.small_dual import solve_if_small
from widemargin.solvers.linear.squared_errors import SquaredErrors
from widemargin.solvers.linear.starts import head_start

# The dual pays where a Newton step would cost more than this many products with the data.
_DEAR_NEWTON_STEP = 60
_MANY_SPARSE_COLUMNS = 200
_LEAST_NEWTON_STEPS, _MOST_NEWTON_STEPS = 18, 70


def _dual_passes(problem: Problem) -> dual_descent.Passes | None:
    """Return how long the dual may take before Newton's method would have done better."""
    risk, size = problem.risk, problem.risk.shape[1]
    if problem.is_small or risk.loss == SQUARED_ERROR or not is_of_matrix(risk):
        return None
    product, is_cornered = risk.product_nanoseconds + 10e3, has_corners(risk.loss)
    newton_step = risk.hessian_nanoseconds(size) / 2 + CHOLESKY_COST * size**3
    # Under corners each rare feature holds Newton's method up, and gives the dual no trouble.
    has_rare_features = is_cornered and risk.design.is_sparse and size > _MANY_SPARSE_COLUMNS
    is_cheap = newton_step < _DEAR_NEWTON_STEP * product and not has_rare_features
    if is_cheap or not dual_descent.suits(problem):
        return None
    passes = 20 * (newton_step + 3 * product) / (2 * product + 20.0 * risk.n_rows)
    is_tall = risk.n_rows > size
    if is_cornered or risk.loss.is_gradual:
        return dual_descent.Passes(min(passes, 1500 if is_cornered else 15 if is_tall else 30))
    # Where most rows lie near the margin, Newton's method takes hundreds of products to sort them.
    return dual_descent.Passes(min(passes, 1000), 10 if is_tall else 60)


def _method(problem: Problem, goal: Goal) -> Method:
    if goal.method == "gd":
        return textbook.GradientDescent(problem, goal.learning_rate)
    if goal.method == "proximal":
        return textbook.AcceleratedProximal(problem)
    if goal.method == "cd":
        return textbook.CoordinateDescent(problem)
    return Newton(problem, goal) if problem.penalty.is_smooth else ProximalNewton(problem, goal)


def _after(first: Solution, goal: Goal, go_on: Callable[[Goal], Job[Solution]]) -> Job[Solution]:
    """Let another method have the iterations that are left, and count both."""
    spent = first.certificate.iterations
    second = yield from go_on(replace(goal, max_iter=goal.max_iter and goal.max_iter - spent))
    certificate = replace(second.certificate, iterations=spent + second.certificate.iterations)
    history = np.concatenate([first.history, second.history])
    return replace(second, certificate=certificate, history=history)


def _descend(problem: Problem, goal: Goal, start: Start | None) -> Job[Solution]:
    """Newton's method gives way to an interior point once it has taken as long as that would."""
    risk = problem.risk
    patience = min(_LEAST_NEWTON_STEPS + 2 * risk.n_rows // risk.shape[1], _MOST_NEWTON_STEPS)
    if not problem.penalty.is_smooth:  # steps on a working set cost less, above all on wide data
        patience += _LEAST_NEWTON_STEPS + risk.shape[1] // 25

    def from_start(start: Start | None, goal: Goal) -> Job[Solution]:
        return descend(problem, _method(problem, goal), goal, start)

    may_switch = goal.method == "auto" and (goal.max_iter is None or goal.max_iter > patience)
    if not (may_switch and interior.suits(problem)):
        return (yield from from_start(start, goal))
    first = yield from from_start(start, replace(goal, max_iter=patience))
    is_done = first.certificate.converged and not problem.is_small  # those are to be exact
    if is_done or first.certificate.iterations < patience:
        return first
    start = (yield from interior.interior_start(problem, goal)) or first
    return (yield from _after(first, goal, partial(from_start, start)))


def solve(problem: Problem, goal: Goal, start: Start | None = None) -> Job[Solution]:
    """Minimise the problem, from the solution of a similar one if that is given."""
    if goal.method != "auto":
        return (yield from _descend(replace(problem, intercepts=0.0), goal, start))
    if exact := solve_if_small(problem, goal):
        return exact
    if not (passes := _dual_passes(problem)):
        start = yield from head_start(problem, goal, start, _descend)
        return (yield from _descend(problem, goal, start))
    first = yield from dual_descent.ascend_dual(problem, goal, start, passes)
    if first.certificate.ending != "stall":
        return first
    if not has_corners(problem.risk.loss):
        coef = problem.first_coef() if start is None else start.coef
        here = problem.risk.evaluate(coef)
        value = problem.penalty.assess(coef, here.gradient, here.loss, problem.unit).value
        start = first if first.certificate.objective < here.loss + value else start
    return (yield from _after(first, goal, lambda rest: _descend(problem, rest, start)))


def _carried_on(problem: Problem, last: Start, before: Start) -> Start:
    """Go on in the path's direction while the objective falls, which saves a Newton step or two."""
    risk, penalty = problem.risk, problem.penalty
    if not (risk.loss.is_gradual and penalty.is_smooth) or last.multipliers is not None:
        return last
    here = risk.evaluate(last.coef)
    return Start(search_line(risk, penalty, last.coef, here, last.coef - before.coef, 2.0), None)


def _iterated_path(
    problem: Problem, strengths: Floats, goal: Goal, start: Start | None, coefs: Floats
) -> Job[Solutions]:
    """Fill `coefs`."""
    turned = in_span_of_rows(problem) if goal.method == "auto" else None
    problem, shrunk, restored = turned or Smaller(problem)
    certificates: list[Certificate] = []
    start = start and Start(shrunk(start.coef), start.multipliers)
    before = None
    for coef, strength in zip(coefs, strengths.tolist(), strict=True):
        scaled, last = replace(problem, penalty=problem.penalty.scaled(strength)), start
        if start is not None and before is not None:
            start = _carried_on(scaled, start, before)
        before = last if certificates else None
        start = solution = yield from solve(scaled, goal, start)
        coef[:] = restored(solution.coef)
        certificates.append(solution.certificate)
    return Solutions(coefs, certificates, solution.history, solution.multipliers)


def gram_if_it_pays(errors: SquaredErrors, n_solutions: int) -> Floats | None:
    n_solutions += 10 * (len(errors.risks) - 1)
    pays = errors.has_cheap_gram or lasso.wants_whole_gram(errors.risks[0], n_solutions)
    return errors.gram if pays else None


def _lasso_path(
    problem: Problem,
    strengths: Floats,
    goal: Goal,
    start: Start | None,
    errors: SquaredErrors,
    number: int,
) -> Job[Solutions]:
    origin, gram = errors.origins[number], gram_if_it_pays(errors, len(strengths))
    if goal.method == "lars":
        return (yield from lars_solutions(problem, origin, gram, strengths, goal))
    coef = problem.penalty.clipped(np.zeros(problem.risk.shape) if start is None else start.coef)[0]
    if gram is not None:
        return (yield from lasso.whole_path(problem, origin, gram, strengths, goal, coef))
    first = yield from lasso.working_set_path(problem, origin, strengths, goal, coef)
    if (done := len(first.certificates)) == len(strengths):
        return first
    start = Start(first.coefs[done].copy(), None)
    rest = yield from _iterated_path(problem, strengths[done:], goal, start, first.coefs[done:])
    return Solutions(first.coefs, first.certificates + rest.certificates, rest.history)


def solve_path(
    problem: Problem,
    strengths: Floats,
    goal: Goal,
    start: Start | None = None,
    errors: SquaredErrors | None = None,
    number: int = 0,
) -> Job[Solutions]:
    """Solve the problem with its penalty times each strength in turn, each from the one before.

    A squared error may be that of the given `number` among some `errors` that share their work.
    """
    is_direct = goal.method in ("auto", "lars", "cholesky") and problem.preconditioner is None
    if is_direct and problem.risk.loss == SQUARED_ERROR:
        errors = errors or SquaredErrors([problem.risk])
        if goal.method == "lars" or not problem.penalty.is_smooth:
            return (yield from _lasso_path(problem, strengths, goal, start, errors, number))
        if goal.method == "cholesky" or ridge.has_closed_form(errors, problem.penalty):
            return ridge.ridge_path(problem, errors, number, strengths)
    coefs = np.zeros((len(strengths), *problem.risk.shape))
    return (yield from _iterated_path(problem, strengths, goal, start, coefs))
