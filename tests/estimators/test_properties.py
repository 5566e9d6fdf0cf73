"""What holds for every family on random problems. `--hypothesis-profile thorough` tries more."""

from functools import partial

import hypothesis
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as peer_linear
from sklearn import svm as peer_svm
from sklearn.base import clone, is_classifier
from sklearn.metrics.pairwise import pairwise_kernels

import widemargin as wm
from tests import landmark_reference, linear_reference, svm_reference
from tests.random_problems import (
    kernel_machine,
    landmark_model,
    linear_model,
    one_of,
    random_problem,
    search,
)

# Each of these is tried. From a wider range, the choice would shift with every edit of the source.
seeds = st.sampled_from(range(hypothesis.settings.default.max_examples))
every_family = pytest.mark.parametrize(
    "family", [kernel_machine, linear_model, landmark_model, search]
)
pytestmark = pytest.mark.filterwarnings("ignore:The column at index", "ignore:No margin is left")


def fitted(model, X, y, weights=None, **settings):
    model = clone(model).set_params(**settings).fit(X, y, weights)
    assume(model.certificate_.ending != "no_margin")
    return model


def folds_of(rows, y):
    """Three folds, which take every copy of a row wherever it stands."""
    fold = (y.argsort(kind="stable").argsort() % 3)[rows]
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]


def exact_fit(problem, rows=slice(None), store=np.asarray, y=None, weights=None, shift=0.0):
    """Fit to the last digits, on these rows; nothing is left to depend on which they are."""
    settings = {
        "tol": 1e-6 if hasattr(problem.model, "shrinking") else 1e-9,
        "landmarks": problem.X[:30] + shift,
        "cv": folds_of(rows, problem.y),
        "decision_function_shape": "ovo",
    }
    settings = {k: v for k, v in settings.items() if k in problem.model.get_params()}
    y = problem.y if y is None else y
    return fitted(problem.model, store(problem.X[rows] + shift), y[rows], weights, **settings)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def settled_scores(model, X):
    """With a corner or a flat part in the loss, a range of intercepts may be best."""
    values = scores(model, X)
    loss = getattr(model, "loss", "hinge" if "SV" in type(model).__name__ else "")
    if "hinge" in loss or "insensitive" in loss:
        values = values - values.mean(axis=0)
    return values / values.std(axis=0) if isinstance(model, wm.NuSVC) else values


def assert_same_model(first, second, X, second_X=None, rearranged=np.asarray):
    if hasattr(first, "cv_curve_") or hasattr(first, "cv_results_"):
        means = [
            m.cv_curve_.mean if hasattr(m, "cv_curve_") else m.cv_results_["mean_test_score"]
            for m in (first, second)
        ]
        is_smooth = not isinstance(first, wm.SVCCV | wm.SVRCV | wm.LinearSVCCV)
        assert_allclose(*means, rtol=1e-4, atol=0 if is_smooth else 0.05)
        assume(is_smooth or means[0].argmax() == means[1].argmax())
    if not isinstance(first, wm.NuSVC):  # whose objective is scaled by a margin that may be a range
        objectives = first.certificate_.objective, second.certificate_.objective
        assert_allclose(*objectives, rtol=1e-6, atol=1e-9)
    if not (isinstance(first, wm.LinearSVC) and first.l1_ratio == 1):  # which has many optima
        expected = settled_scores(first, X)
        found = rearranged(settled_scores(second, X if second_X is None else second_X))
        assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max() + 1e-4)


@every_family
@given(seed=seeds)
def test_row_order_and_storage_do_not_matter(family, seed):
    problem, rng = random_problem(family, seed), np.random.default_rng(seed)
    store = one_of(rng, [np.asarray, np.asfortranarray, sp.csr_array, sp.csc_matrix])
    other = exact_fit(problem, rng.permutation(len(problem.y)), store)
    assert_same_model(exact_fit(problem), other, problem.X, store(problem.X))


@every_family
@given(seed=seeds)
def test_weights_are_repeats(family, seed):
    problem = random_problem(family, seed)
    assume(family is not search or len(problem.y) > 50)  # so that each fold keeps some weight
    repeated = exact_fit(problem, np.arange(len(problem.y)).repeat(problem.counts))
    assert_same_model(exact_fit(problem, weights=problem.counts), repeated, problem.X)


