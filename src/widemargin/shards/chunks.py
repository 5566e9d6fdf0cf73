"""A chunk of a user's X, y and weights, checked and made into a piece."""

from typing import Any, Literal

import numpy as np

from widemargin.native.arrays import Array, Floats
from widemargin.rows.matrix import canonical
from widemargin.shards.rows import Piece, Place

Kind = Literal["labels", "values"] | None  # what y is

# Past this many in a piece, they are no classes. It is above any trainer's limit.
_MOST_LABELS = 10_000


def plain_chunk(chunk: Any) -> Any:
    """Return a chunk of the `sparse` package, or one with a mask, as SciPy or NumPy has it."""
    if isinstance(chunk, np.ma.MaskedArray):
        return np.ma.filled(chunk.astype(np.float64), np.nan)
    return chunk.to_scipy_sparse() if hasattr(chunk, "to_scipy_sparse") else chunk


def _numbers(chunk: Any, name: str) -> Any:
    try:
        if hasattr(chunk, "iloc"):
            is_single = chunk.ndim == 2 and set(map(str, chunk.dtypes)) == {"float32"}
            return chunk.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
        chunk = plain_chunk(chunk)
        if chunk.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        return chunk if chunk.dtype.kind in "fiub" else chunk.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers ({error}). Encode or drop the rest.") from None


def _finite(chunk: Any, name: str, place: Place) -> Floats:
    values = np.asarray(_numbers(chunk, name), np.float64)
    if not np.isfinite(values).all():
        raise ValueError(f"Input {name} contains NaN or infinity, in chunk {place[0]}.")
    return values


def _coded(y: Any, place: Place) -> tuple[Array, Array]:
    """Return each row's number among the distinct labels, and those."""
    if y.ndim == 2:
        y = y.iloc[:, 0] if hasattr(y, "iloc") else y[:, 0]
    if hasattr(y, "factorize"):
        codes, labels = y.factorize()
        labels = np.asarray(labels)
    elif y.dtype == np.int64 and 0 <= y.min() <= y.max() < 100 and np.bincount(y).all():
        codes, labels = y, np.arange(y.max() + 1)  # as they come
    else:
        labels = np.unique(y)
        codes = labels.searchsorted(y)
    if codes.min() < 0 or (labels.dtype.kind == "f" and not np.isfinite(labels).all()):
        raise ValueError(f"Input y contains NaN or infinity, in chunk {place[0]}.")
    if len(labels) > _MOST_LABELS:
        raise ValueError(
            f"y has over {_MOST_LABELS:,} distinct values, so it seems to be continuous. "
            "If it is a quantity, use a regressor."
        )
    return codes, labels


def _is_shuffled(first: Any, second: Any) -> bool:
    """Tell whether two frames have one index, in different orders."""
    if not (hasattr(first, "iloc") and hasattr(second, "iloc")) or first.index.equals(second.index):
        return False
    return first.index.sort_values().equals(second.index.sort_values())


def piece_of(place: Place, kind: Kind, X: Any, y: Any, weights: Any) -> Piece | None:
    n_rows, labels = X.shape[0], None
    for name, column in {"y": y, "sample_weight": weights}.items():
        if np.ndim(column) and (len(column) != n_rows or _is_shuffled(X, column)):
            fault = f"{n_rows:,} and {len(column):,}" if len(column) != n_rows else "another order"
            raise ValueError(
                f"Chunk {place[0]} of X and that of {name} do not hold the same rows ({fault}). "
                "Take both from one collection."
            )
    if n_rows == 0:
        return None
    if kind == "labels":
        y, labels = _coded(y, place)
    elif kind == "values":
        y = _finite(y, "y", place).reshape(n_rows, -1)
    if weights is None:
        weights = np.ones(n_rows)
    else:
        weights = weights if np.ndim(weights) else np.full(n_rows, weights)
        weights = np.maximum(_finite(weights, "sample_weight", place), 0.0)
    return Piece(place, canonical(_numbers(X, "X")), y, weights, labels)


def check_length(X_rows: int, name: str, n_rows: int) -> None:
    if n_rows != X_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {X_rows} rows, "
            f"but {name} has {n_rows}."
        )
