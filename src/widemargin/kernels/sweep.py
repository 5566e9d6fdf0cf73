"""The loop that takes any kind of tiles through a list of jobs."""

import math
from typing import NamedTuple

import numpy as np

from widemargin.kernels.formulas import Formula, apply_formula
from widemargin.kernels.jobs import (
    FIRST_OUTPUT,
    FIRST_SOURCE,
    FIRST_TARGET,
    N_SOURCES,
    N_TARGETS,
    ROW_PADDING,
    Jobs,
    padded,
    share_of_targets,
)
from widemargin.kernels.tiles import MOST_WIDTH, STRIP_ROWS, Tiles
from widemargin.native import simd
from widemargin.native.arrays import Array, Floats, Indices, scratch
from widemargin.native.jit import compiled, inner
from widemargin.rows.matrix import share
from widemargin.rows.operand import Operand

_STRIP_SIZE = (STRIP_ROWS + 2) * MOST_WIDTH
# A turned job's sums are taken by one thread, so only the smallest are turned.
_MOST_TURNED_SUMS = 16
# Whole strips and whole registers, and no multiple of the cache's way size.
_TURNED_SOURCES = 192


class Output(NamedTuple):
    """Where the entries go: into `sums`, times `coef`, if that has rows; or else into `blocks`."""

    formula: Formula
    coef: Floats
    sums: Floats
    blocks: Array
    mirrors: bool  # half of a block between the same rows is to be copied from the other half


def workspace(tiles: Tiles, n_outputs: int, dtype: type) -> Array:
    """Return room for a strip, the packed rows' offsets, their coefficients and a turned block."""
    n_turned = (MOST_WIDTH + STRIP_ROWS) * _TURNED_SOURCES if tiles.shape.most_turned else 0
    return scratch("sweep", _STRIP_SIZE + (1 + n_outputs) * MOST_WIDTH + n_turned, dtype)


@inner
def _write_strip(
    strip: Array, width: int, n_rows: int, count: int, out: Array, stride: int
) -> None:
    step = simd.lanes(strip)
    whole = count // step * step
    for i in range(n_rows):
        for j in range(0, whole, step):
            simd.store(out, i * stride + j, simd.load(strip, i * width + j, 1))
        for j in range(whole, count):
            out[i * stride + j] = strip[i * width + j]


@inner
def _add_strip(
    strip: Array, width: int, n_rows: int, count: int, coef: Array, n_outputs: int, sums: Floats
) -> None:
    """Add the strip's product with `coef[output, width]`, which is zero from `count` on."""
    for output in range(n_outputs):
        s0 = s1 = s2 = s3 = s4 = s5 = simd.filled(strip, 0, 1)
        for j in range(0, count, simd.lanes(strip)):
            weights = simd.load(coef, output * width + j, 1)
            s0 += weights * simd.load(strip, j, 1)
            s1 += weights * simd.load(strip, j + width, 1)
            s2 += weights * simd.load(strip, j + 2 * width, 1)
            s3 += weights * simd.load(strip, j + 3 * width, 1)
            s4 += weights * simd.load(strip, j + 4 * width, 1)
            s5 += weights * simd.load(strip, j + 5 * width, 1)
        totals = (
            simd.lane_sum(s0),
            simd.lane_sum(s1),
            simd.lane_sum(s2),
            simd.lane_sum(s3),
            simd.lane_sum(s4),
            simd.lane_sum(s5),
        )
        for i in range(n_rows):
            sums[i * n_outputs + output] += totals[i]


@inner
def _pack(tiles: Tiles, rows: Operand, chosen: Indices, offsets: Array) -> tuple[int, int]:
    """Pack the first of the chosen rows; return their number, and the width of their strips."""
    count = tiles.pack(rows, chosen[: tiles.shape.width])
    width = padded(count, tiles.shape.step)
    for j in range(width):
        offsets[j] = rows.offsets[chosen[min(j, count - 1)]]
    return count, width


@inner
def _load_coef(given: Floats, first: int, count: int, width: int, coef: Array) -> None:
    for output in range(len(given)):
        for j in range(width):
            coef[output * width + j] = given[output, first + j] if j < count else 0.0


@inner
def _finish(
    output: Output, span: Indices, strip: Array, place: tuple[int, ...], coef: Array
) -> None:
    """Turn a strip of arguments into kernel values, and add them up or write them out."""
    row, n_rows, column, count, width = place
    apply_formula(output.formula, strip, n_rows * width)
    n_outputs, stride = len(output.coef), padded(span[N_SOURCES], ROW_PADDING)
    if n_outputs:
        sums = output.sums[span[FIRST_OUTPUT] + row * n_outputs :]
        _add_strip(strip, width, n_rows, count, coef, n_outputs, sums)
    else:
        block = output.blocks[span[FIRST_OUTPUT] + row * stride + column :]
        _write_strip(strip, width, n_rows, count, block, stride)


