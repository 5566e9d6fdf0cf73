"""Before the first round and after the last: a feasible start, and a problem's summary."""

import numpy as np

from widemargin.native.arrays import Array, Floats
from widemargin.native.jit import compiled, inner
from widemargin.solvers.box_qp.selection import extremes, midpoint
from widemargin.solvers.box_qp.state import COEF, LINEAR, LOWER, SCORE, UPPER, State, group_of

# The columns of a summary; each group has a level.
OBJECTIVE, DUALITY_GAP, VIOLATION, SQUARED_NORM, LEVELS = range(5)


@compiled
def make_feasible(state: State, totals: Floats) -> None:
    """Bring each group's sum to its total: first by moving variables towards zero, then away."""
    table = state.table
    for index in range(len(totals)):
        problem = state.problems[index]
        for group in range(state.n_groups):
            missing = totals[index, group]
            for sweep in range(3):
                for copy in range(state.n_copies):
                    for i in range(problem["start"], problem["start"] + problem["size"]):
                        coef = table[COEF + copy, i]
                        lower, upper = table[LOWER + copy, i], table[UPPER + copy, i]
                        if group_of(upper, state.n_groups) != group:
                            continue
                        if sweep == 0:
                            missing -= coef
                            continue
                        if sweep == 1:
                            lower, upper = min(coef, 0.0), max(coef, 0.0)
                        table[COEF + copy, i] = moved = min(max(coef + missing, lower), upper)
                        missing = 0.0 if lower < moved < upper else missing - (moved - coef)


@inner
def _level(state: State, problem: Array, group: int) -> float:
    """Return the mean gradient of the free variables or, with none, the middle of what is allowed.

    A variable that only rounding keeps off a bound counts as on it.
    """
    table, largest = state.table, 0.0
    rows = range(problem["start"], problem["start"] + problem["size"])
    for copy in range(state.n_copies):
        for i in rows:
            largest = max(largest, abs(table[COEF + copy, i]))
    lowest, highest, total, n_free = np.inf, -np.inf, 0.0, 0
    for copy in range(state.n_copies):
        for i in rows:
            coef, lower, upper = (
                table[COEF + copy, i],
                table[LOWER + copy, i],
                table[UPPER + copy, i],
            )
            if group_of(upper, state.n_groups) == group:
                gradient = table[SCORE, i] + table[LINEAR + copy, i]
                slack = 1e-11 * min(largest, upper - lower)
                can_rise, can_fall = upper - coef > slack, coef - lower > slack
                lowest = min(lowest, gradient if can_rise else np.inf)
                highest = max(highest, gradient if can_fall else -np.inf)
                total += gradient if can_rise and can_fall else 0.0
                n_free += can_rise and can_fall
    return total / n_free if n_free else midpoint(lowest, highest)


@compiled
def summarise(state: State, summaries: Floats) -> None:
    """Fill a row of `summaries` for each problem, from its scores as they stand.

    With a group's level as the multiplier for its sum, the duality gap is what the linearised
    objective could still gain within the box.
    """
    table = state.table
    for index in range(len(summaries)):
        problem, summary = state.problems[index], summaries[index]
        for group in range(state.n_groups):
            lowest, highest = extremes(state, problem, group)
            summary[VIOLATION] = max(summary[VIOLATION], highest - lowest)
            summary[LEVELS + group] = _level(state, problem, group)
        for copy in range(state.n_copies):
            for i in range(problem["start"], problem["start"] + problem["size"]):
                coef, score, linear = (
                    table[COEF + copy, i],
                    table[SCORE, i],
                    table[LINEAR + copy, i],
                )
                lower, upper = table[LOWER + copy, i], table[UPPER + copy, i]
                excess = score + linear - summary[LEVELS + group_of(upper, state.n_groups)]
                summary[OBJECTIVE] += coef * (score / 2 + linear)
                summary[SQUARED_NORM] += coef * score
                if excess != 0:
                    summary[DUALITY_GAP] += excess * (coef - (lower if excess > 0 else upper))
        if summary[DUALITY_GAP] == np.inf:
            summary[DUALITY_GAP] = np.nan
