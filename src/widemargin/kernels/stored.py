"""A kernel matrix that is held whole: the user's own, or one whose every entry is needed."""

import numpy as np

from widemargin.kernels.jobs import (
    FIRST_OUTPUT,
    FIRST_SOURCE,
    FIRST_TARGET,
    N_SOURCES,
    N_TARGETS,
    ROW_PADDING,
    Gram,
    Jobs,
    count_entries,
    padded,
    padded_block_of,
    share_of_targets,
)
from widemargin.native.arrays import Array, Floats, Indices, read_only
from widemargin.native.jit import compiled
from widemargin.native.threads import run_parts
from widemargin.rows.matrix import share


@compiled
def _gather(
    matrix: Array, jobs: Jobs, coef: Floats, out: Floats, n_entries: int, part: int, n_parts: int
) -> None:
    """Do one part of the jobs: `accumulate` if there are coefficients, or else `fill`."""
    start, stop = share(n_entries, part, n_parts)
    before, n_outputs = 0, len(coef)
    for span in jobs.spans:
        first_row, last_row = share_of_targets(span, before, start, stop)
        before += span[N_TARGETS] * span[N_SOURCES]
        targets = jobs.targets[span[FIRST_TARGET] + first_row : span[FIRST_TARGET] + last_row]
        sources = jobs.sources[span[FIRST_SOURCE] : span[FIRST_SOURCE] + span[N_SOURCES]]
        if n_outputs == 0:
            stride = padded(len(sources), ROW_PADDING)
            for t in range(len(targets)):
                row, block = (
                    matrix[targets[t]],
                    out[span[FIRST_OUTPUT] + (first_row + t) * stride :],
                )
                for s in range(len(sources)):
                    block[s] = row[np.uint64(sources[s])]
        elif len(targets):
            sums = out[span[FIRST_OUTPUT] + first_row * n_outputs :]
            for s in range(len(sources)):
                row = matrix[sources[s]]
                for output in range(n_outputs):
                    weight = coef[output, span[FIRST_SOURCE] + s]
                    for t in range(len(targets)):
                        sums[np.uint64(t * n_outputs + output)] += (
                            weight * row[np.uint64(targets[t])]
                        )


class StoredGram:
    """`K[target, source] = matrix[source, target]`; `fill` takes it as symmetric."""

    dtype: type = np.float64
    entry_nanoseconds = 0.6

    def __init__(self, matrix: Array, noise: Floats, n_jobs: int | None) -> None:
        self._matrix, self.noise, self._n_jobs = read_only(matrix), noise, n_jobs

    def fill(self, jobs: Jobs, blocks: Array) -> None:
        self.accumulate(jobs, np.empty((0, 0)), blocks)

    def accumulate(self, jobs: Jobs, coef: Floats, sums: Floats) -> None:
        if n_entries := count_entries(jobs):
            run_parts(
                lambda *part: _gather(self._matrix, jobs, coef, sums, n_entries, *part),
                n_entries * self.entry_nanoseconds * max(1, len(coef)),
                self._n_jobs,
            )


class WholeGram(StoredGram):
    """A symmetric `gram`, computed at once, with each group's rows side by side."""

    def __init__(self, gram: Gram, groups: Indices, n_jobs: int | None) -> None:
        order = groups.argsort(kind="stable")
        self.dtype, self._places = gram.dtype, order.argsort()
        super().__init__(padded_block_of(gram, order, order), gram.noise, n_jobs)

    def accumulate(self, jobs: Jobs, coef: Floats, sums: Floats) -> None:
        # Past the spans, the lists may hold anything.
        targets, sources = (self._places.take(rows, mode="clip") for rows in jobs[1:])
        super().accumulate(Jobs(jobs.spans, targets, sources), coef, sums)
