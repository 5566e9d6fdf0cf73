"""The ways in which functions are compiled."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit, types
from numba.core import event
from numba.extending import overload_method

from widemargin.native import clock, interrupts
from widemargin.native.code_cache import CodeCache
from widemargin.native.linking import InnerCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER_OPTIONS = _OPTIONS | {
    "no_cpython_wrapper": True,
    "_nrt": False,
    "pipeline_class": InnerCompiler,
}
# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
_REORDERED_SUMS = {"reassoc", "contract", "nsz"}


class _ClockStopper(event.Listener):
    def on_start(self, _: Any) -> None:
        clock.stop()

    def on_end(self, _: Any) -> None:
        clock.resume()


event.register("numba:compile", _ClockStopper())
interrupts.hold_while_compiling()


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = njit(**_OPTIONS)(function)
    dispatcher._cache = CodeCache(function)
    return dispatcher


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls, and that makes and returns no array.

    It does no reference counting, so that passing arrays and slices to it is free.
    """
    return njit(**_INNER_OPTIONS)(function)


def inner_sum(function: Function) -> Function:
    """Like `inner`, for a loop whose floating-point sum may be taken in any fixed order."""
    return njit(**_INNER_OPTIONS, fastmath=_REORDERED_SUMS)(function)


def inner_method(prototype: Function) -> Function:
    """Mark a protocol's method, so that compiled code may call it on any named tuple that has it.

    The tuple's own method is compiled like an `inner` function. Its caller is compiled once for
    each class, and only when that class is used.
    """

    @functools.wraps(prototype)
    def find(self: Any, *_: Any) -> Any:
        return getattr(self.instance_class, prototype.__name__, None)

    register = overload_method(
        types.BaseNamedTuple, prototype.__name__, jit_options=_INNER_OPTIONS, strict=False
    )
    register(find)
    return prototype
