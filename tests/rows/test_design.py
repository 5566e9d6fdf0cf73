"""A design's products against those of the plain matrix that it stands for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.linear_reference import STORAGES, made_data
from widemargin.rows.design import MatrixDesign, Roughness


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("n_outputs", [1, 2, 5, 19])
def test_products(storage, n_outputs):
    rng = np.random.default_rng(0)
    X, _ = made_data(40_003, 37)
    shift, weights = rng.normal(size=37), np.maximum(rng.normal(size=len(X)), 0)
    coef, values = rng.normal(size=(n_outputs, 38)), rng.normal(size=(n_outputs, len(X))) * weights
    plain, columns = np.column_stack([X - shift, np.ones(len(X))]), np.array([2, 3, 30])
    gram = plain.T * weights @ plain
    wanted = coef @ plain.T, values @ plain, coef @ gram, values**2 @ plain**2, gram
    found = {}
    for n_jobs in 1, 3:
        design = MatrixDesign(STORAGES[storage](X), shift, n_jobs)
        found[n_jobs] = design.times(coef), design.transposed_times(values)
        found[n_jobs] += design.gram_times(weights, coef), design.squares(values**2)
        found[n_jobs] += (design.gram(weights),)
    for one, several, right in zip(found[1], found[3], wanted, strict=True):
        assert_allclose(one, right, atol=1e-7)
        assert_array_equal(one, several)
    assert_allclose(design.gram(weights, columns), gram[[*columns, -1]][:, [*columns, -1]])


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", [(3, 20_001), (20_001, 3), (1100, 1030)])
@pytest.mark.parametrize("n_outputs", [3, 16])
def test_products_with_several_vectors_at_the_edges_of_tiles(storage, shape, n_outputs):
    rng, design = (
        np.random.default_rng(0),
        MatrixDesign(STORAGES[storage](X := made_data(*shape)[0])),
    )
    coef, values = rng.normal(size=(n_outputs, shape[1] + 1)), rng.normal(size=(n_outputs, len(X)))
    assert_allclose(design.times(coef), coef[:, :-1] @ X.T + coef[:, -1:], atol=1e-9)
    assert_allclose(design.transposed_times(values)[:, :-1], values @ X, atol=1e-9)


@pytest.mark.parametrize("storage", STORAGES)
def test_a_sampled_gram_matrix_keeps_rare_and_periodic_features(storage):
    X = np.zeros((30_000, 12))
    X[np.arange(len(X)), np.arange(len(X)) % 10] = 1.0
    X[[5, 777], 10], X[12_345, 11] = 1.0, 1e-3
    design, weights = MatrixDesign(STORAGES[storage](X)), np.ones(len(X))
    sampled = design.gram(weights, None, Roughness(most_rows=1000))
    assert_allclose(sampled.diagonal(), design.squares(weights[None])[0], rtol=0.1)
