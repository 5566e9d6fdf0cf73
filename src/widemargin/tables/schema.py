"""What each column of a table is. This is decided once, without the target, and stored."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from widemargin.native.arrays import Floats, Indices
from widemargin.tables.habits import Habits
from widemargin.tables.kinds import (
    Frame,
    Quantity,
    as_floats,
    as_packed_dates,
    as_text,
    find_quantities,
    misfit,
    own_kind,
    plain_values,
)
from widemargin.tables.notation import SECONDS, Parsed
from widemargin.tables.spelling import fold, fold_form, match_names, numbered

Role = Literal["target", "weights", "group"]
Kind = Literal["number", "date", "category", "text", "unused"] | Role
ROLES = ("target", "weights", "group")
# Chinese and Japanese are written without spaces.
IDEOGRAPH = r"\p{Han}\p{Hiragana}\p{Katakana}"

_ID, _COUNTER = "an identifier", "an identifier, which counts the rows"
_LONE = "empty but for one cell"
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](Id|ID)$")
_COUNTER_NAME = re.compile(
    r"(?i)(^|[\W_])(no|nr|num|number|index|key|row|code|serial|account|phone|ssn|unnamed: 0)\.?$"
    r"|(customer|client|user|order|patient|student|employee|product|item|record)(id|no|number)$"
    r"|^(#|order|obs|seq|sl|rownames|instant)$"
)
_TIME_NAME = re.compile(r"(?i)year|time|date|day|month|week|age$")


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    notation: str | None = None  # the decimal mark, or the order of day and month
    has_gaps: bool = False
    keeps_na: bool = False  # "NA" is a category beside the empty cell
    reason: str = ""  # for leaving it out
    unit: str = ""  # that is written beside its numbers
    keeps_case: bool = False  # "Aa" and "AA" are two categories

    def fold(self, label: str) -> str:
        return fold_form(label) if self.keeps_case else fold(label)

    def missing_markers(self, habits: Habits) -> list[str]:
        return [text for text in habits.missing if not (self.keeps_na and text == "na")]


@dataclass(frozen=True)
class Schema:
    """A table's columns, in the order of its file; a matrix has only a width."""

    width: int  # not counting the target, weights and group
    columns: tuple[Column, ...] = ()
    has_names: bool = False
    habits: Habits = field(default_factory=Habits)
    is_sparse: bool = False
    first_index: int = 1  # of a LIBSVM file
    takes_any_width: bool = False  # as the models of LIBSVM do

    @property
    def names(self) -> list[str] | None:
        """The columns of X, if they have names."""
        return [x.name for x in self.columns if x.kind not in ROLES] if self.has_names else None

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]

    @cached_property
    def used(self) -> list[Column]:
        """The columns that become features, in the order of those features."""
        return self.of_kind("number", "date") + self.of_kind("category") + self.of_kind("text")

    def name_of(self, place: int) -> str:
        """Return the name of one of the columns that are used."""
        return self.used[place].name if self.columns else numbered(place)

    def as_table(self) -> "Schema":
        """Return the schema of a table that holds this matrix."""
        return Schema(self.width, tuple(Column(numbered(at), "number") for at in range(self.width)))

    def locate(self, names: Sequence[str], has_names: bool) -> dict[str, str]:
        """Return, for each of our columns that another table has, its name there."""
        ours = [column.name for column in self.columns]
        if has_names:
            found = dict(zip(ours, match_names(ours, names), strict=True))
            if self.has_names or all(found[x.name] for x in self.columns if x.kind not in ROLES):
                return {name: theirs for name, theirs in found.items() if theirs}
            if not self.of_kind("target"):
                target = evident_target(names)
                names = [name for name in names if name != target]
        for absent in ((), ("target",), ROLES):
            ours = [column.name for column in self.columns if column.kind not in absent]
            if len(ours) == len(names):
                return dict(zip(ours, names, strict=True))
        raise ValueError(
            f"X has {len(names)} features, but the model is expecting {self.width} features as "
            "input. Where either table has no header, columns are matched by their position."
        )


@dataclass(frozen=True)
class Overrides:
    """The user's word on columns, each by its name or its position from 1."""

    drop: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    text: Sequence[str | int] = ()
    numeric: Sequence[str | int] = ()


def evident_target(names: Sequence[str]) -> str | None:
    """Return the one column whose name says that it is the target."""
    found = [name for name in names if name.lower() in ("target", "label", "class")]
    return found[0] if len(found) == 1 else None


