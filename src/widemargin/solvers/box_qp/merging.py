"""Variables that differ only in their bounds, solved as one.

Copies of a row would otherwise crowd the working set, where all but one have nothing to add.
"""

from dataclasses import replace

import numpy as np

from widemargin.native.arrays import Floats, Indices
from widemargin.native.jit import compiled
from widemargin.solvers.box_qp.problem import BoxQPs, BoxSolution


@compiled
def _find_leaders(
    starts: Indices,
    twins: Indices,
    linear: Floats,
    upper: Floats,
    latest: Indices,
    leaders: Indices,
) -> None:
    for problem in range(len(starts) - 1):
        for i in range(starts[problem], starts[problem + 1]):
            # Copies of a row may lie in both classes.
            slot = 2 * twins[i] + (linear[i] < 0 if linear[i] else upper[i] > 0)
            if latest[slot] < starts[problem] or linear[latest[slot]] != linear[i]:
                latest[slot] = i
            leaders[i] = latest[slot]


@compiled
def _deal(totals: Floats, owners: Indices, lower: Floats, upper: Floats, coef: Floats) -> None:
    """Fill one copy after another to its bound, which leaves the fewest support vectors."""
    for i in range(len(owners)):
        total = totals[owners[i]]
        coef[i] = min(max(total, lower[i]), upper[i])
        left = total - coef[i]
        totals[owners[i]] = left if abs(left) > 1e-11 * abs(total) else 0.0


class Merger:
    """`twins[row]` is one number for all the rows that are equal."""

    def __init__(self, qps: BoxQPs, twins: Indices) -> None:
        leaders, latest = np.empty(len(qps.rows), np.int64), np.full(2 * len(twins), -1)
        _find_leaders(qps.starts, twins[qps.rows], qps.linear[0], qps.upper[0], latest, leaders)
        kept = np.flatnonzero(leaders == np.arange(len(leaders)))
        numbers = np.empty_like(leaders)
        numbers[kept] = np.arange(len(kept))
        self._given, self._owners = qps, numbers[leaders]
        lower, upper = self.summed(qps.lower), self.summed(qps.upper)
        starts = kept.searchsorted(qps.starts)
        self.qps = BoxQPs(starts, qps.rows[kept], qps.linear[:, kept], lower, upper, qps.totals)

    def summed(self, values: Floats) -> Floats:
        return np.array([np.bincount(self._owners, copy) for copy in values])

    def split(self, solution: BoxSolution) -> BoxSolution:
        coef, given = np.empty(len(self._owners)), self._given
        _deal(solution.coef.copy(), self._owners, given.lower[-1], given.upper[0], coef)
        return replace(solution, coef=coef, scores=solution.scores[self._owners])
