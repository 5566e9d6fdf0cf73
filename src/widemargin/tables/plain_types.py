"""The columns whose first rows are so plain that a parser can type them as it reads.

This is for speed alone: a column that turns out otherwise further down comes as text after all.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from widemargin.tables.habits import Habits
from widemargin.tables.kinds import as_text
from widemargin.tables.notation import pointed

_WHOLE = r"-?(0|[1-9]\d{0,14})"
_FRACTION = r"[-+]?((0|[1-9]\d{0,14})(MARK\d*)?|MARK\d+)([eE][-+]?\d+)?"
_DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = _DAY + r"[T ]\d\d:\d\d:\d\d(\.\d{1,6})?Z?"
# No thousands separator stands in these places.
_SURELY_DECIMAL = r"[-+]?(0?MARK\d+|\d+MARK(\d\d?|\d{4,}))"
_MARKED_NUMBER = r"\D{0,3}\d[\d\s.,]*MARK\d[\d.,]*\D{0,3}"


def _pattern(text: str, mark: str) -> re.Pattern[str]:
    return re.compile(text.replace("MARK", re.escape(mark)), re.ASCII)


def _decimal_mark(cells: set[str], habits: Habits) -> str | None:
    """Return the mark of all these cells' fractions, or None if that takes a closer look."""
    if habits.decimal or not habits.delimiter:
        return habits.decimal or "."

    def occurs(pattern: str, mark: str) -> bool:
        return any(map(_pattern(pattern, mark).fullmatch, (x for x in cells if mark in x)))

    if not occurs(_MARKED_NUMBER, ","):
        is_doubtful = habits.delimiter == ";" and occurs(_MARKED_NUMBER, ".")
        return None if is_doubtful and not occurs(_SURELY_DECIMAL, ".") else "."
    is_sure = habits.delimiter == ";" and occurs(_SURELY_DECIMAL, ",")
    return "," if is_sure and not occurs(_FRACTION, ".") else None


@dataclass(frozen=True)
class PlainTypes:
    types: dict[str, Any] = field(default_factory=dict)
    markers: dict[str, str] = field(default_factory=dict)  # of a missing value, in some columns
    has_decimal_comma: bool = False

    @classmethod
    def of(cls, names: list[str], body: list[list[str]], habits: Habits) -> "PlainTypes":
        rows = (row for row in body if len(row) >= len(names))
        columns = [set(cells) for cells in zip(*rows, strict=False)]
        mark = _decimal_mark(set().union(*columns), habits)
        shapes = {_WHOLE: pl.Int64, _DAY: pl.Date, _MOMENT: pl.Datetime("us")}
        if mark == "." or (mark == "," and habits.delimiter not in ("", ",")):
            shapes[_FRACTION] = pl.Float64
        patterns = [
            (_pattern(shape, mark or ".").fullmatch, kind) for shape, kind in shapes.items()
        ]
        types, markers, missing = {}, {}, set(habits.missing)
        for name, cells in zip(names, columns, strict=False):
            gaps = {cell for cell in cells if cell.lower() in missing}
            cells -= gaps
            gaps.discard("")
            kind = next((kind for fits, kind in patterns if all(map(fits, cells))), None)
            if cells and kind is not None and len(gaps) < 2:
                types[name] = kind
                if gaps:
                    markers[name] = gaps.pop()
        return cls(types, markers, mark == "," and _FRACTION in shapes)

    @cached_property
    def numeric(self) -> dict[str, Any]:
        return {name: kind for name, kind in self.types.items() if kind.is_numeric()}

    def without(self, names: Collection[str]) -> "PlainTypes":
        names = set(names)
        return self._with({x: kind for x, kind in self.types.items() if x not in names})

    def as_in(self, cells: pl.DataFrame) -> "PlainTypes":
        """Return the types that some rows turned out to have."""
        return self._with({x: kind for x, kind in cells.schema.items() if kind != pl.String})

    def _with(self, types: dict[str, Any]) -> "PlainTypes":
        return replace(
            self, types=types, markers={x: y for x, y in self.markers.items() if x in types}
        )

    def converted(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Turn those columns of text into floats that should be numbers, and all are."""
        names = list(self.numeric)
        if not (names and cells.height):
            return cells
        # Columns go end to end, because a table may be far wider than it is long.
        text = pl.concat(cells[names].get_columns(), rechunk=True).str.strip_chars()
        text = text.set(text.is_in(["", *set(self.markers.values())]).fill_null(False), None)
        floats = pointed(text, ".,"[self.has_decimal_comma]).cast(pl.Float64, strict=False)
        fails = (floats.is_null() != text.is_null()).to_numpy().reshape(len(names), -1)
        columns = {column.name: column for column in cells}
        for place, name in enumerate(names):
            if not fails[place].any():
                columns[name] = floats.slice(place * cells.height, cells.height)
        return pl.DataFrame(columns)


def joined(parts: Sequence[pl.DataFrame], habits: Habits) -> pl.DataFrame:
    """Stack a file's parts. A column that is text in one of them is so in all."""
    if len(parts) == 1:
        return parts[0]
    texts = {name for part in parts for name, kind in part.schema.items() if kind == pl.String}

    def spelt(column: pl.Series) -> pl.Series:
        has_comma = column.dtype.is_float() and habits.decimal == "," and habits.delimiter
        return as_text(column).str.replace(".", ",", literal=True) if has_comma else as_text(column)

    parts = [
        part.with_columns([spelt(x) for x in part if x.name in texts and x.dtype != pl.String])
        for part in parts
    ]
    return pl.concat(parts, how="diagonal_relaxed")
