"""From a file to a model, and on to scores and predictions."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import widemargin
from widemargin.cli.main import COMMANDS

EXAMPLES = Path(__file__).parents[2] / "examples"


def _modules_after(line):
    program = f"""
import sys
from widemargin.cli.main import widemargin
widemargin({line.split()}, standalone_mode=False)
print(*sys.modules)
"""
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_the_example(run):
    shutil.copytree(EXAMPLES, Path(), dirs_exist_ok=True)
    summary = run("fit breast_cancer_train.csv --target diagnosis -o m.wm").stdout
    assert "Baseline" in summary
    scores = run.json("evaluate m.wm breast_cancer_test.csv")
    labels = [row["prediction"] for row in run.rows("predict m.wm breast_cancer_test.csv")]
    truth = widemargin.read_table("breast_cancer_test.csv")["diagnosis"].to_numpy()
    assert scores["accuracy"] == pytest.approx(np.mean(truth == labels))
    assert scores["accuracy"] > 0.95


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md", "docs/saving.md"])
def test_the_commands_in_the_docs_run(run, page):
    shutil.copytree(EXAMPLES, "examples")
    blocks = re.findall(
        r"^```sh\n(.*?)^```", (EXAMPLES.parent / page).read_text("utf-8"), re.M | re.S
    )
    lines = re.findall(
        r"^widemargin ((?:fit|predict|evaluate|explain|inspect) [^#\n]*)", "".join(blocks), re.M
    )
    assert lines
    for line in lines:
        run(line)


def test_a_file_with_a_bom_and_crlf_gives_a_model_that_keeps_its_scaling(run):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 2)) * [1000, 0.01] + [5000, 0]
    lines = ["size,rate,kind", *(f"{a},{b},{'ab'[a / 1000 + b * 100 > 5]}" for a, b in X.tolist())]
    Path("t.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert run.json("fit t.csv --target kind -o m.wm")["columns"][0]["name"] == "size"
    together = run.rows("predict m.wm t.csv --proba")
    for row in (1, 40, 80):
        assert run.rows("predict m.wm - --proba", f"{lines[0]}\n{lines[row]}") == [
            together[row - 1]
        ]


def test_libsvm_data_with_pinned_settings(run):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3)) * [1, 100, 0.01]
    y = np.where(X[:, 0] * X[:, 1] > 0, 1, -1)
    dump_svmlight_file(X[:200], y[:200], "train", zero_based=False)
    dump_svmlight_file(X[200:], y[200:], "test", zero_based=False)
    result = run.json("fit train --kernel rbf -C 8 --gamma 0.5 -o m.wm")
    assert result["parameters"] == {"kernel": "rbf", "C": 8, "gamma": 0.5}
    assert run.json("evaluate m.wm test")["accuracy"] > 0.85
    assert {row["prediction"] for row in run.rows("predict m.wm test")} == {"1", "-1"}


@pytest.mark.parametrize("name", ["churn.wm", "kernel.wm"])
def test_python_opens_the_commands_model(run, churn, name):
    model = widemargin.load(name)
    shares = [float(row["probability_yes"]) for row in run.rows(f"predict {name} new.csv --proba")]
    frame = widemargin.read_table("new.csv")
    np.testing.assert_allclose(model.predict_proba(frame)[:, 1], shares, atol=1e-9)


def test_help_loads_nothing_heavy():
    modules = _modules_after("--help")
    assert set(COMMANDS) <= modules
    assert not modules & {"numpy", "polars", "rich", "sklearn"}


def test_predicting_does_not_load_scikit_learn(churn):
    modules = _modules_after("predict kernel.wm new.csv")
    assert "polars" in modules
    assert "sklearn" not in modules
