"""From a user's file to rows for a model: to train it, to test it, or to be predicted."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.tables import targets
from widemargin.tables.habits import Habits
from widemargin.tables.inputs import Inputs
from widemargin.tables.kinds import Frame, chosen
from widemargin.tables.model import TableModel
from widemargin.tables.parts import Note, Parts, open_table
from widemargin.tables.schema import (
    Kind,
    Overrides,
    Schema,
    evident_target,
    find_column,
    forced_kinds,
)
from widemargin.tables.source import (
    Expected,
    LibsvmSource,
    ReadOptions,
    TableSource,
)
from widemargin.tables.spelling import counted
from widemargin.tables.targets import TargetKind, Truth

_NO_ROWS = "It has column names but no rows. Save or export it again."


@dataclass(frozen=True)
class Roles:
    """The columns that are not features, as the user names them."""

    target: str | None = None
    weights: str | None = None
    group: str | None = None

    def given(self) -> dict[Any, str]:
        return {role: name for role, name in vars(self).items() if name is not None}

    def expected(self) -> Expected:
        return Expected([name for name in self.given().values() if not name.isdecimal()])

    def found_in(self, names: Sequence[str]) -> dict[Any, str]:
        found = {role: find_column(x, names, f"--{role}") for role, x in self.given().items()}
        if len(set(found.values())) < len(found):
            raise ValueError("The target, the weights and the group must be different columns.")
        return found


@dataclass(frozen=True)
class Labelled:
    """The rows that have a target. `values` are quantities, or numbers into `classes`."""

    inputs: Inputs
    target: str
    values: Array
    classes: Array | None
    weights: Floats
    groups: Indices | None
    rows: Indices  # their numbers in the file


class Batch(NamedTuple):
    inputs: Inputs
    kept: pl.DataFrame


def _with_target(frame: Frame, truth: Truth, name: str, note: Note) -> Frame:
    if n_skipped := len(truth.is_known) - len(truth.values):
        first = truth.is_known.argmin()
        cell = frame.cells[name][int(first)]
        text = f"Skipped {counted(n_skipped, 'row')} with a missing target, "
        text += f"the first being row {frame.rows[first]}."
        if isinstance(cell, str) and cell.strip() and truth.classes is not None:
            text += f" If {cell!r} is a class, fit with --categorical {name!r}."
        note(text)
    if truth.merged:
        note(
            f"These were taken for other spellings of a label: {truth.merged[:10]}. "
            f"If case matters, fit with --categorical {name!r}."
        )
    return frame.where(truth.is_known)


def _labelled(
    inputs: Inputs, frame: Frame, truth: Truth, roles: dict[Any, str], habits: Habits
) -> Labelled:
    weights, groups = np.ones(inputs.n_rows), None
    if "weights" in roles:
        weights = targets.weights_in(frame.cells[roles["weights"]], habits, frame.rows)
    if "group" in roles:
        groups = targets.groups_in(frame.cells[roles["group"]], habits)
    return Labelled(
        inputs, roles["target"], truth.values, truth.classes, weights, groups, frame.rows
    )


def _whole(source: TableSource, as_text: Any) -> Frame:
    frame = source.whole(as_text)
    if frame.cells.height == 0:
        raise ValueError(_NO_ROWS)
    return frame


def _libsvm_rows(source: LibsvmSource, roles: Roles) -> tuple[Any, Frame]:
    from widemargin.tables.libsvm_data import read_libsvm

    if roles.weights or roles.group or roles.target not in (None, "1", "label"):
        raise ValueError(
            "In LIBSVM data the target is the label that starts each line, and columns have no "
            "names. Leave out --target, --weights and --group."
        )
    rows = read_libsvm(source.stream)
    return rows, Frame.of(pl.DataFrame({"label": rows.labels}), has_names=False)


def training_rows(
    path: Any,
    options: ReadOptions,
    roles: Roles,
    overrides: Overrides,
    task: TargetKind | None,
    note: Note,
) -> Labelled:
    with open_table(path, options, roles.expected(), note) as source:
        if isinstance(source, LibsvmSource):
            rows, frame = _libsvm_rows(source, roles)
            truth = targets.training_truth(frame.cells["label"], Habits(), task, frame.rows)
            inputs = Inputs.of(rows.matrix(), **vars(overrides))
            inputs = replace(inputs, schema=replace(inputs.schema, first_index=rows.first_index))
            return _labelled(inputs, frame, truth, {"target": "label"}, Habits())
        found, forced, as_text = roles_and_kinds(source, roles, overrides, note)
        return table_rows(_whole(source, as_text), source.habits, found, forced, task, note)


def roles_and_kinds(
    source: TableSource, roles: Roles, overrides: Overrides, note: Note
) -> tuple[dict[Any, str], dict[str, Kind], list[str]]:
    """Return the column of each role, the kinds that are forced, and what to read as text."""
    found = roles.found_in(source.names)
    if "target" not in found:
        found["target"] = _default_target(source, note)
    forced = forced_kinds(overrides, source.names)
    as_text = [name for name, kind in forced.items() if kind in ("category", "text")]
    return found, forced, [*as_text, *found.values()]


def _default_target(source: TableSource, note: Note) -> str:
    name = evident_target(source.names) if source.has_header else source.names[-1]
    if name is None:
        raise ValueError(
            "Say which column to predict, with --target and its name, its position from 1, or "
            f"'last'. The columns are {source.names[:20]}{', ...' * (len(source.names) > 20)}."
        )
    note(f"The target was taken to be {name!r}; --target chooses another.")
    return name


def table_rows(
    frame: Frame,
    habits: Habits,
    roles: dict[Any, str],
    forced: dict[str, Kind],
    task: TargetKind | None,
    note: Note,
) -> Labelled:
    """Decide the task and the columns' kinds. `roles` gives the column that has each role."""
    target = roles["target"]
    if forced.get(target) == "unused":
        raise ValueError(f"{target!r} is the target, so it cannot be dropped.")
    if task is None and target in forced:
        task = "regression" if forced[target] == "number" else "classification"
    is_literal = forced.get(target) == "category"
    truth = targets.training_truth(frame.cells[target], habits, task, frame.rows, is_literal)
    frame = _with_target(frame, truth, target, note)
    inputs = Inputs.of_table(frame, habits, forced | {name: role for role, name in roles.items()})
    columns = tuple(
        replace(column, notation=truth.notation) if column.name == target else column
        for column in inputs.schema.columns
    )
    inputs = replace(inputs, schema=replace(inputs.schema, columns=columns))
    return _labelled(inputs, frame, truth, roles, habits)


