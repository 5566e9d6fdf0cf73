"""Random data and random estimators of every family, drawn from one seed."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import is_classifier

import widemargin as wm

# The solvers change route at 400 and 1,000 rows, and at 20,000 entries.
SHAPES = [(9, 2), (25, 60), (60, 1), (120, 6), (430, 3), (450, 50), (1050, 20)]
STRENGTHS = [0.03, 1.0, 20.0]
COLUMNS = ["plain", "correlated", "mostly zero", "counts", "copies", "uneven"]
UNEVENNESS = 1.0  # in powers of ten


def one_of(rng, options):
    return options[rng.integers(len(options))]


def random_rows(rng, n_rows, n_features):
    X, kind = rng.normal(size=(n_rows, n_features)), one_of(rng, COLUMNS)
    if kind == "correlated":
        X = 0.2 * X + rng.normal(size=(n_rows, 1)) + 1
    elif kind == "mostly zero":
        X *= rng.random(X.shape) < max(0.1, 1 / n_features)
    elif kind == "counts":
        X = rng.poisson(0.7, X.shape).astype(float)
    elif kind == "copies":
        X = X[rng.integers(n_rows // 2 + 1, size=n_rows)]
        X[:, -1] = X[:, 0]
    elif kind == "uneven":
        X = (X + rng.normal(size=n_features)) * 10 ** (UNEVENNESS * rng.uniform(-1, 1, n_features))
    return np.round(X * 2.0**24) / 2.0**24  # so that a shift of 1e6 is exact


@dataclass(frozen=True, repr=False)
class Problem:
    model: object
    X: np.ndarray
    y: np.ndarray
    counts: np.ndarray  # weights from 0 to 3, which leave every class some rows

    def __repr__(self):
        return f"{self.model!r} on {self.X.shape}"


def random_problem(family, seed):
    rng = np.random.default_rng(seed)
    model, (n_rows, n_features) = family(rng), one_of(rng, SHAPES)
    X = random_rows(rng, n_rows, n_features)
    signal = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-300) @ rng.normal(size=n_features)
    y = signal / np.sqrt(n_features) + one_of(rng, [0.1, 1]) * rng.normal(size=n_rows)
    counts = rng.integers(0, 4, n_rows)
    if is_classifier(model):
        n_classes = one_of(rng, [2, 2, 3, 5][: 3 + (n_rows > 50)])
        y = y.argsort().argsort() * n_classes // n_rows
        counts[np.unique(y, return_index=True)[1]] = 2
    counts[0] = 2
    return Problem(model, X, y, counts)


def _kernel(rng):
    kernel = one_of(rng, ["rbf", "rbf", "linear", "poly"])
    return {"kernel": kernel, "degree": 2, "coef0": 1.0, "gamma": one_of(rng, ["scale", 0.1])}


def kernel_machine(rng):
    C, nu = one_of(rng, STRENGTHS), one_of(rng, [0.1, 0.5, 0.9])
    classes = {"multiclass": one_of(rng, ["ovo", "ovr"])}
    classes["class_weight"] = one_of(rng, [None, None, "balanced", {1: 2.5}])
    machines = [
        wm.SVC(C=C, **classes),
        wm.SVC(C=C, **classes),
        wm.NuSVC(nu=nu, class_weight="balanced"),
        wm.SVR(C=C, epsilon=one_of(rng, [0.0, 0.1, 1.0])),
        wm.NuSVR(C=C, nu=nu),
        wm.OneClassSVM(nu=nu),
    ]
    return one_of(rng, machines).set_params(**_kernel(rng))


def linear_model(rng):
    C, share = one_of(rng, STRENGTHS), one_of(rng, [0.0, 0.5, 1.0])
    models = [
        wm.LogisticRegression(C=C, l1_ratio=share),
        wm.LogisticRegression(C=C, l1_ratio=share, multi_class="ovr"),
        wm.LinearSVC(C=C, l1_ratio=share),
        wm.LinearSVC(C=C, loss="hinge"),
        wm.LinearSVR(C=C, epsilon=share),
        wm.LinearSVR(C=C, epsilon=share, loss="squared_epsilon_insensitive"),
        wm.Ridge(1 / C),
        wm.RidgeClassifier(1 / C),
        wm.ElasticNet(0.02 / C, l1_ratio=share, positive=one_of(rng, [False, True])),
        wm.Lasso(0.02 / C, solver=one_of(rng, ["auto", "lars"])),
    ]
    return one_of(rng, models).set_params(fit_intercept=one_of(rng, [True, True, False]))


def landmark_model(rng):
    models = [
        *(wm.LandmarkClassifier(loss=x) for x in ("squared_hinge", "hinge", "logistic", "squared")),
        *(wm.LandmarkRegressor(loss=x) for x in ("squared", "epsilon_insensitive")),
    ]
    penalty, n_landmarks = one_of(rng, ["kernel", "kernel", "plain"]), one_of(rng, [5, 40])
    settings = {"C": one_of(rng, STRENGTHS), "penalty": penalty, "n_landmarks": n_landmarks}
    return one_of(rng, models).set_params(**settings, **_kernel(rng))


def search(rng):
    Cs, gammas = STRENGTHS[:2], [0.03, 0.3]
    searches = [
        wm.SVCCV(Cs=Cs, gammas=gammas),
        wm.SVRCV(Cs=Cs, gammas=gammas, scoring="neg_mean_squared_error"),
        wm.LassoCV(alphas=4, eps=0.03),
        wm.ElasticNetCV(alphas=4, eps=0.03, positive=one_of(rng, [False, True])),
        wm.RidgeCV(STRENGTHS, scoring="neg_mean_squared_error"),
        wm.LogisticRegressionCV(Cs=Cs, scoring="neg_log_loss"),
        wm.LinearSVCCV(Cs=Cs),
    ]
    return one_of(rng, searches).set_params(standardize=one_of(rng, [False, True]))
