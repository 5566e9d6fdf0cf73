import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer

import widemargin
from tests.sample_tables import as_csv, changed, customers, without
from widemargin.tables import delimited, libsvm_text

NEW = customers(60, seed=1)


def test_kept_columns_labels_and_probabilities(run, churn):
    rows = run.rows("predict kernel.wm new.csv --proba --keep customer_id --keep Income")
    names = ["customer_id", "income", "prediction", "probability_no", "probability_yes"]
    assert list(rows[0]) == names
    assert [(x["customer_id"], x["income"]) for x in rows] == [(x[0], x[2]) for x in NEW[1:]]
    for row in rows:
        assert float(row[f"probability_{row['prediction']}"]) >= 0.5
        assert float(row["probability_no"]) + float(row["probability_yes"]) == pytest.approx(1)


def test_json(run, churn):
    expected = run.rows("predict churn.wm new.csv")
    assert run.json("predict churn.wm new.csv") == expected
    assert run.json("predict churn.wm new.csv -o p.json") == {"rows": 60, "output": "p.json"}
    assert json.loads(Path("p.json").read_text()) == expected


def test_the_outputs_name_chooses_its_format(run, churn):
    run("predict churn.wm new.csv --proba -o p.csv")
    for name in "p.TSV", "p.jsonl":
        run(f"predict churn.wm new.csv --proba -o {name}")
    assert pl.read_csv("p.TSV", separator="\t").equals(pl.read_csv("p.csv"))
    assert pl.read_ndjson("p.jsonl").equals(pl.read_csv("p.csv"))
    assert ".csv" in run.refusal("predict churn.wm new.csv -o p.xlsx")
    assert not Path("p.xlsx").exists()


def test_columns_match_by_name_in_any_order(run, churn):
    rows = [[*row[::-1], "extra"] for row in without(NEW, "churned", "country", "customer_id")]
    rows[0] = [f" {name.upper()}" for name in rows[0]]
    expected = run.rows("predict churn.wm new.csv --proba")
    assert run.rows("predict churn.wm - --proba", as_csv(rows, delimiter="\t")) == expected


def test_a_row_alone_gives_what_it_gives_in_its_file(run):
    cells = {
        "zip": ["00123", "45678", "123"],
        "amount": ["1,234", "2,5", "17,25", "", "3"],
        "alley": ["NA", "paved", "", "gravel"],
        "day": ["01/02/2024", "25/03/2024", "04/11/2023"],
    }
    rows = [[each[at % len(each)] for each in cells.values()] for at in range(60)]
    rows = [[*cells, "y"], *([*row, at * at % 11 + at / 7] for at, row in enumerate(rows))]
    Path("t.csv").write_text(as_csv(rows, delimiter=";"))
    run("fit t.csv --target y -C 1 --gamma 0.2 -o m.wm")
    together = run.rows("predict m.wm t.csv")
    for at in range(6):
        alone = as_csv(without([rows[0], rows[at + 1]], "y"), delimiter=";")
        assert run.rows("predict m.wm -", alone) == [together[at]]


@pytest.mark.parametrize("delimiter", ";\t,")
@pytest.mark.parametrize("mark", ".,")
def test_a_lone_row_is_read_with_the_decimal_mark_of_training(run, mark, delimiter):
    rows = [["x", "y"], *([f"{x / 8}".replace(".", mark), x] for x in range(1, 30))]
    Path("t.csv").write_text(as_csv(rows, delimiter=delimiter))
    run("fit t.csv --target y --model ridge --alpha 1e-9 -o m.wm")
    alone = as_csv([rows[0], [f"1{mark}125", ""]], delimiter=delimiter)
    assert float(run.rows("predict m.wm -", alone)[0]["prediction"]) == pytest.approx(9)


def test_a_lone_row_is_read_in_the_code_page_of_training(run):
    rows = [["x", "y"], *[["да", 1], ["Москва", 2], ["Казань", 3]] * 9]
    Path("t.csv").write_bytes(as_csv(rows).encode("cp1251"))
    run("fit t.csv --target y -C 9 --gamma 1 -o m.wm")
    alone = as_csv(rows[:2]).encode("cp1251")
    assert run.rows("predict m.wm - --keep x", alone) == [{"x": "да", "prediction": "1"}]


def test_a_long_file_goes_through_in_blocks(run, churn, monkeypatch):
    expected = run.rows("predict kernel.wm new.csv --proba --keep 1")
    monkeypatch.setattr(libsvm_text, "PIECE_BYTES", 500)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 500)
    assert run.rows("predict kernel.wm new.csv --proba --keep 1") == expected


