import dataclasses
import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import model_selection, preprocessing
from sklearn.base import BaseEstimator, is_classifier
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import widemargin
from widemargin import SVC, SVR
from widemargin.estimators.saving import as_saved, load, revived, save
from widemargin.formats.model_file import ModelFileError
from widemargin.formats.registry import RECORDS, SCIKIT_LEARN, record_class, record_name

X = np.random.default_rng(0).normal(size=(60, 3))
VALUES = X @ [1.0, -2.0, 0.5] + np.random.default_rng(1).normal(size=60)
LABELS = np.array(["low", "mid", "high"])[VALUES.argsort().argsort() // 20]
ESTIMATORS = [
    kind
    for kind in (getattr(widemargin, name) for name in widemargin.__all__)
    if isinstance(kind, type) and issubclass(kind, BaseEstimator)
]


def assert_same(one, other):
    assert type(one) is type(other)
    if sp.issparse(one):
        assert_same(one.toarray(), other.toarray())
    elif dataclasses.is_dataclass(one):
        for field in dataclasses.fields(one):
            assert_same(getattr(one, field.name), getattr(other, field.name))
    elif isinstance(one, BaseEstimator):
        assert_same(vars(one), vars(other))
    elif isinstance(one, dict):
        assert one.keys() == other.keys()
        for key in one:
            assert_same(one[key], other[key])
    elif isinstance(one, list | tuple):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    elif isinstance(one, np.random.RandomState):
        assert_same(one.get_state(), other.get_state())
    else:
        np.testing.assert_array_equal(one, other, strict=True)


def assert_round_trip(model, rows, folder):
    save(model, folder / "model.wm")
    loaded = load(folder / "model.wm")
    assert_same(model, loaded)
    for method in ("predict", "predict_proba", "decision_function", "transform"):
        if hasattr(model, method):
            assert_same(getattr(model, method)(rows), getattr(loaded, method)(rows))


@pytest.mark.parametrize("kind", ESTIMATORS, ids=lambda kind: kind.__name__)
def test_every_public_estimator_comes_back_equal(kind, tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = kind().fit(frame, LABELS if is_classifier(kind()) else VALUES)
    assert_round_trip(model, frame, tmp_path)


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [
        (SVC(probability=True, random_state=np.random.RandomState(0)), X, pd.Series(LABELS)),
        (SVC(kernel="poly", class_weight={0: 2, 1: np.float32(1)}), sp.csr_array(X), VALUES > 0),
        (SVC(kernel="linear", standardize=True, multiclass="ovr"), sp.csr_matrix(X), LABELS),
        (SVC(kernel="precomputed"), X @ X.T, LABELS),
        (SVC(C=np.inf), X.astype(np.float32), LABELS),
        (SVR(), X, np.full(60, 7.0)),
    ],
)
def test_settings_and_kinds_of_input_come_back_equal(model, rows, y, tmp_path):
    assert_round_trip(model.fit(rows, y), rows, tmp_path)


@pytest.mark.parametrize("scaler", SCIKIT_LEARN["sklearn.preprocessing"])
def test_a_pipeline_with_a_scaler_comes_back_equal(scaler, tmp_path):
    options = {"n_quantiles": 10} if scaler == "QuantileTransformer" else {}
    pipeline = make_pipeline(getattr(preprocessing, scaler)(**options), "passthrough", SVC())
    assert_round_trip(pipeline.fit(X, LABELS), X, tmp_path)


@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.KFold(3, shuffle=True, random_state=1),
        model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=1),
        model_selection.PredefinedSplit(np.arange(60) % 3),
        model_selection.LeaveOneOut(),
    ],
)
def test_a_splitter_among_the_parameters_splits_as_before(splitter):
    assert_same(list(splitter.split(X, LABELS)), list(revived(as_saved(splitter)).split(X, LABELS)))


def test_the_registry_names_each_class_where_it_lives():
    assert [record_name(record_class(name)) for name in RECORDS] == list(RECORDS)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(kernel=lambda a, b: a @ b.T), "'kernel' is a callable"),
        (make_pipeline(PCA(), SVC()), "PCA cannot be saved"),
    ],
)
def test_what_a_file_cannot_hold_is_refused_and_the_old_file_stays(model, message, tmp_path):
    path = tmp_path / "model.wm"
    path.write_text("old")
    with pytest.raises(ValueError, match=message):
        save(model.fit(X, LABELS), path)
    assert path.read_text() == "old"


def test_an_unfitted_estimator_is_refused(tmp_path):
    with pytest.raises(NotFittedError):
        save(SVC(), tmp_path / "model.wm")


@pytest.fixture
def path(tmp_path):
    save(SVC().fit(X, LABELS), tmp_path / "model.wm")
    return tmp_path / "model.wm"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def test_equal_models_give_equal_bytes_of_strict_json_and_arrays(path, tmp_path):
    save(SVC().fit(X, LABELS), tmp_path / "again.wm")
    assert path.read_bytes() == (tmp_path / "again.wm").read_bytes()
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("model.json"), parse_constant=pytest.fail)["format"] == 1
        assert all(name.endswith(".npy") for name in archive.namelist()[1:])


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"format": 1', b'"format": 2'), (b'"svm-fit"', b'"os.getcwd"'), (b'"SVC"', b'"save"')],
)
def test_a_newer_format_or_an_unknown_class_asks_for_an_upgrade(path, old, new):
    rewrite(path, "model.json", lambda text: text.replace(old, new))
    with pytest.raises(ModelFileError, match="upgrade"):
        load(path)


def test_pickles_are_never_opened(path):
    objects = io.BytesIO()
    np.save(objects, np.array([{}], object))
    rewrite(path, "0.npy", lambda _: objects.getvalue())
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)
    path.write_bytes(pickle.dumps(SVC()))
    with pytest.raises(ValueError, match="not a"):
        load(path)


def test_a_cut_or_altered_file_is_an_error_or_the_same_model(path):
    whole, model = path.read_bytes(), load(path)
    for place in np.random.default_rng(0).integers(2, len(whole), 60):
        path.write_bytes(whole[:place])
        with pytest.raises(ModelFileError, match="truncated"):
            load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            assert_same(load(path), model)
        except ModelFileError:
            continue
