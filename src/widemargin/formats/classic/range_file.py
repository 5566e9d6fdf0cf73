"""svm-scale's range file."""

from typing import BinaryIO

import numpy as np

from widemargin.formats.classic.header import OpeningLines
from widemargin.formats.classic.lines import write_lines
from widemargin.rows.matrix import MOST_COLUMNS
from widemargin.tables.libsvm_text import FormatError, Source, finite_number
from widemargin.tables.ranges import LabelRange, Ranges


def _header_error(lines: OpeningLines, cause: str) -> FormatError:
    return FormatError(lines.name, max(1, lines.number), cause, opens_badly=True)


def _pair(lines: OpeningLines, what: str, may_be_equal: bool = False) -> tuple[float, float]:
    words = lines.next_words()
    try:
        low, high = map(finite_number, words)
    except ValueError:
        raise _header_error(lines, f"this should be two numbers: {what}") from None
    if not (low < high or (may_be_equal and low == high)):
        raise _header_error(lines, f"{what} are out of order")
    return low, high


def read_ranges(source: Source) -> Ranges:
    lines = OpeningLines(source, may_end_abruptly=True)  # people write these by hand
    label_range, words = None, lines.next_words()
    if words == [b"y"]:
        label_range = LabelRange(*_pair(lines, "y's limits"), *_pair(lines, "y's extremes", True))
        words = lines.next_words()
    if words != [b"x"]:
        raise _header_error(lines, "a range file should have the line 'x' here")
    lower, upper = _pair(lines, "x's limits")
    rows = lines.rows(3)
    indices, least, most = rows.leading.T
    is_wrong = (indices % 1 != 0) | (indices <= np.append(-1, indices[:-1]))
    is_wrong |= (indices >= MOST_COLUMNS) | (least > most) | (np.diff(rows.indptr) > 0)
    if is_wrong.any():
        cause = "this should be an index above the one before, then its least and greatest values"
        raise rows.error(int(is_wrong.argmax()), cause)
    varies = least < most
    columns = indices[varies].astype(np.int64)
    return Ranges(lower, upper, columns, least[varies], most[varies], label_range)


def write_ranges(ranges: Ranges, file: BinaryIO) -> None:
    if ranges.label_range is not None:
        file.write(b"y\n%.17g %.17g\n%.17g %.17g\n" % ranges.label_range)
    file.write(b"x\n%.17g %.17g\n" % (ranges.lower, ranges.upper))
    write_lines(file, np.column_stack([ranges.columns, ranges.least, ranges.most]), is_trimmed=True)
