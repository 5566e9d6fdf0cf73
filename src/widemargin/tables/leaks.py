"""Columns that give the target away, so that a good score would mean nothing."""

import numpy as np

from widemargin.native.arrays import Array, Floats
from widemargin.tables.inputs import Inputs

_LEAST_ROWS, _MOST_ROWS, _MOST_CELLS = 30, 5000, 2**21


def _unexplained(columns: Array, target: Array, is_quantity: bool) -> Floats:
    """Compare how much neighbours in each column's order differ with how much any two rows do.

    For a quantity, this is von Neumann's ratio: about 1 - R2 of the best curve through the column.
    """
    steps = np.diff(target[columns.argsort(axis=0, kind="stable")], axis=0)
    if is_quantity:
        return np.square(steps).mean(axis=0) / (2 * target.var())
    shares = np.bincount(target) / len(target)
    changes = np.count_nonzero(steps, axis=0) - (np.count_nonzero(shares) - 1)
    by_chance = len(target) * (1 - shares @ shares)
    return np.where(by_chance > 12, changes / by_chance, 1)


def _summands(numbers: Floats, target: Floats) -> list[int]:
    """Return the few columns, if any, of which the target is a plain sum or difference."""
    if not 1 < numbers.shape[1] < min(200, len(target) / 5):
        return []
    is_whole = ~np.isnan(numbers).any(axis=0)
    centred = np.where(is_whole, numbers - numbers.mean(axis=0), 0)
    signs = np.rint(np.linalg.lstsq(centred, target - target.mean())[0])
    is_sum = abs(signs).max() == 1 and (target - centred @ signs).var() < 1e-6 * target.var()
    return np.flatnonzero(signs).tolist() if is_sum else []


def leaks(inputs: Inputs, target: Array, is_quantity: bool) -> tuple[str, ...]:
    """Return a warning if some columns all but spell out the target."""
    if inputs.schema.is_sparse or len(target) < _LEAST_ROWS:
        return ()
    size = max(200, min(_MOST_ROWS, _MOST_CELLS // inputs.schema.width))
    # Shuffled, so that ties in a column say nothing of a file that is sorted by its target.
    rows = np.random.default_rng(0).permutation(len(target))[:size]
    sample, target = inputs.take(rows), target[rows]
    if np.ptp(target) == 0:
        return ()
    columns = np.column_stack([sample.numbers, *(each.codes for each in sample.categories)])
    is_leak = _unexplained(columns, target, is_quantity) < (0.02 if is_quantity else 0.05)
    places, how = np.flatnonzero(is_leak).tolist(), "on its own"
    if is_quantity and not places:
        places, how = _summands(sample.numbers, target), "as a sum"
    if not places:
        return ()
    names = ", ".join(repr(inputs.schema.name_of(place)) for place in places[:10])
    if len(places) > 1:
        how = how.replace("on its", "each on its")
    subject = f"columns {names} give" if len(places) > 1 else f"column {names} gives"
    return (
        f"The {subject} the target away, {how}. If that is a leak, which new rows will not have "
        "when you predict, the score means nothing: fit again with --drop.",
    )
