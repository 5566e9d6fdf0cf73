"""A table too large for memory, as shards: first for a sample of its rows, then as features."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.shards.base import Loader, Shards
from widemargin.shards.rows import Piece, ShardedRows
from widemargin.tables import targets
from widemargin.tables.habits import Habits
from widemargin.tables.kinds import Frame, as_text
from widemargin.tables.loading import Labelled, Roles, new_rows, roles_and_kinds, table_rows
from widemargin.tables.model import TableModel
from widemargin.tables.parts import Note, Parts, open_table
from widemargin.tables.plain_types import joined
from widemargin.tables.schema import Overrides
from widemargin.tables.source import Expected, ReadOptions, TableSource

# Makes shards of some loaders. The number is the bytes that holding all their pieces would take.
Spread = Callable[[Sequence[Loader], float], Shards]

_MOST_SAMPLED_ROWS, _LEAST_SAMPLED_ROWS = 200_000, 1000
# A class that the sample all but misses gets up to this many rows all the same.
_ROWS_FOR_A_LABEL = 5
_FEATURES_AT_ONCE = 2**22


class _Draw(NamedTuple):
    """Some of a part's rows. Those with the least `keys` are a random sample."""

    cells: pl.DataFrame
    keys: Floats
    rows: Indices

    def take(self, places: Any) -> "_Draw":
        return _Draw(self.cells[places], self.keys[places], self.rows[places])

    def least(self, count: int) -> "_Draw":
        return self.take(np.sort(np.argsort(self.keys, kind="stable")[:count]))

    def of_each_label(self, target: str) -> "_Draw":
        is_early = pl.int_range(pl.len()).over(target) < _ROWS_FOR_A_LABEL
        return self.take(np.flatnonzero(self.cells.select(is_early).to_series()))


def _together(draws: Sequence[_Draw], source: Any) -> _Draw:
    cells, keys, rows = zip(*draws, strict=True)
    return _Draw(joined(cells, source.habits).rechunk(), np.concatenate(keys), np.concatenate(rows))


class _Seen(NamedTuple):
    n_rows: int
    sample: _Draw
    examples: _Draw | None  # of each value of the target, unless it has too many
    notes: list[str]


def _seen(
    number: int,
    part: Parts,
    options: ReadOptions,
    texts: Collection[str],
    target: str,
    quota: int,
    seed: int,
) -> Iterator[_Seen]:
    rng, notes, n_rows, bar = np.random.default_rng([seed, number]), list[str](), 0, 1.0
    samples: list[_Draw] = []
    examples: list[_Draw] | None = []
    with open_table(part, options, Expected(), notes.append) as source:
        assert isinstance(source, TableSource)
        for frame in source.batches(texts):
            batch, n_rows = (
                _Draw(frame.cells, rng.random(len(frame.rows)), frame.rows),
                frame.rows.max(initial=n_rows),
            )
            samples.append(batch.take(np.flatnonzero(batch.keys < bar)))
            if sum(len(draw.keys) for draw in samples) > 2 * quota:
                samples = [_together(samples, source).least(quota)]
                bar = samples[0].keys.max()
            if examples is not None:
                examples = [
                    _together([*examples, batch.of_each_label(target)], source).of_each_label(
                        target
                    )
                ]
                if examples[0].cells[target].n_unique() > 2 * targets.MOST_CLASSES:
                    examples = None
        if samples:
            yield _Seen(
                int(n_rows),
                _together(samples, source).least(quota),
                examples[0] if examples else None,
                notes,
            )


def _itself(value: Any) -> Any:
    return value


def _rare(examples: _Draw, sample: _Draw, target: str) -> _Draw:
    """Return the examples of the labels that the sample has too few of."""
    labels = as_text(sample.cells[target]).drop_nulls().rename("label").value_counts()
    common = labels.filter(pl.col("count") >= _ROWS_FOR_A_LABEL)["label"]
    is_common = as_text(examples.cells[target]).is_in(common.implode()).fill_null(True).to_numpy()
    return examples.take(np.flatnonzero(~is_common & ~np.isin(examples.rows, sample.rows)))


@dataclass(frozen=True)
class Sampled:
    """A table's parts, the number of its rows, and a sample of them, numbered through all parts."""

    parts: list[Parts]
    options: ReadOptions
    n_rows: int
    sample: Labelled

    def as_shards(self, model: TableModel, spread: Spread) -> ShardedRows:
        """Return the features that the model's encoder makes of all the rows that have a target."""
        reader = replace(model, fit=None, record=None)
        loaders = [
            partial(_pieces, k, part, self.options, reader) for k, part in enumerate(self.parts)
        ]
        X = model.encoder.features(
            self.sample.inputs.take(np.arange(self.sample.inputs.n_rows)[:1000])
        )
        row_bytes = 12 * X.size / X.shape[0] + 100  # with what the solvers keep for a row
        return ShardedRows.of(spread(loaders, row_bytes * self.n_rows))


