"""How much memory there is, and how much of it a cache may take."""

import functools
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

_limits = [2e9]  # on an "auto" cache


@functools.cache
def _group_limit(root: Path = Path("/")) -> float:
    """Return the least limit of our control group and those above it: a container's, or a job's."""
    least, groups = math.inf, root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else []:
        _, controller, name = line.split(":", 2)
        if file := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
            own = Path(name.lstrip("/"))
            for group in (own, *own.parents):
                path = root / "sys/fs/cgroup" / controller / group / file
                if path.exists() and (limit := path.read_text().strip()).isdigit():
                    least = min(least, int(limit))
    return least


def available_bytes() -> int:
    available = psutil.virtual_memory().available
    if sys.platform == "linux":
        process = psutil.Process()
        used, (limit, _) = process.memory_info(), process.rlimit(psutil.RLIMIT_AS)  # ulimit -v
        left = math.inf if limit == psutil.RLIM_INFINITY else limit - used.vms
        available = min(available, left, _group_limit() - used.rss)
    return max(int(available), 0)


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
