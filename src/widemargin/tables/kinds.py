"""Which columns of a frame hold numbers or dates, whatever type they came in."""

import re
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.tables.habits import MOSTLY, Habits
from widemargin.tables.notation import (
    Parsed,
    common_unit,
    is_present,
    parse_dates,
    parse_numbers,
    without_unit,
)
from widemargin.tables.spelling import numbered, plain_name

Quantity = Literal["number", "date"]

_SAMPLE_ROWS = 500
# Leading zeros, or more digits than a float holds: a code, not an amount.
_CODE = r"^(0\d+|\d{16,})$"
_NUMBER_SHAPE = r"^\W{0,3}\d[\d\s.,'\u2019eE+-]*\W{0,3}$"
_NUMBER_SHAPE += r"|^\W?\p{Sc} ?[\d.,]+ ?\pL\pL?\)?$|^-?[\d.,]+ ?\pL\pL? ?\p{Sc}$"  # $45K
_DATE_SHAPE = r"\d[-/.]\d\d?[-/.]\d|\d[-/ ]\pL{3,9}[-/., ]+\d|\pL{3}\.? \d\d?,? \d{4}"
_DATE_SHAPE += r"|^(19|20)\d\d[-/](0[1-9]|1[0-2])$|^\pL{3,9}[- ](19|20)\d\d$"
_DIGITS = r"^[-+]?[\d\s.,]+$"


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


