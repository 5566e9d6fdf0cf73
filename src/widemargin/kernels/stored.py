"""A kernel matrix that is held whole: the user's own, or one whose every entry is needed."""

from typing import NamedTuple

import numpy as np

from widemargin.kernels.formulas import OVERRUN, POWER, Formula, apply_formula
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
from widemargin.native.arrays import Array, Floats, Indices, read_only, scratch
from widemargin.native.jit import compiled, inner
from widemargin.native.threads import run_parts
from widemargin.rows.lines import add_multiple, dot
from widemargin.rows.matrix import share

_NO_COEF, _NO_SUMS = np.empty((0, 0)), np.empty(0)
# To read an entry, and to read an argument and turn it into one.
_READ_NANOSECONDS, FORMULA_NANOSECONDS = 0.6, 1.0


class Held(NamedTuple):
    """`K[target, source]` is the formula of `matrix[row_of[target], column_of[source]]`."""

    matrix: Array
    row_of: Indices
    column_of: Indices
    is_symmetric: bool
    formula: Formula = Formula()

    @classmethod
    def symmetric(cls, matrix: Array, place_of: Indices | None = None) -> "Held":
        place_of = np.arange(len(matrix)) if place_of is None else place_of
        return cls(read_only(matrix), place_of, place_of, True)

    @classmethod
    def columns(cls, matrix: Array, columns: Indices) -> "Held":
        return cls(read_only(matrix), np.arange(len(matrix)), np.array(columns, np.int64), False)


@inner
def _read_line(held: Held, row: int, places: Array, entries: Floats) -> None:
    line, formula = held.matrix[row], held.formula
    for k in range(len(places)):
        entries[k] = line[places[k]]
    if formula != (POWER, 1.0, 0.0, 1):
        for k in range(len(places), len(places) + OVERRUN):
            entries[k] = 0.0
        apply_formula(formula, entries, len(places))


@compiled
def _read(
    held: Held,
    jobs: Jobs,
    output: tuple[Floats, Floats, Array],
    work: tuple[Floats, Array],
    shares: tuple[int, int, int],
) -> None:
    """Do one part of the jobs: `accumulate` if there are coefficients, or else `fill`."""
    (coef, sums, blocks), (entries, places), before = output, work, 0
    start, stop = share(*shares)
    # A solver's sums have few sources, whose rows are read far sooner than their columns.
    is_turned = held.is_symmetric and len(coef) == 1
    for span in jobs.spans:
        first, last = share_of_targets(span, before, start, stop)
        before += span[N_TARGETS] * span[N_SOURCES]
        if first == last:
            continue
        targets = jobs.targets[span[FIRST_TARGET] + first : span[FIRST_TARGET] + last]
        sources = jobs.sources[span[FIRST_SOURCE] : span[FIRST_SOURCE] + span[N_SOURCES]]
        lines, along = (sources, targets) if is_turned else (targets, sources)
        for k in range(len(along)):
            places[k] = held.column_of[along[k]]
        values = entries[: len(along)]
        for i in range(len(lines)):
            _read_line(held, held.row_of[lines[i]], places[: len(along)], entries)
            if is_turned:
                weight = coef[0, span[FIRST_SOURCE] + i]
                add_multiple(weight, values, sums[span[FIRST_OUTPUT] + first :])
            elif len(coef):
                for c in range(len(coef)):
                    product = dot(values, coef[c, span[FIRST_SOURCE] :])
                    sums[span[FIRST_OUTPUT] + (first + i) * len(coef) + c] += product
            else:
                block = blocks[span[FIRST_OUTPUT] + (first + i) * padded(len(along), ROW_PADDING) :]
                for k in range(len(along)):
                    block[k] = values[k]


class StoredGram:
    """Only the blocks that it fills are rounded to `dtype`."""

    def __init__(
        self, held: Held, noise: Floats, n_jobs: int | None, dtype: type = np.float64
    ) -> None:
        self._held, self.noise, self._n_jobs, self.dtype = held, noise, n_jobs, dtype
        is_plain = held.formula == Formula()
        self.entry_nanoseconds = _READ_NANOSECONDS if is_plain else FORMULA_NANOSECONDS

    @classmethod
    def given(cls, matrix: Array, n_jobs: int | None) -> "StoredGram":
        """Take a square matrix as exact, to the precision of float64."""
        sizes = np.sqrt(np.abs(matrix.diagonal(), dtype=np.float64))
        return cls(Held.symmetric(matrix), 2.0**-51 * sizes * sizes.max(), n_jobs)

    @classmethod
    def whole(cls, gram: Gram, groups: Indices, n_jobs: int | None) -> "StoredGram":
        """Compute a symmetric `gram` at once, with each group's rows side by side."""
        order = groups.argsort(kind="stable")
        held = Held.symmetric(padded_block_of(gram, order, order), order.argsort())
        return cls(held, gram.noise, n_jobs, gram.dtype)

    def fill(self, jobs: Jobs, blocks: Array) -> None:
        self._run(jobs, (_NO_COEF, _NO_SUMS, blocks))

    def accumulate(self, jobs: Jobs, coef: Floats, sums: Floats) -> None:
        self._run(jobs, (coef, sums, np.empty(0, self.dtype)))

    def _run(self, jobs: Jobs, output: tuple[Floats, Floats, Array]) -> None:
        def run_part(part: int, n_parts: int) -> None:
            room = int(jobs.spans[:, [N_TARGETS, N_SOURCES]].max()) + OVERRUN
            work = scratch("held entries", room, np.float64), scratch("places", room, np.uint32)
            _read(self._held, jobs, output, work, (n_entries, part, n_parts))

        if n_entries := count_entries(jobs):
            nanoseconds = self.entry_nanoseconds + 0.15 * len(output[0])
            run_parts(run_part, n_entries * nanoseconds, self._n_jobs)