def find_column(wanted: str | int, names: Sequence[str], option: str) -> str:
    """Return the column that a name, a position from 1 or "last" stands for."""
    text = str(wanted).strip()
    if not isinstance(wanted, int) and (name := match_names([str(wanted)], names)[0]):
        return name
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    if text.lower() == "last":
        return names[-1]
    close = get_close_matches(text, names, 1)
    listed = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
    raise ValueError(
        f"There is no column {text!r} for {option}. "
        + (f"Did you mean {close[0]!r}? " if close else "")
        + f"The columns are {listed}; a position from 1 to {len(names)}, or 'last', will do too."
    )


def forced_kinds(overrides: Overrides, names: Sequence[str]) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    options: dict[str, Kind] = {
        "categorical": "category",
        "text": "text",
        "numeric": "number",
        "drop": "unused",
    }
    for option, kind in options.items():
        wanted = getattr(overrides, option)
        for item in [wanted] if isinstance(wanted, str | int) else () if wanted is None else wanted:
            is_list = isinstance(item, str) and not match_names([item], names)[0]
            for part in str(item).split(",") if is_list else [item]:
                name = find_column(part, names, f"--{option}")
                if kinds.setdefault(name, kind) != kind:
                    raise ValueError(f"The column {name!r} is given two kinds. Choose one.")
    return kinds


def _is_whole(values: Floats) -> bool:
    return bool((values[:20] == np.rint(values[:20])).all() and (values == np.rint(values)).all())


def _quantity(name: str, kind: Quantity, parsed: Parsed, is_forced: bool, leads: bool) -> Column:
    """A column that `leads` a table, and numbers its rows, is an identifier under any name."""
    values = parsed.values[~np.isnan(parsed.values)]
    has_gaps = len(values) < len(parsed.values)
    if len(values) == 0 or (values.min() == values.max() and not has_gaps):
        return Column(name, "unused", reason="constant" if len(values) else "empty")
    if len(values) == 1:
        return Column(name, "unused", reason=_LONE)
    if kind == "number" and not is_forced and _is_whole(values):
        n_distinct = len(np.unique(values))
        if _ID_NAME.search(name):
            is_code = 2 * n_distinct <= len(values)
            return Column(name, "category") if is_code else Column(name, "unused", reason=_ID)
        # Amounts that fill their range so densely would coincide now and then.
        is_dense = len(values) >= 20 and np.ptp(values) < min(len(values) / 20, 4) * len(values)
        if n_distinct == len(values) and _COUNTER_NAME.search(name):
            return Column(name, "unused", reason=_ID)
        if n_distinct == len(values) and leads and is_dense and not _TIME_NAME.search(name):
            return Column(name, "unused", reason=_COUNTER)
    return Column(name, kind, parsed.notation, has_gaps, unit=parsed.unit)


def _differ_in_case(tally: pl.DataFrame) -> bool:
    """Say whether one label's spellings are too frequent to be slips, as with AA, Aa and aa."""
    counts = Counter[str]()
    for text, count in tally.rows():
        counts[fold_form(text)] += count
    return max(counts.values()) < 0.9 * counts.total()


