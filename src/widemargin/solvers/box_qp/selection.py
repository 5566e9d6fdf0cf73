"""The first half of a round: decide whether a problem is done, and choose its working set."""

from typing import NamedTuple

import numpy as np

from widemargin.kernels.jobs import ROW_PADDING, SPAN_FIELDS, padded, set_span
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled, inner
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
    UPPER,
    State,
    group_of,
    set_aside,
)

# A variable's *rank* is its list (by group, direction and whether it is free) and its bucket there.
# Bucket 0 violates most; from `_BUCKETS / 2` on, a variable does not violate at all.
_BUCKETS, _LISTS = 128, 8
_EXACT = 1e-12
# A float64 error below this share of the unit is of no account, whatever the tolerance.
_NEGLIGIBLE = 1e-6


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
    most_capacity: int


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
        if not noise <= 0.25 * max(violation, tolerance):
            return PRECISION
        tolerance -= min(noise, 0.25 * tolerance)
    elif not noise <= max(tolerance, _NEGLIGIBLE * problem["unit"]):
        if rules.is_unbounded or not violation > noise:
            return PRECISION
    elif tolerance < violation <= 0.01 * noise:
        return PRECISION
    problem["aim"] = (
        min(tolerance, max(_EXACT * problem["unit"], noise)) if rules.exact else tolerance
    )
    is_spent = problem["iterations"] >= rules.max_iter
    if violation > tolerance:
        problem["last_iteration"] = 3 * problem["iterations"] + 100 * problem["size"] + 1000
        return MAX_ITER if is_spent else RUNNING
    is_spent |= problem["iterations"] > problem["last_iteration"]
    return OPTIMAL if violation <= problem["aim"] or is_spent else RUNNING


@inner
def _rank(state: State, problem: Array, ranges: Floats, ranks: Array) -> None:
    table, size = state.table, problem["n_active"]
    rows = slice(problem["start"], problem["start"] + size)
    score, per_gap = table[SCORE, rows], (_BUCKETS / 2) / problem["violation"]
    first_low, first_high, second_low, second_high = ranges[0], ranges[1], ranges[2], ranges[3]
    for copy in range(state.n_copies):
        coef, linear = table[COEF + copy, rows], table[LINEAR + copy, rows]
        lower, upper = table[LOWER + copy, rows], table[UPPER + copy, rows]
        out = ranks[copy * size :]
        for i in range(size):
            gradient, group = score[i] + linear[i], group_of(upper[i], state.n_groups)
            can_rise, can_fall = coef[i] < upper[i], coef[i] > lower[i]
            gain_up = (second_high if group else first_high) - gradient if can_rise else -np.inf
            gain_down = gradient - (second_low if group else first_low) if can_fall else -np.inf
            falls = gain_down > gain_up
            bucket = _BUCKETS / 2 - (gain_down if falls else gain_up) * per_gap
            bucket = bucket if bucket < _BUCKETS - 1 else _BUCKETS - 1.0
            out[i] = (4 * group + 2 * (can_rise & can_fall) + falls) * _BUCKETS + np.int32(bucket)


@inner
def _shrink(state: State, problem: Array, ranks: Array, keep: Array) -> bool:
    """Set aside the rows that lie well inside their bounds' conditions, if they are many."""
    size, n_kept = problem["n_active"], 0
    first, last = ranks[:size], ranks[(state.n_copies - 1) * size :]
    limit = int(0.5 * _BUCKETS)
    for i in range(size):
        keep[i] = ((first[i] & (_BUCKETS - 1)) <= limit) | ((last[i] & (_BUCKETS - 1)) <= limit)
        n_kept += keep[i]
    if n_kept > 0.66 * size or size <= problem["capacity"]:
        return False
    set_aside(state, problem, keep[:size], n_kept)
    return True


