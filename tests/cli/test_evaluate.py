from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from tests.sample_tables import as_csv, changed, customers, without

NEW = customers(60, seed=1)


def _column(name):
    return [row[NEW[0].index(name)] for row in NEW[1:]]


@pytest.mark.parametrize("target", ["churned", "plan"])
def test_measures_of_classes_are_scikit_learns(run, churn, target):
    run(f"fit customers.csv --target {target} -C 1 --gamma 0.1 -o m.wm")
    result, truth = run.json("evaluate m.wm new.csv"), _column(target)
    rows = [[*row.values()] for row in run.rows("predict m.wm new.csv --proba")]
    labels, shares = [row[0] for row in rows], np.array([row[1:] for row in rows], float)
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        truth, labels, average=None, zero_division=np.nan
    )
    ranking = shares[:, 1] if target == "churned" else shares
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(truth, labels))
    assert result["balanced_accuracy"] == pytest.approx(recall.mean())
    assert result["auc"] == pytest.approx(metrics.roc_auc_score(truth, ranking, multi_class="ovr"))
    np.testing.assert_allclose(np.array([*result["precision"].values()], float), precision)
    np.testing.assert_allclose([*result["recall"].values()], recall)
    assert result["confusion_matrix"] == metrics.confusion_matrix(truth, labels).tolist()
    assert "Confusion matrix" in run("evaluate m.wm new.csv").stdout


def test_measures_of_a_quantity_are_scikit_learns(run, churn):
    run("fit customers.csv --target age --model ridge -o m.wm")
    values = [float(row["prediction"]) for row in run.rows("predict m.wm new.csv")]
    result, pair = run.json("evaluate m.wm new.csv"), (np.array(_column("age"), float), values)
    assert result["rmse"] == pytest.approx(metrics.root_mean_squared_error(*pair))
    assert result["mae"] == pytest.approx(metrics.mean_absolute_error(*pair))
    assert result["r2"] == pytest.approx(metrics.r2_score(*pair))


def test_labels_may_differ_in_case_and_a_full_stop(run, churn):
    Path("t.csv").write_text(as_csv(changed(NEW, "churned", lambda x: f" {x.title()}.")), "utf-8")
    assert run.json("evaluate churn.wm t.csv") == run.json("evaluate churn.wm new.csv")


@pytest.mark.parametrize("labels", [("A", "a", "B"), ("1.1", "1.10", "2")])
def test_classes_that_differ_only_in_their_spelling(run, labels):
    Path("t.csv").write_text("x,y\n" + "0.5,{}\n3,{}\n6,{}\n".format(*labels) * 9)
    run("fit t.csv --target y --categorical y -C 9 --gamma 1 -o m.wm")
    assert run.json("evaluate m.wm t.csv")["recall"] == dict.fromkeys(labels, 1)


def test_a_new_label_counts_as_wrong(run, churn):
    Path("t.csv").write_text(as_csv([*NEW, [*NEW[1][:-1], "maybe"]]), "utf-8")
    before, after = (run.json(f"evaluate churn.wm {name}.csv") for name in ("new", "t"))
    assert after["accuracy"] == pytest.approx(before["accuracy"] * 60 / 61)
    assert after["recall"]["maybe"] == 0


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (without(NEW, "churned"), "lacks the target 'churned'"),
        (changed(NEW, "churned", lambda _: ""), "No row has a value"),
        (changed(NEW, "churned", len), "No label in 'churned' is one of the model's"),
    ],
)
def test_mistakes(run, churn, rows, cause):
    Path("t.csv").write_text(as_csv(rows), "utf-8")
    assert cause in run.refusal("evaluate churn.wm t.csv")