def _labels(column: pl.Series, habits: Habits, forced: Kind | None) -> Column:
    tally = as_text(column).fill_null("").alias("text").value_counts()
    text, counts = tally["text"].str.strip_chars().str.to_lowercase(), tally["count"]
    is_missing = text.is_in(habits.missing)
    present, has_gaps = text.filter(~is_missing).unique().sort(), is_missing.any()
    n_present, n_distinct = int(counts.filter(~is_missing).sum()), len(present)
    if n_distinct < 10:
        n_distinct = len(set(map(fold, present)))
    keeps_case = forced == "category" or (
        n_distinct == 1 and _differ_in_case(tally.filter(~is_missing))
    )
    if keeps_case and n_distinct == 1:
        n_distinct = len(set(map(fold_form, tally["text"].filter(~is_missing))))
    keeps_na = set(text.filter(is_missing)) == {"", "na"} and counts.filter(text == "na").sum() > 1
    kind = forced or "category"
    if n_distinct == 0 or n_distinct + has_gaps < 2:
        return Column(column.name, "unused", reason="constant" if n_distinct else "empty")
    if n_present == 1:
        return Column(column.name, "unused", reason=_LONE)
    if forced is None and (n_distinct > 50 or 2 * n_distinct > n_present > 4):
        sample = present.gather_every(n_distinct // 2000 + 1)
        words = sample.str.count_matches(rf"[{IDEOGRAPH}]|[\pL--{IDEOGRAPH}][^\s{IDEOGRAPH}]*")
        if words.to_numpy().mean() >= 2.5:
            kind = "text"
        elif n_distinct > 0.9 * n_present and 2 * n_present > len(column):
            return Column(column.name, "unused", reason=_ID)
    return Column(column.name, kind, None, has_gaps, keeps_na, keeps_case=keeps_case)


def _check_cells(
    cells: pl.Series, kind: Quantity, parsed: Parsed, rows: Indices, is_forced: bool
) -> bool:
    """Say whether a column is all numbers or dates; with a few stray cells, ask."""
    if len(parsed.failures) == 0:
        return True
    # Such as 1, 2, 3 and "4+".
    is_scale = len(np.unique(parsed.values)) <= 10 and len(parsed.failures) > 0.02 * len(cells)
    if is_scale and 3 * cells.n_unique() <= len(cells) and not is_forced:
        return False
    row = int(parsed.failures[0])
    raise ValueError(
        f"In row {rows[row]}, {misfit(cells, row, kind, parsed)}; "
        f"if the column holds labels, pass --categorical {cells.name!r}."
    )


def decide(
    frame: Frame, habits: Habits, forced: Mapping[str, Kind]
) -> tuple[Schema, dict[str, Floats]]:
    """Return a table's schema, and the values of its numbers and dates."""
    cells, numeric = frame.cells, {name for name, kind in forced.items() if kind == "number"}
    plain = plain_values(cells, {*cells.columns}.difference(forced) | numeric)
    free = [x for x in cells if x.name not in plain and forced.get(x.name, "number") == "number"]
    texts = pl.DataFrame([as_text(x) for x in free if _may_be_quantity(x, numeric)])
    quantities, no_rows = find_quantities(texts, habits, numeric), np.empty(0, np.int64)
    # Beside semicolons, a later row's 1.234 would be in doubt if the mark were not stored.
    has_points = habits.delimiter == ";" and pl.Float64 in cells.dtypes
    mark = habits.decimal or ("." if has_points else None)
    quantities |= {x: ("number", Parsed(each, no_rows, mark)) for x, each in plain.items()}
    for series in free:
        if quantity := own_kind(series.dtype):
            unit = SECONDS if series.dtype in (pl.Time, pl.Duration) else ""
            quantities[series.name] = quantity, Parsed(as_floats(series), no_rows, None, unit)
    names = [name for name in cells.columns if forced.get(name) not in ROLES]
    # In a narrow table, 1, 2, 3 and so on are as likely to be doses or distances.
    leading = names[0] if len(names) > 3 or (frame.has_names and numbered(0) in names) else None
    columns, values = [], {}
    for name, series in zip(cells.columns, cells, strict=True):
        kind = forced.get(name)
        is_number = kind is None and name in quantities and quantities[name][0] == "number"
        if is_number and (days := as_packed_dates(series, quantities[name][1].values, habits)):
            quantities[name] = "date", days
        if kind == "unused" or kind in ROLES:
            column = Column(name, kind, reason="as asked" * (kind == "unused"))
        elif name in quantities and _check_cells(series, *quantities[name], frame.rows, bool(kind)):
            values[name] = without_markers(quantities[name][1].values, habits)
            parsed = quantities[name][1]._replace(values=values[name])
            column = _quantity(name, quantities[name][0], parsed, name in numeric, name == leading)
        elif kind is None and (series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary)):
            column = Column(name, "unused", reason="not plain values")
        else:
            is_marked = series.dtype in (pl.Categorical, pl.Enum) or kind == "number"
            column = _labels(series, habits, "category" if is_marked and kind != "text" else kind)
        columns.append(column)
    width = sum(column.kind not in ROLES for column in columns)
    schema = Schema(width, tuple(columns), frame.has_names, habits)
    if not schema.used:
        raise ValueError(_nothing_left(schema.of_kind("unused")))
    return schema, values


def _may_be_quantity(column: pl.Series, numeric: set[str]) -> bool:
    return column.dtype == pl.String or (column.name in numeric and not own_kind(column.dtype))


def without_markers(values: Floats, habits: Habits) -> Floats:
    """Turn numbers that mark a missing value, such as -999, into NaN."""
    markers = habits.marker_numbers
    return np.where(np.isin(values, markers), np.nan, values) if markers else values


def _nothing_left(unused: Iterable[Column]) -> str:
    reasons = "; ".join(f"{column.name!r} is {column.reason}" for column in list(unused)[:10])
    if not reasons:
        return "There is no column to predict from. If the cells ran together, pass --delimiter."
    return (
        f"No column is left to predict from: {reasons.replace('is as asked', 'is dropped')}. "
        "To use an identifier, name it with --numeric, --categorical or --text."
    )
