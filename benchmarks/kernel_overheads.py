"""What a kernel SVM costs beside its solver: start-up, tiny fits, and memory.

python -m benchmarks.kernel_overheads
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import alone, best_time, peak_bytes

FIRST_FIT = """
import time, numpy as np
from widemargin import SVC
X = np.random.default_rng(0).normal(size=(2000, {}))
start = time.perf_counter()
SVC().fit(X, X[:, 0] > 0)
print(time.perf_counter() - start)
"""


def start_up():
    for n_features in (10, 300):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-c", FIRST_FIT.format(n_features)]
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            first, later = (float(subprocess.check_output(command, env=environment)) for _ in "12")
        print(
            f"{n_features} features: first fit ever {first:.1f} s, in a later process {later:.2f} s"
        )
    command = [Path(sys.executable).with_name("widemargin"), "--help"]
    print(f"--help: {best_time(lambda: subprocess.check_output(command), 1)[0]:.2f} s")


def tiny_fit(package):
    svm = __import__(f"{package}.svm", fromlist=["SVC"])
    X = np.random.default_rng(0).normal(size=(100, 10))
    y = X[:, 0] + X[:, 1] ** 2 > 1
    svm.SVC().fit(X, y)
    return best_time(lambda: svm.SVC().fit(X, y), most_runs=200)[0]


def large_job(n_rows=500_000, n_features=20):
    from widemargin import SVC

    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    y = X[:, 0] + X[:, 1] ** 2 + 0.1 * rng.normal(size=n_rows) > 1
    SVC().fit(X[:2000], y[:2000]).predict(X[:2000])
    before, start = peak_bytes(), time.perf_counter()
    model = SVC().fit(X, y)
    fitted = time.perf_counter()
    model.predict(X)
    print(
        f"{n_rows:,} x {n_features} ({X.nbytes / 1e6:.0f} MB, "
        f"{len(model.support_):,} support vectors): "
        f"fit {fitted - start:.1f} s, predict {time.perf_counter() - fitted:.1f} s, "
        f"peak memory up by {(peak_bytes() - before) / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    start_up()
    for package in ("widemargin", "sklearn"):
        print(f"100 rows, {package}: {1e3 * alone(tiny_fit, package):.2f} ms")
    alone(large_job)
