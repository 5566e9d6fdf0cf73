"""Kernels whose values the user supplies."""

from dataclasses import dataclass
from typing import Any

from widemargin.native.arrays import Array, Indices
from widemargin.rows.matrix import are_finite, canonical, to_dense


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Indices | slice) -> Any:
    """Return some rows of a matrix or, for a kernel function, of any collection."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") or isinstance(rows, slice) else [X[i] for i in rows]


def check_square(matrix: Array) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"Precomputed matrix must be a square matrix, but X has shape {matrix.shape}. "
            "Pass the kernel between all pairs of training rows."
        )


@dataclass(frozen=True)
class Precomputed:
    """A row is its own kernel values, one for each training row."""

    def matrix(self, X: Array) -> Array:
        return X


@dataclass(frozen=True)
class UserFunction:
    """The kernel matrix is `function(rows, training_rows)`, for rows of any kind."""

    function: Any
    training_rows: Any

    def matrix(self, X: Any) -> Array:
        matrix = to_dense(canonical(self.function(X, self.training_rows)))
        wanted = count_rows(X), count_rows(self.training_rows)
        if matrix.shape != wanted:
            raise ValueError(
                f"The kernel function returned shape {matrix.shape}, not {wanted}. "
                "kernel(A, B) must give one row for each row of A and one column for each of B."
            )
        if not are_finite(matrix, 1):
            raise ValueError(
                "The kernel function returned NaN or infinity. Check X for missing values, "
                "and the function for overflow."
            )
        return matrix
