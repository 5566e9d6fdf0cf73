"""The check that an output replaces only a file of its own kind, and not one named by a slip."""

import zipfile
from pathlib import Path
from typing import Literal

from widemargin.formats.atomic import PathLike, check_output
from widemargin.tables import endings

_SURELY_TABLES = (*endings.TEXT, *endings.PARQUET, *endings.WORKBOOK)
# By what is being written. An export may well be named .txt.
_TABLE_ENDINGS = {
    "model": (*_SURELY_TABLES, *endings.PACKED, ".txt", ".json", ".data", ".dat"),
    "table": (),
    "other": _SURELY_TABLES,
}


def _is_model(path: Path) -> bool:
    return path.suffix == ".wm" or (
        zipfile.is_zipfile(path) and zipfile.Path(path, "model.json").exists()
    )


def check(output: str, kind: Literal["model", "table", "other"], *inputs: PathLike) -> None:
    """Check too, before long work, that `output` is no input and that it can be written."""
    check_output(output, *inputs)
    path = Path(output)
    if not (path.is_file() and path.stat().st_size):
        return
    if _is_model(path):
        lost = "a model" * (kind != "model")
    else:
        lost = "a table" * (path.suffix.lower() in _TABLE_ENDINGS[kind])
    if lost:
        raise ValueError(f"This would replace {path}, which looks like {lost}. Use another name.")
