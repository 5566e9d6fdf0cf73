"""Newton's method for a penalty with corners or bounds, on a working set of columns.

After Lee, Sun and Saunders (2014), "Proximal Newton-type methods for minimizing composite
functions". The set is the variables that are in use, and those that most want to be.
"""

import math

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.design import MatrixDesign
from widemargin.solvers.linear.column_descent import MOST_SWEEPS, ColumnModel
from widemargin.solvers.linear.coupling import joint_nanoseconds
from widemargin.solvers.linear.descent import SUDDEN_DOUBT, Move, gradual_doubt, least_curvature
from widemargin.solvers.linear.gram_descent import descend_gram
from widemargin.solvers.linear.line_search import step_length
from widemargin.solvers.linear.losses import SQUARED_ERROR
from widemargin.solvers.linear.newton import GROWING_SHARE, MOST_GRAM_COLUMNS
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.problem import Goal, Problem, finish
from widemargin.solvers.linear.risk import DesignRisk, Evaluation, Risk, is_of_matrix
from widemargin.solvers.linear.set_hessians import SetHessians

_LEAST_NEWCOMERS, _SPARSE_NEWCOMERS = 64, 400
_FIRST_REACH = 4.0  # in units of the scores
_UNSTEADY_DOUBT = 300.0
_LONGEST_STEP = 1000.0
# Sparse columns up to this many always go through their Gram matrix, which solves exactly.
_FEW_COLUMNS = 200
# While a step gains this share of the loss, curvature falls along the next, which is stretched.
_BENDING_SHARE, _MOST_STRETCH = 0.02, 1.6
_FAR_SHARE = 3e-3  # of the loss, that a step far from the optimum gains
_OUTPUT_NANOSECONDS = 200e3
_FACE_COST = 0.05  # nanoseconds for each unit of the size cubed, to solve through a Gram matrix


def working_set(is_used: Array, violations: Floats, room: int) -> tuple[Array, bool]:
    """Add the `room` worst violators to those in use; also say whether that was all of them."""
    newcomers = ((violations > 0) & ~is_used).ravel().nonzero()[0]
    is_complete = len(newcomers) <= room
    if not is_complete:
        newcomers = newcomers[np.argpartition(violations.take(newcomers), -room)[-room:]]
    chosen = is_used.copy()
    chosen.put(newcomers, True)
    return chosen, is_complete


def columns_at_hand(risk: Risk) -> MatrixDesign | None:
    """Return the risk's design, if coordinate descent can read its columns."""
    if not is_of_matrix(risk) or (risk.design.is_sparse and risk.design.is_shifted):
        return None
    return risk.design


def _reads_columns(risk: Risk) -> bool:
    design = columns_at_hand(risk)
    return design is not None and not (design.is_sparse and design.by_rows)


def gram_limit(risk: Risk) -> int:
    """Return the most variables for which a Gram matrix beats descent on the columns."""
    design = columns_at_hand(risk)
    if design is None or not _reads_columns(risk):
        return MOST_GRAM_COLUMNS
    most = _FEW_COLUMNS if design.is_sparse else 2 * _FEW_COLUMNS + 3 * risk.n_rows
    return min(most * risk.shape[0], MOST_GRAM_COLUMNS)


def column_model(
    risk: Risk,
    penalty: ElasticPenalty,
    coef: Floats,
    gradient: Floats,
    k: int,
    columns: Indices,
    stretch: float = 1.0,
) -> ColumnModel:
    """Return the model of output `k`; the last of `columns` is the intercept."""
    design = columns_at_hand(risk)
    assert design is not None
    assert isinstance(risk, DesignRisk)
    given = penalty.on(columns), coef[k, columns], gradient[k, columns]
    return ColumnModel(design, columns[:-1], risk.terms(coef).curvatures[k] / stretch, *given)


def gram_serves(risk: Risk, n_violators: int) -> bool:
    """Return whether few enough columns want to be in use to start on their Gram matrix."""
    design = columns_at_hand(risk)
    is_sparse = design is not None and design.is_sparse and _reads_columns(risk)
    return not is_sparse or n_violators <= _SPARSE_NEWCOMERS


