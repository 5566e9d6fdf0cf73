import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.classic_programs import (
    assert_predicted_alike,
    assert_same_text,
    done,
    made_rows,
    ours,
    program,
    theirs,
    write_problem,
    write_rows,
)
from widemargin.formats.classic.libsvm_file import read_libsvm_model
from widemargin.training.classic.svm import density_marks

MACHINES = [
    ("-s 0 -c 2", "signs"),
    ("-s 0 -w5 2 -w5 1.5 -w2 0.5", "two"),
    ("-s 0 -w-2 3", "four"),
    ("-s 1", "two"),
    ("-s 1 -n 0.6", "four"),
    ("-s 2 -n 0.3", "signs"),
    ("-s 3 -p 0.2", "values"),
    ("-s 4 -n 0.4", "values"),
]
KERNELS = ["-t 0", "-t 1 -d 2 -r 1", "-t 2", "-t 3 -g 0.01 -r -0.1", "-t 4"]


def header(path):
    return Path(path).read_text().partition("SV\n")[0]


def numbers_after(key, text):
    return np.array(re.findall(rf"\b{key} = (-?[\d.]+)", text), float)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("machine", "kind"), MACHINES)
def test_models_go_both_ways(machine, kind, kernel):
    write_problem(kind, kernel == "-t 4", is_off_centre="-s 2" in machine)
    for_chances = "-b 1" * ("-s 2" not in machine)
    for train, model in [(ours, "our.model"), (theirs, "their.model")]:
        done(train(f"svm-train {machine} {kernel} {for_chances} train {model}"))
        assert_predicted_alike("svm-predict", model)
        assert_predicted_alike(f"svm-predict {for_chances}", model)
    keys = [
        [line.split()[0] for line in header(m).splitlines()] for m in ("our.model", "their.model")
    ]
    assert keys[0] == keys[1]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("machine", "kind"), MACHINES)
def test_training_reaches_the_same_optimum(machine, kind, kernel):
    write_problem(kind, kernel == "-t 4", is_off_centre="-s 2" in machine)
    flags = f"{machine} {kernel} -e 1e-7"
    found = done(ours(f"svm-train {flags} train our.model"))
    wanted = done(theirs(f"svm-train {flags} train their.model"))
    tolerance = 2e-2 if "-s 1" in machine and "-t 3" in kernel else 1e-3
    for key in ["obj", "rho", "nu", "C", "epsilon", "nSV", "nBSV"]:
        np.testing.assert_allclose(
            numbers_after(key, found),
            numbers_after(key, wanted),
            rtol=tolerance,
            atol=2 if "SV" in key else tolerance,
            err_msg=key,
        )
    labels = [re.findall("label.*", header(model)) for model in ("our.model", "their.model")]
    assert labels[0] == labels[1]
    predictions = [assert_predicted_alike("svm-predict", m) for m in ("our.model", "their.model")]
    assert_same_text(*predictions, 1e-3)


@pytest.mark.parametrize("folds", [3, 7, 1000])
@pytest.mark.parametrize(("machine", "kind"), [MACHINES[2], MACHINES[0], *MACHINES[5:7]])
def test_cross_validation_deals_the_same_folds(machine, kind, folds):
    write_rows("train", *made_rows(kind, 50))
    line = f"svm-train -q -e 1e-7 {machine} -v {folds} train"
    wanted = "".join(re.findall("Cross.*\n", done(theirs(line))))
    assert_same_text(done(ours(line)), wanted, 1e-4)
    assert os.listdir() == ["train"]  # noqa: PTH208


def test_cross_validation_with_a_precomputed_kernel():
    write_problem("four", is_precomputed=True)
    line = "svm-train -q -e 1e-7 -t 4 -v 4 train"
    assert done(ours(line)) == done(theirs(line))


def test_probability_parameters_match():
    write_problem("values")
    for train, model in [(ours, "ours"), (theirs, "theirs")]:
        done(train(f"svm-train -s 3 -b 1 -e 1e-7 train {model}"))
    assert_same_text(header("ours"), header("theirs"), 1e-4)
    write_problem("signs")
    for train, model in [(ours, "ours"), (theirs, "theirs")]:
        done(train(f"svm-train -b 1 train {model}"))
    curves = [re.findall("prob.*", header(model)) for model in ("ours", "theirs")]
    assert_same_text(*map(" ".join, curves), 0.3)


def test_one_class_probabilities_go_both_ways():
    svmutil = pytest.importorskip("libsvm.svmutil")
    write_problem("signs")
    flags = "-s 2 -n 0.3 -b 1 -e 1e-7 -q"
    done(ours(f"svm-train {flags} train ours"))
    svmutil.svm_save_model("theirs", svmutil.svm_train(*svmutil.svm_read_problem("train"), flags))
    for model in map(read_libsvm_model, ["ours", "theirs"]):
        scores = model.scores(made_rows("signs")[0])[:, 0]
        np.testing.assert_allclose(density_marks(scores), model.density_marks)
    for model in ["ours", "theirs"]:
        done(ours(f"svm-predict -b 1 test {model} found"))
        labels, _, chances = svmutil.svm_predict(
            *svmutil.svm_read_problem("test"), svmutil.svm_load_model(model), "-b 1 -q"
        )
        assert Path("found").read_text().startswith("label normal outlier\n")
        found = np.loadtxt("found", skiprows=1)
        np.testing.assert_allclose(found, np.column_stack([labels, chances]))


