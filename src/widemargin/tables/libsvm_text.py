"""The text of LIBSVM's files, in pieces of whole lines. Nothing here is slow to import."""

import codecs
import contextlib
import importlib
import math
import os
import re
import sys
import zlib
from collections.abc import Generator, Iterator
from typing import Any

# A path, "-" for standard input, or an open, buffered binary stream.
Source = Any

MOST_LINE_BYTES = 2**28
PIECE_BYTES = 2**20
MOST_WHOLE = 2**31 - 1  # labels and counts are C ints in the original programs

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\x00": "lzma"}
_NUMBER = re.compile(rb"[-+]?(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?")
_FIRST_ENTRY = re.compile(rb"(?:^|[\r\n])[ \t]*(?:[-+.,\deE]+[ \t]+)?(?:qid|\d+):[-+.\d]")
_CLOCK_OR_TABLE = re.compile(rb"[^-+.:\deE\s]|:\S*:")


class FormatError(ValueError):
    """A line of a file is wrong; it `opens_badly` if that is its label, or the file's header."""

    def __init__(self, name: str, line: int, cause: str, opens_badly: bool = False) -> None:
        super().__init__(name, line, cause)
        self.name, self.line, self.cause, self.opens_badly = name, line, cause, opens_badly

    def __str__(self) -> str:
        return f"{self.name}, line {self.line}: {self.cause}."


def quoted(word: bytes) -> str:
    """Quote a word from a file, short and with no control characters, for a message."""
    return repr(word[:40].decode(errors="replace") + "..." * (len(word) > 40))


def finite_number(word: bytes) -> float:
    """Read one number of a header or a flag."""
    if not _NUMBER.fullmatch(word) or math.isinf(float(word)):
        raise ValueError(f"{quoted(word)} is not a finite number")
    return float(word)


def whole_number(word: bytes) -> int:
    number = finite_number(word)
    if not (number.is_integer() and abs(number) <= MOST_WHOLE):
        raise ValueError(f"{quoted(word)} is not a whole number of up to {MOST_WHOLE:,}")
    return int(number)


def looks_like_libsvm(head: bytes) -> bool:
    """Tell from the first few thousand bytes whether a file holds LIBSVM data."""
    head = re.sub(rb"#[^\r\n]*", b"", head.removeprefix(codecs.BOM_UTF8))
    entry = _FIRST_ENTRY.search(head)
    if entry is None:
        return False
    first_line = head[entry.start() :].strip().splitlines()[0]
    return not _CLOCK_OR_TABLE.search(head[: entry.start()] + first_line.replace(b"qid", b""))


def name_of(source: Source) -> str:
    if source == "-":
        return "standard input"
    is_path = isinstance(source, str | os.PathLike)
    return os.fspath(source) if is_path else str(getattr(source, "name", "the input"))


def _reads(source: Source) -> Iterator[bytes]:
    """Yield the text as UTF-8, cut anywhere."""
    with contextlib.ExitStack() as stack:
        stream: Any = sys.stdin.buffer if source == "-" else source
        if isinstance(stream, str | os.PathLike):
            stream = stack.enter_context(open(stream, "rb"))  # noqa: PTH123
        damage: tuple[type[Exception], ...] = (UnicodeError,)
        for magic, name in _COMPRESSIONS.items():
            if stream.peek(len(magic)).startswith(magic):
                module = importlib.import_module(name)
                stream = stack.enter_context(module.open(stream))
                damage += (OSError, EOFError, zlib.error, getattr(module, "LZMAError", OSError))
                break
        try:
            # PowerShell's > writes UTF-16, as in `svm-scale data > scaled`.
            if stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                stream = codecs.EncodedFile(stream, "utf-8", "utf-16")
            yield stream.read(PIECE_BYTES).removeprefix(codecs.BOM_UTF8)
            while more := stream.read(PIECE_BYTES):
                yield more
        except damage as error:
            raise ValueError(
                f"{name_of(source)} is damaged or cut short ({error}). Fetch or write it again."
            ) from None


def text_pieces(source: Source, may_end_abruptly: bool = True) -> Generator[bytes, None, None]:
    """Yield a file's text, unpacked, in pieces that each end with a line break."""
    held: list[bytes | memoryview] = []
    for more in _reads(source):
        # A carriage return at the very end may be half of a CRLF.
        cut = more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1
        if cut:
            yield b"".join([*held, memoryview(more)[:cut]])
            held = []
        held.append(more[cut:])
        if sum(map(len, held)) > MOST_LINE_BYTES:
            raise ValueError(
                f"{name_of(source)} has a line of over {MOST_LINE_BYTES >> 20} MB, which is the "
                "limit. Check that it is a text file, with one row on each line."
            )
    if last := b"".join(held):
        yield last + b"\n"
        if not (may_end_abruptly or last[-1:].isspace()):
            raise ValueError(
                f"{name_of(source)} ends in the middle of a line, so it may be cut short. "
                "Copy it again or, if it is whole, add a line break at its end."
            )
