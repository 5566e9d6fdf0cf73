"""What a loss needs to work on a register of rows at a time.

Sums that are taken lane by lane have one order, wherever the arrays lie in memory.
"""

import math
from typing import Any

from widemargin.native import simd
from widemargin.native.arrays import Floats
from widemargin.native.jit import inner

Lanes = Any  # a `simd.Vector`

_LOG2_E = 1 / math.log(2)


@inner
def load(array: Floats, first: int) -> Lanes:
    """Read one register, with zeros past the array's end."""
    if first + simd.lanes(array) <= len(array):
        return simd.load(array, first, 1)
    values = simd.filled(array, 0, 1)
    for i in range(first, len(array)):
        values = simd.where(simd.lane_numbers(array) == i - first, array[i], values)
    return values


@inner
def store(array: Floats, first: int, values: Lanes) -> None:
    """Write as much of a register as the array has room for."""
    if first + simd.lanes(array) <= len(array):
        simd.store(array, first, values)
        return
    for i in range(first, len(array)):
        array[i] = simd.lane_sum(simd.where(simd.lane_numbers(array) == i - first, values, 0))


@inner
def size_of(x: Lanes) -> Lanes:
    return simd.maximum(0 - x, x)


@inner
def exp_of_negative(x: Lanes) -> Lanes:
    return simd.exp2_of_negative(x * _LOG2_E)


@inner
def log1p_of_share(x: Lanes) -> Lanes:
    """Return log(1 + x) for x from 0 to 1, as 2 * atanh(z) + log(2) or as 2 * atanh(z) alone."""
    is_large = x > math.sqrt(2) - 1
    z = simd.where(is_large, x - 1, x) / simd.where(is_large, x + 3, x + 2)
    square = z * z
    series = square * (2 / 19) + 2 / 17
    for power in range(15, 0, -2):
        series = series * square + 2 / power
    return simd.where(is_large, series * z + math.log(2), series * z)
