"""The Python examples of every page run as written, in order."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def _name(page):
    return page.name


@pytest.mark.parametrize(
    "page", sorted(p for p in PAGES if BLOCK.search(p.read_text("utf-8"))), ids=_name
)
def test_examples_run(page, tmp_path, monkeypatch):
    if "import onnxruntime" in page.read_text("utf-8"):
        pytest.importorskip("onnxruntime")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(block, page.name, "exec"), names)
    figures = {path.name for path in (page.parent / "images" / page.stem).glob("*")}
    assert figures <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("page", sorted(PAGES), ids=_name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[#)]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
