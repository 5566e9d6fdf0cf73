"""The plane through a data set on which its decision boundary is drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.kept_columns import KeptColumns
from widemargin.rows.matrix import to_dense


@dataclass(frozen=True)
class Plane:
    """`points` are the rows' places on the plane, and `rows_at` turns places back into rows."""

    points: Floats
    rows_at: Callable[[Floats], Any]
    axis_names: tuple[str, str]
    caption: str
    row_size: int  # the numbers that one of those rows holds


def feature_name(X: Any, position: int) -> str:
    return str(X.columns[position]) if hasattr(X, "columns") else f"feature {position}"


def _shaped_like(X: Any, columns: Sequence[Array] | Array, positions: Indices) -> Any:
    """Return rows that an estimator fitted on `X` accepts. Only sparse ones may omit columns."""
    if hasattr(X, "columns"):
        return type(X)(dict(zip(X.columns, columns, strict=True)))
    rows = np.transpose(columns)
    if len(positions) == X.shape[1]:
        return rows
    parts = rows.ravel(), np.tile(positions, len(rows)), np.arange(len(rows) + 1) * len(positions)
    return sp.csr_matrix(parts, (len(rows), X.shape[1]))


def _position(feature: int | str, X: Any) -> int:
    if isinstance(feature, Integral) and -X.shape[1] <= int(feature) < X.shape[1]:
        return int(feature) % X.shape[1]
    if feature not in (names := [feature_name(X, at) for at in range(X.shape[1])]):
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
    chosen, width = [_position(feature, X) for feature in features], X.shape[1]
    if len(chosen) != 2 or chosen[0] == chosen[1]:
        raise ValueError(f"features must name two different columns. Got {features!r} instead.")
    points = _numeric([_column(X, position) for position in chosen], "Choose other features.").T
    # The median of a column that is mostly zeros is 0.
    is_full = 2 * np.bincount(X.indices) >= X.shape[0] if sp.issparse(X) else np.ones(width)
    positions = np.union1d(np.flatnonzero(is_full), chosen)
    typical = {position: _typical(_column(X, position)) for position in positions.tolist()}

    def rows_at(places: Floats) -> Any:
        columns = {position: np.full(len(places), value) for position, value in typical.items()}
        columns[chosen[0]], columns[chosen[1]] = places.T
        return _shaped_like(X, list(columns.values()), positions)

    names = feature_name(X, chosen[0]), feature_name(X, chosen[1])
    caption = f"A slice of {width} features, with the others at their typical values"
    return Plane(points, rows_at, names, caption * (width > 2), len(positions))


def _projection(X: Any) -> Plane:
    numbers = _numeric(X, "Choose two columns of numbers, as in features=('age', 'income').")
    columns = KeptColumns.of(numbers)
    positions = np.arange(columns.width) if columns.kept is None else columns.kept
    # PCA does the centring, and keeps sparse rows sparse.
    scaler, pca = StandardScaler(with_mean=False), PCA(2, random_state=0)
    points = pca.fit_transform(scaler.fit_transform(columns.narrowed(numbers)))
    axes, centre = pca.components_ * scaler.scale_, pca.mean_ * scaler.scale_

    def rows_at(places: Floats) -> Any:
        return _shaped_like(X, (places @ axes + centre).T, positions)

    first, second = (
        f"principal component {number} ({share:.0%} of the variance)"
        for number, share in enumerate(pca.explained_variance_ratio_, 1)
    )
    caption = f"A projection of {X.shape[1]} standardised features; the regions are the plane's"
    return Plane(points, rows_at, (first, second), caption, len(positions))


def plane_through(X: Any, features: Sequence[int | str] | None) -> Plane:
    """Return the plane of two `features` or, if none are given, of the widest spread."""
    if not hasattr(X, "columns"):
        X = X.tocsr() if sp.issparse(X) else np.asarray(X)
    if len(X.shape) != 2 or X.shape[1] < 2:
        raise ValueError(f"X must have two columns or more to be drawn; its shape is {X.shape}.")
    if features is None and X.shape[1] > 2:
        return _projection(X)
    return _slice(X, (0, 1) if features is None else features)
