"""Solves a batch of box QPs in rounds.

In a round, each problem chooses a working set, solves it on its own kernel block, and updates the
scores of its active rows by the variables that moved. All problems take each of these steps
together, so that many small ones cost no more Python than one large one. Rounds run in float32
until a problem's rounding error nears its violation; it then finishes in float64.
"""

import sys
from collections.abc import Callable

import numpy as np

from widemargin.kernels.jobs import SPAN_FIELDS, Gram, Jobs
from widemargin.native.arrays import Floats, scratch
from widemargin.native.threads import run_parts
from widemargin.solvers.box_qp import endpoints
from widemargin.solvers.box_qp import state as fields
from widemargin.solvers.box_qp.improvement import improve
from widemargin.solvers.box_qp.problem import BoxQPs, BoxSolution, Goal
from widemargin.solvers.box_qp.selection import Rules, schedule, select
from widemargin.solvers.driver import Certificate, Ending, Run, drive

_ENDINGS: dict[int, Ending] = {
    fields.RUNNING: "max_time",
    fields.OPTIMAL: "optimal",
    fields.MAX_ITER: "max_iter",
    fields.PRECISION: "precision",
    fields.STALL: "stall",
}
_BLOCK_ENTRIES = 3_000_000
_FIRST_STALL_CHECK = 2_000_000


class _Rounds:
    def __init__(self, qps: BoxQPs, goal: Goal, start: Floats | None, run: Run) -> None:
        self.state = state = fields.initial_state(qps)
        self._goal, self._n_jobs = goal, run.n_jobs
        self._is_unbounded = bool(np.isinf(qps.upper).any())
        n_problems = len(qps.totals)
        self._chosen = np.empty(n_problems, np.int64)
        self._spans = np.empty((n_problems, SPAN_FIELDS), np.int64)
        state.problems["n_active"] = state.problems["size"]
        state.problems["violation"], state.problems["unit"] = np.inf, 1
        if start is not None or qps.totals.any():
            if start is not None:
                state.table[fields.COEF :][: state.n_copies] = np.clip(start, qps.lower, qps.upper)
            endpoints.make_feasible(state, qps.totals)
            fields.forget_scores(state, np.ones(n_problems, bool))
        self._mass = float(np.abs(qps.totals).max())

    def use(self, gram: Gram) -> None:
        goal, is_single = self._goal, gram.dtype is np.float32
        self._gram = gram
        unit = goal.unit
        if unit is None:
            # Below this, a margin is lost in the rounding of float64.
            unit = 1e7 * self._mass * float(gram.noise.mean()) * (2.0**-29 if is_single else 1)
        self._rules = Rules(
            float(goal.tol),
            float(unit),
            goal.unit is None,
            goal.exact,
            sys.maxsize if goal.max_iter is None else int(goal.max_iter),
            bool(goal.shrinking),
            self._is_unbounded,
            is_single,
            gram.entry_nanoseconds,
            1024 if goal.exact else 128,
            1024,
        )
        self.state.problems["capacity"] = self._rules.least_capacity

    def step(self) -> bool:
        state, rules, gram, n_jobs = self.state, self._rules, self._gram, self._n_jobs

        count, n_entries, n_variables = schedule(state, _BLOCK_ENTRIES, self._chosen, self._spans)
        if count == 0:
            return False
        chosen, spans = self._chosen[:count], self._spans[:count]
        nanoseconds = (count > 1) * 4.0 * n_variables
        run_parts(lambda *part: select(state, rules, chosen, spans, *part), nanoseconds, n_jobs)
        blocks = scratch("blocks", n_entries, gram.dtype)
        gram.fill(Jobs(spans, state.members[1], state.members[1]), blocks)
        updates = np.zeros((count, 1 + fields.MOST_GENERATIONS, SPAN_FIELDS), np.int64)
        side = int(spans[:, 1].max()) + 32

        def improve_part(part: int, n_parts: int) -> None:
            workspace = (
                scratch("vectors", 6 * side, gram.dtype),
                scratch("numbers", side * (side + 6), np.float64),
                scratch("indices", 2 * side, np.int64),
            )
            improve(
                state, rules, chosen, (blocks, spans), gram.noise, workspace, updates, part, n_parts
            )

        run_parts(improve_part, (count > 1) * 1.0 * n_entries, n_jobs)
        jobs = Jobs(updates.reshape(-1, SPAN_FIELDS), state.rows, state.sources)
        gram.accumulate(jobs, state.changes, state.table[fields.SCORE])
        return True

    def distance(self) -> float:
        problems = self.state.problems
        return float((problems["violation"] / problems["unit"]).max()) / self._goal.tol

    def stop(self) -> None:
        """Bring the scores of the problems that are still running up to date."""
        self._rules = self._rules._replace(max_iter=0)
        running = self.state.problems["status"] == fields.RUNNING
        while self.step():
            pass
        status = self.state.problems["status"]
        status[running & (status == fields.MAX_ITER)] = fields.RUNNING

    def summaries(self) -> Floats:
        summaries = np.zeros((len(self._chosen), endpoints.LEVELS + self.state.n_groups))
        endpoints.summarise(self.state, summaries)
        return summaries

    def solution(self) -> BoxSolution:
        table, problems, summaries = self.state.table, self.state.problems, self.summaries()
        origins = table[fields.ORIGIN].astype(np.int64)
        coef, scores = np.empty((2, len(origins)))
        coef[origins] = table[fields.COEF :][: self.state.n_copies].sum(axis=0)
        scores[origins] = table[fields.SCORE]
        certificates = [
            Certificate(objective, gap, violation, iterations, _ENDINGS[status])
            for (objective, gap, violation), iterations, status in zip(
                summaries[:, :3].tolist(),
                problems["iterations"].tolist(),
                problems["status"].tolist(),
                strict=True,
            )
        ]
        levels, squared_norms = (
            summaries[:, endpoints.LEVELS :],
            summaries[:, endpoints.SQUARED_NORM],
        )
        return BoxSolution(
            coef, scores, levels, problems["unit"].copy(), squared_norms, certificates
        )


def solve(
    qps: BoxQPs, gram_in: Callable[[type], Gram], goal: Goal, start: Floats | None, run: Run
) -> BoxSolution:
    """Solve from `start`, which need not be feasible.

    `gram_in(dtype)` gives the kernel matrix in that precision, or in a higher one.
    """
    rounds = _Rounds(qps, goal, start, run)
    for dtype in [np.float64] if goal.exact else [np.float32, np.float64]:
        gram = gram_in(dtype)
        rounds.use(gram)
        if not drive(rounds, run):
            rounds.stop()
        imprecise = rounds.state.problems["status"] == fields.PRECISION
        if gram.dtype is np.float64 or not imprecise.any():
            break
        fields.forget_scores(rounds.state, imprecise)
    return rounds.solution()
