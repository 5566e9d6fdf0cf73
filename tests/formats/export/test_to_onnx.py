import json
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import preprocessing
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

import widemargin as wm
from tests.classic_programs import done, made_rows, theirs, write_problem
from widemargin import kernels
from widemargin.formats.export import graph, onnx_kernels

onnxruntime = pytest.importorskip("onnxruntime")

pytestmark = pytest.mark.filterwarnings("ignore:.*not positive semi-definite")


def session_of(model):
    assert wm.export(model, "model.onnx") == [Path("model.onnx")]
    onnx.checker.check_model("model.onnx", full_check=True)
    return onnxruntime.InferenceSession("model.onnx")


def assert_alike(model, X, feed=None, tolerance=1e-7):
    """Every output is the estimator's, in shape too."""
    session = session_of(model)
    if feed is None:
        feed = {"X": X.astype(np.float32)}
        X = feed["X"].astype(np.float64)
    methods = {"prediction": "predict", "scores": "decision_function"}
    methods["probabilities"] = "predict_proba"
    wanted = {k: getattr(model, name)(X) for k, name in methods.items() if hasattr(model, name)}
    found = dict(zip([x.name for x in session.get_outputs()], session.run(None, feed), strict=True))
    assert next(iter(found)) == "prediction"
    assert set(found) >= set(wanted)
    for name, values in wanted.items():
        assert found[name].shape == values.shape
        if values.dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, atol=tolerance, rtol=tolerance)
        else:
            assert found[name].tolist() == values.tolist()
    return session


def rows(kind, seed=0):
    X, y = made_rows(kind, 200, seed)
    return np.abs(X * [1, 3, 0.5, 1, 2, 1] + [3, 9, 2, 0, 0, 0]), y


MIXED = kernels.Gaussian(columns=[0, 1]) * kernels.Polynomial(2) + 0.5 * kernels.Intersection()
MODELS = [
    *((wm.SVC(), kind) for kind in ("two", "four")),
    *((wm.SVC(probability=True), kind) for kind in ("two", "four")),
    (wm.SVC(probability=True, class_weight={0: 0}), "four"),
    (wm.SVC(probability=True, class_weight={0: 0}, multiclass="ovr"), "four"),
    (wm.SVC(decision_function_shape="ovo"), "four"),
    (wm.NuSVC(break_ties=True), "four"),
    (wm.SVC(multiclass="ovr"), "four"),
    (wm.SVR(), "values"),
    (wm.SVR(epsilon=100), "values"),
    (wm.OneClassSVM(nu=0.3), "two"),
    (wm.SVRCV(cv=2, Cs=[1], gammas=[0.1]), "values"),
    *((wm.LogisticRegression(), kind) for kind in ("signs", "four")),
    *((wm.LinearSVC(), kind) for kind in ("two", "four")),
    (wm.Lasso(0.05), "values"),
    *((wm.LandmarkClassifier(loss="logistic", n_landmarks=40), kind) for kind in ("two", "four")),
    (wm.LandmarkClassifier(loss="squared_hinge", kernel="laplacian", n_landmarks=40), "four"),
    (wm.LandmarkRegressor(standardize=True), "values"),
    (wm.AutoClassifier(model="svm", C=1, gamma=0.1), "four"),
    (wm.AutoRegressor(model="ridge", alpha=1, degree=3), "values"),
    (wm.AutoClassifier(kernel="chi2", C=1), "two"),
]


@pytest.mark.parametrize(("model", "kind"), MODELS, ids=str)
def test_the_runtime_gives_the_models_results(model, kind):
    assert_alike(model.fit(*rows(kind)), rows(kind, 1)[0])


PREDICTORS = [name for name in wm.__all__ if hasattr(getattr(wm, name), "predict")]


@pytest.mark.parametrize("name", [name for name in PREDICTORS if not name.startswith("Auto")])
def test_every_public_predictor_exports(name):
    model = getattr(wm, name)()
    X, y = made_rows("two" if is_classifier(model) else "values", 40)
    assert_alike(model.fit(X, np.column_stack([y, X[:, 0]]) if "MultiTask" in name else y), X + 0.1)


