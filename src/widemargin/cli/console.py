"""What the commands print: results on standard output, and all else on standard error."""

import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

# In a user's text, these would command the terminal.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def _printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def note(text: str) -> None:
    click.echo(f"Note: {_printable(text)}", err=True)


class Notes(list[str]):
    """The notes that have been printed, for a model or a report to keep."""

    def say(self, text: str) -> None:
        self.append(text)
        note(text)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def show(result: dict[str, Any], sections: Iterable[str], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(_plain(result), indent=2, default=repr))
    else:
        click.echo(_printable("\n\n".join(filter(None, sections))))


def aligned(rows: Iterable[Sequence[Any]], title: str = "") -> str:
    """Lay out a table, with its numbers to the right."""
    from widemargin.models.record import shown

    rows = list(rows)
    if not rows:
        return ""
    cells = [["-" if cell != cell else shown(_plain(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [
        str.ljust if all(isinstance(cell, str) for cell in column) else str.rjust
        for column in zip(*rows, strict=True)
    ]
    lines = (
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        for row in cells
    )
    return "\n".join([title] * bool(title) + ["  " * bool(title) + x.rstrip() for x in lines])


@contextmanager
def working(text: str, is_wanted: bool = True) -> Iterator[Any]:
    """Show, on a terminal, what is being done. Yields a function that changes the text."""
    if not (is_wanted and sys.stderr.isatty()):
        yield lambda text: None
        return
    from rich.console import Console

    with Console(stderr=True).status(text) as status:
        yield status.update
