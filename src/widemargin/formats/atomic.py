"""Writing a file so that a failure or an interruption leaves what was there before."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]

_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/)|/proc/")


def refuse_overwriting(output: PathLike, *inputs: PathLike) -> None:
    """Check that `output` is none of `inputs`, under any name or link."""
    path = Path(output)
    for source in (Path("/dev/stdin" if name == "-" else name) for name in inputs):
        if path.is_file() and source.exists() and path.samefile(source):
            raise ValueError(f"The output {path} is also an input. Write to another file.")


def check_output(output: PathLike, *inputs: PathLike) -> None:
    """Check, before long work, that `output` is no input and that it can be written."""
    refuse_overwriting(output, *inputs)
    path = Path(output)
    if path.is_dir() or output == "-":
        what = "is a folder" if path.is_dir() else "cannot be standard output here"
        raise ValueError(f"The output {path} {what}. Give the name of a file.")
    if not path.exists() and not os.access(path.resolve().parent, os.W_OK | os.X_OK):
        raise ValueError(f"{path} cannot be written: its folder is missing or read-only.")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block has ended well."""
    path = Path(path)
    # A pipe or a device cannot be replaced, nor can the file that a shell has opened for us.
    if path.exists() and (not path.is_file() or _DESCRIPTOR.match(str(path.absolute()))):
        with path.open("ab") as file:
            yield file
        return
    target = path.resolve()  # a link goes on pointing at the file
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        if draft.exists():
            draft.unlink()
