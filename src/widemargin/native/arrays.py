"""Names for array types, and working memory for compiled code."""

import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

CACHE_LINE = 64

_per_thread = threading.local()


def aligned(size: int, dtype: DTypeLike) -> Array:
    """Return zeros that start on a cache line, as vector loads want."""
    n_bytes = size * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % CACHE_LINE
    return raw[start : start + n_bytes].view(dtype)


def scratch(purpose: str, size: int, dtype: DTypeLike) -> Array:
    """Return at least `size` aligned items that only this thread uses: zeros, or as it left them.

    They are kept between calls, because touching fresh pages costs more than a small task.
    """
    kept: dict[Any, Array] = _per_thread.__dict__
    array = kept.get((purpose, dtype))
    if array is None or len(array) < size:
        array = kept[purpose, dtype] = aligned(size, dtype)
    return array


def read_only(array: Array) -> Array:
    """Return a read-only view, so that writable and read-only input share compiled code."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
