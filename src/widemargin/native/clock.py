"""The clock of time limits. It stops while code is compiled, so a first fit equals later ones."""

import time

_stopped_for = 0.0
_stopped_at: list[float] = []  # compilations nest, and numba runs one at a time


def now() -> float:
    """Return seconds, from an arbitrary origin."""
    return min([*_stopped_at, time.monotonic()]) - _stopped_for


def stop() -> None:
    _stopped_at.append(time.monotonic())


def resume() -> None:
    global _stopped_for
    if len(_stopped_at) == 1:
        _stopped_for += time.monotonic() - _stopped_at[0]
    _stopped_at.pop()
