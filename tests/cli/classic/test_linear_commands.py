import re
from pathlib import Path

import numpy as np
import pytest

from tests.classic_programs import (
    assert_predicted_alike,
    assert_same_text,
    done,
    made_rows,
    ours,
    theirs,
    write_problem,
    write_rows,
)

CLASSIFIERS = [(solver, kind) for solver in range(8) for kind in ("signs", "two", "four")]
PROBLEMS = [*CLASSIFIERS, *((solver, "values") for solver in (11, 12, 13))]


def assert_same_model(tolerance=2e-3):
    assert_same_text(Path("ours").read_text(), Path("theirs").read_text(), tolerance)


@pytest.mark.parametrize("bias", ["", "-B 2.5", "-B 0"])
@pytest.mark.parametrize(("solver", "kind"), PROBLEMS)
def test_models_match_and_go_both_ways(solver, kind, bias):
    write_problem(kind)
    flags = f"-s {solver} {bias} -c 0.05 -p 0.3 -e 1e-8 -w5 3 -w2 0.5 -w-2 2 -w-2 2"
    done(theirs(f"train {flags} train theirs"))
    if solver != 4:
        done(ours(f"train {flags} train ours"))
        assert_same_model()
    for model in ["theirs"] if solver == 4 else ["ours", "theirs"]:
        assert_predicted_alike("predict", model)
        if solver in (0, 6, 7):
            assert_predicted_alike("predict -b 1", model)


@pytest.mark.parametrize("solver", [1, 3, 5, 6, 7, 12, 13])
def test_the_printed_objective_matches(solver):
    write_problem("values" if solver > 10 else "four")
    line = f"train -s {solver} -c 0.05 -e 1e-8 train"
    found, wanted = (" ".join(re.findall("Objective.*", done(run(line)))) for run in (ours, theirs))
    assert_same_text(found, wanted, 1e-4)


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        *((f"-s {solver} -B 1 -R", "four") for solver in (0, 2, 5, 6)),
        ("-s 11 -B 1 -R", "values"),
        *((f"-s 21 -n {nu}", "signs") for nu in (0.03, 0.31, 0.99)),
    ],
)
def test_newer_flags_match_the_makers_package(flags, kind):
    package = pytest.importorskip("liblinear.liblinearutil")
    write_problem(kind, is_off_centre=True)
    flags += " -e 1e-9 -q"
    done(ours(f"train {flags} train ours"))
    package.save_model("theirs", package.train(*package.svm_read_problem("train"), flags))
    assert_same_model()
    for model in ["ours", "theirs"]:
        done(ours(f"predict test {model} found"))
        wanted = package.predict(*package.svm_read_problem("test"), package.load_model(model), "-q")
        np.testing.assert_allclose(np.loadtxt("found"), wanted[0], atol=1e-12)


def test_one_class_around_the_origin_has_no_weights():
    write_problem("signs")
    assert ours("train -q -s 21 -n 0.2 train ours") == (0, "", "")
    assert np.abs(np.loadtxt("ours", skiprows=6)).max() < 1e-3


@pytest.mark.parametrize(
    ("flags", "kind"), [("-s 0 -v 3", "four"), ("-s 11 -B 1 -v 900", "values")]
)
def test_cross_validation_deals_the_same_folds(flags, kind):
    write_rows("train", *made_rows(kind, 60))
    line = f"train -q -e 1e-8 {flags} train"
    assert_same_text(done(ours(line)), done(theirs(line)), 1e-4)


@pytest.mark.parametrize(
    ("flags", "kind"),
    [("", "signs"), ("-s 0 -v 3 -c 0.01 -B 1", "four"), ("-s 11 -p 0.4", "values")],
)
def test_the_search_finds_the_same_parameters(flags, kind):
    write_problem(kind)
    line = f"train -C -e 1e-8 {flags} train"
    found, wanted = done(ours(line)).splitlines(), done(theirs(line)).splitlines()
    assert_same_text("\n".join([*found[:4], found[-1]]), "\n".join([*wanted[:4], wanted[-1]]), 1e-4)
    assert done(ours(line.replace("-C", "-q -C"))).splitlines() == [found[0], found[-1]]
    assert not Path("train.model").exists()


@pytest.mark.parametrize(
    "train", ["3 1:1\n3 1:2 2:1\n", "1\n2\n", "1 1:1 70000:1\n2 1:-1\n", "1 1:1\n2 2:1\n3 1:-1\n"]
)
@pytest.mark.parametrize("flags", ["-s 0", "-s 1 -B 1 -w1 0"])
def test_degenerate_problems(flags, train):
    Path("train").write_text(train)
    Path("test").write_text("1\n2 1:1\n1 1:-3 70001:1\n")
    done(ours(f"train {flags} -e 1e-8 train ours"))
    if "-w1" not in flags:  # there the original divides by zero
        done(theirs(f"train {flags} -e 1e-8 train theirs"))
        assert_same_model()
    assert_predicted_alike("predict", "ours")


def test_zero_based_data_keeps_its_columns():
    X, y = made_rows("four")
    for name, first_index in [("zero", 0), ("one", 1)]:
        write_rows(name, X, y, first_index)
        write_rows(f"{name}.t", X * [0, 1, 1, 1, 1, 1], y, first_index)
        assert ("counts features from 0" in ours(f"train {name}").err) == (first_index == 0)
        done(ours(f"predict {name}.t {name}.model {name}.out"))
    done(theirs("predict one.t zero.model their.out"))
    assert len({Path(f"{name}.out").read_text() for name in ("zero", "one", "their")}) == 1
    assert "line 1: there is an index 0" in ours("predict zero one.model out").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train -s 4 train old", "Crammer-Singer"),
        ("train -s 8 train old", "-s must be"),
        ("train -c -1 train old", "-c must be"),
        ("train -B x train old", "'x' is not a finite number"),
        ("train -s 11 -p -1 train old", "-p must be"),
        ("train -s 21 -B 1 train old", "-B must be"),
        ("train -s 21 -n 2 train old", "-n must be"),
        ("train -s 1 -B 1 -R train old", "-R needs"),
        ("train -s 0 -R train old", "-R needs"),
        ("train -s 1 -C train old", "needs -s 0, 2 or 11"),
        ("train halves old", "line 1: the class label 0.5"),
        ("svm-predict test model old", "This one is LIBLINEAR's: use wm-predict"),
        ("predict -b 1 test model old", "only supported for logistic regression"),
    ],
)
def test_a_mistake_exits_1_and_loses_nothing(line, message):
    write_problem("two")
    done(ours("train train model"))
    Path("old").write_text("kept")
    Path("halves").write_text("0.5 1:1\n1 1:2\n")
    outcome = ours(line)
    assert (outcome.status, Path("old").read_text()) == (1, "kept")
    assert message in outcome.err
