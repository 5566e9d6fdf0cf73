"""The kernel machines, their searches, and the landmark estimators."""

from functools import partial

import numpy as np
from sklearn import svm
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import widemargin
from benchmarks.sweep.estimators import estimator_race, namesake_race
from benchmarks.sweep.race import Race
from widemargin import kernels

MODELS = [
    ("SVC", {}),
    ("SVC", {"C": 1e-4}),
    ("SVC", {"C": 1e4}),
    ("SVC", {"gamma": 1e-6}),
    ("SVC", {"gamma": 1e3}),
    ("SVC", {"kernel": "linear"}),
    ("SVC", {"kernel": "poly"}),
    ("SVC", {"kernel": "sigmoid"}),
    ("SVC", {"probability": True}),
    ("NuSVC", {"nu": 0.01}),
    ("SVR", {}),
    ("NuSVR", {}),
    ("OneClassSVM", {}),
]
# Past this, a whole matrix, a search or an extreme setting would take the peer many minutes.
_MOST_USUAL_ROWS = 5000


def _gamma(given):
    """Return gamma="scale", as a number."""
    squares = given.X.power(2) if given.is_sparse else given.X**2
    return 1 / (given.n_features * float(squares.mean() - given.X.mean() ** 2))


def _matrix_jobs(model, given, gamma):
    matrix = rbf_kernel(given.X, gamma=gamma)
    return {
        "fit": lambda: model.fit(matrix, given.labels),
        "predict": lambda: model.predict(matrix),
        "predict, one row": lambda: model.predict(matrix[:1]),
    }


def _own_kernel_races(given, gamma):
    models = [module.SVC(kernel="precomputed") for module in (widemargin, svm)]
    sides = (partial(_matrix_jobs, model, given, gamma) for model in models)
    yield Race("SVC(kernel='precomputed')", *sides)
    models = [module.SVC(kernel=partial(rbf_kernel, gamma=gamma)) for module in (widemargin, svm)]
    yield from estimator_race("SVC(kernel=a function)", *models, given)


def _value_races(given, gamma):
    X, Y = given.X[:2000], given.X[-500:].copy()
    for kernel in (
        kernels.Gaussian(gamma),
        kernels.Laplacian(gamma),
        kernels.Polynomial(3, gamma, 1),
    ):
        peer = partial(pairwise_kernels, metric=kernel.name, gamma=gamma)
        sides = (partial(dict, matrix=partial(side, X, Y)) for side in (kernel, peer))
        yield Race(f"{type(kernel).__name__}()(X, Y)", *sides)
    yield Race(
        "check_kernel",
        lambda: {"check": lambda: kernels.check_kernel(kernels.Gaussian(gamma), Y)},
        lambda: {"check": lambda: np.linalg.eigvalsh(rbf_kernel(Y, gamma=gamma))},
        "rbf_kernel, eigvalsh",
    )


def _search_races(given, gamma):
    Cs, gammas = [0.1, 1, 10], [gamma / 4, gamma, gamma * 4]
    for ours, model in (widemargin.SVCCV, svm.SVC()), (widemargin.SVRCV, svm.SVR()):
        grid = GridSearchCV(model, {"C": Cs, "gamma": gammas})
        title = f"{ours.__name__}, 3 x 3"
        yield from estimator_race(title, ours(Cs=Cs, gammas=gammas), grid, given, "GridSearchCV")


def _landmark_races(given, gamma):
    count = min(500, given.n_rows // 2)
    features = Nystroem(gamma=gamma, n_components=count, random_state=0)
    for ours, peer in [
        (widemargin.LandmarkFeatures, features),
        (widemargin.LandmarkClassifier, make_pipeline(features, svm.LinearSVC())),
        (widemargin.LandmarkRegressor, make_pipeline(features, Ridge())),
    ]:
        yield from estimator_race(ours.__name__, ours(n_landmarks=count), peer, given, "Nystroem")


def races(given):
    is_usual = given.n_rows <= _MOST_USUAL_ROWS
    for name, parameters in MODELS:
        if is_usual or not parameters:
            yield from namesake_race(name, parameters, given, cache_size=4000)
    gamma = _gamma(given)
    if is_usual:
        yield from _own_kernel_races(given, gamma)
        yield from _search_races(given, gamma)
    yield from _value_races(given, gamma)
    yield from _landmark_races(given, gamma)
