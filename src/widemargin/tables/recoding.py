"""Text in any of the usual encodings, as UTF-8."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import filterfalse, islice

# Offered a second code page for Latin letters, chardet misreads one small Western table in ten.
_ENCODINGS = [
    *("utf-8", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949"),
]
# Where a letter or two must decide, these words tip the balance towards the Western code page.
_LEANING = b"the table"
_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")


def _sample(piece: bytes) -> bytes:
    """Return the different words, those that are not ASCII first.

    A table's numbers and repeats would drown them, and a cell might pass for a charset's
    declaration. UTF-16 cannot be split by its bytes, and needs no such help.
    """
    if b"\0" in piece[:4]:
        return piece
    lines = islice(filterfalse(bytes.isascii, piece.splitlines()), 200)
    words = sorted(dict.fromkeys(_WORD.findall(b" ".join(lines))), key=bytes.isascii)
    return b",".join([_LEANING, *words[:500], b""])


@dataclass
class Recoder:
    """Turns pieces of whole lines into UTF-8. The first that is not ASCII shows the encoding."""

    code_page: str | None  # of any text that is not Unicode: the user's word, or chardet's
    note: Callable[[str], None]

    def _encoding_of(self, sample: bytes) -> str:
        import chardet

        name = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
        if name is None:
            raise UnicodeError
        if name.startswith("utf"):
            return name
        if self.code_page is None:
            quoted = b" ".join(sample.split(b",")[1:4]).decode(name, "replace").strip()
            self.code_page = name
            self.note(f"Read the text as {name}. If {quoted!r} is garbled, pass --encoding.")
        return self.code_page

    def as_utf8(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        encoding = decoder = None
        for piece in pieces:
            if encoding is None and (b"\0" in piece[:4] or not piece.isascii()):
                encoding = self._encoding_of(_sample(piece))
                decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(piece).encode() if decoder else piece
