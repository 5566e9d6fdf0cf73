"""Excel and OpenDocument workbooks, read by calamine."""

import datetime
from collections.abc import Callable, Collection, Iterator
from typing import Any, BinaryIO

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum

from widemargin.tables.delimited import HEAD_ROWS, Body
from widemargin.tables.layout import MOST_TITLE_LINES
from widemargin.tables.spelling import fold_name, match_names

_MOST_HEAD_CELLS = 100_000


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        return _as_text(cell.total_seconds())
    return str(cell).lower() if isinstance(cell, bool) else str(cell).strip()


def _trimmed(rows: list[list[Any]]) -> list[list[Any]]:
    """Return cells without the margins that a stray space may stretch a sheet by."""
    for row in rows:
        n_used = len(row) - row.count("")
        if "" not in row[:n_used]:
            del row[n_used:]
        while row and not _as_text(row[-1]):
            row.pop()
    while rows and not rows[-1]:
        rows.pop()
    width = max(map(len, rows), default=0)
    for row in rows:
        row += [""] * (width - len(row))
    return rows


class Sheet:
    """A sheet's cells, whose first rows are `head`."""

    def __init__(self, rows: list[list[Any]]) -> None:
        self._rows = _trimmed(rows)
        head = self._rows[:HEAD_ROWS]
        is_wide = sum(map(len, head)) > _MOST_HEAD_CELLS
        n_rows = MOST_TITLE_LINES + 5 if is_wide else HEAD_ROWS
        self.head = [list(map(_as_text, row)) for row in head[:n_rows]]

    def frames(self, body: Body, at_once: bool) -> Iterator[pl.DataFrame]:
        """Yield the rows of `body`, as text but for the columns that are plain."""
        floats, texts = {}, {}
        for name, (_, *cells) in zip(
            body.names, zip(body.names, *self._rows[body.start :], strict=False), strict=True
        ):
            if name in body.plain.numeric and set(map(type, cells)) == {float}:
                floats[name] = pl.Series(cells)
            else:
                texts[name] = pl.Series([_as_text(cell) or None for cell in cells], dtype=pl.String)
        others = body.plain.without(floats).converted(pl.DataFrame(texts))
        columns = floats | others.to_dict()
        yield pl.DataFrame({name: columns[name] for name in body.names})


def _cells(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    """A cell that is merged over several rows stands in each of them."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False).to_python()
    rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        if 0 <= first - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _choose(
    book: CalamineWorkbook, names: list[str], expected: Collection[str], note: Callable[[str], None]
) -> str:
    """Return the one sheet that has the expected columns, or else the one that has a table."""
    wanted, marks = set(map(fold_name, expected)), {}
    for name in names:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
            nrows=MOST_TITLE_LINES
        )
        cells = {fold_name(str(cell)) for row in rows for cell in row}
        n_rows = sum(len(row) - row.count("") > 1 for row in rows)
        marks[name] = min(n_rows, 2), len(wanted & cells), bool(rows)
    best = [name for name in names if marks[name] == max(marks.values())]
    if len(best) > 1 and any(marks[best[0]]):
        raise ValueError(f"The sheets {best} each hold a table. Choose one with --sheet.")
    if sum(map(any, marks.values())) > 1:
        note(f"Read the sheet {best[0]!r}; --sheet chooses another.")
    return best[0]


def read_sheet(
    stream: BinaryIO,
    sheet: str | int | None,
    expected: Collection[str],
    note: Callable[[str], None],
) -> Sheet:
    """`sheet` is a name, or a position counted from 1."""
    try:
        book = CalamineWorkbook.from_filelike(stream)
        names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if sheet is None:
            name = names[0] if len(names) == 1 else _choose(book, names, expected, note)
        else:
            by_place = {str(place + 1): name for place, name in enumerate(names)}
            name = match_names([str(sheet)], names)[0] or by_place.get(str(sheet), "")
            if not name:
                raise ValueError(f"There is no sheet {sheet!r}. Give --sheet one of {names}.")
        rows = _cells(book, name)
    except (CalamineError, IndexError) as error:
        raise ValueError(
            f"This is not a workbook that can be read ({error}). If it is a zip of tables, unpack "
            "it; if it has a password, save it without; if it has too many cells, delete those "
            "far from the table, or save it as CSV."
        ) from None
    return Sheet(rows)
