"""Where a table lies among a sheet's cells: its titles, its header and its totals."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from itertools import takewhile
from math import isclose
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from widemargin.native.arrays import Array
from widemargin.tables.habits import MISSING, MOSTLY, NO_NUMBER
from widemargin.tables.spelling import fold_name, numbered, plain_name

MOST_TITLE_LINES = 50

_NUMBER_OR_DATE = re.compile(r"(?=.*\d)[-+\N{MINUS SIGN}\d\s.,'/:%$€£¥₹()eETZ]+")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_SUMMARY = re.compile(_TOTAL.pattern + r"|(average|mean|median|count):?", re.IGNORECASE)
_FEWEST_SUMMED = 10


class Layout(NamedTuple):
    start: int  # the row of the header, or else the first row of data
    has_header: bool
    n_cells: int  # in most rows, counting empty ones at the end


def lacks_first_name(rows: list[list[str]]) -> bool:
    """Say whether the header leaves out a first column that names the rows, as R's does."""
    header, body = rows[0], [row for row in rows[1:] if row]
    is_short = len(header) > 1 and {*map(len, body)} == {len(header) + 1}
    if not is_short or not all(header) or any(map(_NUMBER_OR_DATE.fullmatch, header)):
        return False
    are_names = len({row[0] for row in body}) == len(body) and all(row[-1] for row in body)
    return are_names and not _is_header(body[0], body[1:], False)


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


def column_names(header: list[str]) -> list[str]:
    names = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in header]
    names = [plain_name(name) or numbered(place) for place, name in enumerate(names)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"The header has {twice[0]!r} more than once. Rename one of those columns or, "
            "if that row is data, pass --no-header."
        )
    return names


def _label(row: tuple[Any, ...]) -> tuple[int, str]:
    """Return the place and the text of a row's first cell that holds anything."""
    place = next((at for at, cell in enumerate(row) if cell), 0)
    return place, row[place].strip() if isinstance(row[place], str) else ""


def _ends_in_sums(cells: pl.DataFrame) -> bool:
    """Say whether a number in the last row is the sum of those above, and stands out from them."""
    *before, last = cells.tail(_FEWEST_SUMMED).rows()
    for place, total in enumerate(last):
        if type(total) in (int, float) and all(5 * abs(x[place] or 0) < abs(total) for x in before):
            values = cells.to_series(place)[:-1].cast(pl.Float64)
            if isclose(total, values.sum(), rel_tol=1e-6) and (5 * values.abs() < abs(total)).all():
                return True
    return False


def totals(cells: pl.DataFrame) -> Array:
    """Mark a spreadsheet's last rows of totals and averages, and its subtotals."""
    is_total = np.zeros(cells.height, bool)
    if cells.height < 3:
        return is_total
    labels = takewhile(lambda x: _SUMMARY.fullmatch(x[1]), map(_label, cells.tail(4).rows()[::-1]))
    lone = list(takewhile(lambda x: (cells[:, x[0]].str.strip_chars() == x[1]).sum() == 1, labels))
    if places := [place for place, text in lone if _TOTAL.fullmatch(text)]:
        text = cells[:, places[0]].str.strip_chars()
        part = text.str.extract(r"(?i)^(.+?)[ -]?total:?$")  # as in "North Total"
        is_part = part.is_in(text.implode()) | (part.str.to_lowercase() == "sub")
        is_total |= is_part.fill_null(False).to_numpy()
        is_total[-len(lone) :] = True
    else:
        is_total[-1] = cells.height > _FEWEST_SUMMED and _ends_in_sums(cells)
    return is_total


def repeated_headers(cells: pl.DataFrame) -> Array:
    """Mark the rows that repeat the header, as in files that were put end to end."""
    is_header = np.full(cells.height, cells.width > 1 and {*map(type, cells.dtypes)} == {pl.String})
    for column in cells.iter_columns():
        if not is_header.any():
            break
        is_header &= column.str.strip_chars(" \ufeff").eq_missing(column.name).to_numpy()
    return is_header
