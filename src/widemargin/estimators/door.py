"""What every estimator does on the way in and out: check its input, and pass on cautions.

scikit-learn's checks take longer than a small fit. Plain, finite arrays, which they would pass
unchanged, go round them; anything else gets their conversions and their messages.
"""

import warnings
from collections.abc import Iterable, Iterator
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
from widemargin.rows.matrix import Matrix, canonical
from widemargin.solvers.driver import Run
from widemargin.training.cautions import Caution

_FLOATS = (np.float64, np.float32)


def _is_plain(array: Any, ndim: int, kinds: str = "f") -> bool:
    if ndim == 2 and type(array) in (sp.csr_array, sp.csr_matrix):
        return array.ndim == 2 and _is_plain(array.data, 1)
    if type(array) is not np.ndarray or array.ndim != ndim or array.dtype.kind not in kinds:
        return False
    if array.dtype.kind != "f":
        return array.size > 0
    with np.errstate(all="ignore"):
        return array.size > 0 and bool(np.isfinite(array.sum()))


def checked_rows(estimator: Any, X: Any, *, fitting: bool) -> Matrix:
    """Return `X` as a `Matrix`, recording its width and column names or checking them."""
    has_names = hasattr(estimator, "feature_names_in_")
    if has_names and not fitting and hasattr(X, "iloc") and X.ndim == 2:
        are_same = X.columns.tolist() == estimator.feature_names_in_.tolist()
        if are_same and _is_plain(values := X.to_numpy(), 2):
            return canonical(values)
    if not has_names and _is_plain(X, 2) and (fitting or X.shape[1] == estimator.n_features_in_):
        if fitting:
            estimator.n_features_in_ = X.shape[1]
    else:
        X = validate_data(estimator, X, reset=fitting, accept_sparse="csr", dtype=_FLOATS)
    return canonical(X)


def _checked_column(estimator: Any, y: Any, n_rows: int, dtype: Any) -> Array:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if not _is_plain(y, 1, "fiub"):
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


def checked_labels(estimator: Any, y: Any, n_rows: int) -> tuple[Array, Indices]:
    """Return the sorted classes, and each row's number among them."""
    y = _checked_column(estimator, y, n_rows, None)
    if not (y.dtype.kind in "iub" or (y.dtype.kind == "f" and (y == np.rint(y)).all())):
        check_classification_targets(y)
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
