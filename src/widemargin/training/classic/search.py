"""LIBLINEAR's -C: the search for C, and for a regression's epsilon, by cross-validation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from widemargin.models.liblinear import SOLVER_TYPES
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.matrix import Matrix
from widemargin.training.classic.conventions import splits
from widemargin.training.classic.linear import LinearTraining

_MOST_C = {"classes": 2.0**10, "regression": 2.0**20}
_N_EPSILONS = 20


class SearchPoint(NamedTuple):
    C: float
    epsilon: float
    error: float  # the share of wrong labels, or the mean squared error


@dataclass(frozen=True)
class Search:
    """C doubles until the weights move by less than `stillness` times their length."""

    X: Matrix
    y: Array
    folds: list[Indices]
    first_C: float | None
    stillness: float

    def points(self, training: LinearTraining, most_epsilon: float | None) -> Iterator[SearchPoint]:
        longest = self.X.power(2).sum(axis=1).max() + max(training.bias, 0) ** 2
        if SOLVER_TYPES[training.solver].purpose == "classes":
            yield from self._along_C(training, longest)
            return
        step, count = np.abs(self.y).max() / _N_EPSILONS, _N_EPSILONS
        if most_epsilon and most_epsilon < step * _N_EPSILONS:
            count = int(most_epsilon / step) + 1
        for i in reversed(range(count)):
            yield from self._along_C(replace(training, epsilon=i * step), longest)

    def _least_useful_C(self, training: LinearTraining, longest: float) -> float:
        """Return a C below which the model hardly changes, given the longest row's squared length.

        The bounds are from Chu et al. (2015), "Warm Start for Parameter Selection of Linear
        Classifiers", and Hsia and Lin (2020), "Parameter Selection for Linear Support Vector
        Regression".
        """
        kind, sizes = SOLVER_TYPES[training.solver], np.abs(self.y)
        with np.errstate(all="ignore"):
            if kind.purpose == "classes":
                bound = 1 / (
                    len(sizes) * np.float64(longest) * (1 if kind.loss == "logistic" else 2)
                )
            else:
                loss = np.square(np.maximum(sizes - training.epsilon, 0)).sum()
                bound = 0.1**2 * loss / (8 * sizes.sum() ** 2 * longest)
        return 2.0 ** math.floor(math.log2(bound)) if 0 < bound < math.inf else math.inf

    def _along_C(self, training: LinearTraining, longest: float) -> Iterator[SearchPoint]:
        most = _MOST_C[SOLVER_TYPES[training.solver].purpose]
        first = min(self.first_C or self._least_useful_C(training, longest), most)
        costs = np.ldexp(first, np.arange(math.floor(math.log2(most) - math.log2(first)) + 1))
        errors = [list(self._errors(training, costs, *split)) for split in splits(self.folds)]
        for k in range(max(map(len, errors))):
            # A fold whose weights have come to rest keeps its last error.
            total = sum(own[min(k, len(own) - 1)] for own in errors)
            yield SearchPoint(float(costs[k]), training.epsilon, total / len(self.y))

    def _errors(
        self, training: LinearTraining, costs: Floats, rows: Indices, test: Indices
    ) -> Iterator[float]:
        """Yield the summed error on one fold for each C."""
        test_X, test_y, previous = self.X[test], self.y[test], np.array(np.inf)
        for model in training.models(self.X[rows], self.y[rows], costs):
            misses = model.predict_labels(test_X) - test_y
            yield float(np.square(misses if model.purpose == "regression" else misses != 0).sum())
            length = np.linalg.norm(model.weights)
            if np.linalg.norm(model.weights - previous) < self.stillness * length:
                return
            previous = model.weights
