"""Numbers, units and dates as people write them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.tables.habits import MOSTLY, Habits
from widemargin.tables.spelling import distinct

_WITH_UNIT = re.compile(r"([A-Z]{3}) -?[\d.,]+|[-+]?[\d.,]*\d ?((?:[^\W\d_]|[°/]){1,8})")
_TIME = re.compile(r"(?i)^(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?$")
SECONDS = "seconds"  # the unit of 14:30 and of 2:05:10
# Only beside a currency's sign: 5 m may be a length, and 300 K a temperature.
_SUMS_OF_MONEY = {"k": 3, "m": 6, "bn?": 9}


def common_unit(column: pl.Series, habits: Habits) -> str:
    """Return what stands beside every number in a column of text, as in 12 kg or EUR 12."""
    units, blank = set(), {*habits.missing, *habits.no_number}
    for cell in map(str.strip, column.drop_nulls().head(200)):
        if cell.lower() not in blank:
            match = _WITH_UNIT.fullmatch(cell)
            units.add(SECONDS if _TIME.match(cell) else (match[1] or match[2]) if match else "")
            if "" in units:
                break
    return units.pop() if len(units) == 1 else ""


def without_unit(column: pl.Series, unit: str) -> pl.Series:
    if not unit:
        return column
    text, word = column.str.strip_chars(), pl.escape_regex(unit)
    if unit == SECONDS:
        parts = text.str.extract_groups(_TIME.pattern).struct.unnest()
        seconds = parts.select(pl.when(pl.col("1").is_not_null()).then(_seconds(*parts.columns)))
        text = seconds.to_series().cast(pl.Int64).cast(pl.String).fill_null(text).alias(text.name)
    return text.str.replace(rf"^{word} |(\d) ?{word}$", "$1")


def _seconds(hour: str, minute: str, second: str, half: str) -> pl.Expr:
    """Return the time on a clock, given the columns that hold its parts."""
    hours, minutes, seconds = map(_part, (hour, minute, second))
    is_late = pl.col(half).str.to_lowercase() == "pm"
    hours = pl.when(is_late.is_null()).then(hours).otherwise(hours % 12 + 12 * is_late)
    return 3600 * hours + 60 * minutes + seconds


def _part(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)


class Parsed(NamedTuple):
    """A column as numbers, or as seconds since 1970. NaN is a cell that is missing or failed."""

    values: Floats
    failures: Indices
    notation: str | None  # None if nothing in the table shows it
    unit: str = ""

    def is_mostly_parsed(self) -> bool:
        n_parsed = np.count_nonzero(~np.isnan(self.values))
        return bool(n_parsed and n_parsed >= MOSTLY * (n_parsed + len(self.failures)))


class _Readings(NamedTuple):
    """A column read in each of two notations."""

    by_notation: dict[str, Floats]
    is_present: Array

    def evidence(self) -> str | None:
        counts = {name: (~np.isnan(values)).sum() for name, values in self.by_notation.items()}
        return max(counts, key=counts.__getitem__) if len(set(counts.values())) > 1 else None

    def doubtful_row(self) -> int | None:
        one, other = self.by_notation.values()
        rows = np.flatnonzero((one < other) | (one > other))
        return int(rows[0]) if len(rows) else None

    def parsed(self, notation: str | None) -> Parsed:
        values = self.by_notation[notation or next(iter(self.by_notation))]
        return Parsed(values, np.flatnonzero(np.isnan(values) & self.is_present), notation)


def _settle(readings: dict[str, _Readings], given: Mapping[str, str | None]) -> dict[str, Parsed]:
    """Read each column as it is given, or as its own cells show, or as the other columns do."""
    own = {name: each.parsed(given.get(name) or each.evidence()) for name, each in readings.items()}
    shown = {each.notation for each in own.values() if each.notation and each.is_mostly_parsed()}
    common = shown.pop() if len(shown) == 1 else None
    return {
        name: own[name] if own[name].notation else readings[name].parsed(common) for name in own
    }


def is_present(text: pl.Series, habits: Habits) -> pl.Series:
    return ~text.str.to_lowercase().is_in([*habits.missing, *habits.no_number]).fill_null(True)


def pointed(text: pl.Series, decimal_mark: str) -> pl.Series:
    return text.str.replace_many([",", "."], [".", ","]) if decimal_mark == "," else text


def _with_point(text: pl.Series) -> Floats:
    """Read numbers that have a decimal point, if any mark."""
    values = text.cast(pl.Float64, strict=False)
    others = (values.is_null() & text.is_not_null()).arg_true()
    if len(others):
        cell = pl.col("cell").str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        for letters, power in _SUMS_OF_MONEY.items():
            cell = cell.str.replace(
                rf"(?i)(\p{{Sc}}.*\d) ?(?:{letters})\b|(\d) ?(?:{letters}) ?\p{{Sc}}",
                f"${{1}}${{2}}e{power}",
            )
        cell = cell.str.replace_all(r"\s*\p{Sc}\s*", "").str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
        bare = pl.col("cell").str.replace(r"\s*%$", "")
        grouped = r"^[-+]?[1-9]\d{0,2}(([, '\u2019]\d{3})+|(,\d\d)+,\d{3})(\.\d*)?(e\d)?$"
        digits = pl.when(bare.str.contains(grouped)).then(bare.str.replace_all("[, '\u2019]", ""))
        number = digits.otherwise(bare).cast(pl.Float64, strict=False)
        number /= pl.when(pl.col("cell").str.ends_with("%")).then(100).otherwise(1)
        cells = text.gather(others).to_frame("cell")
        values = values.scatter(others, cells.select(cell).select(number).to_series())
    return values.to_numpy()


def parse_numbers(
    cells: pl.DataFrame, habits: Habits, known: Mapping[str, str | None]
) -> dict[str, Parsed]:
    """Read columns of text as numbers, in the `known` notations where there are any."""
    readings, step = {}, max(1, 2**21 // max(1, cells.height))
    columns, given = cells.get_columns(), {x: habits.decimal or known.get(x) for x in cells.columns}
    marks = [mark for mark in ".," if not set(given.values()).isdisjoint([mark, None])]
    # Columns go end to end, because a table may be far wider than it is long.
    for group in (columns[first : first + step] for first in range(0, len(columns), step)):
        text = pl.concat(group, rechunk=True).str.strip_chars()
        is_used = is_present(text, habits)
        text, present = text.set(~is_used, None), is_used.to_numpy().reshape(len(group), -1)
        values = {mark: _with_point(pointed(text, mark)).reshape(present.shape) for mark in marks}
        for at, column in enumerate(group):
            readings[column.name] = _Readings({x: values[x][at] for x in marks}, present[at])
    result = _settle(readings, given)
    for name, parsed in result.items():
        row = None if parsed.notation else readings[name].doubtful_row()
        if row is None or not parsed.is_mostly_parsed():
            continue
        cell = cells[name][row].strip()
        # Those who write decimal commas save with semicolons, or at least not with commas.
        if habits.delimiter == ";" or ("," in cell and habits.delimiter not in ("", ",")):
            raise ValueError(
                f"In the column {name!r}, {cell!r} could have a decimal mark or a thousands "
                "separator, and nothing in the table tells which. Pass --decimal point or "
                "--decimal comma."
            )
        result[name] = parsed._replace(notation=".")
    return result


_CLOCK_AT_END = r"(?i)(?:T|,? +)\d\d?:\d\d.*$"
_CLOCK = (
    r"(?i)^(?:T|,? +)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?"
    r" ?(?<half>[ap]m)? ?(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<east>\d\d):?(?<more>\d\d)?)?$"
)
# For each shape of a date, with hyphens for separators, its formats if the day or month is first.
_DATE_FORMATS = {
    r"^\d{4}-\d\d?-\d\d?$": ("%Y-%m-%d", "%Y-%m-%d"),
    r"^\d\d?-\d\d?-\d{4}$": ("%d-%m-%Y", "%m-%d-%Y"),
    r"^\d\d?-\d\d?-\d\d$": ("%d-%m-%y", "%m-%d-%y"),
    r"^\d\d?-\pL+-\d{4}$": ("%d-%B-%Y", "%d-%B-%Y"),
    r"^\d\d?-\pL+-\d\d$": ("%d-%B-%y", "%d-%B-%y"),
    r"^\pL+-\d\d?-\d{4}$": ("%B-%d-%Y", "%B-%d-%Y"),
}
_SHORT_DATES = {
    r"^(\d{4})(\d\d)(\d\d)$": "$1-$2-$3",
    r"^(\d{4}-\d\d)$": "$1-01",
    r"^(\pL+-\d{4})$": "01-$1",
}


def _clock_seconds(clocks: pl.Series) -> Floats:
    """Return the seconds after midnight in UTC: 0 for no clock, and NaN for a faulty one."""
    parts = clocks.str.extract_groups(_CLOCK).struct.unnest().with_columns(text=clocks)
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = sign * (3600 * _part("east") + 60 * _part("more"))
    is_sound = pl.col("hour").is_not_null() | (pl.col("text") == "")
    seconds = pl.when(is_sound).then(_seconds("hour", "minute", "second", "half") - offset)
    return parts.select(seconds).to_series().to_numpy()


def _day_seconds(days: pl.Series) -> pl.DataFrame:
    """Return the seconds since 1970, in a column for each order of day and month."""
    # With dots, the day always comes first; but 1.2.10 is a version.
    is_dotted = pl.col("day").str.contains(r"^\d\d?\.\d\d?\.\d+$")
    is_version = is_dotted & ~pl.col("day").str.contains(r"\d{4}$|^\d\d\.\d\d\.\d\d$")
    hyphened: pl.Expr = pl.when(~is_version).then(pl.col("day").str.replace_all(r"[-/.,\s]+", "-"))
    for shape, whole in _SHORT_DATES.items():
        hyphened = hyphened.str.replace(shape, whole)
    parts = days.to_frame("day").select(day=hyphened, is_dotted=is_dotted)
    day_first, month_first = (
        pl.coalesce(
            pl.when(pl.col("day").str.contains(shape))
            .then("day")
            .str.to_date(formats[order], strict=False)
            for shape, formats in _DATE_FORMATS.items()
        ).dt.epoch("s")
        for order in (0, 1)
    )
    month_first = pl.when("is_dotted").then(day_first).otherwise(month_first)
    return parts.select(day_first.alias("day-first"), month_first.alias("month-first"))


def _date_readings(column: pl.Series, habits: Habits) -> _Readings:
    text = column.str.strip_chars()
    ending = text.str.extract(_CLOCK_AT_END, 0).fill_null("")
    # A long table has each day, and each time of day, many times.
    (days, on_day), (clocks, at_clock) = distinct(text.str.strip_suffix(ending)), distinct(ending)
    clock = _clock_seconds(clocks)[at_clock]
    readings = {order.name: order.to_numpy()[on_day] + clock for order in _day_seconds(days)}
    return _Readings(readings, is_present(text, habits).to_numpy())


def parse_dates(
    cells: pl.DataFrame, habits: Habits, known: Mapping[str, str | None]
) -> dict[str, Parsed]:
    """Read columns of text as dates, in UTC if they have an offset."""
    readings = {column.name: _date_readings(column, habits) for column in cells}
    result = _settle(readings, {name: habits.dates or known.get(name) for name in readings})
    for name, parsed in result.items():
        row = None if parsed.notation else readings[name].doubtful_row()
        if row is not None and parsed.is_mostly_parsed():
            raise ValueError(
                f"In the column {name!r}, the date {cells[name][row]!r} could have its day or its "
                "month first, and no other date tells which. Pass --dates day-first or "
                "--dates month-first."
            )
    return result
