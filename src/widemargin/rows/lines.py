"""Products with the *lines* of a matrix: its rows or its columns, whichever it stores together."""

import numpy as np

from widemargin.native import simd
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import inner, inner_sum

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
def prefetch_line(lines: Lines, i: int, width: int) -> None:
    """Start to fetch a line that is visited out of order. The processor foresees a long one."""
    values, indptr, indices = lines
    start, stop = (indptr[i], indptr[i + 1]) if len(indptr) else (i * width, (i + 1) * width)
    for k in range(start, min(stop, start + 128) + 8, 16):
        simd.prefetch(values, k)
        simd.prefetch(values, k + 8)
        if len(indptr):
            simd.prefetch(indices, k)
