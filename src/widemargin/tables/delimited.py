"""CSV and its relatives, block by block.

CleverCSV finds the delimiter. Polars parses each regular block; Python's own, slower reader takes
the rest, and can say which line is wrong.
"""

import codecs
import csv
import datetime
import io
import mmap
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from widemargin.tables.plain_types import PlainTypes

Cells = list[list[str]]

MOST_CELL_CHARACTERS = 2**24
_BLOCK_BYTES = 2**23
# The first rows are looked at in Python. A long file repays a longer look at its columns' types.
HEAD_ROWS, _LONG_HEAD_ROWS = 200, 1000
_DELIMITER_SAMPLE_CHARACTERS = 4000
_SPACED_NUMBERS = re.compile(r" *([-+.\deE?]+ +){2,}\S+\s*")


def _count(text: Any, character: str) -> int:
    codes = np.frombuffer(text, np.uint8)
    pieces = (codes[start : start + 2**18] for start in range(0, len(codes), 2**18))
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)


def _end_of_records(block: bytes) -> int:
    """Return the end of the last line that is not inside quotes; stray quotes aside."""
    end = last = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
    n_quotes = _count(block, '"') - block.count(b'"', end) if b'"' in block else 0
    while n_quotes % 2 and last - end < 2**18 and end:
        start = block.rfind(b"\n", 0, end - 1) + 1
        n_quotes, end = n_quotes - block.count(b'"', start, end), start
    return last if n_quotes % 2 or not end else end


def record_blocks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held: list[bytes] = []
    for piece in pieces:
        held.append(piece)
        if sum(map(len, held)) >= _BLOCK_BYTES:
            block = b"".join(held)
            end = _end_of_records(block)
            held = [block[end:]]
            yield block[:end]
    if any(held):
        yield b"".join(held)


def find_delimiter(lines: list[str]) -> str:
    marks = [mark for mark in ",;\t|" if any(mark in line for line in lines)]
    marks = [mark for mark in marks if all(mark in line for line in lines)] or marks
    if not marks:
        return " " if lines and _SPACED_NUMBERS.fullmatch(lines[-1]) else ","
    if marks == [","] or (len(marks) == 1 and marks[0] in lines[-1]):
        return marks[0]
    from clevercsv import Detector

    lines = [line[:2000].replace("\0", "").rstrip("\r\n") + "\n" for line in lines]
    n_lines = np.cumsum([*map(len, lines)]).searchsorted(_DELIMITER_SAMPLE_CHARACTERS) + 10
    dialect = Detector().detect("".join(lines[:n_lines]), delimiters=marks)
    return (dialect and dialect.delimiter) or ","


