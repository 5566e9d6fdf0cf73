"""Where a path starts, and the knots of least angle regression."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.native.blas import single_threaded_blas
from widemargin.solvers.linear.jobs import run_jobs
from widemargin.solvers.linear.lars import Knots, follow_knots
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.problem import Goal, Job, Solutions
from widemargin.solvers.linear.solver import gram_if_it_pays, solve_path
from widemargin.training.linear import LinearFit, LinearTrainer

# No L2 penalty zeroes a coefficient, so its path starts where this share of L1 would, as in glmnet.
_LEAST_L1_SHARE = 1e-3


def _resting_gradients(trainer: LinearTrainer, held: ElasticPenalty) -> Floats:
    """Return the loss's gradient at the best fit that `held` allows, for every output."""
    is_at_zero = not (held.is_movable[:-1].any() or held.lower[:-1].any())
    if trainer.errors is not None and is_at_zero:  # the targets are centred already
        return np.array([origin.gradient for origin in trainer.errors.origins])
    problems = [replace(trainer.problem(target), penalty=held) for target in trainer.targets.each]
    goal = Goal(1e-10, run=replace(trainer.run, verbose=False))
    paths = run_jobs([solve_path(problem, np.ones(1), goal) for problem in problems], goal.run)
    pairs = zip(problems, paths, strict=True)
    return np.vstack([problem.risk.evaluate(path.coefs[0]).gradient for problem, path in pairs])


@single_threaded_blas()
def strongest(trainer: LinearTrainer) -> float:
    """Return the least alpha, or the largest C, at which no penalised coefficient is in use."""
    penalty = trainer.penalty
    l1 = penalty.l1 if penalty.l1.any() else _LEAST_L1_SHARE * penalty.l2
    resting, is_held = penalty.clipped(np.zeros(len(l1))), l1 > 0
    lower, upper = np.where(is_held, resting, [penalty.lower, penalty.upper])
    gradients = _resting_gradients(trainer, ElasticPenalty(0 * l1, 0 * l1, lower, upper))
    pulls = penalty.violations(np.tile(resting, (len(gradients), 1)), gradients, 0.0)
    multiple = float((pulls[:, is_held] / l1[is_held]).max(initial=0.0))
    # Where the penalty has nothing to act on, any strength will do.
    return trainer.settings.strength_of(multiple, trainer.total_weight) if multiple > 0 else 1.0


def strength_grid(trainer: LinearTrainer, count: int, eps: float) -> Floats:
    """Return strengths from `strongest` to a penalty `eps` times that, evenly on a log scale."""
    weakening = 1 / eps if trainer.settings.convention == "C" else eps
    return strongest(trainer) * weakening ** np.linspace(0, 1, count)


@dataclass(frozen=True)
class LarsPath:
    """One target's knots, in the lasso's convention."""

    alphas: Floats
    coefs: Floats  # [feature, knot]
    active: list[int]


def _ended(knots: Knots, counts_as_done: bool) -> Solutions:
    certificate = knots.certificate
    if counts_as_done and certificate.ending == "max_iter":
        certificate = replace(certificate, ending="optimal")
    return Solutions(knots.coefs()[None], [certificate], knots.history)


@np.errstate(all="ignore")
@single_threaded_blas()
def train_lars(
    trainer: LinearTrainer, is_lasso: bool, keeps_path: bool = True
) -> tuple[LinearFit, list[LarsPath]]:
    """Follow the knots down to the settings' strength. Plain LARS is done after `max_iter`."""
    errors, total = trainer.errors, trainer.total_weight
    assert errors is not None
    strength = np.array([trainer.settings.strength], np.float64)
    n_knots = min(trainer.design.n_features, trainer.design.n_rows, trainer.goal.max_iter or 10**9)

    def follow(number: int) -> Job[Knots]:
        problem = trainer.problem(trainer.targets.each[number])
        given = errors.origins[number], gram_if_it_pays(errors, n_knots), strength[0] * total
        return (yield from follow_knots(problem, *given, is_lasso, trainer.goal))

    found = run_jobs(list(map(follow, range(len(errors.risks)))), trainer.run)
    fit = trainer.fit_from(trainer.path_from(strength, [_ended(k, not is_lasso) for k in found]))
    kept = slice(None) if keeps_path else slice(-1, None)

    def path_of(knots: Knots) -> LarsPath:
        columns, coefs = trainer.columns, knots.coefs(kept)[:, :-1]
        active = knots.active if columns.kept is None else columns.kept[knots.active].tolist()
        return LarsPath(knots.strengths[kept] / total, columns.widened_path(coefs).T, active)

    return fit, list(map(path_of, found))
