"""`--report` writes one page whose figures are those of the command."""

import html
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as peer

import widemargin
from widemargin.tuning.evaluation import Evaluation
from widemargin.tuning.metrics import METRICS
from widemargin.views.report.charts import Scale
from widemargin.views.report.errors import error_charts
from widemargin.views.report.score import Score, figure

SECTIONS = ["score", "errors", "importance", "choice", "columns", "command"]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 2))


def part(name):
    """Return the words of one section or table of r.html."""
    page = Path("r.html").read_text("utf-8")
    inner = re.search(rf'<(\w+) id="{name}".*?</\1>', page, re.DOTALL)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", inner)).split())


def sections():
    return re.findall(r'<section id="(\w+)"', Path("r.html").read_text("utf-8"))


def write_table(y, name="t.csv"):
    lines = [f"{a},{b},{label}" for (a, b), label in zip(X, y, strict=False)]
    Path(name).write_text("\n".join(["a,b,y", *lines]))


def test_a_fits_report_is_of_its_held_out_predictions(run, churn):
    result = run.json("fit customers.csv --target churned -o m.wm --report r.html")
    assert sections() == SECTIONS
    assert f"{result['score']:.1%} accuracy" in part("score")
    assert f"Ignoring the columns would score {result['baseline']:.1%}" in part("score")
    counts = np.array(re.findall(r"\b\d+\b", part("matrix")), int)
    assert counts.sum() == result["rows"]
    assert counts[[0, 3]].sum() / counts.sum() == pytest.approx(result["score"])
    assert next(iter(run.json("explain m.wm")["importance"])) in part("importance")[:40]
    assert result["reason"] in part("choice")
    assert all(f"{x['name']} {x['treatment']}" in part("columns") for x in result["columns"])


@pytest.mark.parametrize("tail", ["", "evaluate {0}/m.wm {0}/new.csv --report {0}/r.html"])
def test_its_commands_make_it_again_and_name_no_folder(tail, run, churn, tmp_path):
    folder = shlex.quote(str(tmp_path))
    pins = "--drop remark --drop 'customer_id' --model logistic --seed 3"
    run(f"fit {folder}/customers.csv --target churned {pins} -o {folder}/m.wm --report r.html")
    if tail:
        run(tail.format(folder))
    page, commands = Path("r.html").read_text("utf-8"), part("command").split("widemargin ")[1:]
    assert tmp_path.name not in page
    for name in "m.wm", "r.html":
        Path(name).unlink()
    for command in commands:
        run(command)
    assert Path("r.html").read_text("utf-8") == page


def test_an_evaluations_report_is_of_the_new_rows(run, churn):
    result = run.json("evaluate churn.wm new.csv --report r.html")
    assert sections() == SECTIONS
    assert f"{result['accuracy']:.1%} accuracy" in part("score")
    assert f"AUC {result['auc']:.3f}" in part("score")
    assert (
        re.findall(r"\b\d+\b", part("matrix"))
        == np.ravel(result["confusion_matrix"]).astype(str).tolist()
    )
    assert re.search("widemargin fit .* widemargin evaluate churn.wm", part("command"))
    assert "has seen" not in part("score")
    run("evaluate churn.wm customers.csv --report r.html")
    assert "On rows that it has seen" in part("score")


@pytest.mark.parametrize("metric", METRICS)
def test_the_headline_is_the_metric_that_was_tuned_for(metric, run):
    write_table(
        X[:, 0] + X[:, 1] ** 2 if METRICS[metric].needs == "values" else X[:, 0] > X[:, 1] ** 2
    )
    score = run.json(
        f"fit t.csv --target y --metric {metric} -C 1 --gamma 1 -o m.wm --report r.html"
    )["score"]
    assert part("score").startswith(figure(metric, score))
    assert "clearly better" in part("score")
    run("evaluate m.wm t.csv --report r.html")
    assert part("score").startswith(figure(metric, run.json("inspect m.wm")["training_score"]))


@pytest.mark.parametrize(
    ("pins", "title"),
    [
        ("--model svm", "Score by C and gamma"),
        ("--model svm -C 1", "Score by gamma"),
        ("--model ridge", "Score by alpha"),
        ("--model elastic-net --degree 2", "Score by alpha"),
        ("--model landmarks", "Score by C"),
    ],
)
def test_a_regression_shows_its_residuals_and_its_search(pins, title, run):
    write_table(X[:, 0] + X[:, 1] ** 2)
    run(f"fit t.csv --target y {pins} -o m.wm --report r.html")
    assert "Residuals" in part("errors")
    assert title in part("choice")


