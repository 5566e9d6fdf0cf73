"""Linear fits under interruption, and within their memory."""

import gc
import signal
import subprocess
import sys
import time
import tracemalloc
from threading import get_ident

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

from tests.linear_reference import made_data
from widemargin import Lasso, LassoCV, LinearSVC, LogisticRegression, Ridge, RidgeCV

INTERRUPTED = """
import numpy as np
from widemargin import *
X = np.random.default_rng(0).normal(size=(6000, 1200))
y = np.arange(6000) % 40
model = LinearSVC(loss='hinge')
model.set_params(max_time=0.05)
model.fit(X, y).set_params(max_time=None)
before = model.coef_
try:
    print("fitting", flush=True)
    while True:
        before = model.fit(X, y).coef_
except KeyboardInterrupt:
    print("interrupted", model.coef_ is before, flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_a_fit_and_keeps_the_last_model():
    command = [sys.executable, "-W", "ignore", "-c", INTERRUPTED]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "fitting\n"
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == "interrupted True\n"


@pytest.mark.parametrize("shape", [(1100, 1200), (1200, 1100)])
def test_ctrl_c_need_not_wait_for_eigenvectors(shape, monkeypatch):
    threads, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda a: threads.append(get_ident()) or eigh(a))
    X, y = made_data(*shape)
    found = RidgeCV(np.geomspace(1, 1e4, 12)).fit(X, y)
    assert len(threads) == 1
    assert threads != [get_ident()]
    assert found.best_score_ == pytest.approx(RidgeCV([found.alpha_]).fit(X, y).best_score_)


@pytest.mark.parametrize("shape", [(30, 50), (50, 30)])
@pytest.mark.parametrize("alpha", [0, 1])
def test_a_factor_too_large_for_one_scipy_call_is_the_same(shape, alpha, monkeypatch):
    X, y = made_data(*shape)
    wanted = Ridge(alpha).fit(X, y).coef_
    monkeypatch.setattr("widemargin.solvers.linear.newton.MOST_GRAM_COLUMNS", 10)
    assert Ridge(alpha).fit(X, y).coef_ == pytest.approx(wanted)


def peak_bytes(job):
    job()  # compiling is not counted
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(), LinearSVC(), Lasso(0.01), Ridge(), RidgeCV(), LassoCV(alphas=5)],
    ids=repr,
)
def test_dense_rows_are_not_copied(model):
    X, y = made_data(50_000, 100, 2)
    assert peak_bytes(lambda: clone(model).fit(X, y)) < 0.8 * X.nbytes


def test_standardising_keeps_sparse_rows_sparse():
    X = sp.random_array(
        (4000, 20_000), density=1e-3, format="csr", random_state=np.random.default_rng(0)
    )
    y = np.arange(4000) % 2
    for model in (LogisticRegression(C=1e-3), Lasso(0.015), Ridge(1e3)):
        assert peak_bytes(lambda m=model: m.set_params(standardize=True).fit(X, y)) < 40e6


def test_fits_leave_nothing_behind_for_the_cycle_collector():
    X, y = made_data(3000, 20, 2)
    models = [LogisticRegression(), LinearSVC(loss="hinge"), Ridge(), Lasso(0.1), LassoCV(alphas=3)]
    for model in models:
        model.fit(X, y)
        gc.collect()
        gc.disable()
        tracemalloc.start()
        try:
            for _ in range(20):
                model.fit(X, y)
            assert tracemalloc.get_traced_memory()[0] < X.nbytes, model
        finally:
            tracemalloc.stop()
            gc.enable()
