import subprocess
import sys

PROGRAM = """
import sys
from widemargin.cli.startup import hasten

hasten()
import joblib, numba, numpy, scipy.sparse

assert not {"asyncio.events", "numpy.f2py", "numpy.testing"} & set(sys.modules)
import asyncio
from asyncio.queues import Queue
from numpy.ma import masked

assert asyncio.Queue is Queue and numpy.ma.masked is masked
assert numpy.random.default_rng(0).integers(1) == 0
"""


def test_seldom_used_modules_load_only_when_they_are_used():
    finished = subprocess.run([sys.executable, "-c", PROGRAM, "go"], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
