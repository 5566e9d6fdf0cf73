"""Sums, products and positive multiples of kernels, which are kernels too."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from widemargin.kernels.base import Kernel, Sources
from widemargin.kernels.computed import largest_safe
from widemargin.kernels.jobs import (
    FIRST_OUTPUT,
    FIRST_SOURCE,
    N_SOURCES,
    N_TARGETS,
    ROW_PADDING,
    SPAN_FIELDS,
    Gram,
    Jobs,
    count_entries,
    padded,
)
from widemargin.native.arrays import Array, Floats, Indices, scratch
from widemargin.native.jit import compiled
from widemargin.native.parameters import POSITIVE, Rule
from widemargin.native.threads import run_parts
from widemargin.rows.lines import dot
from widemargin.rows.matrix import Matrix, share
from widemargin.rows.moments import Scaling

_PIECE_TARGETS, _PIECE_SOURCES = 1024, 512
_BATCH_ENTRIES = 1_500_000
_MERGE_NANOSECONDS = 0.2
# A piece is a span of a job, and then where its results go, and how far apart their rows are.
_DESTINATION, _STRIDE = SPAN_FIELDS, SPAN_FIELDS + 1
_NO_COEF = np.empty((0, 0))
_KERNEL = Rule(lambda value: isinstance(value, Kernel), "a kernel from widemargin.kernels")


def _batches(jobs: Jobs, n_outputs: int) -> Iterator[tuple[Indices, int]]:
    """Cut the jobs into pieces; yield a few at a time, with the room that their blocks take."""
    pieces, used = [], 0
    for first_target, n_targets, first_source, n_sources, first_output in jobs.spans.tolist():
        stride = n_outputs or n_sources + -n_sources % ROW_PADDING
        for s in range(0, n_sources, _PIECE_SOURCES):
            for t in range(0, n_targets, _PIECE_TARGETS):
                height, width = (
                    min(_PIECE_TARGETS, n_targets - t),
                    min(_PIECE_SOURCES, n_sources - s),
                )
                destination = first_output + t * stride + (0 if n_outputs else s)
                span = first_target + t, height, first_source + s, width, used
                pieces.append((*span, destination, stride))
                used += height * (width + -width % ROW_PADDING)
                if used > _BATCH_ENTRIES:
                    yield np.array(pieces), used
                    pieces, used = [], 0
    if pieces:
        yield np.array(pieces), used


@compiled
def _merge(
    pieces: Indices,
    filled: Array,
    rule: tuple[bool, float],
    output: tuple[Floats, Floats, Array],
    part: int,
    n_parts: int,
) -> None:
    """Combine the parts' blocks, the rows of `filled`; then `accumulate`, or else `fill`."""
    (is_product, factor), (coef, sums, blocks) = rule, output
    for piece in pieces:
        width = piece[N_SOURCES]
        # Pieces that add to the same sums have the same height, so one thread takes those rows.
        for t in range(*share(piece[N_TARGETS], part, n_parts)):
            start = piece[FIRST_OUTPUT] + t * padded(width, ROW_PADDING)
            entries, destination = (
                filled[0, start:][:width],
                piece[_DESTINATION] + t * piece[_STRIDE],
            )
            for k in range(1, len(filled)):
                others = filled[k, start:]
                for s in range(width):
                    entries[s] = entries[s] * others[s] if is_product else entries[s] + others[s]
            for c in range(len(coef)):
                sums[destination + c] += factor * dot(entries, coef[c, piece[FIRST_SOURCE] :])
            if len(coef) == 0:
                block = blocks[destination:]
                for s in range(width):
                    block[s] = factor * entries[s]


