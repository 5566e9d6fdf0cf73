"""Whole commands, start-up included, beside the programs of LIBSVM and LIBLINEAR.

"parse" is our reader beside scikit-learn's load_svmlight_file, within the process.

python -m benchmarks.classic --data ../shared/data [--only ours] [CASE ...]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file

from benchmarks import data
from benchmarks.timing import best_time
from widemargin.formats.classic.lines import SHORT, write_lines
from widemargin.tables.libsvm_data import read_libsvm


def _made_dense(n_rows=90_000, width=100):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, width))
    return X, np.sign(X @ random.normal(size=width) + 3 * random.normal(size=n_rows))


def _made_text(n_rows=95_000, n_words=100, width=50_000):
    """Unit rows of words with Zipf's frequencies."""
    random = np.random.default_rng(0)
    words = (width ** random.random(n_rows * n_words)).astype(int) - 1
    X = sp.csr_matrix((np.log(2 + words), (np.arange(len(words)) // n_words, words)))
    X = sp.diags(1 / np.sqrt(X.power(2).sum(axis=1).A1)) @ X
    scores = X @ random.normal(size=X.shape[1]) + 0.3 * random.normal(size=n_rows)
    return X, np.where(scores > np.median(scores), 1, -1)


# Made files are of about 100 MB; any other is a recipe of `benchmarks.data`.
MADE = {"dense": _made_dense, "text": _made_text}
RECIPES = {"heart": "heart_scale", "news20": "news20 all tfidf", "fashion": "fashion_mnist pixels"}
# Each case's file, the command that is timed, and one that makes its model.
CASES = {
    "heart-train": ("heart", "svm-train -q {} model"),
    "heart-predict": ("heart", "svm-predict {} model out", "svm-train -q {} model"),
    "heart-scale": ("heart", "svm-scale {}"),
    "heart-linear": ("heart", "train -q {} model"),
    "heart-linear-predict": ("heart", "predict {} model out", "train -q {} model"),
    "a9a-train": ("a9a", "svm-train -q {} model"),
    "a9a-predict": ("a9a", "svm-predict {} model out", "svm-train -q {} model"),
    "ijcnn1-train": ("ijcnn1", "svm-train -q {} model"),
    "ijcnn1-predict": ("ijcnn1", "svm-predict {} model out", "svm-train -q {} model"),
    "ijcnn1-tuned-train": ("ijcnn1", "svm-train -q -c 32 -g 2 {} model"),
    "ijcnn1-tuned-predict": (
        "ijcnn1",
        "svm-predict {} model out",
        "svm-train -q -c 32 -g 2 {} model",
    ),
    "usps-folds": ("usps", "svm-train -q -c 10 -v 5 {}"),
    "usps-probabilities": ("usps", "svm-train -q -c 10 -b 1 {} model"),
    **{
        f"{name}-s{solver}": (name, f"train -q -s {solver} {{}} model")
        for name in ("dense", "text", "news20", "fashion")
        for solver in (1, 0, 3, 6)
    },
    "a9a-search": ("a9a", "train -q -C {}"),
    **{f"{name}-predict": (name, "predict {} model out", "train -q {} model") for name in MADE},
    "dense-scale": ("dense", "svm-scale {}"),
    "text-scale": ("text", "svm-scale -l 0 {}"),
    **{f"{name}-parse": (name, "parse") for name in (*MADE, "a9a")},
}


def _file(name, data_folder, folder):
    path, recipe = folder / name, RECIPES.get(name, name)
    if not path.exists() and (name in MADE or data.is_available(recipe, data_folder)):
        X, y = MADE[name]() if name in MADE else data.load(recipe, data_folder)
        X = sp.csr_matrix(X).sorted_indices()
        with path.open("wb") as file:
            write_lines(file, y[:, None], (X.indptr, X.indices + 1, X.data), entry_digits=SHORT)
    return path


def _job(line, path, is_ours):
    if line == "parse":
        return (
            (lambda: read_libsvm(path).matrix()) if is_ours else partial(load_svmlight_file, path)
        )
    name, *words = line.format(path.name).split()
    theirs = name if name.startswith("svm") else f"liblinear-{name}"
    program = Path(sys.executable).with_name(f"wm-{name}") if is_ours else shutil.which(theirs)
    if program is None:
        sys.exit(f"{theirs} is missing: apt-get install libsvm-tools liblinear-tools")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return partial(subprocess.run, [program, *words], cwd=path.parent, check=True, **quiet)


def _report(case, path, only):
    _, line, *before = CASES[case]
    for step in before:
        _job(step, path, is_ours=True)()
    times = {}
    for who in [only] if only else ["ours", "theirs"]:
        job = _job(line, path, who == "ours")
        if who == "ours":
            job()  # compiles, the first time
        times[who] = best_time(job, seconds=1.0, most_runs=5)[0]
    shown = [f"{times[who]:.3f}" if who in times else "" for who in ("ours", "theirs")]
    ratio = "" if only else f"{times['theirs'] / times['ours']:.3g}"
    cells = case, f"`{line.format('FILE')}`", f"{path.stat().st_size / 1e6:.2f}", *shown, ratio
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--data", help="the folder of public data sets")
    parser.add_argument("--files", type=Path, help="a folder in which to keep the text files")
    parser.add_argument("--only", choices=["ours", "theirs"])
    options = parser.parse_args()
    print("| case | command | MB | ours, s | theirs, s | ratio |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.cases or CASES:
            path = _file(CASES[case][0], options.data, options.files or Path(scratch))
            if path.exists():
                _report(case, path, options.only)


if __name__ == "__main__":
    main()
