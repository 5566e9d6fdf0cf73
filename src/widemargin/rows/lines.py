"""Products with the *lines* of a matrix: its rows or its columns, whichever it stores together."""

import numpy as np

from widemargin.native import simd
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled, inner, inner_sum
from widemargin.rows.matrix import share

# As `flat_parts` gives them. A dense line is as long as the vector that it meets.
Lines = tuple[Array, Indices, Array]


@inner_sum
def dot(first: Array, second: Array) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@inner_sum
def add_multiple(factor: float, source: Array, target: Array) -> None:
    for j in range(len(source)):
        target[j] += factor * source[j]


@inner
def line_dot(lines: Lines, i: int, vector: Floats) -> float:
    values, indptr, indices = lines
    if len(indptr) == 0:
        return dot(values[i * len(vector) : (i + 1) * len(vector)], vector)
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    k, stop = np.uint64(indptr[i]), np.uint64(indptr[i + 1])
    a = b = c = d = 0.0  # several sums hide the latency of addition
    while k + three < stop:
        a += values[k] * vector[indices[k]]
        b += values[k + one] * vector[indices[k + one]]
        c += values[k + two] * vector[indices[k + two]]
        d += values[k + three] * vector[indices[k + three]]
        k += four
    while k < stop:
        a += values[k] * vector[indices[k]]
        k += one
    return (a + b) + (c + d)


@inner
def add_line(lines: Lines, i: int, factor: float, vector: Floats) -> None:
    values, indptr, indices = lines
    if len(indptr) == 0:
        add_multiple(factor, values[i * len(vector) : (i + 1) * len(vector)], vector)
    else:
        for k in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            vector[indices[k]] += factor * values[k]


@inner
def prefetch_line(lines: Lines, i: int) -> None:
    """Start to fetch a sparse line that is visited out of order."""
    values, indptr, indices = lines
    if len(indptr):
        for k in range(indptr[i], min(indptr[i + 1], indptr[i] + 128), 16):
            simd.prefetch(indices, k)
            simd.prefetch(values, k)
            simd.prefetch(values, k + 8)


@compiled
def line_squares(lines: Lines, width: int, squares: Floats) -> None:
    values, indptr, _ = lines
    for i in range(len(squares)):
        row = values[indptr[i] : indptr[i + 1]] if len(indptr) else values[i * width :][:width]
        squares[i] = dot(row, row)


@compiled
def dot_lines(lines: Lines, vector: Floats, dots: Floats, part: int, n_parts: int) -> None:
    start, stop = share(len(dots), part, n_parts)
    for i in range(start, stop):
        dots[i] = line_dot(lines, i, vector)


@compiled
def sum_lines(lines: Lines, factors: Floats, total: Floats, part: int, n_parts: int) -> None:
    """Set `total` to the sum of one share of the lines, each times its factor."""
    total[:] = 0.0
    start, stop = share(len(factors), part, n_parts)
    for i in range(start, stop):
        if factors[i] != 0:
            add_line(lines, i, factors[i], total)


@compiled
def weighted_squares(
    lines: Lines, are_rows: bool, shift: Floats, weights: Floats, squares: Floats
) -> None:
    """Add to `squares` each column's weighted sum of squares; only dense values are shifted."""
    values, indptr, indices = lines
    n_rows, n_columns = len(weights), len(shift)
    for line in range(n_rows if are_rows else n_columns):
        if are_rows and weights[line] == 0:
            continue
        if len(indptr) > 0:
            for k in range(indptr[line], indptr[line + 1]):
                i, j = (line, np.int64(indices[k])) if are_rows else (np.int64(indices[k]), line)
                squares[j] += weights[i] * values[k] * values[k]
        elif are_rows:
            row, weight = values[line * n_columns :], weights[line]
            for j in range(n_columns):
                squares[j] += weight * (row[j] - shift[j]) ** 2
        else:
            column = values[line * n_rows :]
            for i in range(n_rows):
                squares[line] += weights[i] * (column[i] - shift[line]) ** 2
