"""Shards of a user's arrays: Dask collections, and memory maps too large to copy."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from widemargin.shards.base import Shards
from widemargin.shards.chunks import Kind, check_length, piece_of

# More than this is never copied whole into this process.
LARGE_BYTES = 2**28
_PIECE_BYTES = 2**24
_MOST_SHARDS = 64


def is_lazy(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def is_sharded(X: Any) -> bool:
    if is_lazy(X):
        from widemargin.shards.dask_arrays import is_quicker_whole

        return not is_quicker_whole(X)
    return isinstance(X, np.memmap) and 8 * X.size > LARGE_BYTES


def _pieces(number: int, kind: Kind, starts: range, *arrays: Any) -> Iterator[Any]:
    for index, first in enumerate(starts):
        rows = slice(first, first + starts.step)
        yield piece_of((number, index), kind, *(x[rows] if np.ndim(x) else x for x in arrays))


def shards_of(X: Any, y: Any, weights: Any, kind: Kind, n_jobs: int | None) -> Shards:
    """Return the `Piece` shards of a two-dimensional X."""
    if is_lazy(X):
        from widemargin.shards.dask_arrays import dask_shards

        return dask_shards(X, y, weights, kind, n_jobs, LARGE_BYTES)
    arrays: list[Any] = [x if x is None else np.asarray(x) for x in (X, y, weights)]
    for name, column in zip(["y", "sample_weight"], arrays[1:], strict=True):
        check_length(len(X), name, len(column) if np.ndim(column) else len(X))
    starts = range(0, len(X), max(1, _PIECE_BYTES // (8 * X.shape[1])))
    size = math.ceil(len(starts) / _MOST_SHARDS)
    groups = enumerate(starts[first : first + size] for first in range(0, len(starts), size))
    loaders = [partial(_pieces, number, kind, own, *arrays) for number, own in groups]
    return Shards.of(loaders, False, n_jobs)
