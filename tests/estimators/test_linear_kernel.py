"""SVC and SVR with the linear kernel give the same model by either solver."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.base import clone

from tests.linear_reference import made_data
from widemargin import SVC, SVR
from widemargin.kernels import Polynomial
from widemargin.training import trainer


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (SVC(class_weight={0: 2.0}), 2),
        (SVC(standardize=True, probability=True, random_state=0), 2),
        (SVC(C=0.1), 3),
        (SVC(multiclass="ovr"), 3),
        (SVR(epsilon=0.5), None),
        (SVR(standardize=True, epsilon=0.0), None),
    ],
    ids=repr,
)
def test_many_rows_of_few_features_take_the_linear_solvers(model, n_classes, storage, monkeypatch):
    X, y = made_data(2400, 5, n_classes)
    weights = np.random.default_rng(0).integers(0, 20, len(y)) / 10
    model = clone(model).set_params(tol=1e-6)
    by_box = clone(model).set_params(kernel=Polynomial(degree=1, gamma=1.0)).fit(X, y, weights)
    monkeypatch.delattr(trainer, "solve")
    model.set_params(kernel="linear").fit(storage(X), y, weights)
    assert model.certificate_.kkt_violation <= 1e-6
    assert model.certificate_.objective == pytest.approx(by_box.certificate_.objective, rel=1e-8)
    if not hasattr(model, "classes_") or n_classes == 2:  # elsewhere w is 0, by many multipliers
        assert_allclose(model.support_, by_box.support_)
    for method in ("decision_function", "predict_proba") if n_classes else ("predict",):
        if hasattr(model, method):
            assert_allclose(getattr(model, method)(X), getattr(by_box, method)(X), atol=1e-4)