@pytest.mark.parametrize("storage", ["dense", "scaled", "sparse", "scaled sparse"])
@pytest.mark.parametrize(
    "kernel",
    [
        *("linear", "rbf", "poly", "sigmoid", "laplacian", "chi2", "intersection"),
        kernels.ChiSquare(additive=True),
        MIXED,
    ],
    ids=str,
)
def test_every_kernel_of_numbers(kernel, storage, monkeypatch):
    monkeypatch.setattr(onnx_kernels, "_SPARSE_SHARE", 1.0)
    X, y = rows("four")
    is_histogram = kernel in ("chi2", "intersection") or isinstance(kernel, kernels.ChiSquare)
    is_scaled = "scaled" in storage and not is_histogram
    model = wm.SVC(kernel=kernel, coef0=0.2, C=0.3, standardize=is_scaled)
    assert_alike(model.fit(sp.csr_matrix(X) if "sparse" in storage else X, y), rows("four", 1)[0])


@pytest.mark.parametrize(
    "scaler",
    [
        preprocessing.StandardScaler(with_std=False),
        preprocessing.MinMaxScaler((-2, 1), clip=True),
        preprocessing.RobustScaler(with_centering=False),
        *(preprocessing.Normalizer(norm) for norm in ("l1", "l2", "max")),
    ],
    ids=str,
)
def test_a_pipelines_scalers_go_along(scaler):
    model = make_pipeline(scaler, preprocessing.StandardScaler(), wm.SVR())
    assert_alike(model.fit(*made_rows("values")), made_rows("values", seed=1)[0])


