import warnings
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_circles, make_classification, make_friedman1
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import AutoClassifier, AutoRegressor, load, read_table, save
from widemargin.kernels import Gaussian, Intersection, Spectrum
from widemargin.solvers.driver import Run
from widemargin.tuning import plan
from widemargin.tuning.judging import MetricJudge
from widemargin.tuning.wishes import MODELS

# The plan follows max_time, but a busy machine must not cut a test's search short.
PATIENT = {"max_time": None}


def rings(n_rows=200):
    return make_circles(n_rows, noise=0.08, factor=0.5, random_state=0)


def classes(n_rows=150, n_classes=3, **options):
    shape = {"n_informative": 4, "n_redundant": 0, "n_clusters_per_class": 1}
    return make_classification(n_rows, 5, n_classes=n_classes, random_state=0, **shape, **options)


def test_curved_data_gets_a_kernel_whatever_its_units():
    X, y = rings()
    model = AutoClassifier(**PATIENT).fit(X * [1e-6, 1e6], y)
    assert (model.model_, model.record_.diagnosis) == ("svm", "balanced")
    assert model.score_ > 0.95 > 0.51 > model.record_.baseline
    assert {attempt.model for attempt in model.record_.attempts} == {"svm", "logistic"}
    for words in ("kernel SVM", "moderate rows", "+/-", "Baseline", "sigma", "Columns"):
        assert words in model.summary()


def test_a_few_telling_columns_among_many_get_a_sparse_linear_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 300))
    model = AutoRegressor(**PATIENT).fit(X, 1e5 * (X[:, 0] - X[:, 1] + 0.1 * rng.normal(size=80)))
    assert model.model_ in ("lasso", "elastic-net")
    assert model.score_ > 0.95
    assert "many features" in model.record_.reason


@pytest.mark.parametrize("estimator", [AutoClassifier, AutoRegressor])
def test_too_many_rows_for_the_time_get_landmarks(estimator, monkeypatch, tmp_path):
    monkeypatch.setattr("widemargin.tuning.automatic._UNLIMITED_SECONDS", 0.1)
    X, y = rings(6000)
    model = estimator(**PATIENT).fit(X, y)
    assert model.model_ == "landmarks"
    assert "1,200 rows that were kept out" in model.record_.method
    assert model.score_ > 0.9
    save(model, tmp_path / "model.wm")
    again = load(tmp_path / "model.wm")
    assert (again.predict(X) == model.predict(X)).all()
    assert again.summary() == model.summary()


@pytest.mark.parametrize("kernel", ["chi2", "laplacian", Intersection() + Gaussian()])
def test_any_kernel_of_numbers_may_be_pinned(kernel):
    model = AutoClassifier(kernel=kernel, **PATIENT).fit(*rings(100))
    assert "gamma" in model.best_params_
    assert model.score_ > 0.9


def test_the_selection_does_not_inflate_the_score_of_noise():
    honest, selected = [], []
    for seed in range(12):
        X = np.random.default_rng(seed).normal(size=(60, 4))
        record = AutoClassifier(model="svm", **PATIENT).fit(X, np.arange(60) % 2).record_
        assert record.spread > 0.6 * np.sqrt(0.25 / 60)
        honest.append(record.score)
        selected.append(max(attempt.score for attempt in record.attempts))
    assert abs(np.mean(honest) - 0.5) < 0.04 < np.mean(selected) - 0.52


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_every_classifier_has_calibrated_probabilities(name, n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=3400)
    X = rng.normal(size=(3400, 5)) + 1.4 * np.eye(5)[y]
    model = AutoClassifier(model=name, **PATIENT).fit(X[:400], y[:400])
    shares, labels = model.predict_proba(X[400:]), model.predict(X[400:])
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (labels == shares.argmax(axis=1)).all()
    accuracy = np.mean(labels == y[400:])
    assert shares.max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)
    assert model.score_ == pytest.approx(accuracy, abs=0.06)
    assert log_loss(y[400:], shares) < 0.8 * np.log(n_classes)


@pytest.mark.parametrize("name", sorted(set(MODELS) - {"logistic"}))
def test_every_regressor_predicts_in_the_targets_units(name):
    X, y = make_friedman1(400, 5, noise=0.5, random_state=0)
    y = 1e6 + 1e4 * y
    model = AutoRegressor(model=name, scoring="rmse", **PATIENT).fit(X[:200], y[:200])
    error = np.sqrt(np.mean((model.predict(X[200:]) - y[200:]) ** 2))
    assert error < 0.65 * model.record_.baseline
    assert model.score_ == pytest.approx(error, rel=0.3)


