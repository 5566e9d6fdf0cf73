"""Weighted Gram matrices of some columns and, last, a column of ones.

Dense rows are shifted, weighted and packed a block at a time, and multiplied in register tiles.
Very sparse rows add their own outer products.
"""

import math
from typing import Any

import numpy as np

from widemargin.native import simd
from widemargin.native.arrays import Array, Floats, Indices, aligned, scratch
from widemargin.native.jit import compiled, inner
from widemargin.native.threads import run_tasks, thread_count
from widemargin.rows.lines import Lines
from widemargin.rows.tiles import TILE_REGISTERS, TILE_ROWS, add_tile

_BLOCK_ROWS = 128
# Nanoseconds on one AVX-512 core: a multiply-add in a float64 tile or of two sparse entries, and
# packing one value.
_TILE_COST, _PAIR_COST, _PACKING_COST = 0.018, 0.6, 0.4
LEAST_PART_NANOSECONDS = 100e3
_MOST_PARTS = 16
_PARTIAL_SUMS_BYTES = 4e6
_CALL_NANOSECONDS = 100e6  # lets Ctrl-C through


@inner
def _pack_rows(
    values: Array, rows: Indices, roots: Floats, columns: Indices, shift: Floats, block: Array
) -> None:
    width, n_features = len(block) // _BLOCK_ROWS, len(shift)
    for k in range(len(rows)):
        row, packed, root = values[rows[k] * n_features :], block[k * width :], roots[k]
        if len(columns) == n_features:
            for j in range(n_features):
                packed[j] = (row[j] - shift[j]) * root
        else:
            for j in range(len(columns)):
                column = np.uint64(columns[j])
                packed[j] = (row[column] - shift[column]) * root


@inner
def _pack_columns(
    values: Array,
    rows: Indices,
    roots: Floats,
    columns: Indices,
    shift: Floats,
    block: Array,
    strip: Array,
) -> None:
    """Eight columns at a time are weighted into `strip`, and turned from there."""
    width, height = len(block) // _BLOCK_ROWS, len(values) // len(shift)
    is_run = rows[-1] - rows[0] == len(rows) - 1
    for first in range(0, len(columns), 8):
        for j in range(first, min(first + 8, len(columns))):
            column, centre = values[columns[j] * height :], shift[columns[j]]
            line, ahead = strip[(j - first) * _BLOCK_ROWS :], min(j + 8, len(columns) - 1)
            for k in range(0, len(rows), 8):
                simd.prefetch(values, columns[ahead] * height + rows[k])
            if is_run:
                run = column[rows[0] :]
                for k in range(len(rows)):
                    line[k] = (run[k] - centre) * roots[k]
            else:
                for k in range(len(rows)):
                    line[k] = (column[np.uint64(rows[k])] - centre) * roots[k]
        for k in range(0, len(rows), 8):
            simd.store_transposed(strip, k, _BLOCK_ROWS, block, k * width + first, width)


@inner
def _add_block(
    block: Array, n_rows: int, size: int, sums: Array, stripe: int, n_stripes: int
) -> None:
    width, lanes = len(block) // _BLOCK_ROWS, TILE_REGISTERS * simd.lanes(block)
    zero = simd.filled(block, 0, TILE_REGISTERS)
    for j in range(stripe * lanes, size, n_stripes * lanes):
        for i in range(0, min(j + lanes, size), TILE_ROWS):
            add_tile(
                zero, block[j:], block[i:], (width, width, 1), n_rows, 7, sums[i * width + j :]
            )


@compiled
def _add_dense(
    values: Array,
    are_rows: bool,
    rows: Indices,
    roots: Floats,
    columns: Indices,
    shift: Floats,
    block: Array,
    strip: Array,
    sums: Array,
    stripe: int,
    n_stripes: int,
) -> None:
    """Add to one stripe of the tiles that cover the upper triangle of `sums`."""
    width, size = len(block) // _BLOCK_ROWS, len(columns) + 1
    for first in range(0, len(rows), _BLOCK_ROWS):
        some_rows, some_roots = rows[first : first + _BLOCK_ROWS], roots[first:]
        if are_rows:
            _pack_rows(values, some_rows, some_roots, columns, shift, block)
        else:
            _pack_columns(values, some_rows, some_roots, columns, shift, block, strip)
        for k in range(len(some_rows)):
            block[k * width + size - 1] = some_roots[k]
            block[k * width + size : (k + 1) * width] = 0
        _add_block(block, len(some_rows), size, sums, stripe, n_stripes)


