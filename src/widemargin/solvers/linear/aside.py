"""Lets Ctrl-C through during one long LAPACK call. NumPy's release the GIL; SciPy's do not."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from widemargin.native.arrays import Floats

Result = TypeVar("Result")

_LEAST_SIDE = 1000


def aside(factorise: Callable[[Floats], Result], matrix: Floats) -> Result:
    """Wait for `factorise(matrix)` on a thread of its own, which an interrupt leaves to finish."""
    if len(matrix) < _LEAST_SIDE:
        return factorise(matrix)
    pool = ThreadPoolExecutor(1, thread_name_prefix="widemargin")
    answer = pool.submit(factorise, matrix)
    pool.shutdown(wait=False)
    return answer.result()
