"""The linear estimators, their searches and their paths."""

import numpy as np
from sklearn import linear_model, svm
from sklearn.model_selection import GridSearchCV

import widemargin
from benchmarks.sweep.estimators import estimator_race, namesake, namesake_race
from benchmarks.sweep.race import Race

MODELS = [
    ("LogisticRegression", {}),
    ("LogisticRegression", {"C": 1e-4}),
    ("LogisticRegression", {"C": 1e4}),
    ("LinearSVC", {}),
    ("LinearSVC", {"C": 1e-4}),
    ("LinearSVC", {"C": 100}),
    ("LinearSVC", {"loss": "hinge"}),
    ("LinearSVC", {"penalty": "l1"}),
    ("LinearSVR", {}),
    ("RidgeClassifier", {}),
    ("Ridge", {}),
    ("LinearRegression", {}),
    ("RidgeCV", {}),
    ("LassoCV", {"eps": 0.03}),
    ("ElasticNetCV", {"eps": 0.03}),
    ("LogisticRegressionCV", {}),
]


def _path_race(name, given, **options):
    def side(path):
        return lambda: {"path": lambda: path(given.X, given.values, **options)}

    return Race(name, side(getattr(widemargin, name)), side(namesake(name)))


def _logistic_path_race(given):
    Cs = np.geomspace(1e-3, 1e2, 20)
    model = linear_model.LogisticRegression(warm_start=True)
    return Race(
        "logistic_path",
        lambda: {"path": lambda: widemargin.logistic_path(given.X, given.labels, Cs=Cs)},
        lambda: {"path": lambda: [model.set_params(C=C).fit(given.X, given.labels) for C in Cs]},
        "scikit-learn, warm-started",
    )


def _threshold_race(given):
    x, shrink = given.values, widemargin.soft_threshold
    return Race(
        "soft_threshold",
        lambda: {"call": lambda: shrink(x, 0.5)},
        lambda: {"call": lambda: np.sign(x) * np.maximum(abs(x) - 0.5, 0)},
        "NumPy",
    )


def races(given):
    if given.name == "tenfold":
        yield _threshold_race(given)
    for name, parameters in MODELS:
        yield from namesake_race(name, parameters, given)
    solver = "liblinear" if given.n_classes == 2 else "saga"
    yield from namesake_race("LogisticRegression", {"l1_ratio": 1.0}, given, solver=solver)
    for loss in "squared_hinge", "hinge":
        grid = GridSearchCV(svm.LinearSVC(loss=loss), {"C": np.geomspace(1e-4, 1e4, 10)})
        ours = widemargin.LinearSVCCV(loss=loss)
        yield from estimator_race(f"LinearSVCCV(loss={loss!r})", ours, grid, given, "GridSearchCV")
    yield _logistic_path_race(given)
    if given.n_classes > 2:
        return
    zeroing = abs(given.X.T @ (given.values - given.values.mean())).max() / given.n_rows
    penalty = {"alpha": float(f"{0.05 * zeroing:.2g}")}
    for name in "Lasso", "ElasticNet":
        yield from namesake_race(name, penalty, given)
    for name in "lasso_path", "enet_path":
        yield _path_race(name, given, eps=0.03)
    if not given.is_sparse:  # which scikit-learn's least angle regression refuses
        yield from namesake_race("LassoLars", penalty, given)
        yield from namesake_race("Lars", {"n_nonzero_coefs": 30}, given)
        yield _path_race("lars_path", given, method="lasso")
