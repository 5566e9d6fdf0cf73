"""Awkward input and weights, in every estimator that they can reach."""

import pickle

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score

import widemargin as wm
from tests.linear_reference import made_data

KINDS = [
    kind
    for kind in map(wm.__getattr__, wm.__all__)
    if isinstance(kind, type) and issubclass(kind, BaseEstimator)
]


def made(kind, **parameters):
    """Return an estimator whose penalty leaves some features in use, and whose search is short."""
    model = kind()
    short = {"alpha": 0.05, "Cs": [1.0], "gammas": [0.2], "gamma": 0.2, "alphas": [0.03]}
    short |= {"probability": True, "random_state": 0, "nu": 0.6}
    if "Auto" in kind.__name__:
        short |= {"model": "svm", "C": 1.0, "alpha": None}
    known = model.get_params()
    return model.set_params(**{k: v for k, v in (short | parameters).items() if k in known})


def every(is_wanted=lambda model: True):
    return pytest.mark.parametrize("kind", [kind for kind in KINDS if is_wanted(kind())])


def takes(parameter):
    return lambda model: parameter in model.get_params()


def data_for(kind, n_rows=60):
    X, y = made_data(n_rows, 5)
    return X, y.argsort().argsort() * 3 // n_rows if is_classifier(kind()) else y


def outputs(model, X):
    methods = "decision_function", "predict_proba", "predict", "transform"
    return next(getattr(model, name) for name in methods if hasattr(model, name))(X)


def awkward_copies(X):
    wide_csr, wide_csc, tidy = sp.csr_array(X), sp.csc_matrix(X), sp.csr_array(X)
    for matrix in (wide_csr, wide_csc):
        matrix.indices = matrix.indices.astype(np.int64)
        matrix.indptr = matrix.indptr.astype(np.int64)
    backwards = np.lexsort((-tidy.indices, tidy.tocoo().row)).repeat(2)
    halves = sp.csr_array((tidy.data[backwards] / 2, tidy.indices[backwards], 2 * tidy.indptr))
    return wide_csr, wide_csc, halves


@every()
def test_wide_unsorted_and_repeated_indices_give_the_same_fit_and_are_not_altered(kind):
    X, y = data_for(kind)
    expected = outputs(made(kind).fit(sp.csr_array(X), y), sp.csr_array(X))
    if "Auto" not in kind.__name__:  # which does not centre sparse columns
        assert_allclose(outputs(made(kind).fit(X.tolist(), y), X), expected, atol=1e-6)
    for given in awkward_copies(X):
        before = pickle.dumps([given.data, given.indices, given.indptr])
        assert_allclose(outputs(made(kind).fit(given, y), given), expected, atol=1e-6)
        assert pickle.dumps([given.data, given.indices, given.indptr]) == before


@every()
def test_memory_maps_serve_as_data_and_as_a_model(kind, tmp_path):
    X, y = data_for(kind)
    given = X, y, 1 + np.arange(60) % 3 / 2
    before = pickle.dumps(given)
    model = made(kind, n_jobs=2).fit(*given)
    assert pickle.dumps(given) == before
    joblib.dump((*given, model), tmp_path / "all")
    *arrays, loaded = joblib.load(tmp_path / "all", mmap_mode="r")
    for other in (loaded, made(kind, n_jobs=2).fit(*arrays)):
        assert_allclose(outputs(other, arrays[0]), outputs(model, X), atol=1e-9)


@every()
def test_float32_far_from_zero_equals_float64(kind):
    X, y = data_for(kind, 420)
    X = (X + 1e4).astype(np.float32)
    single, double = (outputs(made(kind).fit(rows, y), rows) for rows in (X, X.astype(float)))
    assert_allclose(single, double, atol=1e-3)