@compiled
def _add_sparse(lines: Lines, rows: Indices, weights: Floats, width: int, sums: Floats) -> None:
    values, indptr, indices = lines
    ones = np.uint64(width - 1)
    for i in rows:
        stop = np.uint64(indptr[i + 1])
        for first in range(np.uint64(indptr[i]), stop):
            line, factor = sums[indices[first] * width :], weights[i] * values[first]
            line[ones] += factor
            for second in range(first, stop):
                line[indices[second]] += factor * values[second]
        sums[width * width - 1] += weights[i]


@compiled
def _gather(parts: Array, width: int, gram: Floats) -> None:
    """Sum the parts' upper triangles into a symmetric matrix."""
    size = len(gram)
    for i in range(size):
        line = gram[i, i:]
        line[:] = 0.0
        for part in parts:
            upper = part[i * width + i :]
            for j in range(len(line)):
                line[j] += upper[j]
    for first in range(0, size, 16):  # in bands, so that both sides stay in the cache
        for i in range(first, size):
            for j in range(first, min(first + 16, i)):
                gram[i, j] = gram[j, i]


def dense_nanoseconds(n_rows: float, n_columns: int) -> float:
    return n_rows * n_columns * (_PACKING_COST + _TILE_COST * n_columns / 2)


def sparse_nanoseconds(n_rows: float, row_entries: float) -> float:
    return n_rows * row_entries * _PAIR_COST * (2 + row_entries / 2)


def part_count(worthwhile: float, most: float) -> int:
    """Return how many partial sums to take, where so many would each be worth a thread.

    Rounding depends on the split, so the split must not depend on the thread count. Every part
    costs a call and a sum, so their number grows more slowly than the work.
    """
    return 2 ** int(math.log2(max(min(math.sqrt(2 * worthwhile), most, _MOST_PARTS), 1)))


def _n_parts(nanoseconds: float, n_bytes: int) -> int:
    worthwhile = nanoseconds / (LEAST_PART_NANOSECONDS + n_bytes / 4)
    return part_count(worthwhile, _PARTIAL_SUMS_BYTES / n_bytes)


def _share(items: Any, part: int, n_parts: int) -> Any:
    return items[len(items) * part // n_parts : len(items) * (part + 1) // n_parts]


def _symmetric(parts: Array, width: int, size: int) -> Floats:
    gram = np.empty((size, size))
    _gather(parts, width, gram)
    return gram


def dense_gram(
    values: Array,
    are_rows: bool,
    shift: Floats,
    weights: Floats,
    columns: Indices,
    dtype: type,
    n_jobs: int | None,
) -> Floats:
    rows = np.flatnonzero(weights > 0)
    roots, size, item = np.sqrt(weights[rows]), len(columns) + 1, np.dtype(dtype).itemsize
    # An odd number of tiles keeps the rows of a block in different cache sets.
    lanes = max(TILE_REGISTERS * simd.REGISTER_BYTES // item, TILE_ROWS)
    width = lanes * (-(-size // lanes) | 1)
    cost = dense_nanoseconds(len(rows), size) * item / 8
    n_parts = _n_parts(cost, item * width * width)
    n_threads = thread_count(n_jobs) if cost > 2 * LEAST_PART_NANOSECONDS else 1
    n_stripes = -(-n_threads // n_parts)
    parts = aligned(n_parts * width * width, dtype).reshape(n_parts, -1)

    def add(task: int) -> None:
        part, stripe = divmod(task, n_stripes)
        span = _share(batch, part, n_parts)
        some = slice(span.start, span.stop)
        block = scratch("gram", _BLOCK_ROWS * width, dtype)[: _BLOCK_ROWS * width]
        given = values, are_rows, rows[some], roots[some], columns, shift
        _add_dense(
            *given, block, scratch("strip", 8 * _BLOCK_ROWS, dtype), parts[part], stripe, n_stripes
        )

    n_batches = math.ceil(cost / _CALL_NANOSECONDS)
    for number in range(n_batches):
        batch = _share(range(len(rows)), number, n_batches)
        run_tasks(add, n_parts * n_stripes, n_threads)
    return _symmetric(parts, width, size)


def sparse_gram(lines: Lines, n_columns: int, weights: Floats, n_jobs: int | None) -> Floats:
    rows, size = np.flatnonzero(weights > 0), n_columns + 1
    cost = sparse_nanoseconds(len(rows), len(lines[0]) / len(weights))
    n_parts = _n_parts(cost, 8 * size * size)
    parts = np.zeros((n_parts, size * size))

    def add(part: int) -> None:
        some = _share(rows, part, n_parts)
        step = max(1, int(len(rows) * _CALL_NANOSECONDS / (cost + 1)))
        for first in range(0, len(some), step):
            _add_sparse(lines, some[first : first + step], weights, size, parts[part])

    run_tasks(add, n_parts, thread_count(n_jobs) if n_parts > 1 else 1)
    return _symmetric(parts, size, size)
