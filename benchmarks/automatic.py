"""Time the automatic estimators and the default searches on inputs that were not tuned to.

python -m benchmarks.automatic [--data FOLDER] [CASE ...]

The peer is what a careful user would write: GridSearchCV(n_jobs=2) over a scaler and
scikit-learn's SVM, with 4 Cs and 4 gammas. A quarter of each case's rows is held out.
"""

import argparse
import time
from functools import partial

import numpy as np
from sklearn import datasets, svm
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, scale

from benchmarks import data
from benchmarks.timing import alone


def _made(n_rows, n_features=10, **options):
    shape = {"n_informative": 8, "n_redundant": 0, "n_clusters_per_class": 1}
    return datasets.make_classification(n_rows, n_features, random_state=0, **shape, **options)


MADE = {
    "50 rows": partial(_made, 67),
    "2,000 rows": partial(_made, 2667, flip_y=0.1),
    "30 classes": partial(_made, 2000, n_classes=30),
    "1% positives": partial(_made, 4000, weights=[0.99]),
    "5,000 features": partial(_made, 400, 5000, class_sep=4),
    "regression": partial(datasets.make_friedman1, 2000, noise=1.0, random_state=0),
}
PUBLIC = {"phishing": 4000, "usps": 2667, "abalone": 2667}  # the rows that are used
REGRESSIONS = ("regression", "abalone")


def searcher(contender, is_regression, n_features):
    if contender == "peer":
        steps = [("scale", StandardScaler()), ("svm", svm.SVR() if is_regression else svm.SVC())]
        powers = 4.0 ** np.arange(4)
        grid = {"svm__C": powers, "svm__gamma": powers / 16 / n_features}
        return GridSearchCV(Pipeline(steps), grid, n_jobs=2)
    import widemargin as wm

    if contender == "search":
        return (wm.SVRCV if is_regression else wm.SVCCV)(standardize=True)
    return wm.AutoRegressor() if is_regression else wm.AutoClassifier()


def measure(case, contender, folder):
    X, y = MADE[case]() if case in MADE else (a[: PUBLIC[case]] for a in data.load(case, folder))
    X, y = X.toarray() if hasattr(X, "toarray") else X, scale(y) if case in REGRESSIONS else y
    X, X_rest, y, y_rest = train_test_split(X, y, random_state=0)
    search = searcher(contender, case in REGRESSIONS, X.shape[1])
    search.fit(X[:450], y[:450])  # pays for imports, compilation and the workers' start
    start = time.perf_counter()
    search.fit(X, y)
    return time.perf_counter() - start, search.score(X_rest, y_rest)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*MADE, *PUBLIC], metavar="CASE")
    parser.add_argument("--data", help="folder of .npz archives; without it, generated cases only")
    options = parser.parse_args()
    print(
        "| case | peer, s | held out | SVCCV or SVRCV, s | ratio | held out "
        "| automatic, s | ratio | held out |\n" + "|---" * 9 + "|"
    )
    for case in options.cases:
        if case in MADE or data.is_available(case, options.data):
            peer, score = alone(measure, case, "peer", options.data)
            line = f"| {case} | {peer:.3g} | {score:.3f} |"
            for ours in ("search", "automatic"):
                seconds, score = alone(measure, case, ours, options.data)
                line += f" {seconds:.3g} | {peer / seconds:.1f} | {score:.3f} |"
            print(line, flush=True)


if __name__ == "__main__":
    main()
