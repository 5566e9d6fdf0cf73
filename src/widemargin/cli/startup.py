"""What the commands do to start and end sooner. The library itself does none of it."""

import atexit
import gc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# SciPy, numba and joblib import these and hardly ever use them. They are a fifth of start-up.
_SELDOM_USED = ["asyncio", "pydoc", "yaml"]
_SELDOM_USED_OF_NUMPY = ["f2py", "ma", "polynomial", "random", "testing"]


class _Deferred(ModuleType):
    """Stands for a module until it is used. importlib's lazy one loads at any `import` of it."""

    def __init__(self, spec: ModuleSpec) -> None:
        super().__init__(spec.name)
        self.__spec__, self.__file__ = spec, spec.origin

    def __getattr__(self, attribute: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), attribute)


def hasten() -> None:
    """Call this once, at the start of a process that is ours."""
    # Importing makes many objects and no garbage, and collecting them at the end frees nothing.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if len(sys.argv) < 2 or sys.argv[-1] in ("-h", "--help", "--version"):
        return
    import numpy as np

    for name in _SELDOM_USED:
        if spec := importlib.util.find_spec(name):
            sys.modules.setdefault(name, _Deferred(spec))
    for name in _SELDOM_USED_OF_NUMPY:
        if spec := importlib.util.find_spec(f"numpy.{name}"):
            vars(np).setdefault(name, _Deferred(spec))
