"""scikit-learn spells the strength of logistic regression C and, from 1.10, alpha."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.linear_reference import made_data
from widemargin import LogisticRegression, LogisticRegressionCV


@pytest.mark.parametrize(
    ("given", "C"), [({"alpha": 4}, 0.25), ({"alpha": 0}, np.inf), ({"alpha": 4, "C": 2}, 2)]
)
def test_alpha_is_one_over_C(given, C):
    X, _ = made_data(n_classes=2)
    y = np.arange(len(X)) % 2
    wanted = LogisticRegression(C=C).fit(X, y).coef_
    assert_allclose(LogisticRegression(**given).fit(X, y).coef_, wanted)


@pytest.mark.parametrize(("alphas", "Cs"), [([100, 1, 0.5], [0.01, 1, 2]), (4, 4)])
def test_alphas_are_one_over_Cs(alphas, Cs):
    X, y = made_data(n_classes=2)
    search = LogisticRegressionCV(alphas=alphas).fit(X, y)
    wanted = LogisticRegressionCV(Cs=Cs).fit(X, y)
    assert_allclose(search.coef_, wanted.coef_)
    assert_allclose(search.alphas_, 1 / wanted.Cs_)
    assert_allclose(search.alpha_, 1 / wanted.C_)
