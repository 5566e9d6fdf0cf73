"""What a linear model is to predict, as independent problems; and their answers as one model."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from widemargin.models.linear_model import HOPELESS, Task
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.solvers.linear.losses import Loss, Softmax
from widemargin.training.contests import check_class_count
from widemargin.training.linear_settings import LinearSettings
from widemargin.training.weights import class_weights


class Response(NamedTuple):
    """One problem's share. Its scores are those of the model less `offset`."""

    loss: Loss
    values: Array
    costs: Floats
    unit: float = 1.0
    offset: float = 0.0
    intercepts: Floats | float = 0.0  # the best, if known, where the slopes are zero


@dataclass(frozen=True)
class Targets:
    """The model's outputs are `mixing` times those of the problems, laid end to end."""

    task: Task
    each: list[Response]
    weights: Floats  # the rows' own, or zero for a row that counts in no problem
    class_weight: Floats
    mixing: Floats | None = None

    def model_outputs(self, solved: Floats) -> Floats:
        """Turn `[..., output, column]`, intercept last, from the problems' to the model's."""
        if self.mixing is None:
            return solved
        outputs = self.mixing @ solved
        outputs[..., ~self.mixing.any(axis=1), -1] = HOPELESS
        return outputs


def value_targets(values: Floats, weights: Floats, settings: LinearSettings) -> Targets:
    """`values` has a column for each target."""
    each, loss, total = [], settings.loss_function(), weights.sum()
    for column in values.T:
        offset = 0.0
        if settings.has_free_intercept:
            # Measured from one of them, so that equal values come to exactly zero.
            offset = float(column[weights.argmax()])
            offset += float(np.einsum("i,i", weights, column - offset) / total)
        gaps = np.where(weights > 0, column - offset, 0.0)
        unit = float(np.einsum("i,i", weights, np.abs(gaps)) / total)  # BLAS would wake its threads
        each.append(Response(loss, gaps, weights, unit or 1.0, offset))
    return Targets("regression", each, weights, np.empty(0))


class OneClassError(ValueError):
    """The rows that have weight leave a classifier nothing to learn."""


def check_classes(totals: Array) -> None:
    """Check that the classes' total weights leave something to learn."""
    check_class_count(len(totals))
    if len(totals) < 2:
        raise OneClassError(
            "This solver needs samples of at least 2 classes in the data, but the data contains "
            "only one class."
        )
    if np.count_nonzero(totals) < 2:
        raise OneClassError(
            "Invalid input - all samples with positive weights belong to the same class. "
            "Give two classes a positive weight."
        )


def class_targets(
    labels: Indices, classes: Array, weights: Floats, settings: LinearSettings
) -> Targets:
    """A class without weight takes no part, so that the others fit as if it were not there."""
    class_weight = class_weights(settings.class_weight, classes, labels, weights)
    costs = weights if settings.class_weight is None else weights * class_weight[labels]
    totals = np.bincount(labels, costs, len(classes))
    check_classes(totals)
    weights = weights if class_weight.all() else np.where(costs > 0, weights, 0.0)
    trained, loss = np.flatnonzero(totals), settings.loss_function()
    is_softmax = settings.loss == "logistic" and not settings.one_vs_all
    task: Task = "binary" if len(classes) == 2 else "softmax" if is_softmax else "one-vs-all"
    mixing = None if len(trained) == len(classes) else np.eye(len(classes))[:, trained]

    def contest(own: int, costs: Floats) -> Response:
        signs = np.where(np.arange(len(classes)) == own, 1.0, -1.0)
        is_odds = settings.loss == "logistic" and settings.has_free_intercept
        log_odds = math.log(totals[own]) - math.log(totals[signs < 0].sum()) if is_odds else 0.0
        return Response(loss, signs.take(labels), costs, intercepts=log_odds)

    if len(trained) == 2:
        each = [contest(trained[1], costs)]
        if mixing is not None:
            mixing = mixing @ [[-1.0], [1.0]] / (2 if is_softmax else 1)
    elif is_softmax:
        numbers = np.maximum(np.cumsum(totals > 0) - 1, 0)
        logs = np.log(totals[trained]) * settings.has_free_intercept
        each = [
            Response(Softmax(len(trained)), numbers[labels], costs, intercepts=logs - logs.mean())
        ]
    else:
        is_split = settings.weighs_own_class_only and settings.class_weight is not None
        each = [
            contest(k, np.where(labels == k, costs, weights) if is_split else costs)
            for k in trained.tolist()
        ]
    return Targets(task, each, weights, class_weight, mixing)
