"""Compiled passes over all the lines of a matrix. Dense lines are taken four at a time."""

from typing import Any

import numpy as np

from widemargin.native import simd
from widemargin.native.arrays import Array, Floats
from widemargin.native.jit import compiled, inner, inner_sum
from widemargin.rows.lines import Lines, add_line, line_dot
from widemargin.rows.matrix import share

Four = tuple[float, float, float, float]
FourLines = tuple[Array, Array, Array, Array]

_LISTED_LINES = 256


@inner_sum
def _four_dots(four: FourLines, vector: Floats) -> Four:
    first, second, third, fourth = four
    a = b = c = d = 0.0
    for j in range(len(vector)):
        a += first[j] * vector[j]
        b += second[j] * vector[j]
        c += third[j] * vector[j]
        d += fourth[j] * vector[j]
    return a, b, c, d


@inner
def _add_four(four: FourLines, factors: Four, total: Floats) -> None:
    (first, second, third, fourth), (a, b, c, d) = four, factors
    for j in range(len(total)):
        total[j] += (a * first[j] + b * second[j]) + (c * third[j] + d * fourth[j])


@inner
def _four_lines(values: Array, width: int, i: int, j: int, k: int, m: int) -> FourLines:
    """Only for other `inner` functions: these views count no references."""
    first, second = values[np.uint64(i * width) :], values[np.uint64(j * width) :]
    return first, second, values[np.uint64(k * width) :], values[np.uint64(m * width) :]


@inner
def _dot_lines(
    lines: Lines, vector: Floats, offset: float, dots: Floats, span: tuple[int, int]
) -> None:
    start, stop = 4 * span[0], min(4 * span[1], len(dots))
    while len(lines[1]) == 0 and start + 4 <= stop:
        four = _four_lines(lines[0], len(vector), start, start + 1, start + 2, start + 3)
        a, b, c, d = _four_dots(four, vector)
        simd.store_four(dots, start, (a + offset, b + offset, c + offset, d + offset))
        start += 4
    for i in range(start, stop):
        dots[i] = line_dot(lines, i, vector) + offset


@compiled
def dot_lines(
    lines: Lines, vector: Floats, offset: float, dots: Floats, part: int, n_parts: int
) -> None:
    """Fill one share of `dots` with the lines' products with `vector`, plus `offset`."""
    # Shares are whole fours, so that a line's rounding does not depend on their number.
    _dot_lines(lines, vector, offset, dots, share((len(dots) + 3) // 4, part, n_parts))


@inner
def _add_listed(
    lines: Lines, listed: Array, factors: Floats, along: Floats, offset: float, total: Floats
) -> float:
    first, factor_sum = 0, 0.0
    while len(lines[1]) == 0 and first + 4 <= len(listed):
        some = listed[np.uint64(first) :]
        four = _four_lines(lines[0], len(total), some[0], some[1], some[2], some[3])
        a, b, c, d = factors[some[0]], factors[some[1]], factors[some[2]], factors[some[3]]
        if len(along):
            p, q, r, s = _four_dots(four, along)
            a, b, c, d = a * (p + offset), b * (q + offset), c * (r + offset), d * (s + offset)
        _add_four(four, (a, b, c, d), total)
        first, factor_sum = first + 4, factor_sum + ((a + b) + (c + d))
    for k in range(first, len(listed)):
        i: Any = np.int64(listed[k])
        factor = factors[i] * (line_dot(lines, i, along) + offset if len(along) else 1.0)
        add_line(lines, i, factor, total)
        factor_sum += factor
    return factor_sum


@inner
def _list_nonzero(values: Floats, start: int, stop: int, listed: Array) -> int:
    count = 0
    for i in range(np.uint64(start), np.uint64(stop)):  # without a branch to mispredict
        listed[np.uint64(count)] = i
        count += values[i] != 0
    return count


@compiled
def sum_lines(
    lines: Lines,
    factors: Floats,
    along: Floats,
    offset: float,
    total: Floats,
    part: int,
    n_parts: int,
) -> None:
    """Set `total` to the sum of one share of the lines times their factors; and, last, of those.

    Unless `along` is empty, each factor is first multiplied by `line @ along + offset`.
    """
    total[:] = 0.0
    (start, stop), listed = share(len(factors), part, n_parts), np.empty(_LISTED_LINES, np.uint32)
    for first in range(start, stop, _LISTED_LINES):
        count = _list_nonzero(factors, first, min(first + _LISTED_LINES, stop), listed)
        total[-1] += _add_listed(lines, listed[:count], factors, along, offset, total[:-1])


@inner_sum
def _square_sum(line: Array, centres: Floats, centre: float, factors: Floats) -> float:
    total = 0.0
    for j in range(len(factors)):
        total += factors[j] * (line[j] - centre - (centres[j] if len(centres) else 0.0)) ** 2
    return total


@inner_sum
def _sparse_square_sum(values: Array, indices: Array, factors: Floats) -> float:
    total = 0.0
    for k in range(len(values)):
        total += factors[indices[k]] * values[k] * values[k]
    return total


@inner
def _add_squares(line: Array, centres: Floats, centre: float, factor: float, sums: Floats) -> None:
    for j in range(len(sums)):
        sums[j] += factor * (line[j] - centre - (centres[j] if len(centres) else 0.0)) ** 2


@inner
def _sum_squares(
    lines: Lines,
    are_rows: bool,
    shift: Floats,
    factors: Floats,
    by_line: bool,
    sums: Floats,
    span: tuple[int, int],
) -> None:
    (values, indptr, indices), width = lines, len(factors if by_line else sums)
    for i in range(span[0], span[1]):
        if not by_line and factors[i] == 0:
            continue
        if len(indptr) == 0:
            line, centres = values[i * width :], shift[: width * are_rows]
            if by_line:
                sums[i] = _square_sum(line, centres, 0.0 if are_rows else shift[i], factors)
            else:
                _add_squares(line, centres, 0.0 if are_rows else shift[i], factors[i], sums)
        elif by_line:
            sums[i] = _sparse_square_sum(
                values[indptr[i] : indptr[i + 1]], indices[indptr[i] :], factors
            )
        else:
            for k in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                sums[indices[k]] += factors[i] * values[k] * values[k]


@compiled
def sum_squares(
    lines: Lines,
    are_rows: bool,
    shift: Floats,
    factors: Floats,
    by_line: bool,
    sums: Floats,
    part: int,
    n_parts: int,
) -> None:
    """Add up the squared values times `factors`, for each line or for each place along the lines.

    Only dense values are shifted.
    """
    span = share(len(sums if by_line else factors), part, n_parts)
    _sum_squares(lines, are_rows, shift, factors, by_line, sums, span)
