"""Files in format 1 go on opening, and give what they gave when they were written."""

import json
import zipfile

import numpy as np
import pytest

import widemargin
from tests.formats.format_1_models import ESTIMATORS, FOLDER, outputs
from widemargin.formats.registry import RECORDS

EXPECTED = json.loads((FOLDER / "outputs.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_an_old_file_gives_its_old_results(name):
    found = outputs(widemargin.load(FOLDER / f"{name}.wm"), name)
    for method, expected in EXPECTED[name].items():
        if isinstance(expected[0], str):
            assert found[method] == expected
        else:
            np.testing.assert_allclose(found[method], expected, rtol=1e-7, atol=1e-9)


def test_there_is_a_file_of_each_kind():
    text = ""
    for path in FOLDER.glob("*.wm"):
        with zipfile.ZipFile(path) as archive:
            text += archive.read("model.json").decode()
    lacking = [name for name in [*ESTIMATORS, *RECORDS] if f'"{name}"' not in text]
    assert not lacking, "add them with python -m tests.formats.format_1_models"