def _records(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record, with the number of lines before it."""
    csv.field_size_limit(max(MOST_CELL_CHARACTERS, csv.field_size_limit()))
    start = 0
    while start < len(lines):
        rest = (lines[place] for place in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        first = start
        try:
            for record in reader:
                yield start, record
                start = first + reader.line_num
        except csv.Error:
            # A stray quote, as in `"Hi" he said`, must not swallow the rows after it.
            line = lines[start].rstrip("\r\n")
            yield start, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            start += 1


def _lines(block: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(block), "utf-8")


class Body(NamedTuple):
    """The rows of a table, under its titles and header."""

    start: int  # among the records
    names: list[str]
    n_cells: int  # in a row, with the empty ones at its end
    plain: PlainTypes


class Delimited:
    """A delimited file whose first rows, `head`, have been read."""

    def __init__(self, blocks: Iterator[bytes], delimiter: str | None, path: Path | None) -> None:
        self._first, self._rest, self._path = next(blocks, b""), blocks, path
        lines, size, self._is_long = [], 0, len(self._first) >= _BLOCK_BYTES // 2
        for line in islice(_lines(self._first), _LONG_HEAD_ROWS if self._is_long else HEAD_ROWS):
            lines.append(line)
            if (size := size + len(line)) > 2**20 and len(lines) > 4:
                break
        if any("\0" in line[:200] for line in lines[:2]) and self._first[:999].count(0) > 9:
            raise UnicodeError
        self.delimiter = delimiter or find_delimiter([x for x in lines[:80] if x.strip()])
        records = list(_records(lines, self.delimiter))
        self.head = [[cell.strip() for cell in record] for _, record in records]
        self._lines_before = [before for before, _ in records] + [len(lines)]
        text = self._first[:size]
        self._is_regular = (
            self.delimiter != " "
            and f'{self.delimiter} "'.encode() not in text
            and text.count(b"\r") <= text.count(b"\r\n") + 1 <= 2 * text.count(b"\n")
        )

    def frames(self, body: Body, at_once: bool) -> Iterator[pl.DataFrame]:
        """Yield the rows of `body`, as text but for the columns that are plain."""
        skipped = self._lines_before[body.start]
        above = islice(io.TextIOWrapper(io.BytesIO(self._first), "utf-8", newline=""), skipped)
        cut, line = len("".join(above).encode()), skipped + 1
        if at_once and (frame := self._at_once(body, cut)) is not None:
            yield frame
            return
        for block in chain([self._first[cut:]], self._rest):
            if (frame := self._by_polars(block, block, body)) is None:
                frame = self._by_polars(block, block, body._replace(plain=PlainTypes()))
                frame = self._by_python(block, body.names, line) if frame is None else frame
                frame = body.plain.converted(frame)
                body = body._replace(plain=body.plain.as_in(frame))
            yield frame
            line += _count(block, "\n") or _count(block, "\r")

    def _at_once(self, body: Body, cut: int) -> pl.DataFrame | None:
        """Let Polars read a long file for itself, if that needs no unpacking or recoding."""
        if self._path is None or not self._is_long:
            return None
        with self._path.open("rb") as file:
            text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = len(codecs.BOM_UTF8) * (text[:3] == codecs.BOM_UTF8)
        if text.find(self._first[: cut + 2**16], start, start + cut + 2**16) != start:
            return None
        rows, n_lines = memoryview(text)[start + cut :], self._first.count(b"\n", 0, cut)
        return self._by_polars(self._path.absolute(), rows, body, n_lines)

    def _by_polars(
        self, source: bytes | Path, text: bytes | memoryview, body: Body, n_skipped: int = 0
    ) -> pl.DataFrame | None:
        """Return None unless `text`, which `source` holds, has only regular rows of those types."""
        if not self._is_regular:
            return None
        extras, plain = [f"\0{at}" for at in range(len(body.names), body.n_cells)], body.plain
        try:
            frame = pl.read_csv(
                source,
                has_header=False,
                separator=self.delimiter,
                skip_lines=n_skipped,
                schema={name: plain.types.get(name, pl.String) for name in (*body.names, *extras)},
                null_values=plain.markers or None,
                decimal_comma=plain.has_decimal_comma,
                glob=False,
            )
        except pl.exceptions.PolarsError:
            return None
        tail = bytes(text[-1000:])
        n_blank = tail.count(b"\n", len(tail.rstrip(b"\r\n"))) - 1
        frame = frame.head(max(0, frame.height - n_blank))
        if any(frame[name].null_count() < frame.height for name in extras):
            return None
        if frame.to_series(frame.width - 1).has_nulls():  # Polars fills out short rows
            n_marks = _count(text, self.delimiter)
            if _count(text, '"'):
                inside = pl.col(pl.String).str.count_matches(self.delimiter, literal=True).sum()
                n_marks -= frame.select(inside).to_numpy().sum()
            if n_marks != frame.height * (frame.width - 1) or frame.width == 1:
                return None
        dates: list[Any] = [frame[name] for name, kind in plain.types.items() if kind.is_temporal()]
        # Polars takes 03/01/20 to be in the year 3.
        if any((column.min() or datetime.date.max).year < 1000 for column in dates):
            return None
        return frame.drop(extras) if extras else frame

    def _by_python(self, block: bytes, names: list[str], line: int) -> pl.DataFrame:
        rows, width = [], len(names)
        for before, cells in _records(list(_lines(block)), self.delimiter):
            if len(cells) != width or width == 1:
                if not "".join(cells).strip() and (len(cells) != 1 or cells[0] or width > 1):
                    continue
                if len(cells) < width or "".join(cells[width:]).strip():
                    raise ValueError(
                        f"Line {line + before} has {len(cells)} cell{'s' * (len(cells) > 1)}, but "
                        f"the table has {width} columns, split at {self.delimiter!r}. Mend or "
                        "delete that line, put quotes round cells that hold the delimiter, or pass "
                        "--delimiter."
                    )
            rows.append(cells[:width])
        return _text_frame(rows, names)


def _text_frame(rows: Cells, names: list[str]) -> pl.DataFrame:
    cells = pl.Series(list(chain.from_iterable(rows)), dtype=pl.String)
    cells = cells.set(cells == "", None)
    return pl.DataFrame({x: cells.gather_every(len(names), at) for at, x in enumerate(names)})
