"""Text in UTF-16 or in a Windows code page, as UTF-8. chardet says which it is."""

import codecs
import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

_USUAL = "cp1252"
_CODE_PAGES = [*(f"cp125{k}" for k in range(8)), "cp874", "cp932", "gb18030", "cp949", "big5hkscs"]
# Another page must be so many times likelier than the usual one, which a few Western words hardly
# ever make it; and so many times likelier than every rival.
_DOUBTFUL, _SURE = 1.35, 2.0
_SAMPLE_BYTES = 2**17
_BALLAST = b" age city label Berlin Paris yes no"  # without it, one letter can decide
_SIGNS = "€£°µ²³".encode(_USUAL)  # of no language, so chardet would take them for one


def _foreign_words(piece: bytes) -> list[bytes]:
    """Return the different words that are not ASCII. The rest of a table would drown them."""
    start = max(0, piece.decode("ascii", "replace").index("\ufffd") - 1000)
    words = dict.fromkeys(re.findall(rb"[^\0-?]+", piece[start : start + _SAMPLE_BYTES]))
    return [word for word in words if not word.isascii()][:500]


def _code_page(piece: bytes, note: Callable[[str], None]) -> str:
    import chardet

    words = _foreign_words(piece)
    sample = b" ".join([_BALLAST, *(x for x in words if not x.strip(_SIGNS).isascii()), b""])
    odds, readings = {}, dict[str, str]()  # of each page that reads the words in its own way
    for guess in chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES):
        page = codecs.lookup(guess["encoding"] or _USUAL).name
        text = b" ".join(words).decode(page, "replace")
        page = _USUAL if text == b" ".join(words).decode(_USUAL, "replace") else page
        if text not in readings.values():
            odds[page], readings[page] = guess["confidence"], text
    best, *rivals = (page for page in odds if _SURE * odds[page] >= max(odds.values()))
    if odds[best] <= _DOUBTFUL * odds.get(_USUAL, 0):
        best, rivals = _USUAL, []
    if rivals:
        choices = "; ".join(f"{x} for {readings[x][:30]!r}" for x in (best, *rivals[:4]))
        raise ValueError(f"Its code page is in doubt. Pass --encoding and one of: {choices}.")
    note(f"The text was read as {best}, as in {readings[best][:30]!r}; --encoding changes that.")
    return best


@dataclass
class Recoder:
    """Turns pieces of whole lines into UTF-8. The first that is not ASCII shows the encoding."""

    code_page: str | None  # of any text that is not Unicode: the user's word, or our guess
    note: Callable[[str], None]

    def _encoding_of(self, piece: bytes) -> str:
        if b"\0" in piece[:4]:
            return "utf_16_le" if piece.index(0) % 2 else "utf_16_be"
        with contextlib.suppress(UnicodeError):
            return piece.decode() and "utf_8"
        self.code_page = self.code_page or _code_page(piece, self.note)
        return self.code_page

    def as_utf8(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        encoding = decoder = None
        for piece in pieces:
            if encoding is None and (b"\0" in piece[:4] or not piece.isascii()):
                encoding = self._encoding_of(piece)
                decoder = None if encoding == "utf_8" else codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(piece).encode() if decoder else piece
