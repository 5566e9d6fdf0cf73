"""The order of coordinate descent: random, but the same on every run."""

import numpy as np

from widemargin.native.arrays import Indices
from widemargin.native.jit import inner

# A coordinate is visited again at once if it gained this many times the mean for its cost. Near
# copies of a row or a column settle slowly, and would otherwise hold up whole passes.
HOT = 3.0


@inner
def shuffle(order: Indices, seed: int) -> None:
    state = np.uint64(seed)
    for position in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = np.int64((state >> np.uint64(32)) * np.uint64(position + 1) >> np.uint64(32))
        order[position], order[other] = order[other], order[position]
