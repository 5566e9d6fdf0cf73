"""CSV and its relatives, block by block.

charset-normalizer finds the encoding and CleverCSV the delimiter. Polars parses each regular
block; Python's own, slower reader takes the rest, and can say which line is wrong.
"""

import codecs
import csv
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

Rows = list[list[str]]

MOST_CELL_CHARACTERS = 2**24
_BLOCK_BYTES = 2**23
_HEAD_ROWS = 1000


def _encoding_of(piece: bytes, code_page: str) -> str:
    from charset_normalizer import from_bytes

    # Given a free choice, the library takes a few Western accents for Cyrillic or Chinese.
    choices = ["utf_16_le", "utf_16_be"] if b"\0" in piece[:4] else ["utf_8", code_page]
    sample = piece[: len(piece) // 2 * 2] if b"\0" in piece[:4] else piece
    matches = from_bytes(sample, cp_isolation=choices, threshold=100, preemptive_behaviour=False)
    if (best := matches.best()) is None:
        raise UnicodeError
    return "utf_8" if any("utf_8" in m.could_be_from_charset for m in matches) else best.encoding


def as_utf8(
    pieces: Iterable[bytes], code_page: str | None, note: Callable[[str], None]
) -> Iterator[bytes]:
    """Recode pieces of whole lines. The first that is not plain ASCII shows the encoding."""
    encoding = decoder = None
    for piece in pieces:
        if encoding is None and (b"\0" in piece[:4] or not piece.isascii()):
            encoding = _encoding_of(piece, code_page or "cp1252")
            decoder = None if encoding == "utf_8" else codecs.getincrementaldecoder(encoding)()
            if encoding == "cp1252" and code_page is None:
                note("The text was read as Windows-1252; if letters look wrong, pass --encoding.")
        yield decoder.decode(piece).encode() if decoder else piece


def _count(block: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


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
    from clevercsv import Detector

    marks = [mark for mark in ",;\t|" if any(mark in line for line in lines)]
    if len(marks) < 2 and "," not in marks and all(m in lines[-1] for m in marks):
        return marks[0] if marks else ","
    sample = "".join(line[:2000].replace("\0", "").rstrip("\r\n") + "\n" for line in lines)
    dialect = Detector().detect(sample, delimiters=marks)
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


class Delimited:
    """A delimited file whose first rows, `head`, have been read."""

    def __init__(self, blocks: Iterator[bytes], delimiter: str | None) -> None:
        self._first, self._rest = next(blocks, b""), blocks
        lines, size = [], 0
        for line in islice(_lines(self._first), _HEAD_ROWS):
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

    def frames(
        self, start: int, names: list[str], n_cells: int, numbers: dict[str, str]
    ) -> Iterator[pl.DataFrame]:
        """Yield the rows from `head[start]` on, as text or, in the columns `numbers`, as floats.

        `numbers` gives each of those columns' marker for a missing value.
        """
        skipped = self._lines_before[start]
        cut = sum(map(len, self._first[: 2**23].splitlines(keepends=True)[:skipped]))
        line = skipped + 1
        for block in chain([self._first[cut:]], self._rest):
            frame = self._by_polars(block, names, n_cells, numbers) if self._is_regular else None
            yield self._by_python(block, names, line) if frame is None else frame
            line += _count(block, "\n") or _count(block, "\r")

    def _by_polars(
        self, block: bytes, names: list[str], n_cells: int, numbers: dict[str, str]
    ) -> pl.DataFrame | None:
        extras = [f"\0{place}" for place in range(len(names), n_cells)]
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=self.delimiter,
                schema={x: pl.Float64 if x in numbers else pl.String for x in (*names, *extras)},
                null_values={name: marker for name, marker in numbers.items() if marker} or None,
            )
        except pl.exceptions.PolarsError:
            return self._by_polars(block, names, n_cells, {}) if numbers else None
        if any(frame[name].null_count() < frame.height for name in extras):
            return None
        if frame.to_series(frame.width - 1).has_nulls():  # Polars fills out short rows
            n_marks = _count(block, self.delimiter)
            if b'"' in block:
                inside = pl.col(pl.String).str.count_matches(self.delimiter, literal=True).sum()
                n_marks -= frame.select(inside).to_numpy().sum()
            if n_marks != frame.height * (frame.width - 1) or frame.width == 1:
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
                        f"Line {line + before} has {len(cells)} cells, but the table has {width} "
                        f"columns, split at {self.delimiter!r}. Mend or delete that line, put "
                        "quotes round cells that hold the delimiter, or pass --delimiter."
                    )
            rows.append(cells[:width])
        return text_frame(rows, names)


def text_frame(rows: Rows, names: list[str]) -> pl.DataFrame:
    cells = pl.Series(list(chain.from_iterable(rows)), dtype=pl.String)
    cells = cells.set(cells == "", None)
    return pl.DataFrame({x: cells.gather_every(len(names), at) for at, x in enumerate(names)})