def test_a_model_that_is_pinned_in_full_is_that_model_on_scaled_columns():
    X, y = classes(n_classes=2)
    pinned = AutoClassifier(model="logistic", C=0.05).fit(X, y)
    wanted = LogisticRegression(C=0.05, tol=1e-9).fit(scale(X), y).predict_proba(scale(X))
    np.testing.assert_allclose(pinned.predict_proba(X), wanted, atol=3e-3)
    assert pinned.record_.reason == "Every part was pinned."
    pinned = AutoClassifier(C=3, gamma=0.4).fit(X, y)
    wanted = SVC(C=3, gamma=0.4, tol=1e-7).fit(scale(X), y).decision_function(scale(X))
    np.testing.assert_allclose(pinned._fit.fit.model.scores(scale(X))[:, 0], wanted, atol=1e-4)
    for name, peer in [("ridge", Ridge), ("lasso", Lasso)]:
        pinned = AutoRegressor(model=name, alpha=0.1).fit(X, y)
        wanted = peer(alpha=0.1).fit(scale(X), y).predict(scale(X))
        np.testing.assert_allclose(pinned.predict(X), wanted, atol=3e-3)
        assert pinned.best_params_ == {"alpha": 0.1}


@pytest.mark.parametrize(
    ("pins", "name"), [({"degree": 2}, "logistic"), ({"kernel": "poly", "degree": 2}, "svm")]
)
def test_degree_bends_a_linear_model_or_the_poly_kernel(pins, name):
    model = AutoClassifier(**pins, **PATIENT).fit(*rings())
    assert (model.model_, model.best_params_["degree"]) == (name, 2)
    assert model.score_ > 0.95


@pytest.mark.parametrize(
    ("pins", "diagnosis", "advice"),
    [
        ({"C": 1, "gamma": 1e4}, "overfits", "lower C or raise sigma"),
        ({"C": 1e-3, "gamma": 1e-9}, "underfits", "raise C or lower sigma"),
        ({"model": "ridge", "alpha": 1.0}, "underfits", "lower alpha"),
    ],
)
def test_the_summary_says_which_way_to_move(pins, diagnosis, advice):
    X, y = rings()
    record = AutoClassifier(**pins).fit(X, (X[:, 0] * X[:, 1] > 0) ^ y).record_
    assert record.diagnosis == diagnosis
    assert advice in record.advice


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_may_mix_kinds_of_column(library):
    rng = np.random.default_rng(0)
    size, colour = rng.normal(size=150), rng.choice(["red", "green", "blue"], 150)
    y = np.where((size > 0) & (colour != "red"), "yes", "no")
    size[::15] = np.nan
    X = library.DataFrame({"size": size, "colour": colour, "noise": rng.normal(size=150)})
    model = AutoClassifier(drop=["noise"], **PATIENT).fit(X, y)
    assert model.feature_names_in_.tolist() == ["size", "colour", "noise"]
    assert model.score_ > 0.88
    assert (model.predict(X[["colour", "size"]]) == model.predict(X)).all()


def test_features_are_learnt_from_training_rows_alone(monkeypatch):
    from widemargin.tables.encoder import Encoder

    counts, learn = [], Encoder.learn

    def counting(inputs, weights, *rest):
        counts.append(np.count_nonzero(weights))
        return learn(inputs, weights, *rest)

    monkeypatch.setattr(Encoder, "learn", counting)
    AutoClassifier(**PATIENT).fit(*rings())
    assert sorted(counts) == [120] * 10 + [160] * 5 + [200]


def test_copies_of_rows_do_not_flatter_the_score():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 3)).repeat(3, axis=0), rng.integers(2, size=100).repeat(3)
    model = AutoClassifier(**PATIENT).fit(X, y)
    assert model.score_ < 0.65
    assert "copies" in model.record_.method


def test_a_few_rows_that_recur_are_learnt():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (30, 1))
    assert AutoClassifier(**PATIENT).fit(X, X[:, 0] ^ X[:, 1]).score_ == 1


def test_groups_stay_in_one_fold():
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(50), 5)
    X, y = rng.normal(size=(50, 6))[groups], rng.integers(2, size=50)[groups]
    X += 0.01 * rng.normal(size=X.shape)
    assert AutoClassifier(**PATIENT).fit(X, y).score_ > 0.9
    assert AutoClassifier(**PATIENT).fit(X, y, groups=groups.astype(str)).score_ < 0.7


def test_a_weight_of_zero_leaves_a_row_out_and_the_weights_unit_is_immaterial():
    X, y = classes()
    weights = np.arange(150) % 4
    wanted = AutoClassifier(**PATIENT).fit(X[weights > 0], y[weights > 0], weights[weights > 0])
    assert AutoClassifier(**PATIENT).fit(X, y, weights).record_ == wanted.record_
    assert AutoClassifier(**PATIENT).fit(X, y, 1e6 * weights).score_ > wanted.score_ - 0.04


