"""Newton's method for a penalty with corners or bounds, on a working set of columns.

After Lee, Sun and Saunders (2014), "Proximal Newton-type methods for minimizing composite
functions". The set is the variables that are in use, and those that most want to be.
"""

import math
from itertools import combinations_with_replacement

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.design import MatrixDesign
from widemargin.solvers.linear.column_descent import ColumnModel
from widemargin.solvers.linear.descent import Move
from widemargin.solvers.linear.gram_descent import descend_gram
from widemargin.solvers.linear.line_search import search_line
from widemargin.solvers.linear.newton import MOST_GRAM_COLUMNS, SUDDEN_DOUBT
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.problem import Goal, Problem, finish
from widemargin.solvers.linear.risk import DesignRisk, Evaluation, Risk

_LEAST_NEWCOMERS = 64
# Sparse columns up to this many always go through their Gram matrix, which solves exactly.
_FEW_COLUMNS = 200


def working_set(is_used: Array, violations: Floats, room: int) -> tuple[Array, bool]:
    """Add the `room` worst violators to those in use; also say whether that was all of them."""
    newcomers = np.flatnonzero((violations > 0) & ~is_used)
    is_complete = len(newcomers) <= room
    if not is_complete:
        newcomers = newcomers[np.argpartition(violations.take(newcomers), -room)[-room:]]
    chosen = is_used.copy()
    chosen.put(newcomers, True)
    return chosen, is_complete


def columns_at_hand(risk: Risk) -> MatrixDesign | None:
    """Return the risk's design, if coordinate descent can read its columns."""
    if isinstance(risk, DesignRisk) and isinstance(design := risk.design, MatrixDesign):
        return None if design.is_sparse and design.is_shifted else design
    return None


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
    risk: Risk, penalty: ElasticPenalty, coef: Floats, gradient: Floats, k: int, columns: Indices
) -> ColumnModel:
    """Return the model of output `k`; the last of `columns` is the intercept."""
    design = columns_at_hand(risk)
    assert design is not None
    assert isinstance(risk, DesignRisk)
    given = penalty.on(columns), coef[k, columns], gradient[k, columns]
    return ColumnModel(design, columns[:-1], risk.terms(coef).curvatures[k], *given)


class ProximalNewton:
    patience = 50

    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._penalty, self._is_small = problem.penalty, problem.is_small
        self._run, self._is_struggling = goal.run, False

    def move(self, risk: Risk, coef: Floats, here: Evaluation, distance: float) -> Move:
        penalty, is_used = self._penalty, coef != 0
        violations = penalty.violations(coef, here.gradient)
        room = max(_LEAST_NEWCOMERS * len(coef), int(np.count_nonzero(is_used)))
        is_used[:, -1] = True
        chosen, is_complete = working_set(is_used, violations, room)
        size = int(np.count_nonzero(chosen))
        forcing = min(0.1, max(math.sqrt(distance), 1e-3))
        least_gain = 1e-2 * forcing * distance**2 * here.loss
        doubt, target = (3.0 if risk.loss.is_gradual else SUDDEN_DOUBT), coef.copy()
        most = MOST_GRAM_COLUMNS if self._is_struggling or self._is_small else gram_limit(risk)
        if size > most and _reads_columns(risk):
            for k, columns in enumerate(map(np.flatnonzero, chosen)):
                model = column_model(risk, penalty, coef, here.gradient, k, columns)
                self._is_struggling |= not model.descend(forcing, least_gain)
                target[k, columns] = model.minimiser()
            doubt *= 10.0 if len(coef) == 1 and not self._is_struggling else 100.0
        elif size <= MOST_GRAM_COLUMNS:
            target[chosen] = self._minimise(risk, coef, here, chosen, least_gain)
        else:
            for k, is_output in enumerate(np.eye(len(coef), dtype=bool)):
                some = chosen & is_output[:, None]
                target[k, chosen[k]] = self._minimise(risk, coef, here, some, least_gain)
            doubt *= 1.0 if len(coef) == 1 else 100.0
        direction = target - coef
        gain = -float(np.vdot(here.gradient, direction)) - penalty.along(coef, direction, 1.0)[0]
        coef = penalty.clipped(search_line(risk, penalty, coef, here, direction, 1.0))
        return Move(coef, abs(gain) if is_complete else math.inf, doubt)

    def _minimise(
        self, risk: Risk, coef: Floats, here: Evaluation, chosen: Array, least_gain: float
    ) -> Floats:
        """Minimise the model over the `chosen` variables, through its Gram matrix."""
        gram = _gram_of(risk, coef, chosen)
        columns = np.nonzero(chosen)[1]
        # Where no row has curvature, the line search must find the next corner.
        intercepts = np.flatnonzero(columns == coef.shape[1] - 1)
        gram[intercepts, intercepts] += 1e-10 * risk.total_weight
        gram.reshape(-1)[:: len(gram) + 1] *= 1 + 1e-11  # keeps a singular model's minimum finite
        start = self._penalty.on(columns).parts, coef[chosen], here.gradient[chosen]
        least_gain = max(1e-3 * least_gain, 1e-26 * here.loss)
        return finish(descend_gram(gram, *start, np.ones(1), least_gain, 1000, self._run)).coefs[0]


def _gram_of(risk: Risk, coef: Floats, chosen: Array) -> Floats:
    outputs = np.flatnonzero(chosen[:, -1]).tolist()
    blocks = {}
    for k, m in combinations_with_replacement(outputs, 2):
        either = np.flatnonzero(chosen[k] | chosen[m])
        columns = None if len(either) == chosen.shape[1] else either[:-1]
        block = risk.hessian(coef, (k, m), columns, False)
        if len(outputs) == 1:
            return block
        blocks[k, m] = block[chosen[k, either]][:, chosen[m, either]]
        blocks[m, k] = blocks[k, m].T
    return np.ascontiguousarray(np.block([[blocks[k, m] for m in outputs] for k in outputs]))
