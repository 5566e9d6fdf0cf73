"""What a user gets on installing and importing the package."""

import os
import subprocess
import sys

import pytest

import widemargin


def _python(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, env=os.environ | environment, text=True).strip()


@pytest.mark.parametrize("name", widemargin.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(widemargin, name).__doc__


def test_importing_loads_nothing_heavy():
    program = "import sys, widemargin; print({'numpy', 'numba', 'sklearn'} & set(sys.modules))"
    assert _python(program) == "set()"


def test_a_later_process_compiles_nothing():
    program = """
import numpy as np
from numba.core import event
from widemargin import SVC
X = np.random.default_rng(0).normal(size=(900, 4))
with event.install_recorder("numba:compile") as compilations:
    SVC().fit(X, X[:, 0] > 0).predict(X)
print(len(compilations.buffer))
"""
    _python(program)
    assert _python(program) == "0"
