"""Add to format_1/ a model of each kind that it lacks: python -m tests.formats.format_1_models

The files there are never made again, since they stand for those that users already have.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin
from tests.sample_tables import as_csv, customers
from widemargin import SVC, kernels
from widemargin.cli.main import widemargin as command

FOLDER = Path(__file__).with_name("format_1")
ESTIMATORS = {
    name: kind
    for name in widemargin.__all__
    if isinstance(kind := getattr(widemargin, name), type) and issubclass(kind, BaseEstimator)
}

# Made by formula, because a generator's stream may change with NumPy's version.
X = 1 + np.sin(np.arange(72.0).reshape(24, 3) ** 2)
VALUES = X @ [1, -2, 0.5] + np.cos(np.arange(24)) / 4
CLASSES = VALUES.argsort().argsort() // 8
STRINGS = ["".join("acgt"[int(value * 7) % 4] for value in row) * 2 for row in X]
FITS = {
    "table-linear": "--target churned --model logistic --degree 2",
    "table-kernel": "--target plan --model svm",
    "table-landmarks": "--target age --model landmarks",
}


def rows_for(name):
    if name in FITS:
        return widemargin.read_table(FOLDER / "customers.csv")
    return {"precomputed": X @ X.T, "sparse": sp.csr_matrix(X), "strings": STRINGS}.get(name, X)


def outputs(model, name):
    methods = "predict", "predict_proba", "decision_function", "transform"
    rows = rows_for(name)[:4]
    return {x: getattr(model, x)(rows).tolist() for x in methods if hasattr(model, x)}


def _estimators():
    numeric = kernels.Gaussian() * kernels.Polynomial() + 2 * kernels.Laplacian()
    numeric += kernels.ChiSquare() + kernels.Intersection() + kernels.Linear() + kernels.Sigmoid()
    return {name: kind() for name, kind in ESTIMATORS.items()} | {
        "calibrated": SVC(probability=True, standardize=True, multiclass="ovr", random_state=0),
        "combined-kernel": SVC(kernel=numeric),
        "pipeline": make_pipeline(StandardScaler(), widemargin.SVCCV(cv=KFold(2))),
        "precomputed": SVC(kernel="precomputed"),
        "sparse": SVC(),
        "strings": SVC(
            kernel=kernels.Spectrum() + kernels.Subsequence() + kernels.WeightedDegree()
        ),
        "unconverged": widemargin.SVR(max_iter=1),
    }


def _make(name, estimator, path):
    if name in FITS:
        arguments = ["fit", str(FOLDER / "customers.csv"), *FITS[name].split(), "-o", str(path)]
        command(arguments, standalone_mode=False)
        return widemargin.load(path)
    model = estimator.fit(rows_for(name), CLASSES if is_classifier(estimator) else VALUES)
    if name in ("libsvm", "liblinear"):
        with tempfile.TemporaryDirectory() as folder:
            model = widemargin.load(widemargin.export(model, Path(folder, "model"), to=name)[0])
    widemargin.save(model, path)
    return model


def main():
    FOLDER.mkdir(exist_ok=True)
    if not (table := FOLDER / "customers.csv").exists():
        table.write_text(as_csv(customers(24)), "utf-8")
    answers = FOLDER / "outputs.json"
    known = json.loads(answers.read_text()) if answers.exists() else {}
    imported = {"libsvm": SVC(), "liblinear": widemargin.LinearSVC()}
    for name, estimator in (_estimators() | imported | dict.fromkeys(FITS)).items():
        if name not in known:
            known[name] = outputs(_make(name, estimator, FOLDER / f"{name}.wm"), name)
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in known.items())
    answers.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
