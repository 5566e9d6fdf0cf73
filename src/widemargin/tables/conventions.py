"""How people write tables, where the libraries leave off: headers, names, numbers and dates."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from widemargin.native.arrays import Array, Floats, Indices

MISSING = ("", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "nat", "\\n")
# Among labels, these are labels.
NO_NUMBER = (
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "none", "missing", "unknown", "n.a."),
    *("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
)
# A column with this share of numbers is one of numbers, and its other cells are mistakes.
MOSTLY = 0.8
MOST_TITLE_LINES = 50

_NUMBER_OR_DATE = re.compile(r"(?=.*\d)[-+\N{MINUS SIGN}\d\s.,'/:%$€£¥₹()eETZ]+")
_DECIMAL = re.compile(r"[-+]?(?:0|[1-9]\d{0,14})(?:\.\d+)?")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


@dataclass(frozen=True)
class Habits:
    """What is known of how a table's cells are written. The user's word settles a notation."""

    delimiter: str = ""  # none for a data frame, a workbook or the like
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "day-first" or "month-first"
    missing: tuple[str, ...] = MISSING
    no_number: tuple[str, ...] = NO_NUMBER
    encoding: str | None = None  # the code page, of text that is not Unicode

    @cached_property
    def marker_numbers(self) -> list[float]:
        return [float(text) for text in self.missing if _DECIMAL.fullmatch(text)]


def fold_form(text: str) -> str:
    """Return what is left of a label without its spaces, and its last full stop or ".0"."""
    key = "".join(unicodedata.normalize("NFKC", text).split())
    return (key.removesuffix(".0") if _DECIMAL.fullmatch(key) else key.removesuffix(".")) or key


def fold(text: str) -> str:
    """Also take away its case, and its format if it is a number."""
    key = fold_form(text).casefold()
    return repr(float(key)).removesuffix(".0") if _DECIMAL.fullmatch(key) else key


def fold_name(name: str) -> str:
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def _fold_far(text: str) -> str:
    """A spreadsheet or a database turns 00123 into 123, and true into 1."""
    key = fold(text)
    return (key.lstrip("0") or "0") if key.isdigit() else {"true": "1", "false": "0"}.get(key, key)


def match_labels(labels: Iterable[str], known: Sequence[str]) -> Indices:
    """Return the place of each label among the known ones, by the closest spelling, or -1."""
    labels = list(labels)
    found = np.full(len(labels), -1)
    for key in (str, fold_form, fold, _fold_far):
        if unmatched := np.flatnonzero(found < 0).tolist():
            places = {key(label): place for place, label in enumerate(known)}
            found[unmatched] = [places.get(key(labels[at]), -1) for at in unmatched]
    return found


def match_names(wanted: Iterable[str], names: Sequence[str]) -> list[str | None]:
    """Return the column that each name means: itself, or else one spelt almost like it."""
    wanted = list(wanted)
    exact, alike = set(names), dict[str, list[str]]()
    if not exact.issuperset(wanted):
        for name in sorted(exact.difference(wanted)):
            alike.setdefault(fold_name(name), []).append(name)
    found = [[name] if name in exact else alike.get(fold_name(name), []) for name in wanted]
    for name, columns in zip(wanted, found, strict=True):
        if len(columns) > 1:
            raise ValueError(f"{name!r} could be any of the columns {columns}. Rename one.")
    return [columns[0] if columns else None for columns in found]


def distinct(text: pl.Series) -> tuple[pl.Series, Indices]:
    """Return a column's different texts in order, with "" for none, and each row's place there."""
    text = text.fill_null("")
    spellings = text.unique().sort()
    return spellings, text.cast(pl.Enum(spellings)).to_physical().to_numpy().astype(np.int64)


def numbered(place: int) -> str:
    return f"column {place + 1}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Layout(NamedTuple):
    start: int  # the row of the header, or else the first row of data
    has_header: bool
    n_cells: int  # in most rows, counting empty ones at the end


def find_layout(
    rows: list[list[str]], header: bool | None, expected: Collection[str], usual: bool
) -> Layout:
    """Find where a table starts among its first rows, of which one at least is not empty.

    `header` is the user's word, `expected` are names that a header would have, and `usual` says
    whether to take a header for granted where the cells cannot tell.
    """
    filled = {place: size for place, row in enumerate(rows) if (size := sum(map(bool, row)))}
    lengths = Counter(len(rows[place]) for place in filled)
    n_cells = max(lengths, key=lambda length: length * lengths[length])
    sizes = sorted(size for place, size in filled.items() if len(rows[place]) == n_cells)
    fullest = sizes[-1 - len(sizes) // 20]  # a few rows may have remarks beside them
    leading = list(filled)[: MOST_TITLE_LINES + 1]
    below = [at for at in leading if not rows[at][0].startswith("#")]
    if below and below[0] != leading[0] and _is_header(rows[below[0]], rows[below[0] + 1 :], False):
        leading = below  # what is above are comments
    # An index column often has no name.
    full = next((at for at in leading if filled[at] + (not rows[at][0]) >= fullest), leading[0])
    first = next((at for at in leading if len(rows[at]) >= n_cells), full)
    first = min(first, full)
    if header is False:
        return Layout(first, False, n_cells)
    wanted = set(map(fold_name, expected))
    hits = {at: len(wanted.intersection(map(fold_name, rows[at]))) for at in leading if at <= full}
    best = max(hits, key=lambda at: (hits[at], at))
    if hits[best] and filled[best] > fullest / 2:
        return Layout(best, True, n_cells)
    are_titles = all(filled[at] <= max(2, fullest / 2) for at in hits if first <= at < full)
    for start in (full, first) if are_titles else (first,):
        if header or _is_header(rows[start], rows[start + 1 :], usual):
            return Layout(start, True, n_cells)
    return Layout(first, False, n_cells)


def _is_header(row: list[str], body: list[list[str]], usual: bool) -> bool:
    body = [cells for cells in body if len(cells) >= len(row) and any(cells)]
    blank = {*MISSING, *NO_NUMBER}
    recurs, has_numbers = [], False
    for place, top in enumerate(row):
        cells = [cells[place] for cells in body if cells[place].casefold() not in blank]
        n_numbers = sum(1 for cell in cells[:100] if _NUMBER_OR_DATE.fullmatch(cell))
        is_number = _NUMBER_OR_DATE.fullmatch(top) is not None
        has_numbers |= is_number
        if is_number or top.casefold() in blank or not cells:
            continue
        if n_numbers >= MOSTLY * len(cells[:100]):
            return True
        if top in cells or 10 * len(set(cells)) <= len(cells):
            recurs.append(top in cells)
    # pandas numbers the columns of a frame that has no names.
    if usual and len(row) > 2 and row == [str(place) for place in range(len(row))]:
        return len(row) > 4 or any("." in cell for cells in body for cell in cells)
    if has_numbers:  # years or wavelengths may head columns, beside the name of a label
        return usual and bool(recurs) and not any(recurs)
    return 2 * sum(recurs) < len(recurs) if recurs else usual


def plain_name(name: str) -> str:
    """Polars takes "^...$" for a pattern. A space ends that, and matching names ignores it."""
    return f"{name} " if name.startswith("^") and name.endswith("$") else name


def column_names(header: list[str]) -> list[str]:
    names = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in header]
    names = [plain_name(name) or numbered(place) for place, name in enumerate(names)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"The header has {twice[0]!r} more than once. Rename one of those columns or, "
            "if that row is data, pass --no-header."
        )
    return names


def is_total(cells: pl.DataFrame) -> bool:
    """Say whether the last row is a spreadsheet's row of totals."""
    if cells.height < 3:
        return False
    for place, cell in enumerate(cells.row(-1)):
        if isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()):
            return (cells.to_series(place) == cell).sum() == 1
        if cell:
            break
    return False


