import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import widemargin as wm
from tests.classic_programs import done, made_rows, ours, theirs, write_problem, write_rows
from widemargin import kernels

pytestmark = pytest.mark.filterwarnings("ignore:.*not positive semi-definite")

PREDICTORS = {"libsvm": "svm-predict", "liblinear": "predict"}


def rows(kind, seed=0):
    X, y = made_rows(kind, seed=seed)
    return X * [1, 3, 0.5, 1, 2, 1] + [0, 2, 0, 0, -1, 0], y


def predicted(files, to, X, flags="", run=theirs):
    """Run the rows through the range file, if there is one, and the original's predictor."""
    write_rows("test", X, np.zeros(len(X)))
    for ranges in files[1:]:
        Path("test").write_text(done(run(f"svm-scale -r {ranges} test")))
    done(run(f"{PREDICTORS[to]} {flags} test {files[0]} out"))
    if not flags:
        return np.loadtxt("out")
    order = np.array(Path("out").read_text().split("\n")[0].split()[1:], int).argsort()
    table = np.loadtxt("out", skiprows=1)
    return table[:, 0], table[:, 1:][:, order]


def scaled(scaler, model):
    return make_pipeline(scaler, model)


KERNEL_MODELS = [
    *((wm.SVC(kernel=k, coef0=0.1), "four") for k in ("rbf", "poly", "sigmoid", "linear")),
    (wm.SVC(), "signs"),
    (wm.NuSVC(kernel="poly", degree=2, coef0=1, standardize=True), "two"),
    (wm.SVC(standardize=True, kernel="linear"), "four"),
    (wm.SVC(standardize=True, multiclass="ovr"), "four"),
    (wm.SVC(class_weight={30: 0}), "four"),
    (wm.SVR(standardize=True), "values"),
    (wm.SVR(epsilon=100), "values"),
    (wm.NuSVR(), "values"),
    (wm.LandmarkClassifier(loss="logistic", n_landmarks=40), "two"),
    (wm.LandmarkClassifier(loss="squared_hinge", n_landmarks=40, standardize=True), "four"),
    (wm.LandmarkRegressor(n_landmarks=40), "values"),
    (wm.OneClassSVM(nu=0.3), "two"),
    (wm.SVCCV(cv=2, Cs=[1], gammas=[0.1]), "two"),
    (scaled(preprocessing.MinMaxScaler((-1, 2)), wm.SVC(kernel="poly", standardize=True)), "two"),
    (scaled(preprocessing.StandardScaler(with_mean=False), wm.SVR(kernel="poly")), "values"),
]
LINEAR_MODELS = [
    (wm.LinearSVC(), "signs"),
    (wm.LinearSVC(fit_intercept=False), "four"),
    (wm.RidgeClassifier(), "four"),
    (wm.LogisticRegression(), "two"),
    (wm.SVC(kernel="linear", standardize=True), "two"),
    (wm.SVC(kernel=kernels.Linear(columns=[0, 2]), multiclass="ovr"), "four"),
    (wm.Lasso(0.05), "values"),
    (scaled(preprocessing.RobustScaler(), wm.LinearSVR()), "values"),
    (scaled(preprocessing.StandardScaler(), wm.LinearSVC()), "four"),
    (scaled(preprocessing.MaxAbsScaler(), wm.Ridge()), "values"),
]
CASES = [
    *(("libsvm", *case) for case in KERNEL_MODELS + LINEAR_MODELS),
    *(("liblinear", *case) for case in LINEAR_MODELS),
]


@pytest.mark.parametrize(("to", "model", "kind"), CASES, ids=str)
def test_the_original_predicts_as_the_model_does(to, model, kind):
    new = rows(kind, 1)[0]
    files = wm.export(model.fit(*rows(kind)), "model", to=to)
    tolerance = 1e-4 if len(files) > 1 else 1e-10  # svm-scale writes six digits
    np.testing.assert_allclose(predicted(files, to, new), model.predict(new), atol=tolerance)
    if len(files) == 1:
        np.testing.assert_allclose(wm.load("model").predict(new), model.predict(new), atol=1e-10)


