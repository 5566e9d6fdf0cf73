"""`widemargin evaluate`"""

from typing import Any

import click

from widemargin.cli import options, reporting
from widemargin.cli.console import Notes, aligned, show, working

_MOST_CLASSES_SHOWN = 30


@click.command()
@options.model
@click.argument("data")
@click.option("--target", metavar="COLUMN", help="The true values, if not named as in training.")
@click.option("--weights", metavar="COLUMN", help="How many times each row counts.")
@reporting.option
@options.reading
@options.as_json
def evaluate(
    model_path: str,
    data: str,
    target: str | None,
    weights: str | None,
    report: str | None,
    options: Any,
    as_json: bool,
) -> None:
    """Score a model on a table that has the true values."""
    from widemargin.cli.opening import open_model
    from widemargin.tables.loading import Roles, testing_rows
    from widemargin.tuning.evaluation import evaluation_of

    reporting.check(report, model_path, data)
    model, notes = open_model(model_path), Notes()
    with working("Evaluating"):
        rows = testing_rows(model, data, options, Roles(target, weights), notes.say)
        evaluation = evaluation_of(model, rows)
        if report:
            reporting.of_evaluation(report, model_path, model, rows, evaluation, data, notes)
    result = {"rows": rows.inputs.n_rows, "target": rows.target, **evaluation.measures()}
    show(result, _sections(result), as_json)


def _sections(result: dict[str, Any]) -> list[str]:
    figures = [
        (name.replace("_", " "), value if value == value else "-")
        for name, value in result.items()
        if isinstance(value, int | float)
    ]
    if "classes" not in result:
        return [aligned(figures)]
    labels, table = list(result["recall"]), result["confusion_matrix"]
    by_class = [
        (label, result["precision"][label], result["recall"][label], sum(row))
        for label, row in zip(labels, table, strict=True)
    ]
    matrix = [("", *labels), *((label, *row) for label, row in zip(labels, table, strict=True))]
    title = "Confusion matrix (a row for each true class, a column for each predicted one)"
    return [
        aligned(figures),
        aligned([("", "precision", "recall", "rows"), *by_class], "By class"),
        aligned(matrix, title) if len(labels) <= _MOST_CLASSES_SHOWN else "",
    ]