def _opened(
    model: TableModel, path: Any, options: ReadOptions, note: Note
) -> AbstractContextManager[TableSource | LibsvmSource]:
    schema = model.encoder.schema
    expected = Expected([x.name for x in schema.columns if schema.has_names], schema.has_names)
    encoding = options.encoding or schema.habits.encoding
    options = replace(options, encoding=encoding, missing=schema.habits.missing + options.missing)
    return open_table(path, options, expected, note)


def _as_text(schema: Schema, source: TableSource, names: list[str], note: Note) -> list[str]:
    """Return the columns that must not be read as plain floats."""
    if schema.has_names and not source.has_header:
        note("The table has no header, so its columns were matched by their position.")
    table = schema if schema.columns else schema.as_table()
    theirs = table.locate(names, source.has_header)
    is_settled = source.habits.decimal is not None
    quantities = table.of_kind("number", "date")
    plain = {theirs.get(x.name) for x in quantities if is_settled or x.notation != ","}
    return [name for name in source.names if name not in plain]


def _inputs(schema: Schema, source: TableSource, frame: Frame, target: str | None) -> Inputs:
    cells = frame.cells.drop(target, strict=False) if target else frame.cells
    if source.omits_gaps:
        theirs = schema.locate(cells.columns, has_names=True)
        names = [x.name for x in schema.used if x.has_gaps and x.name not in theirs]
        cells = cells.with_columns(pl.lit(None, pl.String).alias(name) for name in names)
    habits = replace(source.habits, no_number=schema.habits.no_number)
    return Inputs.like_table(schema, frame._replace(cells=cells), habits)


