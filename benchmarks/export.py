"""The time to export a model, and that of ONNX Runtime beside the model's own `predict`.

python -m benchmarks.export --data ../shared/data [CASE ...]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import onnxruntime

import widemargin
from benchmarks import data
from benchmarks.timing import best_time
from widemargin.rows.matrix import to_dense

CASES = {
    "svc": ("made-binary", widemargin.SVC()),
    "svc-30-classes": ("made-30-classes", widemargin.SVC(probability=True)),
    "laplacian": ("made-friedman", widemargin.SVR(kernel="laplacian", epsilon=2)),
    "landmarks": ("made-binary", widemargin.LandmarkClassifier()),
    "logistic": ("made-30-classes", widemargin.LogisticRegression()),
    "svc-a9a": ("a9a", widemargin.SVC()),
    "svc-reuters": ("reuters tfidf", widemargin.SVC(C=10, gamma=1)),
}
_N_ROWS = 2000


def _milliseconds(job):
    return 1e3 * best_time(job, seconds=0.3)[0]


def _report(name, model, rows, path):
    widemargin.export(model, path)  # imports onnx
    writing = _milliseconds(partial(widemargin.export, model, path))
    session = onnxruntime.InferenceSession(path)
    figures = [path.stat().st_size / 1e6, writing]
    for X in (rows[:1], rows):
        figures.append(_milliseconds(partial(session.run, None, {"X": to_dense(X).astype("f4")})))
        figures.append(_milliseconds(partial(model.predict, X)))
    print(f"| {name} |", " | ".join(f"{figure:.3f}" for figure in figures), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--data", help="the folder of public data sets")
    options = parser.parse_args()
    timed = [f"{who}, {n:,} rows, ms" for n in (1, _N_ROWS) for who in ("ONNX", "`predict`")]
    print("| case | MB | export, ms |", " | ".join(timed), "|\n|---|" + "--:|" * 6)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.cases or CASES:
            recipe, model = CASES[name]
            if data.is_available(recipe, options.data):
                X, y = data.load(recipe, options.data)
                _report(name, model.fit(X, y), X[:_N_ROWS], Path(folder, "model.onnx"))


if __name__ == "__main__":
    main()
