"""Which columns of a frame hold numbers or dates, whatever type they came in."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.tables.conventions import (
    Habits,
    Parsed,
    is_present,
    numbered,
    parse_dates,
    parse_numbers,
)

Quantity = Literal["number", "date"]

_SAMPLE_ROWS = 500
# Leading zeros, or more digits than a float holds: a code, not an amount.
_CODE = r"^(0\d+|\d{16,})$"
_NUMBER_SHAPE = r"^\D{0,3}\d[\d\s.,'\u2019eE+-]*\W{0,3}$"
_DATE_SHAPE = r"\d[-/.]\d\d?[-/.]\d|\d[-/ ]\pL{3,9}[-/., ]+\d|\pL{3}\.? \d\d?,? \d{4}"


class Frame(NamedTuple):
    cells: pl.DataFrame
    has_names: bool
    rows: Indices  # each one's number in its file, from 1 under the header

    @classmethod
    def of(cls, cells: pl.DataFrame, has_names: bool, first_row: int = 1) -> "Frame":
        return cls(cells, has_names, np.arange(first_row, first_row + cells.height))

    def where(self, is_kept: Array) -> "Frame":
        if is_kept.all():
            return self
        return Frame(self.cells.filter(is_kept), self.has_names, self.rows[is_kept])


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def as_frame(X: Any) -> Frame:
    """Return a pandas or Polars frame, or a two-dimensional array of objects, in Polars."""
    if isinstance(X, pl.DataFrame | pl.LazyFrame):
        return Frame.of(X.collect() if isinstance(X, pl.LazyFrame) else X, True)
    if not is_frame(X):
        columns = [_objects(numbered(place), cells) for place, cells in enumerate(X.T)]
        return Frame.of(pl.DataFrame(columns), False)
    if not hasattr(X, "iloc"):
        return Frame.of(pl.DataFrame(X), True)
    has_names = any(isinstance(name, str) for name in X.columns)
    names = [str(name) if has_names else numbered(at) for at, name in enumerate(X.columns)]
    if len(set(names)) < len(names):
        raise ValueError("X has several columns of the same name. Rename them.")
    columns = [_from_pandas(name, each) for name, (_, each) in zip(names, X.items(), strict=True)]
    return Frame.of(pl.DataFrame(columns), has_names)


def _objects(name: str, cells: Any) -> pl.Series:
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Polars would need pyarrow for this."""
    kind = column.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported, as in the column {name!r}.")
    if kind in "iub" and not column.hasnans:
        return pl.Series(name, column.to_numpy())
    if kind in "iuf":
        return pl.Series(name, column.to_numpy(np.float64, na_value=np.nan), nan_to_null=True)
    if kind in "Mm":
        return pl.Series(name, column.to_numpy(f"{kind}8[us]"))
    text = _objects(name, column.to_numpy(object, na_value=None))
    return text.cast(pl.Categorical) if column.dtype.name == "category" else text


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return _objects(column.name, column)
    return column.cast(pl.String)


def own_kind(dtype: Any) -> Quantity | None:
    """Return what a column holds, if its type says so."""
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "number" if dtype.is_numeric() or dtype in (pl.Duration, pl.Time) else None


def as_floats(column: pl.Series) -> Floats:
    """Return a typed column's values; dates and times are in seconds."""
    if column.dtype in (pl.Date, pl.Datetime):
        column = column.dt.epoch("ms") / 1000
    elif column.dtype in (pl.Duration, pl.Time):
        column = column.cast(pl.Duration("us")).dt.total_microseconds() / 1e6
    return (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()


def find_quantities(
    cells: pl.DataFrame, habits: Habits, numeric: Collection[str] = ()
) -> dict[str, tuple[Quantity, Parsed]]:
    """Parse those of some columns of text that are mostly numbers or dates, or named `numeric`."""
    if cells.is_empty():
        return {}
    # Columns go end to end, because a table may be far wider than it is long.
    sample = pl.concat(cells.gather_every(cells.height // _SAMPLE_ROWS + 1).get_columns())
    sample = sample.rechunk().str.strip_chars().fill_null("")
    tests = [sample.str.contains(shape) for shape in (_CODE, _NUMBER_SHAPE, _DATE_SHAPE)]
    hits = np.array([test.to_numpy() for test in (*tests, is_present(sample, habits))])
    shares = zip(cells.columns, *hits.reshape(4, cells.width, -1).mean(axis=2), strict=True)
    numbers, dates = [], []
    for name, codes, digits, days, anything in shares:
        if name in numeric or (2 * digits >= anything and not codes):
            numbers.append(name)
        if 2 * days >= anything:
            dates.append(name)
    found: dict[str, tuple[Quantity, Parsed]] = {}
    for name, parsed in parse_numbers(cells[numbers], habits, {}).items():
        if name in numeric or parsed.is_mostly_parsed():
            found[name] = "number", parsed
    dates = [x for x in dates if x not in found and cells[x].str.contains(_DATE_SHAPE).any()]
    for name, parsed in parse_dates(cells[dates], habits, {}).items():
        if parsed.is_mostly_parsed():
            found[name] = "date", parsed
    return found


def misfit(column: pl.Series, row: int, kind: Quantity, notation: str | None) -> str:
    """Say which cell is not what its column holds, for a message that goes on to name the row."""
    cell = column[row].strip()
    how = {".": " with a decimal point", ",": " with a decimal comma"}.get(notation or "", "")
    how = f" that is {notation}" if kind == "date" and notation else how
    remedy = f"If it marks a missing value, pass --missing {cell[:40]!r}"
    if notation and sum(map(str.isalpha, cell)) < 2:
        option = "--dates" if kind == "date" else "--decimal"
        remedy = f"If the file writes {kind}s another way, pass {option}"
    else:
        how = ""
    return f"{column.name!r} is {cell[:40]!r}, which is not a {kind}{how}. Mend the cell. {remedy}"
