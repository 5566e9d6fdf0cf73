"""Fits on Dask collections and memory maps reach the optimum of the same rows in memory."""

import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

import widemargin as wm
from widemargin.shards import arrays, dask_arrays

N_ROWS = 6000
# Uneven, with empty ones; as the rows are sorted by their target, most have one class.
CHUNKS = (0, 700, 1, 2299, 0, 3000)
MODELS = [
    wm.LogisticRegression(),
    wm.LogisticRegression(C=0.01, l1_ratio=1, class_weight="balanced"),
    wm.LogisticRegression(multi_class="ovr", standardize=True, intercept_scaling=1),
    wm.LinearSVC(),
    wm.LinearSVC(loss="hinge", C=0.1),
    wm.LinearSVR(epsilon=0.2),
    wm.Ridge(alpha=30, standardize=True),
    wm.RidgeClassifier(),
    wm.LinearRegression(fit_intercept=False),
    wm.Lasso(alpha=0.1),
    wm.ElasticNet(alpha=0.05, positive=True),
    wm.LandmarkClassifier(n_landmarks=60),
    wm.LandmarkClassifier(n_landmarks=200, loss="logistic", standardize=True),
    wm.LandmarkRegressor(n_landmarks=40, loss="epsilon_insensitive", penalty="plain"),
]


@pytest.fixture(autouse=True)
def _chunks_on_one_thread(monkeypatch):
    monkeypatch.setattr(dask_arrays, "MOST_WHOLE_BYTES", -1)
    with dask.config.set(scheduler="synchronous"):
        yield


def problem(model, n_classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 12)) * (rng.random((N_ROWS, 12)) < 0.6)
    X[:, 3], X[:, 4] = 0.1, X[:, 4] + 5
    y = X @ rng.normal(size=12) + rng.normal(size=N_ROWS)
    X, y = X[y.argsort()], np.sort(y)
    classes = np.array(["a", "b", "c"])[np.arange(N_ROWS) * n_classes // N_ROWS]
    return X, classes if is_classifier(model) else y + 50


def chunked(array, chunks=CHUNKS):
    return da.from_array(array, (chunks, *array.shape[1:]))


def assert_same_optimum(model, whole, X):
    assert model.certificate_.converged
    assert model.certificate_.objective == pytest.approx(whole.certificate_.objective, rel=1e-4)
    name = "decision_function" if is_classifier(model) else "predict"
    ours, theirs = getattr(model, name)(X), getattr(whole, name)(X)
    assert_allclose(ours, theirs, atol=0.05 * theirs.std())
    assert vars(model).keys() == vars(whole).keys()


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_awkward_chunks(model):
    X, y = problem(model)
    assert_same_optimum(clone(model).fit(chunked(X), chunked(y)), clone(model).fit(X, y), X)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_sparse_chunks_with_weights_and_three_classes(model):
    X, y = problem(model, n_classes=3)
    weights = np.random.default_rng(1).integers(0, 3, N_ROWS) * (np.arange(N_ROWS) >= 700)
    lazy = chunked(X).map_blocks(sp.csr_matrix, meta=sp.csr_matrix((0, 0)))
    fitted = clone(model).fit(lazy, y, sample_weight=chunked(weights, 1000))
    assert_same_optimum(fitted, clone(model).fit(X, y, sample_weight=weights), X)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_memory_maps_are_streamed(model, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "LARGE_BYTES", 0)
    monkeypatch.setattr(arrays, "_PIECE_BYTES", 2**17)
    X, y = problem(model)
    np.save(tmp_path / "X.npy", np.asfortranarray(X))
    fitted = clone(model).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y)
    assert_same_optimum(fitted, clone(model).fit(X, y), X)


