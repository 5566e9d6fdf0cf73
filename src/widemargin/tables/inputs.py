"""The rows that a model is given, parsed once, in the form that features are made from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from widemargin.native.arrays import Floats, Indices
from widemargin.rows.matrix import Matrix, canonical, to_dense
from widemargin.tables.habits import Habits
from widemargin.tables.kinds import (
    Frame,
    as_floats,
    as_frame,
    as_text,
    chosen,
    is_frame,
    misfit,
    own_kind,
    plain_values,
)
from widemargin.tables.notation import parse_dates, parse_numbers, without_unit
from widemargin.tables.schema import (
    IDEOGRAPH,
    Column,
    Kind,
    Overrides,
    Schema,
    decide,
    forced_kinds,
    without_markers,
)
from widemargin.tables.spelling import distinct, fold

# Sparse rows that are this full are as small when dense, and can then be centred.
_DENSE_SHARE = 0.4
# Squares of larger numbers overflow.
_LARGEST = 1e150


class Coded(NamedTuple):
    """Row i's label is `labels[codes[i]]`. Missing is the label ""."""

    codes: Indices
    labels: list[str]
    merged: list[str]  # other spellings that were met


class Counted(NamedTuple):
    counts: Matrix  # by row and word
    words: list[str]


def coded(column: pl.Series, missing: Any, key: Callable[[str], str] = fold) -> Coded:
    """Number a column's labels; those with one key, as when only case or spaces differ, are one."""
    spellings, numbers = distinct(as_text(column))
    counts = np.bincount(numbers, minlength=len(spellings))
    tidy = [" ".join(spelling.split()) for spelling in spellings]
    keys = ["" if label.lower() in missing else key(label) for label in tidy]
    labels = {"": ""} if "" in keys else {}
    for place in sorted(range(len(tidy)), key=lambda at: (-counts[at], tidy[at])):
        labels.setdefault(keys[place], tidy[place])
    places = {key: place for place, key in enumerate(sorted(labels))}
    merged = sorted(
        {label for label, own in zip(tidy, keys, strict=True) if own} - {*labels.values()}
    )
    codes = np.array([places[key] for key in keys], np.int64)[numbers]
    return Coded(codes, [labels[key] for key in places], merged)


def _counted(column: pl.Series, missing: Any) -> Counted:
    text = as_text(column).fill_null("").str.normalize("NFKC").str.to_lowercase().str.strip_chars()
    text = text.set(text.is_in(missing), "")
    tokens = text.str.extract_all(rf"[{IDEOGRAPH}\p{{Sc}}]|[\w--{IDEOGRAPH}]+")
    lengths = tokens.list.len().to_numpy()
    words, numbers = distinct(tokens.filter(lengths > 0).explode().drop_nulls())
    rows = np.repeat(np.arange(len(text)), lengths)
    counts = sp.csr_matrix((np.ones(len(rows)), (rows, numbers)), (len(text), len(words)))
    return Counted(counts, words.to_list())


def _as_matrix(X: Any) -> Any:
    """Return numbers as a matrix, and anything else as an array of objects."""
    if not sp.issparse(X):
        X = np.asarray(X, object if isinstance(X, list) and _has_text(X) else None)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if X.ndim != 2:
        raise ValueError(
            f"Expected 2D array, got {X.ndim}D array instead. Reshape your data: "
            "X.reshape(-1, 1) if it has one column, or X.reshape(1, -1) if it has one row."
        )
    if X.dtype.kind in "OUS":
        try:
            return X.astype(np.float64)
        except ValueError:
            return X
    return canonical(X)


def _has_text(rows: list[Any]) -> bool:
    return any(isinstance(cell, str) for row in rows[:1] if np.iterable(row) for cell in row)


def _check_size(shape: tuple[int, ...]) -> None:
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
            )


