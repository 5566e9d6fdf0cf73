"""The rows that an estimator with a `kernel` takes, which depend on that kernel."""

from typing import Any

import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from widemargin.estimators.door import checked_rows
from widemargin.kernels.base import Kernel
from widemargin.kernels.columns import as_table
from widemargin.kernels.given import Precomputed, UserFunction, count_rows
from widemargin.kernels.numeric import BY_NAME


def refuses_negatives(kernel: Any) -> bool:
    """For scikit-learn's tags, which are asked for before the parameter is checked."""
    if isinstance(kernel, str) and kernel in BY_NAME:
        kernel = BY_NAME[kernel]()
    return isinstance(kernel, Kernel) and kernel.needs_histograms


def checked_kernel_rows(estimator: Any, X: Any, *, fitting: bool) -> Any:
    """Return a `Matrix`; for a kernel of text, a table of objects; for a function, `X` itself."""
    # The parameter may have been set anew since the fit.
    kernel = estimator.kernel if fitting else estimator._expansion.kernel
    if isinstance(kernel, Kernel):
        if not kernel.reads_text:
            return checked_rows(estimator, kernel.without_clutter(X), fitting=fitting)
        table = as_table(X)
        is_frame = hasattr(X, "columns")
        validate_data(estimator, X if is_frame else table, reset=fitting, skip_check_array=True)
        return table
    if callable(kernel) or isinstance(kernel, UserFunction):
        if count_rows(X) == 0:
            raise ValueError("X has no rows.")
        return X.tocsr() if sp.issparse(X) else X
    if sp.issparse(X) and (kernel == "precomputed" or isinstance(kernel, Precomputed)):
        raise TypeError("Sparse precomputed kernels are not supported; pass X.toarray().")
    return checked_rows(estimator, X, fitting=fitting)
