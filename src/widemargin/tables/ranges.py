"""Scaling as svm-scale does it: each feature's least and most values go to two limits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled, inner
from widemargin.rows.used_columns import places_among, used_columns
from widemargin.tables.libsvm_data import LibsvmRows


class LabelRange(NamedTuple):
    lower: float
    upper: float
    least: float
    most: float


@inner
def _scaled(value: float, lower: float, upper: float, least: float, most: float) -> float:
    if value == least:
        return lower
    if value == most:
        return upper
    return lower + (upper - lower) * (value - least) / (most - least)


@compiled
def _scale_each(values: Floats, lower: float, upper: float, least: Floats, most: Floats) -> None:
    for i in range(len(values)):
        values[i] = _scaled(values[i], lower, upper, least[i], most[i])


def scaled(values: Floats, lower: float, upper: float, least: Any, most: Any) -> Floats:
    values, least, most = (np.full(len(values), part, np.float64) for part in (values, least, most))
    _scale_each(values, lower, upper, least, most)
    return values


@compiled
def _scale_rows(
    given: tuple[Indices, Array, Floats],
    ranges: tuple[float, float, Indices, Floats, Floats],
    filled: Indices,
    result: tuple[Indices, Array, Floats],
) -> None:
    """Merge each row's entries, by their places in the ranges, with the places in `filled`."""
    indptr, places, values = given
    lower, upper, columns, least, most = ranges
    count = 0
    for row in range(len(indptr) - 1):
        k, stop, m = indptr[row], indptr[row + 1], 0
        while k < stop or m < len(filled):
            entry = np.int64(places[k]) if k < stop else len(columns)
            gap = filled[m] if m < len(filled) else len(columns)
            j = min(entry, gap)
            if j >= 0:
                value = _scaled(values[k] if entry == j else 0.0, lower, upper, least[j], most[j])
                result[1][count], result[2][count] = columns[j], value
                count += value != 0
            k += entry == j
            m += gap == j
        result[0][row + 1] = count


@dataclass(frozen=True)
class Ranges:
    """A feature that is not among the sorted `columns` is dropped."""

    lower: float
    upper: float
    columns: Indices
    least: Floats
    most: Floats
    label_range: LabelRange | None = None

    @cached_property
    def filled(self) -> Indices:
        """The places of the columns in which 0 becomes something else."""
        zeros = np.zeros(len(self.columns))
        return np.flatnonzero(scaled(zeros, self.lower, self.upper, self.least, self.most))

    def entries(self, rows: LibsvmRows, start: int, stop: int) -> tuple[Indices, Array, Floats]:
        """Return those rows, scaled, as the parts of CSR."""
        own = slice(rows.indptr[start], rows.indptr[stop])
        places = places_among(self.columns, rows.indices[own])
        room = len(places) + (stop - start) * len(self.filled)
        result = np.zeros(stop - start + 1, np.int64), np.empty(room, np.int32), np.empty(room)
        given = rows.indptr[start : stop + 1] - own.start, places, rows.values[own]
        ranges = self.lower, self.upper, self.columns, self.least, self.most
        _scale_rows(given, ranges, self.filled, result)
        return result


def extremes(rows: LibsvmRows) -> tuple[Indices, Floats, Floats]:
    """Return the columns that have entries, with their least and most values; absent ones are 0."""
    columns = used_columns(rows.indices)
    places = places_among(columns, rows.indices)
    is_full = np.bincount(places, minlength=len(columns)) == len(rows.lines)
    least, most = np.where(is_full, np.inf, 0), np.where(is_full, -np.inf, 0)
    np.minimum.at(least, places, rows.values)
    np.maximum.at(most, places, rows.values)
    return columns, least, most
