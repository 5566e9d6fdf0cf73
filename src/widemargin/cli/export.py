"""`widemargin export`"""

import shlex

import click

from widemargin.cli import options
from widemargin.cli.console import show


@click.command()
@options.model
@click.option(
    "--to",
    type=click.Choice(["libsvm", "liblinear", "onnx"], case_sensitive=False),
    help="The format. An output named *.onnx needs none.",
)
@click.option("-o", "--output", required=True, metavar="FILE", help="The file to write.")
@options.as_json
def export(model_path: str, to: str | None, output: str, as_json: bool) -> None:
    """Write a model for LIBSVM, LIBLINEAR or an ONNX runtime.

    Scaling goes along. For a LIBSVM kernel model it is a second file, FILE.range.
    """
    from widemargin.cli import outputs
    from widemargin.formats.export.exporting import export_saved
    from widemargin.formats.model_file import read_model

    outputs.check(output, "other", model_path)
    files = list(map(str, export_saved(read_model(model_path).model, output, to)))
    lines = [f"Wrote {' and '.join(files)}."]
    if len(files) > 1:
        lines.append(f"Scale the data first: svm-scale -r {shlex.quote(files[1])} DATA > SCALED")
    show({"files": files}, ["\n".join(lines)], as_json)
