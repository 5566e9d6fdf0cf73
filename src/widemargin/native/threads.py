"""One pool of threads for all compiled work."""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

# Waking a thread costs about a third of this.
_LEAST_SHARED_NANOSECONDS = 150e3
# Short parts keep threads evenly loaded; even the longest lets Ctrl-C through.
_PART_NANOSECONDS, _MOST_PART_NANOSECONDS = 10e6, 300e6


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="widemargin")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@functools.cache
def _machine_cores() -> int:
    """Count the cores within a container's quota."""
    from joblib import cpu_count  # slow to import, and small jobs never ask

    return cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None and -1 mean every core that we may use, -2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = _machine_cores()
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    # joblib gives each worker process its share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdigit():
        cores = min(cores, int(share))
    return max(1, cores + 1 + (n_jobs or -1))


def run_tasks(task: Callable[[int], object], n_tasks: int, n_threads: int) -> None:
    """Call `task(0)` to `task(n_tasks - 1)` on this thread and up to `n_threads - 1` others.

    Tasks may call this again: helpers that never got a turn are cancelled, not waited for.
    """
    waiting = list(range(n_tasks - 1, -1, -1))

    def work() -> None:
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                task(index)
        finally:
            waiting.clear()  # after an error or Ctrl-C, the others stop too

    helpers = [_pool().submit(work) for _ in range(min(n_threads, n_tasks) - 1)]
    try:
        work()
    except BaseException:
        wait([helper for helper in helpers if not helper.cancel()])
        raise
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def run_parts(
    task: Callable[[int, int], object], nanoseconds: float, n_jobs: int | None, set_up: float = 0.0
) -> None:
    """Call `task(part, n_parts)` for each part of a job that takes about `nanoseconds` in all.

    `set_up` is the time of what each part has to do again.
    The number of parts follows the thread count, so the result must not depend on it. For a sum
    whose rounding depends on the split, fix the split and use `run_tasks`.
    """
    if nanoseconds < _LEAST_SHARED_NANOSECONDS:
        task(0, 1)
        return
    n_threads = thread_count(n_jobs)
    each = min(max(30 * set_up, _PART_NANOSECONDS), _MOST_PART_NANOSECONDS)
    n_parts = n_threads * math.ceil(nanoseconds / (n_threads * each))
    run_tasks(lambda part: task(part, n_parts), n_parts, n_threads)
