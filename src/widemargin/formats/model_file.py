"""Our model file: a zip of `model.json` and one .npy file for each array. It holds no code."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from widemargin import __version__
from widemargin.formats.atomic import PathLike, atomic_write
from widemargin.formats.classic.loading import classic_program, read_classic
from widemargin.formats.registry import UnknownKindError
from widemargin.formats.values import Flattener, Saved, restored
from widemargin.native.arrays import Array

FORMAT = 1
_MANIFEST = "model.json"
# We store members as they are. A file that another tool has packed may unpack to this much.
_MOST_UNPACKED = 2**28


class ModelFileError(ValueError):
    """A file is damaged, of another program, or of a later version of this one."""


@dataclass(frozen=True)
class ModelFile:
    model: Saved
    format: int
    written_by: str


def write_model(
    model: Any, path: PathLike, as_saved: Callable[[Any], Saved | None] = lambda value: None
) -> None:
    """Write a `Saved`, or what `as_saved` turns into one. Equal models give equal bytes."""
    flattener = Flattener(as_saved)
    manifest = {"format": FORMAT, "widemargin": __version__, "model": flattener.flat(model)}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False))
        for number, array in enumerate(flattener.arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def is_model_file(path: PathLike) -> bool:
    """Say whether the file starts as a zip does, so that it is ours or nobody's."""
    with Path(path).open("rb") as file:
        return file.read(2) == b"PK"


def newer(path: PathLike, what: str) -> ModelFileError:
    return ModelFileError(
        f"{path} {what}, which widemargin {__version__} does not know. "
        "It comes from a newer version: upgrade widemargin."
    )


def read_model(path: PathLike) -> ModelFile:
    if not is_model_file(path):
        if program := classic_program(path):
            return ModelFile(read_classic(path, program), 0, program)
        raise _foreign(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_archive(archive, path)
    except ModelFileError:
        raise
    except UnknownKindError as error:
        raise newer(path, f"holds a {str(error)!r}") from None
    except Exception as error:  # zipfile, json, NumPy and the records each have their own
        raise ModelFileError(
            f"The model file {path} is truncated or damaged ({error}). "
            "Copy it again, or fit the model again."
        ) from error


def _foreign(path: PathLike) -> ModelFileError:
    return ModelFileError(
        f"{path} is not a widemargin model file. "
        "Give a file that `widemargin fit` or `widemargin.save` wrote."
    )


def _read_archive(archive: zipfile.ZipFile, path: PathLike) -> ModelFile:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > max(Path(path).stat().st_size, _MOST_UNPACKED):
        raise ModelFileError(
            f"{path} unpacks to {unpacked:,} bytes, and the limit for a compressed model file is "
            f"{_MOST_UNPACKED:,}. Use the file as widemargin wrote it."
        )
    manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else None
    if not (isinstance(manifest, dict) and "widemargin" in manifest):
        raise _foreign(path)
    if manifest["format"] > FORMAT:
        raise newer(path, f"is in format {manifest['format']}")

    @cache
    def array(number: int) -> Array:
        with archive.open(f"{number}.npy") as member:
            values = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # the checksum is tested only at a member's end
                raise ValueError("an array is longer than its header says")
        return values

    model = restored(manifest["model"], array)
    if not isinstance(model, Saved):
        raise _foreign(path)
    return ModelFile(model, manifest["format"], manifest["widemargin"])
