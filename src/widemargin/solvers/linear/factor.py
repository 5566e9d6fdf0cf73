"""A Cholesky factor that gains and loses one variable at a time.

`factor[:size, :size]` is upper triangular, and its Gram matrix is the matrix that it stands for.
"""

import math

from widemargin.native.arrays import Floats
from widemargin.native.jit import compiled, inner, inner_sum
from widemargin.rows.lines import add_multiple, dot


@inner
def solve_lower(factor: Floats, vector: Floats) -> None:
    """Divide `vector`, in place, by the transpose of the factor of its size."""
    size = len(vector)
    for i in range(size):
        vector[i] /= factor[i, i]
        add_multiple(-vector[i], factor[i][i + 1 : size], vector[i + 1 :])


@inner
def solve_upper(factor: Floats, vector: Floats) -> None:
    size = len(vector)
    for i in range(size - 1, -1, -1):
        vector[i] = (vector[i] - dot(factor[i][i + 1 : size], vector[i + 1 :])) / factor[i, i]


@compiled
def solve_in_place(factor: Floats, vector: Floats) -> None:
    """Divide `vector` by the matrix; LAPACK takes several times as long over one vector."""
    solve_lower(factor, vector)
    solve_upper(factor, vector)


@inner
def append(factor: Floats, products: Floats, square: float) -> float:
    """Add a variable, given its `products` with the others, which are overwritten.

    Returns the part of its `square` that the others do not explain. Unless that is positive, the
    caller must leave the variable out.
    """
    size = len(products)
    solve_lower(factor, products)
    for i in range(size):
        factor[i, size] = products[i]
    unexplained = square - dot(products, products)
    factor[size, size] = math.sqrt(abs(unexplained))
    return unexplained


@inner_sum
def _rotate(cosine: float, sine: float, upper: Floats, lower: Floats) -> None:
    for j in range(len(upper)):
        a, b = upper[j], lower[j]
        upper[j], lower[j] = cosine * a + sine * b, cosine * b - sine * a


@inner
def delete(factor: Floats, size: int, position: int) -> None:
    """Close the gap that a variable leaves, and restore the triangle by Givens rotations."""
    for i in range(size):
        row = factor[i][max(position, i - 1) : size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(position, size - 1):
        length = math.sqrt(factor[i, i] ** 2 + factor[i + 1, i] ** 2)
        cosine, sine = factor[i, i] / length, factor[i + 1, i] / length
        _rotate(cosine, sine, factor[i][i : size - 1], factor[i + 1][i : size - 1])
