"""`--memory` and `--scheduler`: tables that are streamed on this machine, or read by a cluster."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from widemargin.cli.console import note, working
from widemargin.native import clock
from widemargin.tables import endings

if TYPE_CHECKING:
    from widemargin.tables.parts import Note

_UNITS = {"k": 1, "m": 2, "g": 3, "t": 4}
_LEAST_BYTES, _USUAL_BYTES = 800e6, 2e9
# The program takes the first, with one thread that reads a part; each further one the second.
_OWN_BYTES, _THREAD_BYTES = 700e6, 350e6
# The search holds about this much for each cell of its sample, over all its folds.
_SAMPLED_CELL_BYTES = 400
# Read whole, a table takes up to about this many times the size of its files, or of text.
_SWELLING, _TEXT_SWELLING = 10, 5


class _Size(float):
    """Bytes, which a recorded command spells as the option takes them."""

    def __str__(self) -> str:
        return f"{self / 1e6:.15g}MB"


def _bytes(ctx: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([kmgt])(i?)b?\s*", text.lower())):
        raise click.BadParameter(f"{text!r} is no size. Give one with its unit, as 2GB or 800MB.")
    n_bytes = float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2]]
    if n_bytes < _LEAST_BYTES:
        note(f"The program may need up to {_LEAST_BYTES / 1e6:.0f}MB, whatever the table's size.")
    return _Size(max(n_bytes, _LEAST_BYTES))


memory = click.option(
    "--memory", callback=_bytes, metavar="SIZE", help="Stream the rows within this, such as 2GB."
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")


@dataclass(frozen=True)
class Room:
    """Where the work is done: within `n_bytes` on this machine, and on a cluster if any."""

    n_bytes: float
    client: Any

    @property
    def sampled_cells(self) -> float:
        return (self.n_bytes - _OWN_BYTES) / _SAMPLED_CELL_BYTES

    def spread(self, loaders: Sequence[Any], held_bytes: float) -> Any:
        if self.client is not None:
            from widemargin.shards.cluster import room_on
            from widemargin.shards.on_dask import DaskShards, node

            calls = [[node(loader)] for loader in loaders]
            return DaskShards.of(calls, held_bytes < room_on(self.client), None)
        from widemargin.native.threads import thread_count
        from widemargin.shards.base import Shards

        spare = self.n_bytes - _OWN_BYTES
        n_threads = min(thread_count(None), 1 + int(spare / 2 / _THREAD_BYTES))
        return Shards.of(loaders, held_bytes < spare / 3, n_threads)

    def fitted(
        self, data: str, reading: tuple[Any, Any, Any, Any], wishes: Any, run: Any, note: "Note"
    ) -> Any:
        """Return the choice and its sample, or None if the table is small enough to read whole."""
        from widemargin.tables.parts import Parts
        from widemargin.tables.streaming import sampled_rows
        from widemargin.tuning.streamed import choose_streamed

        notes: list[str] = []
        with working("Reading"):
            parts, how = (
                Parts.of(data, notes.append),
                (self.sampled_cells, wishes.seed, self.spread),
            )
            table = sampled_rows(parts, *reading, *how, notes.append)
        if table is None:
            return None
        for text in notes:
            note(text)
        # The usual limit is the search's alone, since the last fit's time grows with the rows.
        source, deadline = click.get_current_context().get_parameter_source("max_time"), None
        seconds = run.max_time
        if source is not click.core.ParameterSource.DEFAULT:
            deadline = run.started + seconds
            seconds = max(deadline - clock.now(), seconds / 10) / 2
        search = replace(run, max_time=seconds, started=clock.now())
        return choose_streamed(table, wishes, self.spread, search, deadline), table.sample

    def predicted(self, data: str, options: Any, frames_of: Any, note: "Note") -> Iterator[Any]:
        """Yield the frames of `frames_of(part, note)` for all the parts, in order."""
        from widemargin.tables.parts import Parts, is_several, open_table
        from widemargin.tables.source import Expected

        parts, is_noted = Parts.of(data, note), False
        if self.client is None:
            is_plain = not is_several(data) and parts.each[0].rows is None
            yield from frames_of(data if is_plain else parts, note)
            return
        from widemargin.shards.on_dask import in_order

        with open_table(parts, options, Expected(), note) as source:
            each = parts.apart(source)
        answers = in_order(self.client, partial(_predicted, frames_of), each)
        for part, (frames, notes) in zip(each, answers, strict=True):
            yield from frames
            for text in notes * (not is_noted):
                note(f"In {part.name}, and perhaps in later parts: {text}")
            is_noted |= bool(notes)


def searching(room: Room | None) -> contextlib.AbstractContextManager[Any]:
    """Spread a search over the cluster, if there is one."""
    if room is None or room.client is None:
        return contextlib.nullcontext()
    import joblib

    return joblib.parallel_config("dask")


def _room_unasked(data: str) -> float | None:
    """Return the bytes to stream in, if the table may not fit whole and can be streamed."""
    from widemargin.native.memory import usable_bytes
    from widemargin.tables.parts import files_of, is_several

    if not (is_several(data) or Path(data).suffix.lower() in (*endings.TEXT, *endings.PARQUET)):
        return None
    n_bytes = sum(
        path.stat().st_size * (_TEXT_SWELLING if path.suffix.lower() in endings.TEXT else _SWELLING)
        for path in files_of(data)
    )
    return max(usable_bytes(), _LEAST_BYTES) if n_bytes > usable_bytes() else None


@contextlib.contextmanager
def room_for(data: str, n_bytes: float | None, address: str | None) -> Iterator[Room | None]:
    """Yield None if the table is to be read whole, as it is by default wherever it fits."""
    if n_bytes is None and address is None and (n_bytes := _room_unasked(data)) is None:
        yield None
        return
    from widemargin.native.memory import limited_caches
    from widemargin.shards.cluster import connected

    if data == "-" or Path(data).is_fifo():
        raise ValueError("--memory and --scheduler read the rows from files, not from a pipe.")
    n_bytes = n_bytes or _USUAL_BYTES
    with (
        connected(address) if address is not None else contextlib.nullcontext() as client,
        limited_caches((n_bytes - _OWN_BYTES) / 16),
    ):
        try:
            yield Room(n_bytes, client)
        except FileNotFoundError as error:
            if client is None or not Path(error.filename or "?").exists():
                raise
            raise ValueError(
                f"A worker cannot find {error.filename}. The parts must be at the same path on "
                "every machine, as on a shared disk."
            ) from None


def _predicted(predict: Callable[..., Any], part: Any) -> tuple[list[Any], list[str]]:
    notes: list[str] = []
    return list(predict(part, notes.append)), notes