@every_family
@given(seed=seeds)
def test_neither_threads_nor_the_names_of_labels_change_a_bit(family, seed):
    problem = random_problem(family, seed)
    model, X, y = problem.model, problem.X, problem.y
    if family is search:
        model.set_params(cv=folds_of(slice(None), y))
    first, settings = fitted(model, X, y, n_jobs=1), {"n_jobs": 3}
    if is_classifier(model):
        names = np.array([["-", "10", "9", "a", "é"], [-7.0, 0, 2, 30, 1e9]][seed % 2])
        y = names[y]
        if isinstance(model.class_weight, dict):
            settings["class_weight"] = {names[k].item(): v for k, v in model.class_weight.items()}
    second = fitted(model, X, y, **settings)
    assert_array_equal(scores(second, X), scores(first, X))
    if is_classifier(model):
        assert_array_equal(second.predict(X), names[first.predict(X)])


@every_family
@given(seed=seeds)
def test_the_order_of_the_classes_does_not_matter(family, seed):
    problem = next(
        problem
        for problem in (random_problem(family, [seed, k]) for k in range(99))
        if is_classifier(problem.model) and not isinstance(problem.model.class_weight, dict)
    )
    first, second = exact_fit(problem), exact_fit(problem, y=-problem.y)
    is_paired = getattr(first, "multiclass", None) == "ovo"
    assume(not (isinstance(first, wm.SVCCV) and len(first.classes_) > 2))  # ties go to the first

    def turned_back(values):
        if values.ndim == 1:
            return -values
        i, j = np.triu_indices(len(first.classes_), 1)
        return -values[:, np.lexsort((-i, -j)).argsort()] if is_paired else values[:, ::-1]

    assert_same_model(first, second, problem.X, rearranged=turned_back)


@pytest.mark.parametrize("family", [kernel_machine, landmark_model])
@given(seed=seeds)
def test_the_gaussian_kernel_ignores_a_shift_of_a_million(family, seed):
    problem = random_problem(family, seed)
    problem.model.set_params(kernel="rbf")
    assert_same_model(exact_fit(problem), exact_fit(problem, shift=1e6), problem.X, problem.X + 1e6)


@given(seed=seeds)
def test_a_kernel_machine_meets_the_conditions_and_scores_by_its_coefficients(seed):
    problem = random_problem(kernel_machine, seed)
    X, y, weights = (
        problem.X,
        problem.y,
        problem.counts / 2 if seed % 2 else np.ones(len(problem.y)),
    )
    model = fitted(problem.model, X, y, weights)
    assert svm_reference.breach_with_intercept(model, X, y, weights) <= 1.05 * model.tol
    if len(model.dual_coef_) == len(model.intercept_):
        K, coef = svm_reference.kernel_matrix(model, X), svm_reference.coefficients(model, len(y))
        expected = np.squeeze(K @ coef.T + model.intercept_)
        assert_allclose(scores(model, X), expected, atol=1e-5 * np.abs(expected).max() + 1e-8)


def _peer_of(model):
    """Return scikit-learn's estimator of the same objective, but for the intercept's penalty."""
    name = type(model).__name__
    peer = (getattr(peer_linear, name, None) or getattr(peer_svm, name))()
    shared = peer.get_params().keys() - {"solver", "max_iter", "intercept_scaling", "cache_size"}
    return peer.set_params(**{k: v for k, v in model.get_params().items() if k in shared})


