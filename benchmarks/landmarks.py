"""Landmark models against scikit-learn's Nystroem with a linear model: time, accuracy and memory.

python -m benchmarks.landmarks [--data FOLDER] [--no-peer] [CASE ...]
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import data
from benchmarks.timing import alone, peak_bytes


class Case(NamedTuple):
    rows: int | str  # a number to generate, or a recipe
    n_landmarks: int
    loss: str = "squared_hinge"
    C: float = 1.0
    has_peer: bool = True


CASES = {
    "30k": Case(30_000, 2000),  # about the most that the peer fits in 2 GB
    "100k": Case(100_000, 2000),
    "million": Case(1_000_000, 2000, has_peer=False),
    "million-hinge": Case(1_000_000, 2000, "hinge", has_peer=False),
    "million-logistic": Case(1_000_000, 2000, "logistic", has_peer=False),
    "small": Case(1000, 100),
    "a9a": Case("a9a", 1000),
    "ijcnn1": Case("ijcnn1", 500, C=10),
    "pendigits": Case("pendigits std", 500, C=10),
    "mnist": Case("mnist_10k pixels", 1000, "logistic", C=10),
    "california": Case("california std stdy", 1000, "squared", C=10),
}


def _split(case, folder):
    if isinstance(case.rows, str):
        X, y = data.load(case.rows, folder)
        n_train = len(y) * 4 // 5
    else:
        shape = {"n_informative": 16, "n_redundant": 0, "n_clusters_per_class": 4}
        X, y = datasets.make_classification(case.rows + 20_000, 20, random_state=0, **shape)
        n_train = case.rows
    return X[:n_train], y[:n_train], X[n_train:], y[n_train:]


def _ours(case, gamma, X):
    from widemargin import LandmarkClassifier, LandmarkRegressor

    kind = LandmarkRegressor if case.loss == "squared" else LandmarkClassifier
    # The rows that Nystroem draws, so that both solve one problem.
    rows = np.random.RandomState(0).permutation(X.shape[0])[: case.n_landmarks]
    return kind(C=case.C, loss=case.loss, landmarks=X[rows], gamma=gamma)


def _peer(case, gamma, X):
    linear = {
        "squared_hinge": LinearSVC(C=case.C),
        "logistic": LogisticRegression(C=case.C, max_iter=1000),
        "squared": Ridge(alpha=1 / case.C),
    }
    features = Nystroem(gamma=gamma, n_components=case.n_landmarks, random_state=0)
    return make_pipeline(features, linear[case.loss])


def measure(make, case, folder):
    """Return the seconds to fit and to predict, the held-out score and the peak gigabytes."""
    X, y, new_X, new_y = _split(case, folder)
    mean_square = (X.multiply(X) if hasattr(X, "multiply") else X * X).mean()
    gamma = 1 / (X.shape[1] * (mean_square - X.mean() ** 2))
    if make is _ours:  # compiles, or loads what was compiled
        make(case._replace(n_landmarks=200), gamma, X).fit(X[:6000], y[:6000]).predict(new_X)
    start = time.perf_counter()
    model = make(case, gamma, X).fit(X, y)
    fitted = time.perf_counter()
    gigabytes = peak_bytes() / 1e9
    score = model.score(new_X, new_y)
    return fitted - start, time.perf_counter() - fitted, score, gigabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--data", help="the folder of public data sets")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    line = "fit {:.3g} s, predict {:.3g} s, score {:.4f}, peak {:.2f} GB"
    for name in options.cases or CASES:
        case = CASES[name]
        if isinstance(case.rows, str) and not data.is_available(case.rows, options.data):
            continue
        ours = alone(measure, _ours, case, options.data)
        print(f"{name}: {line.format(*ours)}", flush=True)
        if case.has_peer and not options.no_peer:
            theirs = alone(measure, _peer, case, options.data)
            print(f"  scikit-learn: {line.format(*theirs)}; {theirs[0] / ours[0]:.1f}x", flush=True)


if __name__ == "__main__":
    main()
