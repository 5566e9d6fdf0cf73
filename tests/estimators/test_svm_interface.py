"""The kernel estimators as scikit-learn's users expect them."""

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from sklearn import svm as peer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from tests.svm_reference import blobs, dense
from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

MACHINES = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
every_machine = pytest.mark.parametrize("machine", MACHINES)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_same_scores(first, second, X, atol=1e-6):
    np.testing.assert_allclose(scores(first, X), scores(second, X), atol=atol)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        *(machine() for machine in MACHINES),
        SVC(kernel="linear"),
        SVC(kernel="precomputed"),
        SVC(multiclass="ovr", standardize=True),
    ],
    ids=repr,
)
def test_passes_the_estimator_checks(estimator):
    for result in check_estimator(estimator, on_fail=None):
        if result["status"] == "failed":
            assert isinstance(estimator, NuSVC), result
            assert "nu is infeasible" in str(result["exception"])


@every_machine
def test_has_the_parameters_and_defaults_of_scikit_learn(machine):
    theirs, ours = getattr(peer, machine.__name__)().get_params(), machine().get_params()
    differing = {name for name, value in theirs.items() if ours[name] != value}
    assert differing - {"probability"} == {"cache_size"}


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
@every_machine
def test_a_weight_of_zero_leaves_the_row_out(machine, storage):
    X, y = blobs(60, 3)
    weighted = machine().fit(storage(X), y, sample_weight=np.arange(60) >= 20)
    assert_same_scores(weighted, machine().fit(X[20:], y[20:]), X)
    assert weighted.support_.min() >= 20
    np.testing.assert_array_equal(X[weighted.support_], dense(weighted.support_vectors_))


@pytest.mark.parametrize("n_rows", [80, 600])
@every_machine
def test_weights_are_repeats(machine, n_rows):
    X, y = blobs(n_rows, 4, 3)
    counts = np.random.default_rng(0).integers(0, 4, n_rows)
    settings = {"tol": 1e-9, "standardize": True}
    if machine in (SVC, NuSVC):
        settings["class_weight"] = "balanced"
    repeated = machine(**settings).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_scores(machine(**settings).fit(X, y, counts), repeated, X)


@pytest.mark.parametrize("seed", range(20))
def test_weights_are_repeats_when_every_multiplier_is_at_its_bound(seed):
    X, y = blobs(60, 4, 3, spread=0.3, seed=seed)
    counts = np.random.default_rng(seed).integers(0, 4, 60)
    weighted, repeated = (SVC(C=0.1, gamma=0.01, class_weight="balanced") for _ in range(2))
    repeated.fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(
        weighted.fit(X, y, counts).intercept_, repeated.intercept_, atol=1e-7
    )


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("by_class", [False, True])
def test_a_class_of_no_weight_is_kept_and_never_predicted(by_class, multiclass):
    X, numbers = blobs(90, 2, 3, spread=4)
    y = np.array(list("abc"))[numbers]
    settings = {"probability": True, "random_state": 0, "multiclass": multiclass}
    model = SVC(class_weight={"b": 0} if by_class else None, **settings)
    model.fit(X, y, None if by_class else y != "b")
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert not model.predict_proba(X)[:, 1].any()
    rest = y != "b"
    expected = SVC(**settings).fit(X[rest], y[rest]).predict(X[rest])
    np.testing.assert_array_equal(model.predict(X[rest]), expected)
    with pytest.raises(ValueError, match="same class"):
        SVC().fit(X, y, y == "a")


def test_nu_svc_heeds_class_weights():
    X, _ = blobs(200)
    y = (np.arange(200) >= 160).astype(int)
    X += 2.0 * y[:, None]
    by_class = NuSVC(nu=0.2, gamma=0.5, class_weight={1: 4}).fit(X, y)
    assert_same_scores(by_class, NuSVC(nu=0.2, gamma=0.5).fit(X, y, 1 + 3 * y), X)
    assert np.abs(scores(by_class, X) - scores(NuSVC(nu=0.2, gamma=0.5).fit(X, y), X)).max() > 0.01


def test_an_infeasible_nu_names_the_largest():
    X, y = blobs(100)[0], np.arange(100) < 10
    with pytest.raises(ValueError, match=r"at most 0\.2\b"):
        NuSVC(nu=0.5).fit(X, y)
    assert NuSVC(nu=0.2).fit(X, y).certificate_.converged


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_takes_memory_maps(kernel, tmp_path):
    X, y = blobs(600, 4, 3)
    weights = 1 + y / 2
    model = SVC(kernel=kernel, n_jobs=2).fit(X, y, weights)
    joblib.dump((X, y, weights, model), tmp_path / "all")
    *arrays, loaded = joblib.load(tmp_path / "all", mmap_mode="r")
    assert_same_scores(SVC(kernel=kernel, n_jobs=2).fit(*arrays), model, arrays[0], atol=0)
    assert_same_scores(loaded, model, X, atol=1e-12)


@pytest.mark.parametrize("n_rows", [400, 900])
@pytest.mark.parametrize("C", [1, 1e5])
def test_float32_far_from_the_origin(C, n_rows):
    X, y = blobs(n_rows, 5)
    X = (X + 1e4).astype(np.float32)
    assert_same_scores(SVC(C=C).fit(X, y), SVC(C=C).fit(X.astype(float), y), X, atol=1e-3)


