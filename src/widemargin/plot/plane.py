"""The plane through a data set on which its decision boundary is drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from sklearn.utils.sparsefuncs import csc_median_axis_0

from widemargin.native.arrays import Array, Floats
from widemargin.rows.matrix import to_dense


@dataclass(frozen=True)
class Plane:
    """`points` are the rows' places on the plane, and `rows_at` turns places back into rows."""

    points: Floats
    rows_at: Callable[[Floats], Any]
    axis_names: tuple[str, str]
    caption: str


def feature_names(X: Any) -> list[str]:
    if hasattr(X, "columns"):
        return [str(name) for name in X.columns]
    return [f"feature {column}" for column in range(np.shape(X)[1])]


def _shaped_like(X: Any, columns: Sequence[Array] | Array) -> Any:
    """Return rows that an estimator fitted on `X` accepts: a frame for a frame."""
    if hasattr(X, "columns"):
        return type(X)(dict(zip(X.columns, columns, strict=True)))
    return np.transpose(columns)


def _position(feature: int | str, X: Any) -> int:
    names = feature_names(X)
    if isinstance(feature, Integral) and -len(names) <= int(feature) < len(names):
        return int(feature) % len(names)
    if feature not in names:
        raise ValueError(
            f"X has no feature {feature!r}. Give a column's name, or its position from 0 to "
            f"{len(names) - 1}."
        )
    return names.index(str(feature))


def _column(X: Any, position: int) -> Array:
    if hasattr(X, "columns"):
        return np.asarray(X[X.columns[position]])
    return to_dense(X[:, [position]])[:, 0]


def _numeric(columns: Any, remedy: str) -> Any:
    try:
        return columns.astype(np.float64) if sp.issparse(columns) else np.array(columns, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"Only numbers can be placed on the plot's axes. {remedy}") from None


def _typical(column: Array) -> Any:
    if column.dtype.kind in "fiu":
        return np.nanmedian(column)
    _, firsts, counts = np.unique(column.astype(str), return_index=True, return_counts=True)
    return column[firsts[counts.argmax()]]


def _slice(X: Any, features: Sequence[int | str]) -> Plane:
    chosen, names = [_position(feature, X) for feature in features], feature_names(X)
    if len(chosen) != 2 or chosen[0] == chosen[1]:
        raise ValueError(f"features must name two different columns. Got {features!r} instead.")
    points = _numeric([_column(X, position) for position in chosen], "Choose other features.").T
    if sp.issparse(X):
        typical = list(csc_median_axis_0(X.tocsc()))
    else:
        typical = [_typical(_column(X, position)) for position in range(len(names))]

    def rows_at(places: Floats) -> Any:
        columns = [np.full(len(places), value) for value in typical]
        columns[chosen[0]], columns[chosen[1]] = places.T
        return _shaped_like(X, columns)

    caption = f"A slice of {len(names)} features, with the others at their typical values"
    return Plane(points, rows_at, (names[chosen[0]], names[chosen[1]]), caption * (len(names) > 2))


def _projection(X: Any) -> Plane:
    # PCA does the centring, and keeps sparse rows sparse.
    scaler, pca = StandardScaler(with_mean=False), PCA(2, random_state=0)
    remedy = "Choose two columns of numbers, as in features=('age', 'income')."
    points = pca.fit_transform(scaler.fit_transform(_numeric(X, remedy)))

    def rows_at(places: Floats) -> Any:
        return _shaped_like(X, scaler.inverse_transform(pca.inverse_transform(places)).T)

    first, second = (
        f"principal component {number} ({share:.0%} of the variance)"
        for number, share in enumerate(pca.explained_variance_ratio_, 1)
    )
    caption = f"A projection of {X.shape[1]} standardised features; the regions are the plane's"
    return Plane(points, rows_at, (first, second), caption)


def plane_through(X: Any, features: Sequence[int | str] | None) -> Plane:
    """Return the plane of two `features` or, if none are given, of the widest spread."""
    if not hasattr(X, "columns"):
        X = X.tocsr() if sp.issparse(X) else np.asarray(X)
    if len(X.shape) != 2 or X.shape[1] < 2:
        raise ValueError(f"X must have two columns or more to be drawn; its shape is {X.shape}.")
    if features is None and X.shape[1] > 2:
        return _projection(X)
    return _slice(X, (0, 1) if features is None else features)
