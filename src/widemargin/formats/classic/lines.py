"""Numbers as lines of LIBSVM text, written in compiled code."""

from itertools import pairwise
from typing import BinaryIO

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices, read_only
from widemargin.native.decimals import LONGEST_REAL, read_real, write_real, write_whole
from widemargin.native.jit import compiled, inner
from widemargin.native.threads import run_tasks, thread_count

# Significant digits. EXACT is as few as read back to the same number.
SHORT, FULL, EXACT = 6, 17, 0

_SPACE, _COLON, _NEWLINE = b" :\n"
_LONGEST_INDEX = 11
_PART_NUMBERS = 50_000
_BATCH_PARTS = 16


@inner
def _write_word(text: Array, at: int, value: float, digits: int) -> int:
    precision = 15 if digits == EXACT else digits
    while True:
        stop = write_real(text, at, value, precision)
        text[stop] = _SPACE
        if digits != EXACT or precision == FULL or read_real(text, at)[0] == value:
            return stop + 1
        precision += 1


@compiled
def _write_rows(
    leading: Floats,
    entries: tuple[Array, Array, Floats],
    digits: int,
    entry_digits: int,
    is_trimmed: bool,
    text: Array,
) -> int:
    indptr, indices, values = entries
    at = 0
    for row in range(len(leading)):
        for column in range(leading.shape[1]):
            at = _write_word(text, at, leading[row, column], digits if column else FULL)
        for k in range(indptr[row], indptr[row + 1]):
            at = write_whole(text, at, int(indices[k]))
            text[at] = _COLON
            at = _write_word(text, at + 1, values[k], entry_digits)
        at -= is_trimmed
        text[at] = _NEWLINE
        at += 1
    return at


def check_finite(*arrays: Array) -> None:
    """No reader takes infinity or NaN, so none is written."""
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError("A result is too large for float64. Check the units of the data.")


def row_cuts(sizes_so_far: Indices, size: int) -> list[tuple[int, int]]:
    """Cut rows into runs of about `size`, given the total size before each row and after all."""
    cuts = sizes_so_far.searchsorted(np.arange(0, sizes_so_far[-1], size)).tolist()
    return list(pairwise(sorted({0, *cuts, len(sizes_so_far) - 1})))


def write_lines(
    file: BinaryIO,
    leading: Array,
    entries: tuple[Array, Array, Floats] | None = None,
    *,
    digits: int = FULL,
    entry_digits: int = EXACT,
    is_trimmed: bool = False,
) -> None:
    """Write a line for each row: its `leading` numbers, then its `entries`, which are CSR's parts.

    A row's first number is written in full. A space follows each, unless the line `is_trimmed`.
    """
    indptr, indices, values = entries or (np.zeros(len(leading) + 1), np.empty(0), np.empty(0))
    kinds = np.float64, np.int64, np.int32, np.float64
    arrays = map(np.ascontiguousarray, (leading, indptr, indices, values), kinds)
    leading, indptr, indices, values = map(read_only, arrays)
    check_finite(leading, values[: indptr[-1]])
    n_numbers = indptr + np.arange(len(indptr)) * leading.shape[1]
    parts = row_cuts(n_numbers, _PART_NUMBERS)
    texts: dict[int, Array] = {}

    def write_part(number: int) -> None:
        start, stop = batch[number]
        room = (n_numbers[stop] - n_numbers[start]) * (_LONGEST_INDEX + LONGEST_REAL + 2)
        text, own = np.empty(room, np.uint8), (indptr[start : stop + 1], indices, values)
        size = _write_rows(leading[start:stop], own, digits, entry_digits, is_trimmed, text)
        texts[number] = text[:size]

    for first in range(0, len(parts), _BATCH_PARTS):
        batch = parts[first : first + _BATCH_PARTS]
        run_tasks(write_part, len(batch), thread_count(None) if len(batch) > 1 else 1)
        for number in range(len(batch)):
            file.write(texts.pop(number).data)