def test_an_unseen_category_is_predicted_and_counted(run, churn):
    result = run("predict churn.wm -", stdin=as_csv(changed(NEW[:4], "plan", lambda _: "gold")))
    assert len(result.stdout.splitlines()) == 4
    assert "'plan' in 3" in result.stderr


def test_text_stays_text_in_a_spreadsheet(run, churn):
    cells = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "-5.5", "-", "plain"]
    rows = [NEW[0], *([cell, *row[1:]] for cell, row in zip(cells, NEW[1:], strict=False))]
    kept = [row["customer_id"] for row in run.rows("predict churn.wm - --keep 1", as_csv(rows))]
    assert kept == [*(f"'{cell}" for cell in cells[:4]), *cells[4:]]


def test_a_failure_halfway_leaves_the_old_output(run, churn, monkeypatch):
    monkeypatch.setattr(libsvm_text, "PIECE_BYTES", 500)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 500)
    Path("bad.csv").write_text(as_csv(NEW + changed(NEW, "age", lambda _: "old")[1:2]), "utf-8")
    Path("p.csv").write_text("old")
    before = set(Path().iterdir())
    assert "row 61, 'age' is 'old'" in run.refusal("predict churn.wm bad.csv -o p.csv")
    assert (Path("p.csv").read_text(), set(Path().iterdir())) == ("old", before)


@pytest.mark.parametrize(
    "estimator",
    [
        widemargin.SVC(),
        widemargin.SVC(break_ties=True),
        widemargin.LogisticRegression(),
        widemargin.Ridge(),
        widemargin.OneClassSVM(),
        make_pipeline(MinMaxScaler(), widemargin.SVR()),
        make_pipeline(MinMaxScaler(), Normalizer(), widemargin.LinearSVR()),
    ],
    ids=str,
)
def test_a_model_saved_from_python(run, estimator):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(90, 3)), ["a", "b", "c"])
    widemargin.save(estimator.fit(table, rng.integers(3, size=90)), "m.wm")
    table.select("c", "a", "b").write_csv("t.csv")
    found = [float(row["prediction"]) for row in run.rows("predict m.wm t.csv")]
    np.testing.assert_allclose(found, estimator.predict(table), rtol=1e-8)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("churn.wm lacking.csv", "needs the column 'age'"),
        ("churn.wm header.csv", "no rows"),
        ("churn.wm new.csv --keep nothing", "no column 'nothing' for --keep"),
        ("churn.wm new.csv -o new.csv", "also an input"),
        ("churn.wm new.csv -o churn.wm", "also an input"),
        ("new.csv churn.wm", "new.csv is not a widemargin model"),
        ("cut.wm new.csv", "truncated"),
    ],
)
def test_mistakes(run, churn, arguments, cause):
    Path("lacking.csv").write_text(as_csv(without(NEW, "age")), "utf-8")
    Path("header.csv").write_text(as_csv(NEW[:1]))
    Path("cut.wm").write_bytes(Path("churn.wm").read_bytes()[:-100])
    assert cause in run.refusal(f"predict {arguments}")


def test_columns_that_a_saved_kernel_does_not_read_may_hold_text(run):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"name": ["x", "y"] * 40, "a": rng.normal(size=80), "b": rng.random(80)})
    kernel = widemargin.kernels.Gaussian(columns=["a", "b"])
    model = widemargin.SVR(kernel=kernel).fit(frame, frame["a"])
    widemargin.save(model, "m.wm")
    frame.to_csv("new.csv", index=False)
    predicted = [float(row["prediction"]) for row in run.rows("predict m.wm new.csv")]
    np.testing.assert_allclose(predicted, model.predict(frame), rtol=1e-8)
    shown = run("explain m.wm new.csv --row 1").stdout
    assert shown.index("\n  a ") < shown.index("\n  b ")


def test_a_value_far_from_the_training_rows_gets_a_note(run):
    Path("t.csv").write_text("x,label\n" + "".join(f"{k / 2},{k > 20}\n" for k in range(40)))
    run("fit t.csv -o m.wm --model logistic")
    assert run("predict m.wm t.csv").stderr == ""
    result = run("predict m.wm -", stdin="x\n3\n-9999\n\n40\n")
    assert "may be a mistake: 'x' in 1." in result.stderr
