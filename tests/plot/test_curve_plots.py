"""The plots of scores and objectives draw the numbers that they claim to."""

import numpy as np
import pytest
from sklearn import linear_model, model_selection
from sklearn.datasets import load_diabetes, load_iris, make_moons
from sklearn.pipeline import make_pipeline

from widemargin import (
    SVC,
    SVCCV,
    ElasticNetCV,
    Lasso,
    LassoCV,
    LinearSVCCV,
    LogisticRegression,
    LogisticRegressionCV,
    RidgeCV,
    plot,
)

X, y = make_moons(100, noise=0.3, random_state=0)
VALUES = X @ [2, 0.5] + np.random.default_rng(0).normal(size=100)
GRID = {"C": [0.1, 1, 10], "gamma": [0.5, 2]}


@pytest.mark.parametrize(
    "search",
    [
        SVCCV(Cs=GRID["C"], gammas=GRID["gamma"]),
        model_selection.GridSearchCV(SVC(), GRID),
        model_selection.GridSearchCV(make_pipeline(SVC()), {f"svc__{k}": GRID[k] for k in GRID}),
    ],
)
def test_score_map_has_a_cell_for_each_point(search, ax, drawn):
    assert plot.score_map(search.fit(X, y), ax=ax) is ax
    assert np.allclose(ax.collections[0].get_array().ravel(), search.cv_results_["mean_test_score"])
    assert drawn("chosen").get_xydata()[0, ::-1].tolist() == list(search.best_params_.values())


def test_score_map_needs_both_parameters(ax):
    with pytest.raises(ValueError, match="no results for gamma"):
        plot.score_map(SVCCV(kernel="linear", Cs=[1]).fit(X, y), ax=ax)


def test_validation_curve_names_bias_and_variance(ax, drawn):
    gammas = [0.01, 3, 1000]
    assert plot.validation_curve(SVC(), X, y, "gamma", gammas[::-1], ax=ax) is ax
    scores = [model_selection.cross_val_score(SVC(gamma=gamma), X, y).mean() for gamma in gammas]
    assert np.allclose(drawn("held out").get_xydata(), np.column_stack([gammas, scores]))
    assert [text.get_text().split()[-1] for text in ax.texts] == ["bias", "variance"]


def test_validation_curve_takes_names(ax, drawn):
    plot.validation_curve(SVC(C=10), X, y, "kernel", ["linear", "rbf"], ax=ax)
    assert drawn("best").get_label() == "best: rbf"


def test_learning_curve_copes_with_sorted_rows(ax, drawn):
    order = y.argsort()
    assert plot.learning_curve(SVC(gamma=1000), X[order], y[order], ax=ax) is ax
    assert drawn("training").get_xydata()[-1].tolist() == [80, 1]
    gap = 1 - drawn("held out").get_ydata()[-1]
    assert drawn("variance").get_label() == f"variance: {gap:.2g}"


def test_cv_curve_marks_both_rules(ax, drawn):
    rows, values = load_diabetes(return_X_y=True)
    search = LassoCV(alphas=30).fit(rows, values)
    assert plot.cv_curve(search, ax=ax) is ax
    assert np.allclose(drawn("mean").get_ydata(), search.mse_path_.mean(axis=1))
    assert drawn("best").get_xdata()[0] == search.alpha_
    cautious = LassoCV(alphas=30, rule="1se").fit(rows, values).alpha_
    assert drawn("within one").get_xdata()[0] == cautious > search.alpha_
    with pytest.raises(ValueError, match="Pass a fitted LassoCV"):
        plot.cv_curve(Lasso().fit(rows, values), ax=ax)


