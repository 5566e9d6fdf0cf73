"""Saving, loading and exporting fitted models, and running the exports."""

import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import joblib
import numpy as np
from sklearn import linear_model, svm

import widemargin
from benchmarks.sweep.race import Race

_INPUTS = ("tiny", "usual", "100-classes", "sparse", "sparse-hashed")
_RUN_ROWS = 1000


def _file_jobs(library, model, given, path):
    model.fit(given.X, given.labels)
    save = library.dump if library is joblib else library.save
    return {"save": partial(save, model, path), "load": partial(library.load, path)}


def _convert(model, path):
    from skl2onnx import to_onnx

    warnings.simplefilter("ignore", FutureWarning)  # skl2onnx reads attributes that are deprecated
    rows = np.zeros((1, model.n_features_in_), np.float32)
    options = {"zipmap": False} if hasattr(model, "predict_proba") else None
    path.write_bytes(to_onnx(model, rows, options=options).SerializeToString())


def _onnx_jobs(export, model, given, path):
    import onnxruntime
    import skl2onnx  # noqa: F401 - outside the clock

    model.fit(given.X, given.labels)
    rows = given.X[:_RUN_ROWS]
    rows = (rows.toarray() if given.is_sparse else rows).astype(np.float32)
    session = cache(partial(onnxruntime.InferenceSession, path))  # once it has been exported
    return {
        "export": partial(export, model, path),
        "run, one row": lambda: session().run(None, {"X": rows[:1]}),
        "run": lambda: session().run(None, {"X": rows}),
    }


def _text_jobs(to, model, given, path):
    model.fit(given.X, given.labels)
    return {
        "export": partial(widemargin.export, model, path, to),
        "load": partial(widemargin.load, path),
    }


def _svmlight_jobs(model, given, path):
    """The baseline writes and reads the same numbers, in nearly the same format."""
    from sklearn.datasets import dump_svmlight_file, load_svmlight_file

    model.fit(given.X, given.labels)
    rows = model.support_vectors_ if hasattr(model, "support_") else model.coef_
    return {
        "export": partial(dump_svmlight_file, rows, np.ones(rows.shape[0]), str(path)),
        "load": partial(load_svmlight_file, path),
    }


def races(given):
    if given.name not in _INPUTS:
        return
    with tempfile.TemporaryDirectory() as folder:
        plain, onnx = Path(folder, "model"), Path(folder, "model.onnx")
        for peer, to in (svm.SVC(), "libsvm"), (linear_model.LogisticRegression(), "liblinear"):
            name = type(peer).__name__
            ours = getattr(widemargin, name)()
            yield Race(
                f"{name}, model file",
                partial(_file_jobs, widemargin, ours, given, plain),
                partial(_file_jobs, joblib, peer, given, plain),
                "joblib",
            )
            if given.name != "sparse-hashed":  # ONNX takes dense rows
                yield Race(
                    f"{name}, ONNX",
                    partial(_onnx_jobs, widemargin.export, ours, given, onnx),
                    partial(_onnx_jobs, _convert, peer, given, onnx),
                    "skl2onnx",
                )
            yield Race(
                f"{name}, {to} file",
                partial(_text_jobs, to, ours, given, plain),
                partial(_svmlight_jobs, ours, given, plain),
                "svmlight files",
            )
