import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib.parallel import ThreadingBackend
from sklearn import model_selection as selection
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import fbeta_score, hinge_loss, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, minmax_scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import SVC, SVCCV, SVR, SVRCV, load, save
from widemargin.kernels import (
    ChiSquare,
    Gaussian,
    Intersection,
    Laplacian,
    Spectrum,
    Subsequence,
    WeightedDegree,
)
from widemargin.tuning.held_matrix import Arguments

CS, GAMMAS = [10, 0.1, 1, 1000], [0.5, 0.02]  # out of order on purpose
GRID = {"C": CS, "gamma": GAMMAS}


def classes(n_rows=120, n_classes=2, seed=0):
    shape = {"n_informative": 4, "n_redundant": 0, "n_classes": n_classes}
    return make_classification(n_rows, 5, flip_y=0.1, random_state=seed, **shape)


def assert_same_search(ours, theirs, atol=1e-9):
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key in ("mean_test_score", "std_test_score", "split1_test_score"):
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=atol)
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=atol)


@settings(max_examples=8)
@given(st.integers(2, 4), st.integers(0, 1000), st.sampled_from([None, {0: 2.3}]))
def test_a_grid_gives_scikit_learns_results(n_classes, seed, class_weight):
    X, y = classes(90, n_classes, seed)
    options = {"tol": 1e-7, "class_weight": class_weight}
    ours = SVCCV(Cs=CS, gammas=GAMMAS, **options).fit(X, y)
    theirs = selection.GridSearchCV(svm.SVC(**options), GRID).fit(X, y)
    assert_same_search(ours, theirs)
    assert (ours.cv_results_["rank_test_score"] == theirs.cv_results_["rank_test_score"]).all()
    assert (ours.predict(X) == theirs.predict(X)).all()


@pytest.mark.parametrize(("n_classes", "n_features"), [(2, 5), (4, 5), (3, 300)])
def test_a_grid_in_single_precision_agrees_to_a_row_or_two(n_classes, n_features):
    X, y = make_classification(
        600, n_features, n_informative=3, n_classes=n_classes, random_state=0
    )
    grid = {"C": [0.5, 30, 2000], "gamma": [0.01 / n_features, 1 / n_features]}
    ours = SVCCV(Cs=grid["C"], gammas=grid["gamma"], cv=3).fit(X, y).cv_results_
    theirs = selection.GridSearchCV(svm.SVC(), grid, cv=3).fit(X, y).cv_results_
    np.testing.assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], atol=2.1 / 600)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error", "neg_median_absolute_error"])
def test_regression_gives_scikit_learns_results(scoring):
    X, y = make_friedman1(100, noise=1.0, random_state=0)
    ours = SVRCV(Cs=CS, gammas=GAMMAS, scoring=scoring, tol=1e-6).fit(X, y)
    theirs = selection.GridSearchCV(svm.SVR(tol=1e-6), GRID, scoring=scoring).fit(X, y)
    assert_same_search(ours, theirs, atol=2e-3)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=2e-3)


def fewest_support_vectors(model, X, y):
    return model.score(X, y) - 1e-3 * model.n_support_.sum()


@pytest.mark.parametrize(
    ("n_classes", "scoring", "options"),
    [
        (2, "roc_auc", {}),
        (2, "average_precision", {}),
        (2, make_scorer(fbeta_score, beta=2, pos_label=0), {}),
        (3, "f1_macro", {"multiclass": "ovr"}),
        (3, "balanced_accuracy", {"break_ties": True}),
        (3, "top_k_accuracy", {}),
        (3, "neg_log_loss", {"probability": True, "random_state": 0}),
        (3, fewest_support_vectors, {}),
    ],
)
def test_any_scorer_scores_as_in_a_grid_search(n_classes, scoring, options):
    X, y = classes(90, n_classes)
    X = pd.DataFrame(X).add_prefix("x")
    ours = SVCCV(Cs=CS, gammas=GAMMAS, scoring=scoring, cv=3, **options).fit(X, y)
    theirs = selection.GridSearchCV(SVC(**options), GRID, scoring=scoring, cv=3).fit(X, y)
    assert_same_search(ours, theirs, atol=1e-6)


