"""Every kernel in every estimator that takes one."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import widemargin as wm
from benchmarks.data import read_strings
from tests import kernel_reference
from widemargin import kernels as k

rng = np.random.default_rng(0)
y = np.arange(90) % 3
NUMBERS = rng.random((90, 6)) + 0.4 * np.eye(6)[y]
TEXTS = ["".join(rng.choice([*"abé😀", "abé"[label]], rng.integers(4, 10))) for label in y]
MIXED = np.column_stack([np.array(TEXTS, object), NUMBERS])
CASES = [
    (k.Linear(columns=[0, 1, 2, 4]), NUMBERS),
    (k.Polynomial(2, 0.5, 1), NUMBERS),
    (k.Gaussian(0.5), NUMBERS),
    (k.Laplacian(0.5), NUMBERS),
    (k.ChiSquare(0.5), NUMBERS),
    (k.ChiSquare(additive=True), NUMBERS),
    (k.Intersection(), NUMBERS),
    (k.Gaussian(1, columns=slice(3)) * k.Intersection() + 0.5 * k.Linear(), NUMBERS),
    (k.Spectrum(2), TEXTS),
    (k.Subsequence(2, 0.7), TEXTS),
    (k.WeightedDegree(2), TEXTS),
    (k.Spectrum(1, columns=[0]) + k.Gaussian(0.5, columns=slice(1, None)), MIXED),
]
cases = pytest.mark.parametrize(("kernel", "X"), CASES, ids=lambda v: repr(v) * callable(v))


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@cases
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_fits_equal_scikit_learns_on_the_matrix(kernel, X, name):
    matrix = kernel_reference.matrix(kernel, X, X[:70])
    peer = getattr(svm, name)(kernel="precomputed", tol=1e-8).fit(matrix[:70], y[:70])
    model = getattr(wm, name)(kernel=kernel, tol=1e-8).fit(X[:70], y[:70])
    if name.endswith("SVC"):  # votes would magnify a score that is all but 0
        peer.decision_function_shape = model.decision_function_shape = "ovo"
    assert_allclose(scores(model, X), scores(peer, matrix), atol=2e-3)


@cases
@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(probability=True, random_state=0),
        wm.SVCCV(Cs=[1, 10], cv=2),
        wm.SVRCV(Cs=[1, 10], cv=2),
        wm.LandmarkClassifier(n_landmarks=20, random_state=0),
        wm.LandmarkRegressor(n_landmarks=20, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_models_are_saved_whole(kernel, X, model, tmp_path):
    model.set_params(kernel=kernel).fit(X, y)
    assert model.score(X, y) > (0.4 if hasattr(model, "classes_") else 0)
    wm.save(model, tmp_path / "model.wm")
    for copy in (wm.load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(model))):
        assert copy.kernel == kernel
        assert_array_equal(scores(copy, X), scores(model, X))


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("laplacian", k.Laplacian(0.3)),
        ("chi2", k.ChiSquare(0.3)),
        ("intersection", k.Intersection()),
    ],
)
def test_a_name_takes_the_estimators_gamma(name, kernel, storage):
    named = wm.SVC(kernel=name, gamma=0.3).fit(storage(NUMBERS), y)
    wanted = scores(wm.SVC(kernel=kernel).fit(NUMBERS, y), NUMBERS)
    assert_allclose(scores(named, storage(NUMBERS)), wanted, atol=1e-7)


@pytest.mark.parametrize("name", ["chi2", "intersection"])
def test_negative_bins_are_refused(name):
    with pytest.raises(ValueError, match="Negative values"):
        wm.SVC(kernel=name).fit(NUMBERS - 0.5, y)
    with pytest.raises(ValueError, match="Negative values"):
        wm.SVC(kernel=name).fit(NUMBERS, y).predict(NUMBERS - 0.5)
    with pytest.raises(ValueError, match="does not apply"):
        wm.SVC(kernel=name, standardize=True).fit(NUMBERS, y)


def test_standardising_leaves_histograms_and_text_alone():
    table = pd.DataFrame(NUMBERS * 50, columns=[*"abcdef"]).assign(text=TEXTS)
    kernel = k.Laplacian(columns=["a", "b"]) + k.ChiSquare(0.01, columns=slice(2, 6))
    kernel *= k.Spectrum(1, columns="text")
    scaled = table.assign(a=scale(table["a"]), b=scale(table["b"]))
    inside = wm.SVC(kernel=kernel, standardize=True).fit(table, y)
    assert_allclose(scores(inside, table), scores(wm.SVC(kernel=kernel).fit(scaled, y), scaled))
    with pytest.raises(ValueError, match="feature names"):
        inside.predict(table.iloc[:, ::-1])


def test_columns_that_are_not_read_may_hold_anything():
    table = pd.DataFrame({"text": TEXTS, "a": NUMBERS[:, 0], "gap": np.nan, "b": NUMBERS[:, 1]})
    kernel, before = k.Gaussian(1, columns="a") * k.Gaussian(1, columns="b"), table.copy()
    wanted = scores(wm.SVC(gamma=1).fit(NUMBERS[:, :2], y), NUMBERS[:, :2])
    assert_allclose(scores(wm.SVC(kernel=kernel).fit(table, y), table), wanted, atol=1e-7)
    assert_allclose(kernel(table), k.Gaussian(1)(NUMBERS[:, :2]))
    assert table.equals(before)
    with pytest.raises(ValueError, match="NaN"):
        wm.SVC(kernel=k.Gaussian(columns=["a", "gap"])).fit(table, y)


@parametrize_with_checks([wm.SVR(kernel="chi2"), wm.SVC(kernel=k.Gaussian() + k.Linear())])
def test_passes_the_estimator_checks(estimator, check):
    check(estimator)


def test_a_search_reaches_the_kernels_parameters():
    kernel = k.Gaussian() + 0.01 * k.Linear(columns=[5])
    search = GridSearchCV(wm.SVC(kernel=kernel), {"kernel__k1__gamma": [1e4, 0.5]})
    search.fit(NUMBERS, y)
    assert search.best_estimator_.kernel.k1.gamma == 0.5
    assert kernel.k1.gamma is None


def test_setting_a_parameter_changes_no_other_model():
    kernel = k.Gaussian(0.5)
    first, second = wm.SVC(kernel=kernel).fit(NUMBERS, y), wm.SVC(kernel=kernel)
    before = scores(first, NUMBERS)
    assert second.set_params(kernel__gamma=9).kernel.gamma == 9
    assert_array_equal(scores(first, NUMBERS), before)


@pytest.mark.parametrize(("kernel", "X"), [CASES[0], CASES[2], CASES[8]], ids=["", "", ""])
def test_a_fitted_model_outlives_a_change_of_kernel(kernel, X):
    model = wm.SVC(kernel=kernel).fit(X, y)
    before = scores(model, X)
    for other in ("precomputed", k.Spectrum(), "rbf"):
        assert_array_equal(scores(model.set_params(kernel=other), X), before)


def test_an_indefinite_matrix_ends_and_warns():
    with pytest.warns(UserWarning, match="indefinite"):
        model = wm.SVC(kernel="precomputed").fit([[1, 3], [3, 1]], [0, 1])
    assert_allclose(model.dual_coef_, [[-1, 1]])


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("n_rows", [200, 2000])
def test_a_sigmoid_fit_ends_and_warns(name, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 5))
    with pytest.warns(UserWarning, match="indefinite"):
        model = getattr(wm, name)(kernel="sigmoid", coef0=-2).fit(X, X[:, 0] * X[:, 1] > 0)
    assert np.isfinite(scores(model, X)).all()


@pytest.mark.parametrize("probability", [False, True])
def test_many_small_wide_classes_give_the_same_model_held_or_not(probability):
    rng, y = np.random.default_rng(0), np.arange(1400) % 70
    X = rng.normal(size=(1400, 120)) + rng.normal(size=(70, 120))[y] / 4
    options = {"decision_function_shape": "ovo", "tol": 1e-5, "random_state": 0}
    held, cached = (
        wm.SVC(cache_size=size, probability=probability, **options).fit(X, y) for size in (100, 5)
    )
    assert_allclose(scores(held, X[:50]), scores(cached, X[:50]), atol=1e-4)
    assert_allclose(held.probA_, cached.probA_, atol=1e-2)


def test_a_combination_never_holds_the_whole_matrix():
    X = np.random.default_rng(0).random((20_000, 4))
    model = wm.SVC(kernel=k.Gaussian() * k.Laplacian() + k.Linear(), cache_size=10)
    model.fit(X[:2000], X[:2000, 0] > X[:2000, 1])  # compiles
    tracemalloc.start()
    model.fit(X, X[:, 0] > X[:, 1]).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * len(X) ** 2 / 10


@pytest.mark.parametrize(
    ("name", "kernel", "accuracy"),
    [("splice", k.WeightedDegree(), 0.95), ("sms", k.Spectrum(), 0.98)],
)
def test_public_strings(data_folder, name, kernel, accuracy):
    texts, labels = read_strings(name, data_folder)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(wm.SVC(kernel=kernel), texts, labels, cv=folds).mean() >= accuracy