@inner
def _share_places(counts: Indices, places: int) -> int:
    """Share `places` among the lists, best buckets first, and return the number of free variables.

    `counts` becomes each bucket's quota, then its size.
    """
    quotas, sizes = counts[: _LISTS * _BUCKETS], counts[_LISTS * _BUCKETS :]
    tallies = counts[2 * _LISTS * _BUCKETS :]
    n_free = 0
    for entry in range(_LISTS):
        tallies[entry] = tallies[_LISTS + entry] = 0
        for bucket in range(_BUCKETS):
            tallies[entry] += sizes[entry * _BUCKETS + bucket]
        n_free += tallies[entry] if entry & 2 else 0
    while places > 0:
        portion, before = max(1, places // 32), places
        for entry in range(_LISTS):
            weight = 2 if entry & 2 else 1
            given = min(min(weight * portion, places), tallies[entry] - tallies[_LISTS + entry])
            tallies[_LISTS + entry] += given
            places -= given
        if places == before:
            break
    for entry in range(_LISTS):
        left = tallies[_LISTS + entry]
        for rank in range(entry * _BUCKETS, (entry + 1) * _BUCKETS):
            quotas[rank] = min(left, sizes[rank])
            left -= quotas[rank]
    return n_free


@inner
def _choose(state: State, problem: Array, ranks: Array, counts: Indices) -> int:
    """Fill the working set, and return the number of free variables."""
    size, n_ranks = problem["n_active"], _LISTS * _BUCKETS
    quotas, sizes, owed = counts, counts[n_ranks:], counts[2 * n_ranks :]
    for rank in range(n_ranks):
        sizes[rank] = 0
    for i in range(state.n_copies * size):
        sizes[ranks[i]] += 1
    n_free = _share_places(counts, int(problem["capacity"]))
    for rank in range(n_ranks):
        owed[rank] = (problem["iterations"] * 7919) % sizes[rank] if quotas[rank] else 0
    first = count = state.n_copies * problem["start"]
    for copy in range(state.n_copies):
        copy_ranks = ranks[copy * size :]
        for i in range(size):
            rank = copy_ranks[i]
            if quotas[rank]:
                # Ties are spread evenly over the rows, which may well be sorted.
                owed[rank] += quotas[rank]
                if owed[rank] >= sizes[rank]:
                    owed[rank] -= sizes[rank]
                    position = problem["start"] + i
                    state.members[0, count] = copy * len(state.rows) + position
                    state.members[1, count] = state.rows[position]
                    count += 1
    problem["n_members"] = count - first
    problem["is_whole"] = count - first == state.n_copies * size
    return n_free


@inner
def _next_capacity(problem: Array, rules: Rules, n_free: int) -> int:
    capacity = max(1.5 * n_free, 3 * np.sqrt(problem["n_active"]))
    capacity = min(capacity, max(0.5 * problem["n_active"], 1.1 * n_free))
    return min(max(padded(int(capacity), 64), rules.least_capacity), rules.most_capacity)


@compiled
def select(
    state: State, rules: Rules, chosen: Indices, spans: Indices, part: int, n_parts: int
) -> None:
    """Measure the chosen problems, and give each that goes on a working set and its block's job."""
    counts, ranges = np.empty(3 * _LISTS * _BUCKETS, np.int64), np.empty(4)
    for k in range(part, len(chosen), n_parts):
        problem = state.problems[chosen[k]]
        problem["n_members"] = 0
        if problem["n_active"] == 0:
            problem["must_catch_up"] = True
            continue
        for group in range(state.n_groups):
            ranges[2 * group], ranges[2 * group + 1] = ranges[2], ranges[3] = extremes(
                state, problem, group
            )
        problem["violation"] = max(0.0, max(ranges[1] - ranges[0], ranges[3] - ranges[2]))
        problem["unit"] = rules.unit
        if rules.is_relative:
            margin = (midpoint(ranges[0], ranges[1]) - midpoint(ranges[2], ranges[3])) / 2
            problem["unit"] = max(margin, rules.unit)
        status = _verdict(problem, rules)
        if status != RUNNING:
            if problem["n_generations"] == 0 or (status == PRECISION and rules.is_single):
                problem["status"] = status
            else:
                problem["must_catch_up"] = True
            continue
        size = state.n_copies * problem["n_active"]
        ranks = np.empty(2 * size, np.uint16)
        _rank(state, problem, ranges, ranks)
        may_shrink = rules.shrinking and problem["n_generations"] < MOST_GENERATIONS
        if may_shrink and _shrink(state, problem, ranks, ranks[size:]):
            _rank(state, problem, ranges, ranks)
        n_free = _choose(state, problem, ranks, counts)
        problem["capacity"] = _next_capacity(problem, rules, n_free)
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
