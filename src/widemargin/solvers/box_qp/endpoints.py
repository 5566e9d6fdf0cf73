"""Before the first round and after the last: a feasible start, and a problem's summary."""

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.native.jit import compiled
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


@compiled
def summarise(state: State, summaries: Floats) -> None:
    """Fill a row of `summaries` for each problem, from its scores as they stand.

    A group's level is the mean gradient of its free variables or, if it has none, the middle of
    the values that the conditions allow. With that multiplier for the sum, the duality gap is
    what the linearised objective could still gain within the box.
    """
    table = state.table
    for index in range(len(summaries)):
        problem, summary = state.problems[index], summaries[index]
        for group in range(state.n_groups):
            lowest, highest = extremes(state, problem, group)
            summary[VIOLATION] = max(summary[VIOLATION], highest - lowest)
            level, total, n_free = midpoint(lowest, highest), 0.0, 0
            for sweep in range(2):
                for copy in range(state.n_copies):
                    for i in range(problem["start"], problem["start"] + problem["size"]):
                        coef, linear = table[COEF + copy, i], table[LINEAR + copy, i]
                        lower, upper = table[LOWER + copy, i], table[UPPER + copy, i]
                        if group_of(upper, state.n_groups) != group:
                            continue
                        score = table[SCORE, i]
                        excess = score + linear - level
                        if sweep == 0:
                            # One that only rounding keeps off a bound does not fix the level.
                            is_free = min(upper - coef, coef - lower) > 1e-11 * min(
                                upper - lower, abs(coef) * 1e11
                            )
                            total += excess if is_free else 0.0
                            n_free += is_free
                        else:
                            summary[OBJECTIVE] += coef * (score / 2 + linear)
                            summary[SQUARED_NORM] += coef * score
                            if excess != 0:
                                summary[DUALITY_GAP] += excess * (
                                    coef - (lower if excess > 0 else upper)
                                )
                if sweep == 0 and n_free:
                    level += total / n_free
            summary[LEVELS + group] = level
        if summary[DUALITY_GAP] == np.inf:
            summary[DUALITY_GAP] = np.nan
