"""One piece of LIBSVM text as arrays. A line is some leading numbers, then index:value entries."""

import re
from typing import NamedTuple

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.decimals import byte_at, is_digit, read_real
from widemargin.native.jit import compiled, inner
from widemargin.rows.matrix import MOST_COLUMNS
from widemargin.tables.libsvm_text import FormatError, quoted

_SPACE, _TAB, _NEWLINE, _RETURN, _HASH, _COLON, _ZERO, _Q, _I, _D = b" \t\n\r#:0qid"
_FINE, _BAD_LEADING, _BAD_ENTRY, _BAD_ORDER, _HUGE_INDEX = range(5)
_WORD = re.compile(rb"[^ \t\r\n#]*")
_NOT_FINITE = re.compile(rb"[-+]?(?:nan|inf)", re.IGNORECASE)
_LEFT_BITS = 0x7FF9 << 48  # a NaN, above the one that stands for a missing label


class Piece(NamedTuple):
    leading: Floats  # a row for each line that holds anything
    lines: Indices  # counted from 0 within the piece
    ends: Indices  # where each row's entries stop
    indices: Array
    values: Floats


@compiled
def _count(text: Array) -> tuple[int, int]:
    """Return upper bounds on the numbers of rows and entries."""
    n_breaks = n_colons = np.int32(0)
    for at in range(len(text)):
        n_breaks = np.int32(n_breaks + (text[at] == _NEWLINE) + (text[at] == _RETURN))
        n_colons = np.int32(n_colons + (text[at] == _COLON))
    return int(n_breaks), int(n_colons)


@inner
def _ends_row(byte: int) -> bool:
    return (byte == _NEWLINE) | (byte == _RETURN) | (byte == _HASH)


@inner
def _skip_blanks(text: Array, at: int) -> int:
    while byte_at(text, at) == _SPACE or byte_at(text, at) == _TAB:
        at += 1
    return at


@inner
def _read_word(text: Array, start: int) -> tuple[float, int]:
    """Return the number that is the word at `start`, and the next word's place, or -1.

    A number that is left to Python is a NaN whose spare bits hold its place.
    """
    value, stop = read_real(text, start)
    following = _skip_blanks(text, stop)
    if stop == start or (following == stop and not _ends_row(byte_at(text, stop))):
        return value, -1
    return (value if value == value else np.int64(_LEFT_BITS + start).view(np.float64)), following


@inner
def _skip_query(text: Array, at: int) -> int:
    if not (text[at] == _Q and text[at + 1] == _I and text[at + 2] == _D):
        return at
    return max(at, _read_word(text, at + 4)[1]) if text[at + 3] == _COLON else at


@compiled
def _parse(text: Array, piece: Piece, needs_leading: bool) -> tuple[int, int, int, int, int]:
    """Fill `piece`; return a verdict, the place and line reached, and the rows and entries read."""
    leading, lines, ends, indices, values = piece
    at = line = row = count = 0
    while at < len(text):
        at = _skip_blanks(text, at)
        if not _ends_row(byte_at(text, at)):
            for column in range(leading.shape[1]):
                value, following = _read_word(text, at)
                if following >= 0:
                    leading[row, column], at = value, following
                elif needs_leading:
                    return _BAD_LEADING, at, line, row, count
                else:
                    leading[row, column] = np.nan
            at, previous = _skip_query(text, at), -1
            while not _ends_row(byte_at(text, at)):
                index, stop = 0, at
                while is_digit(byte_at(text, stop)) and index < MOST_COLUMNS:
                    index, stop = 10 * index + byte_at(text, stop) - _ZERO, stop + 1
                if index >= MOST_COLUMNS:
                    return _HUGE_INDEX, at, line, row, count
                if stop == at or byte_at(text, stop) != _COLON:
                    return _BAD_ENTRY, at, line, row, count
                value, following = _read_word(text, _skip_blanks(text, stop + 1))
                if following < 0:
                    return _BAD_ENTRY, at, line, row, count
                if index <= previous:
                    return _BAD_ORDER, at, line, row, count
                indices[np.uint64(count)], values[np.uint64(count)] = index, value
                at, previous, count = following, index, count + 1
            lines[row], ends[row] = line, count
            row += 1
        while text[at] != _NEWLINE and text[at] != _RETURN:
            at += 1
        at += 1 + (text[at] == _RETURN and at + 1 < len(text) and text[at + 1] == _NEWLINE)
        line += 1
    return _FINE, at, line, row, count