def _levelled(penalty: ElasticPenalty, coef: Floats) -> Floats:
    """Softmax ignores what all the classes share, so take out their median if that costs less."""
    level = coef - np.median(coef, axis=0)
    costs = [(penalty.l1 * np.abs(w) + penalty.l2 * w * w / 2).sum(axis=0) for w in (level, coef)]
    is_better = (costs[0] < costs[1]) & (penalty.clipped(level) == level).all(axis=0)
    return np.where(is_better, level, coef)


class ProximalNewton:
    patience = 50

    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._penalty, self._is_small = problem.penalty, problem.is_small
        self._goal, self._last_gain = goal, math.inf
        self._n_struggles = 0  # descents on the columns that ran out of sweeps
        self._n_apart = 0
        self._longest_taken = 1.0  # a gain may understate what is left by as much
        self._stretch, self._hessians = 1.0, SetHessians(is_exact=problem.is_small)
        risk, width = problem.risk, problem.risk.shape[1]
        is_cheap = width < 500 and risk.hessian_nanoseconds(width) < 12 * risk.product_nanoseconds
        self._least_room, self._growth = _LEAST_NEWCOMERS, 1
        if width <= 2 * _LEAST_NEWCOMERS or (is_cheap and width < risk.n_rows):
            self._least_room = width
        elif not gram_serves(risk, width):  # newcomers are cheap, and a round is dear
            self._least_room, self._growth = _SPARSE_NEWCOMERS, 2
        self._reach = math.inf if risk.loss == SQUARED_ERROR else _FIRST_REACH * problem.unit

    def _working_set(self, coef: Floats, here: Evaluation) -> tuple[Array, bool]:
        violations, is_used = self._penalty.violations(coef, here.gradient), coef != 0
        n_used = int(np.count_nonzero(is_used))
        room = max(self._least_room * len(coef), self._growth * n_used)
        is_used[:, -1] = True
        return working_set(is_used, violations, room)

    def _descend_columns(
        self, risk: Risk, coef: Floats, here: Evaluation, chosen: Array, forcing: float
    ) -> tuple[Floats, bool]:
        """Also return whether the limit on a step's reach, or on its sweeps, held it back."""
        is_short = False
        target, least_gain = coef.copy(), 0.1 * self._goal.tol * here.loss / len(coef)
        for k, columns in enumerate(map(np.flatnonzero, chosen)):
            model = column_model(
                risk, self._penalty, coef, here.gradient, k, columns, self._stretch
            )
            model.confine(self._reach)
            is_settled = model.descend(forcing, least_gain)
            self._n_struggles += not is_settled
            target[k, columns] = model.minimiser()
            is_short |= model.is_confined() or not is_settled
        return target, is_short

    def _takes_outputs_apart(self, risk: Risk, size: int) -> bool:
        """Steps for each output alone serve until they have cost as much as a few joint ones."""
        if (n_outputs := risk.shape[0]) == 1:
            return False
        apart = n_outputs * (risk.hessian_nanoseconds(size // n_outputs) + _OUTPUT_NANOSECONDS)
        joint = joint_nanoseconds(risk, size) + _FACE_COST * size**3
        is_dear = joint > (8 + self._n_apart / 3) * apart and not self._is_small
        return is_dear or size > MOST_GRAM_COLUMNS

    def move(self, risk: Risk, coef: Floats, here: Evaluation, distance: float) -> Move:
        penalty, (chosen, is_complete) = self._penalty, self._working_set(coef, here)
        size = int(np.count_nonzero(chosen))
        forcing = min(0.1, max(math.sqrt(distance), 1e-3))
        # A sweep over nearly dependent columns gains a tiny part of what is left.
        least_gain = min(max(1e-5 * forcing * distance**2, 1e-26), 1e-13) * here.loss
        wasted = self._n_struggles * MOST_SWEEPS * risk.product_nanoseconds
        is_exact = self._is_small or wasted > _FACE_COST * size**3
        most = MOST_GRAM_COLUMNS if is_exact else gram_limit(risk)
        is_by_columns = size > most and _reads_columns(risk)
        is_short, is_apart = False, self._takes_outputs_apart(risk, size)
        if is_by_columns:
            target, is_short = self._descend_columns(risk, coef, here, chosen, forcing)
        else:
            target, groups = coef.copy(), chosen[None]
            if is_apart:
                groups = chosen & np.eye(len(coef), dtype=bool)[:, :, None]
            for some in groups:
                target[some] = self._minimise(risk, coef, here, some, least_gain)
        direction = target - coef
        gain = -float(np.vdot(here.gradient, direction)) - penalty.along(coef, direction, 1.0)[0]
        step = step_length(risk, penalty, coef, here, direction, self._longest(coef, target, gain))
        share, gain = gain / (here.loss + 1e-300), abs(gain) if is_complete else math.inf
        self._longest_taken = max(self._longest_taken, step)
        doubt = self._doubt(risk, gain, step > 0.9 and not is_short, is_by_columns)
        doubt *= self._longest_taken
        if is_by_columns:
            self._reach *= 2.0 if is_short and step > 0.9 else 0.5 if step < 0.4 else 1.0
        elif is_apart:
            doubt *= 100.0
            self._n_apart += 1
        is_bending = step == 1 and risk.loss != SQUARED_ERROR and share > _BENDING_SHARE
        self._stretch = min(1 + 3 * share, _MOST_STRETCH) if is_bending else 1.0
        self._hessians.sample_multiple *= 2 if share < GROWING_SHARE or step < 0.7 else 1
        self._last_gain = gain * step if step else gain
        coef = penalty.clipped(coef + step * direction)
        return Move(
            _levelled(penalty, coef) if len(coef) > 1 and (is_apart or is_by_columns) else coef,
            gain,
            doubt,
        )

    def _longest(self, coef: Floats, target: Floats, gain: float) -> float:
        """Gains that hardly fall show that the Hessian's jitter is holding the steps back."""
        if not self._last_gain / 2 < gain or (np.sign(target) != np.sign(coef)).any():
            return 1.0
        far = coef + _LONGEST_STEP * (target - coef)
        return _LONGEST_STEP if (self._penalty.clipped(far) == far).all() else 1.0

    def _doubt(self, risk: Risk, gain: float, is_whole_step: bool, is_by_columns: bool) -> float:
        if not is_by_columns and self._hessians.was_single:
            return math.inf
        if not is_by_columns:
            return gradual_doubt(gain, self._last_gain) if risk.loss.is_gradual else SUDDEN_DOUBT
        # These steps converge linearly, so the rate at which gains fall tells what is left.
        rate = gain / self._last_gain if 0 < self._last_gain < math.inf else 1.0
        if not (is_whole_step and rate < 0.5) or self._n_struggles or risk.shape[0] > 1:
            return _UNSTEADY_DOUBT
        return max(5 * rate, 0.3) * (1 if risk.loss.is_gradual else 10)

    def _minimise(
        self, risk: Risk, coef: Floats, here: Evaluation, chosen: Array, least_gain: float
    ) -> Floats:
        """Minimise the model over the `chosen` variables, through its Gram matrix."""
        is_far, columns = self._last_gain > _FAR_SHARE * here.loss, chosen.nonzero()[1]
        gram = self._hessians.at(risk, coef, chosen, is_far) / self._stretch
        is_intercept = columns == coef.shape[1] - 1
        gram.flat[:: len(gram) + 1] += is_intercept * least_curvature(risk, here)
        start = self._penalty.on(columns).parts, coef[chosen], here.gradient[chosen]
        solves_face = _FACE_COST * len(gram) ** 3 < 1e6 + risk.hessian_nanoseconds(len(gram))
        job = descend_gram(gram, *start, np.ones(1), least_gain, 1000, self._goal.run, solves_face)
        return finish(job).coefs[0]
