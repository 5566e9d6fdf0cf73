"""The linear estimators' input checks, which leave data stored by rows or by columns as it is."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_array, validate_data

from widemargin.estimators.door import checked_values
from widemargin.native.arrays import Floats
from widemargin.rows.matrix import are_finite, canonical_as_stored

_FLOATS = (np.float64, np.float32)


def _is_plain(X: Any) -> bool:
    is_stored = type(X) is np.ndarray or (sp.issparse(X) and X.format in ("csr", "csc"))
    return is_stored and X.ndim == 2 and X.dtype in _FLOATS and math.prod(X.shape) > 0


def checked_matrix(estimator: Any, X: Any, *, fitting: bool) -> Any:
    """Return `X` as a `Matrix` or the transpose of one; record or check its width and names.

    The estimator may be None.
    """
    if _is_plain(X) and not hasattr(estimator, "feature_names_in_"):
        stored = canonical_as_stored(X)
        is_known = fitting or X.shape[1] == getattr(estimator, "n_features_in_", None)
        if is_known and are_finite(stored, getattr(estimator, "n_jobs", None)):
            if fitting and estimator is not None:
                estimator.n_features_in_ = X.shape[1]
            return stored
    options = {"accept_sparse": ["csr", "csc"], "dtype": _FLOATS}
    if estimator is None:
        return canonical_as_stored(check_array(X, input_name="X", **options))
    return canonical_as_stored(validate_data(estimator, X, reset=fitting, **options))


def checked_targets(estimator: Any, y: Any, n_rows: int) -> Floats:
    """Return one target, or a column for each of several."""
    if y is not None and type(y) is not np.ndarray:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=estimator)
    if y is None or y.ndim < 2:
        return checked_values(estimator, y, n_rows)
    y = check_array(y, dtype=np.float64, input_name="y", estimator=estimator)
    checked_values(estimator, y[:, 0], n_rows)
    return y