def sampled_rows(
    parts: Parts,
    options: ReadOptions,
    roles: Roles,
    overrides: Overrides,
    task: targets.TargetKind | None,
    most_cells: float,
    seed: int,
    spread: Spread,
    note: Note,
) -> Sampled | None:
    """Read every row once, and keep a random sample; return None if that would be all of them."""
    notes: list[str] = []
    options = replace(options, skips_totals=True)
    with open_table(parts, options, roles.expected(), notes.append) as source:
        assert isinstance(source, TableSource)
        found, forced, texts = roles_and_kinds(source, roles, overrides, notes.append)
        size = int(np.clip(most_cells / len(source.names), _LEAST_SAMPLED_ROWS, _MOST_SAMPLED_ROWS))
    target, n_bytes, each = found["target"], sum(x.n_bytes for x in parts.each), parts.apart(source)
    quotas = (min(size, 100 + math.ceil(2 * size * x.n_bytes / n_bytes)) for x in parts.each)
    loaders = [
        partial(_seen, number, part, options, texts, target, quota, seed)
        for number, (part, quota) in enumerate(zip(each, quotas, strict=True))
    ]
    seen: list[_Seen] = spread(loaders, math.inf).gather(_itself)
    firsts = np.cumsum([0, *(x.n_rows for x in seen)])
    if firsts[-1] <= size:
        return None
    for text in dict.fromkeys([*notes, *(text for x in seen for text in x.notes)]):
        note(text)

    def pooled(draws: Sequence[Any]) -> _Draw:
        return _together(
            [x._replace(rows=x.rows + n) for x, n in zip(draws, firsts, strict=False)], source
        )

    with open_table(parts, options, roles.expected(), lambda _: None):  # names the table in errors
        sample = pooled([x.sample for x in seen]).least(size)
        if all(x.examples is not None for x in seen):
            examples = pooled([x.examples for x in seen]).of_each_label(target)
            both = _together([sample, _rare(examples, sample, target)], source)
            if (
                targets.training_truth(both.cells[target], source.habits, task, both.rows).classes
                is not None
            ):
                sample = both.take(np.argsort(both.rows))
        frame = Frame(sample.cells, source.has_header, sample.rows)
        rows = table_rows(
            frame, source.habits, found, forced, task, lambda x: note(f"In the sample: {x}")
        )
    return Sampled(each, options, int(firsts[-1]), rows)


def _truth(
    cells: pl.Series, habits: Habits, classes: Array | None, rows: Indices, notation: str | None
) -> targets.Truth:
    """Like `held_out_truth`, but each label is matched only once."""
    if classes is None:
        return targets.held_out_truth(cells, habits, None, rows, notation)
    labels = cells.unique()
    truth = targets.held_out_truth(labels, habits, classes, rows, notation)
    numbers = np.full(len(labels), -1)
    numbers[truth.is_known] = truth.values
    values = cells.replace_strict(labels, numbers, return_dtype=pl.Int64).to_numpy()
    return targets.Truth(values[values >= 0], classes, values >= 0)


def _pieces(number: int, part: Parts, options: ReadOptions, model: TableModel) -> Iterator[Piece]:
    encoder, classes, index, n_read = model.encoder, model.classes, 0, 0
    habits, (target,) = encoder.schema.habits, encoder.schema.of_kind("target")
    names = [x.name for x in [target, *encoder.schema.of_kind("weights")]]
    step = 2**16 if encoder.is_sparse else max(1, _FEATURES_AT_ONCE // encoder.n_features)
    for inputs, kept in new_rows(model, part, options, lambda _: None, names):
        numbers, n_read = n_read + 1 + np.arange(inputs.n_rows), n_read + inputs.n_rows
        try:
            truth = _truth(kept[:, 0], habits, classes, numbers, target.notation)
            used, weights = np.flatnonzero(truth.is_known), np.ones(len(truth.values))
            if len(names) > 1:
                weights = targets.weights_in(
                    kept[used, 1], habits, numbers[used], may_be_zeros=True
                )
            if classes is not None and truth.values.max(initial=0) >= len(classes):
                raise ValueError(f"The target has over {targets.MOST_CLASSES:,} different labels.")
        except ValueError as error:
            raise ValueError(f"{part.name}: {error}") from None
        y = truth.values[:, None] if classes is None else truth.values
        labels = None if classes is None else np.arange(len(classes))
        for first in range(0, len(used), step):
            some, index = slice(first, first + step), index + 1
            X = encoder.features(
                inputs if len(used[some]) == inputs.n_rows else inputs.take(used[some])
            )
            yield Piece((number, index), X, y[some], weights[some], labels)
