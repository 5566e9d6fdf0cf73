import subprocess
import sys

PROGRAM = """
import sys
from widemargin.cli.startup import prepare_process

prepare_process()
import numba, numpy, scipy.sparse

assert not {"numpy.f2py", "numpy.testing"} & set(sys.modules)
from numpy import ma
from numpy.ma.core import masked

assert ma.masked is numpy.ma.masked is masked
assert numpy.random.default_rng(0).integers(1) == 0
"""


def test_seldom_used_modules_load_only_when_they_are_used():
    finished = subprocess.run([sys.executable, "-c", PROGRAM, "go"], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
