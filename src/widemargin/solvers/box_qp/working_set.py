"""Which variables to work on next, and which to set aside.

A variable's *rank* is its list and its bucket there. There is a list for each group, direction, and
state (free or at a bound). Bucket 0 violates most; from `_BUCKETS / 2` on, a variable does not
violate at all. Half of the free variables go, at random, to one more list: the worst violators tend
to be alike, and a working set of them alone unsettles all the rest.
"""

import numpy as np

from widemargin.kernels.jobs import padded
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import inner
from widemargin.solvers.box_qp.state import (
    COEF,
    LINEAR,
    LOWER,
    SCORE,
    UPPER,
    State,
    group_of,
    set_aside,
)

# The numbers here were chosen on the tuned cases of benchmarks/; none is sensitive.
_BUCKETS, _RANDOM_LIST = 128, 8
_LIST_WEIGHTS = (1, 1, 2, 2, 1, 1, 2, 2, 8)
_LISTS = len(_LIST_WEIGHTS)
N_COUNTS = 3 * _LISTS * _BUCKETS
LEAST_CAPACITY, MOST_CAPACITY = 128, 2048


@inner
def assign_ranks(state: State, problem: Array, ranges: Floats, ranks: Array) -> None:
    """Rank the active variables; `ranges` holds each group's `extremes`."""
    table, size = state.table, problem["n_active"]
    rows = slice(problem["start"], problem["start"] + size)
    score, per_gap = table[SCORE, rows], (_BUCKETS / 2) / problem["violation"]
    first_low, first_high, second_low, second_high = ranges[0], ranges[1], ranges[2], ranges[3]
    salt = np.uint32(problem["iterations"] * 2654435761)
    for copy in range(state.n_copies):
        coef, linear = table[COEF + copy, rows], table[LINEAR + copy, rows]
        lower, upper = table[LOWER + copy, rows], table[UPPER + copy, rows]
        out = ranks[copy * size :]
        for i in range(size):
            gradient, group = score[i] + linear[i], group_of(upper[i], state.n_groups)
            can_rise, can_fall = coef[i] < upper[i], coef[i] > lower[i]
            gain_up = (second_high if group else first_high) - gradient if can_rise else -np.inf
            gain_down = gradient - (second_low if group else first_low) if can_fall else -np.inf
            falls, is_free = gain_down > gain_up, can_rise & can_fall
            bucket = _BUCKETS / 2 - (gain_down if falls else gain_up) * per_gap
            bucket = bucket if bucket < _BUCKETS - 1 else _BUCKETS - 1.0
            ranked = (4 * group + 2 * is_free + falls) * _BUCKETS + np.int32(bucket)
            draw = np.uint32(np.uint32(np.uint32(i) ^ salt) * np.uint32(2654435761))
            draw = np.uint32(np.uint32(draw ^ (draw >> 15)) * np.uint32(2246822519)) >> 31
            out[i] = _RANDOM_LIST * _BUCKETS if is_free & (bucket >= 1) & (draw == 0) else ranked


@inner
def shrink(state: State, problem: Array, ranks: Array, keep: Array) -> bool:
    """Set aside the rows that do not violate, if they are many."""
    size, n_kept, limit = problem["n_active"], 0, _BUCKETS // 2
    first, last = ranks[:size], ranks[(state.n_copies - 1) * size :]
    for i in range(size):
        keep[i] = ((first[i] & (_BUCKETS - 1)) <= limit) | ((last[i] & (_BUCKETS - 1)) <= limit)
        n_kept += keep[i]
    if n_kept > 0.8 * size or size <= problem["capacity"]:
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
        n_free += tallies[entry] if entry & 2 or entry == _RANDOM_LIST else 0
    while places > 0:
        portion, before = max(1, places // 32), places
        for entry in range(_LISTS):
            wanted = min(_LIST_WEIGHTS[entry] * portion, tallies[entry] - tallies[_LISTS + entry])
            given = min(wanted, places)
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
def choose(state: State, problem: Array, ranks: Array, counts: Indices) -> int:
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
def next_capacity(n_active: int, n_free: int, entry_nanoseconds: float) -> int:
    """Leave room for all the free variables, and for more newcomers where blocks are cheap."""
    capacity = max(2 * n_free, min(max(8 / entry_nanoseconds, 3), 10) * np.sqrt(n_active))
    capacity = min(capacity, max(0.35 * n_active, 1.1 * n_free))
    if n_free > 0.25 * n_active:  # the rest would only cost more rounds
        capacity = n_active
    return min(padded(int(capacity), 64), MOST_CAPACITY)
