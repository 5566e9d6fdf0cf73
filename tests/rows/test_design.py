"""A design's products against those of the plain matrix that it stands for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.linear_reference import STORAGES, made_data
from widemargin.rows.design import MatrixDesign, Roughness


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("n_outputs", [1, 2, 5])
def test_products(storage, n_outputs):
    rng = np.random.default_rng(0)
    X, _ = made_data(40_003, 37)
    shift, weights = rng.normal(size=37), np.maximum(rng.normal(size=len(X)), 0)
    coef, values = rng.normal(size=(n_outputs, 38)), rng.normal(size=(n_outputs, len(X))) * weights
    plain, columns = np.column_stack([X - shift, np.ones(len(X))]), np.array([2, 3, 30])
    gram = plain.T * weights @ plain
    wanted = coef @ plain.T, values @ plain, coef @ gram, gram.diagonal(), gram
    found = {}
    for n_jobs in 1, 3:
        design = MatrixDesign(STORAGES[storage](X), shift, n_jobs)
        found[n_jobs] = design.times(coef), design.transposed_times(values)
        found[n_jobs] += design.gram_times(weights, coef), design.squares(weights)
        found[n_jobs] += (design.gram(weights),)
    for one, several, right in zip(found[1], found[3], wanted, strict=True):
        assert_allclose(one, right, atol=1e-7)
        assert_array_equal(one, several)
    assert_allclose(design.gram(weights, columns), gram[[*columns, -1]][:, [*columns, -1]])


@pytest.mark.parametrize("storage", STORAGES)
def test_a_sampled_gram_matrix_keeps_rare_and_periodic_features(storage):
    X = np.zeros((30_000, 12))
    X[np.arange(len(X)), np.arange(len(X)) % 10] = 1.0
    X[[5, 777], 10], X[12_345, 11] = 1.0, 1e-3
    design, weights = MatrixDesign(STORAGES[storage](X)), np.ones(len(X))
    sampled = design.gram(weights, None, Roughness(most_rows=1000))
    assert_allclose(sampled.diagonal(), design.squares(weights), rtol=0.1)
