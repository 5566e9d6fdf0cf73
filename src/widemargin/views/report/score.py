"""The score at the top of the page, and what it means in plain words."""

import math
from dataclasses import dataclass

import numpy as np

from widemargin.models.record import Record, shown
from widemargin.tuning import assessment
from widemargin.tuning.assessment import Predicted
from widemargin.tuning.evaluation import Evaluation
from widemargin.tuning.folds import Target
from widemargin.tuning.metrics import METRICS

_PARTS, _MOST_RESAMPLED = 20, 20_000
_SHARES = ("accuracy", "balanced_accuracy", "precision", "recall")
# Each measure's name, and what a value of it means.
_WORDS = {
    "accuracy": ("accuracy", "The model gets {value} of the rows right."),
    "balanced_accuracy": (
        "balanced accuracy",
        "The model finds {value} of the rows of an average class, however rare the class.",
    ),
    "precision": ("precision", "Of the rows that it calls “{positive}”, {value} really are."),
    "recall": ("recall", "The model finds {value} of the rows that are “{positive}”."),
    "f1": ("F1", "F1 is 1 when every “{positive}” row is found, with no false alarm."),
    "f1_macro": ("macro F1", "F1 is 1 with no misses and no false alarms; each class counts once."),
    "f1_weighted": ("weighted F1", "F1 is 1 with no misses and no false alarms in any class."),
    "auc": ("AUC", "A row of a class is ranked above a row of another {share} of the time."),
    "average_precision": (
        "average precision",
        "Going down the rows from the likeliest of a class, {share} are of that class on average.",
    ),
    "log_loss": ("log loss", "Less is better: 0 is a model that is always sure, and right."),
    "r2": ("R²", "The model accounts for {share} of the variance of “{target}”."),
    "mse": ("MSE", "This is the mean of the squared errors, so less is better."),
    "rmse": ("RMSE", "A typical prediction is off by {value}; large errors count for more."),
    "mae": ("MAE", "On average a prediction is off by {value}."),
}


def metric_name(metric: str) -> str:
    return _WORDS[metric][0]


def figure(metric: str, value: float) -> str:
    if not math.isfinite(value):
        return "\N{EN DASH}"
    if METRICS[metric].sign < 0 or value <= -10:
        return shown(float(value))
    # Only a perfect score may look perfect.
    digits, value = (
        (4, math.floor(value * 1e4) / 1e4) if 0.9995 <= value < 1 - 1e-12 else (3, value)
    )
    return f"{value:.{digits - 2}%}" if metric in _SHARES else f"{value:z.{digits}f}"


@dataclass(frozen=True)
class Score:
    metric: str
    value: float
    spread: float  # the standard error
    baseline: float  # of a model that ignores the columns

    @classmethod
    def recorded(cls, record: Record) -> "Score":
        return cls(record.metric, record.score, record.spread, record.baseline)

    @classmethod
    def measured(cls, evaluation: Evaluation, record: Record | None) -> "Score":
        """Score new rows by what the model was tuned for, if they hold only classes it knows."""
        name = "r2" if evaluation.classes is None else "accuracy"
        ranking = evaluation.ranking
        if record and (ranking is None or evaluation.truth.max() < ranking.shape[1]):
            name = record.metric
        metric, rows = METRICS[name], np.flatnonzero(evaluation.weights > 0)
        target = Target(evaluation.truth, evaluation.classes, evaluation.weights)

        def predicted(rows: np.ndarray) -> Predicted:
            shares = None if ranking is None or metric.needs == "labels" else ranking[rows]
            return Predicted(rows, evaluation.predictions[rows], shares)

        # The error of many rows follows from that of some, as one over the root of their number.
        some, spread = np.random.default_rng(0).permutation(rows)[:_MOST_RESAMPLED], math.nan
        if len(some) >= _PARTS:
            parts = [predicted(part) for part in np.array_split(some, _PARTS)]
            spread = assessment.standard_error(parts, metric, target)
        baseline = assessment.ignoring_columns(rows, target).score(metric, target)
        value = predicted(rows).score(metric, target)
        spread *= math.sqrt(len(some) / len(rows))
        return cls(name, value, spread, baseline)

    def meaning(self, evaluation: Evaluation) -> str:
        if not math.isfinite(self.value):
            return "These rows are too few, or too alike, to be scored in this way."
        classes = evaluation.classes
        return _WORDS[self.metric][1].format(
            value=figure(self.metric, self.value),
            share=f"{max(self.value, 0):.1%}",
            target=evaluation.target,
            positive=None if classes is None else classes[:2][-1],
        )

    def verdict(self) -> str:
        lead = METRICS[self.metric].sign * (self.value - self.baseline)
        if not math.isfinite(lead):
            return ""
        baseline = f"Ignoring the columns would score {figure(self.metric, self.baseline)}"
        if lead <= 0:
            return f"{baseline}, so the model adds nothing."
        if not lead > 2 * self.spread:
            return f"{baseline}, and a lead this small may be chance."
        return f"{baseline}, so the model is clearly better than that."

    def bar(self, value: float) -> float:
        """Return the length, from 0 to 100, of the bar that stands for a value."""
        longest = 1 if METRICS[self.metric].sign > 0 else max(self.value, self.baseline) or 1
        return round(100 * float(np.clip(np.nan_to_num(value / longest), 0, 1)), 1)
