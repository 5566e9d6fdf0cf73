"""Wild values: a few of a column's, such as a typing error or -9999, that lie far from the rest.

Left as they are, they would make the rest look like a constant, and tilt a linear model.
"""

from typing import NamedTuple

import numpy as np

from widemargin.native.arrays import Array, Floats
from widemargin.tables.schema import Schema

# By the place of a column of numbers, the least and the greatest value that it counts as having.
Limits = dict[int, tuple[float, float]]

# At most this share of a column is wild, and lies this many times further out than all the rest.
_MOST_SHARE, _GAP = 0.1, 5
# Rows whose targets lie so many deviations from the others' are no accident.
_TELLING = 4


class Wild(NamedTuple):
    """A column that has wild values."""

    place: int
    furthest: float
    edges: Floats  # of the rest; infinite on a side that has no wild value
    span: float  # of the rest

    def margin(self, values: Floats, target: Array, is_quantity: bool) -> float:
        """Return how far past the edges the targets of these rows would have the limits lie."""
        is_wild = (values < self.edges[0]) | (values > self.edges[1])
        if is_wild.all() or not is_wild.any():
            return 0
        if not is_quantity:
            target = target == np.bincount(target[is_wild]).argmax()
        rest = target[~is_wild]
        lead, bar = abs(target[is_wild].mean() - rest.mean()), _TELLING * rest.std()
        if is_quantity and lead > bar:
            return np.inf  # a giant among firms or cities is no mistake
        return self.span * (lead * np.sqrt(is_wild.sum()) > bar)


def wild_columns(columns: Floats) -> list[Wild]:
    centres = np.nanmedian(np.where(np.isnan(columns).all(axis=0), 0, columns), axis=0)
    distances = np.nan_to_num(abs(columns - centres), copy=False)
    tops = np.sort(distances, axis=0)[::-1][: int(_MOST_SHARE * len(columns)) + 1]
    # In a column that is mostly zeros, the other values are judged among themselves.
    is_few = np.arange(1, len(tops))[:, None] <= _MOST_SHARE * np.count_nonzero(distances, axis=0)
    is_gap, found = is_few & (tops[:-1] > _GAP * tops[1:]), []
    for place in np.flatnonzero(is_gap.any(axis=0)).tolist():
        values, own = columns[:, place], distances[:, place]
        rest = values[own < tops[np.flatnonzero(is_gap[:, place])[-1], place]]
        ends = np.nanquantile(rest, [0, 1])
        edges = np.where(ends == np.nanquantile(values, [0, 1]), [-np.inf, np.inf], ends)
        found.append(Wild(place, values[own.argmax()], edges, np.ptp(ends)))
    return found


def limits_of(
    wilds: list[Wild], numbers: Floats, target: Array, is_quantity: bool, weights: Floats
) -> Limits:
    """Only the targets of the rows that have a weight have a say."""
    limits, rows = {}, weights > 0
    for wild in wilds:
        margin = wild.margin(numbers[rows, wild.place], target[rows], is_quantity)
        if margin < np.inf:
            limits[wild.place] = float(wild.edges[0] - margin), float(wild.edges[1] + margin)
    return limits


def tamed(numbers: Floats, limits: Limits) -> Floats:
    numbers = numbers.copy() if limits else numbers
    for place, ends in limits.items():
        numbers[:, place] = numbers[:, place].clip(*ends)
    return numbers


def _quoted(schema: Schema, wild: Wild) -> str:
    is_date = schema.columns and schema.used[wild.place].kind == "date"
    value = np.datetime64(int(wild.furthest // 86400), "D") if is_date else f"{wild.furthest:g}"
    return f"{value} in {schema.name_of(wild.place)!r}"


def wild_warning(schema: Schema, limited: list[Wild], quantity: Floats | None) -> tuple[str, ...]:
    """Name the wild values of the columns that got limits, and of the `quantity` to predict."""
    of_target = [] if quantity is None else wild_columns(quantity[:, None])
    named = [f"{wild.furthest:g} in the target" for wild in of_target]
    named += [_quoted(schema, wild) for wild in limited[:5]]
    text = f"Some values are far from all the rest: {', '.join(named)}. "
    text += "In a column they count as lying at its edge, as will any in new rows. " * bool(limited)
    text += "Mend any that is a mistake; if it marks a gap, empty the cell or pass it to --missing."
    return (text,) if named else ()
