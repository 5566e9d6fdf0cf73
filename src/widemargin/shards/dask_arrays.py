"""Dask arrays and data frames as chunks of whole rows, and as shards."""

import copy
import math
import uuid
import warnings
from collections.abc import Iterable
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.highlevelgraph import HighLevelGraph

from widemargin.shards import cluster
from widemargin.shards.chunks import Kind, check_length, piece_of, plain_chunk
from widemargin.shards.on_dask import DaskShards, node
from widemargin.shards.rows import Piece

# Up to this size, scheduling the passes over an array's chunks would take longer than its fit.
MOST_WHOLE_BYTES = 2**26


def is_quicker_whole(X: Any) -> bool:
    """Say whether X is a small, dense array that this process would compute in any case."""
    is_dense = isinstance(X, da.Array) and isinstance(X._meta, np.ndarray)
    return is_dense and 8 * X.size <= MOST_WHOLE_BYTES and cluster.current_client() is None


def whole_rows(X: Any) -> Any:
    """Return a Dask collection whose chunks each have all the columns."""
    if isinstance(X, da.Array) and X.ndim == 2 and X.numblocks[1] > 1:
        return X.rechunk({1: -1})
    return X


def chunks_of(X: Any, optimize_graph: bool = False) -> list[Any]:
    """Left unoptimised, X and y keep sharing what they come from, shuffles too."""
    chunks = whole_rows(X).to_delayed(optimize_graph=optimize_graph)
    return chunks if isinstance(chunks, list) else chunks.ravel().tolist()


def known_lengths(X: Any) -> tuple[int, ...] | None:
    lengths: Any = X.chunks[0] if isinstance(X, da.Array) else (math.nan,)
    return None if math.isnan(sum(lengths)) else lengths


def _sizes(chunk: Any) -> tuple[int, int]:
    chunk = plain_chunk(chunk)
    return chunk.shape[0], chunk.size * (12 if sp.issparse(chunk) else 8)


def measured(chunks: list[Any]) -> tuple[tuple[int, ...], int]:
    """Return the chunks' lengths and their bytes as features, which takes a pass over them."""
    sizes = dask.compute(*map(dask.delayed(_sizes, pure=False), chunks), optimize_graph=False)
    return tuple(size[0] for size in sizes), sum(size[1] for size in sizes)


def _aligned(column: Any, name: str, X: Any, X_chunks: list[Any]) -> list[Any]:
    """Return a chunk of `column` for each of X. Those of unknown length are taken to match."""
    lengths = known_lengths(X)
    if dask.is_dask_collection(column):
        own, chunks = known_lengths(column), chunks_of(column)
        if len(chunks) == len(X_chunks) and own == lengths:
            return chunks
        if not isinstance(column, da.Array):
            with warnings.catch_warnings(action="ignore"):  # that strings become objects
                column = column.to_dask_array(lengths=True)
        elif own is None:
            column = column.copy().compute_chunk_sizes()
    elif np.ndim(column):
        column = np.asarray(column)
    else:
        return [column] * len(X_chunks)
    lengths = lengths or measured(X_chunks)[0]
    check_length(sum(lengths), name, len(column))
    shape = (lengths, *column.shape[1:])
    is_array = isinstance(column, da.Array)
    return chunks_of(column.rechunk(shape) if is_array else da.from_array(column, shape, False))


def _estimated_bytes(X: Any, chunks: list[Any]) -> float:
    if known_lengths(X) and isinstance(X._meta, np.ndarray):
        return X.size * (4 if X.dtype == np.float32 else 8)
    some = chunks[:: -(-len(chunks) // 3)]
    return measured(some)[1] * len(chunks) / len(some)


def _pieces(number: int, kind: Kind, *chunks: Any) -> Iterable[Piece]:
    return filter(None, [piece_of((number, 0), kind, *chunks)])


def dask_shards(
    X: Any, y: Any, weights: Any, kind: Kind, n_jobs: int | None, room: float
) -> DaskShards:
    """Without a cluster, the chunks are held only if they take at most `room` bytes."""
    if (client := cluster.current_client()) is not None:
        cluster.check_versions(client)
        room = cluster.room_on(client)
    chunks = chunks_of(X)
    columns = _aligned(y, "y", X, chunks), _aligned(weights, "sample_weight", X, chunks)
    parts = zip(chunks, *columns, strict=True)
    loaders = [(_pieces, number, kind, *part) for number, part in enumerate(parts)]
    return DaskShards.of(loaders, _estimated_bytes(X, chunks) <= room, n_jobs)


def size_of(X: Any) -> tuple[int, float]:
    """Return the number of rows, and about how many bytes they take as features."""
    chunks = chunks_of(X)
    if lengths := known_lengths(X):
        return sum(lengths), _estimated_bytes(X, chunks)
    lengths, n_bytes = measured(chunks)
    return sum(lengths), n_bytes


def _blank_row(X: Any) -> Any:
    """Return a row that any model of such data takes."""
    if isinstance(X, da.Array):
        row = np.full((1, *X.shape[1:]), "" if X.dtype.kind in "OU" else 0, X.dtype)
        return row if isinstance(X._meta, np.ndarray) else sp.csr_matrix(row)
    row = X._meta.reindex([0])
    if row.ndim == 1:
        return row.fillna("")
    for name, dtype in X.dtypes.items():
        if dtype.kind in "fiub":
            row[name] = np.zeros(1).astype(getattr(dtype, "numpy_dtype", dtype))
        elif str(dtype) in ("object", "str", "string"):
            row[name] = ""
    return row


def _applied(chunk: Any, model: Any, name: str, template: Any) -> Any:
    return getattr(model, name)(plain_chunk(chunk)) if chunk.shape[0] else template[:0]


class _Predictions(da.Array):
    """Like a Dask frame, it computes its length if that is unknown. The metrics ask for it."""

    def __len__(self) -> int:
        return sum(known_lengths(self) or measured(chunks_of(self))[0])


def mapped_lazily(model: Any, name: str, X: Any) -> da.Array:
    """Return the model's method of this name on each chunk. A wrong X is refused at once."""
    if (client := cluster.current_client()) is not None:
        cluster.check_versions(client)
    # The copy keeps today's fit, and takes one thread in each of Dask's.
    model = copy.copy(model)
    if getattr(model, "n_jobs", 1) is None and X.npartitions > 1:
        model.n_jobs = 1
    template = np.asarray(getattr(model, name)(_blank_row(X)))
    apply, shared = dask.delayed(_applied, pure=False), node(model)
    chunks = chunks_of(X, optimize_graph=True)
    lengths = known_lengths(X) or (math.nan,) * len(chunks)
    parts = [apply(chunk, shared, name, template) for chunk in chunks]
    key, zeros = f"{name}-{uuid.uuid4().hex}", (0,) * (template.ndim - 1)
    layer = {(key, number, *zeros): part.key for number, part in enumerate(parts)}
    graph = HighLevelGraph.from_collections(key, layer, dependencies=parts)
    kind = da.Array if known_lengths(X) else _Predictions
    return kind(graph, key, (lengths, *zip(template.shape[1:])), meta=template[:0])
