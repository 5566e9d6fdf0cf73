"""The first half of a round: decide whether a problem is done, and choose its working set."""

from typing import NamedTuple

import numpy as np

from widemargin.kernels.jobs import ROW_PADDING, SPAN_FIELDS, padded, set_span
from widemargin.native.arrays import Array, Indices
from widemargin.native.jit import compiled, inner
from widemargin.solvers.box_qp import working_set
from widemargin.solvers.box_qp.state import (
    COEF,
    LINEAR,
    LOWER,
    MAX_ITER,
    MOST_GENERATIONS,
    OPTIMAL,
    PRECISION,
    RUNNING,
    SCORE,
    STALL,
    UPPER,
    State,
    group_of,
)

_EXACT = 1e-12
# float32 rounding may take this share of the tolerance.
_NOISE_SHARE = 0.5
# A float64 error below this share of the unit is of no account, whatever the tolerance.
_NEGLIGIBLE = 1e-6
# A margin that has not shown by this share of LIBSVM's tolerance, and so many steps for each row,
# is given up: the same model would need a C of 100,000 or more, and minutes.
_LOST_MARGIN, _PATIENCE = 0.01, 30


class Rules(NamedTuple):
    """A `Goal`, and what the kernel matrix costs, for compiled code."""

    tol: float
    unit: float
    is_relative: bool  # then `unit` is the least that the unit may be
    exact: bool
    max_iter: int
    shrinking: bool
    is_unbounded: bool
    is_single: bool  # the kernel values are float32
    entry_nanoseconds: float
    least_capacity: int


@inner
def extremes(state: State, problem: Array, group: int) -> tuple[float, float]:
    """Return the least gradient that can rise and the greatest that can fall, over active rows."""
    table, rows = state.table, slice(problem["start"], problem["start"] + problem["n_active"])
    score, lowest, highest = table[SCORE, rows], np.inf, -np.inf
    for copy in range(state.n_copies):
        coef, linear = table[COEF + copy, rows], table[LINEAR + copy, rows]
        lower, upper = table[LOWER + copy, rows], table[UPPER + copy, rows]
        for i in range(len(score)):
            gradient, belongs = score[i] + linear[i], group_of(upper[i], state.n_groups) == group
            rising = gradient if belongs & (coef[i] < upper[i]) else np.inf
            falling = gradient if belongs & (coef[i] > lower[i]) else -np.inf
            lowest = rising if rising < lowest else lowest
            highest = falling if falling > highest else highest
    return lowest, highest


@inner
def midpoint(lowest: float, highest: float) -> float:
    """Return the middle of an interval or, if it is open on one side, its end."""
    if lowest == np.inf:
        return highest if highest > -np.inf else 0.0
    return (lowest + highest) / 2 if highest > -np.inf else lowest


@inner
def _verdict(problem: Array, rules: Rules) -> int:
    """Return the status that the active rows call for, and set the aim of the next working set."""
    violation, noise = problem["violation"], np.sqrt(problem["squared_noise"])
    tolerance = rules.tol * problem["unit"]
    if rules.is_single:
        if not noise <= _NOISE_SHARE * tolerance and not violation > max(2 * noise, tolerance):
            return PRECISION
        tolerance -= min(noise, _NOISE_SHARE * tolerance)
    elif not noise <= max(tolerance, _NEGLIGIBLE * problem["unit"]):
        if rules.is_unbounded or not violation > noise:
            return PRECISION
    elif tolerance < violation <= 0.01 * noise:
        return PRECISION
    # As in LIBSVM, a fit has converged only if it was seen to with iterations to spare.
    is_spent = problem["iterations"] >= rules.max_iter
    problem["is_polishing"] |= violation <= tolerance and not is_spent
    problem["aim"] = tolerance
    if rules.exact and problem["is_polishing"]:
        problem["aim"] = min(tolerance, max(_EXACT * problem["unit"], noise))
    if violation > tolerance or not problem["is_polishing"]:
        problem["last_iteration"] = 3 * problem["iterations"] + 100 * problem["size"] + 1000
        return MAX_ITER if is_spent else RUNNING
    is_spent |= problem["iterations"] > problem["last_iteration"]
    return OPTIMAL if violation <= problem["aim"] or is_spent else RUNNING


@compiled
def select(
    state: State, rules: Rules, chosen: Indices, spans: Indices, part: int, n_parts: int
) -> None:
    """Measure the chosen problems, and give each that goes on a working set and its block's job."""
    counts, ranges = np.empty(working_set.N_COUNTS, np.int64), np.empty(4)
    for k in range(part, len(chosen), n_parts):
        problem = state.problems[chosen[k]]
        problem["n_members"] = 0
        for group in range(state.n_groups):
            ranges[2 * group], ranges[2 * group + 1] = ranges[2], ranges[3] = extremes(
                state, problem, group
            )
        problem["violation"] = max(0.0, max(ranges[1] - ranges[0], ranges[3] - ranges[2]))
        problem["unit"] = rules.unit
        if rules.is_relative:
            margin = (midpoint(ranges[0], ranges[1]) - midpoint(ranges[2], ranges[3])) / 2
            problem["unit"] = max(margin, rules.unit)
            is_lost = 2 * margin < problem["violation"] < _LOST_MARGIN * rules.tol
            problem["is_stalled"] |= is_lost and problem["iterations"] > _PATIENCE * problem["size"]
        status = STALL if problem["is_stalled"] else _verdict(problem, rules)
        if status != RUNNING:
            if problem["n_generations"] == 0:
                problem["status"] = status
            else:
                problem["must_catch_up"] = True
            continue
        size = state.n_copies * problem["n_active"]
        ranks = np.empty(2 * size, np.uint16)
        working_set.assign_ranks(state, problem, ranges, ranks)
        may_shrink = rules.shrinking and problem["n_generations"] < MOST_GENERATIONS
        if may_shrink and working_set.shrink(state, problem, ranks, ranks[size:]):
            working_set.assign_ranks(state, problem, ranges, ranks)
        n_free = working_set.choose(state, problem, ranks, counts)
        capacity = working_set.next_capacity(
            int(problem["n_active"]), n_free, rules.entry_nanoseconds
        )
        problem["capacity"] = max(capacity, rules.least_capacity)
        first, size = state.n_copies * problem["start"], problem["n_members"]
        set_span(spans[k], (first, size, first, size, spans[k, SPAN_FIELDS - 1]))


@compiled
def schedule(state: State, room: int, chosen: Indices, spans: Indices) -> tuple[int, int, int]:
    """Choose the first running problems whose blocks fit in `room`, and place the blocks.

    Returns the numbers of problems, of block entries and of active variables.
    """
    count = n_entries = n_variables = 0
    for index in range(len(state.problems)):
        problem = state.problems[index]
        if problem["status"] == RUNNING:
            side = padded(
                min(problem["capacity"], state.n_copies * problem["n_active"]), ROW_PADDING
            )
            if count and n_entries + side * side > room:
                break
            chosen[count] = index
            set_span(spans[count], (0, 0, 0, 0, n_entries))
            count, n_entries = count + 1, n_entries + side * side
            n_variables += state.n_copies * problem["n_active"]
    return count, n_entries, n_variables
