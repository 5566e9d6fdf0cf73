"""A table that is kept in several files: a folder of parts, or those that a pattern matches."""

import contextlib
import glob
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from widemargin.tables import endings
from widemargin.tables.source import Expected, LibsvmSource, ReadOptions, TableSource, open_source
from widemargin.tables.spelling import counted, match_names

Note = Callable[[str], None]

_PART_ENDINGS = (*endings.PARQUET, *(x + y for x in endings.TEXT for y in ("", *endings.PACKED)))
_HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"
# A Parquet file is opened afresh for each stretch, since its pages count as memory while it is.
_STRETCH_CELLS = 2**23
_BATCH_CELLS = 2**21


class Part(NamedTuple):
    path: Path
    keys: dict[str, str | None]  # the columns that its folders name, as in year=2024/
    n_bytes: float
    rows: range | None = None  # a stretch of a Parquet file


def _natural(path: Path) -> list[Any]:
    """Sort part-2 before part-10."""
    return [int(x) if k % 2 else x for k, x in enumerate(re.split(r"(\d+)", str(path)))]


def _keys(folders: Collection[str]) -> dict[str, str | None]:
    pairs = (unquote(name).split("=", 1) for name in folders if "=" in name)
    return {key: None if value == _HIVE_GAP else value for key, value in pairs}


