"""The landmark estimators: their optimum, and their place among scikit-learn's."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import widemargin
from tests.landmark_reference import objective
from widemargin import LandmarkClassifier, LandmarkFeatures, LandmarkRegressor, LinearSVC, kernels

GAUSSIAN = partial(rbf_kernel, gamma=0.1)
ESTIMATORS = [LandmarkClassifier, LandmarkRegressor, LandmarkFeatures]


def blobs(n_rows=200, n_classes=2, n_features=8):
    options = {"n_informative": 6, "n_redundant": 0, "n_classes": n_classes, "random_state": 0}
    return make_classification(n_rows, n_features, **options)


def outputs(model, X):
    name = next(x for x in ["decision_function", "predict", "transform"] if hasattr(model, x))
    result = getattr(model, name)(X)
    return result @ result.T if name == "transform" else result


@parametrize_with_checks(
    [
        LandmarkClassifier(),
        LandmarkClassifier(loss="logistic", penalty="plain"),
        LandmarkRegressor(C=10),
        LandmarkFeatures(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_hinge_on_all_rows_is_the_kernel_svm():
    X, y = blobs()
    ours = LandmarkClassifier(loss="hinge", C=3, n_landmarks="all", tol=1e-9).fit(X, y)
    theirs = svm.SVC(C=3, tol=1e-9).fit(X, y)
    assert_allclose(ours.decision_function(X + 0.1), theirs.decision_function(X + 0.1), atol=1e-4)


def test_a_tube_on_all_rows_is_svr():
    X, y = make_friedman1(150, random_state=0)
    ours = LandmarkRegressor(loss="epsilon_insensitive", C=5, epsilon=0.3, tol=1e-9).fit(X, y)
    theirs = svm.SVR(C=5, epsilon=0.3, tol=1e-9).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)


def test_the_squared_loss_on_all_rows_is_kernel_ridge():
    X, y = make_friedman1(150, random_state=0)
    ours = LandmarkRegressor(C=20, gamma=0.3, fit_intercept=False).fit(X, y)
    theirs = KernelRidge(alpha=1 / 20, kernel="rbf", gamma=0.3).fit(X, y)
    assert_allclose(ours.dual_coef_[0], theirs.dual_coef_, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_plain_penalty_is_a_linear_model_of_the_similarities(n_classes):
    X, y = blobs(n_classes=n_classes)
    own = np.random.default_rng(0).normal(size=(15, 8))
    ours = LandmarkClassifier(loss="logistic", penalty="plain", landmarks=own, gamma=0.1).fit(X, y)
    theirs = linear_model.LogisticRegression(tol=1e-12, solver="newton-cg").fit(GAUSSIAN(X, own), y)
    assert_allclose(ours.dual_coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(GAUSSIAN(X, own)), atol=1e-6)
    assert_array_equal(ours.landmarks_, own)
    assert ours.landmark_indices_ is None


@pytest.mark.parametrize("penalty", ["kernel", "plain"])
@pytest.mark.parametrize(
    ("loss", "n_classes"),
    [
        *[(loss, 2) for loss in ["hinge", "squared_hinge", "logistic", "squared"]],
        ("logistic", 6),
        ("squared_hinge", 3),
        ("squared", 0),
        ("epsilon_insensitive", 0),
    ],
)
def test_blocks_reach_the_optimum_of_held_features(loss, n_classes, penalty):
    X, y = blobs(6000, n_classes) if n_classes else make_friedman1(6000, random_state=0)
    kind = LandmarkClassifier if n_classes else LandmarkRegressor
    model = kind(loss=loss, C=2, gamma=0.1, n_landmarks=200, penalty=penalty, cache_size=0.1)
    reached = objective(model.fit(X, y), X, y, GAUSSIAN)
    best = objective(clone(model).set_params(tol=1e-9, cache_size=100).fit(X, y), X, y, GAUSSIAN)
    assert best * (1 - 1e-8) <= reached <= best * (1 + 1e-4)
    assert model.certificate_.converged
    assert model.certificate_.objective == pytest.approx(reached, rel=1e-5)
    assert reached - model.certificate_.duality_gap <= best * (1 + 1e-5)


@pytest.mark.parametrize("n_features", [2, 20])
def test_many_landmarks_are_whitened_by_panels(n_features):
    X = np.random.default_rng(0).normal(size=(1700, n_features))
    one, two = (
        LandmarkFeatures(n_landmarks="all", gamma=0.1, n_jobs=n).fit_transform(X) for n in (1, 2)
    )
    assert_array_equal(one, two)
    assert_allclose(one @ one.T, GAUSSIAN(X), atol=1e-9)


@pytest.mark.parametrize("C", [1, 1e4])
def test_landmarks_that_are_all_but_dependent_do_no_harm(C):
    X, y = make_moons(8000, noise=0.3, random_state=0)
    model = LandmarkClassifier(C=C, gamma=0.1, n_landmarks=400).fit(X, y)
    values, vectors = np.linalg.eigh(GAUSSIAN(model.landmarks_))
    is_sound = values > 1e-11
    features = GAUSSIAN(X, model.landmarks_) @ (vectors[:, is_sound] / np.sqrt(values[is_sound]))
    best = LinearSVC(C=C, tol=1e-9).fit(features, y).certificate_.objective
    assert objective(model, X, y, GAUSSIAN) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize("n_rare", [0, 1])
def test_many_rows_start_from_a_sample_unless_a_class_is_rare(loss, n_rare):
    X, y = blobs(30_000)
    y[1 : 1 + n_rare] = 2
    model = LandmarkClassifier(loss=loss, n_landmarks=100, gamma=0.1).fit(X, y)
    features = LandmarkFeatures(n_landmarks=100, gamma=0.1).fit_transform(X)
    held = LinearSVC(loss=loss) if loss == "hinge" else widemargin.LogisticRegression()
    best = held.fit(features, y).certificate_.objective
    assert objective(model, X, y, GAUSSIAN) == pytest.approx(best, rel=1e-4)


def test_the_features_of_many_rows_are_never_held():
    X, y = blobs(100_000)
    LandmarkClassifier(n_landmarks=500).fit(X[:5000], y[:5000])
    tracemalloc.start()
    LandmarkClassifier(n_landmarks=500).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 500 * 8 / 4


@pytest.mark.parametrize("n_features", [8, 100])
def test_neither_threads_nor_storage_change_the_model(n_features):
    X, y = blobs(12_000, n_features=n_features)
    model = LandmarkClassifier(n_landmarks=150, cache_size=3)
    one, three = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 3))
    assert_array_equal(one.dual_coef_, three.dual_coef_)
    for other in [sp.csr_array(X), X.astype(np.float32)]:
        reached = model.fit(other, y).certificate_.objective
        assert reached == pytest.approx(one.certificate_.objective, rel=1e-4)


@pytest.mark.parametrize("penalty", ["kernel", "plain"])
def test_a_weight_is_a_number_of_copies(penalty):
    X, y = blobs(80, 3)
    weights = np.random.default_rng(0).integers(0, 4, 80)
    model = LandmarkClassifier(class_weight="balanced", penalty=penalty, standardize=True)
    copied = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    model.fit(X, y, sample_weight=weights)
    assert_allclose(model.decision_function(X), copied.decision_function(X), atol=1e-6)
    assert_array_equal(model.landmark_indices_, np.flatnonzero(weights))


def test_a_class_without_weight_is_never_predicted():
    X, y = blobs(150, 3)
    model = LandmarkClassifier(loss="logistic", class_weight={1: 0}).fit(X, y)
    without = LandmarkClassifier(loss="logistic").fit(X[y != 1], y[y != 1])
    assert_allclose(model.predict_proba(X)[:, [0, 2]], without.predict_proba(X), atol=1e-7)
    assert_array_equal(model.predict(X), without.predict(X))


def test_landmarks_are_distinct_training_rows():
    X, y = blobs(300)
    X, y = np.vstack([X, X]), np.tile(y, 2)
    model = LandmarkClassifier(n_landmarks=100).fit(X, y)
    assert_array_equal(X[model.landmark_indices_], model.landmarks_)
    assert len(np.unique(model.landmarks_, axis=0)) == 100
    other = LandmarkClassifier(n_landmarks=100, random_state=1).fit(X, y)
    assert set(other.landmark_indices_) != set(model.landmark_indices_)


def test_features_give_the_kernel_and_the_classifier():
    X, y = blobs()
    options = {"n_landmarks": 40, "gamma": 0.1}
    maker = LandmarkFeatures(**options).fit(X)
    at_landmarks = maker.transform(maker.landmarks_)
    assert_allclose(maker.transform(X) @ at_landmarks.T, GAUSSIAN(X, maker.landmarks_), atol=1e-9)
    plain = LandmarkFeatures(whiten=False, **options).fit_transform(X)
    assert_allclose(plain, GAUSSIAN(X, maker.landmarks_), atol=1e-12)
    piped = make_pipeline(maker, LinearSVC()).fit(X, y).decision_function(X)
    assert_allclose(piped, LandmarkClassifier(**options).fit(X, y).decision_function(X), atol=1e-7)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_given_kernel_equals_the_built_in_one(kind):
    X, y = blobs()
    wanted = outputs(kind(n_landmarks=50, gamma=0.1).fit(X, y), X)
    given = kind(n_landmarks=50, kernel="precomputed").fit(GAUSSIAN(X), y)
    assert_allclose(outputs(given, GAUSSIAN(X)), wanted, atol=1e-7)
    called = kind(n_landmarks=50, kernel=GAUSSIAN).fit(X.tolist(), y)
    assert_allclose(outputs(called, X), wanted, atol=1e-7)


def test_a_precomputed_kernel_is_split_by_cross_validation():
    X, y = blobs()
    given = cross_val_score(LandmarkClassifier(kernel="precomputed"), GAUSSIAN(X), y)
    assert_array_equal(given, cross_val_score(LandmarkClassifier(gamma=0.1), X, y))


@pytest.mark.parametrize("n_rows", [60, 5000])
def test_strings(n_rows):
    letters = np.random.default_rng(0).choice(list("acgt"), (n_rows, 20))
    texts = ["".join(row) for row in letters]
    y, kernel = np.array(["aca" in text for text in texts]), kernels.Spectrum(3)
    model = LandmarkClassifier(kernel=kernel, C=100, n_landmarks=250).fit(texts, y)
    assert model.score(texts, y) == 1
    assert model.certificate_.objective == pytest.approx(objective(model, texts, y, kernel), 1e-5)


def test_a_combined_kernel_on_named_columns_is_tuned():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    kernel = kernels.Gaussian(columns=list("abcd")) + kernels.Laplacian(columns=list("efgh"))
    model = LandmarkClassifier(kernel=kernel, landmarks=frame[:60])
    name = next(key for key in model.get_params() if key.endswith("__gamma"))
    search = GridSearchCV(model, {name: [0.1, 1e4]}, cv=3).fit(frame, y)
    assert search.best_params_ == {name: 0.1}


def test_an_indefinite_similarity_takes_the_plain_norm():
    X, y = blobs()
    model = LandmarkClassifier(kernel="sigmoid", gamma=0.5, coef0=-2, penalty="plain").fit(X, y)
    with pytest.warns(UserWarning, match="indefinite.*penalty='plain'"):
        warned = clone(model).set_params(penalty="kernel").fit(X, y)
    assert_array_equal(warned.dual_coef_, model.dual_coef_)


def test_standardize_equals_a_scaler():
    X, y = blobs()
    X = X * np.logspace(-3, 4, 8) + 1e4
    inside = LandmarkClassifier(standardize=True, n_landmarks=50).fit(X, y)
    outside = make_pipeline(StandardScaler(), LandmarkClassifier(n_landmarks=50)).fit(X, y)
    assert_allclose(inside.decision_function(X), outside.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_constant_data(kernel):
    model = LandmarkRegressor(kernel=kernel)
    assert_allclose(model.fit(blobs()[0], np.full(200, 7.0)).predict(np.eye(8)), 7)
    assert_allclose(model.fit(np.zeros((5, 8)), np.arange(5)).predict(np.eye(8)), 2)


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_saving_and_pickling(kind, form, tmp_path):
    X, y = blobs(n_classes=3)
    model = kind(n_landmarks=30, standardize=True).fit(form(X), y)
    widemargin.save(model, tmp_path / "model.wm")
    for copy in [widemargin.load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(model))]:
        assert_array_equal(outputs(copy, X), outputs(model, X))
        assert vars(copy).keys() == vars(model).keys()


def test_limits_warn_and_a_warm_start_goes_on():
    X, y = blobs(6000)
    model = LandmarkClassifier(C=100, n_landmarks=200, max_iter=2, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        early = model.fit(X, y).certificate_.objective
    assert model.set_params(max_iter=None).fit(X, y).history_[0] == pytest.approx(early, rel=1e-4)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        LandmarkClassifier(n_landmarks=200, max_time=1e-6).fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_landmarks": 0}, "'n_landmarks' parameter of LandmarkClassifier"),
        ({"loss": "epsilon_insensitive"}, "'loss' parameter"),
        ({"penalty": "l2"}, "'kernel', 'plain'"),
        ({"C": np.inf}, "'C' parameter"),
        ({"landmarks": 20}, "use n_landmarks"),
        ({"landmarks": np.ones((3, 5))}, "landmarks have 5 columns, but X has 8"),
        ({"landmarks": np.full((3, 8), np.nan)}, "NaN"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": "precomputed", "landmarks": np.ones((3, 8))}, "must be training rows"),
        ({"kernel": "chi2"}, "Negative values"),
        ({"kernel": "poly", "degree": 400, "gamma": 10}, "overflows"),
    ],
)
def test_bad_settings_are_named_and_leave_the_model_whole(options, message):
    X, y = blobs()
    model = LandmarkClassifier().fit(X, y)
    before = model.dual_coef_
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X, y)
    assert model.dual_coef_ is before


def test_too_many_landmarks_are_refused():
    with pytest.raises(ValueError, match="30,000 landmarks, and the limit is 20,000"):
        LandmarkRegressor(n_landmarks="all").fit(np.ones((30_000, 1)), np.ones(30_000))


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_margin_that_is_all_but_hard_is_reached_in_few_iterations(loss):
    X = np.random.default_rng(0).normal(size=(2600, 6))
    y = X[:, 0] * X[:, 1] > 0
    options = {"loss": loss, "C": 1e6}
    model = LandmarkClassifier(n_landmarks=300, gamma=0.1, random_state=0, **options).fit(X, y)
    assert model.certificate_.converged
    assert model.n_iter_ < 100
    features = LandmarkFeatures(landmarks=model.landmarks_, gamma=0.1).fit_transform(X)
    best = LinearSVC(tol=1e-9, **options).fit(features, y).certificate_.objective
    assert objective(model, X, y, GAUSSIAN) == pytest.approx(best, rel=2e-4)