def repeated_headers(cells: pl.DataFrame) -> Array:
    """Mark the rows that repeat the header, as in files that were put end to end."""
    is_header = np.full(cells.height, cells.width > 1 and {*map(type, cells.dtypes)} == {pl.String})
    for column in cells.iter_columns():
        if not is_header.any():
            break
        is_header &= column.str.strip_chars(" \ufeff").eq_missing(column.name).to_numpy()
    return is_header


_WITH_UNIT = re.compile(r"([A-Z]{3}) -?[\d.,]+|[-+]?[\d.,]*\d ?((?:[^\W\d_]|[°/]){1,8})")
_TIME = re.compile(r"(?i)^(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?$")
SECONDS = "seconds"  # the unit of 14:30 and of 2:05:10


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
        cell = cell.str.replace_all(r"\s*\p{Sc}\s*", "").str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
        bare = pl.col("cell").str.replace(r"\s*%$", "")
        grouped = r"^[-+]?[1-9]\d{0,2}(([, '\u2019]\d{3})+|(,\d\d)+,\d{3})(\.\d*)?$"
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


_CLOCK = (
    r"(?i)^(?<day>.*?)(?:(?:T|,? +)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?"
    r" ?(?<half>[ap]m)? ?(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<east>\d\d):?(?<more>\d\d)?)?)?$"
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


def _date_readings(column: pl.Series, habits: Habits) -> _Readings:
    spellings, places = distinct(column)  # a long table has each day many times
    text = spellings.str.strip_chars()
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    # With dots, the day always comes first; but 1.2.10 is a version.
    is_dotted = pl.col("day").str.contains(r"^\d\d?\.\d\d?\.\d+$")
    is_version = is_dotted & ~pl.col("day").str.contains(r"\d{4}$|^\d\d\.\d\d\.\d\d$")
    hyphened: pl.Expr = pl.when(~is_version).then(pl.col("day").str.replace_all(r"[-/.,\s]+", "-"))
    for shape, whole in _SHORT_DATES.items():
        hyphened = hyphened.str.replace(shape, whole)
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = sign * (3600 * _part("east") + 60 * _part("more"))
    clock = _seconds("hour", "minute", "second", "half") - offset
    parts = parts.select(day=hyphened, clock=clock, is_dotted=is_dotted)
    day_first, month_first = (
        pl.coalesce(
            pl.when(pl.col("day").str.contains(shape))
            .then("day")
            .str.to_date(formats[order], strict=False)
            for shape, formats in _DATE_FORMATS.items()
        ).dt.epoch("s")
        + pl.col("clock")
        for order in (0, 1)
    )
    both = parts.select(a=day_first, b=pl.when("is_dotted").then(day_first).otherwise(month_first))
    readings = {"day-first": both["a"].to_numpy(), "month-first": both["b"].to_numpy()}
    readings = {order: seconds[places] for order, seconds in readings.items()}
    return _Readings(readings, is_present(text, habits).to_numpy()[places])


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