@every(is_regressor)
def test_a_constant_target_is_predicted_and_saved(kind, tmp_path):
    X, _ = made_data(30, 4)
    wm.save(kind().fit(X, np.full(30, 7.0)), tmp_path / "model")
    assert_allclose(wm.load(tmp_path / "model").predict(X), 7, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:No margin is left")
@pytest.mark.parametrize("standardize", [False, True])
@every(lambda model: "Auto" not in repr(model))
def test_constant_columns_change_nothing_and_alone_give_finite_results(kind, standardize):
    X, y = data_for(kind)
    model, wider = made(kind, standardize=standardize), np.c_[X, np.zeros(60), np.full(60, 0.1)]
    expected = outputs(model.fit(X, y), X)
    assert_allclose(outputs(model.fit(wider, y), wider), expected, atol=1e-6)
    model = made(kind, standardize=standardize, gamma="scale").fit(wider[:, 5:], y)
    assert np.isfinite(outputs(model, X[:, :2])).all()


@pytest.mark.parametrize("by", ["sample_weight", "class_weight"])
@every(is_classifier)
def test_a_class_of_no_weight_is_kept_and_never_predicted(kind, by):
    X, numbers = data_for(kind)
    y = np.array(list("abc"))[numbers]
    model = made(kind, class_weight={"b": 0} if by == "class_weight" else None)
    model.fit(X, y, y != "b" if by == "sample_weight" else None)
    assert model.classes_.tolist() == ["a", "b", "c"]
    rest = y != "b"
    differing = model.predict(X[rest]) != made(kind).fit(X[rest], y[rest]).predict(X[rest])
    assert differing.sum() <= (kind is wm.AutoClassifier)  # which calibrates on other folds
    assert "b" not in model.predict(X)
    if hasattr(model, "predict_proba"):
        assert not model.predict_proba(X)[:, 1].any()
    with pytest.raises(ValueError, match="class"):
        made(kind).fit(X, y, y == "c")


@every(lambda model: is_classifier(model) and "Auto" not in repr(model))
def test_balanced_classes_count_weights_as_repeats(kind):
    X, y = data_for(kind, 80)
    counts = np.random.default_rng(0).integers(0, 4, 80)
    model = made(kind, class_weight="balanced")
    repeated = outputs(model.fit(X.repeat(counts, axis=0), y.repeat(counts)), X)
    assert_allclose(outputs(model.fit(X, y, counts), X), repeated, atol=1e-6)


@every(is_classifier)
def test_class_weight_may_name_by_number_the_labels_that_were_read_as_text(kind):
    X, y = data_for(kind)
    model = made(kind, class_weight={0: 1, 1: 1.2})
    assert_array_equal(outputs(model.fit(X, y.astype(str)), X), outputs(model.fit(X, y), X))


@every(is_classifier)
def test_the_prediction_is_the_most_probable_class_together_and_singly(kind):
    X, y = data_for(kind)
    model = made(kind, loss="logistic") if kind is wm.LandmarkClassifier else made(kind)
    scores = getattr(model.fit(X, y), "predict_proba", None) or model.decision_function
    assert_array_equal(model.predict(X), scores(X).argmax(axis=1))
    assert_allclose([scores(row[None])[0] for row in X[:9]], scores(X)[:9], atol=1e-9)


@every(lambda model: is_classifier(model) and takes("cv")(model))
def test_a_class_of_one_row_keeps_its_column_in_a_search(kind):
    X, _ = made_data(81, 5)
    y = np.repeat([0, 1, 2], [40, 40, 1])
    with pytest.warns(UserWarning, match="least populated|one row|1 row"):
        model = made(kind).fit(X + y[:, None], y)
    assert outputs(model, X).shape == (81, 3)
    assert np.isfinite(outputs(model, X)).all()


@every(lambda model: takes("shrinking")(model) and hasattr(model, "score"))
def test_a_precomputed_matrix_is_split_by_rows_and_columns(kind):
    X, y = data_for(kind, 90)
    given = made(kind, kernel="precomputed", gammas=None)
    expected = cross_val_score(made(kind), X, y, cv=3)
    assert_allclose(cross_val_score(given, rbf_kernel(X, gamma=0.2), y, cv=3), expected, atol=1e-6)


@every(lambda model: is_regressor(model) and "Auto" not in repr(model))
def test_the_intercept_takes_up_a_shift_of_the_target(kind):
    X, y = data_for(kind, 51)
    low, high = (made(kind, C=1e-3).fit(X, values).predict(X) for values in (y, y + 1000))
    assert_allclose(high - low, 1000, atol=1e-6)


@every(lambda model: takes("lower_bounds")(model) and takes("penalty_factor")(model))
def test_a_column_may_be_left_out_and_another_held_within_bounds(kind):
    X, y = data_for(kind)
    settings = {
        "penalty_factor": [0, 1, 1, 1, np.inf],
        "lower_bounds": [-9, -9, 7, -9, -9],
        "cv": 3,
    }
    coef = np.atleast_2d(made(kind, **settings).fit(X, y).coef_)
    settings |= {"penalty_factor": [0, 1, 1, 1], "lower_bounds": [-9, -9, 7, -9]}
    narrow = np.atleast_2d(made(kind, **settings).fit(X[:, :4], y).coef_)
    assert_allclose(coef, np.c_[narrow, np.zeros(len(coef))], atol=1e-5)
    assert coef[:, 2].min() >= 7
