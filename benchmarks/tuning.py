"""Race SVCCV against GridSearchCV over scikit-learn and over its Intel extension.

python -m benchmarks.tuning [--data FOLDER] [--peers PACKAGE ...] [CASE ...]
"""

import argparse
import importlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import MinMaxScaler

from benchmarks import data
from benchmarks.timing import alone, best_time

CS, GAMMAS = 2.0 ** np.arange(-5, 16, 2), 2.0 ** np.arange(-15, 4, 2)

# The rows to search on; the other training rows or, if there are none, the test rows are held out.
CASES = {
    "svmguide1": 3089,
    "svmguide3": 1243,
    "pendigits": 3000,
    "mnist_10k": 3000,
    "made-binary": 1500,
}


@dataclass(frozen=True)
class Result:
    seconds: float
    scores: np.ndarray
    held_out: float


def rows_of(case, folder):
    """Return the rows to search on and those held out, scaled to [-1, 1] by the first."""
    X, y = data.load(case, folder)
    X, y, X_rest, y_rest = X[: CASES[case]], y[: CASES[case]], X[CASES[case] :], y[CASES[case] :]
    if not len(y_rest):
        with np.load(Path(folder, f"{case}.npz")) as archive:
            X_rest, y_rest = archive["X"][len(y) :], archive["y"][len(y) :]
    scaler = MinMaxScaler((-1, 1)).fit(X)
    return scaler.transform(X), y, scaler.transform(X_rest), y_rest


def searcher(contender):
    if contender in ("grid", "default"):
        from widemargin import SVCCV

        return SVCCV(Cs=CS, gammas=GAMMAS) if contender == "grid" else SVCCV()
    peer = importlib.import_module(f"{contender}.svm").SVC(cache_size=4000)
    return GridSearchCV(peer, {"C": CS, "gamma": GAMMAS}, n_jobs=2)


def measure(case, contender, folder):
    X, y, X_rest, y_rest = rows_of(case, folder)
    search = searcher(contender)
    # This pays for imports, compilation and the workers' start.
    if isinstance(search, GridSearchCV):
        GridSearchCV(search.estimator, {"C": [1, 2]}, n_jobs=2).fit(X[:500], y[:500])
    else:
        search.fit(X, y)
    seconds, _ = best_time(lambda: search.fit(X, y), seconds=1.0)
    return Result(seconds, search.cv_results_["mean_test_score"], search.score(X_rest, y_rest))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE")
    parser.add_argument("--data", help="folder of .npz archives; without it, generated cases only")
    parser.add_argument("--peers", nargs="+", default=["sklearn", "sklearnex"])
    options = parser.parse_args()
    print(
        "| case | fastest peer | its time, s | grid, s | ratio | largest gap in a score "
        "| default, s | ratio | held out: peer | default |\n" + "|---" * 10 + "|"
    )
    for case in options.cases:
        if not data.is_available(case, options.data):
            continue
        peers = {name: alone(measure, case, name, options.data) for name in options.peers}
        name, peer = min(peers.items(), key=lambda item: item[1].seconds)
        grid, default = (alone(measure, case, ours, options.data) for ours in ("grid", "default"))
        print(
            f"| {case} | {name} | {peer.seconds:.3g} "
            f"| {grid.seconds:.3g} | {peer.seconds / grid.seconds:.0f} "
            f"| {np.abs(grid.scores - peer.scores).max():.4f} "
            f"| {default.seconds:.3g} | {peer.seconds / default.seconds:.0f} "
            f"| {peer.held_out:.2%} | {default.held_out:.2%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
