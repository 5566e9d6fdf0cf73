"""Time every linear estimator beside scikit-learn's, both at their defaults, on generated inputs.

python -m benchmarks.linear_sweep [--input WORD ...] [--model WORD ...]

At its defaults scikit-learn often stops short of the optimum; a * marks where it says so.
"""

import argparse
import tracemalloc
import warnings
from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn import linear_model, svm
from sklearn.base import is_classifier
from sklearn.preprocessing import normalize

import widemargin
from benchmarks.timing import best_time


def _dense(n_rows, n_features):
    rng = np.random.default_rng(1)
    return rng.normal(size=(n_rows, n_features)) + 0.5 * rng.normal(size=(n_rows, 1))


def _text(n_rows, n_features, n_words=60):
    """Rows of unit length, whose words follow Zipf's law."""
    rng = np.random.default_rng(1)
    words = (min(n_features, 50_000) ** rng.random(n_rows * n_words)).astype(int)
    cells = np.arange(n_rows).repeat(n_words), rng.permutation(n_features)[words]
    return normalize(sp.csr_matrix((np.log1p(words), cells), shape=(n_rows, n_features)))


def _made(X, n_classes=2, positives=0.5):
    """Return the rows with noisy values and labels."""
    rng = np.random.default_rng(2)
    truth = rng.normal(size=(X.shape[1], n_classes)) * (rng.random((X.shape[1], 1)) < 0.3)
    truth[:2] = rng.normal(size=(2, n_classes))
    scores = X @ truth
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0) + 0.4 * rng.normal(
        size=scores.shape
    )
    values = scores[:, 0]
    labels = (
        values > np.quantile(values, 1 - positives) if n_classes == 2 else scores.argmax(axis=1)
    )
    return X, values, labels.astype(int)


def _raw():
    X, values, labels = _made(_dense(5000, 30))
    return (X + 3) * np.geomspace(1e-2, 1e4, 30), values, labels


INPUTS = {
    "small 50x5": lambda: _made(_dense(50, 5)),
    "small 150x4, 3 classes": lambda: _made(_dense(150, 4), 3),
    "small 500x30": lambda: _made(_dense(500, 30)),
    "small 50x300": lambda: _made(_dense(50, 300)),
    "usual 10000x50": lambda: _made(_dense(10_000, 50)),
    "usual 2000x500": lambda: _made(_dense(2000, 500)),
    "usual 200x5000": lambda: _made(_dense(200, 5000)),
    "large 100000x50, float32": lambda: _made(_dense(100_000, 50).astype(np.float32)),
    "odd raw columns": _raw,
    "odd 1% positives": lambda: _made(_dense(20_000, 30), positives=0.01),
    "odd duplicated rows": lambda: _made(np.tile(_dense(200, 30), (50, 1))),
    "classes 100": lambda: _made(_dense(5000, 40), 100),
    "text 5000x20000": lambda: _made(_text(5000, 20_000)),
    "text 10 classes": lambda: _made(_text(5000, 20_000), 10),
    "text hashed": lambda: _made(_text(5000, 2**20)),
}
# `share` is alpha as a share of the least that zeroes every coefficient.
MODELS = [
    ("LogisticRegression", {}),
    ("LogisticRegression", {"C": 1e-4}),
    ("LogisticRegression", {"C": 1e4}),
    ("LogisticRegression", {"l1_ratio": 1.0}),
    ("LinearSVC", {}),
    ("LinearSVC", {"C": 100}),
    ("LinearSVC", {"loss": "hinge"}),
    ("LinearSVC", {"penalty": "l1"}),
    ("LinearSVR", {}),
    ("RidgeClassifier", {}),
    ("Ridge", {}),
    ("LinearRegression", {}),
    ("Lasso", {"share": 0.05}),
    ("ElasticNet", {"share": 0.05}),
    ("LassoLars", {"share": 0.05}),
    ("Lars", {"n_nonzero_coefs": 30}),
    ("RidgeCV", {}),
    ("LassoCV", {"eps": 0.03}),
    ("LogisticRegressionCV", {}),
]


def _peer(name, parameters, X, labels):
    """Return scikit-learn's estimator, unless it refuses this input or would take minutes."""
    is_many = labels.max() > 1
    if sp.issparse(X) and ("Lars" in name or "CV" in name):
        return None
    if (is_many and "CV" in name and labels.max() > 9) or ("SV" in name and len(labels) > 50_000):
        return None
    if name == "LogisticRegression" and "l1_ratio" in parameters:
        parameters = parameters | {"solver": "saga" if is_many else "liblinear"}
    if is_many and len(labels) > 1000 and parameters.keys() & {"l1_ratio", "penalty"}:
        return None
    return (getattr(linear_model, name, None) or getattr(svm, name))(**parameters)


def _timed(job):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        seconds, _ = best_time(job, seconds=0.05)
    return seconds, "*" * any("Convergence" in type(w.message).__name__ for w in caught)


def _megabytes(job):
    tracemalloc.start()
    _timed(job)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare(title, X, values, labels, name, parameters, with_memory):
    label, parameters = f"{name} {parameters or ''}", dict(parameters)
    if share := parameters.pop("share", None):
        parameters["alpha"] = share * float(abs(X.T @ (values - values.mean())).max()) / len(values)
    ours, theirs = getattr(widemargin, name)(**parameters), _peer(name, parameters, X, labels)
    if theirs is None or (labels.max() > 1 and not is_classifier(ours)):
        return
    y, cells = labels if is_classifier(ours) else values, []
    _timed(lambda: ours.fit(X, y).predict(X[:1]))  # pays for compiling
    for method, given in [("fit", (X, y)), ("predict", (X[:1],))]:
        (own, mark), (other, its_mark) = (
            _timed(partial(getattr(model, method), *given)) for model in (ours, theirs)
        )
        cells += [f"{own * 1e3:.3g}{mark}", f"{other * 1e3:.3g}{its_mark}", f"{other / own:.1f}"]
    memory = f"{_megabytes(partial(ours.fit, X, y)):.0f}" if with_memory else ""
    print(f"| {title} | {label} | {' | '.join(cells)} | {memory} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", nargs="*", default=[""], help="words in the inputs' names")
    parser.add_argument("--model", nargs="*", default=[""], help="words in the models' names")
    parser.add_argument("--memory", action="store_true", help="also find our peak memory")
    parser.add_argument("--data", help="accepted, like the other benchmarks, and not needed")
    options = parser.parse_args()
    print("| input | model | fit, ms | peer | ratio | one row, ms | peer | ratio | peak, MB |")
    print("|---" * 9 + "|")
    for title, make in INPUTS.items():
        if any(word in title for word in options.input):
            data = make()
            for name, parameters in MODELS:
                if any(word in name for word in options.model):
                    compare(title, *data, name, parameters, options.memory)


if __name__ == "__main__":
    main()
