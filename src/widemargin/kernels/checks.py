"""Whether a similarity is a kernel: symmetric, with no negative eigenvalue."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.columns import as_numbers
from widemargin.kernels.given import UserFunction, count_rows, take_rows
from widemargin.kernels.numeric import BY_NAME
from widemargin.native.arrays import Array
from widemargin.native.blas import single_threaded_blas
from widemargin.native.parameters import POSITIVE_COUNT, Rule, check_parameters, one_of
from widemargin.rows.matrix import canonical, to_dense

# An entry may be off by this share of the largest, as one that was computed in float32 is.
_ROUNDING = 1e-6
KERNEL_RULE = one_of(*BY_NAME, "precomputed") | Rule(
    lambda value: callable(value) and not isinstance(value, type),
    "a kernel such as Gaussian(), or a function",
)
_RULES = {
    "kernel": KERNEL_RULE,
    "n_samples": POSITIVE_COUNT,
}


@dataclass(frozen=True)
class KernelCheck:
    """What `check_kernel` found. It is true if the sample's matrix is that of a kernel.

    Attributes:
        n_samples: The number of rows that were compared.
        asymmetry: The largest |K(x, z) - K(z, x)|.
        min_eigenvalue, max_eigenvalue: Those of the symmetric part of the matrix.
        symmetric, positive_semidefinite: The verdicts, which allow for rounding.
    """

    n_samples: int
    asymmetry: float
    min_eigenvalue: float
    max_eigenvalue: float
    symmetric: bool
    positive_semidefinite: bool

    def __bool__(self) -> bool:
        return self.symmetric and self.positive_semidefinite

    def __str__(self) -> str:
        symmetry = "symmetric"
        if not self.symmetric:
            symmetry = f"not symmetric (K(x, z) and K(z, x) differ by up to {self.asymmetry:.3g})"
        verdict = "positive semi-definite"
        if not self.positive_semidefinite:
            verdict = f"indefinite, not {verdict}"
        return (
            f"On {self.n_samples} rows, the kernel is {symmetry} and {verdict}: its eigenvalues "
            f"run from {self.min_eigenvalue:.3g} to {self.max_eigenvalue:.3g}."
        )


def _tolerance(matrix: Array) -> float:
    return _ROUNDING * math.sqrt(len(matrix)) * float(np.abs(matrix).max()) + 1e-300


def check_matrix(matrix: Array) -> KernelCheck:
    matrix, tolerance = np.asarray(matrix, np.float64), _tolerance(matrix)
    asymmetry = float(np.abs(matrix - matrix.T).max())
    with single_threaded_blas():
        least, greatest = np.linalg.eigvalsh(matrix / 2 + matrix.T / 2)[[0, -1]].tolist()
    verdicts = asymmetry <= tolerance, least >= -tolerance
    return KernelCheck(len(matrix), asymmetry, least, greatest, *verdicts)


def flaw_of(matrix: Array) -> str | None:
    """Say why this is no kernel's matrix, if it is not, in a tenth of `check_matrix`'s time."""
    tolerance, sample = _tolerance(matrix), f"On {len(matrix)} rows, the kernel is"
    if np.abs(matrix - matrix.T).max() > tolerance:
        return f"{sample} not symmetric."
    try:
        with single_threaded_blas():  # on a busy machine, its threads take a hundred times longer
            np.linalg.cholesky(matrix + tolerance * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return f"{sample} indefinite, not positive semi-definite."
    return None


def check_kernel(kernel: Any, X: Any, n_samples: int = 500, random_state: Any = 0) -> KernelCheck:
    """Test a similarity on up to `n_samples` random rows of `X`.

    `kernel` is whatever an estimator takes: a kernel, its name, a function of two collections of
    rows, or "precomputed", for which `X` is the square matrix. A pass is evidence, and not proof.
    """
    check_parameters("check_kernel", {"kernel": kernel, "n_samples": n_samples}, _RULES)
    n_rows = count_rows(X)
    if n_rows == 0:
        raise ValueError("X has no rows.")
    rows = np.sort(np.random.default_rng(random_state).permutation(n_rows)[:n_samples])
    if kernel == "precomputed":
        matrix = canonical(X)
        if matrix.shape != (n_rows, n_rows):
            raise ValueError(f"A precomputed kernel is square, but X has shape {matrix.shape}.")
        return check_matrix(as_numbers(to_dense(matrix[np.ix_(rows, rows)])))
    function = BY_NAME[kernel]() if isinstance(kernel, str) else kernel
    sample = take_rows(X.tocsr() if sp.issparse(X) else X, rows)
    return check_matrix(UserFunction(function, sample).matrix(sample))