@pytest.mark.parametrize(
    ("to", "model"),
    [
        ("libsvm", wm.SVC(probability=True, class_weight={2: 4})),
        ("libsvm", wm.LogisticRegression()),
        ("liblinear", wm.LogisticRegression()),
        ("liblinear", wm.SVC(kernel="linear", probability=True, class_weight={2: 4})),
    ],
)
def test_two_classes_keep_their_probabilities_and_labels(to, model):
    new, files = rows("two", 1)[0], wm.export(model.fit(*rows("two")), "model", to=to)
    labels, chances = predicted(files, to, new, "-b 1")
    assert labels.tolist() == predicted(files, to, new).tolist() == model.predict(new).tolist()
    np.testing.assert_allclose(chances, model.predict_proba(new), atol=1e-5)


def test_coupled_probabilities_need_the_flag():
    model, new = wm.SVC(probability=True).fit(*rows("four")), rows("four", 1)[0]
    with pytest.warns(UserWarning, match="only with -b 1"):
        files = wm.export(model, "model", to="libsvm")
    labels, chances = predicted(files, "libsvm", new, "-b 1")
    np.testing.assert_allclose(chances, model.predict_proba(new), atol=5e-3)
    assert np.mean(labels == model.predict(new)) > 0.98


@pytest.mark.parametrize(
    ("to", "model"),
    [
        ("libsvm", wm.LogisticRegression()),
        ("liblinear", wm.LogisticRegression()),
        ("libsvm", wm.SVC(multiclass="ovr", probability=True, class_weight={0: 0})),
    ],
)
def test_probabilities_of_another_form_are_left_out_and_not_approximated(to, model):
    new = rows("four", 1)[0]
    with pytest.warns(UserWarning, match="only its labels"):
        files = wm.export(model.fit(*rows("four")), "model", to=to)
    assert predicted(files, to, new).tolist() == model.predict(new).tolist()
    assert theirs(f"{PREDICTORS[to]} -b 1 test model out").status == 1


def test_a_linear_one_class_model_goes_to_liblinear():
    model, new = wm.OneClassSVM(kernel="linear").fit(rows("two")[0]), rows("two", 1)[0]
    files = wm.export(model, "model", to="liblinear")
    assert predicted(files, "liblinear", new, run=ours).tolist() == model.predict(new).tolist()


def test_a_precomputed_kernel_keeps_its_serial_numbers():
    (X, y), new = rows("four"), rows("four", 1)[0]
    for shape in ("ovo", "ovr"):
        model = wm.SVC(kernel="precomputed", C=0.1, multiclass=shape).fit(X @ X.T, y)
        wm.export(model, "model", to="libsvm")
        write_rows("test", np.column_stack([y, new @ X.T]), y, 0, keeps_zeros=True)
        done(theirs("svm-predict test model out"))
        assert np.loadtxt("out").tolist() == model.predict(new @ X.T).tolist()


def test_scaled_sparse_rows_stay_sparse():
    X, y = made_rows("two")
    model = wm.SVC(standardize=True).fit(sp.csr_matrix(X), y)
    files = wm.export(model, "model", to="libsvm")
    assert predicted(files, "libsvm", X).tolist() == model.predict(X).tolist()
    assert Path("test").read_text().count(":") == np.count_nonzero(X)


