"""The two things asked of a kernel matrix, each for many blocks at once.

A *job* names a block `K[targets, sources]`. `fill` writes the block, and `accumulate` adds its
product with coefficients to running sums.
"""

from typing import NamedTuple, Protocol

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import inner

# The columns of `Jobs.spans`.
FIRST_TARGET, N_TARGETS, FIRST_SOURCE, N_SOURCES, FIRST_OUTPUT = range(5)
SPAN_FIELDS = 5
# A filled block's rows are padded to a multiple of this; the padding may hold anything.
ROW_PADDING = 16
# To read a source at all takes about as long as to compute this many entries.
ROW_ENTRIES = 32


class Jobs(NamedTuple):
    spans: Indices  # one row for each job: its stretches of the two lists, and of the output
    targets: Indices
    sources: Indices


class Gram(Protocol):
    """A kernel matrix, whether or not it is ever held."""

    dtype: type
    entry_nanoseconds: float

    @property
    def noise(self) -> Floats:
        """For each source, the likely size of the rounding error in its entries."""

    def fill(self, jobs: Jobs, blocks: Array) -> None:
        """Set `blocks[first_output + t * padded(n_sources) + s] = K[target t, source s]`."""

    def accumulate(self, jobs: Jobs, coef: Floats, sums: Floats) -> None:
        """Add `K[t, sources] @ coef[c, span]` to `sums[first_output + t * len(coef) + c]`."""


def count_entries(jobs: Jobs) -> int:
    return int(jobs.spans[:, N_TARGETS] @ jobs.spans[:, N_SOURCES])


def padded_block_of(gram: Gram, targets: Indices, sources: Indices) -> Array:
    spans = np.array([[0, len(targets), 0, len(sources), 0]])
    block: Array = np.empty((len(targets), len(sources) + -len(sources) % ROW_PADDING), gram.dtype)
    gram.fill(Jobs(spans, targets, sources), block.reshape(-1))
    return block


@inner
def padded(size: int, multiple: int) -> int:
    return (size + multiple - 1) // multiple * multiple


@inner
def set_span(span: Indices, values: tuple[int, int, int, int, int]) -> None:
    for field in range(SPAN_FIELDS):
        span[field] = values[field]


@inner
def share_of_targets(span: Indices, before: int, start: int, stop: int) -> tuple[int, int]:
    """Return a job's targets that lie in entries `start` to `stop` of all the jobs together.

    `before` counts the entries of the earlier jobs.
    """
    n_targets, n_sources = span[N_TARGETS], span[N_SOURCES]
    if n_sources == 0:
        return 0, 0
    first, last = (start - before) // n_sources, (stop - before) // n_sources
    return min(max(first, 0), n_targets), min(max(last, 0), n_targets)