def chosen(cells: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Return some columns. `select` takes "*" for a pattern, and `cells[[]]` has every column."""
    return cells[names] if names else pl.DataFrame()


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def as_frame(X: Any) -> Frame:
    """Return a pandas or Polars frame, or a two-dimensional array of objects, in Polars."""
    if isinstance(X, pl.DataFrame | pl.LazyFrame):
        cells = X.collect() if isinstance(X, pl.LazyFrame) else X
        return Frame.of(cells.rename(plain_name), True)
    if not is_frame(X):
        columns = [_objects(numbered(place), cells) for place, cells in enumerate(X.T)]
        return Frame.of(pl.DataFrame(columns), False)
    if not hasattr(X, "iloc"):
        return as_frame(pl.DataFrame(X))
    has_names = any(isinstance(name, str) for name in X.columns)
    names = [
        plain_name(str(name)) if has_names else numbered(at) for at, name in enumerate(X.columns)
    ]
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
        precision = np.float32 if column.dtype.type is np.float32 else np.float64
        return pl.Series(name, column.to_numpy(precision, na_value=np.nan), nan_to_null=True)
    if kind in "Mm":
        return pl.Series(name, column.to_numpy(f"{kind}8[us]"))
    text = _objects(name, column.to_numpy(object, na_value=None))
    return text.cast(pl.Categorical) if column.dtype.name == "category" else text


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration):
        return _objects(column.name, column.to_list())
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


def plain_values(cells: pl.DataFrame, names: Collection[str]) -> dict[str, Floats]:
    """Return those of some columns that hold floats or integers; for a wide table, at one go."""
    kinds = zip(cells.columns, cells.dtypes, strict=True)
    plain = [name for name, kind in kinds if name in names and type(kind) in (pl.Float64, pl.Int64)]
    columns = chosen(cells, plain).to_numpy().astype(np.float64, copy=False).T
    return dict(zip(plain, columns, strict=False))


def _shares(cells: pl.DataFrame, habits: Habits) -> Array:
    """Return each column's share of codes, of numbers, of dates, and of cells with anything."""
    # Columns go end to end, because a table may be far wider than it is long.
    sample = pl.concat(cells.gather_every(cells.height // _SAMPLE_ROWS + 1).get_columns())
    sample = sample.rechunk().str.strip_chars().fill_null("")
    codes, digits, days = (sample.str.contains(x) for x in (_CODE, _NUMBER_SHAPE, _DATE_SHAPE))
    hits = np.array(
        [x.to_numpy() for x in (codes, digits & ~days, days, is_present(sample, habits))]
    )
    return hits.reshape(4, cells.width, -1).mean(axis=2).T


def _has_few_words(column: pl.Series) -> bool:
    """Spare a long column of labels, some of them digits, from being parsed in full."""
    sample = column.head(_SAMPLE_ROWS).unique().str.strip_chars()
    return (~sample.str.contains(_NUMBER_SHAPE)).sum() < 10


def _is_spoilt(column: pl.Series, parsed: Parsed) -> bool:
    """Say whether many different numbers are mixed with a word or two, or with other numbers."""
    others = column.gather(parsed.failures).unique().str.strip_chars()
    n_numbers = len(np.unique(parsed.values)) + others.str.contains(r"^-?\d+[.,]\d+$").sum()
    return n_numbers > 20 and (~others.str.contains(_DIGITS)).sum() <= 2


def find_quantities(
    cells: pl.DataFrame, habits: Habits, numeric: Collection[str] = ()
) -> dict[str, tuple[Quantity, Parsed]]:
    """Parse those of some columns of text that are mostly numbers or dates, or named `numeric`."""
    if cells.is_empty():
        return {}
    units = {column.name: common_unit(column, habits) for column in cells}
    for name in [name for name, unit in units.items() if unit and name not in numeric]:
        units[name] *= cells[name].n_unique() > 10  # 4G and 5G are labels
    bare = cells.with_columns([without_unit(cells[x], unit) for x, unit in units.items() if unit])
    numbers, dates = [], []
    for name, (codes, digits, days, anything) in zip(units, _shares(bare, habits), strict=True):
        may_be_numbers = digits >= MOSTLY * anything or (digits and _has_few_words(bare[name]))
        if name in numeric or (may_be_numbers and not codes):
            numbers.append(name)
        if 2 * days >= anything:
            dates.append(name)
    found: dict[str, tuple[Quantity, Parsed]] = {}
    for name, parsed in parse_numbers(chosen(bare, numbers), habits, {}).items():
        if name in numeric or parsed.is_mostly_parsed() or _is_spoilt(bare[name], parsed):
            found[name] = "number", parsed._replace(unit=units[name])
    dates = [x for x in dates if x not in found and cells[x].str.contains(_DATE_SHAPE).any()]
    for name, parsed in parse_dates(chosen(cells, dates), habits, {}).items():
        if parsed.is_mostly_parsed():
            found[name] = "date", parsed
    return found


def as_packed_dates(column: pl.Series, values: Floats, habits: Habits) -> Parsed | None:
    """Parse a column of numbers if they are all dates such as 20240131."""
    if values[0] < 1900_00_00 or not 1900_00_00 < np.fmax.reduce(values) < 2100_00_00:
        return None
    parsed = parse_dates(as_text(column).to_frame(), habits, {})[column.name]
    return None if len(parsed.failures) else parsed


def misfit(column: pl.Series, row: int, kind: Quantity, parsed: Parsed) -> str:
    """Say which cell is not what its column holds, for a message that goes on to name the row."""
    cell, how = column[row].strip()[:40], f" of {parsed.unit}" if parsed.unit else ""
    remedy = f"If it marks a missing value, pass --missing {cell!r}"
    if parsed.notation and kind == "date" and re.search(r"\d[-/]\d", cell):
        how, remedy = f" that is {parsed.notation}", "If the file has the other order, pass --dates"
    elif parsed.notation and kind == "number" and re.match(_DIGITS, cell):
        how = f" with a decimal {'point' if parsed.notation == '.' else 'comma'}"
        remedy = "If the file has the other mark, pass --decimal"
    # As with a line of units, or of a survey's questions.
    is_on_top = parsed.failures[-1] == len(parsed.failures) - 1 < 3 < len(column)
    mend = "Mend the cell" + ", or delete the row if it belongs to the header" * bool(is_on_top)
    return f"{column.name!r} is {cell!r}, which is not a {kind}{how}. {mend}. {remedy}"
