"""Every linear model reaches its optimum, by plain NumPy's account, whatever the route."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn import linear_model as peer
from sklearn import svm as peer_svm
from sklearn.base import clone, is_classifier

from tests.linear_reference import STORAGES, kkt_violation, made_data, objective
from widemargin import (
    ElasticNet,
    Lasso,
    LinearRegression,
    LinearSVC,
    LinearSVR,
    LogisticRegression,
    Ridge,
    RidgeClassifier,
)
from widemargin.rows.sparsity import sparse_if_mostly_zero

SMOOTH = [
    LogisticRegression(),
    LogisticRegression(multi_class="ovr", intercept_scaling=2.0),
    LinearSVC(),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.3),
    Ridge(3.0),
    RidgeClassifier(),
]
SPARSE = [
    LogisticRegression(l1_ratio=1.0),
    LogisticRegression(l1_ratio=0.5, fit_intercept=False),
    LinearSVC(penalty="l1", C=0.2),
    LinearSVC(penalty="elasticnet", l1_ratio=0.4, C=0.2),
    Lasso(0.1),
    ElasticNet(0.1, positive=True),
]
CORNERED = [LinearSVC(loss="hinge"), LinearSVR(epsilon=0.2)]


def data_for(model, n_rows=80, n_features=6, n_classes=2, **options):
    return made_data(n_rows, n_features, n_classes if is_classifier(model) else None, **options)


def changed(model, **parameters):
    return clone(model).set_params(**parameters)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", [(80, 6, 2), (90, 5, 4), (30, 120, 2)], ids=str)
@pytest.mark.parametrize("model", SMOOTH + SPARSE, ids=repr)
def test_small_fits_meet_the_optimality_conditions(model, shape, storage):
    X, y = data_for(model, *shape)
    model = clone(model).fit(STORAGES[storage](X), y)
    assert kkt_violation(model, X, y) < 1e-6
    assert model.certificate_.converged
    assert model.certificate_.objective == pytest.approx(objective(model, X, y), rel=1e-9)
    assert model.history_[-1] == pytest.approx(model.certificate_.objective)


@pytest.mark.parametrize(
    ("shape", "density", "storage"),
    [
        ((3000, 30, 2), 0.7, "rows"),
        ((1500, 40, 5), 0.7, "columns"),
        ((4000, 6, 12), 0.9, "rows"),
        ((150, 900, 2), 0.7, "rows"),
        ((700, 4000, 2), 0.01, "csr"),
        ((600, 1500, 3), 0.02, "csc"),
    ],
    ids=str,
)
@pytest.mark.parametrize("model", SMOOTH + SPARSE + CORNERED, ids=repr)
def test_larger_fits_come_within_tol_and_bound_their_gap(model, shape, density, storage):
    X, y = data_for(model, *shape, density=density)
    X = STORAGES[storage](X)
    if density < 0.1 and isinstance(model, ElasticNet):
        model = changed(model, alpha=1e-3)
    rough, fine = clone(model).fit(X, y), changed(model, tol=1e-9).fit(X, y)
    reached, least = objective(rough, X, y), objective(fine, X, y)
    assert -1e-9 <= reached / least - 1 <= 1e-4
    assert reached - least <= rough.certificate_.duality_gap + 1e-9 * least
    if model not in CORNERED:
        assert kkt_violation(fine, X, y) < 2e-3 * np.sqrt(least)


@given(
    model=st.sampled_from(SMOOTH + SPARSE),
    n_rows=st.integers(12, 60),
    n_features=st.integers(1, 25),
    storage=st.sampled_from(list(STORAGES)),
    seed=st.integers(0, 1000),
)
def test_factors_bounds_and_weights_give_the_constrained_optimum(
    model, n_rows, n_features, storage, seed
):
    rng = np.random.default_rng(seed)
    X, y = data_for(model, n_rows, n_features, seed=seed)
    weights = rng.uniform(0.1, 3, n_rows)
    factors = rng.choice([0.3, 1, 4, np.inf], n_features)
    factors[0] = 1.0 if is_classifier(model) else 0.0
    lower = rng.choice([-np.inf, -0.2, 0], n_features)
    lower[0] = 0.1
    upper = rng.choice([np.inf, 0.3], n_features)
    model = changed(model, penalty_factor=factors, lower_bounds=lower, upper_bounds=upper)
    if "positive" in model.get_params():
        model.set_params(positive=False)
    model.fit(STORAGES[storage](X), y, weights)
    assert kkt_violation(model, X, y, weights) < 1e-6
    assert ((lower <= model.coef_) & (model.coef_ <= upper)).all()


@pytest.mark.parametrize(
    ("model", "solver"),
    [
        *[(model, solver) for model in SMOOTH for solver in ("gd", "proximal", "cd", "newton")],
        *[(model, solver) for model in SPARSE for solver in ("proximal", "cd", "newton")],
        *[(model, "newton") for model in CORNERED],
        *[(model, "lars") for model in SPARSE[-2:]],
        *[(model, "cholesky") for model in SMOOTH[-2:]],
        (LogisticRegression(), "saga"),
    ],
    ids=repr,
)
def test_the_textbook_solvers_reach_the_same_optimum(model, solver):
    X, y = data_for(model, n_classes=3)
    best, named = clone(model).fit(X, y), changed(model, solver=solver).fit(X, y)
    assert objective(named, X, y) == pytest.approx(objective(best, X, y), rel=1e-8)
    assert_allclose(named.coef_, best.coef_, atol=1e-4)
    assert named.history_[0] > named.history_[-1] == pytest.approx(objective(named, X, y))


def test_a_learning_rate_takes_the_textbook_step():
    X, y = made_data()
    with pytest.warns(UserWarning, match="max_iter=3"):
        model = Ridge(8.0, solver="gd", learning_rate=0.1, max_iter=3, fit_intercept=False).fit(
            X, y
        )
    w = np.zeros(6)
    for _ in range(3):
        w = w * (1 - 0.1 * 8.0 / 80) - 0.1 * X.T @ (X @ w - y) / 80
    assert_allclose(model.coef_, w)
    with pytest.raises(ValueError, match=r"diverges: learning_rate=5\.0"):
        Ridge(solver="gd", learning_rate=5.0).fit(X, y)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (LogisticRegression(), peer.LogisticRegression(solver="newton-cholesky", tol=1e-12)),
        (LinearSVC(intercept_scaling=1.0), peer_svm.LinearSVC(tol=1e-12)),
        (
            LinearSVC(intercept_scaling=3.0, class_weight="balanced", loss="hinge"),
            peer_svm.LinearSVC(
                intercept_scaling=3, class_weight="balanced", loss="hinge", tol=1e-9, max_iter=10**7
            ),
        ),
        (LinearSVR(epsilon=0.2), peer_svm.SVR(kernel="linear", epsilon=0.2, tol=1e-9)),
        (ElasticNet(0.1), peer.ElasticNet(0.1, tol=1e-13)),
        (Ridge(2.0), peer.Ridge(2.0)),
        (RidgeClassifier(class_weight={0: 3}), peer.RidgeClassifier(class_weight={0: 3})),
        (LinearRegression(), peer.LinearRegression()),
        (LinearRegression(positive=True), peer.LinearRegression(positive=True)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_agrees_with_scikit_learn(ours, theirs):
    X, y = data_for(ours, n_classes=3)
    ours, theirs = clone(ours).fit(X, y), clone(theirs).fit(X, y)
    assert_allclose(ours.coef_, np.squeeze(theirs.coef_), atol=2e-5, strict=True)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)


@pytest.mark.parametrize("shape", [(60, 5), (15, 40)])
@pytest.mark.parametrize("name", ["Ridge", "Lasso", "LinearRegression"])
def test_several_targets_are_fitted_as_each_alone(name, shape):
    model = {"Ridge": Ridge(), "Lasso": Lasso(0.1), "LinearRegression": LinearRegression()}[name]
    X, _ = made_data(*shape)
    Y = X[:, :4] + np.random.default_rng(1).normal(size=(len(X), 4))
    together = clone(model).fit(X, Y)
    assert_allclose(together.coef_, [clone(model).fit(X, y).coef_ for y in Y.T], atol=1e-9)
    assert together.predict(X).shape == Y.shape


def test_ridge_takes_an_alpha_for_each_target():
    X, y = made_data()
    Y, alphas = np.column_stack([y, -y, y * y]), np.array([0.1, 50, 3])
    assert_allclose(Ridge(alphas).fit(X, Y).coef_, peer.Ridge(alphas).fit(X, Y).coef_)


@pytest.mark.parametrize("storage", ["rows", "csr"])
@pytest.mark.parametrize("shape", [(40, 6), (10, 30)])
def test_least_squares_gives_the_shortest_of_equal_fits(shape, storage):
    X, y = made_data(*shape)
    X[:, 1] = 2 * X[:, 0]
    shortest = np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ (y - y.mean())
    assert_allclose(LinearRegression().fit(STORAGES[storage](X), y).coef_, shortest, atol=1e-7)


def test_least_squares_keeps_its_digits_on_raw_powers():
    x = np.linspace(0, 20, 21)
    X = np.vander(x, 6, increasing=True)[:, 1:]
    assert_allclose(LinearRegression().fit(X, 1 + X.sum(axis=1)).coef_, 1, atol=2e-6)


def test_a_hardly_penalised_svr_is_least_absolute_deviation():
    X, y = made_data(50, 3)
    columns = np.column_stack([X, np.ones(50), np.eye(50), -np.eye(50)])
    bounds = [(None, None)] * 4 + [(0, None)] * 100
    least = linprog([0] * 4 + [1] * 100, A_eq=columns, b_eq=y, bounds=bounds).fun
    assert abs(LinearSVR(C=1e6).fit(X, y).predict(X) - y).sum() == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("storage", ["rows", "csr"])
@pytest.mark.parametrize("model", SMOOTH + SPARSE[:1] + SPARSE[2:] + CORNERED, ids=repr)
def test_standardize_equals_a_fit_on_scaled_columns(model, storage):
    X, y = data_for(model)
    X *= [1, 100, 0.01, 3, 1e4, 1]
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    inside = changed(model, standardize=True).fit(STORAGES[storage](X), y)
    outside = clone(model).fit(scaled, y)
    assert_allclose(inside.coef_ * X.std(axis=0), outside.coef_, atol=2e-5)


@pytest.mark.parametrize("model", SMOOTH + SPARSE + CORNERED, ids=repr)
def test_weights_are_repeats_and_row_order_does_not_matter(model):
    X, y = data_for(model, n_classes=3)
    rng = np.random.default_rng(2)
    counts = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    weighted, repeated = clone(model).fit(X, y, counts), clone(model).fit(X[rows], y[rows])
    assert_allclose(weighted.coef_, repeated.coef_, atol=2e-6)


@pytest.mark.parametrize(
    "model", [LogisticRegression(), LinearSVC(), Lasso(1e-6), Ridge()], ids=repr
)
def test_a_million_sparse_columns_are_never_made_dense(model):
    rng = np.random.default_rng(0)
    X = sp.random_array((20_000, 1_000_000), density=5e-6, format="csr", random_state=rng)
    y = rng.integers(0, 2, 20_000)
    assert clone(model).fit(X, y).score(X, y) > 0.7


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("offset", [0, 1e8])
def test_a_large_array_of_mostly_zeros(order, offset):
    rng = np.random.default_rng(0)
    X = sp.random_array((3000, 200), density=0.04, rng=rng).toarray(order)
    X[:, 0] = rng.normal(size=3000)
    y = X @ rng.normal(size=200) + rng.normal(size=3000) > 0
    model = LogisticRegression(l1_ratio=0.5, tol=1e-12)
    wanted = clone(model).fit(sp.csr_array(X), y).coef_
    X[:, 0] += offset
    assert sp.issparse(sparse_if_mostly_zero(X)) == (offset == 0)
    assert_allclose(model.fit(X, y).coef_, wanted, atol=1e-4)


@pytest.mark.parametrize("storage", ["rows", "columns", "csr"])
@pytest.mark.parametrize("model", [SMOOTH[0], SMOOTH[2], SPARSE[0], *CORNERED], ids=repr)
def test_tall_fits_with_rare_features_and_classes_come_within_tol(model, storage):
    """These start from fewer rows, and sample their Hessians."""
    rng = np.random.default_rng(3)
    X, y = made_data(40_000, 16)
    X[:, 8:] *= rng.random((len(X), 8)) < np.geomspace(1e-4, 1e-2, 8)
    y = y > np.quantile(y, 0.95) if is_classifier(model) else y
    X, weights = STORAGES[storage](X), rng.integers(0, 3, len(y)).astype(float)
    rough = changed(model, C=30).fit(X, y, weights)
    fine = changed(model, C=30, solver="newton", tol=1e-9).fit(X, y, weights)
    assert -1e-9 <= objective(rough, X, y, weights) / objective(fine, X, y, weights) - 1 <= 1e-4


@pytest.mark.parametrize("storage", ["rows", "csr"])
@pytest.mark.parametrize("model", [SMOOTH[2], SMOOTH[3], *CORNERED], ids=repr)
def test_nearly_separable_rows_take_few_steps(model, storage):
    rng = np.random.default_rng(4)
    X, weights = rng.normal(size=(700, 160)), rng.integers(0, 9, 700).astype(float)
    y = X @ rng.normal(size=160) + 4 * rng.normal(size=700)
    model = changed(model, C=100, **{"epsilon": 6.0} if not is_classifier(model) else {})
    X, y = STORAGES[storage](X), y > 0 if is_classifier(model) else y
    found = clone(model).fit(X, y, weights)
    fine = changed(model, solver="newton", tol=1e-9).fit(X, y, weights)
    assert found.n_iter_ < 40 < fine.n_iter_
    assert objective(found, X, y, weights) / objective(fine, X, y, weights) - 1 <= 1e-4


@pytest.mark.parametrize("noise", [0, 1e-9])
def test_least_squares_tells_dependent_columns_from_nearly_dependent(noise):
    rng = np.random.default_rng(5)
    X = np.hstack([np.eye(k)[rng.integers(0, k, 300)] for k in (3, 7)])
    hidden = rng.normal(size=300)
    X[:, 0] += noise * hidden
    y = X @ rng.normal(size=10) + hidden
    model = LinearRegression().fit(X, y)
    shortest = np.linalg.pinv(X - X.mean(axis=0), 1e-12) @ (y - y.mean())
    assert_allclose(model.predict(X), (X - X.mean(axis=0)) @ shortest + y.mean(), atol=1e-4)
    assert noise or np.allclose(model.coef_, shortest)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("seed", range(8))
def test_rare_separable_features_do_not_end_a_fit_early(seed, l1_ratio):
    """Newton's model foretells only a part of what such features have to give."""
    rng = np.random.default_rng(seed)
    X = rng.standard_t(1.5, (3000, 60)) * (rng.random((3000, 60)) < np.geomspace(1, 1e-3, 60))
    y = np.sign(X) @ rng.normal(size=60) + 6 * rng.normal(size=3000) > 0
    model = LogisticRegression(C=1e4, l1_ratio=l1_ratio)
    reached, least = (objective(changed(model, tol=t).fit(X, y), X, y) for t in (1e-4, 1e-10))
    assert reached / least - 1 <= 1e-4


