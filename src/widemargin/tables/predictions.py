"""Predictions as a table, and that table as text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from widemargin.tables import endings
from widemargin.tables.encoder import Encoder, Levels
from widemargin.tables.kinds import as_text
from widemargin.tables.loading import Batch, new_rows
from widemargin.tables.model import TableModel
from widemargin.tables.source import ReadOptions

# Writes frames as one table, and yields the number of rows in each.
Writer = Callable[[Iterable[pl.DataFrame], BinaryIO], Iterator[int]]

_BINARY_ENDINGS = (*endings.WORKBOOK, *endings.PARQUET, *endings.PACKED, ".zip")
_FEATURES_AT_ONCE = 2**21
_FAR = 100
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


def _far_out(encoder: Encoder, numbers: Any) -> dict[str, int]:
    """Count each column's values that lie far from all that the model has seen."""
    if encoder.scaling is None or encoder.schema.is_sparse:
        return {}
    mean, reach = encoder.scaling.mean, _FAR * encoder.scaling.deviation
    counts = np.count_nonzero((numbers < mean - reach) | (numbers > mean + reach), axis=0)
    return {encoder.schema.name_of(at): int(counts[at]) for at in np.flatnonzero(counts).tolist()}


def predictions(
    model: TableModel,
    batches: Iterable[Batch],
    wants_probabilities: bool,
    note: Callable[[str], None],
) -> Iterator[pl.DataFrame]:
    """Yield the kept columns, the prediction and the probabilities, some rows at a time."""
    encoder, unseen, far = model.encoder, Counter[str](), Counter[str]()
    step = 2**16 if encoder.is_sparse else max(1, _FEATURES_AT_ONCE // encoder.n_features)
    for inputs, kept in batches:
        pairs = zip(encoder.vocabularies, inputs.categories, strict=False)
        for place, (levels, column) in enumerate(pairs, encoder.n_numbers):
            assert isinstance(levels, Levels)
            unseen[encoder.schema.name_of(place)] += int((levels.places(column) < 0).sum())
        far.update(_far_out(encoder, inputs.numbers))
        for first in range(0, inputs.n_rows, step):
            rows = np.arange(first, min(first + step, inputs.n_rows))
            columns = _columns(model, encoder.features(inputs.take(rows)), wants_probabilities)
            if clash := {column.name for column in columns}.intersection(kept.columns):
                raise ValueError(f"{clash.pop()!r} cannot be kept: the output has such a column.")
            yield pl.DataFrame([*kept.slice(first, step), *columns])
    for tally, what in (
        (unseen, "a category that was rare or absent in training"),
        (far, f"a value over {_FAR} deviations from the training mean, which may be a mistake"),
    ):
        if counts := [f"{name!r} in {count:,}" for name, count in tally.most_common(10) if count]:
            note(f"Rows with {what}: {', '.join(counts)}.")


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


def _write_csv(
    frames: Iterable[pl.DataFrame], file: BinaryIO, separator: str = ","
) -> Iterator[int]:
    for place, frame in enumerate(frames):
        frame = pl.DataFrame([_inert(column) for column in frame])
        frame.columns = _inert(pl.Series(frame.columns)).to_list()
        file.write(frame.write_csv(include_header=place == 0, separator=separator).encode())
        yield frame.height


def _records(frame: pl.DataFrame) -> str:
    return frame.with_columns([as_text(x) for x in frame if x.dtype == pl.Binary]).write_ndjson()


def _write_json_lines(frames: Iterable[pl.DataFrame], file: BinaryIO) -> Iterator[int]:
    for frame in frames:
        file.write(_records(frame).encode())
        yield frame.height


def _write_json(frames: Iterable[pl.DataFrame], file: BinaryIO) -> Iterator[int]:
    opening = b"["
    for frame in frames:
        file.write(opening + _records(frame).rstrip().replace("\n", ",\n").encode())
        opening = b",\n"
        yield frame.height
    file.write(b"[]\n" if opening == b"[" else b"]\n")


_WRITERS: dict[str, Writer] = {
    ".tsv": partial(_write_csv, separator="\t"),
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}


def writer_for(ending: str) -> Writer:
    """Return the writer that a file name's ending calls for, which is usually that of CSV."""
    if ending in _BINARY_ENDINGS:
        raise ValueError(
            f"Predictions are written as text, which a {ending} file is not. Give a name that "
            f"ends in .csv, {', '.join(_WRITERS)}."
        )
    return _WRITERS.get(ending, _write_csv)
