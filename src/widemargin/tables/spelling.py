"""Labels and column names, which match though their spelling differs a little."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from widemargin.native.arrays import Indices

DECIMAL = re.compile(r"[-+]?(?:0|[1-9]\d{0,14})(?:\.\d+)?")
ANSWERS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}


def fold_form(text: str) -> str:
    """Return what is left of a label without its spaces, and its last full stop or ".0"."""
    key = "".join(unicodedata.normalize("NFKC", text).split())
    return (key.removesuffix(".0") if DECIMAL.fullmatch(key) else key.removesuffix(".")) or key


def fold(text: str) -> str:
    """Also take away its case, and its format if it is a number."""
    key = fold_form(text).casefold()
    return repr(float(key)).removesuffix(".0") if DECIMAL.fullmatch(key) else key


def fold_name(name: str) -> str:
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def _fold_far(text: str) -> str:
    """A spreadsheet or a database turns 00123 into 123, and true into 1."""
    key = fold(text)
    return (key.lstrip("0") or "0") if key.isdigit() else ANSWERS.get(key, key)


def match_labels(labels: Iterable[str], known: Sequence[str]) -> Indices:
    """Return the place of each label among the known ones, by the closest spelling, or -1."""
    labels = list(labels)
    found = np.full(len(labels), -1)
    for key in (str, fold_form, fold, _fold_far):
        if unmatched := np.flatnonzero(found < 0).tolist():
            places = {key(label): place for place, label in enumerate(known)}
            found[unmatched] = [places.get(key(labels[at]), -1) for at in unmatched]
    return found


def match_names(wanted: Iterable[str], names: Sequence[str]) -> list[str | None]:
    """Return the column that each name means: itself, or else one spelt almost like it."""
    wanted = list(wanted)
    exact, alike = set(names), dict[str, list[str]]()
    if not exact.issuperset(wanted):
        for name in sorted(exact.difference(wanted)):
            alike.setdefault(fold_name(name), []).append(name)
    found = [[name] if name in exact else alike.get(fold_name(name), []) for name in wanted]
    for name, columns in zip(wanted, found, strict=True):
        if len(columns) > 1:
            raise ValueError(f"{name!r} could be any of the columns {columns}. Rename one.")
    return [columns[0] if columns else None for columns in found]


def distinct(text: pl.Series) -> tuple[pl.Series, Indices]:
    """Return a column's different texts in order, with "" for none, and each row's place there."""
    text = text.fill_null("")
    spellings = text.unique().sort()
    return spellings, text.cast(pl.Enum(spellings)).to_physical().to_numpy().astype(np.int64)


def numbered(place: int) -> str:
    return f"column {place + 1}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def plain_name(name: str) -> str:
    """Polars takes "^...$" for a pattern. A space ends that, and matching names ignores it."""
    return f"{name} " if name.startswith("^") and name.endswith("$") else name
