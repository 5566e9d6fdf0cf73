"""The second half of a round: solve each working set, and list the jobs that update the scores."""

import numpy as np

from widemargin.kernels.jobs import FIRST_OUTPUT, ROW_PADDING, padded, set_span
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled, inner
from widemargin.solvers.box_qp.newton import newton
from widemargin.solvers.box_qp.selection import Rules
from widemargin.solvers.box_qp.smo import WorkingSet, move, smo
from widemargin.solvers.box_qp.state import (
    COEF,
    LINEAR,
    LOWER,
    PRECISION,
    SCORE,
    SNAPSHOT,
    UPPER,
    State,
    catch_up,
    first_source,
    group_of,
    net_coef,
)

# A working set that leaves variables out is solved to this share of the whole's violation.
_PARTIAL_AIM = 0.12
_STEPS_PER_MEMBER = 20


@inner
def _load(state: State, members: Indices, ws: WorkingSet, gradients: Floats) -> None:
    table = state.table
    for i in range(2 * ws.n_groups * ws.stride):
        ws.barriers[i] = np.inf
    for i in range(ws.size):
        copy = int(members[i] >= len(state.rows))
        position = members[i] - copy * len(state.rows)
        ws.coef[i], ws.diagonal[i] = table[COEF + copy, position], ws.block[i * ws.stride + i]
        ws.lower[i], ws.upper[i] = table[LOWER + copy, position], table[UPPER + copy, position]
        move(ws, i, 0.0)
        gradients[i] = table[SCORE, position] + table[LINEAR + copy, position]
    # Only differences within a group matter, and float32 has few digits to spare. They are kept
    # for the violators: a step too small to change their gradients would be repeated for ever.
    for group in range(ws.n_groups):
        level = np.inf
        for i in range(ws.size):
            level = min(level, gradients[i] + ws.barriers[2 * group * ws.stride + i])
        for i in range(ws.size):
            if group_of(ws.upper[i], ws.n_groups) == group:
                ws.gradient[i] = gradients[i] - (level if level < np.inf else 0.0)


@inner
def _store(state: State, problem: Array, members: Indices, ws: WorkingSet, noise: Floats) -> int:
    """Write the new coefficients back, list those that moved, and return their number."""
    table, first = state.table, first_source(problem)
    count = first
    for i in range(ws.size):
        copy = int(members[i] >= len(state.rows))
        position = members[i] - copy * len(state.rows)
        change = ws.coef[i] - table[COEF + copy, position]
        if change != 0:
            if problem["n_generations"]:
                problem["n_changed"] += (
                    net_coef(table, position, state.n_copies) == table[SNAPSHOT, position]
                )
            table[COEF + copy, position] = ws.coef[i]
            # The working set's gradients are off by a level, which the fixed sums cancel.
            before = table[SCORE, position] + table[LINEAR + copy, position]
            problem["gain"] -= change * (before + ws.gradient[i]) / 2
            state.sources[count], state.changes[0, count] = state.rows[position], change
            problem["squared_noise"] += (change * noise[state.rows[position]]) ** 2
            count += 1
    return count - first


@inner
def _optimise(problem: Array, rules: Rules, ws: WorkingSet, indices: Indices, work: Floats) -> None:
    """Run SMO, with a Newton step whenever SMO has taken three times as long as one."""
    aim = 0.9 * problem["aim"]
    if not problem["is_whole"] or rules.is_single:
        aim = max(aim, (1e-4 if problem["is_whole"] else _PARTIAL_AIM) * problem["violation"])
    last = min(problem["iterations"] + _STEPS_PER_MEMBER * ws.size + 500, rules.max_iter)
    step_nanoseconds = 50 + ws.stride * (0.12 if rules.is_single else 0.24)
    while problem["iterations"] < last:
        n_free = 0
        for i in range(ws.size):
            n_free += (ws.lower[i] < ws.coef[i]) & (ws.coef[i] < ws.upper[i])
        price = 6000 + n_free * n_free * (9 + 0.09 * n_free)
        if problem["credit"] >= price:
            newton(ws, indices, work)
            problem["credit"] = 0.0
            problem["iterations"] += 1
        allowed = max(int((price - problem["credit"]) / step_nanoseconds) + 1, ws.size)
        allowed = min(allowed, last - problem["iterations"])
        steps = smo(ws, aim, allowed)
        problem["iterations"] += steps
        problem["credit"] += steps * step_nanoseconds
        if steps < allowed:
            break


@compiled
def improve(
    state: State,
    rules: Rules,
    chosen: Indices,
    blocks: tuple[Array, Indices],
    noise: Floats,
    workspace: tuple[Array, Floats, Indices],
    updates: Indices,
    part: int,
    n_parts: int,
) -> None:
    """Solve the chosen problems' working sets; `updates[k]` takes the jobs of `chosen[k]`."""
    entries, spans = blocks
    vectors, numbers, indices = workspace
    for k in range(part, len(chosen), n_parts):
        problem = state.problems[chosen[k]]
        size, n_moved, start = problem["n_members"], 0, problem["start"]
        if size:
            stride = padded(size, ROW_PADDING)
            ws = WorkingSet(
                entries[spans[k, FIRST_OUTPUT] :],
                vectors,
                vectors[stride:],
                vectors[2 * stride :],
                numbers,
                numbers[stride:],
                numbers[2 * stride :],
                size,
                stride,
                state.n_groups,
                2.0**-23 if rules.is_single else 2.0**-52,
            )
            members = state.members[0, state.n_copies * start :]
            _load(state, members, ws, numbers[3 * stride :])
            _optimise(problem, rules, ws, indices, numbers[3 * stride :])
            n_moved = _store(state, problem, members, ws, noise)
            set_span(
                updates[k, 0], (start, problem["n_active"], first_source(problem), n_moved, start)
            )
            n_entries = size * size + n_moved * problem["n_active"]
            problem["work"] += n_entries * rules.entry_nanoseconds + 500 * size
            if n_moved == 0:
                problem["status"] = PRECISION
        # Rows set aside may have come to violate, so look whenever that adds a tenth to the work.
        backlog = problem["n_changed"] * (problem["size"] - problem["n_active"])
        is_due = problem["work"] > 10 * (backlog * rules.entry_nanoseconds + 50 * problem["size"])
        is_due |= problem["must_catch_up"] or problem["status"] == PRECISION
        if is_due and problem["n_generations"]:
            catch_up(state, problem, first_source(problem) + n_moved, updates[k, 1:])
