"""How much memory there is, and how much of it a cache may take."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

_limits = [2e9]  # on an "auto" cache


def available_bytes() -> int:
    available = psutil.virtual_memory().available
    for name in ["memory.max", "memory/memory.limit_in_bytes"]:  # a container's limit
        path = Path("/sys/fs/cgroup", name)
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            available = min(available, int(limit) - psutil.Process().memory_info().rss)
    return available


def usable_bytes() -> float:
    """Return the most that one job should hold."""
    return 0.8 * available_bytes()


@contextmanager
def limited_caches(n_bytes: float) -> Iterator[None]:
    """Keep each of this process's "auto" caches within `n_bytes`."""
    _limits.append(n_bytes)
    try:
        yield
    finally:
        _limits.remove(n_bytes)


def cache_bytes(cache_size: float | str) -> float:
    """Resolve `cache_size`: "auto" is a quarter of the available memory, up to 2,000 MB."""
    if isinstance(cache_size, str):
        # A power of two, so that the same machine gives the same model, bit for bit, each time.
        return min(*_limits, 2 ** (available_bytes() // 8).bit_length())
    return min(1e6 * cache_size, usable_bytes())