def test_a_memory_map_is_not_copied(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.int8, (1_000_000, 50))
    X[:] = np.random.default_rng(0).integers(0, 9, X.shape, np.int8)
    y = X[:, 0] + 2.0 * X[:, 1]
    tracemalloc.start()
    model = wm.Ridge(n_jobs=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(model.coef_[:3], [1, 2, 0], atol=1e-5)
    assert peak < 8 * X.size / 3


@pytest.mark.parametrize("model", [MODELS[0], MODELS[9], MODELS[11]], ids=repr)
@pytest.mark.parametrize("form_of_y", ["column", "repartitioned", "array", "list"])
def test_data_frames(model, form_of_y):
    X, y = problem(model)
    frame = pd.DataFrame(X, columns=list("abcdefghijkl")).assign(y=y, l=X[:, -1] > 0)
    lazy = dd.from_pandas(frame, npartitions=5)
    lazy, frame = lazy.map_partitions(lambda part: part[part.index >= 1500]), frame[1500:]
    target = {
        "column": lazy["y"],
        "repartitioned": lazy["y"].repartition(npartitions=2),
        "array": chunked(y[1500:], 999),
        "list": y[1500:].tolist(),
    }
    fitted = clone(model).fit(lazy.drop(columns="y"), target[form_of_y])
    features = frame.drop(columns="y")
    assert_same_optimum(fitted, clone(model).fit(features, frame["y"]), features)
    assert_array_equal(fitted.feature_names_in_, features.columns)


def test_landmarks_do_not_depend_on_the_chunks():
    X, _ = problem(wm.Ridge())
    whole = wm.LandmarkFeatures(n_landmarks=30).fit(X)
    model = wm.LandmarkFeatures(n_landmarks=30).fit(da.from_array(X, (777, 5)))
    assert_array_equal(model.landmark_indices_, whole.landmark_indices_)
    assert_allclose(model.transform(X), whole.transform(X), atol=1e-9)


def test_many_rows_for_a_landmark():
    X, y = (np.concatenate([x] * 5) for x in problem(wm.LinearSVC()))
    model = wm.LandmarkClassifier(n_landmarks=100, loss="hinge")
    assert_same_optimum(clone(model).fit(chunked(X, 9000), y), model.fit(X, y), X)


def test_several_targets_and_a_class_without_weight():
    X, y = problem(wm.Ridge())
    Y = np.column_stack([y, X[:, 0]])
    assert_allclose(
        wm.Ridge().fit(chunked(X), chunked(Y)).coef_, wm.Ridge().fit(X, Y).coef_, atol=1e-8
    )
    model = wm.LogisticRegression(class_weight={"b": 0}, standardize=True, C=0.01)
    X, y = problem(model, n_classes=3)
    assert_allclose(
        clone(model).fit(chunked(X), y).predict_proba(X),
        model.fit(X, y).predict_proba(X),
        atol=1e-2,
    )


@pytest.mark.parametrize("path", [wm.lasso_path, wm.enet_path, wm.logistic_path, wm.lars_path])
def test_paths(path):
    is_logistic = path is wm.logistic_path
    X, y = problem(wm.LinearSVC() if is_logistic else wm.Ridge())
    options = {"Cs": 5, "tol": 1e-10} if is_logistic else {"fit_intercept": True}
    pairs = zip(path(chunked(X), chunked(y), **options), path(X, y, **options), strict=True)
    for ours, theirs in pairs:
        assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def test_named_solvers():
    X, y = problem(wm.Ridge())
    best = wm.Ridge().fit(X, y).certificate_.objective
    for solver in ["gd", "proximal", "newton", "cholesky"]:
        reached = wm.Ridge(solver=solver).fit(chunked(X), y).certificate_.objective
        assert reached == pytest.approx(best, rel=1e-4)
    with pytest.raises(ValueError, match="whole columns"):
        wm.Ridge(solver="cd").fit(chunked(X), y)


def test_a_shuffled_frame_keeps_each_row_with_its_target():
    X, y = problem(wm.Ridge())
    frame = pd.DataFrame(X).rename(columns=str).assign(y=y, key=np.arange(N_ROWS) % 7)
    lazy = dd.from_pandas(frame, npartitions=3).shuffle("key", ignore_index=True)
    fitted = wm.Ridge().fit(lazy.drop(columns=["y", "key"]), lazy["y"])
    assert_allclose(fitted.coef_, wm.Ridge().fit(X, y).coef_, atol=1e-8)


def test_wide_sparse_chunks():
    X = sp.random(3000, 20_000, 0.002, "csr", random_state=0)
    y = X @ np.random.default_rng(0).normal(size=20_000) > 0
    parts = [dask.delayed(X[first : first + 1000]) for first in range(0, 3000, 1000)]
    lazy = da.concatenate([da.from_delayed(part, (1000, 20_000), meta=X[:0]) for part in parts])
    for model in [wm.LogisticRegression(), wm.LinearSVC(penalty="l1", C=0.3)]:
        reached = clone(model).fit(lazy, y).certificate_.objective
        assert reached == pytest.approx(model.fit(X, y).certificate_.objective, rel=1e-4)


def test_warnings_are_those_of_a_fit_in_memory():
    X = np.array([[-2.0], [-1], [1], [2]])
    with pytest.warns(ConvergenceWarning, match="separable"):
        wm.LogisticRegression(C=np.inf).fit(chunked(X, 2), [0, 0, 1, 1])
    model = wm.LogisticRegression(max_iter=1, warm_start=True)
    X, y = problem(model)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        early = model.fit(chunked(X), y).certificate_.objective
    assert model.set_params(max_iter=None).fit(chunked(X), y).history_[0] == pytest.approx(early)


def spoilt(array, value):
    array = array.astype(float)
    array[800] = value
    return chunked(array)


ONES, LABELS = np.ones((N_ROWS, 2)), np.arange(N_ROWS) % 2
FRAME = dd.from_pandas(pd.DataFrame({"a": LABELS, "b": "text"}), npartitions=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((spoilt(ONES, np.nan), LABELS), "X contains NaN or infinity, in chunk 3"),
        ((spoilt(ONES, np.inf), LABELS, spoilt(LABELS, 0)), "X contains NaN"),
        ((chunked(ONES), spoilt(LABELS, np.nan)), "y contains NaN"),
        ((chunked(ONES), LABELS, spoilt(LABELS, np.nan)), "sample_weight contains NaN"),
        ((chunked(ONES), LABELS, 0 * LABELS), "weights are zero"),
        ((chunked(ONES), LABELS[1:]), "6000 rows, but y has 5999"),
        ((chunked(ONES), 0 * LABELS), "only one class"),
        ((chunked(ONES), LABELS + 0.5), "continuous"),
        ((chunked(ONES), ONES), "1d array"),
        ((chunked(ONES), None), "y is None"),
        ((chunked(ONES)[:0], LABELS[:0]), "no rows"),
        ((chunked(LABELS), LABELS), "must be a table"),
        ((FRAME, FRAME["a"]), "X must hold numbers"),
        ((FRAME[["a"]], FRAME["a"][FRAME["a"] > 0]), "do not hold the same rows"),
        ((FRAME[["a"]], FRAME["a"].map_partitions(lambda x: x[::-1])), "another order"),
    ],
)
def test_bad_input_is_named(arguments, message):
    model = wm.LogisticRegression()
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert not hasattr(model, "n_features_in_")


