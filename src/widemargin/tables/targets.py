"""The columns that are not features: the target, the weights and the groups."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.tables.habits import Habits
from widemargin.tables.inputs import coded, quantities
from widemargin.tables.kinds import as_floats, as_text, find_quantities, own_kind
from widemargin.tables.notation import common_unit
from widemargin.tables.schema import Column, without_markers
from widemargin.tables.spelling import ANSWERS, fold, fold_form, match_labels

TargetKind = Literal["classification", "regression"]

MOST_CLASSES = 1000


class Truth(NamedTuple):
    """`values` are quantities or numbers into `classes`, for the rows that have a target."""

    values: Array
    classes: Array | None
    is_known: Array  # for every row
    notation: str | None = None
    merged: list[str] | None = None  # spellings of labels that were taken for others


def amounts(cells: pl.Series, habits: Habits, rows: Indices, notation: str | None = None) -> Floats:
    """Return a column that has to be numbers, with NaN for its gaps."""
    unit = common_unit(cells, habits) if cells.dtype == pl.String else ""
    wanted = [Column(cells.name, "number", notation, unit=unit)]
    values = quantities(wanted, {cells.name: cells}, habits, habits.delimiter, rows)[cells.name]
    if np.isinf(values).any():
        row = rows[np.isinf(values).argmax()]
        raise ValueError(f"In row {row}, {cells.name!r} is infinity. Mend or empty the cell.")
    return values


def _are_classes(values: Floats) -> bool:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= 2:
        return True
    if (distinct != np.rint(distinct)).any() or 3 * len(distinct) > counts.sum():
        return False
    # A count has rare values in its tail; digits and letters have none.
    return len(distinct) <= 10 or (
        len(distinct) <= 26 and counts.min() > max(10, counts.mean() / 3)
    )


def _numbered(values: Floats) -> Truth:
    is_known = ~np.isnan(values)
    classes, numbers = np.unique(values[is_known], return_inverse=True)
    are_whole = (classes == np.rint(classes)).all() and (abs(classes) < 2**53).all()
    return Truth(numbers, classes.astype(np.int64) if are_whole else classes, is_known)


def _labelled(cells: pl.Series, habits: Habits, keeps_case: bool) -> Truth:
    codes, labels, merged = coded(cells, habits.missing)
    if {*map(fold, filter(None, labels))} <= ANSWERS.keys():
        codes, labels, merged = coded(cells, habits.missing, lambda label: ANSWERS[fold(label)])
    if merged and (keeps_case or len(set(labels) - {""}) < 2):
        codes, labels, merged = coded(cells, habits.missing, fold_form)
    classes = np.array(sorted(filter(None, labels)), object)
    is_known = codes != (labels.index("") if "" in labels else -1)
    numbers = classes.searchsorted(np.array(labels, object))[codes[is_known]]
    classes = classes == "true" if cells.dtype == pl.Boolean else classes
    return Truth(numbers, classes, is_known, None, merged)


def training_truth(
    cells: pl.Series,
    habits: Habits,
    task: TargetKind | None,
    rows: Indices,
    is_literal: bool = False,
) -> Truth:
    """Read the target, and take it for classes or a quantity if `task` does not say.

    If it `is_literal`, then "NA" is a label, and "a" is not "A".
    """
    habits = replace(habits, missing=("",)) if is_literal else habits
    values, notation, is_clean = None, None, True
    if own_kind(cells.dtype) == "number":
        values = without_markers(as_floats(cells), habits)
    elif cells.dtype == pl.String:
        kind, parsed = find_quantities(cells.to_frame(), habits).get(cells.name, (None, None))
        if kind == "number" and parsed is not None:
            values, notation = without_markers(parsed.values, habits), parsed.notation
            gaps = cells.filter(np.isnan(values)).str.strip_chars().str.to_lowercase()
            is_clean = not parsed.unit and bool(gaps.fill_null("").is_in(habits.missing).all())
            if is_literal:  # 1.1 and 1.10 may be two versions
                is_clean &= not coded(cells, habits.missing).merged
    if task == "regression" or (task is None and values is not None and not _are_classes(values)):
        values = amounts(cells, habits, rows, notation)
        truth = Truth(values[~np.isnan(values)], None, ~np.isnan(values), notation)
    elif values is not None and is_clean:
        truth = _numbered(values)
    else:
        truth = _labelled(cells, habits, is_literal)
    _check(truth, cells.name)
    return truth


def _check(truth: Truth, name: str) -> None:
    n_rows = len(truth.values)
    if n_rows < 2:
        raise ValueError(f"The target {name!r} has a value in {n_rows} rows, which is too few.")
    if truth.classes is None:
        return
    n_classes = len(truth.classes)
    if n_classes == 1:
        raise ValueError(
            f"The target {name!r} is always {truth.classes.tolist()[0]!r}, so there is nothing "
            "to learn. Give rows of two classes at least."
        )
    if n_classes > min(MOST_CLASSES, max(4, n_rows / 2)):
        raise ValueError(
            f"The target {name!r} has {n_classes:,} different labels in {n_rows:,} rows; the limit "
            f"is {MOST_CLASSES:,}, and half the rows. Choose another column or, if it is a "
            "quantity, pass --task regression."
        )


def held_out_truth(
    cells: pl.Series, habits: Habits, classes: Array | None, rows: Indices, notation: str | None
) -> Truth:
    """Read the target of new rows. Labels that the model never saw follow its own classes."""
    if classes is None:
        values = amounts(cells, habits, rows, notation)
        return Truth(values[~np.isnan(values)], None, ~np.isnan(values))
    known = [str(label) for label in classes.tolist()]
    missing = [text for text in habits.missing if text not in map(str.lower, known)]
    text = as_text(cells)
    if classes.dtype.kind in "if":
        text = text.str.replace(r"^(\s*[-+]?\d+),(\d+\s*)$", "$1.$2")
    codes, labels, _ = coded(text, missing, str)
    places = match_labels(labels, known)
    new = [at for at, label in enumerate(labels) if label and places[at] < 0]
    if new and (places < 0).all():
        raise ValueError(
            f"No label in {cells.name!r} is one of the model's: it has {labels[-1]!r}, and the "
            f"model {known[:5]}. Name the right column with --target, or spell the labels alike."
        )
    places[new] = len(known) + np.arange(len(new))
    is_known = places[codes] >= 0
    classes = np.array([*classes.tolist(), *(labels[at] for at in new)], object)
    return Truth(places[codes[is_known]], classes, is_known)


def weights_in(
    cells: pl.Series, habits: Habits, rows: Indices, may_be_zeros: bool = False
) -> Floats:
    weights = amounts(cells, habits, rows)
    if not (weights >= 0).all():
        raise ValueError(
            f"In row {rows[(weights >= 0).argmin()]}, the weight {cells.name!r} is missing or "
            "negative. Give a number from 0 up; 0 leaves the row out."
        )
    if not (weights.any() or may_be_zeros):
        raise ValueError(f"Every weight in {cells.name!r} is 0. Give some rows a weight.")
    return weights


def groups_in(cells: pl.Series, habits: Habits) -> Indices:
    """Number the groups. The rows that name none make one together."""
    return coded(cells, habits.missing).codes
