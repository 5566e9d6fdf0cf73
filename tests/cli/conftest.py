import csv
import io
import json
import shlex
import shutil
import warnings
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.sample_tables import as_csv, customers
from widemargin.cli.main import widemargin


class Commands:
    """Runs `widemargin` within this process."""

    def __call__(self, line, status=0, stdin=None):
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            result = CliRunner().invoke(
                widemargin, shlex.split(line), stdin, catch_exceptions=False
            )
        assert result.exit_code == status, result.output
        return result

    def json(self, line):
        return json.loads(self(f"{line} --json").stdout)

    def rows(self, line, stdin=None):
        return list(csv.DictReader(io.StringIO(self(line, stdin=stdin).stdout)))

    def refusal(self, line):
        """Return the one message that a mistake gets."""
        result = self(line, status=2)
        assert result.stdout == ""
        return result.stderr.partition("Error: ")[2]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Commands()


@pytest.fixture(scope="session")
def _churn_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("churn")
    (folder / "customers.csv").write_text(as_csv(customers()), "utf-8")
    (folder / "new.csv").write_text(as_csv(customers(60, seed=1)), "utf-8")
    for name, pins in [("churn", "--model logistic -C 1"), ("kernel", "-C 1 --gamma 0.1")]:
        data, model = (shlex.quote(str(folder / x)) for x in ("customers.csv", f"{name}.wm"))
        Commands()(f"fit {data} --target churned {pins} -o {model}")
    return folder


@pytest.fixture
def churn(run, _churn_folder):
    """Lay out customers.csv, its models churn.wm (linear) and kernel.wm, and new.csv."""
    shutil.copytree(_churn_folder, Path(), dirs_exist_ok=True)
