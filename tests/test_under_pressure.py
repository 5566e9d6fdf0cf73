"""A full disk, a kill, Ctrl-C, many threads and many fits, for every family."""

import contextlib
import gc
import inspect
import signal
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_array_equal
from sklearn.base import clone
from threadpoolctl import threadpool_info

import widemargin as wm
from tests.full_disk import full_disk
from tests.svm_reference import blobs

MODELS = [
    wm.SVC(probability=True, random_state=3),
    wm.SVR(kernel="linear"),
    wm.LogisticRegression(l1_ratio=0.5),
    wm.LinearSVC(loss="hinge", random_state=3),
    wm.LassoLars(0.01),
    wm.RidgeCV(),
    wm.LassoCV(alphas=5),
    wm.LogisticRegressionCV(Cs=2, cv=2),
    wm.SVCCV(Cs=[1, 4], gammas=[0.1, 1], cv=2),
    wm.LandmarkClassifier(n_landmarks=30),
    wm.AutoClassifier(model="logistic", C=1.0),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
X, y = blobs(1200, 4, 3)


def outputs(model):
    return getattr(model, "predict_proba", getattr(model, "decision_function", model.predict))(X)


def outputs_of_a_fit(model):
    return outputs(clone(model).fit(X, y))


@pytest.fixture(scope="module")
def serial():
    return [outputs_of_a_fit(model) for model in MODELS]


def test_eight_threads_get_the_serial_models_and_leave_the_process_as_it_was(serial):
    def state():
        return np.random.get_state()[1].tolist(), np.geterr(), threadpool_info()

    before = state()
    with ThreadPoolExecutor(8) as threads:
        for found, expected in zip(
            threads.map(outputs_of_a_fit, MODELS * 3), serial * 3, strict=True
        ):
            assert_array_equal(found, expected)
    assert state() == before


def test_joblib_workers_get_the_serial_models(serial):
    found = Parallel(2, max_nbytes=100)(delayed(clone(model).fit)(X, y) for model in MODELS)
    for model, expected in zip(found, serial, strict=True):
        assert_array_equal(outputs(model), expected)


@contextlib.contextmanager
def ctrl_c_at(nth_call):
    """Raise KeyboardInterrupt on entering the package's nth function; yield a count of them."""
    count, package = [0], str(Path(wm.__file__).parent)

    def trace(frame, *_):
        code = frame.f_code
        # A generator may be resumed by the collector, and native/ has the clean-up itself.
        is_generator = code.co_flags & inspect.CO_GENERATOR
        if code.co_filename.startswith(package) and not (
            is_generator or "native" in code.co_filename
        ):
            count[0] += 1
            if count[0] == nth_call:
                raise KeyboardInterrupt

    sys.settrace(trace)
    try:
        yield count
    finally:
        sys.settrace(None)


@every_model
def test_ctrl_c_anywhere_leaves_a_whole_model_and_the_next_fit_works(model, serial):
    expected, model = serial[MODELS.index(model)], clone(model).set_params(n_jobs=1)
    with ctrl_c_at(0) as count:
        model.fit(X[::2, :3], y[::2])
    model.fit(X, y)
    libraries = threadpool_info()
    for share in np.linspace(0.02, 0.9, 5):
        with pytest.raises(KeyboardInterrupt), ctrl_c_at(int(share * count[0]) + 1):
            model.fit(X[::2, :3], y[::2])
        assert_array_equal(outputs(model), expected)
    assert_array_equal(outputs(model.fit(X, y)), expected)
    assert threadpool_info() == libraries


@every_model
def test_a_fit_that_is_dropped_keeps_no_hold_on_the_data(model):
    rows = X.copy()
    watched = weakref.ref(rows)
    clone(model).fit(rows, y).predict(rows)
    del rows
    gc.collect()
    assert watched() is None


def test_predicting_many_rows_holds_few_kernel_values_at_once():
    model = wm.SVC().fit(*blobs(5200, 20, 10, spread=0.05))
    assert len(model.support_) > 5000
    rows = np.random.default_rng(0).random((500_000, 20))
    tracemalloc.start()
    try:
        labels = model.predict(rows)
        assert tracemalloc.get_traced_memory()[1] - labels.nbytes < 300e6
    finally:
        tracemalloc.stop()


SAVING = """
import widemargin
model = widemargin.load("model.wm")
while True:
    widemargin.save(model, "model.wm")
"""


def test_a_kill_during_a_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.wm"
    wm.save(wm.SVC().fit(*blobs(300, 3000, spread=0)), path)
    before = path.read_bytes()
    with subprocess.Popen([sys.executable, "-c", SAVING], cwd=tmp_path) as process:
        while not any(tmp_path.glob(".model.wm.*")) and process.poll() is None:
            pass
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "write", [wm.save, *(partial(wm.export, to=to) for to in ("onnx", "libsvm"))]
)
def test_a_full_disk_is_named_and_leaves_the_old_file(write, tmp_path):
    path, model = tmp_path / "kept", wm.SVC().fit(X, y)
    path.write_text("old")
    with pytest.raises(OSError, match="kept"), full_disk():
        write(model, path)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"kept": "old"}
