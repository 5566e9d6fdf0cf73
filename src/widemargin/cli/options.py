"""The arguments that several commands share."""

import codecs
import shlex
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
model = click.argument("model_path", metavar="MODEL")


def command_line(*arguments: str) -> str:
    """Return the running command, without the folders and outputs that are no part of a model."""
    context = click.get_current_context()
    words = ["widemargin", str(context.command.name), *arguments]
    for option in context.command.params:
        name = option.name or ""
        is_given = context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE
        if is_given and name not in ("data", "model_path", "output", "report", "as_json"):
            value = context.params[name]
            if isinstance(value, bool):
                words += option.opts if value else option.secondary_opts
            elif value is not None:
                for item in value if isinstance(value, tuple) else [value]:
                    words += [option.opts[0], str(item)]
    return shlex.join(words)


def _delimiter(ctx: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text or "", text)
    if text is not None and (len(text.encode()) != 1 or text in '"\r\n'):
        raise click.BadParameter("give one plain character, 'tab' or 'space'.")
    return text


def _encoding(ctx: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    try:
        name = name and codecs.lookup(name).name
    except LookupError:
        raise click.BadParameter(f"{name!r} is unknown; try one like cp1250 or cp932.") from None
    return None if name and name.startswith("utf") else name  # Unicode shows for itself


_READING = {
    "sheet": click.option("--sheet", help="A workbook's sheet, by name or position."),
    "header": click.option(
        "--header/--no-header", default=None, help="Whether the first row names the columns."
    ),
    "delimiter": click.option("--delimiter", callback=_delimiter, help="The mark between cells."),
    "encoding": click.option(
        "--encoding", callback=_encoding, help="The code page of text that is not Unicode."
    ),
    "decimal": click.option(
        "--decimal",
        type=click.Choice(["point", "comma", ".", ","]),
        metavar="point|comma",
        help="The decimal mark.",
    ),
    "dates": click.option(
        "--dates", type=click.Choice(["day-first", "month-first"]), help="The order in 01/02/2024."
    ),
    "missing": click.option(
        "--missing", multiple=True, help="Another marker of a missing value. Repeatable."
    ),
}


def reading(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that settle how a table is read, and pass them on as `options`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        from widemargin.tables.source import ReadOptions

        command(options=ReadOptions(**{x: arguments.pop(x) for x in _READING}), **arguments)

    for option in reversed(_READING.values()):
        with_options = option(with_options)
    return with_options
