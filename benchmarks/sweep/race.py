"""Time the two sides of a race, each in a process of its own, and find their peak memory.

Memory is read from /proc, so the sweep needs Linux.
"""

import ctypes
import gc
import multiprocessing
import os
import re
import resource
import signal
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.timing import best_time
from widemargin.native import clock

_SET_PARENT_DEATH_SIGNAL = 1
# Sets up, outside the clock, and returns the jobs by name. They run in order, each many times.
Side = Callable[[], dict[str, Callable[[], object]]]


@dataclass(frozen=True)
class Race:
    name: str
    ours: Side
    peer: Side
    peer_name: str = "scikit-learn"


@dataclass(frozen=True)
class Lap:
    """One job's time and added memory. `ending` is "", "unconverged", "cut off" or an error."""

    seconds: float
    megabytes: float = float("nan")
    ending: str = ""


def _own_megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def _once(job):
    gc.collect()  # or an earlier job's garbage would be collected on this one's time
    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would be had for nothing
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak
    before, start = _own_megabytes("VmRSS"), time.perf_counter()
    result = job()
    seconds = time.perf_counter() - start
    if isinstance(result, resource.struct_rusage):  # of a command
        return seconds, result.ru_maxrss / 1e3
    return seconds, _own_megabytes("VmHWM") - before


def _lap(job, start_clock):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        start = start_clock()
        seconds, megabytes = _once(job)
        has_compiled = seconds - (clock.now() - start) > 0.1
        if has_compiled or seconds < 0.5:  # the first run also paid for imports
            start_clock()
            seconds, megabytes = _once(job)
        if seconds < 0.1:
            seconds = min(seconds, best_time(job, seconds=0.03, most_runs=50)[0])
    is_short = any("Convergence" in type(warning.message).__name__ for warning in caught)
    return Lap(seconds, megabytes, "unconverged" * is_short)


def _run(side, n_threads, pipe):
    os.setpgrp()
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)  # an orphan spoils timings
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:n_threads])
    threadpool_limits(n_threads)
    name = "set-up"

    def start_clock():
        pipe.send((name, None))
        return clock.now()

    try:
        for name, job in side().items():
            pipe.send((name, _lap(job, start_clock)))
    except Exception as error:
        pipe.send((name, Lap(float("nan"), ending=f"{type(error).__name__}: {error}"[:200])))
    os._exit(0)  # an ordinary exit would wait for joblib's idle workers


def laps(side, n_threads, patience):
    """Return each job's lap. A job that outlasts `patience(name)` seconds ends the side's race."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(side, n_threads, writer))
    process.start()
    writer.close()
    found, name, allowed = {}, "set-up", None
    try:
        while reader.poll(allowed):
            name, lap = reader.recv()
            allowed = None if lap else patience(name)
            found[name] = lap or Lap(float("nan"), ending="crashed")
        found[name] = Lap(allowed, ending="cut off")
    except EOFError:
        pass
    finally:
        os.killpg(process.pid, signal.SIGKILL)  # with any workers and commands of its own
        process.join()
    return found
