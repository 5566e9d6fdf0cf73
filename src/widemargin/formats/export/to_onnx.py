"""A model as an ONNX graph, whose outputs are its prediction, scores and probabilities."""

import json
from typing import Any

import numpy as np

from widemargin.formats.export import onnx_inputs, onnx_kernels
from widemargin.formats.export.graph import Graph, Tensor
from widemargin.formats.export.machine import Machine
from widemargin.models.linear_model import HOPELESS
from widemargin.models.multiclass import LEAST_PROBABILITY
from widemargin.native.arrays import Array, Indices


def _logistic(log_odds: Tensor) -> Tensor:
    return 1 / ((0 - log_odds).apply("Exp") + 1)


def _pair_table(n_classes: int) -> Indices:
    """Return `[i, j]`: the number of the pair of classes i and j, and 0 where they are one."""
    table = np.zeros((n_classes, n_classes), np.int64)
    table[np.triu_indices(n_classes, 1)] = np.arange(n_classes * (n_classes - 1) // 2)
    return table + table.T


def _net(by_pair: Tensor, n_classes: int) -> Tensor:
    """Return each class's total over the pairs that it leads, less that over the others."""
    signs = np.sign(np.arange(n_classes) - np.arange(n_classes)[:, None])
    return (by_pair.take(_pair_table(n_classes)) * signs).sum(2, False)


def _votes(scores: Tensor, n_classes: int, breaks_ties: bool) -> Tensor:
    """Mirror `ranked_votes`, or count the plain votes."""
    wins = (scores >= 0 if breaks_ties else scores > 0).cast()
    votes = _net(wins, n_classes) + np.arange(n_classes)
    if not breaks_ties:
        return votes
    confidence = _net(scores, n_classes)
    return votes + confidence / ((confidence.apply("Abs") + 1) * 3)


def _coupled(wins: Tensor, is_trained: Array) -> Tensor:
    """Mirror `couple_pairs`. Its matrix is positive definite, so elimination needs no pivoting."""
    trained = np.flatnonzero(is_trained)
    size, table = len(trained), _pair_table(len(is_trained))[np.ix_(trained, trained)]
    above, unit = np.triu(np.ones((size, size)), 1), np.eye(size)
    wins = wins.at_least(LEAST_PROBABILITY).at_most(1 - LEAST_PROBABILITY)
    beats = wins.take(table) * (above - above.T) + above.T
    beaten = beats.apply("Transpose", perm=[0, 2, 1])
    system = 1 - beats * beaten + (beaten * beaten).sum() * unit
    system = system.apply("Pad", np.array([0, 0, 0, 0, 0, 1]), 1.0)
    for pivot in range(size):  # each step removes the first column
        column = system.take([0], 2)
        system = system.apply("Slice", np.array([1]), np.array([size + 1]), np.array([2]))
        row = system.take([pivot], 1) / column.take([pivot], 1)
        system -= (column - unit[:, [pivot]]) * row
    shares = system.reshape(0, size).at_least(0)
    return (shares / shares.sum()) @ np.eye(len(is_trained))[trained]


def _probabilities(scores: Tensor, machine: Machine) -> Tensor | None:
    if (curves := machine.calibration) is None:
        return None
    log_odds = scores * curves.slope + curves.offset
    if machine.task == "binary":
        return _logistic(log_odds * [-1, 1])
    if machine.task == "one-vs-one":
        return _coupled(_logistic(log_odds), machine.is_trained)
    if machine.task == "one-vs-all":
        softening = ((0 - log_odds.apply("Abs")).apply("Exp") + 1).apply("Log")
        log_odds = log_odds.at_most(0) - softening + np.where(machine.is_trained, 0, HOPELESS)
    return log_odds.apply("Softmax", axis=1)


def _class_numbers(scores: Tensor, probabilities: Tensor | None, machine: Machine) -> Tensor:
    if probabilities is not None and machine.follows_probabilities:
        return probabilities.argmax()
    if machine.task == "one-vs-one":
        return _votes(scores, len(machine.is_trained), machine.breaks_ties).argmax()
    if machine.task in ("one-vs-all", "softmax"):
        return scores.argmax()
    is_positive = (scores >= 0 if machine.zero_is_positive else scores > 0).cast(np.int64)
    return is_positive if machine.task == "multilabel" else is_positive.take(0)


def _stored_labels(classes: Array) -> Array:
    """Return the classes as int64, float64, booleans or strings."""
    labels = np.array(classes.tolist())
    return labels if labels.dtype.kind in "bif" else classes.astype(str)


def to_onnx(machine: Machine) -> Any:
    graph, n_scores = Graph(), len(machine.expansion.intercept)
    scores = onnx_kernels.scores(onnx_inputs.features(graph, machine), machine.expansion)
    metadata = {}
    if machine.feature_names is not None and machine.encoder is None:
        metadata["feature_names"] = json.dumps(machine.feature_names.tolist())

    def output(name: str, columns: Tensor, width: int) -> None:
        graph.output(name, *((columns.take(0), None) if width == 1 else (columns, width)))

    if machine.task == "regression":
        output("prediction", scores, n_scores)
        return graph.model(machine.name, metadata)
    probabilities = _probabilities(scores, machine)
    numbers = _class_numbers(scores, probabilities, machine)
    classes = _stored_labels(np.array([-1, 1]) if machine.classes is None else machine.classes)
    if machine.task == "multilabel":
        graph.output("prediction", numbers, n_scores)
    else:
        graph.output("prediction", graph.constant(classes).take(numbers, 0), None)
    if machine.original is not None and machine.classes is not None:
        columns, signs = machine.original.sorted_scores()
        scores, order = scores.take(columns) * signs, classes.argsort()
        probabilities, classes = probabilities and probabilities.take(order), classes[order]
    if machine.shows_votes:
        scores, n_scores = _votes(scores, len(classes), breaks_ties=True), len(classes)
    output("scores", scores, n_scores)
    if probabilities is not None:
        output("probabilities", probabilities, len(classes))
    return graph.model(machine.name, metadata | {"classes": json.dumps(classes.tolist())})