@pytest.mark.parametrize(
    "search",
    [
        LassoCV(alphas=10, standardize=True),
        ElasticNetCV(alphas=10, l1_ratio=[0.2, 0.9]),
        RidgeCV(),
        LogisticRegressionCV(Cs=5, l1_ratios=[0, 1]),
        LinearSVCCV(Cs=5, penalty="l1"),
    ],
    ids=lambda search: type(search).__name__,
)
def test_coefficient_paths_pass_through_the_chosen_model(search, ax, drawn):
    rows, labels = load_iris(return_X_y=True, as_frame=True)
    coef = np.atleast_2d(search.fit(rows, labels).coef_)
    assert plot.coefficient_path(search, rows, labels, output=len(coef) - 1, ax=ax) is ax
    path = dict(drawn(" petal width").get_xydata().tolist())
    assert path[drawn("best").get_xdata()[0]] == pytest.approx(coef[-1, 3], rel=1e-3)
    with pytest.raises(ValueError, match="output must be from 0 to"):
        plot.coefficient_path(search, rows, labels, output=3, ax=ax)


def test_losses_follow_their_formulas(ax, drawn):
    assert plot.losses(["hinge", "logistic", "squared_hinge"], ax=ax) is ax
    margins = drawn("hinge").get_xdata()
    assert np.allclose(drawn("hinge").get_ydata(), np.maximum(0, 1 - margins))
    assert np.allclose(drawn("squared hinge").get_ydata(), np.maximum(0, 1 - margins) ** 2)
    assert np.allclose(drawn("logistic").get_ydata(), np.log1p(np.exp(-margins)))
    with pytest.raises(ValueError, match="no loss 'huber'"):
        plot.losses("huber", ax=ax)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 1e-9])
def test_the_ball_touches_the_contour_at_the_solution(l1_ratio, ax, drawn):
    assert plot.penalty_ball(X, VALUES, 0.3, l1_ratio, ax=ax) is ax
    peer = linear_model.ElasticNet(0.3, l1_ratio=l1_ratio, tol=1e-8).fit(X, VALUES)
    assert np.allclose(drawn("solution").get_xydata()[0], peer.coef_, atol=1e-5)

    def penalty(coefs):
        return (l1_ratio * np.abs(coefs) + (1 - l1_ratio) * coefs**2 / 2).sum(axis=-1)

    def loss(coefs):
        return np.var(VALUES - coefs @ X.T, axis=-1)

    ball = drawn("equal penalty").get_xy()
    assert np.allclose(penalty(ball), penalty(peer.coef_), atol=1e-4)
    assert np.allclose(loss(drawn("equal loss").get_xydata()), loss(peer.coef_), atol=1e-4)
    assert loss(ball).min() > loss(peer.coef_) - 1e-4
    ends = drawn("path").get_xydata()[[0, -1]]
    assert np.allclose(ends, [[0, 0], drawn("least squares").get_xydata()[0]], atol=5e-3)


@pytest.mark.parametrize(
    ("rows", "message"), [(X[:, :1], "two columns"), (X[:, [0, 0]], "multiple of the other")]
)
def test_the_ball_needs_two_distinct_columns(rows, message, ax):
    with pytest.raises(ValueError, match=message):
        plot.penalty_ball(rows, VALUES, 0.3, ax=ax)


def test_convergence_draws_each_solvers_history(ax, drawn):
    assert plot.convergence(LogisticRegression(), X, y, ["gd", "newton"], ax=ax) is ax
    history = LogisticRegression(solver="gd").fit(X, y).history_
    assert np.allclose(drawn("gd").get_ydata(), history / history[-1] - 1)
    assert len(drawn("newton").get_ydata()) < len(history)


def test_convergence_takes_settings_by_name(ax, drawn):
    plot.convergence(Lasso(0.1), X, VALUES, {"two sweeps": {"solver": "cd"}}, ax=ax)
    assert drawn("two sweeps").get_ydata()[-1] < 1e-12
    with pytest.raises(ValueError, match="no choice of solver"):
        plot.convergence(SVC(), X, y, ["gd"], ax=ax)


def test_a_learning_curve_starts_with_a_row_of_the_rare_class():
    X, y = np.random.default_rng(0).normal(size=(50, 3)), np.arange(50) >= 45
    assert plot.learning_curve(SVC(), X, y).lines[0].get_xdata()[0] == 4