def test_columns_that_say_nothing_are_not_praised(run):
    write_table(np.arange(120) % 2)
    run("fit t.csv --target y --model logistic -o m.wm --report r.html")
    assert re.search("adds nothing|may be chance", part("score"))


def test_many_classes_get_their_commonest_confusions(run):
    write_table([f"c{rank // 6}" for rank in X[:, 0].argsort().argsort()])
    run("fit t.csv --target y --model logistic -C 1 -o m.wm --report r.html")
    assert len(re.findall(r"c\d+ c\d+ \d", part("confusions"))) == 12
    assert "the 7 commonest classes" in part("errors")


@pytest.mark.parametrize("labels", [["up"], ["up"] * 30, ["up", "down", "new"] * 10, ["new", "up"]])
def test_few_rows_or_unknown_classes_still_get_a_report(labels, run):
    write_table(np.where(X[:, 0] > 0, "up", "down"))
    run("fit t.csv --target y --model logistic -C 1 --metric auc -o m.wm")
    write_table(labels, "new.csv")
    run("evaluate m.wm new.csv --report r.html")
    assert sections() == SECTIONS
    assert not re.search(r"\b(nan|inf)\b", Path("r.html").read_text("utf-8"))


@pytest.mark.parametrize("name", ["SVC", "LogisticRegression", "SVR", "LandmarkClassifier"])
def test_a_model_saved_from_python_gets_a_report(name, run):
    y = (X[:, 0] > 0) + (X[:, 0] > 1) * 1
    widemargin.save(getattr(widemargin, name)().fit(X, y), "m.wm")
    write_table(y)
    run("evaluate m.wm t.csv --target y --report r.html")
    assert "no record of a search" in part("choice")
    assert re.search(r"[89]\d\.\d%|100", part("importance"))
    assert ("Calibration" in part("errors")) == (name == "LogisticRegression")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit customers.csv --target churned -o m.wm --report customers.csv", "also an input"),
        ("fit customers.csv --target churned -o m.wm --report ./m.wm", "the model's own file"),
        ("fit customers.csv --target churned -o m.wm --report no/r.html", "cannot be written"),
        ("evaluate churn.wm new.csv --report churn.wm", "the model's own file"),
        ("evaluate churn.wm new.csv --report new.csv", "also an input"),
    ],
)
def test_a_report_replaces_no_input_and_is_refused_before_the_work(line, message, run, churn):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run.refusal(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def calibrated(n_rows):
    rng = np.random.default_rng(0)
    shares = rng.uniform(size=n_rows).round(3)
    truth, weights = (rng.uniform(size=n_rows) < shares) * 1, rng.integers(0, 3, n_rows) * 1.0
    ranking = np.column_stack([1 - shares, shares])
    return Evaluation("y", np.array(["no", "yes"]), truth, ranking.argmax(1), weights, ranking)


def test_the_curves_are_scikit_learns_roc_and_a_calibrated_diagonal():
    rows = calibrated(50_000)
    roc, calibration = (chart.series[1] for chart in error_charts(rows))
    alarms, found, _ = peer.roc_curve(
        rows.truth, rows.ranking[:, 1], sample_weight=rows.weights, drop_intermediate=False
    )
    assert {*zip(roc.xs, roc.ys, strict=True)} <= {*zip(alarms, found, strict=True)}
    assert np.trapezoid(roc.ys, roc.xs) == pytest.approx(peer.auc(alarms, found), abs=1e-4)
    assert np.allclose(calibration.ys, np.arange(0.05, 1, 0.1), atol=0.03)


@pytest.mark.parametrize("n_rows", [600, 90_000])
def test_the_standard_error_of_accuracy_is_near_the_binomials(n_rows):
    rows = calibrated(n_rows)
    score, weights = Score.measured(rows, None), rows.weights
    wanted = np.sqrt(score.value * (1 - score.value) * (weights @ weights)) / weights.sum()
    assert score.spread == pytest.approx(wanted, rel=0.35)


@given(st.floats(-1e15, 1e15), st.sampled_from([0, 1e-12, 1e-3, 1, 7e5, 1e100]))
def test_an_axis_holds_its_values_and_names_its_ticks_apart(low, width):
    axis = Scale.around("x", [low, low + width])
    assert all(0 <= place <= 100 for place in axis.pixels([low, low + width], 0, 100))
    assert len(set(axis.names)) == len(axis.ticks) <= 9


def test_only_a_perfect_score_looks_perfect():
    shown = [figure("accuracy", 0.999999), figure("accuracy", 1), figure("auc", 0.9996)]
    assert shown == ["99.99%", "100.0%", "0.9996"]