@dataclass(frozen=True)
class Inputs:
    """Numbers and dates, with NaN for gaps; then categories; then texts: as in `schema.used`."""

    schema: Schema
    numbers: Matrix
    categories: tuple[Coded, ...] = ()
    texts: tuple[Counted, ...] = ()

    @classmethod
    def of(
        cls, X: Any, drop: Any = (), categorical: Any = (), text: Any = (), numeric: Any = ()
    ) -> "Inputs":
        """Decide what the columns of a frame, an array or a sparse matrix are, and parse them."""
        if isinstance(X, Inputs):
            return X
        overrides = Overrides(drop, categorical, text, numeric)
        if not is_frame(X):
            X = _as_matrix(X)
            _check_size(X.shape)
            is_overridden = any(np.size(x) for x in vars(overrides).values() if x is not None)
            if X.dtype.kind == "f" and not is_overridden:
                is_sparse = sp.issparse(X) and X.nnz < _DENSE_SHARE * X.shape[0] * X.shape[1]
                return cls._of_matrix(Schema(X.shape[1], is_sparse=is_sparse), X)
            if sp.issparse(X):
                raise ValueError("The columns of sparse data are all numbers, and are all used.")
        frame = as_frame(X)
        _check_size(frame.cells.shape)
        return cls.of_table(frame, Habits(), forced_kinds(overrides, frame.cells.columns))

    @classmethod
    def of_table(cls, frame: Frame, habits: Habits, forced: Mapping[str, Kind]) -> "Inputs":
        schema, values = decide(frame, habits, forced)
        labels = chosen(frame.cells, [column.name for column in schema.of_kind("category", "text")])
        return cls._assembled(schema, frame.rows, values, {x.name: x for x in labels}, habits)

    @classmethod
    def like(cls, schema: Schema, X: Any) -> "Inputs":
        """Parse new rows as the training rows were."""
        if isinstance(X, Inputs):
            return X
        if not is_frame(X):
            X = _as_matrix(X)
            _check_size(X.shape)
            if not schema.columns and X.dtype.kind == "f":
                return cls._of_matrix(schema, X)
            X = to_dense(X)
        return cls.like_table(schema, as_frame(X), schema.habits)

    @classmethod
    def like_table(cls, schema: Schema, frame: Frame, habits: Habits) -> "Inputs":
        if not schema.columns:
            table = cls.like_table(schema.as_table(), frame, habits)
            return cls._of_matrix(schema, table.numbers)
        theirs = schema.locate(frame.cells.columns, frame.has_names)
        if absent := [column.name for column in schema.used if column.name not in theirs]:
            listed = ", ".join(map(repr, absent[:10])) + (", ..." if len(absent) > 10 else "")
            raise ValueError(
                f"The model needs the column{'s' * (len(absent) > 1)} {listed}, which the table "
                "lacks. Names may differ from the training table's only in case and spaces."
            )
        cells = frame.cells[[theirs[column.name] for column in schema.used]]
        cells.columns = [column.name for column in schema.used]
        plain = plain_values(cells, {column.name for column in schema.of_kind("number")})
        # A number that is left out keeps its place among the features, whatever its cells hold.
        plain |= {x.name: np.zeros(cells.height) for x in schema.of_kind("number") if x.reason}
        values = {name: without_markers(each, habits) for name, each in plain.items()}
        columns = {x.name: x for x in chosen(cells, [x for x in cells.columns if x not in plain])}
        for kind in ("number", "date"):
            wanted = [column for column in schema.of_kind(kind) if column.name not in plain]
            values |= quantities(wanted, columns, habits, schema.habits.delimiter, frame.rows)
        return cls._assembled(schema, frame.rows, values, columns, habits)

    @classmethod
    def _of_matrix(cls, schema: Schema, X: Matrix) -> "Inputs":
        if X.shape[1] != schema.width and not schema.takes_any_width:
            raise ValueError(
                f"X has {X.shape[1]} features, but the model is expecting {schema.width} "
                "features as input."
            )
        X = sp.csr_matrix(X) if schema.is_sparse else to_dense(X)
        if schema.is_sparse and np.isnan(X.data).any():
            raise ValueError("Sparse data cannot have missing values, but X contains NaN.")
        return cls(schema, X.astype(np.float64, copy=False))._checked(range(1, X.shape[0] + 1))

    @classmethod
    def _assembled(
        cls,
        schema: Schema,
        rows: Indices,
        values: Mapping[str, Floats],
        columns: Mapping[str, pl.Series],
        habits: Habits,
    ) -> "Inputs":
        parts = [values[column.name] for column in schema.of_kind("number", "date")]
        numbers = np.ascontiguousarray(np.array(parts).reshape(len(parts), len(rows)).T)
        categories = [
            coded(columns[x.name], x.missing_markers(habits), x.fold)
            for x in schema.of_kind("category")
        ]
        texts = [
            _counted(columns[x.name], x.missing_markers(habits)) for x in schema.of_kind("text")
        ]
        return cls(schema, numbers, tuple(categories), tuple(texts))._checked(rows)

    def _checked(self, row_numbers: Any) -> "Inputs":
        values = self.numbers.data if self.schema.is_sparse else self.numbers.reshape(-1)
        if (
            np.fmax.reduce(values, initial=0) > _LARGEST
            or np.fmin.reduce(values, initial=0) < -_LARGEST
        ):
            rows, places = (abs(self.numbers) > _LARGEST).nonzero()
            raise ValueError(
                f"In row {row_numbers[rows[0]]}, {self.schema.name_of(places[0])!r} is infinity or "
                "too large a number. Mend the cell, or leave it empty if it is missing."
            )
        return self

    @property
    def n_rows(self) -> int:
        return self.numbers.shape[0]

    def take(self, rows: Indices | list[int]) -> "Inputs":
        return replace(
            self,
            numbers=self.numbers[rows],
            categories=tuple(x._replace(codes=x.codes[rows]) for x in self.categories),
            texts=tuple(x._replace(counts=x.counts[rows]) for x in self.texts),
        )


def quantities(
    wanted: list[Column],
    columns: Mapping[str, pl.Series],
    habits: Habits,
    training_delimiter: str,
    rows: Indices,
) -> dict[str, Floats]:
    """Return the values of some columns that are all numbers, or all dates."""
    kind: Any = "date" if wanted and wanted[0].kind == "date" else "number"
    values, texts, units = {}, [], {column.name: column.unit for column in wanted}
    for name, column in ((x.name, columns[x.name]) for x in wanted):
        if own_kind(column.dtype) == kind or (kind == "number" and column.dtype == pl.Boolean):
            values[name] = as_floats(column)
        else:
            texts.append(without_unit(as_text(column), units[name]).alias(name))
    # A change of delimiter is a change of country, so the decimal mark is found afresh.
    is_alike = kind == "date" or habits.delimiter == training_delimiter
    known = {column.name: column.notation for column in wanted} if is_alike else {}
    cells, parse = pl.DataFrame(texts), parse_dates if kind == "date" else parse_numbers
    for name, parsed in parse(cells, habits, known).items():
        if len(parsed.failures):
            row = int(parsed.failures[0])
            cause = misfit(cells[name], row, kind, parsed._replace(unit=units[name]))
            raise ValueError(f"In row {rows[row]}, {cause}.")
        values[name] = parsed.values
    return {name: without_markers(each, habits) for name, each in values.items()}
