"""The reader of LIBSVM data: a label and `index:value` entries on each line."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.threads import run_tasks, thread_count
from widemargin.rows.matrix import Matrix
from widemargin.tables.libsvm_parser import Piece, parse_piece
from widemargin.tables.libsvm_text import MOST_WHOLE, FormatError, Source, name_of, text_pieces

_BLOCK_PIECES = 16


@dataclass(frozen=True)
class LibsvmRows:
    """Rows in CSR form, with their indices as the file has them."""

    name: str
    leading: Floats  # the numbers before each row's entries
    lines: Indices
    indptr: Indices
    indices: Array
    values: Floats

    @property
    def labels(self) -> Floats:
        return self.leading[:, 0]

    @cached_property
    def first_index(self) -> int:
        """0 if the rows use that index, and otherwise 1."""
        return int(self.indices.min(initial=1))

    @cached_property
    def last_index(self) -> int:
        return int(self.indices.max(initial=0))

    def error(self, row: int, cause: str) -> FormatError:
        return FormatError(self.name, int(self.lines[row]), cause)

    def row_of(self, entry: int) -> int:
        return int(self.indptr.searchsorted(entry, "right")) - 1

    def _refuse(self, is_wrong: Array, cause: str, numbers: Array) -> None:
        if is_wrong.any():
            row = int(is_wrong.argmax())
            raise self.error(row, cause.format(repr(float(numbers[row])).removesuffix(".0")))

    def class_labels(self) -> Indices:
        self._refuse(
            (self.labels % 1 != 0) | (np.abs(self.labels) > MOST_WHOLE),
            f"the class label {{}} is not a whole number of up to {MOST_WHOLE:,}. "
            "If the labels are quantities, choose a regression with -s",
            self.labels,
        )
        return self.labels.astype(np.int64)

    def serial_numbers(self, most: int) -> Indices:
        """Return each row's `0:serial`, which is its number in a precomputed kernel."""
        starts, is_missing = self.indptr[:-1], np.diff(self.indptr) == 0
        is_missing[~is_missing] = self.indices[starts[~is_missing]] != 0
        cause = "a row of a precomputed kernel should open with 0:serial, its number from 1"
        self._refuse(is_missing, cause, self.lines)
        serials = self.values[starts]
        is_wrong = (serials % 1 != 0) | (serials < 1) | (serials > most)
        self._refuse(is_wrong, f"the serial number {{}} is not one of 1 to {most}", serials)
        return serials.astype(np.int64)

    def matrix(self, first_index: int | None = None, n_features: int | None = None) -> Matrix:
        """Return the rows with `first_index` as column 0; columns past `n_features` are dropped.

        By default both come from these rows. For test rows, pass those of the training rows.
        """
        first_index = self.first_index if first_index is None else first_index
        if first_index > self.first_index:
            raise self.error(
                self.row_of(int(self.indices.argmin())),
                "there is an index 0, but the model's features count from 1. If this file counts "
                "from 0, add 1 to each index",
            )
        own_width = max(1, self.last_index + 1 - first_index)
        width = own_width if n_features is None else n_features
        parts = self.values, self.indices - 1 if first_index else self.indices, self.indptr
        X = sp.csr_matrix(parts, shape=(len(self.lines), max(width, own_width)))
        X.has_canonical_format = True
        return X[:, :width] if width < own_width else X


def _run(task: Callable[[int], None], n_tasks: int) -> None:
    run_tasks(task, n_tasks, thread_count(None) if n_tasks > 1 else 1)


def _parsed_blocks(
    texts: Iterable[bytes], name: str, n_leading: int, needs_leading: bool, line: int
) -> Iterator[list[Piece]]:
    """Parse a few pieces at a time, side by side, and number their lines from `line`."""
    texts = iter(texts)
    results: dict[int, tuple[Piece, int] | FormatError] = {}

    def parse(number: int) -> None:
        try:
            results[number] = parse_piece(block[number], n_leading, needs_leading)
        except FormatError as error:
            results[number] = error

    while block := list(islice(texts, _BLOCK_PIECES)):
        _run(parse, len(block))
        pieces = []
        for result in map(results.pop, range(len(block))):
            if isinstance(result, FormatError):
                raise FormatError(name, line + result.line, result.cause, result.opens_badly)
            piece, n_lines = result
            piece.lines[:] += line
            line += n_lines
            if len(piece.lines):
                pieces.append(piece)
        yield pieces


def _joined(pieces: list[Piece], name: str, n_leading: int) -> LibsvmRows:
    """Move the pieces into one set of arrays, freeing each as it goes."""
    row_starts = np.cumsum([0, *(len(piece.lines) for piece in pieces)])
    starts = np.cumsum([0, *(len(piece.values) for piece in pieces)])
    rows = LibsvmRows(
        name,
        np.empty((row_starts[-1], n_leading)),
        np.empty(row_starts[-1], np.int64),
        np.zeros(row_starts[-1] + 1, np.int64),
        np.empty(starts[-1], np.int32),
        np.empty(starts[-1]),
    )
    waiting = dict(enumerate(pieces))
    pieces.clear()

    def move(number: int) -> None:
        piece = waiting.pop(number)
        own_rows, own = slice(*row_starts[number : number + 2]), slice(*starts[number : number + 2])
        rows.leading[own_rows], rows.lines[own_rows] = piece.leading, piece.lines
        rows.indptr[1:][own_rows] = piece.ends + own.start
        rows.indices[own], rows.values[own] = piece.indices, piece.values

    _run(move, len(waiting))
    return rows


def parse_rows(
    texts: Iterable[bytes], name: str, n_leading: int, needs_leading: bool = True, line: int = 1
) -> LibsvmRows:
    """Parse pieces of text whose first line is number `line` of the file `name`."""
    blocks = _parsed_blocks(texts, name, n_leading, needs_leading, line)
    return _joined([piece for block in blocks for piece in block], name, n_leading)


def read_libsvm(source: Source, *, needs_labels: bool = True) -> LibsvmRows:
    """Read a whole file, which has at least one row. A label that is left out is NaN."""
    rows = parse_rows(text_pieces(source), name_of(source), 1, needs_labels)
    if len(rows.lines) == 0:
        raise ValueError(f"{rows.name} has no rows. Each should be a line like '1 3:0.5 7:2'.")
    return rows


def libsvm_blocks(source: Source, *, needs_labels: bool = True) -> Iterator[LibsvmRows]:
    """Read a file in blocks of about 16 MB, none of them empty."""
    name = name_of(source)
    for pieces in _parsed_blocks(text_pieces(source), name, 1, needs_labels, 1):
        if pieces:
            yield _joined(pieces, name, 1)
