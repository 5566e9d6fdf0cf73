"""Whatever a file holds, a command succeeds or gives its reason, and loses nothing."""

import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.classic_programs import done, ours
from tests.full_disk import full_disk

DATA = "1 1:0.5 3:-2\n2 2:1\n1 1:-1 2:4\n3\n2 3:1\n"
GRAM = "1 0:1 1:2 2:1 3:0\n2 0:2 1:1 2:2 3:1\n1 0:3 1:0 2:1 3:2\n"
RANGES = "y\n0 1\n1 3\nx\n-1 1\n1 -1 0.5\n3 -2 1\n"
CASES = [
    ("svm-train -b 1 file out", DATA),
    ("svm-train -s 3 -t 1 -v 2 file", DATA),
    ("svm-train -t 4 -s 3 -b 1 file out", GRAM),
    ("train -s 21 file out", DATA),
    ("train -s 0 -B 1 file out", DATA),
    ("svm-predict file model out", DATA),
    ("svm-scale -y 0 1 -s out file", DATA),
    ("svm-scale -r file data", RANGES),
]
WORDS = ["", "0", "-1", "2", "0.5", "1e308", "-1e308", "1e-320", "1e155", "70000", "\n", ":", "\0"]


@pytest.fixture
def _model():
    Path("data").write_text(DATA)
    done(ours("svm-train data model"))


@pytest.mark.usefixtures("_model")
@settings(max_examples=250, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(CASES),
    st.lists(st.tuples(st.integers(0, 26), st.sampled_from(WORDS)), min_size=1, max_size=2),
)
@example(CASES[2], [(4, "1e308")])
@example(CASES[2], [(0, "1e308"), (9, "1e308")])
@example(CASES[3], [(2, "1e308")])
def test_a_file_with_other_words_is_used_or_refused(case, changes):
    line, text = case
    pieces = re.split(r"([ :\n])", text)
    for place, word in changes:
        pieces[2 * place % (len(pieces) - 1)] = word
    Path("file").write_text("".join(pieces))
    Path("out").write_text("kept")
    status, out, err = ours(line)
    if status:
        assert re.search(r"^ERROR: .*\.\n\Z", err, re.MULTILINE)
        assert "svm-scale" in line or Path("out").read_text() == "kept"
    elif "-v" not in line:
        assert not re.search(r"\b(nan|inf)\b", Path("out").read_text() + out * ("scale" in line))


@pytest.mark.usefixtures("_model")
@pytest.mark.parametrize(
    "line", ["svm-train data out", "train data out", "svm-predict long model out"]
)
def test_a_full_disk_is_named_and_leaves_the_old_file(line):
    Path("long").write_text(DATA * 30)
    Path("out").write_text("kept")
    with full_disk():
        status, _, err = ours(line)
    assert (status, err) == (1, "ERROR: can't write out: File too large.\n")
    assert Path("out").read_text() == "kept"