def _libsvm_inputs(schema: Schema, rows: Any) -> Inputs:
    width = None if schema.takes_any_width else schema.width
    return Inputs.like(schema, rows.matrix(schema.first_index, width))


def _foreign_target(schema: Schema, source: TableSource, target: str | None) -> str | None:
    """Return the target's column, if it has to be set aside for the others to line up."""
    if target is None or schema.of_kind("target"):
        return None
    return find_column(target, source.names, "--target")


def testing_rows(
    model: TableModel, path: Any, options: ReadOptions, roles: Roles, note: Note
) -> Labelled:
    schema = model.encoder.schema
    classes = np.array([-1, 1]) if model.task == "novelty" else model.classes
    with _opened(model, path, options, note) as source:
        if isinstance(source, LibsvmSource):
            rows, frame = _libsvm_rows(source, roles)
            labels = frame.cells["label"]
            truth = targets.held_out_truth(labels, Habits(), classes, frame.rows, None)
            inputs = _libsvm_inputs(schema, rows)
            return _labelled(inputs, frame, truth, {"target": "label"}, Habits())
        found = roles.found_in(source.names)
        target = found["target"] = found.get("target") or _own_target(schema, source)
        aside = _foreign_target(schema, source, target)
        names = [name for name in source.names if name != aside]
        frame = _whole(source, _as_text(schema, source, names, note))
        is_alike = source.habits.delimiter == schema.habits.delimiter
        notation = next((x.notation for x in schema.of_kind("target") if is_alike), None)
        truth = targets.held_out_truth(
            frame.cells[target], source.habits, classes, frame.rows, notation
        )
        if len(truth.values) == 0:
            raise ValueError(f"No row has a value for {target!r}. Use `widemargin predict`.")
        frame = _with_target(frame, truth, target, note)
        return _labelled(_inputs(schema, source, frame, aside), frame, truth, found, source.habits)


def _own_target(schema: Schema, source: TableSource) -> str:
    ours = [column.name for column in schema.of_kind("target")]
    if ours:
        name = schema.locate(source.names, source.has_header).get(ours[0])
    else:
        extra = [name for name in source.names if name not in (schema.names or source.names)]
        name = extra[0] if len(extra) == 1 else evident_target(source.names)
    if name is None:
        raise ValueError(
            f"The table lacks the target{f' {ours[0]!r}' if ours else ''}, which is needed to "
            "score the predictions. If it has another name, pass --target."
        )
    return name


def new_rows(
    model: TableModel,
    path: Any,
    options: ReadOptions,
    note: Note,
    keep: Sequence[str] = (),
    target: str | None = None,
) -> Iterator[Batch]:
    """Yield every row, in order and a few at a time, with the cells of the columns to `keep`."""
    schema = model.encoder.schema
    with _opened(model, path, options, note) as source:
        if isinstance(source, LibsvmSource):
            from widemargin.tables.libsvm_data import libsvm_blocks

            kept = [find_column(name, ["label"], "--keep") for name in keep]
            for rows in libsvm_blocks(source.stream, needs_labels=False):
                labels = pl.DataFrame({"label": rows.labels})
                yield Batch(_libsvm_inputs(schema, rows), labels.select(kept[:1]))
            return
        kept = list(dict.fromkeys(find_column(name, source.names, "--keep") for name in keep))
        aside = _foreign_target(schema, source, target)
        names = [name for name in source.names if name != aside]
        frame = None
        for frame in source.batches([*_as_text(schema, source, names, note), *kept]):
            yield Batch(_inputs(schema, source, frame, aside), chosen(frame.cells, kept))
        if frame is None and not (
            isinstance(path, Parts) and path.names
        ):  # one of many may be empty
            raise ValueError(_NO_ROWS)