class CombinedGram:
    """`factor` times the sum or the product of some matrices."""

    def __init__(self, parts: list[Gram], is_product: bool, factor: float, n_jobs: int | None):
        self._parts, self._is_product, self._factor = parts, is_product, factor
        self._n_jobs, self.dtype = n_jobs, parts[0].dtype
        self.entry_nanoseconds = sum(part.entry_nanoseconds for part in parts) + _MERGE_NANOSECONDS
        # Names its working memory, which must not be that of a part.
        self._depth: int = 1 + max(getattr(part, "_depth", 0) for part in parts)

    @cached_property
    def noise(self) -> Floats:
        eps, safe = float(np.finfo(self.dtype).eps), largest_safe(self.dtype)
        # A part's noise, in units of rounding, also bounds its values.
        bounds = np.array([part.noise for part in self._parts]) / eps
        bound = self._factor * (bounds.prod(axis=0) if self._is_product else bounds.sum(axis=0))
        if not (bound.max(initial=0) < safe and 1 / safe < self._factor < safe):
            return np.full(len(bound), np.inf)
        return bound * eps + 1 / safe

    def fill(self, jobs: Jobs, blocks: Array) -> None:
        self._run_in_pieces(jobs, (_NO_COEF, _NO_COEF.reshape(-1), blocks))

    def accumulate(self, jobs: Jobs, coef: Floats, sums: Floats) -> None:
        if self._is_product:
            self._run_in_pieces(jobs, (coef, sums, np.empty(0, self.dtype)))
            return
        for part in self._parts:
            part.accumulate(jobs, coef if self._factor == 1 else coef * self._factor, sums)

    def _run_in_pieces(self, jobs: Jobs, output: tuple[Floats, Floats, Array]) -> None:
        n_outputs, rule = len(output[0]), (self._is_product, self._factor)
        for pieces, size in _batches(jobs, n_outputs):
            batch = Jobs(pieces[:, :SPAN_FIELDS].copy(), jobs.targets, jobs.sources)
            room = scratch(f"parts {self._depth}", len(self._parts) * size, self.dtype)
            filled = room[: len(self._parts) * size].reshape(-1, size)
            for part, blocks in zip(self._parts, filled, strict=True):
                part.fill(batch, blocks)
            nanoseconds = count_entries(batch) * _MERGE_NANOSECONDS * max(1, n_outputs)
            run_parts(partial(_merge, pieces, filled, rule, output), nanoseconds, self._n_jobs)


@dataclass(frozen=True)
class _CombinedSources:
    parts: list[Sources]

    @property
    def entry_nanoseconds(self) -> float:
        return sum(part.entry_nanoseconds for part in self.parts)

    @property
    def row_size(self) -> int:
        return sum(part.row_size for part in self.parts)


@dataclass(frozen=True, repr=False)
class _Combination(Kernel):
    _rules = {"k1": _KERNEL, "k2": _KERNEL, "kernel": _KERNEL, "factor": POSITIVE}  # noqa: RUF012

    def _prepare(self, Y: Matrix, scaling: Scaling | None) -> Sources:
        return _CombinedSources([part.prepare(Y, scaling) for part in self._parts().values()])

    def _gram(self, sources: Any, X: Matrix | None, dtype: type, n_jobs: int | None) -> Gram:
        parts = zip(self._parts().values(), sources.parts, strict=True)
        grams = [part.gram(its_sources, X, dtype, n_jobs) for part, its_sources in parts]
        factor = float(self.factor) if isinstance(self, Multiple) else 1.0
        return CombinedGram(grams, isinstance(self, Product), factor, n_jobs)


@dataclass(frozen=True, repr=False)
class Sum(_Combination):
    """K(x, z) = k1(x, z) + k2(x, z), which `k1 + k2` makes."""

    k1: Kernel
    k2: Kernel


@dataclass(frozen=True, repr=False)
class Product(_Combination):
    """K(x, z) = k1(x, z) * k2(x, z), which `k1 * k2` makes."""

    k1: Kernel
    k2: Kernel


@dataclass(frozen=True, repr=False)
class Multiple(_Combination):
    """K(x, z) = factor * kernel(x, z), which `factor * kernel` makes."""

    kernel: Kernel
    factor: float
