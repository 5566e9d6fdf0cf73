"""A symmetric kernel matrix that keeps what it has computed, for entries that are dear.

The rows are divided into *segments* (the classes, for one-vs-one). The unit kept is a *line*: one
source against one segment, which serves every subproblem that the segment is part of. Lines are
kept until the room runs out; the rest is computed each time.
"""

from typing import NamedTuple

import numpy as np

from widemargin.kernels.computed import ComputedGram
from widemargin.kernels.jobs import (
    FIRST_OUTPUT,
    FIRST_SOURCE,
    FIRST_TARGET,
    N_SOURCES,
    N_TARGETS,
    ROW_ENTRIES,
    ROW_PADDING,
    SPAN_FIELDS,
    Gram,
    Jobs,
    count_entries,
    padded,
    set_span,
)
from widemargin.kernels.stored import StoredGram
from widemargin.native import simd
from widemargin.native.arrays import Array, Floats, Indices, scratch
from widemargin.native.jit import compiled, inner
from widemargin.native.threads import run_parts
from widemargin.rows.matrix import share

# Writing an entry to fresh memory and reading it back costs about this.
LEAST_CACHED_NANOSECONDS = 0.8
_MOST_SEGMENTS = 64
# A group is small up to this many times `packing_entries`: half of the matrix, at once, then costs
# less than a few of its lines in each round.
_SMALL_GROUP = 7
_READ_NANOSECONDS = 0.25


class _Lines(NamedTuple):
    pool: Array
    starts: Indices  # [segment, source]: where the line begins in the pool, or -1
    segment_of: Indices
    place_of: Indices  # each row's place in its segment
    bounds: Indices  # of each segment in the rows, once those are sorted by segment


@inner
def _list_segments(lines: _Lines, jobs: Jobs, span: Indices, found: Indices) -> int:
    """List the segments that a job's targets lie in, and return their number."""
    present = count = 0
    for row in jobs.targets[span[FIRST_TARGET] :][: span[N_TARGETS]]:
        present |= 1 << lines.segment_of[row]
    for segment in range(len(lines.starts)):
        found[count] = segment
        count += present >> segment & 1
    return count


@inner
def _is_kept(lines: _Lines, source: int, segments: Indices) -> bool:
    is_kept = True
    for segment in segments:
        is_kept &= lines.starts[segment, source] >= 0
    return is_kept


@compiled
def _reserve(lines: _Lines, jobs: Jobs, least_share: float, used: int, new: Jobs) -> int:
    """Give room to the lines that the jobs lack, list them in `new`, and return the room used.

    A job counts if its targets are at least `least_share` of the rows in their segments.
    """
    present, found = (
        np.zeros((len(jobs.spans), len(lines.starts)), np.bool_),
        np.empty(_MOST_SEGMENTS + 1, np.int64),
    )
    for k in range(len(jobs.spans)):
        span = jobs.spans[k]
        if span[N_SOURCES]:
            segments, n_rows = found[: _list_segments(lines, jobs, span, found)], 0
            for segment in segments:
                n_rows += lines.bounds[segment + 1] - lines.bounds[segment]
            for segment in segments:
                present[k, segment] = span[N_TARGETS] >= least_share * n_rows
    count = 0
    for segment in range(len(lines.starts)):
        size = lines.bounds[segment + 1] - lines.bounds[segment]
        first, first_output, length = count, used, padded(size, ROW_PADDING)
        for k in range(len(jobs.spans)):
            span = jobs.spans[k]
            for source in jobs.sources[span[FIRST_SOURCE] :][
                : span[N_SOURCES] * present[k, segment]
            ]:
                if lines.starts[segment, source] < 0 and used + length <= len(lines.pool):
                    lines.starts[segment, source], new.targets[count] = used, source
                    used, count = used + length, count + 1
        set_span(
            new.spans[segment], (first, count - first, lines.bounds[segment], size, first_output)
        )
    return used


@compiled
def _list_missing(lines: _Lines, jobs: Jobs, spans: Indices, missing: Indices) -> int:
    """List, as places in `jobs.sources`, each job's sources that lack a line."""
    count, found = 0, np.empty(_MOST_SEGMENTS + 1, np.int64)
    for k in range(len(spans)):
        span, first = jobs.spans[k], count
        if span[N_SOURCES]:
            segments = found[: _list_segments(lines, jobs, span, found)]
            for place in range(span[FIRST_SOURCE], span[FIRST_SOURCE] + span[N_SOURCES]):
                missing[count] = place
                count += not _is_kept(lines, jobs.sources[place], segments)
        spans[k, FIRST_SOURCE], spans[k, N_SOURCES] = first, count - first
    return count


