"""What is to be predicted, and the ways in which its rows are split."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.training.weights import class_weights


@dataclass(frozen=True)
class Target:
    """`values` are numbers into `classes` or, where there are no classes, quantities."""

    values: Array
    classes: Array | None
    weights: Floats
    groups: Array | None = None  # a group's rows are never on both sides of a split

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def take(self, rows: Indices) -> "Target":
        groups = None if self.groups is None else self.groups[rows]
        return Target(self.values[rows], self.classes, self.weights[rows], groups)

    def weights_of(self, rows: Indices) -> Floats:
        """Return the weights of a fit on `rows` alone; a row that is listed twice counts twice."""
        return np.bincount(rows, minlength=len(self.weights)) * self.weights

    def costs(self, weights: Floats, class_weight: Any) -> Floats:
        """Multiply `weights` by the weights that they give the classes."""
        if self.classes is None:
            return weights
        by_class = class_weights(class_weight, self.classes, self.values, weights)
        return weights * by_class[self.values]

    def deviation(self) -> float:
        """Return the weighted standard deviation of the values, or 1 if they are all equal."""
        used = self.weights > 0
        gaps = self.values[used] - self.values[used][0]
        gaps = gaps - np.average(gaps, weights=self.weights[used])
        return float(np.sqrt(np.average(gaps * gaps, weights=self.weights[used]))) or 1.0


@dataclass(frozen=True)
class Fold:
    """`X` has every row, held out or not. Folds with the very same `X` share kernel values."""

    X: Any
    train: Indices
    test: Indices