@pytest.mark.filterwarnings("ignore::FutureWarning:sklearn", "ignore:::sklearn")
@given(seed=seeds)
def test_a_linear_model_is_optimal_and_scikit_learn_finds_nothing_better(seed):
    problem = random_problem(linear_model, seed)
    X, y, weights = problem.X, problem.y, problem.counts + 0.0
    model, exact = fitted(problem.model, X, y, weights), exact_fit(problem, weights=weights)
    reached, least = (linear_reference.objective(m, X, y, weights) for m in (model, exact))
    assert model.certificate_.objective == pytest.approx(reached, 1e-7, 1e-12)
    assert (
        reached - least <= min(1e-4 * least, model.certificate_.duality_gap) + 1e-9 * least + 1e-12
    )
    if getattr(model, "loss", None) not in ("hinge", "epsilon_insensitive"):
        # A gradient is of the size of a column times the root of the objective.
        size = np.sqrt(least * getattr(model, "C", 1) * len(y)) * max(1, np.abs(X).max())
        assert linear_reference.kkt_violation(exact, X, y, weights) <= 1e-5 * size + 1e-12
    peer = _peer_of(model)
    if isinstance(model, wm.LogisticRegression) and model.l1_ratio:
        peer.set_params(solver="saga", max_iter=20)
    peer.fit(X, y, weights)
    exact.coef_, exact.intercept_ = peer.coef_, peer.intercept_
    assert least <= linear_reference.objective(exact, X, y, weights) * (1 + 1e-9) + 1e-12


@given(seed=seeds)
def test_a_landmark_model_is_within_tol_of_a_linear_model_of_its_features(seed):
    problem = random_problem(landmark_model, seed)
    X, y = problem.X, problem.y
    model = fitted(problem.model, X, y)
    settings = {"gamma": model.gamma_, "degree": model.degree, "coef0": model.coef0}
    kernel = partial(pairwise_kernels, metric=model.kernel, filter_params=True, **settings)
    features = kernel(X, model.landmarks_)
    if model.penalty == "kernel":
        values, vectors = np.linalg.eigh(kernel(model.landmarks_, model.landmarks_))
        is_kept = values > 1e-9 * values.max()
        features = features @ (vectors[:, is_kept] / np.sqrt(values[is_kept]))
    ridge = wm.RidgeClassifier if is_classifier(model) else wm.Ridge
    linear = {
        "squared": ridge(1 / model.C),
        "logistic": wm.LogisticRegression(C=model.C),
        "epsilon_insensitive": wm.LinearSVR(C=model.C, epsilon=0.1),
    }.get(model.loss, wm.LinearSVC(loss=model.loss, C=model.C))
    least = linear_reference.objective(fitted(linear, features, y, tol=1e-9), features, y)
    least *= model.C / 2 if model.loss == "squared" else 1
    reached = landmark_reference.objective(model, X, y, kernel)
    assert model.certificate_.objective == pytest.approx(reached, 1e-5, 1e-12)
    assert reached <= least * (1 + 1e-4) + 1e-12


@given(seed=seeds)
def test_each_point_of_a_path_is_the_plain_fit_on_repeated_shuffled_rows(seed):
    rng = np.random.default_rng(seed)
    share, is_logistic = one_of(rng, [0.3, 1.0]), rng.random() < 0.4
    kind = wm.LogisticRegression if is_logistic else wm.ElasticNet
    problem = random_problem(lambda _: kind(l1_ratio=share), seed)
    X, y, counts = problem.X, problem.y, problem.counts
    given = {"X": one_of(rng, [np.asarray, sp.csr_array])(X), "y": y, "sample_weight": counts}
    if is_logistic:
        strengths, coefs, intercepts = wm.logistic_path(**given, Cs=4, eps=0.01, l1_ratio=share)
    else:
        given |= {"alphas": 4, "eps": 0.01, "l1_ratio": share, "fit_intercept": True}
        strengths, coefs, _, intercepts = wm.enet_path(**given)
    assert not coefs[..., 0].any() or np.abs(coefs[..., 0]).max() < 1e-6 * np.abs(coefs).max()
    rows = rng.permutation(np.arange(len(y)).repeat(counts))
    for k, strength in enumerate(strengths):
        settings = {"C" if is_logistic else "alpha": strength, "tol": 1e-10}
        plain = fitted(problem.model, X[rows], y[rows], **settings)
        least = linear_reference.objective(plain, X, y, counts)
        plain.coef_, plain.intercept_ = coefs[..., k], intercepts[..., k]
        assert linear_reference.objective(plain, X, y, counts) == pytest.approx(least, 1e-4, 1e-12)
