"""Several commands in turn, as scripts run them."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

import widemargin
from tests.classic_programs import done, ours, write_problem, write_rows


def test_the_practical_guides_accuracies(data_folder):
    """Hsu, Chang and Lin, "A Practical Guide to Support Vector Classification", on svmguide1."""
    for name, published in [("train", "svmguide1"), ("test", "svmguide1.t")]:
        Path(name).symlink_to(data_folder / "libsvm" / published)
    Path("train.s").write_text(done(ours("svm-scale -s ranges train")))
    Path("test.s").write_text(done(ours("svm-scale -r ranges test")))
    for flags, ending, accuracy in [
        ("", "", 66.925),
        ("", ".s", 96.15),
        ("-c 2 -g 2", ".s", 96.875),
    ]:
        done(ours(f"svm-train {flags} train{ending} model"))
        assert f"Accuracy = {accuracy}% (" in done(ours(f"svm-predict test{ending} model out"))


def test_wide_sparse_data_stays_sparse(run):
    X = sp.random(1000, 20_000, 0.001, "csr", random_state=0)
    dump_svmlight_file(X, np.arange(1000) % 2, "train", zero_based=False)
    assert done(ours("svm-scale -l 0 train")).count(":") == X.nnz
    run("fit train --model svm -C 1 --gamma 0.5 -o m.wm")
    assert len(widemargin.export("m.wm", "model", to="libsvm")) == 1
    assert Path("model").read_text().count(":") <= X.nnz


@pytest.mark.parametrize("family", ["svm-", ""])
def test_narrow_test_rows_keep_the_training_datas_columns(family, run):
    random = np.random.default_rng(0)
    X, new = random.normal(size=(100, 10)), random.normal(size=(40, 10))
    y, new[:, [0, 8, 9]] = np.sign(X[:, 1] - X[:, 7]).astype(int), 0
    write_rows("train", X, y, first_index=0)
    write_rows("test", new, y[:40], first_index=0)
    done(ours(f"{family}train -e 1e-8 {'-g 0.1' * bool(family)} train model"))
    done(ours(f"{family}predict test model out"))
    twin = widemargin.SVC(gamma=0.1) if family else widemargin.LinearSVC(fit_intercept=False)
    wanted = twin.fit(X, y).predict(new).tolist()
    assert np.loadtxt("out").tolist() == widemargin.load("model").predict(new).tolist() == wanted
    assert [int(row["prediction"]) for row in run.rows("predict model test")] == wanted


@pytest.mark.parametrize("kernel", range(4))
@pytest.mark.parametrize(("machine", "kind"), [(0, "four"), (1, "two"), (3, "values")])
def test_the_newest_libsvm_reads_ours_and_we_read_its(machine, kind, kernel):
    package = pytest.importorskip("libsvm.svmutil")
    write_problem(kind)
    flags = f"-s {machine} -t {kernel} -g 0.05 -r 0.1 -b 1 -q"
    done(ours(f"svm-train {flags} train ours"))
    package.svm_save_model("theirs", package.svm_train(*package.svm_read_problem("train"), flags))
    for name in ("ours", "theirs"):
        done(ours(f"svm-predict -b 1 test {name} out"))
        model, rows = package.svm_load_model(name), package.svm_read_problem("test")
        labels, _, chances = package.svm_predict(*rows, model, "-b 1 -q")
        wanted = labels if machine == 3 else np.column_stack([labels, chances])
        np.testing.assert_allclose(np.loadtxt("out", skiprows=int(machine < 3)), wanted, 1e-5, 1e-9)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_the_earlier_output(signal_number):
    write_problem("two")
    done(ours("train train model"))
    Path("out").write_text("kept")
    program = "from widemargin.cli.classic.main import predict; predict()"
    words = [sys.executable, "-c", program, "-", "model", "out"]
    with subprocess.Popen(words, stdin=subprocess.PIPE) as process:
        while process.poll() is None and not list(Path().glob(".out.*")):
            time.sleep(0.05)
        time.sleep(0.1)
        process.send_signal(signal_number)
        assert process.wait(60) == 128 + signal_number
    assert (Path("out").read_text(), list(Path().glob(".out.*"))) == ("kept", [])
