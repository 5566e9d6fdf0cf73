"""Rows whose columns are nearly all empty, as hashed features are."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import widemargin as wm
from tests import kernel_reference
from widemargin import kernels as k
from widemargin.rows.used_columns import places_among, used_columns

WIDTH = 2**24
INDICES = st.sampled_from([40, 2**20, 2**31 - 1]).flatmap(
    lambda most: st.lists(st.integers(0, most) | st.integers(0, 70), max_size=60)
)


def spread(dense, width=WIDTH):
    columns = np.linspace(3, width - 1, dense.shape[1]).astype(int)
    X = sp.csr_matrix(dense)
    return sp.csr_matrix((X.data, columns[X.indices], X.indptr), shape=(len(dense), width))


def words(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.03)
    dense[:, 0] = 5 + rng.random(n_rows)
    return dense


@given(INDICES, INDICES)
def test_places_are_those_of_a_sorted_list(some, others):
    columns = used_columns(np.array(some, np.int32))
    assert columns.tolist() == sorted(set(some))
    wanted = [sorted(set(some)).index(index) if index in some else -1 for index in others + some]
    assert places_among(columns, np.array(others + some, np.int32)).tolist() == wanted


@pytest.mark.parametrize("n_columns", [100, 3000])
@pytest.mark.parametrize("n_targets", [1, 50])
@pytest.mark.parametrize(
    "kernel",
    [
        k.Gaussian(0.01),
        k.Laplacian(0.01),
        k.Polynomial(2, 0.1, 1),
        k.ChiSquare(0.01),
        k.Intersection(),
    ],
    ids=str,
)
def test_columns_that_only_one_side_uses_still_count(kernel, n_targets, n_columns):
    X, Y = words(n_targets, n_columns), words(20, n_columns, seed=1)
    X[:, -30:], Y[:, -30:] = -1, 0
    X, Y = (abs(X), abs(Y)) if kernel.needs_histograms else (X, Y)
    wanted = kernel_reference.matrix(kernel, X, Y)
    assert_allclose(kernel(spread(X), spread(Y)), wanted, rtol=1e-11)
    assert_allclose(kernel(spread(X, 10**5).toarray(), spread(Y, 10**5)), wanted, rtol=1e-11)


@pytest.mark.parametrize(
    "parameters",
    [{}, {"gamma": "auto"}, {"standardize": True}, {"kernel": k.Gaussian(columns=slice(50_000))}],
    ids=str,
)
def test_empty_columns_count_towards_gamma_as_in_dense_rows(parameters):
    X = spread(words(60, 200), 80_000)
    y = X[:, 3].toarray().ravel()
    sparse, dense = (wm.SVR(tol=1e-9, **parameters).fit(Z[:40], y[:40]) for Z in (X, X.toarray()))
    assert_allclose(sparse.predict(X), dense.predict(X.toarray()), atol=1e-6)


def test_a_swamping_column_is_named_by_its_own_number():
    dense = words(60, 200)
    dense[:, -1] = 1e4 * np.arange(60)
    with pytest.warns(UserWarning, match=f"index {WIDTH - 1} holds"):
        wm.SVC().fit(spread(dense), np.arange(60) % 2)


def test_rows_with_no_values_at_all():
    X = sp.csr_matrix((6, WIDTH))
    assert_array_equal(k.Gaussian()(X), np.ones((6, 6)))
    assert wm.SVR().fit(X, np.full(6, 2.0)).predict(X) == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("model", [wm.SVC(), wm.LandmarkClassifier(n_landmarks=20)], ids=str)
def test_no_array_is_as_long_as_the_columns(model):
    X, y = spread(words(100, 1000)), np.arange(100) % 2
    model.fit(X, y).predict(X)
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < WIDTH
