"""Decimal text to and from float64 in compiled code, correctly rounded and blind to the locale.

Both ways multiply by a power of ten that is held as the sum of two floats. The product has about
104 good bits (Dekker 1971, "A Floating-Point Technique for Extending the Available Precision").
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from widemargin.native.arrays import Array
from widemargin.native.jit import inner

# The longest that `write_real` writes, as in -1.2345678901234567e-308.
LONGEST_REAL = 24

_ZERO, _POINT, _PLUS, _MINUS, _E = b"0.+-e"
_LOWER_CASE = 32
_MOST_POWER = 345
_PRODUCT_ERROR = 2.0**-100
_TENS = 10 ** np.arange(19)


def _power_of_ten(power: int) -> tuple[float, float, float]:
    """Return `high, low, shift` with 10**power = (high + low) * shift, all far from overflow."""
    bits = 0 if abs(power) < 200 else 600 if power > 0 else -600
    top, bottom = 10 ** max(power, 0) << max(-bits, 0), 10 ** max(-power, 0) << max(bits, 0)
    high_top, high_bottom = (top / bottom).as_integer_ratio()
    return top / bottom, (top * high_bottom - high_top * bottom) / (bottom * high_bottom), 2.0**bits


_POWERS = np.array([_power_of_ten(power) for power in range(-_MOST_POWER, _MOST_POWER + 1)])


@intrinsic
def _product_error(_: Any, left: Any, right: Any) -> Any:
    """Return what rounding takes from `left * right`."""

    def generate(context: Any, builder: Any, signature: Any, factors: Any) -> Any:
        return builder.fma(*factors, builder.fneg(builder.fmul(*factors)))

    return types.float64(types.float64, types.float64), generate


@inner
def _times_power(value: float, power: int) -> tuple[float, float]:
    """Return `value * 10**power`, without the power's shift, as the sum of two floats."""
    high, low = _POWERS[power + _MOST_POWER, 0], _POWERS[power + _MOST_POWER, 1]
    return value * high, _product_error(value, high) + value * low


@inner
def byte_at(text: Array, at: int) -> Any:
    return np.int64(text[np.uint64(at)])


@inner
def is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _ZERO + 9


@inner
def _nearest_float(digits: int, power: int, is_cut: bool) -> float:
    if abs(power) > _MOST_POWER:
        return np.nan
    head = float(digits)
    high, low = _times_power(head, power)
    low += (digits - int(head)) * _POWERS[power + _MOST_POWER, 0]
    doubt = high * (1e-17 if is_cut else _PRODUCT_ERROR)
    value = (high + low) * _POWERS[power + _MOST_POWER, 2]
    is_sure = high + (low - doubt) == high + (low + doubt) and 1e-307 < value < np.inf
    return value if is_sure else np.nan


@inner
def read_real(text: Array, start: int) -> tuple[float, int]:
    """Return the number at `start` and where it stops, which is `start` if there is none.

    The number is NaN in the rare case that it needs more care: near a tie or float64's limits.
    `text` must end in a byte that no number has.
    """
    sign = byte_at(text, start)
    at = first = start + (sign == _MINUS) + (sign == _PLUS)
    digits, power, is_cut = 0, 0, False
    while is_digit(byte_at(text, at)):
        if digits < 10**17:
            digits = 10 * digits + byte_at(text, at) - _ZERO
        else:
            power, is_cut = power + 1, True
        at += 1
    if byte_at(text, at) == _POINT:
        at, first = at + 1, first + 1
        while is_digit(byte_at(text, at)):
            if digits < 10**17:
                digits, power = 10 * digits + byte_at(text, at) - _ZERO, power - 1
            else:
                is_cut = True
            at += 1
    if at == first:
        return 0.0, start
    if byte_at(text, at) | _LOWER_CASE == _E:
        exponent_sign, exponent = byte_at(text, at + 1), 0
        at = first = at + 1 + (exponent_sign == _MINUS) + (exponent_sign == _PLUS)
        while is_digit(byte_at(text, at)):
            exponent = min(10 * exponent + byte_at(text, at) - _ZERO, 10**12)
            at += 1
        if at == first:
            return 0.0, start
        power += -exponent if exponent_sign == _MINUS else exponent
    if power == 0 or digits == 0:
        value = float(digits) if not is_cut else _nearest_float(digits, power, is_cut)
    elif digits < 2**53 and -22 <= power < 0:
        # Both are exact as floats, so their quotient is rounded once (Clinger 1990).
        value = digits / _POWERS[_MOST_POWER - power, 0]
    else:
        value = _nearest_float(digits, power, is_cut)
    return (-value if sign == _MINUS else value), at


@inner
def _write_digits(text: Array, at: int, number: int, count: int) -> int:
    rest = np.uint64(number)
    for place in range(at + count - 1, at - 1, -1):
        text[np.uint64(place)] = np.uint64(_ZERO) + rest % np.uint64(10)
        rest //= np.uint64(10)
    return at + count


@inner
def write_whole(text: Array, at: int, number: int) -> int:
    """Write a number from 0 to 10**18 - 1, and return where it stops."""
    count = 1
    while number >= _TENS[count]:
        count += 1
    return _write_digits(text, at, number, count)


@inner
def _nearest_whole(value: float, power: int) -> int:
    """Round `value * 10**power`, with ties to even."""
    high, low = _times_power(value * _POWERS[power + _MOST_POWER, 2], power)
    whole = int(high)
    carry = int(np.floor((high - whole) + low))
    beyond_half = ((high - whole) - (carry + 0.5)) + low
    whole += carry
    if abs(beyond_half) <= high * _PRODUCT_ERROR:
        return whole + (whole & 1)
    return whole + (beyond_half > 0)


@inner
def write_real(text: Array, at: int, value: float, precision: int) -> int:
    """Write a finite number as C's "%.*g" does, to at most 17 digits; return where it stops."""
    text[at] = _MINUS
    at += math.copysign(1.0, value) < 0
    value = abs(value)
    if value < _TENS[precision] and value == np.floor(value):
        return write_whole(text, at, int(value))
    # This is the decimal exponent, or one less.
    exponent = int(np.floor((math.frexp(value)[1] - 1) * math.log10(2)))
    digits = _nearest_whole(value, precision - 1 - exponent)
    while digits >= _TENS[precision]:
        exponent += 1
        digits = _nearest_whole(value, precision - 1 - exponent)
    is_plain = -4 <= exponent < precision
    n_places = precision - 1 - (exponent if is_plain else 0)
    n_before = max(1, precision - n_places)
    # The digits go one place on, and those before the point come back.
    stop = _write_digits(text, at + 1, digits, n_before + n_places)
    for place in range(at, at + n_before):
        text[place] = text[place + 1]
    text[at + n_before] = _POINT
    while text[stop - 1] == _ZERO:
        stop -= 1
    stop -= text[stop - 1] == _POINT
    if is_plain:
        return stop
    text[stop], text[stop + 1] = _E, _MINUS if exponent < 0 else _PLUS
    return _write_digits(text, stop + 2, abs(exponent), 2 + (abs(exponent) > 99))