@pytest.mark.parametrize(("to", "kind"), [("libsvm", "svm"), ("liblinear", "logistic")])
def test_a_tables_features_are_numbered_by_their_columns(to, kind):
    X, y = rows("two")
    X[:, 2] = 7  # which the model leaves out
    model = wm.AutoClassifier(model=kind, C=1).fit(pd.DataFrame(X).add_prefix("x"), y)
    files = wm.export(model, "model", to=to)
    assert predicted(files, to, X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    ("train", "kind", "to"),
    [
        ("train -s 4 -B 2", "four", "libsvm"),
        ("train -s 0 -B 1", "two", "libsvm"),
        ("train -s 4", "four", "liblinear"),
        ("svm-train -t 0", "signs", "liblinear"),
        ("svm-train -t 0 -s 3", "values", "liblinear"),
        ("svm-train -b 1", "four", "libsvm"),
    ],
)
def test_one_programs_model_becomes_the_others(train, kind, to):
    write_problem(kind)
    done(theirs(f"{train} train theirs"))
    new = rows(kind, 1)[0]
    found = predicted(wm.export("theirs", "model", to=to), to, new)
    np.testing.assert_allclose(found, wm.load("theirs").predict(new), atol=1e-10)


X, Y = rows("four")
FRAME = pd.DataFrame({"size": X[:, 0], "colour": np.where(X[:, 1] > 2, "red", "blue")})


@pytest.mark.parametrize(
    ("model", "data", "to", "reason"),
    [
        (wm.SVC(), (X, Y), "liblinear", "has no kernels"),
        (wm.SVC(kernel="linear"), (X, Y), "liblinear", "votes by pairs"),
        (wm.SVC(kernel="laplacian"), (X, Y), "libsvm", "this model's is Laplacian"),
        (wm.SVC(kernel=kernels.Gaussian(columns=0)), (X, Y), "libsvm", "on all columns"),
        (wm.SVC(kernel=lambda a, b: a @ b.T), (X, Y), "libsvm", "kernel='precomputed'"),
        (wm.SVC(break_ties=True), (X, Y), "libsvm", "break_ties"),
        (wm.SVC(), (X, Y.astype(str)), "libsvm", "has the class '-2'"),
        (wm.LinearSVC(), (X, Y * 10**9), "liblinear", "whole numbers of up to"),
        (wm.Ridge(), (X, X[:, :2]), "liblinear", "predicts one target"),
        (wm.AutoClassifier(model="logistic", C=1), (FRAME, Y), "liblinear", "column 'colour'"),
        (scaled(preprocessing.Normalizer(), wm.SVC()), (X, Y), "libsvm", "this Normalizer"),
        (scaled(preprocessing.MinMaxScaler(clip=True), wm.SVC()), (X, Y), "libsvm", "shift and"),
        (scaled(PCA(), wm.SVC()), (X, Y), "libsvm", "PCA cannot be exported"),
        (preprocessing.StandardScaler(), (X, Y), "libsvm", "not a fitted widemargin predictor"),
        (wm.SVC(), (X, Y), "pmml", "Choose a format"),
    ],
)
def test_what_the_format_cannot_express_is_refused(model, data, to, reason):
    Path("model").write_text("kept")
    with pytest.raises(ValueError, match=reason):
        wm.export(model.fit(*data), "model", to=to)
    assert (os.listdir(), Path("model").read_text()) == (["model"], "kept")  # noqa: PTH208


def test_a_model_is_not_replaced_without_its_ranges():
    Path("model").write_text("kept")
    Path("model.range").mkdir()
    with pytest.raises(IsADirectoryError):
        wm.export(wm.SVC(standardize=True).fit(X, Y), "model", to="libsvm")
    assert Path("model").read_text() == "kept"


def test_the_ranges_of_an_earlier_model_are_pointed_out():
    wm.export(wm.SVC(standardize=True).fit(X, Y), "model", to="libsvm")
    with pytest.warns(UserWarning, match="model.range is left from another model"):
        wm.export(wm.SVC().fit(X, Y), "model", to="libsvm")


def test_only_a_fitted_model_is_taken():
    with pytest.raises(NotFittedError):
        wm.export(wm.SVC(), "model", to="libsvm")
    with pytest.raises(TypeError, match="a fitted estimator first"):
        wm.export(X, "model", to="libsvm")