@pytest.mark.parametrize(
    "cv",
    [
        selection.ShuffleSplit(3, random_state=0),
        selection.TimeSeriesSplit(3),
        selection.RepeatedKFold(n_splits=3, n_repeats=6, random_state=0),
        [(np.arange(80) % 50, np.arange(40, 90)), (np.arange(30, 90), np.arange(30))],
    ],
)
@pytest.mark.parametrize("as_rows", [np.asarray, sp.csr_array])
def test_scaling_is_learnt_inside_the_folds_of_any_splitter(cv, as_rows):
    X, y = classes(90)
    X[:5] *= [1, 100, 1, 30, 1]
    ours = SVCCV(Cs=[1, 10], gammas=[0.3], cv=cv, standardize=True).fit(as_rows(X), y)
    pipeline = Pipeline([("scale", StandardScaler()), ("svm", svm.SVC(gamma=0.3, tol=1e-7))])
    theirs = selection.GridSearchCV(pipeline, {"svm__C": [1, 10]}, cv=cv).fit(X, y).cv_results_
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs["mean_test_score"])


def test_groups_stay_together_by_default():
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(40), 5)
    X, y = rng.normal(size=(40, 6))[groups], rng.integers(2, size=40)[groups]
    assert SVCCV(Cs=[10], gammas=[1]).fit(X, y).best_score_ > 0.95
    assert SVCCV(Cs=[10], gammas=[1]).fit(X, y, groups=groups).best_score_ < 0.7
    cv = selection.GroupKFold(4)
    theirs = selection.GridSearchCV(SVC(), GRID, cv=cv).fit(X, y, groups=groups)
    assert_same_search(SVCCV(Cs=CS, gammas=GAMMAS, cv=cv).fit(X, y, groups=groups), theirs)


@pytest.mark.parametrize("scoring", [None, "f1"])
def test_a_weight_is_that_many_copies_in_the_fits_and_the_scores(scoring):
    X, y = classes()
    weights, folds = np.random.default_rng(0).integers(4, size=len(y)), np.arange(len(y)) % 3
    options = {"Cs": CS, "gammas": GAMMAS, "scoring": scoring, "class_weight": {0: 2.3}}
    weighted = SVCCV(cv=selection.PredefinedSplit(folds), **options).fit(X, y, weights)
    copied = SVCCV(cv=selection.PredefinedSplit(folds.repeat(weights)), **options)
    assert_same_search(weighted, copied.fit(X.repeat(weights, axis=0), y.repeat(weights)))


@pytest.mark.parametrize("scoring", [None, "f1"])
def test_a_given_kernel_scores_as_the_built_in_one(scoring):
    X, y = classes(90)
    wanted = SVCCV(Cs=CS, gammas=[0.2], scoring=scoring).fit(X, y).cv_results_["mean_test_score"]
    for kernel, rows in [
        ("precomputed", rbf_kernel(X, gamma=0.2)),
        (lambda a, b: rbf_kernel(a, b, gamma=0.2), X),
    ]:
        found = SVCCV(Cs=CS, kernel=kernel, scoring=scoring).fit(rows, y)
        np.testing.assert_allclose(found.cv_results_["mean_test_score"], wanted)
        assert list(found.best_params_) == ["C"]


def test_a_precomputed_matrix_is_split_rightly_inside_an_outer_cross_validation():
    X, y = classes(90)
    wanted = selection.cross_val_score(SVCCV(Cs=CS, gammas=[0.2]), X, y)
    matrix = rbf_kernel(X, gamma=0.2)
    for search in (
        SVCCV(Cs=CS, kernel="precomputed"),
        selection.GridSearchCV(SVC(kernel="precomputed"), {"C": CS}),
    ):
        np.testing.assert_allclose(selection.cross_val_score(search, matrix, y), wanted)


def test_a_saved_search_keeps_its_results(tmp_path):
    X, y = classes()
    search = SVCCV(kernel=Laplacian(), cv=selection.KFold(3)).fit(X, y)
    save(search, tmp_path / "search.wm")
    again = load(tmp_path / "search.wm")
    assert_same_search(again, search, atol=0)
    assert (again.best_estimator_.decision_function(X) == search.decision_function(X)).all()


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"cache_size": 0.01}])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", "linear"])
def test_distances_that_are_shared_between_gammas_change_no_score(kernel, options):
    X, y = make_classification(70, 1500, n_informative=40, n_classes=3, random_state=0)
    grid = {"C": [0.01, 3], "gamma": [1e-4, 1e-3]}
    options = {"kernel": kernel, "coef0": 1, **options}
    scoring = make_scorer(hinge_loss, response_method="decision_function")
    ours = SVCCV(Cs=grid["C"], gammas=grid["gamma"], scoring=scoring, **options).fit(X, y)
    plain = selection.GridSearchCV(SVC(**options), grid, scoring=scoring).fit(X, y)
    scores = (each.cv_results_["mean_test_score"] for each in (ours, plain))
    np.testing.assert_allclose(*scores, atol=1e-6)


