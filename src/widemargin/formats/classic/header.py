"""The `key value ...` lines that open a LIBSVM or LIBLINEAR model, and the rows after them."""

import re
from collections.abc import Callable, Collection, Mapping
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from widemargin.formats.classic.lines import check_finite
from widemargin.native.arrays import Floats, Indices
from widemargin.tables.libsvm_data import LibsvmRows, parse_rows
from widemargin.tables.libsvm_text import (
    FormatError,
    Source,
    finite_number,
    name_of,
    quoted,
    text_pieces,
    whole_number,
)

_LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n)")
_WRONG_PROGRAM = {
    "svm_type": ". This one is LIBSVM's: use wm-svm-predict",
    "solver_type": ". This one is LIBLINEAR's: use wm-predict",
}


class OpeningLines:
    """A file whose first lines are taken one at a time, and the rest as rows of numbers."""

    def __init__(self, source: Source, may_end_abruptly: bool = False) -> None:
        self.name, self.number = name_of(source), 0
        self._pieces = text_pieces(source, may_end_abruptly)
        self._piece, self._at = b"", 0

    def next_words(self) -> list[bytes]:
        """Return the words of the next line that has any; none at the end of the file."""
        while True:
            if line := _LINE.match(self._piece, self._at):
                self._at, self.number = line.end(), self.number + 1
                if words := line[1].partition(b"#")[0].split():
                    return words
            else:
                self._piece, self._at = next(self._pieces, b""), 0
                if not self._piece:
                    return []

    def rows(self, n_leading: int, see: Callable[[bytes], bytes] = bytes) -> LibsvmRows:
        """Read the rest of the file; each piece of its text passes through `see`."""
        rest = filter(None, chain([self._piece[self._at :]], self._pieces))
        return parse_rows(map(see, rest), self.name, n_leading, line=self.number + 1)


class Header:
    """Reads up to the line `end`; `kind` is what to call the file in a message."""

    def __init__(self, source: Source, kind: str, keys: Collection[str], end: str) -> None:
        self._lines, self._kind = OpeningLines(source), kind
        self._fields: dict[str, tuple[int, list[bytes]]] = {}
        while (words := self._lines.next_words()) != [end.encode()]:
            if not words:
                raise self._incomplete(f"has no {end} line")
            key = words[0].decode(errors="replace")
            if key not in keys or key in self._fields:
                fault = "is repeated" if key in keys else f"is no key of a {kind} model"
                fault += _WRONG_PROGRAM.get(key, "") * (key not in keys)
                raise FormatError(
                    self._lines.name, self._lines.number, f"{quoted(words[0])} {fault}"
                )
            self._fields[key] = self._lines.number, words[1:]

    def __contains__(self, key: str) -> bool:
        return key in self._fields

    def _incomplete(self, fault: str) -> ValueError:
        return ValueError(f"{self._lines.name} {fault}, so it is not a whole {self._kind} model.")

    def error(self, key: str, cause: str) -> FormatError:
        return FormatError(self._lines.name, self._fields[key][0], f"{key}: {cause}")

    def _values(self, key: str, count: int, read: Callable[[bytes], Any]) -> list[Any]:
        if key not in self:
            raise self._incomplete(f"has no {key} line")
        words = self._fields[key][1]
        if len(words) != count:
            raise self.error(key, f"there should be {count:,} values, not {len(words):,}")
        try:
            return list(map(read, words))
        except ValueError as error:
            raise self.error(key, str(error)) from None

    def choice(self, key: str, names: Collection[str]) -> str:
        (word,) = self._values(key, 1, bytes)
        if word.decode(errors="replace") not in names:
            raise self.error(key, f"{quoted(word)} is not one of {', '.join(names)}")
        return word.decode()

    def reals(self, key: str, count: int) -> Floats:
        return np.array(self._values(key, count, finite_number), np.float64)

    def real(self, key: str) -> float:
        return float(self.reals(key, 1)[0])

    def counts(self, key: str, count: int, least: int = 0) -> Indices:
        numbers = np.array(self._values(key, count, whole_number), np.int64)
        if numbers.min() < least:
            raise self.error(key, f"{numbers.min()} is below {least}")
        return numbers

    def count(self, key: str, least: int = 0) -> int:
        return int(self.counts(key, 1, least)[0])

    def labels(self) -> Indices:
        labels = self._values("label", self.count("nr_class", 1), whole_number)
        if len(set(labels)) < len(labels):
            raise self.error("label", "a label is repeated")
        return np.array(labels, np.int64)

    def rows(
        self, n_rows: int, n_leading: int, see: Callable[[bytes], bytes] = bytes
    ) -> LibsvmRows:
        rows = self._lines.rows(n_leading, see)
        if len(rows.lines) != n_rows:
            raise self._incomplete(f"has {len(rows.lines):,} rows where its header says {n_rows:,}")
        return rows


def write_header(file: BinaryIO, fields: Mapping[str, Any]) -> None:
    """Write a line for each field that is not None: a word, a number, or several numbers."""
    for key, value in fields.items():
        if isinstance(value, str):
            file.write(f"{key} {value}\n".encode())
        elif value is not None:
            check_finite(value)
            numbers = np.ravel(value).tolist()
            file.write(" ".join([key, *(f"{number:.17g}" for number in numbers)]).encode() + b"\n")
