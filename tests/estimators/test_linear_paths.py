"""Paths, least angle regression, and the values that have been published for them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as peer
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures, normalize

from tests.linear_reference import STORAGES, kkt_violation, made_data
from widemargin import (
    ElasticNet,
    Lars,
    Lasso,
    LassoLars,
    LogisticRegression,
    LogisticRegressionCV,
    enet_path,
    lars_path,
    lasso_path,
    logistic_path,
    soft_threshold,
)


def test_variables_enter_the_diabetes_path_in_the_published_order():
    """Efron, Hastie, Johnstone and Tibshirani (2004), figures 1 and 3; they count from 1."""
    X, y = load_diabetes(return_X_y=True)
    _, active, coefs = lars_path(X, y)
    assert [j + 1 for j in active] == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1]
    assert abs(coefs[:, -1]).sum() == pytest.approx(3460.00, abs=0.05)
    # The lasso takes 12 steps, as variable 7 leaves for a while.
    _, _, coefs, n_steps = lars_path(X, y, method="lasso", return_n_iter=True)
    assert n_steps == 12
    assert_array_equal(coefs[6, 9:] != 0, [True, False, False, True])


def test_the_microchip_exercise_gets_its_published_accuracy(public_data):
    X, y = public_data("ng_ex2data2")
    X = PolynomialFeatures(6, include_bias=False).fit_transform(X)
    assert LogisticRegression(C=1).fit(X, y).score(X, y) == pytest.approx(0.8305, abs=5e-5)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(
    ("shape", "density"), [((80, 8), 0.7), ((40, 700), 0.7), ((400, 900), 0.03)], ids=str
)
@pytest.mark.parametrize("l1_ratio", [1.0, 0.6])
def test_every_point_of_a_path_is_optimal(l1_ratio, shape, density, storage):
    X, y = made_data(*shape, density=density)
    options = {"alphas": 30, "eps": 0.01, "fit_intercept": True, "tol": 1e-10}
    alphas, coefs, gaps, intercepts = enet_path(
        STORAGES[storage](X), y, l1_ratio=l1_ratio, **options
    )
    assert abs(coefs[:, 0]).max() < 1e-12 < abs(coefs[:, 1]).max()
    assert gaps.max() < 1e-4 * y.var()
    for alpha, coef, intercept in zip(alphas, coefs.T, intercepts, strict=True):
        model = ElasticNet(alpha, l1_ratio=l1_ratio)
        model.coef_, model.intercept_ = coef, intercept
        assert kkt_violation(model, X, y) < 1e-5


@pytest.mark.parametrize("options", [{}, {"alphas": [0.01, 1, 0.1]}, {"positive": True}], ids=str)
def test_lasso_path_agrees_with_scikit_learn(options):
    X, y = made_data()
    options = {"alphas": 20} | options
    ours, theirs = lasso_path(X, y, **options), peer.lasso_path(X, y, tol=1e-13, **options)
    assert_allclose(ours[0], theirs[0], strict=True)
    assert_allclose(ours[1], theirs[1], atol=1e-8, strict=True)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_a_path_by_lars_is_the_same_path(l1_ratio):
    X, y = made_data(30, 50)
    options = {"alphas": np.geomspace(100, 0.01, 25), "l1_ratio": l1_ratio}
    assert_allclose(
        enet_path(X, y, solver="lars", **options)[1], enet_path(X, y, **options)[1], atol=1e-7
    )


def test_a_path_starts_where_the_first_penalised_feature_enters():
    X, y = made_data()
    options = {"penalty_factor": [0, 1, 2, np.inf, 1, 0.5], "fit_intercept": True}
    alphas, coefs, _, _ = lasso_path(X, y, **options)
    assert coefs[0, 0] != 0
    assert abs(coefs[1:, 0]).max() < 1e-9
    assert Lasso(0.999 * alphas[0], **options).fit(X, y).coef_[1:].any()


def test_paths_refuse_what_they_would_get_wrong():
    X, y = made_data()
    with pytest.raises(ValueError, match="multi-task"):
        lasso_path(X, np.column_stack([y, y]))
    with pytest.raises(TypeError, match="tolerance"):
        lasso_path(X, y, tolerance=1)
    with pytest.raises(ValueError, match="'alphas' parameter"):
        lasso_path(X, y, alphas=[-1.0])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_a_logistic_path_holds_the_separate_fits(l1_ratio, n_classes):
    X, y = made_data(n_classes=n_classes)
    Cs, coefs, intercepts = logistic_path(X, y, Cs=6, l1_ratio=l1_ratio)
    assert (np.diff(Cs) > 0).all()
    assert abs(coefs[..., 0]).max() < (1e-8 if l1_ratio else 2e-3)
    for k in (1, 5):
        model = LogisticRegression(C=Cs[k], l1_ratio=l1_ratio).fit(X, y)
        assert_allclose(coefs[..., k], np.squeeze(model.coef_), atol=1e-6, strict=True)
        assert_allclose(intercepts[..., k], model.intercept_, atol=1e-6)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", [(80, 8), (25, 400)])
@pytest.mark.parametrize("positive", [False, True])
def test_the_lasso_by_lars_is_the_lasso_at_every_knot(positive, shape, storage):
    X, y = made_data(*shape)
    model = LassoLars(0.01, positive=positive).fit(STORAGES[storage](X), y)
    assert model.alphas_[-1] == pytest.approx(0.01)
    assert sorted(model.active_) == np.flatnonzero(model.coef_).tolist()
    for alpha, coef in list(zip(model.alphas_, model.coef_path_.T, strict=True))[::3]:
        assert_allclose(coef, Lasso(alpha, positive=positive).fit(X, y).coef_, atol=1e-7)


def test_a_path_on_wide_sparse_rows_takes_few_passes_at_every_strength():
    X, y = made_data(1500, 4000, 2, density=0.01)
    X, y = normalize(STORAGES["csr"](X)), y * (np.arange(1500) % 2)
    search = LogisticRegressionCV(cv=3).fit(X, y)
    assert search.n_iter_.max() < 30


def test_lars_agrees_with_scikit_learn():
    X, y = load_diabetes(return_X_y=True)
    for ours, theirs in [
        (Lars(n_nonzero_coefs=4), peer.Lars(n_nonzero_coefs=4)),
        (LassoLars(0.02), peer.LassoLars(0.02)),
    ]:
        ours.fit(X, y), theirs.fit(X, y)
        for name in ("coef_", "intercept_", "alphas_", "coef_path_", "active_", "n_iter_"):
            assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7, err_msg=name)


def test_an_alpha_on_a_knot_ends_there():
    X, y = load_diabetes(return_X_y=True)
    knots = LassoLars(0.0).fit(X, y).alphas_
    for k in range(1, 8):
        assert_allclose(LassoLars(knots[k]).fit(X, y).alphas_, knots[: k + 1])


def test_lars_keeps_the_correlations_of_its_features_equal():
    X, y = made_data(60, 25)
    alphas, active, coefs = lars_path(X, y)
    pulls = abs(X.T @ (y[:, None] - X @ coefs)) / 60
    for k, alpha in enumerate(alphas):
        assert_allclose(pulls[active[: k + 1], k], alpha, atol=1e-9)
        assert pulls[:, k].max() <= alpha + 1e-9


def test_soft_threshold():
    assert_array_equal(soft_threshold([-3, -0.5, 0, 1, 2.5], 1), [-2, 0, 0, 0, 1.5])
    assert soft_threshold(3, np.inf) == 0
    with pytest.raises(ValueError, match="from 0 up"):
        soft_threshold(1, -1)
