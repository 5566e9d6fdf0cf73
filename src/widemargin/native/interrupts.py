"""Holds Ctrl-C back to a safe moment while numba compiles or loads code.

At any other, it may be lost in a callback, or leave numba's tables half filled for good.
"""

import signal
import threading
from typing import Any

from numba.core import event


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class _Holder(event.Listener):
    """Listens to the compiler's lock, which nests."""

    depth, is_pending = 0, False
    handler: Any = None

    def _hold(self, *_: Any) -> None:
        self.is_pending = True

    def deliver(self) -> None:
        if self.is_pending and _is_main_thread():
            self.is_pending = False
            self.handler(signal.SIGINT, None)

    def on_start(self, _: Any) -> None:
        if _is_main_thread() and callable(signal.getsignal(signal.SIGINT)):
            if self.depth == 0:
                self.handler = signal.signal(signal.SIGINT, self._hold)
            self.depth += 1

    def on_end(self, _: Any) -> None:
        if _is_main_thread() and self.depth:
            self.depth -= 1
            if self.depth == 0:
                signal.signal(signal.SIGINT, self.handler)
                self.deliver()


class _BetweenPasses(event.Listener):
    def __init__(self, holder: _Holder) -> None:
        self._holder = holder

    def on_start(self, _: Any) -> None:
        self._holder.deliver()

    def on_end(self, _: Any) -> None:
        pass


def hold_while_compiling() -> None:
    holder = _Holder()
    event.register("numba:compiler_lock", holder)
    event.register("numba:run_pass", _BetweenPasses(holder))
