"""The columns that a kernel reads: choosing them, and taking them as numbers or as strings.

Rows are a `Matrix` or, for a kernel that reads text, a two-dimensional array of objects.
"""

import contextlib
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats
from widemargin.native.parameters import Rule
from widemargin.rows.matrix import Matrix, are_finite, canonical


def _is_choice(columns: Any) -> bool:
    if isinstance(columns, slice):
        ends = columns.start, columns.stop, columns.step
        return all(end is None or isinstance(end, Integral) for end in ends)
    listed = columns if isinstance(columns, list | tuple | range) else [columns]
    kinds = Integral | str | np.bool_
    return columns is None or (len(listed) > 0 and all(isinstance(c, kinds) for c in listed))


RULE = Rule(_is_choice, "None, a slice of positions, a position or name, or a list of those")


def numbered(columns: Any, names: Any) -> Any:
    """Return a choice of columns as None, a slice, or a list of positions or of flags."""
    if columns is None or isinstance(columns, slice):
        return columns
    names = [] if names is None else list(names)
    listed = list(columns) if isinstance(columns, list | tuple | range) else [columns]
    for column in listed:
        if isinstance(column, str) and column not in names:
            known = f"are {names}" if names else "have no names; pass a data frame, or positions"
            raise ValueError(f"The kernel reads the column {column!r}, but X's columns {known}.")
    return [names.index(column) if isinstance(column, str) else column for column in listed]


def take(array: Any, columns: Any) -> Any:
    """Return the chosen columns of some rows, or those items of a vector."""
    if columns is None:
        return array
    try:
        positions = np.arange(array.shape[-1])[columns]
    except IndexError:
        positions = []
    if len(positions) == 0:
        raise ValueError(
            f"The kernel reads columns={columns!r}, but X has {array.shape[-1]} columns. "
            "Positions count from 0."
        )
    return canonical(array[:, positions]) if sp.issparse(array) else array.take(positions, axis=-1)


def as_table(X: Any) -> Array:
    """Return a list of strings as one column of objects, and a table as its own columns."""
    table = np.asarray(X, object)
    if table.ndim not in (1, 2) or table.size == 0:
        raise ValueError(
            "A string kernel needs a list of strings, or a table with a column of them, but X is "
            f"{'empty' if table.size == 0 else 'of type ' + type(X).__name__}."
        )
    return table.reshape(len(table), -1)


def as_numbers(X: Any) -> Matrix:
    try:
        if np.iscomplexobj(X):
            raise TypeError("its numbers are complex")
        X = canonical(X)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A numeric kernel cannot read X ({error}). Choose its columns with columns=."
        ) from None
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"A kernel needs a table of rows and columns, but got shape {X.shape}.")
    if not are_finite(X, 1):
        raise ValueError("X contains NaN or infinity. Fill in or drop those values.")
    return X


def as_strings(table: Array) -> list[str]:
    if table.shape[1] != 1:
        raise ValueError(
            f"A string kernel reads one column, but X has {table.shape[1]}. Pass each row as one "
            "str, or choose the column with columns=."
        )
    strings = table[:, 0].tolist()
    for row, string in enumerate(strings):
        if not isinstance(string, str):
            raise ValueError(
                f"A string kernel needs a str in each row, but row {row} holds {string!r:.40}. "
                "Decode bytes, and put '' for missing text."
            )
    return strings


def numbers_in(table: Array) -> Floats:
    """Return a table as numbers, with zeros for the columns that are not."""
    numbers = np.zeros(table.shape)
    for column in range(table.shape[1]):
        with contextlib.suppress(TypeError, ValueError):
            numbers[:, column] = table[:, column].astype(np.float64)
    return numbers
