from pathlib import Path

import numpy as np
import pytest

from tests.classic_programs import done, made_rows, ours, theirs, write_problem, write_rows


@pytest.mark.parametrize("flags", ["", "-l 0", "-l -3 -u 0.5", "-y 0 1", "-l 1 -u 2 -y -1 1"])
def test_output_and_ranges_are_the_same_bytes(flags):
    write_problem("values")
    X, y = made_rows("values")
    write_rows(
        "train", np.column_stack([X[:, :2] ** 2, y * 0, y * 0 + 3, y + 9, X[:, 2] * 1e-9]), y
    )
    scaled = done(ours(f"svm-scale {flags} -s ours train"))
    assert scaled == done(theirs(f"svm-scale {flags} -s theirs train"))
    assert Path("ours").read_text() == Path("theirs").read_text()
    Path("narrow").write_text("1 1:12\n")
    for line in ["-r ours test", "-l 5 -u 6 -y 2 3 -r ours test", "-r ours narrow"]:
        assert done(ours(f"svm-scale {line}")) == done(theirs(f"svm-scale {line}"))


def test_a_lone_test_row_needs_the_saved_ranges():
    Path("train").write_text("1 1:2\n2 1:10\n")
    Path("test").write_text("1 1:12\n")
    done(ours("svm-scale -s ranges train"))
    assert ours("svm-scale -r ranges test") == (0, "1 1:1.5 \n", "")
    assert "constant in test, so they vanish: 1" in ours("svm-scale test").err


def test_typed_ranges_need_no_last_line_break():
    Path("ranges").write_text("x\n-1 1\n1 2 10")
    Path("test").write_text("1 1:12\n")
    assert ours("svm-scale -r ranges test") == (0, "1 1:1.5 \n", "")


def test_sparse_rows_grow_only_with_a_warning():
    Path("train").write_text("1 1:2\n2 7:1\n3 100000000:4\n")
    assert ours("svm-scale -l 0 train") == (0, "1 1:1 \n2 7:1 \n3 100000000:1 \n", "")
    assert "#nonzeros 3 < new #nonzeros 9" in ours("svm-scale train").err


def test_index_0_is_a_feature_like_any_other():
    Path("train").write_text("1 0:2\n2 1:1\n")
    scaled = done(ours("svm-scale -s ranges train"))
    assert scaled == done(ours("svm-scale -r ranges train")) == "1 0:1 1:-1 \n2 0:-1 1:1 \n"


@pytest.mark.parametrize(
    ("words", "content", "status", "message"),
    [
        ("-l 1 -u 1 good", "", 1, "inconsistent lower/upper"),
        ("-y 2 1 good", "", 1, "inconsistent lower/upper"),
        ("-s a -r b good", "", 1, "simultaneously"),
        ("-s good good", "", 1, "also an input"),
        ("-r absent good", "", 1, "can't open absent"),
        ("file", "1 1:1\nyes 1:2\n", 255, "file, line 2: the label 'yes'"),
        ("file", "nan 1:1\n", 1, "the label 'nan'"),
        ("file", "1 1:x\n", 1, "the value in '1:x'"),
        ("file", "1 1:1e308\n1 1:-1e308\n1 1:5e307\n", 1, "too large"),
        ("-r file good", "x\n-1\n", 255, "file, line 2: this should be two numbers"),
        ("-r file good", "", 255, "should have the line 'x'"),
        ("-r file good", "x\n-1 1\n2 0 1\n1 0 1\n", 1, "file, line 4"),
        ("-r file good", "x\n-1 1\n1 0\n", 1, "file, line 3"),
    ],
)
def test_a_mistake_writes_nothing(words, content, status, message):
    Path("good").write_text("1 1:1\n2 1:2\n")
    Path("file").write_text(content)
    outcome = ours(f"svm-scale {words}")
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err