@pytest.mark.parametrize("flags", ["", "-b 1", "-t 1"])
def test_one_class_of_labels_is_always_predicted(flags):
    write_problem("two")
    write_rows("train", made_rows("two")[0], [5] * 160)
    assert "only one class" in ours(f"svm-train {flags} train ours").err
    done(theirs(f"svm-train {flags} train theirs"))
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert_predicted_alike(f"svm-predict {flags * ('-b' in flags)}", "ours")


@pytest.mark.parametrize(
    ("flags", "train"),
    [
        ("-s 3 -p 100", "1 1:1\n2 1:2\n"),
        ("-t 0", "1 1:1\n-1 1:-1\n"),
        ("-t 0", "3 1:1\n4 1:-1\n"),
        ("", "1\n2\n1\n"),
        ("", "1 0:1 2:1\n2 0:-1\n"),
        ("", "1 1:1 100000000:1\n2 1:-1\n"),
    ],
)
def test_degenerate_problems(flags, train):
    Path("train").write_text(train)
    Path("test").write_text("1\n2 0:2 1:1\n1 1:-3 99999999:2 100000000:1\n")
    done(ours(f"svm-train {flags} train ours"))
    done(theirs(f"svm-train {flags} train theirs"))
    assert_same_text(*(assert_predicted_alike("svm-predict", m) for m in ("ours", "theirs")), 1e-3)


def test_the_default_model_goes_in_the_current_folder():
    Path("data").mkdir()
    write_rows("data/a.txt", *made_rows("two"))
    assert done(ours("svm-train -quiet -cost 2 -g 0 data/a.txt")) == ""
    assert f"gamma {1 / 6:.17g}\n" in Path("a.txt.model").read_text()


def test_an_unknown_label_only_warns():
    write_problem("two")
    outcome = ours("svm-train -w9 2 train")
    assert outcome.status == 0
    assert "class label 9 specified in weight is not found" in outcome.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("svm-train -c abc train old", "'abc' is not a finite number"),
        ("svm-train -c nan train old", "'nan' is not a finite number"),
        ("svm-train -c 0 train old", "-c must be above 0"),
        ("svm-train -d 2.5 train old", "not a whole number"),
        ("svm-train -s 5 train old", "-s must be"),
        ("svm-train -t -1 train old", "-t must be"),
        ("svm-train -g -1 train old", "-g must be"),
        ("svm-train -v 1 train old", "-v must be"),
        ("svm-train -b 2 train old", "-b must be"),
        ("svm-train -wx 2 train old", "-wx: 'x'"),
        ("svm-train -w2 -2 train old", "-w2 must be"),
        ("svm-train -s 1 -n 1 train old", "specified nu is infeasible"),
        ("svm-train -z 1 train old", "Unknown option: -z"),
        ("svm-train train -q", "Options come before"),
        ("svm-train -c", "needs a value"),
        ("svm-train absent old", "can't open absent"),
        ("svm-train train absent/old", "absent/old cannot be written"),
        ("svm-train train train", "also an input"),
        ("svm-train halves old", "halves, line 2: the class label 1.5"),
        ("svm-train broken old", "Wrong input format at line 2"),
        ("svm-train -t 4 train old", "line 1: a row of a precomputed kernel"),
        ("svm-train -t 4 serial old", "line 2: the serial number 3 is not one of 1 to 2"),
        ("svm-predict -b 1 test model old", "does not support probability"),
        ("svm-predict broken model old", "broken, line 2"),
        ("svm-predict test train old", "no key of a LIBSVM model"),
        ("svm-predict test model model", "also an input"),
    ],
)
def test_a_mistake_exits_1_and_loses_nothing(line, message):
    write_problem("two")
    done(ours("svm-train train model"))
    Path("old").write_text("kept")
    Path("halves").write_text("1 1:1\n1.5 1:2\n")
    Path("broken").write_text("1 1:1\n2 1:nan\n")
    Path("serial").write_text("1 0:1 1:1 2:0\n2 0:3 1:0 2:1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = ours(line)
    assert outcome.status == 1
    assert message in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", ["svm-train", "svm-predict", "svm-scale", "train", "predict"])
def test_usage_goes_to_standard_output(command):
    status, out, err = ours(command)
    assert (status, err) == (1, "")
    assert out.startswith(f"Usage: wm-{command} [options]")


def test_grid_py_finds_the_same_parameters():
    write_problem("four")
    script = Path("wm-svm-train").absolute()
    script.write_text(
        f"#!{sys.executable}\nfrom widemargin.cli.classic.main import svm_train\nsvm_train()\n"
    )
    script.chmod(0o755)

    def search(trainer):
        flags = "-log2c 0,2,2 -log2g -2,-2,1 -gnuplot null -out null -e 1e-6 train"
        command = [sys.executable, program("svm-grid"), "-svmtrain", trainer, *flags.split()]
        return subprocess.run(command, capture_output=True, text=True, timeout=300).stdout

    assert search(script) == search(program("svm-train")) != ""


def test_the_commands_import_nothing_slow_that_they_can_spare():
    write_problem("two")
    program_text = (
        "import sys; from widemargin.cli.classic.main import run\n"
        "assert run('svm-train', []) == 1 and 'numpy' not in sys.modules\n"
        "assert run('svm-train', ['train']) == run('svm-scale', ['train']) == 0\n"
        "assert run('svm-predict', ['test', 'train.model', 'out']) == 0\n"
        "assert not {'sklearn', 'click', 'rich', 'joblib', 'scipy.linalg'} & set(sys.modules)"
    )
    finished = subprocess.run([sys.executable, "-c", program_text], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
