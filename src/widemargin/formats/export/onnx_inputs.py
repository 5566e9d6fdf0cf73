"""The part of an ONNX graph that turns its inputs into a model's features."""

from collections.abc import Callable
from itertools import groupby, product

import numpy as np
import polars as pl

from widemargin.formats.export.graph import Graph, Tensor, side_by_side
from widemargin.formats.export.machine import ExportError, Machine, affine_scaling
from widemargin.formats.values import Saved
from widemargin.rows.moments import Scaling
from widemargin.tables.encoder import DAY, YEAR, Encoder, Levels
from widemargin.tables.habits import Habits
from widemargin.tables.inputs import coded
from widemargin.tables.schema import Column
from widemargin.tables.wild import tamed

_MEANINGS = {
    "number": "NaN where missing",
    "date": "seconds since 1970-01-01; NaN where missing",
    "category": "empty where missing",
}


def scaled(x: Tensor, scaling: Scaling) -> Tensor:
    return (x - scaling.mean if scaling.mean.any() else x) / scaling.deviation


def _after_scaler(x: Tensor, scaler: Saved) -> Tensor:
    if scaling := affine_scaling(scaler):
        low, high = scaler.parameters.get("feature_range", (-1, 1))
        x = scaled(x, scaling)
        return x.at_least(low).at_most(high) if scaler.parameters.get("clip") else x
    if scaler.name != "Normalizer":
        raise ExportError(
            f"The Pipeline's {scaler.name} has no form in ONNX here. Export the last step alone, "
            "and give it transformed rows."
        )
    kind = {"l1": "ReduceL1", "l2": "ReduceL2", "max": "ReduceMax"}[scaler.parameters["norm"]]
    norms = x.apply("Abs").apply(kind, axes=[1])
    return x / (norms > 0).choose(norms, 1.0)


def _is_missing(x: Tensor) -> Tensor:
    return x.apply("IsNaN", dtype=bool)


def _filled(x: Tensor) -> Tensor:
    return _is_missing(x).choose(0.0, x)


def _tamed(x: Tensor, encoder: Encoder) -> Tensor:
    if not encoder.limits:
        return x
    low, high = (
        tamed(np.full((1, encoder.n_numbers), y), encoder.limits) for y in (-np.inf, np.inf)
    )
    # Runtimes differ in what Min and Max make of NaN.
    return _is_missing(x).choose(x, x.at_least(low).at_most(high))


def _calendar(seconds: Tensor, has_times: bool) -> list[Tensor]:
    def circle(period: float) -> list[Tensor]:
        turns = seconds / period
        # Only the latest runtimes have a cosine in float64, but a sine is in all.
        angle = (turns - turns.apply("Floor")) * (2 * np.pi)
        return [_filled((angle + np.pi / 2).apply("Sin")), _filled(angle.apply("Sin"))]

    days = (seconds / DAY).apply("Floor")
    weekday = days - (days / 7).apply("Floor") * 7
    return [*circle(YEAR), weekday.equals(np.arange(7)).cast(), *(circle(DAY) if has_times else [])]


def _products(values: Tensor, encoder: Encoder) -> Tensor:
    parts = []
    for _, alike in groupby(encoder.products, len):
        first, *others = (values.take(places) for places in np.array(list(alike)).T)
        for factor in others:
            first *= factor
        parts.append(first)
    assert encoder.product_scaling is not None
    return scaled(side_by_side(parts), encoder.product_scaling)


def _spellings(labels: list[str]) -> list[str]:
    """Return the usual ways to write these labels. ONNX can only match a string exactly."""
    cases: tuple[Callable[[str], str], ...] = str, str.lower, str.upper, str.title, str.capitalize
    edges = product(("", " "), ("", " ", ".", ".0"))
    ways = product(labels, cases, edges)
    return sorted({before + case(label) + after for label, case, (before, after) in ways})


def _one_hot(cells: Tensor, column: Column, levels: Levels, habits: Habits) -> Tensor:
    markers, width = column.missing_markers(habits), len(levels.terms)
    spellings = np.array(_spellings([*levels.labels, *markers]), object)
    places = levels.places(coded(pl.Series(spellings.tolist()), markers, column.fold))
    found = cells.apply(
        "LabelEncoder",
        dtype=np.int64,
        domain="ai.onnx.ml",
        keys_strings=spellings.tolist(),
        values_int64s=np.where(places < 0, len(levels.labels), places).tolist(),
        default_int64=len(levels.labels),  # the place of the rare and unseen, or else of none
    )
    return found.equals(np.arange(width)).cast()


def _encoded(numbers: Tensor | None, categories: list[Tensor], encoder: Encoder) -> Tensor:
    """Mirror `Encoder.features`."""
    schema, blocks = encoder.schema, []
    if numbers is not None:
        for marker in schema.habits.marker_numbers:
            numbers = numbers.equals(marker).choose(np.nan, numbers)
        tame = _tamed(numbers, encoder)
        blocks = [_filled(scaled(tame, encoder.scaling)) if encoder.scaling else numbers]
        if encoder.flagged:
            blocks.append(_is_missing(numbers.take(encoder.flagged)).cast())
        for place, has_times in encoder.calendars.items():
            blocks += _calendar(numbers.take([place]), has_times)
        if encoder.products:
            blocks.append(_products(blocks[0], encoder))
        if encoder.non_negative:
            blocks = [side_by_side(blocks).at_least(0)]
    for cells, column, levels in zip(
        categories, schema.of_kind("category"), encoder.vocabularies, strict=True
    ):
        assert isinstance(levels, Levels)
        blocks.append(_one_hot(cells, column, levels, schema.habits))
    return side_by_side(blocks)


def features(graph: Graph, machine: Machine) -> Tensor:
    """Declare the inputs: a column for each that a table model uses, or else one matrix."""
    encoder, categories = machine.encoder, []
    if encoder is None or not encoder.schema.columns:
        width = machine.expansion.n_features if encoder is None else encoder.schema.width
        numbers = graph.input("X", np.float32, width, "a row for each prediction").cast()
        for scaler in machine.scalers:
            numbers = _after_scaler(numbers, scaler)
        return numbers if encoder is None else _encoded(numbers, [], encoder)
    schema = encoder.schema
    for column in schema.of_kind("text"):
        raise ExportError(
            f"The column {column.name!r} is free text, and ONNX has no operator that splits text "
            f"into words as the model does. Fit again with --drop {column.name!r}."
        )
    inputs = {
        x.name: graph.input(x.name, object if x.kind == "category" else float, 1, _MEANINGS[x.kind])
        for x in schema.of_kind(*_MEANINGS)
    }
    quantities = [inputs[x.name] for x in schema.of_kind("number", "date")]
    categories = [inputs[x.name] for x in schema.of_kind("category")]
    return _encoded(side_by_side(quantities) if quantities else None, categories, encoder)