@inner
def _add_lines(pool: Array, starts: Indices, weights: Floats, first: int, totals: Floats) -> None:
    """Add the weighted lines, from place `first` on; four at a time, to keep memory busy."""
    for k in range(0, len(starts), 4):
        a, b = pool[starts[k] + first :], pool[starts[k + 1] + first :]
        c, d = pool[starts[k + 2] + first :], pool[starts[k + 3] + first :]
        wa, wb, wc, wd = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for i in range(len(totals)):
            totals[i] += (wa * a[i] + wb * b[i]) + (wc * c[i] + wd * d[i])


@compiled
def _add_kept(
    lines: _Lines, jobs: Jobs, coef: Floats, sums: Floats, part: int, n_parts: int
) -> None:
    """Accumulate the kept lines, over one share of every segment."""
    found, totals = np.empty(_MOST_SEGMENTS + 1, np.int64), np.empty(len(lines.place_of))
    most = 0
    for span in jobs.spans:
        most = max(most, span[N_SOURCES])
    starts, weights = np.empty(most + 4, np.int64), np.empty(most + 4)
    for span in jobs.spans:
        if span[N_SOURCES] == 0:
            continue
        targets = jobs.targets[span[FIRST_TARGET] :][: span[N_TARGETS]]
        segments = found[: _list_segments(lines, jobs, span, found)]
        for segment in segments:
            count = 0
            for place in range(span[FIRST_SOURCE], span[FIRST_SOURCE] + span[N_SOURCES]):
                starts[count], weights[count] = (
                    lines.starts[segment, jobs.sources[place]],
                    coef[place],
                )
                count += _is_kept(lines, jobs.sources[place], segments)
            while count % 4:
                starts[count], weights[count] = starts[0], 0.0
                count += 1
            first, last = share(lines.bounds[segment + 1] - lines.bounds[segment], part, n_parts)
            for place in range(first, last):
                totals[place] = 0.0
            _add_lines(lines.pool, starts[:count], weights, first, totals[first:last])
            for t in range(len(targets)):
                place = lines.place_of[targets[t]]
                if (lines.segment_of[targets[t]] == segment) & (first <= place) & (place < last):
                    sums[span[FIRST_OUTPUT] + t] += totals[place]


@inner
def _gather_row(
    pool: Array, starts: Array, next_starts: Array, segments: Array, places: Array, out: Array
) -> None:
    """Read entries of one source's lines, while those of the next are fetched from memory."""
    for j in range(0, len(places), 4):
        simd.prefetch(pool, next_starts[segments[j]] + places[j])
        simd.prefetch(pool, next_starts[segments[j + 2]] + places[j + 2])
        entries = (
            pool[starts[segments[j]] + places[j]],
            pool[starts[segments[j + 1]] + places[j + 1]],
            pool[starts[segments[j + 2]] + places[j + 2]],
            pool[starts[segments[j + 3]] + places[j + 3]],
        )
        simd.store_four(out, j, entries)


@compiled
def _assemble(
    lines: _Lines,
    jobs: Jobs,
    rest: tuple[Indices, Indices, Array],
    blocks: Array,
    part: int,
    n_parts: int,
) -> None:
    """Write square blocks from the kept lines, and the blocks among the rows that have none."""
    spans, missing, small_blocks = rest
    starts = np.empty(len(lines.starts), np.uint64)
    next_starts = np.empty(len(lines.starts), np.uint64)
    for k in range(len(spans)):
        span = jobs.spans[k]
        size, block = span[N_SOURCES], blocks[span[FIRST_OUTPUT] :]
        rows, stride = jobs.sources[span[FIRST_SOURCE] :], padded(size, ROW_PADDING)
        segments, places = np.empty(stride, np.uint32), np.empty(stride, np.uint32)
        for j in range(stride):
            row = rows[min(j, size - 1)]
            segments[j], places[j] = lines.segment_of[row], lines.place_of[row]
        having, lacking = np.empty(size + 1, np.uint32), np.empty(spans[k, N_SOURCES], np.uint32)
        n_lacking, absent = 0, missing[spans[k, FIRST_SOURCE] :]
        for j in range(size):
            having[j - n_lacking] = j
            if n_lacking < len(lacking) and absent[n_lacking] == span[FIRST_SOURCE] + j:
                lacking[n_lacking] = j
                n_lacking += 1
        first, last = share(size - n_lacking, part, n_parts)
        for band in range(first, last, ROW_PADDING):
            stop = min(band + ROW_PADDING, last)
            for m in range(band, stop):
                for segment in range(len(starts)):
                    starts[segment] = lines.starts[segment, rows[having[m]]]
                    next_starts[segment] = lines.starts[segment, rows[having[min(m + 1, last - 1)]]]
                out = block[having[m] * stride :]
                _gather_row(lines.pool, starts, next_starts, segments, places, out)
            for j in lacking:
                for i in having[band:stop]:
                    block[np.uint64(j * stride + i)] = block[np.uint64(i * stride + j)]
        for m in range(*share(n_lacking, part, n_parts)):
            small = small_blocks[spans[k, FIRST_OUTPUT] + m * padded(n_lacking, ROW_PADDING) :]
            out = block[lacking[m] * stride :]
            for j in range(n_lacking):
                out[lacking[j]] = small[j]


