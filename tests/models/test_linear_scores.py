import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from widemargin.models.linear_model import LinearModel


@pytest.mark.parametrize("density", [0, 1e-4])
@pytest.mark.parametrize("form", ["csr", "csc"])
def test_a_few_sparse_rows_read_only_their_own_coefficients(form, density):
    rng = np.random.default_rng(0)
    model = LinearModel("softmax", rng.normal(size=(5, 100_000)), rng.normal(size=5))
    X = sp.random_array((3, 100_000), density=density, format=form, rng=rng)
    tracemalloc.start()
    scores, (_, peak) = model.scores(X), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_allclose(scores, X.toarray() @ model.coef.T + model.intercept)
    assert peak < model.coef.nbytes / 5
