"""The boundary plot marks what the fitted model says, whatever it is wrapped in."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from matplotlib import pyplot
from matplotlib.contour import ContourSet
from sklearn import svm
from sklearn.datasets import load_iris, make_blobs, make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVCCV, SVR, LinearSVC, LogisticRegression, RidgeClassifier, plot

X, y = make_moons(80, noise=0.25, random_state=0)
BLOBS = make_blobs(120, centers=4, cluster_std=1.8, random_state=3)


def contour_points(ax, is_dashed):
    lines = [each for each in ax.collections if isinstance(each, ContourSet) and not each.filled]
    chosen = [each for each in lines if (each.get_linestyle()[0][1] is not None) == is_dashed]
    return np.vstack([path.vertices for each in chosen for path in each.get_paths()])


@pytest.mark.parametrize(
    "model",
    [
        SVC(C=10),
        svm.SVC(C=10),
        LinearSVC(loss="hinge"),
        make_pipeline(StandardScaler(), SVC()),
        SVCCV(Cs=[1, 10], gammas=[1]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_lines_lie_at_scores_of_zero_and_one(model, ax, drawn):
    assert plot.decision_boundary(model.fit(X, y), X, y, ax=ax) is ax
    assert np.abs(model.decision_function(contour_points(ax, False))).max() < 0.01
    assert np.allclose(np.abs(model.decision_function(contour_points(ax, True))), 1, atol=0.01)
    margins = (2 * y - 1) * model.decision_function(X)
    assert np.array_equal(drawn("margin violator").get_offsets(), X[margins < 0.995])
    assert np.array_equal(drawn("support vector").get_offsets(), X[margins < 1.005])


def test_a_calibrated_svms_boundary_is_at_even_odds(ax):
    model = SVC(probability=True, class_weight={1: 3}, random_state=0).fit(X, y)
    plot.decision_boundary(model, X, y, ax=ax)
    assert np.allclose(model.predict_proba(contour_points(ax, False)), 0.5, atol=1e-3)
    assert np.allclose(np.abs(model.decision_function(contour_points(ax, True))), 1, atol=0.01)


def test_logistic_regression_gets_a_line_of_probability(ax, drawn):
    model = LogisticRegression().fit(*BLOBS)
    plot.decision_boundary(model, *BLOBS, ax=ax)
    assert np.allclose(model.predict_proba(contour_points(ax, True)).max(axis=1), 0.9, atol=0.01)
    is_wrong = model.predict(BLOBS[0]) != BLOBS[1]
    assert np.array_equal(drawn("misclassified").get_offsets(), BLOBS[0][is_wrong])


@pytest.mark.parametrize("model", [SVC(), SVC(multiclass="ovr"), LogisticRegression()], ids=repr)
def test_each_class_region_holds_the_rows_predicted_so(model, ax):
    rows, labels = BLOBS
    plot.decision_boundary(model.fit(rows, labels), rows, labels, ax=ax)
    fills = [each for each in ax.collections if isinstance(each, ContourSet) and each.filled]
    regions = fills[:: len(fills) // 4]
    inside = np.column_stack([each.get_paths()[0].contains_points(rows) for each in regions])
    assert np.mean(inside.argmax(axis=1) == model.predict(rows)) > 0.98


def test_a_model_with_neither_has_only_a_boundary(ax):
    plot.decision_boundary(RidgeClassifier().fit(*BLOBS), *BLOBS, ax=ax)
    assert ax.get_legend_handles_labels()[1][4:] == ["boundary", "misclassified"]


def test_multiclass_violators_are_the_multipliers_at_their_bound(ax, drawn):
    rows, labels = BLOBS
    model = SVC(C=10, tol=1e-8).fit(rows, labels)
    plot.decision_boundary(model, rows, labels, ax=ax)
    at_bound = np.sort(model.support_[np.abs(model.dual_coef_).max(axis=0) > 10 - 1e-9])
    assert np.array_equal(drawn("margin violator").get_offsets(), rows[at_bound])


@pytest.mark.parametrize("kind", [np.asarray, sp.csr_matrix, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(("features", "caption"), [(None, "projection"), ((3, 2), "slice")])
def test_more_features_are_labelled_as_such(kind, features, caption, ax, drawn):
    rows, labels = load_iris(return_X_y=True)
    model = SVC().fit(kind(rows), labels)
    plot.decision_boundary(model, kind(rows), labels, features=features, ax=ax)
    assert f"A {caption} of 4" in ax.get_title("left")
    assert len(drawn("support vector").get_offsets()) == len(model.support_)
    if features:
        assert np.array_equal(drawn("class 0").get_offsets(), rows[:50, [3, 2]])


@pytest.mark.parametrize("is_sliced", [False, True])
def test_empty_columns_do_not_move_the_boundary(is_sliced):
    rows, labels = load_iris(return_X_y=True)
    rows[::3, 0], rows[20:, 1], lines = 0, 0, []
    for step in 1, 100_000:
        wide = sp.kron(rows, sp.eye(1, step), "csr")
        model, features = SVC(gamma=0.3).fit(wide, labels), (2 * step, 3 * step)
        ax = plot.decision_boundary(model, wide, labels, features=features if is_sliced else None)
        lines.append(abs(contour_points(ax, is_dashed=False)).mean(axis=0))
        pyplot.close(ax.figure)
    assert lines[1] == pytest.approx(lines[0], rel=0.02)


def test_of_many_classes_the_legend_names_some_and_says_so(ax):
    rows, labels = make_blobs(200, centers=40, random_state=0)
    legend = plot.decision_boundary(SVC().fit(rows, labels), rows, labels, ax=ax).get_legend()
    assert legend.get_title().get_text() == "30 of 40 classes"
    assert sum(text.get_text().startswith("class") for text in legend.get_texts()) == 30


def test_of_many_rows_a_sample_is_drawn_and_the_title_says_so(ax, drawn):
    model = SVC().fit(X, y)
    plot.decision_boundary(model, X, y, max_rows=30, ax=ax)
    rows = {*map(tuple, np.vstack([drawn(f"class {k}").get_offsets() for k in (0, 1)]).tolist())}
    rings = {*map(tuple, drawn("support vector").get_offsets().tolist())}
    assert len(rows) == 30
    assert rings == rows & {*map(tuple, model.support_vectors_.tolist())}
    assert "30 of 80 rows" in ax.get_title("left")


def test_names_from_the_data_are_not_read_as_mathematics(ax):
    frame, labels = pd.DataFrame(X, columns=[r"$\nope$", "$ a $"]), np.array(["$^$", "_b"])[y]
    plot.decision_boundary(SVC().fit(frame, labels), frame, labels, ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert "class _b" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_without_axes_it_makes_a_figure():
    pyplot.switch_backend("agg")
    ax = plot.decision_boundary(SVC().fit(X, y), X, y)
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("model", "rows", "labels", "features", "message"),
    [
        (SVC(), X, y, None, "fitted classifier"),
        (SVR().fit(X, y), X, y, None, "fitted classifier"),
        (SVC().fit(X, y), X, y + 1, None, "y holds 2"),
        (SVC().fit(X, y), X, y[1:], None, "80 rows, but y has 79"),
        (SVC().fit(X, y), X, y, (0, 0), "two different"),
        (SVC().fit(X, y), X, y, ("age", 1), "no feature 'age'"),
        (SVC().fit(X[:, :1], y), X[:, :1], y, None, "two columns or more"),
    ],
)
def test_mistakes_are_named(model, rows, labels, features, message, ax):
    with pytest.raises(ValueError, match=message):
        plot.decision_boundary(model, rows, labels, features=features, ax=ax)
