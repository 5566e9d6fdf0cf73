"""Tells a hopeless problem from a merely hard one, each time the effort spent on it doubles."""

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices

_LEAST_ITERATIONS, _ITERATIONS_PER_ROW = 1_000_000, 300
_MOST_IDLE_DOUBLINGS = 4
# A round has a cost of its own, however few steps it takes.
_ITERATIONS_PER_ROUND = 200
ROUNDS_PER_LOOK = 16


class StallWatch:
    def __init__(self, problems: Array) -> None:
        self._problems = problems
        self._next = problems["iterations"] + _LEAST_ITERATIONS
        self._next += _ITERATIONS_PER_ROW * problems["size"]
        self._least, self._benchmark = np.full((2, len(problems)), np.inf)
        self._gain, self._n_idle = problems["gain"].copy(), np.zeros(len(problems), int)
        self._overhead = np.zeros(len(problems), int)

    def _are_due(self) -> Array:
        return self._problems["iterations"] + self._overhead >= self._next

    def look(self, running: Indices) -> bool:
        """Note the progress of the latest rounds, and return whether a verdict is due."""
        self._overhead[running] += ROUNDS_PER_LOOK * _ITERATIONS_PER_ROUND
        np.minimum(self._least, self._problems["violation"], out=self._least)
        return bool(self._are_due().any())

    def stalled(self, objective: Floats, duality_gap: Floats) -> Array:
        """Return which problems have not halved their violation for long, or are far off as well.

        Far off is a wide gap that would, at the latest pace, take a hundred times longer to close.
        """
        problems = self._problems
        is_due, has_halved = self._are_due(), self._least < self._benchmark / 2
        self._n_idle[is_due] = np.where(has_halved, 0, self._n_idle + 1)[is_due]
        self._benchmark[is_due & has_halved] = self._least[is_due & has_halved]
        is_far_off = duality_gap > np.maximum(
            100 * (problems["gain"] - self._gain), -objective / 10
        )
        self._gain[is_due], self._next[is_due] = problems["gain"][is_due], 2 * self._next[is_due]
        return is_due & (self._n_idle >= np.where(is_far_off, 1, _MOST_IDLE_DOUBLINGS))
