"""Runs independent jobs (classes, targets, folds) under the driver, side by side if asked."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic

import numpy as np

from widemargin.native.blas import single_threaded_blas
from widemargin.native.threads import run_tasks, thread_count
from widemargin.solvers.driver import Run, drive
from widemargin.solvers.linear.problem import Job, Result

_SLICE_SECONDS = 0.2
# Below this, jobs spend their time in Python and only contend. Above, a job's own products share
# out well, and one of its steps could keep Ctrl-C waiting.
_SIDE_BY_SIDE_NANOSECONDS = (30e3, 5e6)


def are_side_by_side(n_jobs: int, product_nanoseconds: float) -> bool:
    """Return whether jobs do better with a thread each than with all the threads in turn."""
    least, most = _SIDE_BY_SIDE_NANOSECONDS
    return n_jobs > 1 and least < product_nanoseconds < most


class _Batch(Generic[Result]):
    def __init__(self, jobs: Sequence[Job[Result]], n_threads: int) -> None:
        self.results: list[Any] = [None] * len(jobs)
        self._waiting = list(enumerate(jobs))[::-1]
        self._n_threads, self._distance = n_threads, math.inf

    def _work(self, deadline: float) -> None:
        while time.monotonic() < deadline:
            try:
                number, job = self._waiting.pop()
            except IndexError:
                return
            try:
                with np.errstate(all="ignore"):
                    while time.monotonic() < deadline:
                        self._distance = next(job)
                self._waiting.append((number, job))
            except StopIteration as end:
                self.results[number], self._distance = end.value, 1.0

    def step(self) -> bool:
        deadline = time.monotonic() + _SLICE_SECONDS
        run_tasks(lambda _: self._work(deadline), self._n_threads, self._n_threads)
        return bool(self._waiting)

    def distance(self) -> float:
        return self._distance


def run_jobs(jobs: Sequence[Job[Result]], run: Run, side_by_side: bool = False) -> list[Result]:
    """Return the jobs' results. Each watches the clock itself, so that all end with an answer."""
    batch = _Batch(jobs, min(len(jobs), thread_count(run.n_jobs)) if side_by_side else 1)
    with single_threaded_blas():
        drive(batch, replace(run, max_time=None))
    return batch.results
