"""Every route through the solver ends at the optimum."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm as peer
from sklearn.datasets import load_svmlight_files
from sklearn.preprocessing import MinMaxScaler

from tests.svm_reference import blobs, dense, svc_violation_and_objective, svr_violation
from widemargin import SVC, SVR, NuSVC, svm


@given(
    n_rows=st.sampled_from([12, 90, 450, 1100]),
    n_features=st.sampled_from([1, 3, 20, 150]),
    n_classes=st.integers(2, 5),
    kernel=st.sampled_from(["rbf", "linear", "poly"]),
    C=st.sampled_from([0.01, 1, 50]),
    multiclass=st.sampled_from(["ovo", "ovr"]),
    form=st.sampled_from(["plain", "sparse", "repeated", "weighted"]),
    seed=st.integers(0, 99),
)
def test_svc_meets_the_conditions(n_rows, n_features, n_classes, kernel, C, multiclass, form, seed):
    X, y = blobs(n_rows, n_features, n_classes, 1 / np.sqrt(n_features), seed)
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.1, 3, n_rows) if form in ("weighted", "repeated") else None
    if form == "sparse":
        X = sp.csr_array(X * (X > 0.8))
    if form == "repeated":
        X = X[rng.integers(n_rows // 3, size=n_rows)]
    model = SVC(C=C, kernel=kernel, coef0=1, multiclass=multiclass).fit(X, y, weights)
    violation, objective = svc_violation_and_objective(model, X, y, weights)
    assert violation <= 1.05 * model.tol
    assert model.certificate_.converged
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-5)


@given(
    n_rows=st.sampled_from([10, 200, 900]),
    kernel=st.sampled_from(["rbf", "linear", "poly"]),
    C=st.sampled_from([0.1, 1, 100]),
    epsilon=st.sampled_from([0, 0.1, 1]),
    is_repeated=st.booleans(),
)
def test_svr_meets_the_conditions(n_rows, kernel, C, epsilon, is_repeated):
    X, _ = blobs(n_rows, 3)
    y = np.sin(X[:, 0]) + X[:, 1] + np.random.default_rng(1).normal(0, 0.3, n_rows)
    if is_repeated:
        X, y = X.round(), y.round()
    model = SVR(C=C, kernel=kernel, epsilon=epsilon).fit(X, y)
    assert svr_violation(model, X, y) <= 1.05 * model.tol


@pytest.mark.parametrize(("C", "tol"), [(100, 1e-3), (2000, 1e-3), (1e5, 1e-3), (1, 1e-9)])
def test_float32_rounding_never_shows_in_the_result(C, tol):
    X, y = blobs(2500, 3, spread=0.7)
    model = SVC(C=C, tol=tol).fit(X, y)
    violation, objective = svc_violation_and_objective(model, X, y)
    assert violation <= 1.05 * tol
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-5)


def test_the_duality_gap_bounds_the_distance_to_the_best():
    X, y = blobs(800)
    rough, best = (SVC(C=10, tol=tol).fit(X, y).certificate_ for tol in (0.5, 1e-8))
    assert 0 < rough.objective - best.objective <= rough.duality_gap


@pytest.mark.parametrize("n_rows", [80, 700])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_agrees_with_scikit_learn(name, kernel, n_rows):
    X, y = blobs(n_rows, 4, 3, spread=1.5)
    X += 3 * (name == "OneClassSVM")  # about the origin, a linear one has no direction
    ours, theirs = (getattr(m, name)(kernel=kernel, tol=1e-7).fit(X, y) for m in (svm, peer))
    method = "predict" if "SVR" in name else "decision_function"
    expected = getattr(theirs, method)(X[:50] + 0.1)
    scale = np.abs(expected).max()
    np.testing.assert_allclose(getattr(ours, method)(X[:50] + 0.1), expected, atol=1e-3 * scale)
    for attribute in ["intercept_", "n_support_", "class_weight_", "n_iter_"]:
        if hasattr(theirs, attribute):
            assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))
    if kernel == "rbf" and n_rows == 80:
        np.testing.assert_array_equal(ours.support_, theirs.support_)
        np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-3)


@pytest.mark.parametrize("name", ["NuSVC", "NuSVR", "OneClassSVM"])
def test_repeated_rows_agree_with_scikit_learn(name):
    X, y = blobs(900, 2)
    X = (X + 2 * y[:, None]).round()
    ours, theirs = (getattr(m, name)(nu=0.7, tol=1e-7).fit(X, y) for m in (svm, peer))
    method = "predict" if "SVR" in name else "decision_function"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-3)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("n_classes", [2, 4, 70])
def test_the_size_of_the_cache_does_not_change_the_model(n_classes, multiclass):
    X, y = blobs(700, 300, n_classes, spread=0.1)
    sizes = [0.01, 0.5, 2048, 4096, 1e6]
    models = [SVC(cache_size=size, multiclass=multiclass, tol=1e-8).fit(X, y) for size in sizes]
    for model in models[1:]:
        np.testing.assert_allclose(model.dual_coef_, models[0].dual_coef_, atol=1e-6)
    assert svc_violation_and_objective(models[1], X, y)[0] <= 1.05e-8


def test_shrinking_does_not_change_the_model():
    X, y = blobs(3000)
    first, second = (SVC(shrinking=flag, tol=1e-7).fit(X, y) for flag in (True, False))
    np.testing.assert_allclose(first.decision_function(X), second.decision_function(X), atol=1e-4)


def test_the_hard_margin_is_half_the_gap():
    X = np.array([[0.0, 0], [0, 1], [-2, 0], [3, 0], [3, 1], [5, 5]])
    model = SVC(C=np.inf, kernel="linear").fit(X, [0, 0, 0, 1, 1, 1])
    np.testing.assert_allclose(model.margin_, [1.5])
    np.testing.assert_allclose(dense(model.coef_), [[2 / 3, 0]], atol=1e-9)


@pytest.mark.parametrize("n_rows", [40, 3000])
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_the_hard_margin_names_classes_that_cannot_be_separated(kernel, n_rows):
    X, y = blobs(n_rows, 2, spread=0.3)
    with pytest.raises(ValueError, match="cannot be separated"):
        SVC(C=np.inf, kernel=kernel).fit(X, y)


def test_the_hard_margin_refuses_one_row_in_both_classes():
    X, y = blobs(500, spread=5)
    X[1] = X[0]
    with pytest.raises(ValueError, match="cannot be separated"):
        SVC(C=np.inf).fit(X, y)


def test_nu_bounds_the_errors_and_the_support_vectors():
    X, y = blobs(1000, spread=0.7)
    model = NuSVC(nu=0.6).fit(X, y)
    margins = (2 * y - 1) * model.decision_function(X)
    assert np.mean(margins < 1 - 1e-2) <= 0.6 <= len(model.support_) / len(y)


def _guide_data(name, data_folder):
    if name == "svmguide1":
        paths = [data_folder / "libsvm" / file for file in ("svmguide1", "svmguide1.t")]
        X, y, X_test, y_test = load_svmlight_files(paths)
        return X.toarray(), y, X_test.toarray(), y_test
    with np.load(data_folder / f"{name}.npz") as archive:
        X, y, n = archive["X"], archive["y"], int(archive["n_train"])
    return X[:n], y[:n], X[n:], y[n:]


@pytest.mark.filterwarnings("ignore:The column at index")
@pytest.mark.parametrize(
    ("name", "is_scaled", "parameters", "percent"),
    [
        ("svmguide1", False, {"gamma": "auto"}, 66.925),
        ("svmguide1", True, {"gamma": "auto"}, 96.15),
        ("svmguide1", True, {"C": 2, "gamma": 2}, 96.875),
        ("svmguide3", False, {"gamma": "auto"}, 2.439),
        ("svmguide3", True, {"gamma": "auto"}, 12.1951),
        ("svmguide3", True, {"C": 128, "gamma": 0.125}, 87.8049),
    ],
)
def test_accuracies_of_the_practical_guide(name, is_scaled, parameters, percent, data_folder):
    """Hsu, Chang and Lin, "A Practical Guide to Support Vector Classification"."""
    X, y, X_test, y_test = _guide_data(name, data_folder)
    if is_scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    accuracy = SVC(**parameters).fit(X, y).score(X_test, y_test)
    # One of svmguide1's 4,000 rows scores 0.0002, within LIBSVM's tolerance of the boundary.
    assert 100 * accuracy == pytest.approx(percent, abs=0.026)
