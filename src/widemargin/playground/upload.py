"""Turns two columns of a user's table into points on the board."""

from typing import Any

import numpy as np
import polars as pl

from widemargin.native.arrays import Floats, Indices
from widemargin.playground.presets import as_points
from widemargin.playground.scenes import N_CLASSES
from widemargin.tables.habits import MISSING
from widemargin.tables.inputs import coded
from widemargin.tables.kinds import as_floats
from widemargin.tables.spelling import counted

_MOST_ROWS = 750


def _column(table: pl.DataFrame, name: str, choices: list[str], kind: str) -> pl.Series:
    if name not in choices:
        raise ValueError(f"The table has no column {kind}named {name!r}.")
    return table[name]


def _classes(column: pl.Series, notes: list[str]) -> tuple[Indices, list[str]]:
    """Return each row's class, or -1 for a row that has none on the board, and their names."""
    if column.dtype.is_numeric() and column.drop_nulls().n_unique() > N_CLASSES:
        values = as_floats(column)
        # The upper class must keep a row, even if most rows hold the largest value.
        middle = min(np.nanmedian(values), np.nanmax(values[values < np.nanmax(values)]))
        notes.append(f"{column.name} is split at {middle:g}.")
        labels = np.where(np.isnan(values), -1, values > middle)
        return labels, [f"≤ {middle:g}", f"> {middle:g}"]
    codes, names, _ = coded(column, MISSING)
    counts = np.bincount(codes, minlength=len(names)) * [name != "" for name in names]
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(N_CLASSES, np.count_nonzero(counts))])
    if len(kept) < np.count_nonzero(counts):
        notes.append(f"Only the {N_CLASSES} commonest classes are shown.")
    numbers = np.full(len(names), -1)
    numbers[kept] = np.arange(len(kept))
    return numbers[codes], [names[place] for place in kept]


def _likely_label(table: pl.DataFrame) -> str:
    """Return a column of few classes, preferring text and the table's ends; or a third column."""
    ends = table.columns[0], table.columns[-1]
    ranks = {x.name: (x.name not in ends, x.dtype.is_numeric()) for x in table.get_columns()[::-1]}
    for name in sorted(ranks, key=ranks.__getitem__):
        if table[name].head(1000).n_unique() > 4 * N_CLASSES:
            continue
        if 2 <= len(set(coded(table[name], MISSING).labels) - {""}) <= N_CLASSES:
            return name
    return table.columns[-1] if table.width > 2 else ""


def _onto_board(X: Floats) -> tuple[Floats, list[list[float]]]:
    """Scale each column to run from -1 to 1, and return what those ends stand for."""
    low, high = X.min(axis=0), X.max(axis=0)
    middle, half = low / 2 + high / 2, np.where(high > low, high / 2 - low / 2, 1)
    return ((X - middle) / half).clip(-1, 1), np.column_stack(
        [middle - half, middle + half]
    ).tolist()


def board_of(
    table: pl.DataFrame, x: str | None = None, y: str | None = None, label: str | None = None
) -> dict[str, Any]:
    """Return the points of the chosen columns, or of likely ones. A `label` of "" is none."""
    numbers = [column.name for column in table if column.dtype.is_numeric()]
    if len(numbers) < 2:
        raise ValueError(
            f"The table has {counted(len(numbers), 'column')} of numbers, and the board needs two."
        )
    label = _likely_label(table) if label is None else label
    likely = sorted(numbers, key=lambda name: name == label)
    x, y, notes = x or likely[0], y or likely[1], list[str]()
    X = np.column_stack(
        [as_floats(_column(table, name, numbers, "of numbers ")) for name in (x, y)]
    )
    labels, names = np.zeros(len(X), np.int64), ["A"]
    if label:
        labels, names = _classes(_column(table, label, table.columns, ""), notes)

    rows = np.flatnonzero(np.isfinite(X).all(axis=1) & (labels >= 0))
    if len(rows) == 0:
        raise ValueError("No row has a value in all the chosen columns.")
    if len(rows) < len(X):
        notes.append(f"Left out {counted(len(X) - len(rows), 'row')} with a gap or another class.")
    if len(rows) > _MOST_ROWS:
        notes.append(f"Showing {_MOST_ROWS} of {len(rows):,} rows, drawn at random.")
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
    places, ranges = _onto_board(X[rows])
    return {
        "columns": table.columns,
        "numbers": numbers,
        "chosen": {"x": x, "y": y, "label": label},
        "points": as_points(places, labels[rows]),
        "ranges": ranges,
        "names": names,
        "notes": notes,
    }
