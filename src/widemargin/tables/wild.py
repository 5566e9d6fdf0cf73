"""Wild values: a few of a column's, such as a typing error or -9999, that lie far from the rest.

Left as they are, they would make the rest look like a constant, and tilt a linear model.
"""

from typing import NamedTuple

import numpy as np

from widemargin.native.arrays import Array, Floats
from widemargin.tables.inputs import Inputs
from widemargin.tables.schema import Schema

# By the place of a column of numbers, the least and the greatest value that it counts as having.
Limits = dict[int, tuple[float, float]]

# At most this share of a column is wild, and lies this many times further out than all the rest.
_MOST_SHARE, _GAP = 0.1, 5
# Rows whose targets lie so many deviations from the others' are no accident.
_TELLING = 4


class _Wild(NamedTuple):
    place: int
    rows: Array  # a mask
    furthest: float


def tamed(numbers: Floats, limits: Limits) -> Floats:
    numbers = numbers.copy() if limits else numbers
    for place, ends in limits.items():
        numbers[:, place] = numbers[:, place].clip(*ends)
    return numbers


def _wild_in(columns: Floats) -> list[_Wild]:
    centres = np.nanmedian(np.where(np.isnan(columns).all(axis=0), 0, columns), axis=0)
    distances = np.nan_to_num(abs(columns - centres), copy=False)
    tops = np.sort(distances, axis=0)[::-1][: int(_MOST_SHARE * len(columns)) + 1]
    # In a column that is mostly zeros, the other values are judged among themselves.
    is_few = np.arange(1, len(tops))[:, None] <= _MOST_SHARE * np.count_nonzero(distances, axis=0)
    is_gap, found = is_few & (tops[:-1] > _GAP * tops[1:]), []
    for place in np.flatnonzero(is_gap.any(axis=0)).tolist():
        own = distances[:, place]
        rows = own >= tops[np.flatnonzero(is_gap[:, place])[-1], place]
        found.append(_Wild(place, rows, columns[own.argmax(), place]))
    return found


def _limits(wild: _Wild, values: Floats, target: Array, is_quantity: bool) -> Floats | None:
    """Return the ends of the rest, on each side that has wild values, unless the target objects."""
    if not is_quantity:
        target = target == np.bincount(target[wild.rows]).argmax()
    rest = target[~wild.rows]
    lead, bar = abs(target[wild.rows].mean() - rest.mean()), _TELLING * rest.std()
    if is_quantity and lead > bar:
        return None  # a giant among firms or cities is no mistake
    ends, outwards = np.nanquantile(values[~wild.rows], [0, 1]), np.array([-1, 1])
    is_passed = [np.nanmin(values) < ends[0], np.nanmax(values) > ends[1]]
    if lead * np.sqrt(wild.rows.sum()) > bar:  # they tell of the target, so they stay apart
        ends += np.ptp(ends) * outwards
    return np.where(is_passed, ends, np.inf * outwards)


def _quoted(schema: Schema, wild: _Wild) -> str:
    is_date = schema.columns and schema.used[wild.place].kind == "date"
    value = np.datetime64(int(wild.furthest // 86400), "D") if is_date else f"{wild.furthest:g}"
    return f"{value} in {schema.name_of(wild.place)!r}"


def wild_values(inputs: Inputs, target: Array, is_quantity: bool) -> tuple[Limits, tuple[str, ...]]:
    """Return the limits that tame the columns' wild values, and a warning that names them."""
    limits: Limits = {}
    of_target = _wild_in(target[:, None]) if is_quantity else []
    named = [f"{wild.furthest:g} in the target" for wild in of_target]
    for wild in [] if inputs.schema.is_sparse else _wild_in(inputs.numbers):
        ends = _limits(wild, inputs.numbers[:, wild.place], target, is_quantity)
        if ends is not None:
            limits[wild.place] = tuple(ends.tolist())
            named.append(_quoted(inputs.schema, wild))
    text = f"Some values are far from all the rest: {', '.join(named[:5])}. "
    text += "In a column they count as lying at its edge, as will any in new rows. " * bool(limits)
    text += "Mend any that is a mistake; if it marks a gap, empty the cell or pass it to --missing."
    return limits, (text,) * bool(named)
