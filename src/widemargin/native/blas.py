"""Keeps BLAS and LAPACK to one thread while our own pool has the cores.

Their idle threads spin for milliseconds after each call, and their sums depend on their number.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.Lock()
_users = 0
_thread_counts: list[int] = []


@functools.cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (slow to import, but its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=True):
        library.set_num_threads(count)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is the whole process's, so the last of several threads to leave lifts it."""
    global _users
    with _lock:
        if _users == 0:
            _thread_counts[:] = [library.get_num_threads() for library in _libraries()]
            _set_threads([1] * len(_thread_counts))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _set_threads(_thread_counts)
