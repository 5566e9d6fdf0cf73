"""Solves a batch of box QPs in rounds.

In a round, each problem chooses a working set, solves it on its own kernel block, and updates the
scores of its active rows by the variables that moved. All problems take each of these steps
together, so that many small ones cost no more Python than one large one. Rounds run in float32
until a problem's rounding error nears its violation; float64 then corrects its scores or,
if the errors are large, takes over.
"""

import sys
from collections.abc import Callable

import numpy as np

from widemargin.kernels.jobs import SPAN_FIELDS, Gram, Jobs
from widemargin.native.arrays import Array, Floats, Indices, scratch
from widemargin.native.threads import run_parts
from widemargin.solvers.box_qp import endpoints
from widemargin.solvers.box_qp import state as fields
from widemargin.solvers.box_qp.improvement import improve
from widemargin.solvers.box_qp.merging import Merger
from widemargin.solvers.box_qp.problem import BoxQPs, BoxSolution, Goal
from widemargin.solvers.box_qp.selection import Rules, schedule, select
from widemargin.solvers.box_qp.stalling import ROUNDS_PER_LOOK, StallWatch
from widemargin.solvers.box_qp.working_set import LEAST_CAPACITY, MOST_CAPACITY
from widemargin.solvers.driver import Certificate, Ending, Run, drive

_ENDINGS: dict[int, Ending] = {
    fields.RUNNING: "max_time",
    fields.OPTIMAL: "optimal",
    fields.MAX_ITER: "max_iter",
    fields.PRECISION: "precision",
    fields.STALL: "stall",
}
_BLOCK_ENTRIES = 3_000_000
# Past this many tolerances of rounding error, float32 is of no more use.
_MOST_REFINED_NOISE = 50


