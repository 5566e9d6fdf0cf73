"""What the commands do to start and end well. The library itself does none of it."""

import atexit
import gc
import importlib
import signal
import sys
from types import ModuleType
from typing import Any

# NumPy loads these when they are named, and SciPy names them all. That is a sixth of start-up.
_SELDOM_USED = ["f2py", "ma", "polynomial", "random", "testing"]


class _Deferred(ModuleType):
    """Stands for a submodule in its parent, until importing it puts the real one there."""

    def __getattr__(self, attribute: str) -> Any:
        return getattr(importlib.import_module(self.__name__), attribute)


def prepare_process() -> None:
    """Call this once, at the start of a process that is ours."""
    # So that an unfinished output is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Importing makes many objects and no garbage, and collecting them at the end frees nothing.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if len(sys.argv) < 2 or sys.argv[-1] in ("-h", "--help", "--version"):
        return
    try:
        _import_quickly()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _import_quickly() -> None:
    import numpy as np

    for name in _SELDOM_USED:
        vars(np).setdefault(name, _Deferred(f"numpy.{name}"))
    # From deep within other imports, numba's has been seen to take a tenth of a second longer.
    importlib.import_module("numba")
