"""How well predictions match the truth, by all the usual measures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.models.classic import ClassicModel
from widemargin.native.arrays import Array, Floats
from widemargin.tables.loading import Labelled
from widemargin.tables.model import TableModel
from widemargin.tuning import metrics


@dataclass(frozen=True)
class Evaluation:
    """`truth` and `predictions` are quantities, or numbers into `classes`."""

    target: str
    classes: Array | None
    truth: Array
    predictions: Array
    weights: Floats
    ranking: Floats | None = None  # probabilities by class, or a binary model's scores

    def measures(self) -> dict[str, Any]:
        rows = self.truth, self.predictions, self.weights
        if self.classes is None:
            return {"rmse": metrics.rmse(*rows), "mae": metrics.mae(*rows), "r2": metrics.r2(*rows)}
        table = metrics.confusion(*rows, len(self.classes))
        with np.errstate(invalid="ignore"):
            precision, recall = (table.diagonal() / table.sum(axis=axis) for axis in (0, 1))
        labels = self.classes.tolist()
        table = table.astype(np.int64) if (table == np.rint(table)).all() else table
        return {
            "accuracy": metrics.accuracy(*rows),
            "balanced_accuracy": metrics.balanced_accuracy(*rows),
            "auc": self._auc(),
            "classes": labels,
            "precision": dict(zip(map(str, labels), precision.tolist(), strict=True)),
            "recall": dict(zip(map(str, labels), recall.tolist(), strict=True)),
            "confusion_matrix": table.tolist(),
        }

    def _auc(self) -> float:
        if self.ranking is None:
            return np.nan
        is_ranked = self.truth < max(2, self.ranking.shape[1])  # not so a class that is new
        return metrics.auc(self.truth[is_ranked], self.ranking[is_ranked], self.weights[is_ranked])


def _class_scores(machine: Any, X: Any) -> Floats | None:
    if isinstance(machine, ClassicModel):
        return machine.class_scores(X) if len(machine.labels) == 2 else None
    return machine.class_scores(X) if machine.task == "one-vs-one" else machine.scores(X)


def evaluation_of(model: TableModel, rows: Labelled) -> Evaluation:
    machine, X, ranking = model.machine, model.encoder.features(rows.inputs), None
    if model.classes is not None:
        ranking = machine.probabilities(X) if model.has_probabilities else _class_scores(machine, X)
    # An automatic model predicts its most probable class.
    predictions = machine.predict(X) if ranking is None or not model.record else ranking.argmax(1)
    if predictions.ndim == 2:
        raise ValueError("This model predicts several targets, and only one can be scored.")
    if model.task == "novelty":
        predictions = (predictions > 0).astype(np.int64)
    return Evaluation(rows.target, rows.classes, rows.values, predictions, rows.weights, ranking)
