"""The linear estimators as scikit-learn's users meet them, with awkward input too."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, svm
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import widemargin.linear_model
from tests.linear_reference import STORAGES, made_data, objective
from widemargin import (
    Lars,
    Lasso,
    LassoCV,
    LassoLars,
    LinearSVC,
    LinearSVR,
    LogisticRegression,
    Ridge,
    lasso_path,
)

KINDS = [
    kind
    for kind in vars(widemargin.linear_model).values()
    if isinstance(kind, type) and issubclass(kind, BaseEstimator)
]
every_kind = pytest.mark.parametrize("kind", KINDS)
H = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]], float)


def made(kind, **parameters):
    """Return an estimator whose penalty leaves some features in use, and whose search is short."""
    model = kind()
    known = model.get_params()
    short = {"alpha": 0.05, "Cs": [0.1, 1.0], "alphas": [0.03, 0.3]}
    return model.set_params(**{k: v for k, v in short.items() if k in known} | parameters)


def data_for(kind, n_rows=60, n_features=5):
    return made_data(n_rows, n_features, 3 if is_classifier(kind()) else None)


@every_kind
@pytest.mark.filterwarnings("ignore")
def test_passes_the_estimator_checks(kind):
    model = made(kind, cv=3) if "Cs" in kind().get_params() else kind()
    results = check_estimator(model, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.__name__ != "LinearSVCCV"])
def test_has_the_parameters_and_defaults_of_scikit_learn(kind):
    name = kind.__name__
    theirs = (getattr(linear_model, name, None) or getattr(svm, name))().get_params()
    ours = kind().get_params()
    differing = {k for k, v in theirs.items() if ours[k] != v and v not in ("warn", "deprecated")}
    assert differing <= {"solver", "max_iter", "intercept_scaling", "l1_ratios"}


@every_kind
def test_rows_of_no_weight_are_left_out(kind):
    X, y = data_for(kind)
    weighted, alone = made(kind), made(kind)
    if "cv" in weighted.get_params():
        splits = [(np.arange(0, 40, 2), np.arange(1, 40, 2)), (np.arange(25), np.arange(25, 40))]
        alone.set_params(cv=splits)
        weighted.set_params(cv=[(np.r_[0:20, train + 20], test + 20) for train, test in splits])
    X[:20] *= 1e3
    weighted.fit(X, y, np.arange(60) >= 20)
    assert_allclose(weighted.coef_, alone.fit(X[20:], y[20:]).coef_, atol=1e-6)


@pytest.mark.parametrize("kind", [LogisticRegression, LinearSVC])
@pytest.mark.parametrize("storage", ["rows", "csr"])
def test_raw_columns_converge_by_default(kind, storage):
    X, y = made_data(500, 6, 2)
    raw = X * [1e4, 1, 1, 1, 1, 1] + [0, 1e4, 0, 0, 0, 0]
    model = kind().fit(STORAGES[storage](raw), y)
    same = kind(penalty_factor=[1e-8, 1, 1, 1, 1, 1]).fit(X, y)
    assert objective(model, raw, y) == pytest.approx(objective(same, X, y), rel=1e-8)


def test_float32_far_from_zero_equals_float64():
    X, y = made_data(400, 5)
    X = (X + 1e4).astype(np.float32)
    assert_allclose(LassoCV().fit(X, y).coef_, LassoCV().fit(X.astype(float), y).coef_, atol=1e-6)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if not is_classifier(kind())])
def test_a_constant_target_is_predicted(kind):
    X, _ = made_data(30, 4)
    model = kind().fit(X, np.full(30, 7.0))
    assert_array_equal(model.predict(X), 7)
    assert not model.coef_.any()


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(
    "model", [Lasso(0.05, warm_start=True), Lasso(0.0), Ridge(), Lars(), LassoLars(0.05)], ids=repr
)
def test_constant_columns_get_no_coefficient(model, storage):
    X, y = made_data()
    expected, model = clone(model).fit(X, y).coef_, clone(model)
    model.fit(np.column_stack([X, y, -y * y]), y)
    model.fit(STORAGES[storage](np.column_stack([X, np.zeros(80), np.full(80, 0.1)])), y)
    assert_allclose(model.coef_, [*expected, 0, 0], atol=1e-9)


@pytest.mark.parametrize("model", [Ridge(), Lasso(0.01)], ids=repr)
def test_sparse_rows_with_weights_and_an_offset_equal_dense(model):
    X, y = made_data(200, 30, density=0.1)
    weights = np.random.default_rng(0).uniform(0.1, 5, 200)
    dense, sparse = (clone(model).fit(rows, y + 50, weights) for rows in (X, sp.csr_array(X)))
    assert_allclose([*sparse.coef_, sparse.intercept_], [*dense.coef_, dense.intercept_], atol=1e-9)


def test_the_intercept_is_not_penalised():
    model = LogisticRegression(C=1e-3).fit(np.zeros((100, 2)), np.arange(100) >= 10)
    assert model.intercept_[0] == pytest.approx(np.log(9))
    X, y = made_data(51, 3)
    low, high = (LinearSVR(C=1e-3).fit(X, values) for values in (y, y + 1000))
    assert_allclose(high.predict(X) - low.predict(X), 1000, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"penalty_factor": [0, 1, np.inf]}, [3, 1.5, 0]),
        ({"penalty_factor": [0, 0, 0]}, [3, 2, 1]),
        (
            {"upper_bounds": [1, np.inf, np.inf], "lower_bounds": [-np.inf, -np.inf, 0.8]},
            [1, 1.5, 0.8],
        ),
    ],
)
def test_factors_and_bounds_on_orthogonal_columns(options, expected):
    assert_allclose(Lasso(0.5, **options).fit(H, H @ [3, 2, 1]).coef_, expected, atol=1e-12)
    alphas, _, _ = lasso_path(H, H @ [3, 2, 1], **options)
    assert ((alphas > 0) & (alphas < np.inf)).all()


def test_lars_takes_ties_and_copies():
    y, copied = H @ [2, 2, 1], np.column_stack([H, H[:, 0]])
    assert_allclose(LassoLars(0.5).fit(H, y).coef_, [1.5, 1.5, 0.5])
    coef = LassoLars(0.5).fit(copied, y).coef_
    assert_allclose([coef[0] + coef[3], *coef[1:3]], [1.5, 1.5, 0.5])
    assert_allclose(LassoLars(0.0).fit(copied, y).predict(copied), y)


@pytest.mark.parametrize(
    "options", [{"C": np.inf}, {"penalty": None}, {"penalty_factor": 0}], ids=str
)
@pytest.mark.parametrize("y", [[0, 0, 1, 1], [0, 1, 2, 2]], ids=str)
def test_separable_classes_are_named(y, options):
    X = [[-2], [-1], [1], [2]]
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = LogisticRegression(**options).fit(X, y)
    assert np.isfinite(model.coef_).all()
    assert_array_equal(model.predict(X), y)


def test_separable_classes_are_named_by_a_path_and_a_search_too():
    X, y, Cs = [[-2], [-1], [1], [2]] * 3, [0, 0, 1, 1] * 3, [1, np.inf]
    with pytest.warns(ConvergenceWarning, match="separable"):
        widemargin.logistic_path(X, y, Cs=Cs)
    with pytest.warns(ConvergenceWarning, match="separable"):
        widemargin.LogisticRegressionCV(Cs=Cs, cv=3, scoring="neg_log_loss").fit(X, y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearSVC(multi_class="crammer_singer"), "not offered"),
        (LinearSVC(loss="hinge", penalty="l1"), "only the L2 penalty"),
        (LogisticRegression(solver="cholesky"), "squared error"),
        (LogisticRegression(C=0), "'C' parameter"),
        (Lasso(solver="gd"), "smooth penalty"),
        (Lasso(penalty_factor=[1, 2]), "has 5 features"),
        (Lasso(penalty_factor=-1), "from 0 up"),
        (Lasso(lower_bounds=1, upper_bounds=0), "which no number does"),
        (Lasso(lower_bounds=1, penalty_factor=np.inf), "bounds do not allow"),
        (Ridge(learning_rate=0.1), "is for solver='gd'"),
        (LassoCV(rule="2se"), "'rule' parameter"),
    ],
    ids=repr,
)
def test_bad_parameters_are_explained(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data_for(type(model)))


@every_kind
def test_extreme_values_end_in_an_error_or_a_finite_model(kind):
    X, y = data_for(kind)
    for scale in (1e-170, 1e170):
        model, failure = made(kind), "overflow"
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            try:
                assert np.isfinite(model.fit(X * scale, y).coef_).all()
            except ValueError as error:
                failure = str(error)
        assert "overflow" in failure


@pytest.mark.parametrize(
    ("model", "shape", "density"),
    [
        (LogisticRegression(), (20_000, 60, 3), 1.0),
        (LinearSVC(loss="hinge", random_state=3), (1500, 5000, 3), 0.02),
        (LassoCV(alphas=10), (20_000, 60, None), 1.0),
    ],
    ids=["logistic", "dual", "lasso"],
)
def test_threads_do_not_change_the_model(model, shape, density):
    X, y = made_data(*shape, density=density)
    X = X if density == 1 else sp.csr_array(X)
    state = np.random.get_state()[1].copy()
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda n: clone(model).set_params(n_jobs=n).fit(X, y), [1, 2, 3, 8]))
    for other in fits[1:]:
        assert_array_equal(other.coef_, fits[0].coef_)
    assert_array_equal(np.random.get_state()[1], state)


def test_limits_warn_and_a_warm_start_goes_on():
    X, y = made_data(3000, 30, 2)
    model = LogisticRegression(max_iter=1, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        first = model.fit(X, y).certificate_
    assert not first.converged
    assert model.set_params(max_iter=None).fit(X, y).history_[0] == pytest.approx(first.objective)
    with pytest.warns(ConvergenceWarning, match="ran out of time"):
        LogisticRegression(max_time=1e-9).fit(X, y)


def test_progress_is_shown(capsys):
    LogisticRegression(verbose=True).fit(*made_data(n_classes=2))
    assert "Fitting" in capsys.readouterr().err
