"""The time to export a model, and that of ONNX Runtime beside the model's own `predict`.

python -m benchmarks.export --data ../shared/data [CASE ...]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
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
    writing = _milliseconds(partial(widemargin.export, model, path))
    session = onnxruntime.InferenceSession(path)
    times = [
        f"{_milliseconds(partial(session.run, None, {'X': to_dense(X).astype(np.float32)})):8.3f}"
        f" ({_milliseconds(partial(model.predict, X)):7.3f})"
        for X in (rows[:1], rows)
    ]
    print(f"{name:16}{path.stat().st_size / 1e6:6.1f} MB {writing:7.1f}", *times, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--data", help="the folder of public data sets")
    options = parser.parse_args()
    print(f"Milliseconds to export, and for 1 and {_N_ROWS:,} rows; `predict` is in brackets.")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.cases or CASES:
            recipe, model = CASES[name]
            if data.is_available(recipe, options.data):
                X, y = data.load(recipe, options.data)
                _report(name, model.fit(X, y), X[:_N_ROWS], Path(folder, "model.onnx"))


if __name__ == "__main__":
    main()
