"""The playground's answers are what the estimators give, and its code reproduces them."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from sklearn import linear_model, svm
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from widemargin.playground.presets import presets
from widemargin.playground.scenes import SLIDERS

PRESETS = msgspec.to_builtins(presets())
LANDMARKS = [[0, 0], [0.6, 0.4], [-0.5, 0.5], [0, -0.7]]
KINDS = [
    {"model": model, "features": features, "penalty": penalty}
    for model in ("svm", "logistic")
    for features in ("linear", "products", "landmarks", "poly", "rbf")
    for penalty in (["l2"] if features in ("poly", "rbf") else ["l2", "elasticnet", "l1"])
]
LASSO = {"mode": "lasso", "truth": [0.75, 0], "alpha": 0.4, "correlation": 0.3, "noise": 0.6}


def scene(preset, **more):
    return {"mode": "classes", "points": PRESETS[preset], "landmarks": LANDMARKS, **more}


def rows(preset, held_out=False):
    table = np.array(PRESETS[preset])
    table = table[table[:, 3] == held_out]
    return table[:, :2], table[:, 2]


def corners(outlines):
    places = np.concatenate(outlines).reshape(-1, 2)
    return places[np.abs(places).max(axis=1) < 1.1]


def _name(kind):
    return "-".join(kind.values())


@pytest.fixture
def run(send, monkeypatch):
    """Run a scene's "Copy as Python", and return its variables."""
    pyplot.switch_backend("agg")
    monkeypatch.setattr(pyplot, "show", lambda: None)

    def run(scene):
        exec(send("/api/code", scene)[1], names := {})
        return names

    yield run
    pyplot.close("all")


def test_the_picture_is_that_of_libsvms_solution(send):
    _, answer = send("/api/picture", scene("Overlap", C=3, sigma=0.5))
    X, y = rows("Overlap")
    peer = svm.SVC(C=3, gamma=2, tol=1e-8).fit(X, y)
    assert sorted(answer["support"]) == sorted(peer.support_vectors_.tolist())
    assert answer["training"] == pytest.approx(1 - peer.score(X, y))
    assert answer["heldOut"] == pytest.approx(1 - peer.score(*rows("Overlap", held_out=True)))
    for region, margin in zip(answer["regions"], (-1, 1), strict=True):
        assert np.allclose(peer.decision_function(corners(region["predicted"])), 0, atol=0.01)
        assert np.allclose(peer.decision_function(corners(region["clear"])), margin, atol=0.01)


@pytest.mark.parametrize("kind", KINDS, ids=_name)
def test_the_code_reproduces_the_picture(kind, send, run, capsys):
    wanted = scene("Four classes", C=5, **kind)
    _, answer = send("/api/picture", wanted)
    names = run(wanted)
    assert capsys.readouterr().out.split("\n")[:2] == [
        f"training error: {answer['training']:.1%}",
        f"held-out error: {answer['heldOut']:.1%}",
    ]
    marks = {each.get_label(): each for each in pyplot.gca().collections}
    crossed = marks.get("margin violator", marks.get("misclassified"))
    assert crossed.get_offsets().tolist() == answer["crossed"]
    assert np.array_equal(names["X"], rows("Four classes")[0])


def test_bumps_are_weighted_gaussians_that_add_up_to_the_score(send, run):
    wanted = scene("Rings", features="landmarks", sigma=0.5, level=0.2, focus=1)
    bumps, model = send("/api/picture", wanted)[1]["bumps"], run(wanted)["model"]
    line = np.column_stack([bumps["xs"], np.full(len(bumps["xs"]), 0.2)])
    similarities = np.exp(-2 * np.square(line - np.array(LANDMARKS)[:, None]).sum(axis=2))
    assert np.allclose(bumps["parts"], model[-1].coef_.T * similarities, atol=2e-3)
    assert np.allclose(bumps["total"], model.decision_function(line), atol=2e-3)
    assert bumps["favours"][0] == 0


