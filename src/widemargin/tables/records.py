"""Parquet and JSON, whose values have types of their own. Nested fields become columns."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import polars as pl

from widemargin.tables.spelling import plain_name

_BATCH_CELLS = 2**23


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    while nested := [name for name, kind in frame.schema.items() if isinstance(kind, pl.Struct)]:
        frame = frame.unnest(nested, separator=".")
    return frame.rename(plain_name)


def parquet_frames(stream: BinaryIO, rows: range | None) -> Iterator[pl.DataFrame]:
    scan = pl.scan_parquet(stream)
    if rows is not None:
        yield _flattened(scan.slice(rows.start, len(rows)).collect())
        return
    n_rows = scan.select(pl.len()).collect().item()
    step = max(1000, _BATCH_CELLS // max(1, len(scan.collect_schema())))
    for first in range(0, max(1, n_rows), step):
        yield _flattened(scan.slice(first, step).collect())


def _strict(text: bytes, line: int) -> bytes:
    """Write JSON again without the NaN that Python puts in it, or name the line that is wrong."""
    try:
        value = json.loads(text, parse_constant=lambda name: None if name == "NaN" else name)
        return json.dumps(value).encode()
    except json.JSONDecodeError as error:
        raise ValueError(
            f"Line {line + error.lineno - 1} is not JSON, or is cut short ({error.msg}). "
            "Mend or delete that line."
        ) from None


def _json_frame(block: bytes, first_line: int, is_array: bool) -> pl.DataFrame:
    read = pl.read_json if is_array else pl.read_ndjson
    try:
        return _flattened(read(block, infer_schema_length=None))
    except pl.exceptions.PolarsError:
        lines = enumerate([block] if is_array else block.splitlines(), first_line)
        block = b"\n".join(_strict(text, line) for line, text in lines if text.strip())
        return _flattened(read(block, infer_schema_length=None))


def json_frames(blocks: Iterator[bytes]) -> Iterator[pl.DataFrame]:
    """Read JSON Lines, or one array of objects."""
    first, line = next(blocks), 1
    if first.lstrip().startswith(b"["):
        yield _json_frame(b"".join([first, *blocks]), line, is_array=True)
        return
    for block in chain([first], blocks):
        if not block.isspace():
            yield _json_frame(block, line, is_array=False)
        line += block.count(b"\n")