@inner
def _sweep_turned(
    tiles: Tiles,
    sides: tuple[Operand, Operand],
    job: tuple[Indices, Indices, Indices],
    first_column: int,
    output: Output,
    work: Array,
) -> None:
    """Pack a job's few targets, and stream its sources from `first_column` on past them."""
    (left, right), (span, targets, sources) = sides, job
    offsets, coef = work[_STRIP_SIZE:], work[_STRIP_SIZE + MOST_WIDTH :]
    block = coef[len(output.coef) * MOST_WIDTH :]
    # Sums go in the same pieces as if the job were not turned, and so round in the same way.
    piece, row = tiles.shape.width if len(output.coef) else _TURNED_SOURCES, 0
    while row < len(targets):
        n_rows, n_lanes = _pack(tiles, left, targets[row:], offsets)
        for column in range(first_column, len(sources), piece):
            chosen = sources[column : column + piece]
            count, width = len(chosen), padded(len(chosen), 4 * simd.lanes(work))
            for j in range(0, count, STRIP_ROWS):
                tiles.strip(right, chosen[j : j + STRIP_ROWS], offsets, work, n_lanes)
                for t in range(n_rows):
                    for i in range(min(STRIP_ROWS, count - j)):
                        block[np.uint64(t * width + j + i)] = work[np.uint64(i * n_lanes + t)]
            for t in range(n_rows):
                for j in range(count, width):
                    block[t * width + j] = 0
            _load_coef(output.coef, span[FIRST_SOURCE] + column, count, width, coef)
            for t in range(0, n_rows, STRIP_ROWS):
                place = row + t, min(STRIP_ROWS, n_rows - t), column, count, width
                _finish(output, span, block[t * width :], place, coef)
        row += n_rows


@inner
def _mirror(block: Array, stride: int, rows: tuple[int, int], columns: tuple[int, int]) -> None:
    (first, last), (left, right) = rows, columns
    whole_last, whole_right = last - max(last - first, 0) % 8, right - (right - left) % 8
    for band in range(first, whole_last, 64):
        for j in range(left, whole_right, 8):
            for i in range(band, min(band + 64, whole_last), 8):
                simd.store_transposed(block, i * stride + j, stride, block, j * stride + i, stride)
    for j in range(left, right):
        for i in range(whole_last if j < whole_right else first, last):
            block[np.uint64(j * stride + i)] = block[np.uint64(i * stride + j)]


@inner
def _sweep_straight(
    tiles: Tiles,
    sides: tuple[Operand, Operand],
    job: tuple[Indices, Indices, Indices],
    region: tuple[int, int, int, bool],
    output: Output,
    work: Array,
) -> None:
    """Pack a job's sources from `column` on, and stream its targets from `first` to `last`."""
    (left, right), (span, targets, sources), (first, last, column, is_mirrored) = sides, job, region
    offsets, coef = work[_STRIP_SIZE:], work[_STRIP_SIZE + MOST_WIDTH :]
    while first < last and column < len(sources):
        # Packs end at fixed columns, so that no rounding depends on where a thread began.
        end = padded(column + 1, tiles.shape.width)
        count, width = _pack(tiles, right, sources[column:end], offsets)
        _load_coef(output.coef, span[FIRST_SOURCE] + column, count, width, coef)
        for row in range(first, last, STRIP_ROWS):
            rows = targets[row : min(row + STRIP_ROWS, last)]
            tiles.strip(left, rows, offsets, work, width)
            _finish(output, span, work, (row, len(rows), column, count, width), coef)
        if is_mirrored:
            first, stride = max(first, column + count), padded(len(sources), ROW_PADDING)
            block = output.blocks[span[FIRST_OUTPUT] :]
            _mirror(block, stride, (first, last), (column, column + count))
        column += count


@inner
def _are_equal(targets: Indices, sources: Indices) -> bool:
    are_equal = len(targets) == len(sources)
    for i in range(len(targets) * are_equal):
        are_equal &= targets[i] == sources[i]
    return are_equal


@compiled
def sweep(
    tiles: Tiles,
    sides: tuple[Operand, Operand],
    jobs: Jobs,
    output: Output,
    work: Array,
    part: int,
    n_parts: int,
) -> None:
    """Do one part of the jobs. `sides` are the rows that their targets and sources number."""
    n_entries, before, is_sum = 0, 0, len(output.coef) > 0
    most_turned, width = tiles.shape.most_turned, tiles.shape.width
    if is_sum:
        most_turned = min(most_turned, _MOST_TURNED_SUMS)
    for span in jobs.spans:
        n_entries += span[N_TARGETS] * span[N_SOURCES]
    start, stop = share(n_entries, part, n_parts)
    for span in jobs.spans:
        n_targets, n_sources = span[N_TARGETS], span[N_SOURCES]
        targets = jobs.targets[span[FIRST_TARGET] : span[FIRST_TARGET] + n_targets]
        sources = jobs.sources[span[FIRST_SOURCE] : span[FIRST_SOURCE] + n_sources]
        # This part's share of the job, as targets and as sources.
        first, last = share_of_targets(span, before, start, stop)
        left = min(max(start - before, 0) // max(n_targets, 1), n_sources)
        right = min(max(stop - before, 0) // max(n_targets, 1), n_sources)
        if 0 < n_targets <= min(most_turned, n_sources // 2):
            if is_sum:
                left, right = 0, n_sources * (start <= before < stop)
            if left < right:
                _sweep_turned(tiles, sides, (span, targets, sources[:right]), left, output, work)
        else:
            is_mirrored = output.mirrors and _are_equal(targets, sources)
            if is_mirrored:
                first, last = int(math.sqrt(first * n_sources)), int(math.sqrt(last * n_sources))
            if is_sum or is_mirrored or n_sources < max(n_targets, 8 * width):
                left, right = 0, n_sources
            else:  # sharing out the sources spares each thread from packing them all
                first, last, left, right = 0, n_targets, padded(left, width), padded(right, width)
            region = first, last, left, is_mirrored
            _sweep_straight(tiles, sides, (span, targets, sources[:right]), region, output, work)
        before += n_targets * n_sources
