"""A program written for scikit-learn keeps its meaning when the import changes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, svm
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.multiclass import OneVsOneClassifier

import widemargin as wm
from tests.linear_reference import made_data

PEERS = {
    name: kind
    for module in (svm, linear_model)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and name in wm.__all__
}
LEFT_OUT = {"rank_", "singular_"}
pytestmark = pytest.mark.filterwarnings("ignore:::sklearn", "ignore::FutureWarning")


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("name", PEERS)
def test_every_default_of_scikit_learn_may_be_spelt_out(name):
    """As in a program that was pasted from a `repr`, or that passes `get_params()` on."""
    short = {"cv": 2} if name == "LogisticRegressionCV" else {}
    theirs = PEERS[name](**short)
    X, y = made_data(100, 4, 2 if is_classifier(theirs) else None)
    ours = getattr(wm, name)(**theirs.get_params()).fit(X + 2, y)
    exact = {"tol": 1e-6, "max_iter": 10**5}
    theirs.set_params(**{k: v for k, v in exact.items() if k in theirs.get_params()}).fit(X + 2, y)
    expected = scores(theirs, X + 2)
    assert_allclose(scores(ours, X + 2), expected, atol=1e-3 * np.abs(expected).max())
    plain = getattr(wm, name)(**short).fit(X + 2, y)
    for key in {key for key in vars(theirs) if key.endswith("_") and key[0] != "_"} - LEFT_OUT:
        if getattr(theirs, key) is not None:
            assert np.shape(getattr(plain, key)) == np.shape(getattr(theirs, key)), key
    if hasattr(theirs, "alphas_"):
        assert_allclose(plain.alphas_, theirs.alphas_, atol=1e-12)


def test_every_solver_that_scikit_learn_names_is_known():
    X, y = made_data(n_classes=2)
    for name in ("LogisticRegression", "Ridge"):
        (solvers,) = PEERS[name]._parameter_constraints["solver"]
        fits = [getattr(wm, name)(solver=solver).fit(X, y).coef_ for solver in solvers.options]
        assert np.ptp(fits, axis=0).max() < 1e-8


@pytest.mark.parametrize("solver", ["lbfgs", "liblinear"])
def test_intercept_scaling_counts_for_liblinear_alone(solver):
    X, y = made_data(n_classes=2)
    settings = {"solver": solver, "intercept_scaling": 1, "C": 0.1, "tol": 1e-10}
    ours, theirs = (m.LogisticRegression(**settings).fit(X + 2, y) for m in (wm, linear_model))
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Lasso", {"alpha": 0.05}),
        ("ElasticNet", {"alpha": 0.05, "l1_ratio": 1.0}),
        ("LassoCV", {}),
        ("LinearSVC", {"penalty": "l1", "C": 0.1, "intercept_scaling": 1}),
        ("LogisticRegression", {"l1_ratio": 1.0, "solver": "saga", "max_iter": 10**4}),
        ("Ridge", {}),
        ("SVC", {"kernel": "linear"}),
    ],
)
def test_feature_selectors_choose_the_same_columns(name, settings):
    X, y = made_data(100, 16, 2)
    for selector in (SelectFromModel, RFE)[: 1 if "CV" in name else 2]:
        kinds = getattr(wm, name), PEERS[name]
        ours, theirs = (selector(kind(**settings, tol=1e-7)).fit(X, y) for kind in kinds)
        assert_array_equal(ours.get_support(), theirs.get_support())


@pytest.mark.parametrize(
    "wrap",
    [CalibratedClassifierCV, OneVsOneClassifier, lambda m: BaggingClassifier(m, random_state=0)],
)
def test_wrappers_give_the_same_scores(wrap):
    X, y = made_data(90, 4, 3)
    ours, theirs = (wrap(m.SVC(gamma=0.2, tol=1e-8)).fit(X, y) for m in (wm, svm))
    method = "predict_proba" if hasattr(theirs, "predict_proba") else "decision_function"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)
