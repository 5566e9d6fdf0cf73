import joblib
import numpy as np
import pytest
from distributed import Client, get_task_stream
from sklearn.datasets import make_classification

from widemargin import SVCCV, SVRCV, AutoClassifier


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


@pytest.mark.parametrize("search", [SVCCV(), SVRCV(Cs=[1, 10]), SVCCV(scoring="f1", verbose=True)])
def test_a_cluster_finds_what_threads_do(search, client):
    X, y = make_classification(300, 6, random_state=0)
    wanted = search.fit(X, y).cv_results_
    with joblib.parallel_config("dask"), get_task_stream(client) as stream:
        found = search.fit(X, y).cv_results_
    assert len({task["worker"] for task in stream.data}) == 2
    assert found["params"] == wanted["params"]
    np.testing.assert_array_equal(found["mean_test_score"], wanted["mean_test_score"])


def test_a_cluster_chooses_the_same_model(client):
    X, y = make_classification(200, 6, random_state=0)
    wanted = AutoClassifier(max_time=None).fit(X, y).record_
    with joblib.parallel_config("dask"), get_task_stream(client) as stream:
        assert AutoClassifier(max_time=None).fit(X, y).record_ == wanted
    assert len(stream.data) >= 5


@pytest.mark.filterwarnings("error:Sending large graph")
def test_the_rows_do_not_travel_with_each_task(client):
    X, y = make_classification(100, 15_000, random_state=0)
    with joblib.parallel_config("dask"):
        assert SVCCV(Cs=[1], gammas=[1e-5, 1e-4]).fit(X, y).n_splits_ == 5