def test_a_kernel_svm_takes_few_rows_and_points_to_landmarks_for_many():
    X, y = (array[::20] for array in problem(wm.SVC()))
    assert_array_equal(
        wm.SVC().fit(chunked(X, 70), chunked(y, 70)).dual_coef_, wm.SVC().fit(X, y).dual_coef_
    )
    huge = da.ones((10**9, 100), chunks=(10**7, 100))
    for model in [wm.SVC(), wm.SVR(), wm.OneClassSVM(), wm.SVCCV()]:
        with pytest.raises(ValueError, match=r"1,000,000,000 rows.*too large.*LandmarkClassifier"):
            model.fit(huge, huge[:, 0])
    for model in [wm.LassoCV(), wm.AutoRegressor()]:
        with pytest.raises(ValueError, match=r"too large.*Tune on a sample"):
            model.fit(huge, huge[:, 0])


@pytest.mark.parametrize("model", [MODELS[0], MODELS[6], MODELS[11], wm.SVC(), wm.LassoCV()])
def test_a_small_array_is_computed_once_and_fitted_in_memory(model, monkeypatch):
    monkeypatch.undo()
    X, y = (each[::10] for each in problem(model)[:2])
    weights, computed = 1 + np.arange(len(y)) % 3, []

    def counted(chunk):
        computed.append(len(chunk))
        return chunk

    lazy = da.from_array(X, (100, -1)).map_blocks(counted, meta=X[:0])
    fitted = clone(model).fit(lazy, da.from_array(y, 70), da.from_array(weights))
    assert sum(computed) == len(X)
    assert_array_equal(fitted.predict(X), clone(model).fit(X, y, weights).predict(X))
