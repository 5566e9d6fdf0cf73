"""Compiled code is kept between processes, wherever the package is installed and run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.full_disk import full_disk

PROGRAM = """
from numba.core import event
from widemargin.native.jit import compiled

@compiled
def scaled(value):
    return {factor} * value

with event.install_recorder("numba:compile") as compilations:
    print(scaled(7), scaled(0.5))
print("compiled" if compilations.buffer else "loaded")
"""


@pytest.fixture
def start(tmp_path):
    """Start the program, by default with a cache folder of its own."""
    path = tmp_path / "program.py"

    def start(factor=2, **environment):
        if not path.exists() or factor != 2:
            path.write_text(PROGRAM.format(factor=factor))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | environment
        return subprocess.Popen(
            [sys.executable, path], env=environment, stdout=subprocess.PIPE, text=True
        )

    return start


def output(process):
    return process.communicate()[0].split()


def test_processes_may_compile_side_by_side(start):
    for process in [start() for _ in range(8)]:
        assert output(process)[:2] == ["14", "1.0"]
    assert output(start()) == ["14", "1.0", "loaded"]


def test_an_edit_is_compiled_anew(start):
    output(start())
    assert output(start(factor=3)) == ["21", "1.5", "compiled"]


def test_a_truncated_file_is_replaced(start, tmp_path):
    output(start())
    for path in (tmp_path / "cache").glob("*/*"):
        path.write_bytes(path.read_bytes()[:1000])
    assert output(start()) == ["14", "1.0", "compiled"]
    assert output(start()) == ["14", "1.0", "loaded"]


def test_a_full_disk_only_means_compiling_again(start, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM.format(factor=2))
    with full_disk():
        process = start()
    assert output(process) == ["14", "1.0", "compiled"]
    assert not any((tmp_path / "cache").glob("*/*"))


@pytest.mark.skipif(sys.platform != "linux", reason="sets the folders as Linux names them")
def test_without_a_home_the_temporary_folder_serves(start, tmp_path, monkeypatch):
    homeless = {"XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": "", "TMPDIR": tmp_path}
    stranger = "import pwd; pwd.getpwuid = {}.__getitem__"
    (tmp_path / "program.py").write_text(stranger + PROGRAM.format(factor=2))
    monkeypatch.delenv("HOME", raising=False)
    assert output(start(**homeless)) == ["14", "1.0", "compiled"]
    assert output(start(**homeless, HOME=os.devnull)) == ["14", "1.0", "loaded"]
    assert not Path("~").exists()


def test_an_edit_to_an_imported_constant_is_compiled_anew(start, tmp_path):
    program = "from constants import FACTOR" + PROGRAM.format(factor="FACTOR")
    (tmp_path / "program.py").write_text(program)
    for factor in (3, 10):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        assert output(start())[0] == str(7 * factor)
