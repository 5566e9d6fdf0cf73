"""Clocks shared by the benchmarks."""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor


def best_time(job, seconds=3.0, most_runs=15):
    """Return the least time of `job` and its result, repeating while runs are short."""
    times = []
    while sum(times) < seconds and len(times) < most_runs:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def _call_and_dismiss_workers(function, *arguments):
    try:
        return function(*arguments)
    finally:  # joblib's idle workers would keep this process for five minutes
        for worker in multiprocessing.active_children():
            worker.terminate()


def alone(function, *arguments):
    """Call `function` in a new process, so that no contender warms or crowds another."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_call_and_dismiss_workers, function, *arguments).result()


def peak_bytes(usage=None):
    """Return the most memory that this process has held, or the one whose usage is given."""
    import resource  # not on Windows

    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
