"""What a user of pandas and scikit-learn would run in place of each `widemargin` command.

python -m benchmarks.sweep.scripts COMMAND [DATA MODEL]
"""

import sys
from pathlib import Path

import joblib


def rows(path):
    if path.endswith(".csv"):
        import pandas as pd

        table = pd.read_csv(path)
        return table.drop(columns="label"), table["label"]
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(path, zero_based=True)


def fit(data, model):
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    (X, y), Cs = rows(data), [1, 4, 16, 64]
    steps = make_pipeline(StandardScaler(with_mean=data.endswith(".csv")), SVC())
    grid = {"svc__C": Cs, "svc__gamma": [C / 16 / X.shape[1] for C in Cs]}
    joblib.dump(GridSearchCV(steps, grid, n_jobs=-1).fit(X, y).best_estimator_, model)


def predict(data, model):
    print("prediction", *joblib.load(model).predict(rows(data)[0]), sep="\n")


def evaluate(data, model):
    from sklearn.metrics import classification_report, confusion_matrix

    X, y = rows(data)
    labels = joblib.load(model).predict(X)
    print(classification_report(y, labels), confusion_matrix(y, labels))
    return y, labels


def report(data, model):
    from sklearn.metrics import ConfusionMatrixDisplay

    display = ConfusionMatrixDisplay.from_predictions(*evaluate(data, model), include_values=False)
    display.figure_.savefig(f"{model}.png")


def fit_and_report(data, model):
    fit(data, model)
    report(data, model)


def explain(data, model):
    from sklearn.inspection import permutation_importance

    X, y = (each[:1000] for each in rows(data))
    X = X if data.endswith(".csv") else X.toarray()
    print(permutation_importance(joblib.load(model), X, y, n_repeats=1).importances_mean)


def inspect(data, model):
    print(joblib.load(model))


def export(data, model):
    import numpy as np
    from skl2onnx import to_onnx

    steps = joblib.load(model)
    graph = to_onnx(steps, np.zeros((1, steps.n_features_in_), np.float32))
    Path(f"{model}.onnx").write_bytes(graph.SerializeToString())


def demo():
    """The least that serves a page and could fit a model for it."""
    from flask import Flask
    from sklearn.svm import SVC
    from waitress import create_server

    app = Flask(__name__)
    app.get("/")(lambda: repr(SVC()))
    server = create_server(app, host="127.0.0.1", port=0)
    print(f"http://127.0.0.1:{server.effective_port}", flush=True)
    server.run()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
