"""The commands' reader, for use from Python."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from widemargin.native.arrays import Floats
from widemargin.tables.habits import Habits
from widemargin.tables.kinds import find_quantities
from widemargin.tables.parts import open_table
from widemargin.tables.source import DECIMAL_MARKS, Expected, LibsvmSource, ReadOptions
from widemargin.tables.spelling import numbered

DATE_ORDERS = ("day-first", "month-first")
_MOST_DENSE_CELLS = 2**28
_MOST_ALWAYS_STRIPPED = 100_000


def read_table(
    path: Any,
    *,
    sheet: str | int | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    missing: Sequence[str] = (),
) -> pl.DataFrame:
    """Read CSV, TSV, Excel, Parquet, JSON Lines or LIBSVM data into a Polars frame.

    Columns that hold only numbers or dates get those types. The rest stay text, as do codes with
    leading zeros. Without a header, the columns are "column 1" and so on. The keywords are the
    commands' options of the same names, and are needed only where the file is ambiguous. What
    is skipped or guessed is logged, as a warning of the logger "widemargin".
    """
    if decimal not in (None, *DECIMAL_MARKS) or dates not in (None, *DATE_ORDERS):
        raise ValueError(f"decimal must be one of {[*DECIMAL_MARKS]}, and dates of {DATE_ORDERS}.")
    markers = (missing,) if isinstance(missing, str) else tuple(missing)
    options = ReadOptions(sheet, header, delimiter, encoding, decimal, dates, markers)
    with open_table(path, options, Expected(), logging.getLogger("widemargin").warning) as source:
        if isinstance(source, LibsvmSource):
            return _dense(source)
        return _typed(source.whole().cells, source.habits, source.is_sheet)


def _dense(source: LibsvmSource) -> pl.DataFrame:
    from widemargin.tables.libsvm_data import read_libsvm

    rows = read_libsvm(source.stream)
    X = rows.matrix()
    if X.shape[0] * X.shape[1] > _MOST_DENSE_CELLS:
        raise ValueError(
            f"As a frame it would have {X.shape[0]:,} x {X.shape[1]:,} cells, and the limit is "
            f"{_MOST_DENSE_CELLS:,}. `widemargin fit` keeps it sparse."
        )
    features = pl.DataFrame(X.toarray(), [numbered(at) for at in range(X.shape[1])], orient="row")
    return features.insert_column(0, _whole_if_possible(pl.Series("label", rows.labels)))


def _whole_if_possible(column: pl.Series) -> pl.Series:
    if not all(value is None or value.is_integer() for value in column.head(3)):
        return column
    whole = column.cast(pl.Int64, strict=False)
    return whole if whole.eq_missing(column).all() else column


def _dates(name: str, seconds: Floats) -> pl.Series:
    moments = pl.Series(name, np.rint(seconds * 1e6), nan_to_null=True).cast(pl.Datetime("us"))
    return moments if np.nanmax(seconds % 86400) else moments.cast(pl.Date)


def _tidy(table: pl.DataFrame) -> pl.DataFrame:
    """Strip the text. That is slow, so a long table is first searched for the need of it."""
    text = pl.col(pl.String)
    if table.height >= _MOST_ALWAYS_STRIPPED:
        needs = table.select(((text < "!") | text.str.ends_with(" ")).any())
        text = pl.nth([table.get_column_index(x.name) for x in needs if x.item()])
    return table.with_columns(text.str.strip_chars().replace("", None))


def _typed(cells: pl.DataFrame, habits: Habits, is_sheet: bool) -> pl.DataFrame:
    found = find_quantities(cells.select(pl.col(pl.String)), habits)
    markers = habits.marker_numbers

    def typed(column: pl.Series) -> pl.Series:
        kind, parsed = found.get(column.name, (None, None))
        if parsed is not None and len(parsed.failures) == 0 and not parsed.unit:
            if kind == "date":
                return _dates(column.name, parsed.values)
            if is_sheet:
                column = pl.Series(column.name, parsed.values, nan_to_null=True)
        if is_sheet and markers and column.dtype.is_numeric():
            column = column.set(column.cast(pl.Float64).is_in(markers), None)
        return _whole_if_possible(column) if is_sheet and column.dtype == pl.Float64 else column

    return _tidy(pl.DataFrame([typed(column) for column in cells]))
