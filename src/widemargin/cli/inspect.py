"""`widemargin inspect`"""

from typing import TYPE_CHECKING, Any

import click

from widemargin.cli import options
from widemargin.cli.console import aligned, show

if TYPE_CHECKING:
    from widemargin.tables.model import TableModel


@click.command()
@options.model
@options.as_json
def inspect(model_path: str, as_json: bool) -> None:
    """Say what a model file holds, and how it was made."""
    from widemargin.cli.opening import table_model
    from widemargin.formats.model_file import read_model
    from widemargin.formats.values import steps_of

    file = read_model(model_path)
    steps = steps_of(file.model)
    result: dict[str, Any] = {
        "format": file.format,
        "version": file.written_by,
        "estimator": " + ".join(step.name for step in steps),
        "parameters": steps[-1].parameters,
    }
    try:
        model = table_model(file.model)
    except ValueError:  # there is no more to say of one that the commands cannot use
        model = None
    result |= contents(model) if model else {}
    if model and model.origin:
        result |= {"command": model.origin.command, "data": model.origin.data}
        result["notes"] = model.origin.notes
    facts = {name.replace("_", " "): result.get(name) for name in _LISTED}
    if not (model and model.record):
        facts["parameters"] = ", ".join(f"{x}={y!r}" for x, y in result["parameters"].items())
    sections = [aligned((x, _worded(y)) for x, y in facts.items() if y is not None)]
    if model:
        sections += [model.record and model.record.summary(), model.describe_columns()]
    sections.append("\n".join(f"Note: {text}" for text in result.get("notes", ())))
    show(result, sections, as_json)


_LISTED = (
    *("estimator", "format", "version", "command", "task", "target", "classes", "features"),
    "training_rows_held",
)


def _worded(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def contents(model: "TableModel") -> dict[str, Any]:
    """Describe a model for `--json`."""
    from widemargin.models.kernel_model import KernelModel

    schema, record, machine = model.encoder.schema, model.record, model.fit.model
    kinds = {column.name: column.kind for column in schema.columns}
    expansion = machine.expansion if isinstance(machine, KernelModel) else None
    result = {
        "task": model.task,
        "target": next((column.name for column in schema.of_kind("target")), None),
        "classes": None if model.classes is None else model.classes.tolist(),
        "features": model.encoder.n_features,
        "training_rows_held": expansion and expansion.vectors.shape[0],
        "warnings": model.warnings,
        "columns": [
            {"name": name, "kind": kinds.get(name, "number"), "treatment": done}
            for name, done in model.encoder.describe()
        ],
    }
    if record is None:
        return result
    search = {name: value for name, value in vars(record).items() if name != "attempts"}
    search["rows"] = search.pop("n_rows")
    return search | result
