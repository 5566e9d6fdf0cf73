"""Fits on a real cluster of worker processes."""

import os
import pickle
import signal
import socket

import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import Client, get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import widemargin as wm
from widemargin.shards.cluster import ClusterError, connected
from widemargin.shards.on_dask import DaskShards


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


def made_on_workers(n_rows=40_000):
    X = da.random.default_rng(0).normal(size=(n_rows, 10), chunks=(n_rows // 4, 10))
    return X, X[:, 0] + X[:, 1] * X[:, 2] > 0


MODELS = [
    wm.LogisticRegression(),
    wm.LinearSVC(loss="hinge"),
    wm.Lasso(alpha=0.01),
    wm.LandmarkClassifier(n_landmarks=30),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_killing_a_worker_in_the_middle_gives_the_same_model(model, client, monkeypatch):
    X, y = made_on_workers()
    answer, questions = DaskShards._answer, []

    def counted(self, *arguments):
        questions.append(self.is_held)
        if len(questions) == fatal:
            holders = client.has_what()
            victim = max(holders, key=lambda worker: len(holders[worker]))
            os.kill(client.run(os.getpid, workers=[victim])[victim], signal.SIGKILL)
        return answer(self, *arguments)

    monkeypatch.setattr(DaskShards, "_answer", counted)
    fatal = None
    calm = clone(model).fit(X, y)
    assert all(questions)
    fatal = len(questions) + len(questions) * 2 // 3 + 1
    shaken = clone(model).fit(X, y)
    assert len(questions) >= fatal
    name = "coef_" if hasattr(calm, "coef_") else "dual_coef_"
    assert_allclose(getattr(shaken, name), getattr(calm, name), rtol=1e-8, atol=1e-10)
    whole = clone(model).fit(X.compute(), y.compute())
    assert calm.certificate_.objective == pytest.approx(whole.certificate_.objective, rel=1e-4)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[3]], ids=repr)
def test_the_rows_never_reach_the_client(model, client, monkeypatch):
    X, y = made_on_workers(400_000)
    gather, received = client.gather, []

    def watched(*arguments, **options):
        received.append(gather(*arguments, **options))
        return received[-1]

    monkeypatch.setattr(client, "gather", watched)
    clone(model).fit(X, y)
    assert 0 < len(pickle.dumps(received)) < X.nbytes / 200


def test_predictions_are_made_on_the_workers(client):
    X, y = made_on_workers(2000)
    model = wm.SVC().fit(X, y)
    assert_array_equal(model.predict(X).compute(), model.predict(X.compute()))


def test_a_fault_in_a_chunk_reaches_the_user(client):
    X, y = made_on_workers()
    with pytest.raises(ValueError, match="X contains NaN or infinity, in chunk"):
        wm.Ridge().fit(da.where(X > 3, np.nan, X), y)


@pytest.mark.parametrize(
    "model",
    [wm.SVCCV(Cs=[1, 10], gammas=[0.1, 1]), wm.SVRCV(), wm.AutoClassifier(max_time=None)],
    ids=repr,
)
def test_a_search_spreads_by_joblib(model, client):
    X, y = (array.compute() for array in made_on_workers(120))
    with get_task_stream(client) as stream, joblib.parallel_config("dask"):
        spread = clone(model).fit(X, y * 1.0)
    assert len(stream.data) > 1
    assert spread.best_params_ == clone(model).fit(X, y * 1.0).best_params_


def test_another_version_on_a_worker_is_named(client):
    def set_version(version):
        import widemargin

        widemargin.__version__ = version

    worker = next(iter(client.nthreads()))
    client.run(set_version, "0.0.1", workers=[worker])
    try:
        with pytest.raises(ClusterError, match=f"{worker} has widemargin 0.0.1, but this machine"):
            wm.Ridge().fit(*made_on_workers())
    finally:
        client.run(set_version, wm.__version__)


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("widemargin.shards.cluster._PATIENCE_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
    with pytest.raises(ClusterError, match=f"{address} did not answer"), connected(address):
        pass
