"""From a model's raw scores on held-out rows to a merit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from widemargin.models import multiclass
from widemargin.models.multiclass import Task
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.tuning.folds import Target
from widemargin.tuning.metrics import Metric


@dataclass(frozen=True)
class Outputs:
    """A model's raw scores on some rows, with a column for each of its subproblems."""

    scores: Floats
    task: Task
    is_trained: Array  # for each class, whether the model saw it

    def predictions(self, break_ties: bool = False) -> Array:
        if self.task == "regression":
            return self.scores[:, 0]
        if break_ties and self.task == "one-vs-one":
            return multiclass.count_votes(self.scores, len(self.is_trained), True).argmax(axis=1)
        return multiclass.labels_from(self.scores, self.task, len(self.is_trained))


@dataclass(frozen=True)
class MetricJudge:
    metric: Metric
    target: Target
    tests: Sequence[Indices]
    break_ties: bool = False

    def __call__(self, C: float, gamma: float, outputs: Iterable[Outputs]) -> Floats:
        merits = []
        for rows, output in zip(self.tests, outputs, strict=True):
            shown = (
                output.scores
                if self.metric.needs == "ranking"
                else output.predictions(self.break_ties)
            )
            merits.append(
                self.metric.merit(self.target.values[rows], shown, self.target.weights[rows])
            )
        return np.array(merits)