class _Rounds:
    def __init__(self, qps: BoxQPs, goal: Goal, start: Floats | None, run: Run) -> None:
        self.state = state = fields.initial_state(qps)
        self._goal, self._run, self._n_rounds = goal, run, 0
        self._is_unbounded = bool(np.isinf(qps.upper).any())
        self._mass = float(np.abs(qps.totals).max())
        self._chosen = np.empty(len(qps.totals), np.int64)
        self._spans = np.empty((len(qps.totals), SPAN_FIELDS), np.int64)
        state.problems["n_active"] = state.problems["size"]
        state.problems["violation"], state.problems["unit"] = np.inf, 1
        state.problems["is_polishing"] = goal.max_iter is None
        if start is not None:
            state.table[fields.COEF :][: state.n_copies] = np.clip(start, qps.lower, qps.upper)
        self.starts_at_zero = start is None and self._mass == 0
        if not self.starts_at_zero:
            endpoints.make_feasible(state, qps.totals)

    def _use(self, gram: Gram) -> None:
        goal, is_single = self._goal, gram.dtype is np.float32
        self._gram = gram
        self._watch: StallWatch | None = None
        self.state.problems["is_stalled"] = False
        unit = goal.unit
        if unit is None:
            # Below this, a margin is lost in the rounding of float64.
            unit = 1e5 * self._mass * float(gram.noise.mean()) * (2.0**-29 if is_single else 1)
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
            MOST_CAPACITY if goal.exact else LEAST_CAPACITY,
        )
        # A small problem is solved whole, in one round.
        sizes = self.state.n_copies * self.state.problems["size"]
        small = 1024 if sizes @ sizes <= 1024**2 else 256  # a batch shares a round's fixed cost
        self.state.problems["capacity"] = np.where(
            sizes <= small, small, self._rules.least_capacity
        )

    def finish(self, gram: Gram) -> Array:
        """Run on `gram` until every problem ends, and return which need more precision."""
        self._use(gram)
        problems = self.state.problems
        if not drive(self, self._run):
            running = problems["status"] == fields.RUNNING
            # The scores of the rows that were set aside are still to be brought up to date.
            self._rules = self._rules._replace(max_iter=0)
            while self.step():
                pass
            problems["status"][running & (problems["status"] != fields.OPTIMAL)] = fields.RUNNING
        if gram.dtype is np.float64:
            return np.zeros(len(problems), bool)
        return problems["status"] >= fields.PRECISION

    def _watch_for_stalls(self, running: Indices) -> None:
        if self._watch is None:
            self._watch = StallWatch(self.state.problems)
        if self._watch.look(running):
            objective, duality_gap = self.summaries()[:, :2].T
            self.state.problems["is_stalled"] |= self._watch.stalled(objective, duality_gap)

    def step(self) -> bool:
        state, rules, gram, n_jobs = self.state, self._rules, self._gram, self._run.n_jobs
        count, n_entries, n_variables = schedule(state, _BLOCK_ENTRIES, self._chosen, self._spans)
        if count == 0:
            return False
        chosen, spans = self._chosen[:count], self._spans[:count]
        nanoseconds = (count > 1) * 4.0 * n_variables
        run_parts(lambda *part: select(state, rules, chosen, spans, *part), nanoseconds, n_jobs)
        if fields.RUNNING not in state.problems["status"]:
            return False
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
        self._n_rounds += 1
        if self._n_rounds % ROUNDS_PER_LOOK == 0:
            self._watch_for_stalls(chosen)
        return True

    def distance(self) -> float:
        problems = self.state.problems
        return float((problems["violation"] / problems["unit"]).max()) / self._goal.tol

    def slack(self) -> Floats:
        """Return how far each row's score is from one at which its variables would be free."""
        state, copies = self.state, np.arange(self.state.n_copies)
        lower, upper = state.table[fields.LOWER + copies], state.table[fields.UPPER + copies]
        levels = self.summaries()[:, endpoints.LEVELS :].repeat(state.problems["size"], axis=0)
        level = np.where(upper > 0, levels[:, 0], levels[:, -1])
        gaps = np.abs(state.table[fields.SCORE] + state.table[fields.LINEAR + copies] - level)
        return np.where(lower < upper, gaps, np.inf).min(axis=0)

    def refine(self, imprecise: Array, single: Gram, double: Gram) -> Array:
        """Redo in float64 the scores that matter, go on in float32, and return what that failed on.

        What is left to change is small, and so are the errors that it adds.
        """
        state, problems = self.state, self.state.problems
        noise, tolerance = np.sqrt(problems["squared_noise"]), self._goal.tol * problems["unit"]
        chosen = imprecise & (noise < _MOST_REFINED_NOISE * tolerance)
        chosen &= problems["status"] == fields.PRECISION
        reach = 5 * (noise + problems["violation"])
        matters = self.slack() < reach.repeat(problems["size"])
        # The objective is summed from the scores of all the support vectors.
        is_support = state.table[fields.COEF :][: state.n_copies].any(axis=0)
        matters |= is_support & (noise > 2 * tolerance).repeat(problems["size"])
        errors = np.empty(len(matters))
        origins = state.table[fields.ORIGIN].astype(np.int64)
        errors[origins] = np.where(matters, 0, (noise * chosen).repeat(problems["size"]))
        fields.recompute_scores(state, double, chosen, matters)
        imprecise = self.finish(single)
        is_in_doubt = self.slack() < errors[state.table[fields.ORIGIN].astype(np.int64)]
        is_in_doubt = np.logical_or.reduceat(is_in_doubt, problems["start"])
        return imprecise | (is_in_doubt & (problems["status"] == fields.OPTIMAL))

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
    qps: BoxQPs,
    gram_in: Callable[[type], Gram],
    goal: Goal,
    start: Floats | None,
    run: Run,
    twins: Indices | None = None,
) -> BoxSolution:
    """Solve from `start`, which need not be feasible.

    `gram_in(dtype)` gives the kernel matrix in that precision, or in a higher one. `twins` gives
    one number to all the rows that are equal.
    """
    if twins is not None:
        merger = Merger(qps, twins)
        start = None if start is None else merger.summed(np.clip(start, qps.lower, qps.upper))
        return merger.split(solve(merger.qps, gram_in, goal, start, run))
    rounds = _Rounds(qps, goal, start, run)
    gram = gram_in(np.float64 if goal.exact else np.float32)
    if not rounds.starts_at_zero:
        fields.recompute_scores(rounds.state, gram, np.ones(len(qps.totals), bool))
    imprecise = rounds.finish(gram)
    if imprecise.any():
        double = gram_in(np.float64)
        imprecise = rounds.refine(imprecise, gram, double)
        if imprecise.any():
            fields.recompute_scores(rounds.state, double, imprecise)
            rounds.finish(double)
    return rounds.solution()
