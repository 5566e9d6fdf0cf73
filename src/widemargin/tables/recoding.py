"""Text in UTF-16 or in a Windows code page, as UTF-8."""

import codecs
import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

# Offered a second code page for Latin letters, chardet misreads one small Western table in ten.
_ENCODINGS = [
    *("cp1252", "cp1251", "cp1253", "cp1255", "cp1256"),
    *("cp932", "gb18030", "cp949", "utf-16-le", "utf-16-be"),
]
_WORD = re.compile(rb"[A-Za-z\x81-\xff]{3,}")


@dataclass
class Recoder:
    """Turns pieces of whole lines into UTF-8. The first that is not ASCII shows the encoding."""

    code_page: str | None  # of any text that is not Unicode: the user's word, or chardet's
    note: Callable[[str], None]

    def _encoding_of(self, piece: bytes, is_wide: bool) -> str:
        with contextlib.suppress(UnicodeError):
            if not is_wide:
                return piece.decode() and "utf-8"
        if self.code_page and not is_wide:
            return self.code_page
        import chardet

        # A table's numbers and repeats would drown its few words.
        words = sorted(dict.fromkeys(_WORD.findall(piece)), key=bytes.isascii)[:500]
        sample = piece if is_wide else b" ".join([b"", *words, b""])
        encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "cp1252"
        encoding = codecs.lookup(encoding).name
        if not is_wide:
            self.code_page, quoted = encoding, b" ".join(words[:3]).decode(encoding, "replace")
            self.note(f"Read the text as {encoding}. If {quoted!r} is garbled, pass --encoding.")
        return encoding

    def as_utf8(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        encoding = decoder = None
        for piece in pieces:
            if encoding is None and ((is_wide := b"\0" in piece[:4]) or not piece.isascii()):
                encoding = self._encoding_of(piece, is_wide)
                decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(piece).encode() if decoder else piece
