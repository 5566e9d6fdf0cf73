from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin
from tests.sample_tables import as_csv, changed, customers


@pytest.mark.parametrize("arguments", ["churn.wm", "kernel.wm", "kernel.wm new.csv"])
def test_the_columns_that_matter_come_first(run, churn, arguments):
    importance = run.json(f"explain {arguments}")["importance"]
    assert list(importance)[:2] == ["age", "plan"]
    assert sum(importance.values()) == pytest.approx(1)


def test_a_coefficient_is_the_change_in_log_odds_for_one_unit(run, churn):
    def log_odds(years):
        rows = changed(customers(1), "age", lambda _: years)
        share = float(run.rows("predict churn.wm - --proba", as_csv(rows))[0]["probability_yes"])
        return np.log(share / (1 - share))

    slope = run.json("explain churn.wm")["coefficients"]["age"]
    assert slope == pytest.approx(log_odds(41) - log_odds(40), rel=1e-6)


def test_a_linear_models_pushes_add_up_to_its_prediction(run, churn):
    run("fit customers.csv --target age --model ridge --alpha 1 -o m.wm")
    mean = widemargin.read_table("customers.csv")["age"].mean()
    result = run.json("explain m.wm new.csv --row 7")
    expected = float(run.rows("predict m.wm new.csv")[6]["prediction"])
    assert result["prediction"] == pytest.approx(expected)
    assert mean + sum(result["contributions"].values()) == pytest.approx(expected)


@pytest.mark.parametrize("target", ["churned", "plan", "age"])
def test_a_training_row_is_its_own_nearest_and_keeps_its_number(run, target):
    rows = customers()
    rows[2] = [cell * (name != target) for name, cell in zip(rows[0], rows[2], strict=True)]
    Path("t.csv").write_text(as_csv(rows), "utf-8")
    run(f"fit t.csv --target {target} -C 100 --gamma 3 -o m.wm")
    result = run.json("explain m.wm t.csv --row 9")
    assert result["training_rows"][0]["row"] == 9
    assert result["training_rows"][0]["similarity"] == pytest.approx(1)
    assert "training rows of t.csv" in run("explain m.wm t.csv --row 9").stdout


def test_a_model_saved_from_python(run):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), ["a", "b", "c"])
    table.write_csv("t.csv")
    widemargin.save(widemargin.SVC().fit(table, table["b"] > 0), "m.wm")
    assert "needs a table" in run.refusal("explain m.wm")
    assert next(iter(run.json("explain m.wm t.csv")["importance"])) == "b"


def test_a_pipelines_coefficients_are_in_the_columns_own_units(run):
    table = pl.DataFrame(np.random.default_rng(0).normal(50, 9, size=(80, 2)), ["a", "b"])
    table.write_csv("t.csv")
    model = make_pipeline(StandardScaler(), widemargin.LinearRegression())
    widemargin.save(model.fit(table, 3 * table["a"] - table["b"] + 7), "m.wm")
    result = run.json("explain m.wm t.csv")
    assert result["coefficients"] == pytest.approx({"a": 3, "b": -1})
    assert result["intercept"] == pytest.approx(7)


@pytest.mark.parametrize("model", ["logistic", "svm"])
def test_of_hashed_columns_only_those_in_use_are_listed(run, model):
    Path("rows").write_text("".join(f"{at % 2} {7 + at % 2}:1 900000:0.{at}\n" for at in range(40)))
    run(f"fit rows -o m.wm --model {model}")
    result = run.json("explain m.wm rows --row 2")
    assert {*result["importance"]} == {"column 7", "column 8", "column 900000"}
    assert {*result.get("coefficients", ())} <= {*result["importance"]}
    assert result["contributions"]["column 8"] > 0


def test_models_that_the_commands_cannot_use(run):
    table = pl.DataFrame({"s": ["aab", "abb"] * 3, "x": np.arange(6.0)})
    table.write_csv("t.csv")
    widemargin.save(widemargin.Ridge().fit(table.select("x"), np.eye(6, 2)), "m.wm")
    assert "several targets" in run.refusal("explain m.wm t.csv --row 1")
    strings = widemargin.SVC(kernel=widemargin.kernels.Spectrum(2))
    widemargin.save(strings.fit(table.select("s"), [0, 1] * 3), "m.wm")
    assert "takes strings" in run.refusal("predict m.wm t.csv")


def test_mistakes(run, churn):
    assert "--row needs a table" in run.refusal("explain churn.wm --row 1")
    assert "new.csv has 60" in run.refusal("explain churn.wm new.csv --row 61")