@pytest.mark.parametrize("labels", [["é", "b"], [True, False], [1.0, 3.0], np.uint8([200, 3])])
def test_labels_keep_their_kind(labels):
    X, y = rows("two")
    session = assert_alike(wm.LinearSVC().fit(X, np.take(labels, y // 5)), X)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == sorted(labels)


def test_several_targets_or_labels_have_a_column_each():
    X, _ = rows("two")
    assert_alike(wm.Ridge().fit(X, X[:, :3] ** 2), X)
    assert_alike(wm.RidgeClassifier().fit(X, (X[:, :3] > [3, 9, 2]).astype(int)), X)


def test_a_precomputed_kernel_is_the_input():
    X, y = made_rows("four")
    assert_alike(wm.SVC(kernel="precomputed").fit(X @ X.T, y), X[:50] @ X.T)


def test_a_large_offset_costs_no_precision():
    X, y = made_rows("values")
    assert_alike(wm.SVR(gamma=0.3).fit(X + 1e6, y), X + 1e6)


def test_any_number_of_rows_gives_the_same_results():
    X, y = rows("four")
    session = session_of(wm.SVC(probability=True).fit(X, y))
    many = np.resize(X, (3001, 6)).astype(np.float32)
    wanted = session.run(None, {"X": many})
    for n_rows in (0, 1, 700, 2000):
        for found, whole in zip(session.run(None, {"X": many[:n_rows]}), wanted, strict=True):
            np.testing.assert_allclose(found, whole[:n_rows], atol=1e-10)


@pytest.mark.parametrize(
    ("train", "kind", "tolerance"),
    [
        ("svm-train -b 1", "two", 1e-6),
        ("svm-train -b 1 -t 1", "four", 5e-3),  # LIBSVM stops its coupling early
        ("svm-train -s 2", "two", 1e-7),
        ("svm-train -s 3", "values", 1e-7),
        ("train -s 0 -B 1", "four", 1e-7),
        ("train -s 4", "signs", 1e-7),
    ],
)
def test_a_model_of_libsvm_or_liblinear_converts(train, kind, tolerance):
    write_problem(kind)
    done(theirs(f"{train} train model"))
    assert_alike(wm.load("model"), made_rows(kind, seed=1)[0], tolerance=tolerance)


def table(seed):
    random = np.random.default_rng(seed)
    size = random.normal(50, 10, 300)
    frame = pd.DataFrame(
        {
            "id": np.arange(300),
            "size": np.where(random.random(300) < 0.1, np.nan, size),
            "noise": random.normal(size=300),
            "when": pd.to_datetime(random.integers(-(10**8), 10**9, 300), unit="s"),
            "colour": random.choice(["Red", "blue", "dark green", None], 300),
            "floor": random.choice(["1", "2", "top"], 300),
        }
    )
    frame.loc[:3, "when"], frame.loc[7, "floor"] = pd.NaT, f"rare {seed}"
    return frame, size + 8 * (frame["colour"] == "Red") + 5 * frame["when"].dt.day_of_week.isin(
        [5, 6]
    )


def feed_of(session, frame):
    """Give each input its column, as the manual says."""
    feed = {}
    for wanted in session.get_inputs():
        column = frame[wanted.name]
        if column.dtype.kind == "M":
            column = (column - pd.Timestamp(0)).dt.total_seconds()
        elif wanted.type == "tensor(string)":
            column = column.fillna("")
        feed[wanted.name] = column.to_numpy()[:, None]
    return feed


@pytest.mark.parametrize(
    "model",
    [wm.AutoRegressor(model="ridge", degree=2), wm.AutoClassifier(model="svm", C=1, gamma=0.05)],
)
def test_a_table_model_takes_its_raw_columns(model):
    (frame, y), new = table(0), table(1)[0]
    frame.loc[30, "noise"], new.loc[30:31, "noise"] = 1e9, [50, -50]
    model.fit(frame, np.where(y > 52, "yes", "no") if hasattr(model, "predict_proba") else y)
    new.loc[10:15, "colour"] = ["RED", " blue", "Dark Green", "purple", "NA", "?"]
    new.loc[10:11, "floor"], new.loc[20, "noise"] = ["1.0", "Top."], np.nan
    feed = feed_of(session_of(model), new)
    assert list(feed) == ["size", "noise", "when", "colour", "floor"]
    assert_alike(model, new, feed)


def test_a_column_may_have_the_name_of_an_output():
    frame, y = table(0)
    frame = frame.rename(columns={"noise": "prediction"})
    model = wm.AutoRegressor(model="ridge").fit(frame, y)
    session = session_of(model)
    np.testing.assert_allclose(session.run(None, feed_of(session, frame))[0], model.predict(frame))


def test_a_table_of_categories_alone():
    frame, y = table(0)
    frame = frame[["colour"]]
    model = wm.AutoRegressor(model="ridge").fit(frame, y)
    assert_alike(model, frame, feed_of(session_of(model), frame))


def test_what_onnx_cannot_express_is_refused(monkeypatch):
    X, y = rows("two")
    texts = [f"{'good' if label == 2 else 'bad'} day number {i % 70}" for i, label in enumerate(y)]
    cases = [
        (wm.SVC(kernel=kernels.Spectrum(2)), texts, "not Spectrum"),
        (wm.SVC(kernel=lambda a, b: a @ b.T), X, "kernel='precomputed'"),
        (wm.AutoClassifier(model="logistic", C=1), pd.DataFrame({"note": texts}), "--drop 'note'"),
        (make_pipeline(preprocessing.PowerTransformer(), wm.SVC()), X, "PowerTransformer"),
        (wm.SVC(), X, "limit of 2 GB"),
        (wm.SVC(kernel="intersection"), abs(X), "no ONNX form"),
    ]
    monkeypatch.setattr(onnx_kernels, "_TERMS", {})  # as for a new kernel's term
    monkeypatch.setattr(graph, "_MOST_BYTES", 2000)
    for model, data, reason in cases:
        with pytest.raises(ValueError, match=reason):
            wm.export(model.fit(data, y), "model.onnx")
        assert not Path("model.onnx").exists()