def test_distances_are_computed_once_for_a_whole_grid(monkeypatch):
    calls, of = [], Arguments.of
    monkeypatch.setattr(Arguments, "of", lambda *given: calls.append(1) or of(*given))
    SVCCV(Cs=CS, gammas=[1e-4, 1e-3, 1e-2]).fit(*make_classification(60, 3000, random_state=0))
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        ("chi2", "gamma"),
        (Laplacian(), "gamma"),
        (Gaussian(sigma=9.0, columns=["a", "c"]), "kernel__gamma"),
        (Gaussian(columns=["a", "b"]) * Laplacian(gamma=0.3) + 0.5 * Intersection(), "gamma"),
    ],
)
@pytest.mark.parametrize("scoring", [None, fewest_support_vectors])
def test_a_grid_sets_the_gamma_of_any_kernel(kernel, name, scoring):
    X, y = classes(80)
    X = pd.DataFrame(minmax_scale(X), columns=list("abcde"))
    ours = SVCCV(Cs=CS, gammas=GAMMAS, kernel=kernel, scoring=scoring).fit(X, y)
    grid = {"C": CS, name: GAMMAS}
    plain = selection.GridSearchCV(SVC(kernel=kernel), grid, scoring=scoring).fit(X, y)
    scores = (each.cv_results_["mean_test_score"] for each in (ours, plain))
    np.testing.assert_allclose(*scores, atol=1e-9)
    again = clone(ours.best_estimator_).fit(X, y)
    np.testing.assert_allclose(again.decision_function(X), plain.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    ("kernel", "is_searched"),
    [
        (Gaussian(), True),
        (ChiSquare(), True),
        (Gaussian() + Intersection(), True),
        (Gaussian(sigma=0.5), False),
        (Gaussian(sigma=0.5) + Laplacian(gamma=1.0), False),
        (ChiSquare(additive=True), False),
    ],
)
def test_the_default_search_keeps_a_width_that_the_kernel_was_given(kernel, is_searched):
    X, y = classes(200)
    X = minmax_scale(X)
    search = SVCCV(kernel=kernel).fit(X, y)
    assert ("gamma" in search.best_params_) == is_searched
    plain = selection.cross_val_score(search.best_estimator_, X, y).mean()
    assert search.best_score_ == pytest.approx(plain)
    assert plain > 0.7


@pytest.mark.parametrize("kernel", [Spectrum(3), Subsequence(3, 0.5), WeightedDegree(3)])
@pytest.mark.parametrize("scoring", [None, "f1"])
def test_strings_are_searched_as_their_matrix_is(kernel, scoring):
    letters = np.random.default_rng(0).choice(list("acgt"), (70, 20))
    letters[::2, 5:9] = list("tata")
    X, y = ["".join(row) for row in letters], np.arange(70) % 2
    ours = SVCCV(kernel=kernel, scoring=scoring).fit(X, y)
    assert_same_search(ours, SVCCV(kernel="precomputed", scoring=scoring).fit(kernel(X), y))
    assert ours.score(X, y) > 0.9


