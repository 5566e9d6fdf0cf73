"""What takes a real process: signals, a full disk, pipes, a terminal and a locale."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from sklearn.base import is_classifier

import widemargin
from tests.estimators.test_saving import ESTIMATORS, LABELS, VALUES, X, assert_same
from tests.full_disk import full_disk
from tests.sample_tables import as_csv, customers


def _start(line, **settings):
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | settings
    return subprocess.Popen([sys.executable, "-m", "widemargin", *line.split()], **settings)


@pytest.fixture
def _long(churn):
    header, _, body = as_csv(customers()).partition("\n")
    Path("long.csv").write_text(f"{header}\n{body * 5000}", "utf-8")


@pytest.mark.usefixtures("_long")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_old_output(number):
    Path("p.csv").write_text("old")
    with _start("predict kernel.wm long.csv -o p.csv") as process:
        while not any(Path().glob(".p.csv.*")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert Path("p.csv").read_text() == "old"
    if number != signal.SIGKILL:
        assert (process.returncode, [*Path().glob(".p.csv.*")]) == (128 + number, [])


@pytest.mark.parametrize(
    "line",
    [
        "fit customers.csv --target churned --model logistic -C 1 -o kept",
        "predict churn.wm new.csv -o kept",
        "evaluate churn.wm new.csv --report kept",
    ],
)
def test_a_full_disk_is_named_and_leaves_the_old_file(line, run, churn):
    Path("kept").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with full_disk():
        assert run(line, status=2).stderr.endswith("Error: kept: File too large.\n")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(sys.platform != "linux", reason="writes to /dev/full")
def test_standard_output_on_a_full_disk_gets_one_message(churn):
    with Path("/dev/full").open("w") as full, _start("inspect churn.wm", stdout=full) as process:
        assert process.communicate()[1] == "Error: No space left on device.\n"
    assert process.returncode == 2


@pytest.mark.usefixtures("_long")
def test_a_reader_that_stops_early_gets_no_complaint():
    with _start("predict churn.wm long.csv") as process:
        assert process.stdout.readline() == "prediction\n"
        process.stdout.close()
        assert process.stderr.read() == ""


def test_a_terminal_gets_progress_and_the_result_stays_clean(churn):
    ours, theirs = os.openpty()
    line = "fit customers.csv --target churned -o m.wm --json"
    with _start(line, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
            while more := terminal.read(2**16):
                shown += more
        assert process.communicate()[0].startswith("{")
    assert b"Reading" in shown


RESAVE = """
import locale, sys, widemargin
from pathlib import Path
locale.setlocale(locale.LC_ALL, "")
assert locale.localeconv()["decimal_point"] == ","
for path in Path().glob("*.wm"):
    widemargin.save(widemargin.load(path), path.with_suffix(".again"))
"""


def test_a_decimal_comma_locale_changes_no_file(run):
    make = ["localedef", "-i", "de_DE", "-f", "UTF-8", "./de_DE.UTF-8"]
    if not shutil.which("localedef") or subprocess.run(make, capture_output=True).returncode:
        pytest.skip("a German locale cannot be built here")
    models = {kind.__name__: kind() for kind in ESTIMATORS}
    for name, model in models.items():
        widemargin.save(model.fit(X, LABELS if is_classifier(model) else VALUES), f"{name}.wm")
    german = {"LOCPATH": str(Path.cwd()), "LC_ALL": "de_DE.UTF-8"}
    subprocess.run([sys.executable, "-c", RESAVE], env=os.environ | german, check=True)
    for name, model in models.items():
        assert Path(f"{name}.again").read_bytes() == Path(f"{name}.wm").read_bytes()
        assert_same(widemargin.load(f"{name}.again"), model)
