"""A kernel matrix that is computed anew wherever it is asked for.

With few features that is faster than reading it back from memory.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from widemargin.kernels.formulas import Formula
from widemargin.kernels.jobs import N_SOURCES, N_TARGETS, ROW_ENTRIES, Jobs, count_entries
from widemargin.kernels.sweep import Output, sweep, workspace
from widemargin.kernels.tiles import Tiles
from widemargin.native.arrays import Array, Floats
from widemargin.native.threads import run_parts
from widemargin.rows.operand import Side

_NO_COEF = np.empty((0, 0))
_NO_SUMS = np.empty(0)
_MIRROR_NANOSECONDS = 1.0


def largest_safe(dtype: type) -> float:
    """Return the size up to which kernel values and their terms can be worked with in `dtype`."""
    return float(np.finfo(dtype).max) ** (0.5 if dtype is np.float32 else 0.99)


@dataclass(frozen=True)
class Method:
    """How a kernel's entries are computed."""

    make_tiles: Callable[[Side, Side], Tiles]  # given the targets and the sources, for this thread
    formula: Formula
    estimate_noise: Callable[[Side, Side], Floats]
    entry_nanoseconds: float  # in float32
    float64_cost: float = 2.1  # as a multiple of that
    packing_entries: int = ROW_ENTRIES  # how many take as long as to pack one row


class ComputedGram:
    """`kernel(targets, sources)`, in the precision of the two sides."""

    def __init__(self, method: Method, targets: Side, sources: Side, n_jobs: int | None) -> None:
        self._method, self._targets, self._sources, self._n_jobs = method, targets, sources, n_jobs
        self.dtype, self.packing_entries = sources.dtype, method.packing_entries
        cost = 1 if self.dtype is np.float32 else method.float64_cost
        self.entry_nanoseconds = cost * method.entry_nanoseconds

    @cached_property
    def noise(self) -> Floats:
        return self._method.estimate_noise(self._targets, self._sources)

    def fill(self, jobs: Jobs, blocks: Array) -> None:
        mirrors = self._targets is self._sources and self.entry_nanoseconds > _MIRROR_NANOSECONDS
        self._run(jobs, Output(self._method.formula, _NO_COEF, _NO_SUMS, blocks, mirrors))

    def accumulate(self, jobs: Jobs, coef: Floats, sums: Floats) -> None:
        no_blocks = self._sources.operand.values
        self._run(jobs, Output(self._method.formula, coef, sums, no_blocks, False))

    def _run(self, jobs: Jobs, output: Output) -> None:
        sides, n_outputs = (self._targets.operand, self._sources.operand), len(output.coef)

        def run_part(part: int, n_parts: int) -> None:
            tiles = self._method.make_tiles(self._targets, self._sources)
            work = workspace(tiles, n_outputs, self.dtype)
            sweep(tiles, sides, jobs, output, work, part, n_parts)

        if n_entries := count_entries(jobs):
            n_entries += ROW_ENTRIES * int(
                jobs.spans[:, N_SOURCES] @ (jobs.spans[:, N_TARGETS] > 0)
            )
            nanoseconds = self.entry_nanoseconds + 0.03 * n_outputs
            # Each part of a sum packs all the sources.
            repeated = int(jobs.spans[:, N_SOURCES].max()) * self.packing_entries
            run_parts(run_part, n_entries * nanoseconds, self._n_jobs, repeated * nanoseconds)
