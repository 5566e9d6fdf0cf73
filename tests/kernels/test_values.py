"""Kernels as users hold them: their matrices, parameters and arithmetic."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import pairwise

from tests import kernel_reference
from widemargin import kernels as k

X, Y = np.random.default_rng(0).random((2, 12, 5))


@pytest.mark.parametrize(
    ("kernel", "name", "parameters"),
    [
        (k.Linear(), "linear", {}),
        (k.Polynomial(2, 0.3, 1.5), "poly", {"degree": 2, "gamma": 0.3, "coef0": 1.5}),
        (k.Gaussian(gamma=0.3), "rbf", {"gamma": 0.3}),
        (k.Gaussian(sigma=2), "rbf", {"gamma": 1 / 8}),
        (k.Gaussian(), "rbf", {"gamma": 1 / (5 * Y.var())}),
        (k.Laplacian(0.3), "laplacian", {"gamma": 0.3}),
        (k.Laplacian("auto"), "laplacian", {}),
        (k.Sigmoid(0.3, -1), "sigmoid", {"gamma": 0.3, "coef0": -1}),
        (k.ChiSquare(), "chi2", {}),
    ],
    ids=str,
)
def test_matrices_are_scikit_learns(kernel, name, parameters):
    wanted = pairwise.pairwise_kernels(X, Y, metric=name, **parameters)
    for storage in (np.asarray, np.ndarray.tolist, sp.csr_array, sp.coo_matrix, pd.DataFrame):
        assert_allclose(kernel(storage(X), storage(Y)), wanted, rtol=1e-12, atol=1e-15)
    assert_allclose(kernel(Y), kernel(Y, Y), rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
def test_two_small_histograms(storage):
    x, z = storage([[1, 0, 3]]), storage([[3, 0, 1]])
    assert k.Intersection()(x, z).item() == 2
    assert k.ChiSquare(gamma=0.5)(x, z).item() == pytest.approx(np.exp(-1), rel=1e-14)
    assert k.ChiSquare(additive=True)(x, z).item() == pytest.approx(3, rel=1e-14)
    for kernel in (k.Intersection(), k.ChiSquare(), k.ChiSquare(additive=True)):
        for pair in [(x, -z), (-x, z)]:
            with pytest.raises(ValueError, match=r"Negative values.*holds -3"):
                kernel(*pair)


@pytest.mark.parametrize(
    "kernel", [k.Gaussian(0.1), k.Laplacian(0.1), k.ChiSquare(0.1), k.Intersection()], ids=str
)
@given(st.data(), st.integers(1, 9), st.booleans())
def test_any_small_table_gives_the_definition(kernel, data, width, is_sparse):
    values = st.one_of(st.just(0.0), st.floats(0, 10), st.sampled_from([1.0, 1e-300]))
    A, B = (data.draw(arrays(float, (height, width), elements=values)) for height in (3, 7))
    found = kernel(*((sp.csr_array(A), sp.csr_array(B)) if is_sparse else (A, B)))
    assert_allclose(found, kernel_reference.matrix(kernel, A, B), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("kernel", [k.Gaussian(0.5), k.Laplacian(0.5)], ids=str)
def test_a_shift_far_from_the_origin_changes_nothing(kernel):
    assert_allclose(kernel(X + 1e6, Y + 1e6), kernel(X, Y), rtol=1e-8)


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("kind", [k.Spectrum, k.Subsequence, k.WeightedDegree])
@given(st.data(), st.integers(1, 4))
def test_string_kernels_give_their_definitions(kind, normalize, data, length):
    texts = st.lists(st.text("ab\0é\u0301😀\ud800", max_size=8), min_size=1, max_size=5)
    A, B, kernel = data.draw(texts), data.draw(texts), kind(length, normalize=normalize)
    assert_allclose(kernel(A, B), kernel_reference.matrix(kernel, A, B), rtol=1e-12, atol=1e-15)


def test_the_subsequence_example_of_lodhi_and_others():
    assert k.Subsequence(2, 0.3)(["car"], ["cat"]).item() == pytest.approx(1 / (2 + 0.3**2))


def test_combinations_read_their_own_columns():
    table = pd.DataFrame({"text": ["abab", "bab", "ccc"], "size": [1, 2, 4.0], "age": [3, 1, 0]})
    text, numbers = k.Spectrum(2, columns="text"), k.Gaussian(0.1, columns=["size", "age"])
    wanted = k.Spectrum(2)(table["text"]), k.Gaussian(0.1)(table[["size", "age"]])
    assert_allclose((text + 2 * numbers)(table), wanted[0] + 2 * wanted[1])
    assert_allclose((text * numbers * np.float32(3))(table), 3 * wanted[0] * wanted[1])
    assert_allclose(sum([text, text, numbers])(table), 2 * wanted[0] + wanted[1])
    assert_allclose((np.float64(2) * k.Linear())(X), 2 * X @ X.T)
    for columns in (slice(3, None), [3, 4], np.array([3, -1]), np.arange(5) > 2, range(3, 5)):
        assert_allclose(k.Linear(columns=columns)(X), X[:, 3:] @ X[:, 3:].T)


def test_parameters_reach_the_parts():
    kernel = k.Gaussian(sigma=1) + 2 * k.Polynomial()
    assert kernel.get_params()["k2__kernel__degree"] == 3
    changed = clone(kernel).set_params(k1__gamma=3, k2__factor=5, k2__kernel__degree=2)
    assert changed == k.Gaussian(gamma=3) + 5 * k.Polynomial(degree=2)
    assert kernel == k.Gaussian(sigma=1) + 2 * k.Polynomial()
    assert pickle.loads(pickle.dumps(kernel)) == eval(repr(kernel), vars(k).copy()) == kernel


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: k.Gaussian(gamma=1, sigma=1), "only one"),
        (lambda: k.Gaussian(sigma=0), "sigma"),
        (lambda: k.Gaussian(sigma=1e-200)(X), "sigma"),
        (lambda: k.Laplacian(-1), "gamma"),
        (lambda: k.Polynomial(2.5), "degree"),
        (lambda: k.Polynomial(400, 100.0)(X), "overflows"),
        (lambda: k.Gaussian(1)(X * 1e200), "overflows"),
        (lambda: k.WeightedDegree(10**30), "degree"),
        (lambda: k.Spectrum(0), "from 1 up"),
        (lambda: k.Subsequence(decay=2), "at most 1"),
        (lambda: -1 * k.Linear(), "factor"),
        (lambda: k.Linear().set_params(gamma=1), "Invalid parameter 'gamma'"),
        (lambda: k.Linear(columns=[7])(X), "X has 5 columns"),
        (lambda: k.Linear(columns="age")(X), "have no names"),
        (lambda: k.Linear()(X, Y[:, :3]), "Y has 3"),
        (lambda: k.Linear()(X[0]), "rows and columns"),
        (lambda: k.Linear()(X * np.nan), "NaN"),
        (lambda: k.Linear()(X + 1j), "omplex"),
        (lambda: k.Linear()([["text"]]), "cannot read X"),
        (lambda: k.Spectrum()("one string"), "list of strings"),
        (lambda: k.Spectrum()(["text", None]), "row 1 holds None"),
        (lambda: k.Spectrum()([b"bytes"]), "Decode bytes"),
        (lambda: k.Spectrum()(X), "reads one column"),
        (lambda: k.Subsequence()(["a" * 10**6]), "Shorten it"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()


def test_check_kernel_passes_kernels():
    for kernel in ("rbf", "chi2", "intersection", k.Linear() * k.Laplacian(), pairwise.rbf_kernel):
        assert k.check_kernel(kernel, X)
    check = k.check_kernel(k.Subsequence(2), ["cat", "car", "bat", "bar"], n_samples=3)
    assert (check.n_samples, bool(check)) == (3, True)


def test_check_kernel_finds_what_is_not_one():
    check = k.check_kernel("precomputed", [[1, 3], [3, 1]])
    assert (check.symmetric, check.positive_semidefinite) == (True, False)
    assert check.min_eigenvalue == pytest.approx(-2)
    assert "indefinite" in str(k.check_kernel(k.Sigmoid(coef0=-2), X))
    check = k.check_kernel(lambda A, B: A @ B.T + A[:, :1], X)
    assert not check.symmetric
    assert check.asymmetry == pytest.approx(np.ptp(X[:, 0]))
