"""Dask collections and large memory maps at an estimator's door."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from widemargin.native.memory import usable_bytes
from widemargin.shards.arrays import is_lazy, is_sharded, shards_of
from widemargin.shards.chunks import Kind
from widemargin.shards.rows import ShardedRows

Method = TypeVar("Method", bound=Callable[..., Any])

# An exact kernel SVM of more rows than this takes hours.
MOST_KERNEL_ROWS = 500_000


def _stand_in(X: Any) -> Any:
    """Return something small with the width and the column names of `X`."""
    width = X.shape[1] if X.ndim == 2 else 0
    if not width > 0:
        raise ValueError(
            "X must be a table, with rows and a known number of columns. For one column, use "
            "X.reshape(-1, 1) or X.to_frame(); for unknown chunks, X.compute_chunk_sizes()."
        )
    return X._meta if hasattr(X, "columns") else np.empty((0, width))


def checked_shards(
    estimator: Any, X: Any, y: Any, sample_weight: Any, kind: Kind, n_jobs: int | None
) -> ShardedRows:
    """Survey the rows, and record their width, names and classes. The estimator may be None."""
    stand_in = _stand_in(X)
    if kind is not None and y is None:
        raise ValueError("This fit requires y to be passed, but the target y is None.")
    takes_several = estimator is not None and estimator.__sklearn_tags__().target_tags.multi_output
    shape = (0,) if kind is None else _shape(y)
    is_flat = len(shape) == 1 or shape[1:] == (1,)
    if not (is_flat or (len(shape) == 2 and takes_several and kind == "values")):
        raise ValueError(f"y should be a 1d array, with one target, but it has {shape[1:]} a row.")
    if len(_shape(sample_weight)) > 1:
        raise ValueError("sample_weight must hold one weight for each row.")
    rows = ShardedRows.of(shards_of(X, y if kind else None, sample_weight, kind, n_jobs))
    if estimator is not None:
        validate_data(estimator, stand_in, skip_check_array=True)
    if (classes := rows.survey.classes) is not None:
        check_classification_targets(classes[:20] if classes.dtype == object else classes.repeat(3))
        if estimator is not None:
            estimator.classes_ = classes
    return rows


def _shape(values: Any) -> tuple[Any, ...]:
    return values.shape if is_lazy(values) else np.shape(values)


def gathered(estimator: Any, X: Any, is_kernel_machine: bool = False) -> Any:
    """Bring sharded rows into memory for a fit that needs them there, unless they are too many."""
    if not (is_lazy(X) or is_sharded(X)):
        return X
    if is_lazy(X):
        from widemargin.shards.dask_arrays import size_of

        n_rows, n_bytes = size_of(X)
    else:
        n_rows, n_bytes = len(X), 8 * X.size
    name, size = type(estimator).__name__, f"{n_rows:,} rows ({n_bytes / 1e9:.3g} GB)"
    is_too_large = is_lazy(X) and n_bytes > usable_bytes() / 3
    if is_kernel_machine and (is_too_large or n_rows > MOST_KERNEL_ROWS):
        raise ValueError(
            f"X has {size}, which is too large for {name}: an exact kernel SVM needs them all in "
            "memory, and its time grows with their square. Use LandmarkClassifier or "
            "LandmarkRegressor, which take the same kernels and work chunk by chunk."
        )
    if is_too_large:
        raise ValueError(
            f"X has {size}, which is too large for {name}, as it works in memory. Tune on a "
            "sample, and then fit a linear or landmark estimator, which works by chunks."
        )
    if not is_lazy(X):
        return X
    from widemargin.shards.chunks import plain_chunk

    return plain_chunk(X.compute())


def chunkwise(method: Method) -> Method:
    """Make a method that takes rows give a lazy Dask array for a Dask collection."""

    @functools.wraps(method)
    def wrapper(self: Any, X: Any) -> Any:
        if not is_lazy(X):
            return method(self, X)
        from widemargin.shards.dask_arrays import mapped_lazily

        return mapped_lazily(self, method.__name__, X)

    return wrapper  # type: ignore[return-value]
