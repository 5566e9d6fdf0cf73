"""Runs `widemargin demo` for the tests that talk to it."""

import re
import subprocess
import sys
from contextlib import contextmanager

DEMO = [sys.executable, "-m", "widemargin", "demo", "--no-browser"]


@contextmanager
def running_playground(*options):
    """Yield the address of a playground of its own, on a free port."""
    with subprocess.Popen([*DEMO, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()
