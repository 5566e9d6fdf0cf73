"""Whole commands, start-up included.

`widemargin` races scripts.py, and the `wm-*` commands race LIBSVM's and LIBLINEAR's programs.
Linux counts a command's memory from before it starts, so none shows less than the sweep's own.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from sklearn import svm
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.sweep import scripts
from benchmarks.sweep.race import Race

_INPUTS = ("tiny", "usual", "tenfold", "100-classes", "sparse")
_MOST_FITTED_ROWS, _KERNEL_ROWS = 5000, 2000
# The words of each command, and the script that it races. All but the first use a fitted SVM.
_COMMANDS = {
    "fit": ("fit DATA -o new", "fit"),
    "predict": ("predict model DATA", "predict"),
    "evaluate": ("evaluate model DATA", "evaluate"),
    "evaluate --report": ("evaluate model DATA --report page.html", "report"),
    "explain": ("explain model DATA", "explain"),
    "explain --row": ("explain model DATA --row 1", "explain"),
    "inspect": ("inspect model", "inspect"),
    "export": ("export model -o model.onnx", "export"),
}
_CLASSIC = [
    "svm-scale -l 0 rows",
    "svm-train rows new",
    "svm-train -b 1 rows new",
    "svm-train -v 5 rows",
    "svm-predict rows svm.model out",
    "train rows new",
    "train -s 0 rows new",
    "train -C rows",
    "predict rows linear.model out",
]


def _command(folder, *words):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def run():
        process = subprocess.Popen(words, cwd=folder, **quiet)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, words)
        return usage

    return run


def _ours(folder, line):
    program, *words = shlex.split(line)
    return _command(folder, Path(sys.executable).with_name(program), *words)


def _write_files(given, folder):
    X, y = given.X, given.labels
    for size, name in (None, "rows"), (_MOST_FITTED_ROWS, "some"):
        dump_svmlight_file(X[:size], y[:size], f"{folder}/{name}", zero_based=False)
        if not given.is_sparse:
            header = ",".join([*(f"x{place}" for place in range(X.shape[1])), "label"])
            cells, line = np.column_stack([X, y])[:size], "%.6g," * X.shape[1] + "class %d"
            np.savetxt(f"{folder}/{name}.csv", cells, line, header=header, comments="")


def _our_jobs(given, folder, line):
    ending = ".csv" * (not given.is_sparse)
    if not Path(folder, "model").exists():
        gamma = 1 if given.is_sparse else 1 / given.n_features
        _ours(folder, f"widemargin fit some{ending} -C 1 --gamma {gamma} -o model")()
    return {"run": _ours(folder, f"widemargin {line}".replace("DATA", f"rows{ending}"))}


def _script_jobs(given, folder, name):
    ending = ".csv" * (not given.is_sparse)
    if not Path(folder, "pickle").exists():
        X, y = scripts.rows(f"{folder}/rows{ending}")
        model = make_pipeline(StandardScaler(with_mean=not given.is_sparse), svm.SVC())
        joblib.dump(model.fit(X[:_MOST_FITTED_ROWS], y[:_MOST_FITTED_ROWS]), f"{folder}/pickle")
    words = name, f"rows{ending}", "new" if name == "fit" else "pickle"
    return {"run": _command(folder, sys.executable, "-P", scripts.__file__, *words)}


def _classic_jobs(given, folder, line, is_ours):
    if not Path(folder, "svm.model").exists():
        _ours(folder, "wm-svm-train some svm.model")()
        _ours(folder, "wm-train some linear.model")()
    if "matrix" in line and not Path(folder, "matrix").exists():
        matrix = rbf_kernel(given.X[:_KERNEL_ROWS])
        cells = np.column_stack([np.arange(len(matrix)) + 1, matrix.round(6)])
        dump_svmlight_file(cells, given.labels[:_KERNEL_ROWS], f"{folder}/matrix")
    if is_ours:
        return {"run": _ours(folder, f"wm-{line}")}
    return {"run": _command(folder, *("liblinear-" * (not line.startswith("svm")) + line).split())}


def races(given):
    if given.name not in _INPUTS:
        return
    with tempfile.TemporaryDirectory() as folder:
        _write_files(given, folder)
        for title, (line, name) in _COMMANDS.items():
            ours = partial(_our_jobs, given, folder, line)
            peer = partial(_script_jobs, given, folder, name)
            yield Race(f"widemargin {title}", ours, peer, "a script")
        for line in _CLASSIC + ["svm-train -t 4 matrix new"] * (given.name == "usual"):
            sides = (partial(_classic_jobs, given, folder, line, x) for x in (True, False))
            yield Race(f"wm-{line}", *sides, "the original")