@pytest.mark.parametrize("seed", range(4))
def test_l1_on_raw_and_nearly_dependent_columns(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(5000, 100)) @ (0.03 * np.eye(100) + np.outer(*rng.normal(size=(2, 100))))
    scores = X @ rng.normal(size=100)
    X, y = X * 10 ** rng.uniform(-2, 4, 100), scores / scores.std() > 0.1 * rng.normal(size=5000)
    model = LogisticRegression(C=100, l1_ratio=0.5)
    reached, least = (objective(changed(model, tol=t).fit(X, y), X, y) for t in (1e-4, 1e-10))
    assert reached / least - 1 <= 1e-4


@pytest.mark.parametrize(
    "model", [LogisticRegression(l1_ratio=1), LinearSVC(penalty="l1")], ids=repr
)
@pytest.mark.parametrize("seed", range(3))
def test_l1_finds_what_lies_between_two_all_but_equal_columns(model, seed):
    rng = np.random.default_rng(seed)
    X, signal = rng.normal(size=(5000, 10)) * 30, rng.normal(size=5000)
    y = signal + 0.3 * rng.normal(size=5000) > 0
    X[:, -1] = X[:, -2] + 1e-4 * signal
    model = changed(model, C=1e4).fit(X, y)
    # The same columns, but for a change of basis, give the coefficients without a penalty.
    plain = changed(model, penalty_factor=np.zeros(10)).fit(np.c_[X[:, :-1], signal], y)
    rival, (*others, twin, difference) = clone(model).fit(X, y), plain.coef_[0]
    rival.coef_[0] = [*others, twin - 1e4 * difference, 1e4 * difference]
    rival.intercept_[:] = plain.intercept_
    assert objective(model, X, y) <= objective(rival, X, y) * (1 + 1e-4)


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_separable_raw_columns_reach_their_tiny_objective_in_few_steps(l1_ratio):
    X, _ = made_data(800, 60)
    y = X[:, :5].sum(axis=1) > 2
    X *= 1e4
    model = LogisticRegression(C=1e5, l1_ratio=l1_ratio).fit(X, y)
    least = objective(changed(model, tol=1e-9).fit(X, y), X, y)
    assert objective(model, X, y) / least - 1 <= 1e-4
    assert model.n_iter_.max() < 100


