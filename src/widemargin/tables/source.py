"""An open file of rows, in any of the formats that the commands take."""

import contextlib
import csv
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from widemargin.tables import layout
from widemargin.tables.delimited import Body, Cells, Delimited, record_blocks
from widemargin.tables.habits import MISSING, Habits
from widemargin.tables.kinds import Frame
from widemargin.tables.libsvm_text import looks_like_libsvm, name_of, text_pieces
from widemargin.tables.plain_types import PlainTypes, joined
from widemargin.tables.recoding import Recoder
from widemargin.tables.records import json_frames, parquet_frames
from widemargin.tables.spelling import counted

MOST_COLUMNS = 200_000
DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class ReadOptions:
    """The user's word on what a file may leave in doubt."""

    sheet: str | int | None = None
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: tuple[str, ...] = ()
    rows: range | None = None  # of a Parquet file, the only ones to read
    skips_totals: bool = False  # in batches too; a prediction wants every row

    def habits(self, delimiter: str = "") -> Habits:
        markers = (*MISSING, *(text.strip().lower() for text in self.missing))
        return Habits(
            delimiter,
            DECIMAL_MARKS.get(self.decimal or ""),
            self.dates,
            tuple(dict.fromkeys(markers)),
            encoding=self.encoding,
        )


@dataclass(frozen=True)
class Expected:
    """The columns that the file should have, which help to find its header or its sheet."""

    names: Collection[str] = ()
    has_header: bool = True


@dataclass(frozen=True)
class LibsvmSource:
    stream: BinaryIO


@dataclass(frozen=True)
class TableSource:
    """A table that can be read once. A column comes as text unless its type is beyond doubt."""

    names: list[str]
    habits: Habits
    # Given the columns to keep as text, and whether all the rows may come at once.
    read: Callable[[Collection[str], bool], Iterator[pl.DataFrame]]
    note: Callable[[str], None] = field(repr=False)
    has_header: bool = True
    is_sheet: bool = False  # people lay it out, with empty rows and totals
    omits_gaps: bool = False  # a column with no values may be left out altogether
    skips_totals: bool = False

    def batches(self, as_text: Collection[str] = ()) -> Iterator[Frame]:
        """Yield every row up to the last that holds anything."""
        row, n_waiting = 1, 0
        for cells in self.read(as_text, False):
            used = (~_is_empty(cells)).arg_true() if self.is_sheet else range(cells.height)
            end = used[-1] + 1 if len(used) else 0
            if end:
                rows = cells.head(end)
                rows = pl.concat([cells.clear(n_waiting), rows]) if n_waiting else rows
                frame = Frame.of(rows, self.has_header, row)
                frame = self._without_totals(frame) if self.skips_totals else frame
                yield self._without_headers(frame)
                row, n_waiting = row + rows.height, 0
            n_waiting += cells.height - end

    def whole(self, as_text: Collection[str] = ()) -> Frame:
        """Return the rows that hold data."""
        parts = [part for part in self.read(as_text, True) if part.height]
        parts = parts or [pl.DataFrame(schema=dict.fromkeys(self.names, pl.String))]
        frame = Frame.of(joined(parts, self.habits), self.has_header)
        if self.is_sheet and (is_empty := _is_empty(frame.cells)).any():
            frame = frame.where(~is_empty.to_numpy())
            if n_skipped := frame.rows.max(initial=0) - len(frame.rows):
                self.note(f"Skipped {counted(n_skipped, 'empty row')}.")
        return self._without_headers(self._without_totals(frame))

    def _without_totals(self, frame: Frame) -> Frame:
        if self.is_sheet and (is_total := layout.totals(frame.cells)).any():
            self.note(f"Skipped {counted(int(is_total.sum()), 'row')} of totals.")
            return frame.where(~is_total)
        return frame

    def _without_headers(self, frame: Frame) -> Frame:
        is_header = layout.repeated_headers(frame.cells)
        if is_header.any():
            self.note(f"Skipped {counted(int(is_header.sum()), 'repeat')} of the header.")
        return frame.where(~is_header)


def _is_empty(frame: pl.DataFrame) -> pl.Series:
    is_empty = pl.repeat(True, frame.height, eager=True)
    kinds = frame.dtypes
    for place in sorted(range(frame.width), key=lambda place: type(kinds[place]) is pl.String):
        column = frame.to_series(place)
        is_text = column.dtype == pl.String
        is_empty &= (
            (column.str.strip_chars() == "").fill_null(True) if is_text else column.is_null()
        )
        if not is_empty.any():
            break
    return is_empty


