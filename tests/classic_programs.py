"""Running our wm-* commands beside the programs that they stand in for."""

import io
import re
import shutil
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from widemargin.cli.classic.main import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def ours(line):
    command, *words = line.split()
    out, err = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = run(command, words)
    return Outcome(status, out.buffer.getvalue().decode(), err.getvalue())


def program(name):
    debian_name = name if name.startswith("svm") else f"liblinear-{name}"
    return shutil.which(debian_name) or pytest.skip(
        f"{debian_name} is missing: apt-get install libsvm-tools liblinear-tools"
    )


def theirs(line):
    command, *words = line.split()
    done = subprocess.run([program(command), *words], capture_output=True, text=True)
    return Outcome(done.returncode, done.stdout, done.stderr)


def done(outcome):
    assert outcome.status == 0, outcome
    return outcome.out


def write_rows(path, X, y, first_index=1, keeps_zeros=False):
    lines = (
        " ".join(
            [
                repr(label),
                *(f"{j}:{x!r}" for j, x in enumerate(row, first_index) if x or keeps_zeros),
            ]
        )
        for label, row in zip(np.asarray(y).tolist(), np.asarray(X).tolist(), strict=True)
    )
    Path(path).write_text("\n".join(lines) + "\n")


def made_rows(kind, n_rows=160, seed=0):
    """Sparse rows, one of them empty, with labels that are not in sorted order."""
    random = np.random.default_rng(seed)
    X = (random.normal(size=(n_rows, 6)) * (random.random((n_rows, 6)) < 0.7)).round(4)
    X[9] = 0
    noisy = X[:, :4] + 0.5 * random.normal(size=(n_rows, 4))
    if kind == "values":
        return X, (noisy @ [1, -0.5, 0.3, 0] + 2).round(3)
    labels = np.array({"signs": [-1, 1], "two": [2, 5], "four": [7, -2, 30, 0]}[kind])
    numbers = noisy[:, : len(labels)].argmax(axis=1)
    numbers[: len(labels)] = range(len(labels))
    return X, labels[numbers]


def write_problem(kind, is_precomputed=False, is_off_centre=False):
    """Write `train`, and a `test` that has a feature more."""
    (X, y), (test_X, test_y) = made_rows(kind), made_rows(kind, 90, seed=1)
    X += is_off_centre  # around the origin, a linear one-class model has w = 0
    if not is_precomputed:
        write_rows("train", X, y)
        write_rows("test", np.column_stack([test_X, test_X[::-1, 0]]), test_y)
        return
    subset = np.random.default_rng(0).permutation(len(y))[:130]
    gram = np.column_stack([np.arange(len(y)) + 1, ((X @ X.T / 6 + 1) ** 2).round(12)])
    write_rows("train", gram[subset], y[subset], 0, keeps_zeros=True)
    test_gram = np.column_stack([np.zeros(len(test_y)), (test_X @ X.T / 6 + 1) ** 2])
    write_rows("test", test_gram, test_y, 0, keeps_zeros=True)


def assert_same_text(found, wanted, tolerance=1e-9):
    """The texts have the same words and layout, but for numbers within the tolerance."""

    def parts(text):
        pieces = re.split(r"(-?\d+\.?\d*(?:e[-+]\d+)?)", text.replace("-nan", "nan"))
        return pieces[::2], np.array(pieces[1::2], float)

    assert parts(found)[0] == parts(wanted)[0]
    np.testing.assert_allclose(parts(found)[1], parts(wanted)[1], rtol=tolerance, atol=tolerance)


def assert_predicted_alike(command, model):
    """Our predictor and theirs write and print the same for that model."""
    printed = done(ours(f"{command} test {model} found"))
    assert_same_text(printed, done(theirs(f"{command} test {model} wanted")), 1e-5)
    tolerance = 1e-5 if "-b 1" in command else 1e-9
    assert_same_text(Path("found").read_text(), Path("wanted").read_text(), tolerance)
    return Path("found").read_text()
