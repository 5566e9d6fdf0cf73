"""Predictions as a table, and that table as text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from widemargin.tables.encoder import Levels
from widemargin.tables.kinds import as_text
from widemargin.tables.loading import Batch, new_rows
from widemargin.tables.model import TableModel
from widemargin.tables.source import ReadOptions

_FEATURES_AT_ONCE = 2**21
# A spreadsheet takes these for formulas; but a number, or a sign on its own, is harmless.
_FORMULA = r"^(\s*[-+=@\uff0b\uff0d\uff1d\uff20]|[\t\r])"
_HARMLESS = r"^\s*[-+]([\d.,]+([eE][-+]?\d+)?%?)?\s*$"


def _columns(model: TableModel, X: object, wants_probabilities: bool) -> list[pl.Series]:
    if wants_probabilities and model.classes is None:
        raise ValueError("This model predicts no classes, so it has no probabilities.")
    shares = model.machine.probabilities(X) if wants_probabilities else None
    results = model.machine.predict(X) if shares is None else shares.argmax(axis=1)
    if results.ndim == 2:
        return [pl.Series(f"prediction_{at + 1}", each) for at, each in enumerate(results.T)]
    if model.classes is None:
        # The last digits of a sum depend on the rows that are computed with it.
        column = pl.Series("prediction", results)
        return [column.round_sig_figs(10) if column.dtype.is_float() else column]
    labels = pl.Series("prediction", model.classes.tolist(), strict=False)
    if labels.dtype.is_float() and (labels == labels.round()).all():
        labels = labels.cast(pl.Int64)
    columns = [labels.gather(results)]
    if shares is not None:
        pairs = zip(as_text(labels), shares.round(10).T, strict=True)
        columns += [pl.Series(f"probability_{name}", share) for name, share in pairs]
    return columns


def predictions(
    model: TableModel,
    batches: Iterable[Batch],
    wants_probabilities: bool,
    note: Callable[[str], None],
) -> Iterator[pl.DataFrame]:
    """Yield the kept columns, the prediction and the probabilities, some rows at a time."""
    encoder, unseen = model.encoder, Counter[str]()
    step = 2**16 if encoder.is_sparse else max(1, _FEATURES_AT_ONCE // encoder.n_features)
    for inputs, kept in batches:
        pairs = zip(encoder.vocabularies, inputs.categories, strict=False)
        for place, (levels, column) in enumerate(pairs, encoder.n_numbers):
            assert isinstance(levels, Levels)
            unseen[encoder.schema.name_of(place)] += int((levels.places(column) < 0).sum())
        for first in range(0, inputs.n_rows, step):
            rows = np.arange(first, min(first + step, inputs.n_rows))
            columns = _columns(model, encoder.features(inputs.take(rows)), wants_probabilities)
            if clash := {column.name for column in columns}.intersection(kept.columns):
                raise ValueError(f"{clash.pop()!r} cannot be kept: the output has such a column.")
            yield pl.DataFrame([*kept.slice(first, step), *columns])
    if counts := [f"{name!r} in {count:,}" for name, count in unseen.most_common(10) if count]:
        note(f"Rows with a category that was rare or absent in training: {', '.join(counts)}.")


def predictions_of(
    model: TableModel,
    options: ReadOptions,
    keep: Sequence[str],
    target: str | None,
    wants_probabilities: bool,
    data: Any,
    note: Callable[[str], None],
) -> Iterator[pl.DataFrame]:
    batches = new_rows(model, data, options, note, keep, target)
    return predictions(model, batches, wants_probabilities, note)


def _inert(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run."""
    if column.dtype.is_numeric():
        return column
    text = as_text(column)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(is_formula, text).alias(column.name) if is_formula.any() else text


def write_csv(frames: Iterable[pl.DataFrame], file: BinaryIO) -> Iterator[int]:
    """Write the frames as one table, and yield the number of rows in each."""
    for place, frame in enumerate(frames):
        frame = pl.DataFrame([_inert(column) for column in frame])
        frame.columns = _inert(pl.Series(frame.columns)).to_list()
        file.write(frame.write_csv(include_header=place == 0).encode())
        yield frame.height


def write_json(frames: Iterable[pl.DataFrame], file: BinaryIO) -> Iterator[int]:
    """Like `write_csv`, as an array with an object for each row."""
    opening = b"["
    for frame in frames:
        frame = frame.with_columns([as_text(x) for x in frame if x.dtype == pl.Binary])
        file.write(opening + frame.write_ndjson().rstrip().replace("\n", ",\n").encode())
        opening = b",\n"
        yield frame.height
    file.write(b"[]\n" if opening == b"[" else b"]\n")
