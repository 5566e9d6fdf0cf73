"""`widemargin predict`"""

import contextlib
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from widemargin.cli import large, options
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
@large.memory
@large.scheduler
@options.reading
@options.as_json
def predict(
    model_path: str,
    data: str,
    output: str | None,
    proba: bool,
    keep: tuple[str, ...],
    target: str | None,
    memory: float | None,
    scheduler: str | None,
    options: Any,
    as_json: bool,
) -> None:
    """Predict each row of a table.

    Writes CSV with a `prediction` column, one row for each row of DATA, in order. DATA may
    also be a folder or quoted pattern of parts.
    """
    from widemargin.cli import outputs
    from widemargin.cli.opening import open_model
    from widemargin.tables.parts import files_of
    from widemargin.tables.predictions import predictions_of

    if output not in (None, "-"):
        outputs.check(output, "table", model_path, *files_of(data))
    frames_of = partial(predictions_of, open_model(model_path), options, keep, target, proba)
    if scheduler is None and (memory is None or data == "-"):
        write_predictions(frames_of(data, note), output, as_json)
        return
    with large.room_for(data, memory, scheduler) as room:
        assert room is not None
        write_predictions(room.predicted(data, options, frames_of, note), output, as_json)


def write_predictions(frames: Iterable["pl.DataFrame"], output: str | None, as_json: bool) -> None:
    """The file's name chooses the format; on standard output, `as_json` does."""
    from widemargin.formats.atomic import atomic_write
    from widemargin.tables.predictions import writer_for

    path = None if output == "-" else output
    write = writer_for(Path(path).suffix.lower() if path else ".json" if as_json else ".csv")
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
