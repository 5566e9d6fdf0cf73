"""Whole commands, start-up included.

`widemargin` races scripts.py, and the `wm-*` commands race LIBSVM's and LIBLINEAR's programs.
Linux counts a command's memory from before it starts, so none shows less than the sweep's own.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import joblib
import numpy as np
from sklearn import svm
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.sweep import scripts
from benchmarks.sweep.race import Race

_MOST_FITTED_ROWS, _KERNEL_ROWS = 5000, 2000
_PREDICTED = ("tiny", "usual", "tenfold", "100-classes", "sparse-hashed")
# Each command's words, the script that it races, and its inputs. The model is a fitted SVM.
_COMMANDS = {
    "fit": ("fit DATA -o new", "fit", ("tiny", "tenfold", "sparse-hashed")),
    "fit --report": ("fit DATA -o new --report page.html", "fit_and_report", ("tiny", "usual")),
    "predict": ("predict model DATA", "predict", _PREDICTED),
    "evaluate": ("evaluate model DATA", "evaluate", ("usual", "sparse")),
    "evaluate --report": ("evaluate model DATA --report page.html", "report", ("100-classes",)),
    "explain": ("explain model DATA", "explain", ("usual", "100-classes", "sparse")),
    "explain --row": ("explain model DATA --row 1", "explain", ("usual", "sparse")),
    "inspect": ("inspect model", "inspect", ("usual",)),
    "export": ("export model -o model.onnx", "export", ("usual",)),
}
_CLASSIC = {
    "svm-scale -l 0 rows": ("usual", "tenfold"),
    "svm-train rows new": _PREDICTED,
    "svm-train -b 1 rows new": ("usual",),
    "svm-train -v 5 rows": ("usual",),
    "svm-train -t 4 matrix new": ("usual",),
    "svm-predict rows svm.model out": ("usual", "tenfold", "100-classes", "sparse-hashed"),
    "train rows new": ("usual", "tenfold", "100-classes", "sparse-hashed"),
    "train -s 0 rows new": ("tenfold",),
    "train -C rows": ("usual", "tenfold"),
    "predict rows linear.model out": ("usual", "tenfold", "sparse-hashed"),
}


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
    if not (line.startswith("fit") or Path(folder, "model").exists()):
        gamma = 1 if given.is_sparse else 1 / given.n_features
        _ours(folder, f"widemargin fit some{ending} -C 1 --gamma {gamma} -o model")()
    return {"run": _ours(folder, f"widemargin {line}".replace("DATA", f"rows{ending}"))}


def _script_jobs(given, folder, name):
    ending = ".csv" * (not given.is_sparse)
    if not (name.startswith("fit") or Path(folder, "pickle").exists()):
        X, y = scripts.rows(f"{folder}/rows{ending}")
        model = make_pipeline(StandardScaler(with_mean=not given.is_sparse), svm.SVC())
        joblib.dump(model.fit(X[:_MOST_FITTED_ROWS], y[:_MOST_FITTED_ROWS]), f"{folder}/pickle")
    words = name, f"rows{ending}", "new" if name.startswith("fit") else "pickle"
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


def _first_page(*words):
    """Start a server, which prints its address on this machine, and fetch its page."""
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            build_opener(ProxyHandler({})).open(address).read()
        finally:
            process.kill()
            usage = os.wait4(process.pid, 0)[2]
    return usage


def _demo_race():
    ours = Path(sys.executable).with_name("widemargin"), "demo", "--no-browser"
    peer = sys.executable, "-P", scripts.__file__, "demo"
    sides = (partial(dict, {"first page": partial(_first_page, *x)}) for x in (ours, peer))
    return Race("widemargin demo", *sides, "Flask, scikit-learn")


def races(given):
    if given.name == "tiny":
        yield _demo_race()
    commands = {title: x for title, (*x, names) in _COMMANDS.items() if given.name in names}
    classic = [line for line, names in _CLASSIC.items() if given.name in names]
    if not (commands or classic):
        return
    with tempfile.TemporaryDirectory() as folder:
        _write_files(given, folder)
        for title, (line, name) in commands.items():
            ours = partial(_our_jobs, given, folder, line)
            peer = partial(_script_jobs, given, folder, name)
            yield Race(f"widemargin {title}", ours, peer, "a script")
        for line in classic:
            sides = (partial(_classic_jobs, given, folder, line, x) for x in (True, False))
            yield Race(f"wm-{line}", *sides, "the original")