def _stretches(part: Part) -> list[Part]:
    with part.path.open("rb") as file, contextlib.suppress(pl.exceptions.PolarsError):
        if file.read(4) == b"PAR1":  # a damaged one is named when it is read
            scan = pl.scan_parquet(part.path, glob=False)
            rows = range(scan.select(pl.len()).collect().item())
            step = max(1000, _STRETCH_CELLS // max(1, len(scan.collect_schema())))
            some = [rows[first : first + step] for first in rows[::step]]
            shares = [
                part._replace(n_bytes=part.n_bytes * len(x) / len(rows), rows=x) for x in some
            ]
            return shares or [part]
    return [part]


def is_several(data: Any) -> bool:
    """Tell whether `data` is a folder or a pattern. A file's own name may look like one."""
    if not isinstance(data, str | Path):
        return False
    return Path(data).is_dir() or (bool(re.search(r"[*?[]", str(data))) and not Path(data).exists())


def files_of(data: str | Path, note: Note = lambda _: None) -> list[Path]:
    """List the files in order, less hidden ones, empty ones and markers such as _SUCCESS."""
    if not is_several(data):
        return [Path(data)]
    root, files, others = Path(data).expanduser(), list[Path](), list[Path]()
    names = [] if root.is_dir() else glob.glob(str(root), recursive=True)  # noqa: PTH207
    for match in [root] if root.is_dir() else map(Path, names):
        for path in match.rglob("*") if match.is_dir() else [match]:
            steps = path.relative_to(match if match.is_dir() else match.parent).parts
            is_hidden = any(name[0] in "._" and "=" not in name for name in steps)
            if not is_hidden and path.is_file() and path.stat().st_size:
                is_named = path == match and Path(data).suffix.strip(".*")
                is_part = not path.suffix or path.name.lower().endswith(_PART_ENDINGS)
                (files if is_named or is_part else others).append(path)
    if not files:
        hint = (
            f" To read files like {others[0].name!r}, give a pattern, as *{others[0].suffix}."
            if others
            else ""
        )
        raise ValueError(f"{data} has no Parquet, CSV or JSON Lines files.{hint}")
    if others:
        note(f"Skipped {counted(len(others), 'file')} of another kind, such as {min(others)}.")
    return sorted(set(files), key=_natural)


@dataclass(frozen=True)
class Parts:
    """Files that are read as one table. Each has the columns `names`, in any order."""

    name: str
    each: tuple[Part, ...]
    names: tuple[str, ...] | None = None  # None until the first has been opened
    has_header: bool = True

    @classmethod
    def of(cls, data: str | Path, note: Note) -> "Parts":
        is_below = is_several(data)
        fixed = len(Path(re.split(r"[*?[]", f"{data}/")[0] + "x").parent.parts)
        parts = [
            Part(path.absolute(), _keys(path.parts[fixed:-1] * is_below), path.stat().st_size)
            for path in files_of(data, note)
        ]
        return cls(str(data), tuple(stretch for part in parts for stretch in _stretches(part)))

    def apart(self, source: Any) -> list["Parts"]:
        """Return each part as a table of its own, with the columns of `source`."""
        starts = (x.rows.start if x.rows else 0 for x in self.each)
        return [
            Parts(
                str(part.path) + f", past its first {start:,} rows" * bool(start),
                (part,),
                tuple(source.names),
                source.has_header,
            )
            for part, start in zip(self.each, starts, strict=True)
        ]

    @contextlib.contextmanager
    def _opened(
        self, part: Part, options: ReadOptions, expected: Expected, note: Note
    ) -> Iterator[TableSource]:
        with open_source(part.path, replace(options, rows=part.rows), expected, note) as source:
            if isinstance(source, LibsvmSource):
                raise ValueError("It is LIBSVM data, which is read from one file, and whole.")
            yield source

    def source(self, options: ReadOptions, expected: Expected, note: Note) -> TableSource:
        said: set[str] = set()

        def once(text: str) -> None:
            if text not in said:
                said.add(text)
                note(text)

        if self.names is not None:
            expected = Expected(self.names * self.has_header, self.has_header)
        # Only the head of a Parquet file is needed for its names.
        head = self.each[0]._replace(rows=self.each[0].rows and self.each[0].rows[:1])
        with self._opened(head, options, expected, once) as first:
            names = list(self.names or dict.fromkeys([*first.names, *head.keys]))
        has_header = first.has_header if self.names is None else self.has_header
        expected = Expected(names * has_header, has_header)

        def read(as_text: Collection[str], at_once: bool) -> Iterator[pl.DataFrame]:
            step = max(1000, _BATCH_CELLS // len(names))
            for part in self.each:
                with self._opened(part, options, expected, once) as source:
                    if len({first.habits.delimiter, source.habits.delimiter} - {""}) > 1:
                        raise ValueError(f"Its delimiter is not that of {head.path.name}.")
                    theirs = _matched(names, source, part)
                    texts = [theirs[name] for name in as_text if name in theirs]
                    # Each part may end in empty rows or totals of its own.
                    for frame in [source.whole(texts)] if at_once else source.batches(texts):
                        cells = _aligned(frame.cells, names, theirs, part)
                        yield from [cells] if at_once else cells.iter_slices(step)

        return replace(first, names=names, read=read, note=once, has_header=has_header)


def _matched(names: list[str], source: TableSource, part: Part) -> dict[str, str]:
    """Return a part's own name for each column that is in its file."""
    wanted = [name for name in names if name not in part.keys or name in source.names]
    if not source.has_header and len(source.names) == len(wanted):
        return dict(zip(wanted, source.names, strict=True))
    pairs = zip(wanted, match_names(wanted, source.names), strict=True)
    theirs = {name: own for name, own in pairs if own}
    faults = [f"lacks the column {name!r}" for name in wanted if name not in theirs]
    faults += [f"has an extra column {x!r}" for x in source.names if x not in theirs.values()]
    if faults and not source.omits_gaps:
        raise ValueError(
            f"It {faults[0]}, unlike the first part. Give every part the same columns, or a "
            "pattern that leaves this file out."
        )
    return theirs


def _aligned(
    cells: pl.DataFrame, names: list[str], theirs: dict[str, str], part: Part
) -> pl.DataFrame:
    if cells.columns == names:
        return cells
    columns = (
        pl.col(theirs[x])
        if x in theirs
        else pl.repeat(part.keys.get(x), cells.height, dtype=pl.String)
        for x in names
    )
    return cells.select(column.alias(name) for column, name in zip(columns, names, strict=True))


@contextlib.contextmanager
def open_table(
    data: Any, options: ReadOptions, expected: Expected, note: Note
) -> Iterator[TableSource | LibsvmSource]:
    """Like `open_source`, but `data` may also be a folder, a pattern or `Parts`."""
    parts = Parts.of(data, note) if is_several(data) else data
    if not isinstance(parts, Parts):
        with open_source(data, options, expected, note) as source:
            yield source
        return
    try:
        yield parts.source(options, expected, note)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(
            f"The parts of {parts.name} differ in a column's type ({cause})."
        ) from None
    except ValueError as error:
        if str(error).startswith(tuple(str(part.path) for part in parts.each)):
            raise
        is_through = str(error).startswith("In row") and parts.each[0].path != parts.each[-1].path
        where = parts.name + ", counting through all its parts" * is_through
        raise ValueError(f"{where}: {error}") from None
