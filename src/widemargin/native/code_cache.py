"""Keeps compiled functions on disk, one file for each signature.

numba's own cache misses edits to a callee in another file, fails without a writable folder, and
numbers its files in a way that processes compiling side by side can mix up. Here a file is named
by a digest of everything that its code depends on.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_PACKAGE = __name__.partition(".")[0]


def _candidate_folders() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, _PACKAGE)
        return
    with contextlib.suppress(RuntimeError):  # a container's user may have no home at all
        # Older versions of platformdirs then give a folder named ~, in the working one.
        if (own := platformdirs.user_cache_path(_PACKAGE)).is_absolute():
            yield own
    if hasattr(os, "getuid"):
        with contextlib.suppress(OSError):
            shared = Path(tempfile.gettempdir(), f"{_PACKAGE}-{os.getuid()}")
            shared.mkdir(mode=0o700, exist_ok=True)
            # These files are run, so a folder that someone else made is not to be trusted.
            if shared.lstat().st_uid == os.getuid():
                yield shared


@functools.cache
def _folder() -> Path | None:
    for folder in _candidate_folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK) or any(folder.iterdir()):
                return folder
    return None


@functools.cache
def _source_digest(module_name: str) -> bytes:
    """Digest a module's source and that of every module of ours that it takes names from."""
    module = sys.modules[module_name]
    origins = {
        value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        for value in vars(module).values()
    }
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    # A number does not know the module that it came from.
    constants = [
        item for item in vars(module).items() if item[0].isupper() and type(item[1]) in (int, float)
    ]
    digest.update(repr(constants).encode())
    for origin in sorted(map(str, origins - {module_name})):
        if origin.startswith(f"{_PACKAGE}."):
            digest.update(_source_digest(origin))
    return digest.digest()


def _modules_of(kinds: Any) -> Iterator[str]:
    """Yield the modules of the named tuples among numba types: their methods may be compiled in."""
    for kind in kinds:
        if isinstance(kind, numba.types.BaseNamedTuple):
            yield kind.instance_class.__module__
            yield from _modules_of(kind.types)


@functools.cache
def _announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print(f"{_PACKAGE}: compiling for this processor; this happens once.", file=sys.stderr)


class CodeCache(NullCache):
    """The cache of one function, as numba's dispatcher calls it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        folder = _folder()
        if folder is None:
            return None
        context = (signature, codegen.magic_tuple(), numba.__version__, sys.version)
        modules = self._function.__module__, *_modules_of(signature)
        digest = hashlib.sha256(b"".join(map(_source_digest, modules)) + repr(context).encode())
        return folder / f"{self._function.__name__}-{digest.hexdigest()[:32]}"

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # numba's own cache also loads all that compiling needs, which takes a tenth of a second.
        rtsys.initialize(target_context)
        if path := self._path(signature, target_context.codegen()):
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                return CompileResult._rebuild(target_context, *pickle.loads(path.read_bytes()))
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.codegen)
        if path is None or result.library.has_dynamic_globals:
            return
        # Loading an environment imports its module, and those of numba's helpers are empty.
        *code, environments = result._reduce()
        needed = [e for e in environments if e.consts or e.globals["__name__"].startswith(_PACKAGE)]
        # A full or read-only disk only means compiling again next time.
        with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(dumps((*code, needed)))
            draft.replace(path)
