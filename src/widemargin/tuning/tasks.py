"""Runs a search's independent tasks, on our own threads or on the user's joblib backend."""

import io
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from widemargin.native import clock
from widemargin.native.blas import single_threaded_blas
from widemargin.native.threads import run_tasks, thread_count
from widemargin.solvers.driver import Run

Result = TypeVar("Result")
# Takes one item, and its share of the run.
Work = Callable[[Any, Run], Result]
_MOST_REPEATED_BYTES = 5e6


@dataclass(frozen=True)
class _SharedRun(Run):
    """Ends early when another task has failed, or Ctrl-C has reached the main thread."""

    is_abandoned: threading.Event = field(default_factory=threading.Event)

    def is_out_of_time(self) -> bool:
        return self.is_abandoned.is_set() or super().is_out_of_time()


def _on_threads(
    work: Work[Result], items: Sequence[Any], run: Run, tick: Callable[[], None]
) -> list[Result]:
    n_threads = thread_count(run.n_jobs)
    each = _SharedRun(max(1, n_threads // len(items)), run.max_time, started=run.started)
    results: list[Any] = [None] * len(items)

    def work_or_abandon(index: int) -> None:
        try:
            results[index] = work(items[index], each)
            tick()
        except BaseException:
            each.is_abandoned.set()
            raise

    try:
        with single_threaded_blas():
            run_tasks(work_or_abandon, len(items), n_threads)
    finally:
        each.is_abandoned.set()
    return results


class _Scales(pickle.Pickler):
    """Adds up the arrays that an object holds, without copying them."""

    n_bytes = 0

    def persistent_id(self, part: Any) -> int | None:
        self.n_bytes += part.nbytes if isinstance(part, np.ndarray) else 0
        return id(part) if isinstance(part, np.ndarray | type | FunctionType) else None


class _Parcel:
    """joblib's Dask backend sends an argument of over 1,000 bytes once, and not with each task.

    Tasks then start where it landed, and take a second to spread, so small data goes with each.
    """

    def __init__(self, work: Work[Any]) -> None:
        self.work, scales = work, _Scales(io.BytesIO())
        scales.dump(work)
        self._is_large = scales.n_bytes > _MOST_REPEATED_BYTES

    def __sizeof__(self) -> int:
        return 2000 * self._is_large


def _on_worker(parcel: _Parcel, item: Any, deadline: float | None) -> Any:
    # Only the wall clock means the same on another machine.
    return parcel.work(item, Run(max_time=None if deadline is None else deadline - time.time()))


def _on_backend(
    work: Work[Result], items: Sequence[Any], run: Run, tick: Callable[[], None]
) -> list[Result]:
    from joblib.parallel import Parallel, delayed, get_active_backend

    deadline = None
    if run.max_time is not None:
        deadline = time.time() + run.max_time - (clock.now() - run.started)
    parcel, results = _Parcel(work), []
    streams = get_active_backend()[0].supports_return_generator
    parallel = Parallel(
        run.n_jobs or -1, batch_size=1, return_as="generator" if streams else "list"
    )
    for result in parallel(delayed(_on_worker)(parcel, item, deadline) for item in items):
        results.append(result)
        tick()
    return results


def _has_chosen_backend() -> bool:
    """Tell whether the user has set a joblib backend other than threads."""
    from joblib.parallel import SequentialBackend, ThreadingBackend, get_active_backend

    backend, _ = get_active_backend(prefer="threads")
    return type(backend) not in (ThreadingBackend, SequentialBackend)


@contextmanager
def _progress(title: str, n_tasks: int, is_shown: bool) -> Iterator[Callable[[], None]]:
    if not is_shown:
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        line = bar.add_task(title, total=n_tasks)
        yield lambda: bar.advance(line)


def spread(work: Work[Result], items: Sequence[Any], run: Run, title: str) -> list[Result]:
    """Call `work` on each item, and return the results in order.

    joblib's own threads are left out, as it polls for their results: a short search would spend
    a tenth of its time asleep.
    """
    with _progress(title, len(items), run.verbose) as tick:
        return (_on_backend if _has_chosen_backend() else _on_threads)(work, items, run, tick)