def test_balancing_finds_the_small_class():
    X, y = classes(500, 2, weights=[0.93], class_sep=0.3)
    plain = AutoClassifier(**PATIENT).fit(X, y)
    balanced = AutoClassifier(class_weight="balanced", **PATIENT).fit(X, y)
    assert (balanced.record_.metric, balanced.record_.baseline) == ("balanced_accuracy", 0.5)
    assert balanced.predict(X)[y == 1].mean() > plain.predict(X)[y == 1].mean()


@pytest.mark.parametrize("scoring", ["auc", "neg_log_loss", "f1", "average_precision"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_other_metrics_beat_their_baselines(scoring, n_classes):
    record = AutoClassifier(scoring=scoring, **PATIENT).fit(*classes(100, n_classes)).record_
    assert (record.score < record.baseline) == (scoring == "neg_log_loss")
    assert 0 < record.spread < 0.2


@pytest.mark.parametrize("sizes", [(2, 1), (40, 1), (40, 40, 1), (20, 1, 1), (3, 3)])
@pytest.mark.parametrize("name", [None, "linear-svm", "logistic"])
def test_rare_classes_keep_their_columns(sizes, name):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + 4 * y[:, None]
    model = AutoClassifier(model=name, **PATIENT).fit(X, y)
    shares = model.predict_proba(X)
    assert shares.shape == (len(y), len(sizes))
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert model.score(X, y) >= max(sizes) / len(y)


def test_calibration_costs_many_small_classes_no_accuracy():
    shape = {"n_informative": 8, "n_redundant": 0, "n_clusters_per_class": 1}
    X, y = make_classification(2300, 8, n_classes=30, random_state=0, **shape)
    X = scale(X)
    plain = SVC(C=8, gamma=0.04).fit(X[:300], y[:300]).score(X[300:], y[300:])
    model = AutoClassifier(C=8, gamma=0.04, **PATIENT).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > plain - 0.01


def test_very_many_classes_are_not_paired():
    y = np.arange(130).repeat(3)
    X = np.column_stack([y // 12, y % 12]) + np.random.default_rng(0).normal(0, 0.05, (390, 2))
    model = AutoClassifier(C=100, gamma=10, **PATIENT).fit(X, y)
    assert model.best_params_["multiclass"] == "ovr"
    assert model.score(X, y) > 0.95


def test_a_constant_target_is_predicted():
    X, _ = classes()
    assert AutoRegressor().fit(X, np.full(150, 7.0)).predict(X) == pytest.approx(7)


def test_a_seed_gives_one_model_on_any_number_of_threads():
    X, y = classes(500)
    X = sp.csr_array(X * (X > 0.7))
    one, other = (AutoClassifier(n_jobs=n, **PATIENT).fit(X, y) for n in (1, 3))
    assert one.record_ == other.record_
    assert (one.predict_proba(X) == other.predict_proba(X)).all()
    assert (
        AutoClassifier(random_state=1, **PATIENT).fit(X, y).record_.attempts != one.record_.attempts
    )


def test_a_search_out_of_time_says_so_and_still_predicts():
    X, y = classes(400)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = AutoClassifier(max_time=1e-6).fit(X, y)
    assert "cut the search short" in str(caught[0].message)
    assert "time limit" in model.summary()
    assert model.predict_proba(X).shape == (400, 3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AutoClassifier(model="forest"), "one of 'logistic'"),
        (AutoClassifier(model="logistic", gamma=1.0), "logistic model has no gamma"),
        (AutoClassifier(C=1.0, alpha=1.0), "No model has C and alpha"),
        (AutoClassifier(scoring="rmse"), "does not measure 3 classes"),
        (AutoClassifier(scoring="recall"), "does not measure 3 classes"),
        (AutoClassifier(kernel="precomputed"), "'kernel'"),
        (AutoClassifier(kernel=Spectrum(2)), "a kernel of numbers"),
        (AutoClassifier(max_time=0), "'max_time'"),
        (AutoRegressor(model="logistic"), "needs classes"),
        (AutoRegressor(scoring="accuracy"), "Choose from r2"),
    ],
)
def test_wishes_that_cannot_be_met_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*classes())


def test_too_few_groups_are_named():
    X, y = classes()
    with pytest.raises(ValueError, match="3 groups or more, but there are 2"):
        AutoClassifier().fit(X, y, groups=np.arange(150) % 2)


def test_penguins_are_told_apart(data_folder):
    table = read_table(data_folder / "tables" / "penguins.csv")
    assert AutoClassifier(**PATIENT).fit(table.drop("species"), table["species"]).score_ > 0.97


def exemptions(estimator):
    reason = "the folds are drawn at random, and a row's copies would fall into several"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [AutoClassifier(model="logistic"), AutoRegressor(model="ridge")],
    expected_failed_checks=exemptions,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_search_that_is_cut_short_has_tried_the_likeliest_kernel(monkeypatch):
    X, y = make_friedman1(300, random_state=0)
    gammas, judge = set(), MetricJudge.__call__
    monkeypatch.setattr(MetricJudge, "__call__", lambda *a: gammas.add(a[2]) or judge(*a))
    # Only the search sees the time run out, which it does as the second gamma starts.
    monkeypatch.setattr(
        Run, "is_out_of_time", lambda run: len(gammas) > 1 and run.max_time < 0.56 * 1e4
    )
    with pytest.warns(UserWarning, match="cut the search short"):
        cut = AutoRegressor(model="svm", max_time=1e4, n_jobs=1).fit(X, y)
    assert cut.score_ > 0.88  # the whole search gives 0.94


@pytest.mark.parametrize(("wild", "count"), [(36, 1), (1e30, 1), (-9999, 6)])
@pytest.mark.parametrize("name", ["svm", "logistic", "ridge"])
def test_a_few_wild_values_neither_silence_their_column_nor_tilt_a_model(name, wild, count):
    X, new = np.random.default_rng(0).normal(size=(2, 300, 3))
    y, truth = (x[:, 0].copy() if name == "ridge" else x[:, 0] > 0 for x in (X, new))
    X[X[:, 0].argsort()[20 :: 300 // count], 0] = wild
    model = (AutoRegressor if name == "ridge" else AutoClassifier)(model=name, **PATIENT).fit(X, y)
    assert model.score(new, truth) > 0.93
    assert model.score_ > 0.7  # which counts the spoilt rows
    assert f"{wild:g} in 'column 1'" in model.summary()


def test_limits_are_saved_and_a_field_of_a_later_version_is_refused(tmp_path):
    X, path = np.random.default_rng(0).normal(size=(100, 3)), tmp_path / "m.wm"
    y, X[0, 0] = 2 * X[:, 0], 1e9
    model = AutoRegressor(model="ridge", **PATIENT).fit(X, y)
    save(model, path)
    assert np.array_equal(load(path).predict(X), model.predict(X))
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "new.wm", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"limits"', b'"later"'))
    with pytest.raises(ValueError, match=r"encoder\.later.*newer version"):
        load(tmp_path / "new.wm")


def test_a_giant_whose_target_is_as_large_is_left_as_it_is():
    X = np.random.default_rng(0).normal(size=(100, 3))
    X[0, 0] = 500
    model = AutoRegressor(model="ridge", **PATIENT).fit(X, 2 * X[:, 0])
    assert model.predict([[300, 0, 0]])[0] == pytest.approx(600, rel=0.02)


def test_a_held_out_target_has_no_say_in_a_folds_limits(monkeypatch):
    from widemargin.tables.encoder import Encoder

    limits, learn = {}, Encoder.learn

    def recording(inputs, weights, *rest):
        encoder = learn(inputs, weights, *rest)
        limits.setdefault(tuple(weights > 0), []).append(encoder.limits)
        return encoder

    monkeypatch.setattr(Encoder, "learn", recording)
    X = np.random.default_rng(0).normal(size=(100, 3))
    y, X[0, 0] = 2 * X[:, 0], 500
    for y[0] in 0, 1000:
        AutoRegressor(model="ridge", **PATIENT).fit(X, y)
    assert {(rows[0], first == second) for rows, (first, second) in limits.items()} == {
        (False, True),
        (True, False),
    }


def test_wild_values_that_mark_a_rare_class_still_mark_it():
    X = np.random.default_rng(0).normal(size=(300, 3))
    X[:6, 0], y = 1e4 * np.arange(1, 7), np.arange(300) < 6
    assert AutoClassifier(model="logistic", **PATIENT).fit(X, y).score(X, y) == 1


def test_a_wild_target_is_named():
    X, y = make_friedman1(100, random_state=0)
    y[7] = 1e6
    assert "1e+06 in the target" in AutoRegressor(model="ridge", **PATIENT).fit(X, y).summary()


def test_few_rows_of_very_many_columns_are_not_copied_for_fifteen_folds(monkeypatch):
    X, y = classes()
    assert "afresh" in AutoClassifier(**PATIENT).fit(X, y).record_.method
    for limit in ("_MOST_HELD_NUMBERS", "_MOST_NUMBERS_IN_FEW_ROWS"):
        monkeypatch.setattr(plan, limit, X.size - 1)
    model = AutoClassifier(**PATIENT).fit(X, y)
    assert "30 rows that were kept out" in model.record_.method
    assert model.score_ > model.record_.baseline + 0.3