def _laid_out(
    head: Cells,
    frames: Callable[[Body, bool], Iterator[pl.DataFrame]],
    options: ReadOptions,
    delimiter: str,
    expected: Expected,
    note: Callable[[str], None],
) -> TableSource:
    """Find the table in a grid of cells that starts with `head`."""
    if not any(map(any, head)):
        raise ValueError("It is empty. Save or export it again.")
    _check_width(max(map(len, head)))
    if options.header is not False and layout.lacks_first_name(head):
        note("The header is one name short, so the first column was taken for the rows' names.")
        head = [["", *head[0]], *head[1:]]
    start, has_header, n_cells = layout.find_layout(
        head, options.header, expected.names, expected.has_header
    )
    if n_titles := sum(map(any, head[:start])):
        note(f"Skipped {counted(n_titles, 'title line')} above the table.")
    # A separator at the end of each line makes a column of nothing.
    rows = [row for row in head[start:] if len(row) == n_cells]
    header = head[start] if has_header else []
    width, is_sure = max(len(header), n_cells), expected.has_header or has_header or len(rows) > 20
    while width > 1 and is_sure and not any(any(r[width - 1 : width]) for r in [header, *rows]):
        width -= 1
    if len(header) < width and has_header:
        width = len(header)  # the rows that are longer are then named as faults
    names = layout.column_names(header[:width] if has_header else [""] * width)
    habits = options.habits(delimiter)
    plain = PlainTypes.of(names, head[start + has_header :], habits)
    habits = replace(habits, decimal=",") if plain.has_decimal_comma else habits

    def read(as_text: Collection[str], at_once: bool) -> Iterator[pl.DataFrame]:
        body = Body(start + has_header, names, max(n_cells, width), plain.without(as_text))
        return frames(body, at_once)

    return TableSource(
        names, habits, read, note, has_header, is_sheet=True, skips_totals=options.skips_totals
    )


def _check_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(
            f"It has {width:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Sparse data of any width can be given in LIBSVM's format."
        )


def _typed(
    frames: Iterator[pl.DataFrame], options: ReadOptions, note: Callable[[str], None]
) -> TableSource:
    first = next(frames)
    _check_width(first.width)
    # A later part of JSON Lines may lack a key.
    rest = (pl.concat([first.clear(), x], how="diagonal_relaxed") for x in frames)
    return TableSource(first.columns, options.habits(), lambda *_: chain([first], rest), note)


def _recognised(
    stream: Any, options: ReadOptions, expected: Expected, note: Callable[[str], None]
) -> TableSource | LibsvmSource:
    """Tell the format by the content, since a pipe has no name and a name may mislead."""
    is_on_disk = stream.mode == "rb"  # not so the copy of a pipe
    magic = stream.peek(4)[:4]
    if magic in _WORKBOOKS:
        from widemargin.tables.workbook import read_sheet

        sheet = read_sheet(stream, options.sheet, expected.names, note)
        return _laid_out(sheet.head, sheet.frames, options, "", expected, note)
    if options.sheet is not None:
        raise ValueError("It is not a workbook, so it has no sheets. Leave out --sheet.")
    if magic == b"PAR1":
        return _typed(parquet_frames(stream, options.rows), options, note)
    pieces = text_pieces(stream)
    first = next(pieces, b"")
    if options.delimiter is None and looks_like_libsvm(first[: 2**16]):
        stream.seek(0)
        return LibsvmSource(stream)
    if re.match(rb"(?i)\s*<(!doctype|html|table|\?xml)\b", first):
        raise ValueError(
            "It is a web page or XML, whatever its name. Open it in a spreadsheet program, and "
            "save it as .xlsx or CSV."
        )
    recoder = Recoder(options.encoding, note)
    blocks = record_blocks(recoder.as_utf8(chain([first], pieces)))
    if re.match(rb'((#|//|```).*\n)*\s*(\[\s*)?\{\s*["}]', first):
        return replace(_typed(json_frames(blocks), options, note), omits_gaps=True)
    file = Delimited(blocks, options.delimiter, Path(stream.name) if is_on_disk else None)
    options = replace(options, encoding=recoder.code_page)
    return _laid_out(file.head, file.frames, options, file.delimiter, expected, note)


@contextlib.contextmanager
def _seekable(path: Any) -> Iterator[Any]:
    with contextlib.ExitStack() as stack:
        stream = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        if path == "-" or not stream.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            copy.name = name_of(path)
            stream = stack.enter_context(io.BufferedReader(copy))
        yield stream


@contextlib.contextmanager
def open_source(
    path: Any, options: ReadOptions, expected: Expected, note: Callable[[str], None]
) -> Iterator[TableSource | LibsvmSource]:
    """Open a file, or "-" for standard input. A ValueError within the block names the file."""
    name = name_of(path)
    try:
        with _seekable(path) as stream:
            yield _recognised(stream, options, expected, note)
    except UnicodeError:
        raise ValueError(
            f"{name} is not a table in UTF-8, UTF-16 or {options.encoding or 'Windows-1252'}. "
            "If it is text, name its code page with --encoding, or save it again as UTF-8."
        ) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{name} is damaged or cut short ({cause}). Write it again.") from None
    except ValueError as error:
        if str(error).startswith(name):
            raise
        raise ValueError(f"{name}: {error}") from None
