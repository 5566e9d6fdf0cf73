"""The cross-validated linear models choose what a loop over plain fits would."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as peer
from sklearn.base import clone, is_classifier
from sklearn.metrics import f1_score, log_loss, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
)

from tests.linear_reference import STORAGES, made_data
from widemargin import (
    ElasticNetCV,
    Lasso,
    LassoCV,
    LinearSVC,
    LinearSVCCV,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    RidgeCV,
    lars_path,
    lasso_path,
)
from widemargin.tuning.linear_folds import curve_of

ALPHAS = [1.0, 0.3, 0.1, 0.03]
BOOTSTRAP = [(np.random.default_rng(k).integers(0, 60, 60), np.arange(60, 80)) for k in range(3)]


def fold_scores(model, name, values, X, y, **options):
    results = GridSearchCV(model, {name: values}, **options).fit(X, y).cv_results_
    return np.array([scores for key, scores in results.items() if key.startswith("split")])


@pytest.mark.parametrize("storage", ["rows", "csc"])
@pytest.mark.parametrize("n_features", [6, 300])
@pytest.mark.parametrize(
    "cv", [KFold(4), TimeSeriesSplit(3), ShuffleSplit(7, random_state=0), BOOTSTRAP], ids=range(4)
)
def test_lasso_folds_equal_separate_fits(cv, n_features, storage):
    X, y = made_data(80, n_features)
    X[:-5, 0] = 0  # constant in some folds
    search = LassoCV(alphas=ALPHAS, cv=cv, standardize=True).fit(STORAGES[storage](X), y)
    plain, scoring = Lasso(standardize=True), "neg_mean_squared_error"
    expected = -fold_scores(plain, "alpha", ALPHAS, X, y, cv=cv, scoring=scoring)
    assert_allclose(search.mse_path_, expected.T, rtol=1e-6)
    assert search.alpha_ == ALPHAS[expected.mean(axis=0).argmin()]
    assert_allclose(search.coef_, plain.set_params(alpha=search.alpha_).fit(X, y).coef_, atol=1e-8)


@pytest.mark.parametrize("l1_ratio", [0.7, [0.2, 1.0]], ids=str)
def test_the_elastic_net_search_agrees_with_scikit_learn(l1_ratio):
    X, y = made_data(90, 20)
    weights = np.random.default_rng(0).uniform(0.5, 2, 90)
    ours = ElasticNetCV(l1_ratio=l1_ratio, alphas=15).fit(X, y, weights)
    theirs = peer.ElasticNetCV(l1_ratio=l1_ratio, alphas=15, tol=1e-12).fit(X, y, weights)
    for name in ("alpha_", "alphas_", "l1_ratio_", "mse_path_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6, 1e-9, strict=True)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "scoring",
    ["accuracy", "neg_log_loss", "roc_auc_ovr", make_scorer(f1_score, average="macro")],
    ids=range(4),
)
def test_logistic_folds_equal_separate_fits(scoring, n_classes):
    X, y = made_data(90, 5, n_classes)
    Cs, shared = [1.0, 0.01, 30.0], {"class_weight": "balanced", "standardize": True}
    search = LogisticRegressionCV(Cs=Cs, scoring=scoring, use_legacy_attributes=False, **shared)
    expected = fold_scores(LogisticRegression(**shared), "C", Cs, X, y, scoring=scoring)
    assert_allclose(search.fit(X, y).scores_[:, 0], expected, rtol=1e-6)
    assert_allclose(search.coef_, LogisticRegression(C=search.C_, **shared).fit(X, y).coef_, 1e-6)


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_logistic_search_has_scikit_learns_attributes(legacy, refit):
    if legacy and hasattr(peer.LogisticRegressionCV(), "alphas"):
        pytest.skip("scikit-learn has dropped the legacy shapes")
    X, y = made_data(90, 4, 3)
    shared = {"Cs": [0.05, 0.5, 5], "scoring": "neg_log_loss", "refit": refit}
    ours = LogisticRegressionCV(use_legacy_attributes=legacy, **shared).fit(X, y)
    theirs = peer.LogisticRegressionCV(solver="newton-cg", tol=1e-10, **shared)
    theirs.set_params(use_legacy_attributes=legacy).fit(X, y)
    for name in ("C_", "Cs_", "scores_", "coefs_paths_", "coef_", "intercept_"):
        own, other = getattr(ours, name), getattr(theirs, name)
        own, other = (own[2], other[2]) if isinstance(own, dict) else (own, other)
        assert_allclose(own, other, atol=1e-6, strict=True, err_msg=name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape


@pytest.mark.parametrize("options", [{}, {"loss": "hinge"}, {"penalty": "l1"}], ids=str)
def test_svm_folds_equal_separate_fits(options):
    X, y = made_data(90, 5, 2)
    Cs = [0.1, 1.0, 10.0]
    search = LinearSVCCV(Cs=Cs, scoring="roc_auc", **options).fit(X, y)
    assert_allclose(
        search.scores_, fold_scores(LinearSVC(**options), "C", Cs, X, y, scoring="roc_auc")
    )
    assert search.C_ == Cs[search.scores_.mean(axis=0).argmax()]


def test_a_number_of_folds_keeps_groups_together():
    X, y = made_data()
    groups = np.arange(80) % 11
    splits = list(GroupKFold(3).split(X, y, groups))
    grouped = LassoCV(cv=3).fit(X, y, groups=groups)
    assert_array_equal(grouped.mse_path_, LassoCV(cv=splits).fit(X, y).mse_path_)


@pytest.mark.parametrize("storage", ["rows", "csr"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(25, 4), (12, 30)])
def test_ridge_leaves_each_row_out_exactly(shape, fit_intercept, storage):
    X, y = made_data(*shape)
    rng = np.random.default_rng(0)
    weights, factors = rng.uniform(0.5, 2, len(y)), rng.uniform(0.5, 2, shape[1])
    weights[3], factors[1] = 0, np.inf
    shared = {"fit_intercept": fit_intercept, "penalty_factor": factors}
    search = RidgeCV([0.1, 30.0, 2.0], store_cv_results=True, **shared)
    search.fit(STORAGES[storage](X), y, weights)
    for i, k in np.ndindex(len(y), 3):
        model = Ridge(search.alphas[k], **shared).fit(X, y, weights * (np.arange(len(y)) != i))
        error = model.predict(X[[i]])[0] - y[i]
        assert search.cv_results_[i, k] == pytest.approx(weights[i] * error**2, rel=1e-6)


@pytest.mark.parametrize(
    "options",
    [{}, {"alpha_per_target": True}, {"scoring": "neg_mean_absolute_error"}, {"cv": 4}],
    ids=str,
)
def test_the_ridge_search_agrees_with_scikit_learn(options):
    X, y = made_data(40, 12)
    Y = np.column_stack([y, np.random.default_rng(3).normal(size=40)])
    alphas = np.logspace(-2, 3, 11)
    ours, theirs = RidgeCV(alphas, **options).fit(X, Y), peer.RidgeCV(alphas, **options).fit(X, Y)
    for name in ("alpha_", "best_score_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), strict=True, err_msg=name)


def test_the_rules_on_a_known_curve():
    errors = np.array([1.5, 1.08, 1.0, 1.02]) + np.array([[0.1], [-0.1]])
    curve = curve_of("alpha", np.array(ALPHAS), "neg_mean_squared_error", -errors)
    assert_allclose(curve.standard_error, 0.1)
    assert [ALPHAS[curve.chosen(rule)] for rule in ("min", "1se")] == [0.1, 0.3]


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [3, 5, 0, 4, 1, 2]])
def test_one_standard_error_moves_to_the_stronger_penalty(order):
    X, y = made_data(80, 20)
    grid = np.geomspace(0.02, 3, 6)[order]
    for search, values in [(LassoCV(alphas=grid / 3), y), (RidgeCV(grid * 10), y)]:
        assert search.fit(X, values).alpha_ < search.set_params(rule="1se").fit(X, values).alpha_
    for kind in (LogisticRegressionCV, LinearSVCCV):
        search = kind(Cs=grid / 10, rule="1se").fit(X, y > 3)
        scores = np.squeeze(
            search.scores_[True] if type(search.scores_) is dict else search.scores_
        )
        means, errors = scores.mean(axis=0), scores.std(axis=0, ddof=1) / np.sqrt(5)
        is_within = means >= (means - errors)[means.argmax()]
        assert np.ravel(search.C_)[0] == search.Cs_[is_within].min() > search.Cs_.min()


@pytest.mark.parametrize(
    "scoring",
    [
        "neg_log_loss",
        make_scorer(log_loss, response_method="predict_proba", greater_is_better=False),
    ],
)
def test_a_class_of_one_row_warns_and_finishes(scoring):
    X = np.random.default_rng(0).normal(size=(81, 3))
    y = np.array(["b"] * 40 + ["c"] * 40 + ["a"])
    with pytest.warns(UserWarning, match="least populated class"):
        search = LogisticRegressionCV(cv=5, scoring=scoring, use_legacy_attributes=True).fit(X, y)
    assert np.isfinite(search.scores_["a"]).all()
    assert search.predict_proba(X).mean(axis=0) == pytest.approx([1 / 81, 40 / 81, 40 / 81])


@pytest.mark.filterwarnings("ignore:The least populated")
def test_a_fold_with_one_class_is_left_out():
    X = np.random.default_rng(0).normal(size=(41, 3))
    with pytest.warns(UserWarning, match="undefined on some folds"):
        search = LinearSVCCV().fit(X, np.arange(41) == 0)
    assert np.isnan(search.scores_).all(axis=1).sum() == 1


@pytest.mark.parametrize("shape", [(150, 120), (120, 400)])
@pytest.mark.parametrize("alphas", [[0.1, 3, 50], [1e-13, 1.0]])
def test_leave_one_out_is_the_same_for_few_alphas_as_for_many(shape, alphas):
    """Few are factored one by one, unless the system is all but singular."""
    X, y = made_data(*shape)
    X[:, 1] = X[:, 0]
    weights = np.random.default_rng(0).integers(0, 20, len(y)) * (shape[0] < shape[1]) + 0.0
    weights = weights if weights.any() else None
    few, many = (
        RidgeCV(grid, store_cv_results=True).fit(X, y, weights).cv_results_
        for grid in (alphas, [*alphas, *range(1, 20)])
    )
    assert_allclose(few[:, -1], many[:, len(alphas) - 1], rtol=1e-6, atol=1e-10)


def test_a_search_of_very_wide_rows_holds_a_piece_of_each_path_at_a_time():
    X, y = made_data(60, 30)
    narrow, wide = sp.csr_matrix(X), sp.csr_matrix(X)
    wide.resize(60, 400_000)
    wanted = LassoCV(eps=0.05).fit(narrow, y)
    tracemalloc.start()
    found = LassoCV(eps=0.05, cv=5, n_jobs=1).fit(wide, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * 8 * 100 * 400_000
    assert_allclose(found.mse_path_, wanted.mse_path_, rtol=1e-3)


HASHED = np.array([3, 70, 7000, 7001, 500_000, 999_998])


def hashed(X):
    rows = sp.csr_array(X)
    return sp.csr_array((rows.data, HASHED[rows.indices], rows.indptr), (len(X), 1_000_000))


@pytest.mark.parametrize(
    "search",
    [
        ElasticNetCV(l1_ratio=[0.5, 1], standardize=True),
        LassoCV(lower_bounds=-0.5),
        RidgeCV(),
        RidgeCV(cv=3, scoring=lambda model, X, y: model.score(X, y)),
        LogisticRegressionCV(Cs=3, use_legacy_attributes=False),
    ],
    ids=lambda search: type(search).__name__,
)
def test_empty_columns_change_no_search_and_cost_little(search):
    X, y = made_data(80, 6, 3 if is_classifier(search) else None)
    narrow, rows = clone(search).fit(sp.csr_array(X), y), hashed(X)
    tracemalloc.start()
    wide = clone(search).fit(rows, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * wide.coef_.nbytes
    assert_allclose(wide.cv_curve_.mean, narrow.cv_curve_.mean, rtol=1e-6)
    assert_allclose(wide.coef_[..., HASHED], narrow.coef_, atol=1e-7)
    if is_classifier(search):
        assert_allclose(wide.coefs_paths_[..., [*HASHED, -1]], narrow.coefs_paths_, atol=1e-7)


def test_paths_number_features_among_the_empty_columns():
    X, y = made_data()
    assert_allclose(lasso_path(hashed(X), y)[1][HASHED], lasso_path(X, y)[1], atol=1e-8)
    (_, active, coefs), (_, wide_active, wide_coefs) = lars_path(X, y), lars_path(hashed(X), y)
    assert wide_active == HASHED[active].tolist()
    assert_allclose(wide_coefs[HASHED], coefs, atol=1e-8)
