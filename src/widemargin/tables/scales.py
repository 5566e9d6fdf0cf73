"""How columns of numbers are brought to one scale."""

from collections.abc import Callable

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.rows.moments import Scaling

# Values so many deviations out are wild if they make the deviation so many times the others'.
_FAR, _WILD = 4, 10
# Further out than this, they would cost a kernel its precision.
_FURTHEST = 1e7


def _moments(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return each column's weighted mean and deviation, aside from NaN and from wild values.

    Those are a few far ones, such as a typing error or -9999, beside which the rest would look
    like a constant.
    """
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    low, is_missing = np.nan_to_num(low), np.isnan(values)
    gaps = values - low
    gaps[is_missing] = 0
    totals = np.einsum("i,ij->j", weights, ~is_missing) if is_missing.any() else weights.sum()
    totals = np.maximum(totals, 1e-300)
    shift = np.einsum("i,ij->j", weights, gaps) / totals
    gaps -= shift
    gaps[is_missing] = 0
    squares = np.einsum("i,ij,ij->j", weights, gaps, gaps)
    mean, deviation = low + shift, np.where(high > low, np.sqrt(squares / totals), 0)

    places = np.flatnonzero(np.fmax(high - mean, mean - low) > _FAR * deviation)
    far = gaps[:, places] * (abs(gaps[:, places]) > _FAR * deviation[places])
    is_swamped = weights @ np.square(far) > 0.9 * squares[places]
    for place, is_far in zip(places[is_swamped], far.T[is_swamped] != 0, strict=True):
        rest = np.where(is_far, np.nan, values[:, place])
        if np.ptp(np.nanquantile(rest, [0.25, 0.75])):  # among zeros, the far ones are the column
            (centre,), (spread,) = _moments(rest[:, None], weights)
            if _WILD * spread < deviation[place]:
                least = (high[place] - low[place]) / _FURTHEST
                mean[place], deviation[place] = centre, max(spread, least)
    return mean, deviation


def standard_scaling(values: Floats, weights: Floats) -> Scaling:
    rows = slice(None) if weights.all() else weights > 0
    mean, deviation = _moments(values[rows], weights[rows])
    return Scaling(mean, np.where(deviation > 0, deviation, 1.0))


def unit_range(values: Floats) -> Scaling:
    low = np.fmin(np.fmin.reduce(values, axis=0), 0)
    span = np.fmax.reduce(values, axis=0) - low
    return Scaling(low, np.where(span > 0, span, 1.0))


def wild_values(values: Floats, name_of: Callable[[int], str]) -> tuple[str, ...]:
    """Return a warning if some columns have wild values."""
    scaling = standard_scaling(values, np.ones(len(values)))
    ends = np.array([extreme.reduce(values, axis=0) for extreme in (np.fmin, np.fmax)])
    reach = abs(ends - scaling.mean) / scaling.deviation
    # No value that had its part in a deviation lies further out than the root of their number.
    places = np.flatnonzero(reach.max(axis=0) > np.sqrt(len(values)) + _FAR * _WILD).tolist()
    found = [f"{ends[reach[:, at].argmax(), at]:g} in {name_of(at)}" for at in places[:5]]
    text = (
        f"Some values are far from all the rest: {', '.join(found)}. Mend any that is a "
        "mistake; if it marks a gap, empty the cell or pass it to --missing."
    )
    return (text,) if found else ()