@pytest.mark.parametrize("n_rows", [20, 900])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("machine", [SVC, SVR, NuSVR, OneClassSVM])
def test_constant_rows_give_finite_scores(machine, standardize, n_rows):
    X, y = np.full((n_rows, 3), 0.1), np.arange(n_rows) % 2
    assert np.isfinite(scores(machine(standardize=standardize).fit(X, y), X)).all()


def test_probabilities_decide_and_rise_with_the_score():
    X, _ = blobs(200)
    y = np.arange(200) < 10
    tiny = np.array([[-3.0], [-2], [-1], [1], [2], [3]]), np.arange(6) > 2
    for rows, labels in [(X + y[:, None], y), tiny]:
        model = SVC(probability=True, random_state=0).fit(rows, labels)
        probabilities = model.predict_proba(rows)
        np.testing.assert_array_equal(model.predict(rows), probabilities.argmax(axis=1))
        assert np.diff(probabilities[scores(model, rows).argsort(), 1]).min() >= -1e-12
        assert_same_scores(model, SVC().fit(rows, labels), rows)
    assert model.score(*tiny) == 1


def test_probabilities_are_calibrated():
    X, y = blobs(3000, 3, 3)
    model = SVC(probability=True, random_state=0).fit(X[:1500], y[:1500])
    confidence = model.predict_proba(X[1500:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X[1500:], y[1500:]), abs=0.03)


def test_many_classes_score_alike_together_and_singly():
    X, y = blobs(240, 20, 12)
    model = SVC(decision_function_shape="ovo").fit(X, y)
    singly = [model.decision_function(row[None])[0] for row in X[:20]]
    np.testing.assert_allclose(singly, model.decision_function(X[:20]), atol=1e-10)


def test_ties_are_broken_alike_together_and_singly():
    X, y = blobs(500, 2, 4, spread=0.5)
    model = SVC(break_ties=True).fit(X, y)
    together = scores(model, X)
    np.testing.assert_allclose([scores(model, row[None])[0] for row in X], together, atol=1e-6)
    np.testing.assert_array_equal(model.predict(X), together.argmax(axis=1))


def test_one_vs_all_fits_each_class_against_the_rest():
    X, y = blobs(150, 3, 4)
    assert_same_scores(SVC(multiclass="ovr").fit(X, y), OneVsRestClassifier(SVC()).fit(X, y), X)


def test_given_kernels_match_the_built_in_one():
    X, y = blobs(90, 4, 3)
    expected = cross_val_score(SVC(gamma=0.3), X, y)
    search = GridSearchCV(SVC(kernel="precomputed"), {"C": [1]})
    np.testing.assert_array_equal(cross_val_score(search, rbf_kernel(X, gamma=0.3), y), expected)
    function = SVC(kernel=lambda A, B: rbf_kernel(A, B, gamma=0.3))
    assert_same_scores(function.fit(X, y), SVC(gamma=0.3).fit(X, y), X)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_standardize_equals_a_scaler(storage, kernel):
    X, y = blobs(120)
    X = X * (X > 0) * [1, 1e3, 1e-3, 5]
    expected = scores(make_pipeline(StandardScaler(), SVC(kernel=kernel)).fit(X, y), X)
    model = SVC(kernel=kernel, standardize=True).fit(storage(X), y)
    np.testing.assert_allclose(scores(model, storage(X)), expected, atol=1e-6)


def test_warns_of_a_column_that_swamps_the_others():
    X, y = blobs(100)
    with pytest.warns(UserWarning, match="index 2.*standardize=True") as caught:
        OneClassSVM().fit(X * [1, 1, 1e3, 1], y)
    assert caught[0].filename == __file__


def test_frames_keep_their_column_names():
    X, y = blobs(40, 2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = SVC().fit(frame, pd.Series(y).map({0: "no", 1: "yes"}))
    assert set(model.predict(frame)) == {"no", "yes"}
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a"]])


def test_weights_are_routed():
    X, y = blobs(90)
    weights = 1 + 5 * y
    with sklearn.config_context(enable_metadata_routing=True):
        model = SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        search = GridSearchCV(model, {"C": [1]}).fit(X, y, sample_weight=weights)
    assert_same_scores(search, SVC().fit(X, y, weights), X)


@pytest.mark.parametrize(
    ("settings", "X", "y", "message"),
    [
        ({}, [[np.nan], [1]], [0, 1], "NaN"),
        ({}, [[np.inf], [1]], [0, 1], "infinity"),
        ({}, np.empty((0, 2)), [], "0 sample"),
        ({}, [[0], [1]], [1, 1], "1 class"),
        ({}, [[0], [1]], [0, 1, 1], "2 rows"),
        ({}, [0, 1], [0, 1], "2D"),
        ({}, [[0], [1]], [0.5, 1.2], "continuous"),
        ({"C": 0}, [[0], [1]], [0, 1], "'C'.*positive"),
        ({"C": np.nan}, [[0], [1]], [0, 1], "'C'.*positive"),
        ({"kernel": "gauss"}, [[0], [1]], [0, 1], "'kernel'.*'rbf'"),
        ({"kernel": "precomputed"}, [[0], [1]], [0, 1], "square"),
        ({"kernel": "poly", "gamma": 1}, [[1e200], [1]], [0, 1], "overflows"),
        ({"class_weight": {"x": 2}}, [[0], [1]], [0, 1], "classes are"),
    ],
)
def test_bad_input_is_named_and_leaves_the_earlier_model(settings, X, y, message):
    good = blobs(20)
    model = SVC().fit(*good)
    before = scores(model, good[0])
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(X, y)
    np.testing.assert_array_equal(scores(model, good[0]), before)