def kept(gram: Gram, groups: Indices, n_bytes: float, n_jobs: int | None) -> Gram:
    """Return a symmetric `gram` with up to `n_bytes` of it held in memory."""
    n_rows, n_groups = len(groups), int(np.count_nonzero(np.bincount(groups)))
    whole_bytes = n_rows * (n_rows + ROW_PADDING) * np.dtype(gram.dtype).itemsize
    packing = gram.packing_entries if isinstance(gram, ComputedGram) else ROW_ENTRIES
    if n_rows <= _SMALL_GROUP * packing * max(n_groups, 2) and whole_bytes <= n_bytes:
        return StoredGram.whole(gram, groups, n_jobs)
    return CachedGram(gram, groups, n_bytes, n_jobs)


class CachedGram:
    """Wraps a symmetric `gram`. Blocks to `fill` have the same rows as targets and as sources."""

    def __init__(self, gram: Gram, groups: Indices, n_bytes: float, n_jobs: int | None) -> None:
        self.uncached, self._n_jobs, self._used = gram, n_jobs, 0
        self.dtype, self.noise, self.entry_nanoseconds = (
            gram.dtype,
            gram.noise,
            gram.entry_nanoseconds,
        )
        segment_of = groups % _MOST_SEGMENTS
        self._sorted_rows = segment_of.argsort(kind="stable")
        bounds = np.concatenate([[0], np.bincount(segment_of).cumsum()])
        place_of = self._sorted_rows.argsort() - bounds[segment_of]
        starts = np.full((len(bounds) - 1, len(groups)), -1)
        whole = len(groups) * (len(groups) + len(starts) * ROW_PADDING)
        # Only the pages that get written take memory.
        pool: Array = np.empty(int(min(whole, n_bytes / np.dtype(self.dtype).itemsize)), self.dtype)
        self._lines = _Lines(pool, starts, segment_of, place_of, bounds)

    def _keep(self, jobs: Jobs, least_share: float) -> None:
        lines, n_segments = self._lines, len(self._lines.starts)
        room = min(lines.starts.size, n_segments * jobs.spans[:, N_SOURCES].sum())
        spans = np.empty((n_segments, SPAN_FIELDS), np.int64)
        new = Jobs(spans, np.empty(room, np.int64), self._sorted_rows)
        self._used = _reserve(lines, jobs, least_share, self._used, new)
        self.uncached.fill(new, lines.pool)

    def _missing(self, jobs: Jobs) -> tuple[Indices, Indices]:
        spans, missing = jobs.spans.copy(), np.empty(jobs.spans[:, N_SOURCES].sum() + 1, np.int64)
        return spans, missing[: _list_missing(self._lines, jobs, spans, missing)]

    def fill(self, jobs: Jobs, blocks: Array) -> None:
        # Many rows of a block never move, so their lines pay only if the block is a large part.
        self._keep(jobs, 0.25)
        spans, missing = self._missing(jobs)
        rows, sides = jobs.sources[missing], spans[:, N_SOURCES]
        sizes = sides * (-(-sides // ROW_PADDING) * ROW_PADDING)
        spans[:, FIRST_TARGET], spans[:, N_TARGETS] = spans[:, FIRST_SOURCE], sides
        spans[:, FIRST_OUTPUT] = sizes.cumsum() - sizes
        small_blocks = scratch("small blocks", int(sizes.sum()), self.dtype)
        self.uncached.fill(Jobs(spans, rows, rows), small_blocks)
        rest = spans, missing, small_blocks
        run_parts(
            lambda *part: _assemble(self._lines, jobs, rest, blocks, *part),
            count_entries(jobs) * 2.0,
            self._n_jobs,
        )

    def accumulate(self, jobs: Jobs, coef: Floats, sums: Floats) -> None:
        self._keep(jobs, 0.0)
        spans, missing = self._missing(jobs)
        if len(missing):
            rest = Jobs(spans, jobs.targets, jobs.sources[missing])
            self.uncached.accumulate(rest, coef.take(missing, axis=1), sums)
        run_parts(
            lambda *part: _add_kept(self._lines, jobs, coef[0], sums, *part),
            count_entries(jobs) * _READ_NANOSECONDS,
            self._n_jobs,
        )
