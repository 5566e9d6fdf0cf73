"""How columns of numbers are brought to one scale."""

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.rows.moments import Scaling


def standard_scaling(values: Floats, weights: Floats) -> Scaling:
    """Return each column's weighted mean and deviation, aside from NaN."""
    if not weights.all():
        values, weights = values[weights > 0], weights[weights > 0]
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    low, is_missing = np.nan_to_num(low), np.isnan(values)
    gaps = values - low
    gaps[is_missing] = 0
    totals = np.einsum("i,ij->j", weights, ~is_missing) if is_missing.any() else weights.sum()
    totals = np.maximum(totals, 1e-300)
    shift = np.einsum("i,ij->j", weights, gaps) / totals
    gaps -= shift
    gaps[is_missing] = 0
    deviation = np.sqrt(np.einsum("i,ij,ij->j", weights, gaps, gaps) / totals)
    return Scaling(low + shift, np.where((high > low) & (deviation > 0), deviation, 1.0))


def unit_range(values: Floats) -> Scaling:
    low = np.fmin(np.fmin.reduce(values, axis=0), 0)
    span = np.fmax.reduce(values, axis=0) - low
    return Scaling(low, np.where(span > 0, span, 1.0))
