import numpy as np

import widemargin


def test_how_a_model_was_made(run, churn):
    result = run.json("inspect kernel.wm")
    assert result["command"] == "widemargin fit customers.csv --target churned -C 1.0 --gamma 0.1"
    assert (result["format"], result["version"]) == (1, widemargin.__version__)
    assert (result["data"], result["rows"], result["seed"]) == ("customers.csv", 120, 0)
    assert (result["target"], result["classes"]) == ("churned", ["no", "yes"])
    assert 0 < result["training_rows_held"] <= 120
    assert "training rows held" in run("inspect kernel.wm").stdout
    assert not run.json("inspect churn.wm")["training_rows_held"]


def test_a_model_saved_from_python(run):
    widemargin.save(widemargin.Lasso(alpha=0.25).fit(np.eye(3), [1, 2, 3]), "m.wm")
    assert "alpha=0.25" in run("inspect m.wm").stdout
    assert run.json("inspect m.wm")["task"] == "regression"


def test_a_name_cannot_command_the_terminal(run):
    table = "\x1b[2Jx,y\n" + "".join(f"{x / 7},{'ab'[x % 2]}\n" for x in range(20))
    run("fit - --target y --model logistic -C 1 -o m.wm", stdin=table)
    assert "\\x1b[2Jx" in run("inspect m.wm").stdout
