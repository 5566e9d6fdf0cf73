"""What the solver knows of each problem between rounds.

Each problem owns a stretch of `State.table` and `State.rows`, with its *active* rows first. Rows
that are unlikely to move are set aside in *generations*. A generation's scores are left as they
were, beside a snapshot of the coefficients, so catching up costs only what has changed since.
"""

from typing import NamedTuple

import numpy as np

from widemargin.kernels.jobs import (
    FIRST_OUTPUT,
    FIRST_SOURCE,
    FIRST_TARGET,
    SPAN_FIELDS,
    Gram,
    Jobs,
    set_span,
)
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import inner
from widemargin.solvers.box_qp.problem import BoxQPs

MOST_GENERATIONS = 6

# The rows of `State.table`. The copies of a variable's field lie next to each other, and the
# snapshots come last.
SCORE, ORIGIN, COEF, LOWER, UPPER, LINEAR, SNAPSHOT = 0, 1, 2, 4, 6, 8, 10

RUNNING, OPTIMAL, MAX_ITER, PRECISION, STALL = range(5)

PROBLEM = np.dtype(
    [
        ("start", "i8"),
        ("size", "i8"),
        ("status", "i8"),
        ("iterations", "i8"),
        ("last_iteration", "i8"),  # when to stop looking for the exact optimum
        ("is_polishing", "i8"),  # it is within the tolerance, or has no limit on iterations
        ("is_stalled", "i8"),
        ("gain", "f8"),  # how far the objective has fallen
        ("violation", "f8"),
        ("unit", "f8"),
        ("aim", "f8"),  # the violation at which a working set counts as solved
        ("squared_noise", "f8"),  # of the rounding error that the scores have gathered
        ("n_active", "i8"),
        ("n_generations", "i8"),
        ("generation_ends", "i8", MOST_GENERATIONS),
        ("n_changed", "i8"),  # rows that have moved since the first snapshot
        ("must_catch_up", "i8"),
        ("work", "f8"),  # nanoseconds since all rows were last active
        ("capacity", "i8"),  # of the next working set
        ("n_members", "i8"),
        ("is_whole", "i8"),  # the working set holds every active variable
        ("credit", "f8"),  # nanoseconds of SMO since the last Newton step
    ]
)


class State(NamedTuple):
    problems: Array  # of PROBLEM
    table: Floats
    rows: Indices
    # The working sets, as `copy * len(rows) + position`, and then as rows of the kernel matrix.
    members: Indices
    # The rows whose change is yet to reach the scores, and the changes.
    sources: Indices
    changes: Floats
    n_copies: int
    n_groups: int


_SOURCES_PER_ROW = MOST_GENERATIONS + 2


def initial_state(qps: BoxQPs) -> State:
    n_copies, size = qps.linear.shape
    problems = np.zeros(len(qps.totals), PROBLEM)
    problems["start"] = qps.starts[:-1]
    problems["size"] = qps.starts[1:] - qps.starts[:-1]
    table = np.zeros((SNAPSHOT + MOST_GENERATIONS, size))
    table[ORIGIN] = np.arange(size)
    for field, values in [(LOWER, qps.lower), (UPPER, qps.upper), (LINEAR, qps.linear)]:
        table[field : field + n_copies] = values
    return State(
        problems,
        table,
        qps.rows.copy(),
        members=np.empty((2, n_copies * size), np.int64),
        sources=np.empty(_SOURCES_PER_ROW * size, np.int64),
        changes=np.empty((1, _SOURCES_PER_ROW * size)),
        n_copies=n_copies,
        n_groups=qps.totals.shape[1],
    )


@inner
def first_source(problem: Array) -> int:
    return _SOURCES_PER_ROW * problem["start"]


@inner
def group_of(upper: float, n_groups: int) -> int:
    return 1 if (n_groups == 2) & (upper <= 0) else 0


@inner
def net_coef(table: Floats, position: int, n_copies: int) -> float:
    return table[COEF, position] + (table[COEF + 1, position] if n_copies == 2 else 0.0)


@inner
def _move_to_front(values: Array, keep: Array, spare: Array) -> None:
    n_kept = n_spare = np.uint64(0)
    for i in range(len(keep)):
        values[n_kept] = spare[n_spare] = values[i]
        n_kept += np.uint64(keep[i] != 0)
        n_spare += np.uint64(keep[i] == 0)
    for i in range(n_spare):
        values[n_kept + np.uint64(i)] = spare[i]


@inner
def set_aside(state: State, problem: Array, keep: Array, n_kept: int) -> None:
    """Make a new generation of the active rows that `keep` leaves out."""
    table, start, generation = state.table, problem["start"], problem["n_generations"]
    for position in range(start, start + problem["n_active"]):
        table[SNAPSHOT + generation, position] = net_coef(table, position, state.n_copies)
    spare = first_source(problem)
    _move_to_front(state.rows[start:], keep, state.sources[spare:])
    for field in range(SNAPSHOT + generation + 1):
        if state.n_copies == 2 or not (COEF < field < SNAPSHOT and field % 2 == 1):
            _move_to_front(table[field, start:], keep, state.changes[0, spare:])
    problem["generation_ends"][generation] = problem["n_active"]
    problem["n_active"], problem["n_generations"] = n_kept, generation + 1


@inner
def catch_up(state: State, problem: Array, first_free: int, spans: Indices) -> None:
    """Make every row active, and list the jobs that bring the stale scores up to date."""
    table, start, count = state.table, problem["start"], first_free
    younger_end = problem["n_active"]
    for generation in range(problem["n_generations"] - 1, -1, -1):
        end, first = problem["generation_ends"][generation], count
        for position in range(start, start + end):
            change = (
                net_coef(table, position, state.n_copies) - table[SNAPSHOT + generation, position]
            )
            if change != 0:
                state.sources[count], state.changes[0, count] = state.rows[position], change
                count += 1
        row = start + younger_end
        set_span(spans[generation], (row, end - younger_end, first, count - first, row))
        younger_end = end
    problem["n_active"] = problem["size"]
    problem["n_generations"] = problem["n_changed"] = problem["must_catch_up"] = 0
    problem["work"] = 0.0


def recompute_scores(state: State, gram: Gram, chosen: Array, wanted: Array | bool = True) -> None:
    """Have the chosen problems run again, after computing the `wanted` scores from nothing.

    All their rows must be active.
    """
    problems, coef = state.problems, state.table[COEF:][: state.n_copies].sum(axis=0)
    is_chosen, ends = chosen.repeat(problems["size"]), problems["start"] + problems["size"]
    targets, sources = (is_chosen & wanted).nonzero()[0], (is_chosen & (coef != 0)).nonzero()[0]
    spans = np.empty((SPAN_FIELDS, len(problems)), np.int64)
    for field, positions in [(FIRST_TARGET, targets), (FIRST_SOURCE, sources)]:
        spans[field] = positions.searchsorted(problems["start"])
        spans[field + 1] = positions.searchsorted(ends) - spans[field]
    spans[FIRST_OUTPUT], scores = spans[FIRST_TARGET], np.zeros(len(targets))
    jobs = Jobs(spans.T.copy(), state.rows[targets], state.rows[sources])
    gram.accumulate(jobs, coef[None, sources], scores)
    state.table[SCORE, targets] = scores
    squares = np.add.reduceat(np.square(coef * gram.noise[state.rows]), problems["start"])
    problems["squared_noise"][chosen], problems["status"][chosen] = squares[chosen], RUNNING
