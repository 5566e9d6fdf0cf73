from pathlib import Path

import numpy as np
import polars as pl
import pytest

import widemargin
from tests.sample_tables import as_csv, changed, customers

ROWS = customers()
QUICK = "--model logistic -C 1 -o m.wm"


def _write(rows, **dialect):
    Path("t.csv").write_text(as_csv(rows, **dialect), "utf-8")


@pytest.fixture
def amounts(run):
    """Write t.csv, in which y is 1000 + 3 a + a b / 10, with a little noise."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 150)) * [[10], [10], [0.01]] + [[50], [0], [0]]
    pl.DataFrame({"a": a, "b": b, "y": 1000 + 3 * a + a * b / 10 + noise}).write_csv("t.csv")


def test_the_summary_says_what_was_done_to_each_column(run):
    _write(ROWS)
    lines = run(f"fit t.csv --target churned {QUICK}").stdout.splitlines()
    said = dict(line.split(maxsplit=1) for line in lines if " " in line)
    assert said["customer_id"] == "left out: an identifier"
    assert said["income"] == "number, scaled; missing values filled and flagged"
    assert said["plan"] == "category: 3 levels"
    assert said["joined"].startswith("date")
    assert said["remark"].startswith("text")
    assert said["country"] == "left out: constant"
    assert "accuracy" in said["Score:"]
    assert "accuracy" in said["Baseline:"]


def test_options_override_the_kinds(run):
    _write(ROWS)
    overrides = "--drop income,joined --categorical AGE --text 4"
    columns = run.json(f"fit t.csv --target last {overrides} {QUICK}")["columns"]
    assert [x["kind"] for x in columns[1:5]] == ["category", "unused", "text", "unused"]


def _untidy():
    spellings = iter(["{}", "{}", " {} ", "{}."] * 30)
    rows = changed(ROWS, "churned", lambda cell: next(spellings).format(cell))
    rows = changed(rows, "income", lambda cell: cell.replace(".", ",") or "?")
    rows[3][3] = rows[3][3].upper()
    rows = [["Churn"], [], *rows[:9], [""] * 8, [*rows[9][:-1], "NA"], *rows[9:]]
    return as_csv(rows, delimiter=";", lineterminator="\r\n").encode("utf-16")


def test_an_untidy_file_gives_the_clean_files_model_and_says_what_was_skipped(run, churn):
    result = run(f"fit - --target Churned {QUICK}", stdin=_untidy())
    for skipped in ("1 title line", "1 empty row", "1 row with a missing target"):
        assert f"Skipped {skipped}" in result.stderr
    expected = run.rows("predict churn.wm new.csv --proba")
    assert run.rows("predict m.wm new.csv --proba") == expected


def test_a_file_with_no_header(run, churn):
    _write(ROWS[1:])
    run(f"fit t.csv --target 8 {QUICK}")
    assert run.rows("predict m.wm t.csv") == run.rows("predict churn.wm customers.csv")


def test_a_seed_gives_one_file(run, amounts):
    seeds = {"a.wm": 3, "b.wm": 3, "c.wm": 4}
    a, b, c = (run.json(f"fit t.csv --target y --seed {x} -o {name}") for name, x in seeds.items())
    assert a["score"] == b["score"] != c["score"]
    assert Path("a.wm").read_bytes() == Path("b.wm").read_bytes()


def test_a_search_that_is_cut_short_says_so(run, amounts):
    assert "time limit cut" in run("fit t.csv --target y --max-time 0.001 -o m.wm").stdout


@pytest.mark.parametrize(
    ("pins", "model", "parameters"),
    [
        ("--sigma 2 -C 3", "svm", {"gamma": 0.125, "C": 3}),
        ("--kernel poly --degree 2", "svm", {"kernel": "poly", "degree": 2}),
        ("--model linear-svm -C 2", "linear-svm", {"C": 2}),
        ("--model lasso --alpha 0.5", "lasso", {"alpha": 0.5}),
        ("--model elastic-net --alpha 0.5", "elastic-net", {"alpha": 0.5}),
        ("--model ridge --degree 2", "ridge", {"degree": 2}),
    ],
)
def test_pins(run, amounts, pins, model, parameters):
    result = run.json(f"fit t.csv --target y {pins} --metric MAE -o m.wm")
    assert (result["model"], result["metric"]) == (model, "mae")
    assert parameters.items() <= result["parameters"].items()
    assert result["score"] < result["baseline"]


def test_coefficients_are_in_the_columns_own_units(run, amounts):
    run("fit t.csv --target y --model ridge --alpha 1e-6 --degree 2 -o m.wm")
    result = run.json("explain m.wm")
    expected = {"a": 3, "b": 0, "a * b": 0.1, "a^2": 0, "b^2": 0}
    assert result["coefficients"] == pytest.approx(expected, abs=2e-3)
    assert result["intercept"] == pytest.approx(1000, abs=0.05)


def test_whole_numbers_are_classes_unless_the_task_says_otherwise(run):
    _write(changed(ROWS, "plan", lambda cell: str(len(cell))))
    line = "fit t.csv --target plan --model ridge --alpha 1 -o m.wm"
    assert run.json(line)["classes"] == [3, 4, 5]
    assert run.json(f"{line} --task regression")["task"] == "regression"


def test_na_can_be_a_class(run):
    _write(changed(ROWS, "plan", lambda cell: cell.replace("plus", "NA")))
    assert "fit with --categorical 'plan'" in run(f"fit t.csv --target plan {QUICK}").stderr
    result = run.json(f"fit t.csv --target plan --categorical plan {QUICK}")
    assert result["classes"] == ["NA", "basic", "pro"]
    assert run.json("evaluate m.wm t.csv")["rows"] == 120


def test_a_weight_counts_as_copies(run, amounts):
    table = pl.read_csv("t.csv").with_columns(w=pl.int_range(150) % 3)
    table.write_csv("weighted.csv")
    table[np.repeat(np.arange(150), table["w"])].drop("w").write_csv("copies.csv")
    results = []
    for data in ("weighted.csv --weights w", "copies.csv"):
        run(f"fit {data} --target y --model ridge --alpha 30 -o m.wm")
        results.append([float(row["prediction"]) for row in run.rows("predict m.wm t.csv")])
    np.testing.assert_allclose(*results, rtol=1e-8)


def test_a_group_keeps_its_twins_from_flattering_the_score(run):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 4)
    X, y = rng.normal(size=(60, 5))[patient], rng.integers(2, size=60)[patient]
    table = pl.DataFrame(X + rng.normal(size=X.shape) / 100).with_columns(patient=patient, y=y)
    table.write_csv("t.csv")
    line = "fit t.csv --target y -C 10 --gamma 2 -o m.wm"
    assert run.json(f"{line} --drop patient")["score"] > 0.9
    assert run.json(f"{line} --group patient")["score"] < 0.7


def test_balancing_finds_the_rare_class(run):
    x = np.random.default_rng(0).normal(size=400)
    pl.DataFrame({"x": x + (np.arange(400) < 20), "y": np.arange(400) < 20}).write_csv("t.csv")
    recalls = []
    for flag in ("", "--balanced"):
        run(f"fit t.csv --target y {flag} {QUICK}")
        recalls.append(run.json("evaluate m.wm t.csv")["recall"]["true"])
    assert recalls[0] < 0.2 < 0.5 < recalls[1]


def test_a_column_that_gives_the_target_away_is_pointed_out(run):
    _write([[*row, {"yes": "closed", "no": "open"}.get(row[-1], "status")] for row in ROWS])
    assert "'status' gives the target away" in run(f"fit t.csv --target churned {QUICK}").stdout


def test_twenty_thousand_columns(run):
    X = np.random.default_rng(0).normal(size=(30, 20_000)).round(2)
    X[:15, :2000] += 2
    _write([[*range(20_000), "y"], *([*row, "ab"[at < 15]] for at, row in enumerate(X.tolist()))])
    result = run(f"fit t.csv --target y {QUICK}")
    assert "and 19,999 more" in result.stdout
    assert run.json("evaluate m.wm t.csv")["accuracy"] == 1


def test_the_estimator_and_the_command_make_one_model(run, churn):
    table = widemargin.read_table("customers.csv")
    model = widemargin.AutoClassifier(C=1, gamma=0.1).fit(table.drop("churned"), table["churned"])
    widemargin.save(model, "m.wm")
    expected = run.rows("predict kernel.wm new.csv --proba")
    assert run.rows("predict m.wm new.csv --proba") == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("customers.csv", "Say which column to predict"),
        ("customers.csv --target churn", "Did you mean 'churned'"),
        ("customers.csv --target 9", "a position from 1 to 8"),
        ("absent.csv --target a", "absent.csv: No such file"),
        ("customers.csv --target country", "is always 'NZ'"),
        ("customers.csv --target customer_id", "120 different labels"),
        ("customers.csv --target plan --task regression", "which is not a number"),
        ("customers.csv --target plan --drop plan", "cannot be dropped"),
        ("customers.csv --target plan --weights income", "row 6, the weight 'income' is missing"),
        ("customers.csv --target plan --gamma 1 --sigma 1", "set the same thing"),
        ("customers.csv --target plan --model ridge --gamma 1", "has no gamma"),
        ("customers.csv --target plan --metric r2", "does not measure 3 classes"),
        ("customers.csv --target plan --kernel cubic", "rbf"),
        ("customers.csv --target plan -C 0", "-C"),
        ("customers.csv --target plan --max-time nan", "nan is not above 0"),
        ("customers.csv --target age --numeric plan", "which is not a number"),
        ("customers.csv --target plan --decimal comma", "not a number with a decimal comma"),
        ("customers.csv --target plan -o -", "cannot be standard output"),
        ("customers.csv --target plan --sheet 2", "not a workbook"),
        ("customers.csv --target plan -o ./customers.csv", "also an input"),
        ("customers.csv --target plan -o absent/m.wm", "folder is missing"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_no_file(run, churn, arguments, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run.refusal(f"fit -o churn.wm {arguments}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("fit customers.csv --target churned -o", "new.csv"),
        ("fit customers.csv --target churned -o", "new.txt"),
        ("evaluate churn.wm customers.csv --report", "new.csv"),
        ("export churn.wm --to onnx -o", "new.csv"),
        ("predict churn.wm new.csv -o", "kernel.wm"),
        ("predict churn.wm new.csv -o", "kernel.model"),
    ],
)
def test_an_output_never_replaces_another_kind_of_file(run, churn, line, name):
    before = Path("new.csv" if "new" in name else "kernel.wm").read_bytes()
    Path(name).write_bytes(before)
    assert f"would replace {name}" in run.refusal(f"{line} {name}")
    assert Path(name).read_bytes() == before


def test_the_ways_to_say_yes_and_no_are_two_classes(run):
    answers = ["No", "N", "FALSE", "No"] * 10 + ["Yes", "y", "true", "Yes"] * 10
    Path("t.csv").write_text(as_csv([["x", "label"], *enumerate(answers)]))
    run("fit t.csv -o m.wm --model logistic")
    result = run.json("evaluate m.wm t.csv")
    assert result["classes"] == ["No", "Yes"]
    assert result["accuracy"] > 0.95


def test_a_line_of_units_is_named_as_part_of_the_header(run):
    Path("t.csv").write_text(as_csv([["x", "label"], ["cm", "kg"], *enumerate(range(5, 45))]))
    assert "belongs to the header" in run.refusal("fit t.csv -o m.wm")
