"""A classification as two-class subproblems, or *contests*."""

from collections.abc import Iterator

import numpy as np

from widemargin.models.kernel_model import Task
from widemargin.models.linear_model import HOPELESS
from widemargin.native.arrays import Floats, Indices
from widemargin.training.svm_problems import Subproblems

MOST_CLASSES = 2000
_REST = -1
# Bounds the solver's memory, at about 200 bytes a row.
_BATCH_ROWS = 500_000
# A small contest counts as this many rows, so that a batch of them stays in the processor's cache.
_LEAST_CONTEST_ROWS = 1500


def check_class_count(n_classes: int) -> None:
    if n_classes > MOST_CLASSES:
        raise ValueError(
            f"y has {n_classes:,} classes, and the limit is {MOST_CLASSES:,}. "
            "If y is a quantity, use a regressor."
        )


class Contests:
    """Contest i sets class `first[i]`, with the positive scores, against `second[i]`."""

    task: Task

    def __init__(self, labels: Indices, weights: Floats, n_classes: int, multiclass: str) -> None:
        check_class_count(n_classes)
        self.labels, self._weights = labels, weights
        self._rows = weights.nonzero()[0]
        self.by_class = self._rows[labels[self._rows].argsort(kind="stable")]
        self._sizes = np.bincount(labels[self._rows], minlength=n_classes)
        self.is_trained = self._sizes > 0
        if n_classes == 2:
            self.task, self.first, self.second = "binary", np.array([1]), np.array([0])
        elif multiclass == "ovo":
            self.task, (self.first, self.second) = "one-vs-one", np.triu_indices(n_classes, 1)
        else:
            self.task, self.first = "one-vs-all", np.arange(n_classes)
            self.second = np.full(n_classes, _REST)
        self.n_coef_rows = n_classes if self.task == "one-vs-all" else n_classes - 1

    def walkovers(self) -> Floats:
        """Return the constant score of each contest in which a side has no rows."""
        if self.task == "one-vs-all":
            return np.where(self.is_trained, 0.0, HOPELESS)
        return self.is_trained[self.first] * 1.0 - self.is_trained[self.second]

    def batches(self) -> Iterator[tuple[Indices, Subproblems]]:
        """Yield the numbers of some contests that have rows on both sides, and their rows."""
        if self.task == "binary":
            yield self._batch(np.zeros(1, np.int64), self._rows, [len(self._rows)])
            return
        against_rest = self.task == "one-vs-all"
        numbers = np.flatnonzero(
            self.is_trained[self.first] & (against_rest | self.is_trained[self.second])
        )
        if not len(numbers):
            return
        sizes = self._sizes[self.first] + self._sizes[self.second]
        sizes = np.full(len(numbers), len(self._rows)) if against_rest else sizes[numbers]
        members = np.split(self.by_class, np.cumsum(self._sizes)[:-1])
        loads = np.maximum(sizes, _LEAST_CONTEST_ROWS)
        cuts = np.flatnonzero(np.diff(np.cumsum(loads) // _BATCH_ROWS)) + 1
        for batch, batch_sizes in zip(np.split(numbers, cuts), np.split(sizes, cuts), strict=True):
            if against_rest:
                rows = np.tile(self._rows, len(batch))
            else:
                sides = np.column_stack([self.first[batch], self.second[batch]])
                rows = np.concatenate([members[side] for side in sides.ravel().tolist()])
            yield self._batch(batch, rows, batch_sizes.tolist())

    def _batch(
        self, numbers: Indices, rows: Indices, sizes: list[int]
    ) -> tuple[Indices, Subproblems]:
        signs = np.where(self.labels[rows] == self.first[numbers].repeat(sizes), 1.0, -1.0)
        return numbers, Subproblems(
            np.array([0, *sizes]).cumsum(), rows, signs, self._weights[rows]
        )

    def coef_rows(self, numbers: Indices, parts: Subproblems) -> Indices | int:
        """Return the row of `dual_coef` that holds each of a batch's coefficients."""
        if self.task == "binary":
            return 0
        first = parts.spread(self.first[numbers])
        if self.task == "one-vs-all":
            return first
        return np.where(parts.targets > 0, parts.spread(self.second[numbers]) - 1, first)
