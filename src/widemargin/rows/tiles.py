"""Products of a matrix with several vectors at once, in tiles that stay in registers.

The vectors lie across a register's lanes and each value is read alone. So one loop serves rows
and columns, however they are stored and in either precision.
"""

from typing import Any

import numpy as np

from widemargin.native import simd
from widemargin.native.arrays import Array, Floats, aligned, scratch
from widemargin.native.jit import compiled, inner
from widemargin.rows.lines import Lines

TILE_ROWS = 8
TILE_REGISTERS = 2 if simd.N_REGISTERS == 32 else 1
LANES = simd.REGISTER_BYTES // 8
# The sums and the terms of a block, if each line has a sum of its own, and if it is a term.
_BLOCK_OF_SUMS, _BLOCK_OF_TERMS = (256, 1024), (1024, 32)


@inner
def add_tile(
    zero: Any,
    across: Array,
    down: Array,
    steps: tuple[int, int, int],
    n_terms: int,
    last: int,
    sums: Array,
) -> None:
    """Add `across[k * width + j] * down[k * term + i * line]` to `sums[i * width + j]`, over k.

    `steps` is `width, term, line`, and j runs over the lanes of `zero`. Rows past `last` repeat it.
    """
    width, term, line = steps
    end = last * line
    i1, i2, i3, i4 = min(line, end), min(2 * line, end), min(3 * line, end), min(4 * line, end)
    i5, i6, i7 = min(5 * line, end), min(6 * line, end), min(7 * line, end)
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = zero
    for k in range(n_terms):
        vector, at = simd.load_like(across, k * width, zero), k * term
        s0 += vector * down[np.uint64(at)]
        s1 += vector * down[np.uint64(at + i1)]
        s2 += vector * down[np.uint64(at + i2)]
        s3 += vector * down[np.uint64(at + i3)]
        s4 += vector * down[np.uint64(at + i4)]
        s5 += vector * down[np.uint64(at + i5)]
        s6 += vector * down[np.uint64(at + i6)]
        s7 += vector * down[np.uint64(at + i7)]
    place = 0
    for total in (s0, s1, s2, s3, s4, s5, s6, s7):
        simd.store(sums, place, simd.load_like(sums, place, zero) + total)
        place += width


@inner
def _add_block(
    values: Array,
    steps: tuple[int, int, int],
    n_sums: int,
    n_terms: int,
    packed: Floats,
    sums: Floats,
) -> None:
    width, term, line = steps
    ahead = 32 if term > 256 else n_terms * term  # further along long lines; or the next block
    for i in range(0, n_sums, TILE_ROWS):
        for k in range(n_terms if line == 1 else 0):  # these lines are too many to be foreseen
            simd.prefetch(values, k * term + i + ahead)
        down, last = values[i * line :], n_sums - 1 - i
        for j in range(0, width, TILE_REGISTERS * LANES):
            given = packed[j:], down, steps, n_terms, last, sums[i * width + j :]
            if j + LANES == width:
                add_tile(simd.filled(packed, 0, 1), *given)
            else:
                add_tile(simd.filled(packed, 0, TILE_REGISTERS), *given)


@compiled
def _multiply(
    values: Array,
    steps: tuple[int, int, int],
    block: tuple[int, int],
    vectors: Floats,
    terms: tuple[int, int],
    wanted: tuple[int, int],
    room: Floats,
    result: Floats,
) -> None:
    """Set the `wanted` columns of `result`, each to a sum over `terms`."""
    width, term, line = steps
    packed, sums = room[: block[1] * width], room[block[1] * width :]
    packed[: (terms[1] - terms[0]) * width] = 0.0
    for first in range(wanted[0], wanted[1], block[0]):
        n_sums = min(block[0], wanted[1] - first)
        sums[: n_sums * width] = 0.0
        for start in range(terms[0], terms[1], block[1]):
            n_terms = min(block[1], terms[1] - start)
            for j in range(len(vectors)):
                vector = vectors[j, start:]
                for k in range(n_terms):
                    packed[np.uint64(k * width + j)] = vector[k]
            _add_block(values[first * line + start * term :], steps, n_sums, n_terms, packed, sums)
        for j in range(len(vectors)):
            found = result[j, first:]
            for i in range(n_sums):
                found[i] = sums[np.uint64(i * width + j)]


@compiled
def _multiply_sparse(
    lines: Lines,
    vectors: Floats,
    are_dots: bool,
    span: tuple[int, int],
    room: Floats,
    result: Floats,
) -> None:
    """Take one register of vectors. `room` is zeros: a register for each place, and one more."""
    (values, indptr, indices), own = lines, room[len(room) - LANES :]
    for place in range(vectors.shape[1] if are_dots else 0):
        for j in range(len(vectors)):
            room[np.uint64(place * LANES + j)] = vectors[j, place]
    for i in range(span[0], span[1]):
        entries = range(np.uint64(indptr[i]), np.uint64(indptr[i + 1]))
        if are_dots:
            total = simd.filled(room, 0, 1)
            for k in entries:
                total += simd.load(room, indices[k] * LANES, 1) * values[k]
            simd.store(own, 0, total)
            for j in range(len(vectors)):
                result[j, i] = own[j]
        else:
            for j in range(len(vectors)):
                own[j] = vectors[j, i]
            factors = simd.load(own, 0, 1)
            for k in entries:
                at = indices[k] * LANES
                simd.store(room, at, simd.load(room, at, 1) + factors * values[k])
    for place in range(0 if are_dots else result.shape[1]):
        for j in range(len(vectors)):
            result[j, place] = room[np.uint64(place * LANES + j)]


def multiply_lines(
    lines: Lines, vectors: Floats, are_dots: bool, span: tuple[int, int], result: Floats
) -> None:
    """Fill in each vector's products with a `span` of lines, or the sum of those weighted by it.

    Sparse lines take at most `LANES` vectors.
    """
    length = (vectors if are_dots else result).shape[1]
    if len(lines[1]):
        room = aligned((length + 1) * LANES, np.float64)
        _multiply_sparse(lines, vectors, are_dots, span, room, result)
        return
    width = -(-len(vectors) // LANES) * LANES
    block = _BLOCK_OF_SUMS if are_dots else _BLOCK_OF_TERMS
    steps = (width, 1, length) if are_dots else (width, length, 1)
    terms, wanted = ((0, length), span) if are_dots else (span, (0, length))
    room = scratch("tiles", sum(block) * width, np.float64)
    _multiply(lines[0], steps, block, vectors, terms, wanted, room, result)