def _word_at(text: bytes, at: int) -> bytes:
    match = _WORD.match(text, at)
    assert match is not None
    return match[0]


def _cause(verdict: int, word: bytes, n_leading: int, previous: int) -> str:
    index, colon, value = word.partition(b":")
    if verdict == _BAD_ORDER:
        if int(index[-10:]) == previous:
            return f"index {previous} is repeated. Give each feature once in a row"
        return f"{quoted(word)} comes after index {previous}. Sort each row by index"
    if verdict == _HUGE_INDEX and colon:
        return (
            f"the index in {quoted(word)} is above the limit of {MOST_COLUMNS - 1:,}. "
            "Number the features consecutively, or hash them into fewer"
        )
    if verdict == _BAD_LEADING and n_leading > 1:
        return f"{n_leading} numbers should open the row, but there is {quoted(word)}"
    if verdict == _BAD_LEADING:
        if colon:
            return f"the row opens with {quoted(word)}, and has no label. Any number will do as one"
        hint = "Give one label a row, with spaces between entries" if b"," in word else None
        return f"the label {quoted(word)} is not a finite number. {hint or 'Number the classes'}"
    if not colon:
        return f"{quoted(word)} is not of the form index:value. Start a comment with #"
    if not index.isdigit():
        return f"the index in {quoted(word)} is not a whole number from 0 up"
    hint = "Write decimals with a point" if b"," in value else "Leave out an entry that is missing"
    return f"the value in {quoted(word)} is not a finite number. {hint}"


def _settle(numbers: Floats, text: bytes) -> None:
    """Read the numbers that compiled code left."""
    for position in np.flatnonzero(np.isnan(numbers)).tolist():
        at = int(numbers.view(np.int64)[position]) - _LEFT_BITS
        if at >= 0:
            numbers[position] = float(_word_at(text, at))
            if np.isinf(numbers[position]):
                line = len(text[: at + 1].splitlines()) - 1
                raise FormatError(
                    "", line, f"{quoted(_word_at(text, at))} is too large for float64"
                )


def parse_piece(text: bytes, n_leading: int, needs_leading: bool) -> tuple[Piece, int]:
    """Return the rows in `text`, which ends with a line break, and the number of its lines.

    An error has no file name, and counts lines from 0.
    """
    if not text.endswith((b"\n", b"\r")):
        raise ValueError("The text must end with a line break.")
    raw = np.frombuffer(text, np.uint8)
    n_rows, n_entries = _count(raw)
    # A number and the blank after it take two bytes, and the last row may be unfinished.
    n_rows = min(n_rows, len(text) // max(1, 2 * n_leading * needs_leading) + 1)
    room = Piece(
        np.empty((n_rows, n_leading)),
        np.empty(n_rows, np.int64),
        np.empty(n_rows, np.int64),
        np.empty(n_entries, np.int32),
        np.empty(n_entries),
    )
    verdict, at, n_lines, n_rows, n_entries = _parse(raw, room, needs_leading)
    if verdict != _FINE:
        previous = int(room.indices[n_entries - 1]) if n_entries else 0
        word = _word_at(text, at)
        is_label = verdict == _BAD_LEADING and n_leading == 1 and not _NOT_FINITE.match(word)
        raise FormatError("", n_lines, _cause(verdict, word, n_leading, previous), is_label)
    sizes = [n_rows] * 3 + [n_entries] * 2
    piece = Piece._make(part[:size] for part, size in zip(room, sizes, strict=True))
    _settle(piece.leading.reshape(-1), text)
    _settle(piece.values, text)
    return piece, n_lines
