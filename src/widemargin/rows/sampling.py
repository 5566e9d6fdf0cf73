"""A sample of the rows that stands for them all in a weighted sum."""

import numpy as np

from widemargin.native.arrays import Floats, Indices
from widemargin.native.jit import compiled, inner_sum

# Multiples of the golden ratio fall evenly on every kind of row, even if the rows come in cycles.
_GOLDEN = 0x9E3779B9


@inner_sum
def _capped_sum(weights: Floats, factors: Floats, cap: float) -> tuple[float, int]:
    """Return the sum of the products that are below `cap`, and how many reach it."""
    total, n_capped = 0.0, 0
    for i in range(len(weights)):
        total += weights[i] * factors[i] if weights[i] * factors[i] < cap else 0.0
        n_capped += weights[i] * factors[i] >= cap
    return total, n_capped


@compiled
def _thin(weights: Floats, size: float, leverages: Floats, kept: Floats) -> None:
    level = np.inf
    for _ in range(3):  # rows above the level are all taken, and the rest share the room left
        total, n_capped = _capped_sum(weights, leverages, level)
        level = total / (size - n_capped) if total > 0 and n_capped < size else level
    for i in range(len(weights)):
        least = level / leverages[i]
        is_kept = weights[i] > least * 2.0**-32 * np.uint32(i * _GOLDEN)
        kept[i] = max(weights[i], least) if is_kept else 0.0


def thinned(weights: Floats, size: float, leverages: Floats) -> Floats:
    """Keep about `size` rows, by weight times leverage, with weights that undo that bias."""
    kept = np.empty(len(weights))
    _thin(weights, float(size), leverages, kept)
    return kept


def weighted_sample(weights: Floats, size: float) -> tuple[Indices, Floats]:
    """Return about `size` rows, the heavy ones more surely, and weights that undo that bias."""
    if np.count_nonzero(weights > 0) > size:
        weights = thinned(weights, size, np.ones(len(weights)))
    rows = np.flatnonzero(weights > 0)
    return rows, weights[rows]