def test_a_class_of_one_row_warns_and_keeps_its_column():
    X, y = classes(81)
    y[0] = 2
    search = SVCCV(Cs=[1, 10], gammas=[0.1], probability=True, random_state=0)
    with pytest.warns(UserWarning, match="least populated"):
        search.fit(X, y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.predict_proba(X).shape == (81, 3)


def test_folds_where_the_score_is_undefined_are_left_out():
    X, y = classes(60)
    y = (np.arange(60) % 20 == 0).astype(int)
    with pytest.warns(UserWarning, match="undefined on some folds"):
        search = SVCCV(scoring="roc_auc", cv=selection.KFold(5)).fit(X, y)
    assert 0 <= search.best_score_ <= 1


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_the_default_search_does_not_depend_on_units(kernel):
    X, y = make_friedman1(120, noise=0.5, random_state=0)
    plain = SVRCV(kernel=kernel).fit(X, y / 8)
    scaled = SVRCV(kernel=kernel).fit(X * 1024, y / 8192)
    assert plain.best_score_ > 0.6
    assert scaled.best_score_ == pytest.approx(plain.best_score_, abs=1e-3)


def test_the_default_search_widens_to_a_far_optimum():
    X = np.random.default_rng(0).uniform(size=(400, 1))
    search = SVCCV().fit(X, np.sin(120 * X[:, 0]) > 0)
    assert search.best_score_ > 0.9
    assert search.gamma_ > 16 / X.var()
    assert search.gamma_ < search.cv_results_["param_gamma"].max()
    assert len(search.cv_results_["params"]) < 60


@pytest.mark.parametrize(
    ("n_classes", "cv"), [(2, selection.KFold(2)), (3, [(np.arange(20), np.arange(20, 60))])]
)
def test_folds_that_all_train_on_one_class_are_refused(n_classes, cv):
    X, y = classes(60)[0], np.arange(n_classes).repeat(60 // n_classes)
    with pytest.raises(ValueError, match="No fold has two classes"):
        SVCCV(cv=cv).fit(X, y)


def test_constant_columns_get_an_ordinary_C():
    assert SVCCV().fit(np.ones((60, 3)), np.arange(60) % 2).C_ <= 1


def test_the_default_search_reaches_the_practical_guides_accuracy(public_data):
    X, y = public_data("svmguide1 all")
    X = minmax_scale(X)
    assert SVCCV().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.963


def test_the_best_estimator_is_the_plain_fit():
    X, y = make_friedman1(80, random_state=0)
    search = pickle.loads(pickle.dumps(SVRCV(standardize=True).fit(X, y)))
    plain = SVR(standardize=True, **search.best_params_).fit(X, y)
    assert search.best_estimator_.get_params() == plain.get_params()
    assert (search.best_estimator_.predict(X) == plain.predict(X)).all()
    assert (search.predict(X) == plain.predict(X)).all()


class PicklingBackend(ThreadingBackend):
    """Sends each task through pickle, as a cluster does."""

    n_tasks = 0

    def submit(self, func, callback=None):
        self.n_tasks += 1
        return super().submit(pickle.loads(pickle.dumps(func)), callback)

    def effective_n_jobs(self, n_jobs):
        return 2


@pytest.mark.parametrize("scoring", [None, "matthews_corrcoef"])
def test_workers_change_nothing(scoring):
    X, y = classes(500, 3)
    wanted = SVCCV(n_jobs=1, scoring=scoring).fit(X, y)
    assert_same_search(SVCCV(n_jobs=3, scoring=scoring).fit(X, y), wanted, atol=0)
    with joblib.parallel_config(backend := PicklingBackend()):
        assert_same_search(SVCCV(scoring=scoring, max_time=600).fit(X, y), wanted, atol=0)
    assert backend.n_tasks >= 4


@pytest.mark.parametrize("grids", [{}, {"Cs": CS, "gammas": GAMMAS}])
def test_a_search_out_of_time_says_so_and_still_predicts(grids):
    X, y = classes()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        search = SVCCV(max_time=1e-9, **grids).fit(X, y)
    assert caught[0].category is ConvergenceWarning
    assert "search ran out of time" in str(caught[0].message)
    assert np.isnan(search.best_score_)
    assert set(search.predict(X)) <= {0, 1}


def test_progress_is_shown(capsys):
    SVCCV(Cs=CS, gammas=GAMMAS, verbose=True).fit(*classes())
    assert "Tuning" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": 10}, "'Cs' parameter of SVCCV must be None, or a list"),
        ({"Cs": []}, "'Cs'"),
        ({"Cs": [1, 0]}, "'Cs'"),
        ({"gammas": [np.nan]}, "'gammas'"),
        ({"scoring": ["accuracy", "f1"]}, "one scorer"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"cv": iter([])}, "no folds"),
    ],
)
def test_bad_settings_are_named(options, message):
    search = SVCCV(**options)
    with pytest.raises(ValueError, match=message):
        search.fit(*classes())
    assert not hasattr(search, "classes_")


@pytest.mark.filterwarnings("ignore:The least populated class", "ignore:The score is undefined")
@parametrize_with_checks([SVCCV(cv=3), SVRCV(cv=3)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("standardize", [False, True])
def test_more_gammas_make_no_more_copies_of_the_rows(standardize, monkeypatch):
    prepare, counts = Gaussian.prepare, []

    def counted(*arguments):
        counts[-1] += 1
        return prepare(*arguments)

    monkeypatch.setattr(Gaussian, "prepare", counted)
    for gammas in (GAMMAS, np.geomspace(0.01, 1, 8)):
        counts.append(0)
        SVCCV(Cs=[1], gammas=gammas, standardize=standardize).fit(*classes())
    assert counts[0] == counts[1] > 0
