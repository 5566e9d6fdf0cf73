"""The `--report` option of `fit` and `evaluate`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from widemargin.cli.options import command_line

if TYPE_CHECKING:
    from widemargin.tables.loading import Labelled
    from widemargin.tables.model import TableModel
    from widemargin.tuning.assessment import Predicted
    from widemargin.tuning.evaluation import Evaluation

option = click.option("--report", metavar="FILE", help="Also write a report, as one HTML file.")


def check(report: str | None, model_path: str, data: str) -> None:
    """Check, before the long work, that the report can be written and would replace neither."""
    from widemargin.cli import outputs
    from widemargin.tables.parts import files_of

    if report is None:
        return
    if Path(report).resolve() == Path(model_path).resolve():
        raise ValueError(f"--report names {report}, the model's own file. Write to another file.")
    outputs.check(report, "other", *files_of(data), model_path)


def _naming(option: str, path: str) -> str:
    """The page is for sending on, so it names files without their folders."""
    return f"{option} {shlex.quote(Path(path).name)}"


def of_fit(
    report: str, model_path: str, model: "TableModel", rows: "Labelled", held_out: "Predicted"
) -> None:
    from widemargin.tuning.evaluation import Evaluation
    from widemargin.views.report.page import Occasion, write_report

    origin, truth, weights = model.origin, rows.values[held_out.rows], rows.weights[held_out.rows]
    assert origin is not None
    evaluation = Evaluation(
        rows.target, rows.classes, truth, held_out.predictions, weights, held_out.probabilities
    )
    command = f"{origin.command} {_naming('-o', model_path)} {_naming('--report', report)}"
    write_report(report, model, evaluation, Occasion([command], origin.data, origin.notes, True))


def of_evaluation(
    report: str,
    model_path: str,
    model: "TableModel",
    rows: "Labelled",
    evaluation: "Evaluation",
    data: str,
    notes: list[str],
) -> None:
    from widemargin.tables.explanation import with_profile
    from widemargin.views.report.page import Occasion, write_report

    if model.profile is None and not model.is_imported:  # it was saved from Python
        model = with_profile(model, rows.inputs)
    name = "standard input" if data == "-" else Path(data).name
    commands = [f"{model.origin.command} {_naming('-o', model_path)}"] if model.origin else []
    testing = command_line(Path(model_path).name, Path(data).name)
    commands.append(f"{testing} {_naming('--report', report)}")
    write_report(report, model, evaluation, Occasion(commands, name, notes, False))