@pytest.mark.parametrize("model", [SMOOTH[0], SMOOTH[2], SPARSE[4], CORNERED[1]], ids=repr)
@pytest.mark.parametrize("storage", ["csr", "csc"])
def test_empty_columns_change_nothing(model, storage):
    X, y = data_for(model, n_classes=3)
    columns = np.array([3, 70, 7000, 7001, 50_000, 99_998])
    wide = sp.lil_array((len(X), 100_000))
    wide[:, columns] = X
    found = changed(model, warm_start=True).fit(STORAGES[storage](wide), -y).fit(wide.tocsr(), y)
    assert_allclose(found.coef_[..., columns], clone(model).fit(X, y).coef_, atol=1e-5)
    assert np.count_nonzero(found.coef_) == np.count_nonzero(found.coef_[..., columns])


def test_l1_softmax_with_many_classes_comes_within_tol():
    X, y = made_data(2000, 40, 30)
    model = LogisticRegression(l1_ratio=1)
    reached, least = (objective(changed(model, tol=t).fit(X, y), X, y) for t in (1e-4, 1e-7))
    assert reached / least - 1 <= 1e-4


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("seed", "wild"), [(9, 1e5), (6, 1e7), (8, 1e7), (17, 1e7)])
def test_a_few_wild_values_do_not_hide_their_column(seed, wild, l1_ratio):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40_000, 10))
    y = X @ rng.normal(size=10) + 0.3 * rng.normal(size=len(X)) > 0
    X[rng.choice(len(X), 3), 0] = wild
    model = LogisticRegression(l1_ratio=l1_ratio)
    reached, least = (objective(changed(model, tol=t).fit(X, y), X, y) for t in (1e-4, 1e-13))
    assert reached / least - 1 <= 1e-4


@pytest.mark.parametrize("storage", ["csr", "csc"])
@pytest.mark.parametrize("model", [SMOOTH[0], SMOOTH[4], SPARSE[0], SPARSE[4]], ids=repr)
def test_a_date_among_sparse_columns_fits_as_it_does_among_dense(model, storage):
    X, y = data_for(model, 3000, 12)
    X[:, 0] += 20_240_100
    found, wanted = clone(model).fit(STORAGES[storage](X), y), clone(model).fit(X, y)
    assert objective(found, X, y) == pytest.approx(objective(wanted, X, y), rel=1e-5)


@pytest.mark.parametrize("shape", [(1000, 250), (200, 2000), (4000, 60)])
def test_l1_near_a_hard_margin_ends_at_the_optimum(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = X @ (rng.normal(size=shape[1]) * (rng.random(shape[1]) < 0.5)) > 0
    model = LinearSVC(C=1000, penalty="l1").fit(X, y)
    assert model.n_iter_ < 100
    assert model.certificate_.duality_gap <= 1e-3 * objective(model, X, y)