def test_the_lasso_sets_a_coefficient_to_zero_and_ridge_does_not(send, run):
    names = run(LASSO)
    _, lasso = send("/api/picture", LASSO)
    peer = linear_model.Lasso(0.4, tol=1e-10).fit(names["X"], names["y"])
    assert np.allclose(lasso["solution"], peer.coef_)
    assert lasso["solution"][1] == 0
    assert lasso["training"] == pytest.approx(np.var(names["y"] - peer.predict(names["X"])))
    assert send("/api/picture", LASSO | {"penalty": "l2"})[1]["solution"][1] > 0.1


def test_the_chart_passes_through_the_pictures_errors(send):
    for wanted, slider in (scene("XOR", features="poly"), "degree"), (LASSO, "alpha"):
        _, chart = send(f"/api/errors?slider={slider}", wanted)
        _, answer = send("/api/picture", wanted | {slider: chart["values"][1]})
        assert chart["training"][1] == pytest.approx(answer["training"])
        assert chart["heldOut"][1] == pytest.approx(answer["heldOut"])


def test_tuning_finds_a_grid_searchs_best_score(send):
    _, answer = send("/api/tuned", scene("Separable", features="linear"))
    folds = StratifiedKFold(shuffle=True, random_state=0)
    peer = GridSearchCV(svm.SVC(kernel="linear"), {"C": SLIDERS["C"].values(13)}, cv=folds)
    assert answer["settings"] == peer.fit(*rows("Separable")).best_params_


@pytest.mark.parametrize("kind", [x for x in KINDS if x["penalty"] != "elasticnet"], ids=_name)
def test_tuning_mends_bad_settings(kind, send):
    bad = scene("Separable" if kind["features"] == "linear" else "Rings", C=0.01, sigma=3, **kind)
    bad["points"] = bad["points"][10::2]
    _, answer = send("/api/tuned", bad)
    assert send("/api/picture", bad)[1]["heldOut"] > 0.3
    assert send("/api/picture", bad | answer["settings"])[1]["heldOut"] < 0.15


@pytest.mark.parametrize("penalty", ["l1", "elasticnet", "l2"])
def test_tuning_lambda_beats_the_strongest_penalty(penalty, send):
    bad = LASSO | {"alpha": 10, "penalty": penalty}
    better = bad | send("/api/tuned", bad)[1]["settings"]
    assert send("/api/picture", better)[1]["heldOut"] < send("/api/picture", bad)[1]["heldOut"]


@pytest.mark.parametrize(
    ("question", "wanted", "hint"),
    [
        ("picture", {"points": []}, "two classes"),
        ("code", {"points": [[0, 0, 1], [1, 1, 0, True]]}, "two classes"),
        ("picture", scene("XOR", features="landmarks", landmarks=[]), "Place a landmark"),
        ("tuned", {"points": [[0, 0, 1], [1, 1, 0]]}, "two training points"),
    ],
)
def test_an_unfinished_scene_gets_a_hint(question, wanted, hint, send):
    assert hint in send(f"/api/{question}", {"mode": "classes"} | wanted)[1]["hint"]


PLACES = st.sampled_from([-1.1, 0, 0.001, 0.5, 1.1])


@settings(max_examples=10)
@given(
    points=st.lists(st.tuples(PLACES, PLACES, st.integers(0, 3), st.booleans()), max_size=8),
    landmarks=st.lists(st.tuples(PLACES, PLACES), min_size=1, max_size=3),
    C=st.sampled_from([0.01, 1e4]),
    sigma=st.sampled_from([0.05, 3.2]),
    degree=st.sampled_from([1, 8]),
)
def test_any_board_can_be_drawn_by_any_model(send, points, landmarks, C, sigma, degree):
    points = [*points, (0, 0, 1, False), (0, 0.5, 3, False)]
    wanted = {"points": points, "landmarks": landmarks, "C": C, "sigma": sigma, "degree": degree}
    for kind in KINDS:
        status, answer = send("/api/picture", {"mode": "classes"} | wanted | kind)
        assert status == 200, (kind, answer)
        assert any(region["predicted"] for region in answer["regions"])
