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
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from widemargin.tables import conventions
from widemargin.tables.conventions import Habits
from widemargin.tables.delimited import Delimited, Rows, as_utf8, record_blocks, text_frame
from widemargin.tables.kinds import Frame
from widemargin.tables.libsvm_text import looks_like_libsvm, name_of, text_pieces

MOST_COLUMNS = 200_000
DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_BATCH_CELLS = 2**21
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PLAIN_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_MARKED_NUMBER = re.compile(r"\D{0,3}\d[\d\s.]*,\d[\d.,]*\D{0,3}")
_SURE_POINT = re.compile(r"[-+]?(0?\.\d+|\d+\.(\d\d?|\d{4,}))")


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

    def habits(self, delimiter: str = "") -> Habits:
        markers = (*conventions.MISSING, *(text.strip().lower() for text in self.missing))
        return Habits(
            delimiter,
            DECIMAL_MARKS.get(self.decimal or ""),
            self.dates,
            tuple(dict.fromkeys(markers)),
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
    read: Callable[[Collection[str]], Iterator[pl.DataFrame]]  # given the columns to keep as text
    note: Callable[[str], None] = field(repr=False)
    has_header: bool = True
    is_sheet: bool = False  # people lay it out, with empty rows and totals
    omits_gaps: bool = False  # a column with no values may be left out altogether

    def batches(self, as_text: Collection[str] = ()) -> Iterator[Frame]:
        """Yield every row up to the last that holds anything."""
        row, n_waiting = 1, 0
        for cells in self.read(as_text):
            used = (~_is_empty(cells)).arg_true() if self.is_sheet else range(cells.height)
            end = used[-1] + 1 if len(used) else 0
            if end:
                rows = cells.head(end)
                rows = pl.concat([cells.clear(n_waiting), rows]) if n_waiting else rows
                yield Frame.of(rows, self.has_header, row)
                row, n_waiting = row + rows.height, 0
            n_waiting += cells.height - end

    def whole(self, as_text: Collection[str] = ()) -> Frame:
        """Return the rows that hold data."""
        parts = [batch.cells for batch in self.batches(as_text)]
        parts = parts or [pl.DataFrame(schema=dict.fromkeys(self.names, pl.String))]
        cells = pl.concat(parts, how="diagonal_relaxed") if len(parts) > 1 else parts[0]
        frame = Frame.of(cells, self.has_header)
        if self.is_sheet and (is_empty := _is_empty(cells)).any():
            self.note(f"Skipped {counted(int(is_empty.sum()), 'empty row')}.")
            frame = frame.where(~is_empty.to_numpy())
        if self.is_sheet and conventions.is_total(frame.cells):
            self.note("Skipped the last row, which holds totals.")
            frame = frame.where(frame.rows < frame.rows[-1])
        return frame


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _is_empty(frame: pl.DataFrame) -> pl.Series:
    is_empty = pl.repeat(True, frame.height, eager=True)
    for column in frame.iter_columns():
        is_text = column.dtype == pl.String
        is_empty &= (
            (column.str.strip_chars() == "").fill_null(True) if is_text else column.is_null()
        )
        if not is_empty.any():
            break
    return is_empty


def _plain_numbers(names: list[str], body: Rows, habits: Habits) -> dict[str, str]:
    """Return the columns that a parser may read as floats, each with its marker of a gap."""
    columns = [
        set(cells) for cells in zip(*(r for r in body if len(r) >= len(names)), strict=False)
    ]
    if habits.decimal != "." and habits.delimiter:
        every = set().union(*columns)
        has_commas = habits.decimal or any(_MARKED_NUMBER.fullmatch(c) for c in every if "," in c)
        if has_commas or (habits.delimiter == ";" and not any(map(_SURE_POINT.fullmatch, every))):
            return {}
    numbers = {}
    for name, cells in zip(names, columns, strict=False):
        others = {cell for cell in cells if cell and not _PLAIN_NUMBER.fullmatch(cell)}
        if len(others) < 2 and all(cell.lower() in habits.missing for cell in others):
            numbers[name] = others.pop() if others else ""
    return numbers


def _laid_out(
    head: Rows,
    frames: Callable[[int, list[str], int, dict[str, str]], Iterator[pl.DataFrame]],
    options: ReadOptions,
    delimiter: str,
    expected: Expected,
    note: Callable[[str], None],
) -> TableSource:
    """Find the table in a grid of cells that starts with `head`."""
    if not any(map(any, head)):
        raise ValueError("It is empty. Save or export it again.")
    _check_width(max(map(len, head)))
    start, has_header, n_cells = conventions.find_layout(
        head, options.header, expected.names, expected.has_header
    )
    if n_titles := sum(map(any, head[:start])):
        note(f"Skipped {counted(n_titles, 'title line')} above the table.")
    # A separator at the end of each line makes a column of nothing.
    rows = [row for row in head[start:] if len(row) == n_cells]
    header = head[start] if has_header else []
    width, is_sure = max(len(header), n_cells), expected.has_header or has_header or len(rows) > 20
    while width > 1 and is_sure and not any(any(r[width - 1 :]) for r in [header, *rows]):
        width -= 1
    if len(header) < width and has_header:
        width = len(header)  # the rows that are longer are then named as faults
    names = conventions.column_names(header[:width] if has_header else [""] * width)
    habits = options.habits(delimiter)

    def read(as_text: Collection[str]) -> Iterator[pl.DataFrame]:
        numbers = _plain_numbers(names, head[start + has_header :], habits)
        for name in as_text:
            numbers.pop(name, None)
        return frames(start + has_header, names, max(n_cells, width), numbers)

    return TableSource(names, habits, read, note, has_header, is_sheet=True)


def _check_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(
            f"It has {width:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Sparse data of any width can be given in LIBSVM's format."
        )


def _sheet_frames(
    rows: Rows, start: int, names: list[str], n_cells: int, numbers: dict[str, str]
) -> Iterator[pl.DataFrame]:
    cells = text_frame([row[: len(names)] for row in rows[start:]], names)
    floats = cells.select(list(numbers)).cast(pl.Float64, strict=False)
    yield cells.with_columns([x for x in floats if x.null_count() == cells[x.name].null_count()])


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    while nested := [name for name, kind in frame.schema.items() if isinstance(kind, pl.Struct)]:
        frame = frame.unnest(nested, separator=".")
    return frame


def _typed(
    frames: Iterator[pl.DataFrame], options: ReadOptions, note: Callable[[str], None]
) -> TableSource:
    first = _flattened(next(frames))
    _check_width(first.width)
    # A later part of JSON Lines may lack a key.
    rest = (pl.concat([first.clear(), _flattened(x)], how="diagonal_relaxed") for x in frames)
    return TableSource(first.columns, options.habits(), lambda _: chain([first], rest), note)


def _parquet_frames(stream: BinaryIO) -> Iterator[pl.DataFrame]:
    scan = pl.scan_parquet(stream)
    n_rows = scan.select(pl.len()).collect().item()
    step = max(1000, 4 * _BATCH_CELLS // max(1, len(scan.collect_schema())))
    for first in range(0, max(1, n_rows), step):
        yield scan.slice(first, step).collect()


def _json_frames(blocks: Iterator[bytes]) -> Iterator[pl.DataFrame]:
    first = next(blocks)
    if first.lstrip().startswith(b"["):
        yield pl.read_json(b"".join([first, *blocks]), infer_schema_length=None)
        return
    for block in filter(bytes.strip, chain([first], blocks)):
        yield pl.read_ndjson(block, infer_schema_length=None)


def _recognised(
    stream: Any, options: ReadOptions, expected: Expected, note: Callable[[str], None]
) -> TableSource | LibsvmSource:
    """Tell the format by the content, since a pipe has no name and a name may mislead."""
    magic = stream.peek(4)[:4]
    if magic in _WORKBOOKS:
        from widemargin.tables.workbook import sheet_rows

        rows = sheet_rows(stream, options.sheet, expected.names, note)
        return _laid_out(rows[:1000], partial(_sheet_frames, rows), options, "", expected, note)
    if options.sheet is not None:
        raise ValueError("It is not a workbook, so it has no sheets. Leave out --sheet.")
    if magic == b"PAR1":
        return _typed(_parquet_frames(stream), options, note)
    pieces = text_pieces(stream)
    first = next(pieces, b"")
    if options.delimiter is None and looks_like_libsvm(first[: 2**16]):
        stream.seek(0)
        return LibsvmSource(stream)
    blocks = record_blocks(as_utf8(chain([first], pieces), options.encoding, note))
    if re.match(rb'\s*(\[\s*)?\{\s*["}]', first):
        return replace(_typed(_json_frames(blocks), options, note), omits_gaps=True)
    file = Delimited(blocks, options.delimiter)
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
    except (pl.exceptions.PolarsError, csv.Error) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{name} is damaged or cut short ({cause}). Write it again.") from None
    except ValueError as error:
        if str(error).startswith(name):
            raise
        raise ValueError(f"{name}: {error}") from None
