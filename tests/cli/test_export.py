from pathlib import Path

import numpy as np
import pytest

import widemargin
from tests.classic_programs import done, made_rows, theirs, write_rows


@pytest.mark.parametrize("name", ["logistic", "svm"])
def test_a_table_model_runs_in_onnx(run, churn, name):
    onnxruntime = pytest.importorskip("onnxruntime")
    run(f"fit customers.csv --target churned --drop remark --model {name} -C 1 -o {name}.wm")
    assert run.json(f"export {name}.wm -o model.onnx") == {"files": ["model.onnx"]}
    session, table = onnxruntime.InferenceSession("model.onnx"), widemargin.read_table("new.csv")
    feed = {}
    for wanted in session.get_inputs():
        column = table[wanted.name]
        if column.dtype.is_temporal():
            column = column.dt.epoch("s")
        column = column.fill_null("") if "string" in wanted.type else column.cast(float)
        feed[wanted.name] = column.to_numpy()[:, None]
    labels, _, chances = session.run(None, feed)
    wanted = run.rows(f"predict {name}.wm new.csv --proba")
    assert labels.tolist() == [row["prediction"] for row in wanted]
    np.testing.assert_allclose(chances[:, 1], [float([*row.values()][2]) for row in wanted], 1e-6)


def test_a_model_of_a_libsvm_file_goes_back_with_its_ranges(run):
    for name, seed in [("train", 0), ("test", 1)]:
        X, y = made_rows("two", seed=seed)
        write_rows(name, X * 30, y)
    run("fit train -C 1 --gamma 0.1 -o m.wm")
    assert "svm-scale -r model.range" in run("export m.wm --to libsvm -o model").stdout
    Path("scaled").write_text(done(theirs("svm-scale -r model.range test")))
    done(theirs("svm-predict scaled model out"))
    wanted = [row["prediction"] for row in run.rows("predict m.wm test")]
    assert Path("out").read_text().split() == wanted
    assert [row["prediction"] for row in run.rows("predict model scaled")] == wanted


def test_a_refusal_gives_the_reason(run, churn):
    assert "has no kernels" in run.refusal("export kernel.wm --to liblinear -o model")
    assert "Choose a format" in run.refusal("export kernel.wm -o model")
    assert "also an input" in run.refusal("export kernel.wm --to onnx -o kernel.wm")
    assert not Path("model").exists()
