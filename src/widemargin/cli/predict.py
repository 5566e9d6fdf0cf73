"""`widemargin predict`"""

import contextlib
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from widemargin.cli import options
from widemargin.cli.console import note, show, working

if TYPE_CHECKING:
    import polars as pl


@click.command()
@options.model
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Write here, and not to standard output.")
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy a column. Repeatable.")
@click.option("--target", metavar="COLUMN", help="A column to ignore, for a model of an array.")
@options.reading
@options.as_json
def predict(
    model_path: str,
    data: str,
    output: str | None,
    proba: bool,
    keep: tuple[str, ...],
    target: str | None,
    options: Any,
    as_json: bool,
) -> None:
    """Predict each row of a table.

    Writes CSV with a `prediction` column, one row for each row of DATA, in order.
    """
    from widemargin.cli.opening import open_model
    from widemargin.formats.atomic import check_output
    from widemargin.tables.loading import new_rows
    from widemargin.tables.predictions import predictions

    if output not in (None, "-"):
        check_output(output, model_path, data)
    model = open_model(model_path)
    batches = new_rows(model, data, options, note, keep, target)
    write_predictions(predictions(model, batches, proba, note), output, as_json)


def write_predictions(frames: Iterable["pl.DataFrame"], output: str | None, as_json: bool) -> None:
    """Write CSV, or JSON if it is asked for on standard output or by the file's name."""
    from widemargin.formats.atomic import atomic_write
    from widemargin.tables.predictions import write_csv, write_json

    path = None if output == "-" else output
    write = write_json if (path.lower().endswith(".json") if path else as_json) else write_csv
    file: BinaryIO
    with (
        atomic_write(path) if path else contextlib.nullcontext(sys.stdout.buffer) as file,
        working("Predicting", bool(path) or not sys.stdout.isatty()) as say,
    ):
        n_rows = 0
        for size in write(frames, file):
            n_rows += size
            say(f"Predicting: {n_rows:,} rows")
        file.flush()
    if path and as_json:
        show({"rows": n_rows, "output": path}, [], as_json)
