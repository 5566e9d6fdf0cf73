"""What every estimator does on the way in and out: check its input, and pass on cautions.

scikit-learn's checks take longer than a small fit. Plain, finite arrays, which they would pass
unchanged, go round them; anything else gets their conversions and their messages.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.matrix import Matrix, are_finite, canonical, canonical_as_stored
from widemargin.solvers.driver import Run
from widemargin.training.cautions import Caution

_FLOATS = (np.float64, np.float32)


def _is_plain(X: Any) -> bool:
    is_stored = type(X) is np.ndarray or (sp.issparse(X) and X.format in ("csr", "csc"))
    return is_stored and X.ndim == 2 and X.dtype in _FLOATS and math.prod(X.shape) > 0


def _plain_rows(estimator: Any, X: Any, fitting: bool) -> Any:
    """Return `X` or its values, if scikit-learn could find no fault but NaN; or else None."""
    if hasattr(estimator, "feature_names_in_"):
        is_frame = not fitting and hasattr(X, "iloc") and X.ndim == 2
        if not (is_frame and X.columns.tolist() == estimator.feature_names_in_.tolist()):
            return None
        X = X.to_numpy()
    is_known = _is_plain(X) and (fitting or X.shape[1] == getattr(estimator, "n_features_in_", 0))
    return X if is_known else None


def checked_matrix(
    estimator: Any, X: Any, *, fitting: bool, form: Callable[[Any], Any] = canonical_as_stored
) -> Any:
    """Return `X` in that form; record or check its width and names. The estimator may be None."""
    if (plain := _plain_rows(estimator, X, fitting)) is not None:
        plain = form(plain)
        if are_finite(plain, getattr(estimator, "n_jobs", None)):
            if fitting and estimator is not None:
                estimator.n_features_in_ = plain.shape[1]
            return plain
    options = {"accept_sparse": ["csr", "csc"], "dtype": _FLOATS}
    if estimator is None:
        return form(check_array(X, input_name="X", **options))
    return form(validate_data(estimator, X, reset=fitting, **options))


def checked_rows(estimator: Any, X: Any, *, fitting: bool) -> Matrix:
    return checked_matrix(estimator, X, fitting=fitting, form=canonical)


def _checked_column(estimator: Any, y: Any, n_rows: int, dtype: Any) -> Array:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "fiub" and len(y) > 0
    if not (is_plain and np.isfinite(y).all()):
        y = column_or_1d(y, warn=True)
        y = check_array(y, ensure_2d=False, dtype=dtype, input_name="y", estimator=estimator)
    if len(y) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows, "
            f"but y has {len(y)}."
        )
    return y


def checked_values(estimator: Any, y: Any, n_rows: int) -> Floats:
    return _checked_column(estimator, y, n_rows, np.float64).astype(np.float64, copy=False)


def checked_targets(estimator: Any, y: Any, n_rows: int) -> Floats:
    """Return one target, or a column for each of several."""
    if y is not None and type(y) is not np.ndarray:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=estimator)
    if y is None or y.ndim < 2:
        return checked_values(estimator, y, n_rows)
    y = check_array(y, dtype=np.float64, input_name="y", estimator=estimator)
    checked_values(estimator, y[:, 0], n_rows)
    return y


def checked_labels(estimator: Any, y: Any, n_rows: int) -> tuple[Array, Indices]:
    """Return the sorted classes, and each row's number among them."""
    y = _checked_column(estimator, y, n_rows, None)
    if not (y.dtype.kind in "iub" or (y.dtype.kind == "f" and (y == np.rint(y)).all())):
        check_classification_targets(y)
    if y.dtype.kind in "fiub":  # two classes need no sorting
        classes = np.array([y.min(), y.max()])
        is_second = y == classes[1]
        if (is_second != (y == classes[0])).all():
            return classes, is_second.astype(np.int64)
    classes = np.unique(y)
    return classes, classes.searchsorted(y)


@contextmanager
def restored_on_failure(estimator: Any) -> Iterator[None]:
    """Leave the earlier model whole if a fit fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def run_of(estimator: Any) -> Run:
    return Run(estimator.n_jobs, estimator.max_time, bool(estimator.verbose))


def warn_of(cautions: Iterable[Caution]) -> None:
    """Warn at the user's line that called into the package."""
    for caution in cautions:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
        n_ours = len(list(takewhile(lambda name: name.startswith("widemargin."), modules)))
        category = ConvergenceWarning if caution.kind == "convergence" else UserWarning
        warnings.warn(caution.message, category, stacklevel=n_ours + 1)


def like(template: Matrix, array: Array) -> Any:
    """Return `array`, in the template's sparse class if that is sparse."""
    return type(template)(array) if sp.issparse(template) else array
