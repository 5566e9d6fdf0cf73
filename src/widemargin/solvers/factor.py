"""A Cholesky factor that gains and loses one variable at a time.

`factor[:size, :size]` is upper triangular, and its Gram matrix is the matrix that it stands for.
A variable with a pivot of zero takes no part, and is solved as zero.
"""

import math

from widemargin.native.arrays import Floats
from widemargin.native.jit import compiled, inner, inner_sum
from widemargin.rows.lines import add_multiple, dot


@inner
def _solve_lower(factor: Floats, vector: Floats) -> None:
    """Divide `vector`, in place, by the transpose of the factor of its size."""
    size = len(vector)
    for i in range(size):
        vector[i] = vector[i] / factor[i, i] if factor[i, i] > 0 else 0.0
        add_multiple(-vector[i], factor[i][i + 1 : size], vector[i + 1 :])


@inner
def solve(factor: Floats, vector: Floats) -> None:
    """Divide `vector`, in place, by the matrix."""
    size = len(vector)
    _solve_lower(factor, vector)
    for i in range(size - 1, -1, -1):
        rest = vector[i] - dot(factor[i][i + 1 : size], vector[i + 1 :])
        vector[i] = rest / factor[i, i] if factor[i, i] > 0 else 0.0


@compiled
def solve_in_place(factor: Floats, vector: Floats) -> None:
    """`solve`, for Python to call; LAPACK takes several times as long over one vector."""
    solve(factor, vector)


@inner
def append(factor: Floats, products: Floats, square: float) -> float:
    """Add a variable, given its `products` with the others, which are overwritten.

    Returns the part of its `square` that the others do not explain. Unless that is positive, the
    caller must leave the variable out.
    """
    size = len(products)
    _solve_lower(factor, products)
    for i in range(size):
        factor[i, size] = products[i]
    unexplained = square - dot(products, products)
    factor[size, size] = math.sqrt(abs(unexplained))
    return unexplained


@inner_sum
def rotate(upper: Floats, lower: Floats) -> None:
    """Turn two rows so that the lower starts with zero: a Givens rotation."""
    length = math.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
    cosine, sine = upper[0] / length, lower[0] / length
    for j in range(len(upper)):
        a, b = upper[j], lower[j]
        upper[j], lower[j] = cosine * a + sine * b, cosine * b - sine * a


@inner
def delete(factor: Floats, size: int, position: int) -> None:
    """Close the gap that a variable leaves, and restore the triangle."""
    for i in range(size):
        row = factor[i][max(position, i - 1) : size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(position, size - 1):
        rotate(factor[i][i : size - 1], factor[i + 1][i : size - 1])
