"""`widemargin fit`"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from widemargin.cli import large, options, reporting
from widemargin.cli.console import Notes, show, working
from widemargin.cli.options import command_line
from widemargin.models.record import TITLES
from widemargin.native import clock

if TYPE_CHECKING:
    from widemargin.tables.loading import Labelled
    from widemargin.tables.model import TableModel

_MODELS = list(TITLES)


def _positive(text: str) -> float:
    if not float(text) > 0:
        raise click.BadParameter(f"{text} is not above 0.")
    return float(text)


def _word(text: str) -> str:
    return text.lower().replace("-", "_")


def _columns(name: str, purpose: str) -> Any:
    return click.option(name, multiple=True, metavar="COLUMN", help=f"{purpose} Repeatable.")


@click.command()
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--target", metavar="COLUMN", help="What to predict: a name, a position or 'last'.")
@click.option("--task", type=click.Choice(["classification", "regression"]), help="If in doubt.")
@_columns("--drop", "Leave a column out.")
@_columns("--categorical", "Take a column for categories.")
@_columns("--text", "Take a column for free text.")
@_columns("--numeric", "Take a column for amounts.")
@click.option("--weights", metavar="COLUMN", help="How many times each row counts.")
@click.option("--group", metavar="COLUMN", help="Keep rows that share its value in one fold.")
@click.option("--model", type=click.Choice(_MODELS), metavar="NAME", help=", ".join(_MODELS) + ".")
@click.option(
    "--kernel", type=_word, metavar="NAME", help="rbf, linear, poly, sigmoid, laplacian, chi2, ..."
)
@click.option("-C", "C", type=_positive, metavar="X", help="The cost of an error.")
@click.option("--gamma", type=_positive, metavar="X", help="The kernel's, on scaled columns.")
@click.option("--sigma", type=_positive, metavar="X", help="Sets gamma to 1 / (2 sigma^2).")
@click.option("--alpha", type=_positive, metavar="X", help="The penalty of ridge or lasso.")
@click.option("--degree", type=int, help="Of polynomial features, or of the poly kernel.")
@click.option(
    "--metric", type=_word, metavar="NAME", help="What to tune for: accuracy, auc, f1, r2, mae, ..."
)
@click.option("--balanced", is_flag=True, help="Give each class the same total weight.")
@click.option("--max-time", type=_positive, default=60, metavar="SECONDS", help="60 by default.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="0 by default.")
@large.memory
@large.scheduler
@reporting.option
@options.reading
@options.as_json
def fit(
    data: str, output: str, report: str | None, options: Any, as_json: bool, **given: Any
) -> None:
    """Choose, tune and fit a model for a table.

    DATA is CSV, TSV, Excel, Parquet, JSON Lines or LIBSVM data, or - for standard input;
    or a folder or quoted pattern of parts.
    Whatever is not pinned by an option is chosen by cross-validation.
    """
    started = clock.now()
    from widemargin.cli import outputs
    from widemargin.solvers.driver import Run
    from widemargin.tables.loading import Roles, training_rows
    from widemargin.tables.parts import files_of
    from widemargin.tables.schema import Overrides
    from widemargin.tuning.automatic import choose_model
    from widemargin.tuning.folds import Target

    outputs.check(output, "model", *files_of(data))
    reporting.check(report, output, data)
    wishes, notes = wishes_from(given), Notes()
    roles = Roles(given["target"], given["weights"], given["group"])
    overrides = Overrides(given["drop"], given["categorical"], given["text"], given["numeric"])
    reading = options, roles, overrides, given["task"]
    run = Run(None, given["max_time"], sys.stderr.isatty(), started)
    with large.room_for(data, given["memory"], given["scheduler"]) as room:
        if streamed := room and room.fitted(data, reading, wishes, run, notes.say):
            choice, rows = streamed
        else:
            with working("Reading"):
                rows = training_rows(data, *reading, notes.say)
            target = Target(rows.values, rows.classes, rows.weights, rows.groups)
            with large.searching(room):
                choice = choose_model(rows.inputs, target, wishes, run)
    for caution in choice.model.fit.cautions:
        notes.say(caution.message)
    model = _with_origin(choice.model, rows, data, [*notes], is_sample=bool(streamed))
    save_fitted(model, given, output)
    if report:
        reporting.of_fit(report, output, model, rows, choice.held_out)
    _show(model, output, as_json)


def wishes_from(given: dict[str, Any]) -> Any:
    from widemargin.tuning.wishes import Wishes

    pins = {name: given[name] for name in ("model", "kernel", "C", "gamma", "alpha", "degree")}
    if given["sigma"] is not None:
        if given["gamma"] is not None:
            raise ValueError("--gamma and --sigma set the same thing. Give one of them.")
        pins["gamma"] = 0.5 / given["sigma"] / given["sigma"]
    return Wishes(**pins, metric=given["metric"], balanced=given["balanced"], seed=given["seed"])


def _with_origin(
    model: "TableModel",
    rows: "Labelled",
    data: str,
    notes: list[str],
    is_sample: bool,
) -> "TableModel":
    import numpy as np

    from widemargin.tables.explanation import with_profile
    from widemargin.tables.model import Origin

    used = rows.rows[rows.weights > 0]
    skipped = np.setdiff1d(np.arange(1, 1 if is_sample else used[-1]), used, assume_unique=True)
    name = "standard input" if data == "-" else Path(data).name
    origin = Origin(command_line(Path(data).name), name, skipped, notes)
    return replace(with_profile(model, rows.inputs), origin=origin)


def save_fitted(model: "TableModel", given: dict[str, Any], output: str) -> None:
    """Write the file that `save` would for the automatic estimator with these settings."""
    from widemargin.formats.model_file import write_model
    from widemargin.formats.values import Saved

    parameters = vars(wishes_from(given)).copy()
    parameters |= {"scoring": parameters.pop("metric"), "random_state": parameters.pop("seed")}
    if parameters.pop("balanced"):
        parameters["class_weight"] = "balanced"
    parameters |= {x: given[x] for x in ("max_time", "drop", "categorical", "text", "numeric")}
    name = "AutoRegressor" if model.classes is None else "AutoClassifier"
    write_model(Saved(name, parameters, fit=model), output)


def _show(model: "TableModel", output: str, as_json: bool) -> None:
    from widemargin.cli.inspect import contents

    assert model.origin is not None
    result = contents(model) | {"notes": model.origin.notes, "output": output}
    kind = "a quantity" if model.classes is None else f"{len(model.classes)} classes"
    task = f"Task:     {model.task} ({kind}); --task changes it"
    sections = [model.describe_columns(), f"{task}\n{model.record.summary()}", f"Saved {output}."]
    show(result, sections, as_json)
