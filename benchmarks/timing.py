"""Clocks shared by the benchmarks."""

import multiprocessing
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


def alone(function, *arguments):
    """Call `function` in a new process, so that no contender warms or crowds another."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()
