"""What held-out rows say of a chosen model: its score, a baseline, and how it misfits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from widemargin.models.record import Diagnosis
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.tuning import splitting
from widemargin.tuning.folds import Target
from widemargin.tuning.metrics import Metric

# As shares of the baseline's error: the gap between held-out and training error that is
# overfitting, and the training error that is underfitting.
_WIDE_GAP, _HIGH_ERROR = 0.15, 0.5
_N_PIECES = 30


@dataclass(frozen=True)
class Predicted:
    """Class numbers, with calibrated probabilities, or values, for some of the rows."""

    rows: Indices
    predictions: Array
    probabilities: Floats | None

    @classmethod
    def from_probabilities(cls, rows: Indices, probabilities: Floats) -> "Predicted":
        return cls(rows, probabilities.argmax(axis=1), probabilities)

    @classmethod
    def joined(cls, parts: Sequence["Predicted"]) -> "Predicted":
        rows = np.concatenate([part.rows for part in parts])
        order = rows.argsort()
        shares = [part.probabilities for part in parts if part.probabilities is not None]
        predictions = np.concatenate([part.predictions for part in parts])[order]
        return cls(rows[order], predictions, np.concatenate(shares)[order] if shares else None)

    def take(self, places: Indices) -> "Predicted":
        shares = None if self.probabilities is None else self.probabilities[places]
        return Predicted(self.rows[places], self.predictions[places], shares)

    def score(self, metric: Metric, target: Target) -> float:
        shown = self.predictions
        if self.probabilities is not None and metric.needs != "labels":
            shown = self.probabilities
        return metric.measure(target.values[self.rows], shown, target.weights[self.rows])


def _jackknife(parts: Sequence[Predicted], metric: Metric, target: Target) -> float:
    """Return the jackknife's estimate, leaving out one part at a time.

    For a mean that is the parts' deviation over the root of their number. Unlike that, it also
    suits a score that a few rows cannot give, such as R2 or AUC.
    """
    others = [[*parts[:k], *parts[k + 1 :]] for k in range(len(parts))]
    scores = np.array([Predicted.joined(rest).score(metric, target) for rest in others])
    scores = scores[~np.isnan(scores)]
    return float(scores.std() * np.sqrt(len(scores) - 1)) if len(scores) > 1 else np.nan


def standard_error(parts: Sequence[Predicted], metric: Metric, target: Target) -> float:
    """Return the larger of the estimates from the folds and from more, smaller parts.

    Folds show how models vary, but are so few that they often agree by luck.
    """
    whole = Predicted.joined(parts)
    # Without their classes, the rows are dealt at random and not in proportion.
    unlabelled = replace(target.take(whole.rows), classes=None)
    pieces = splitting.deal(unlabelled, _N_PIECES, np.random.default_rng(0))
    fine = [whole.take(piece) for piece in pieces] if len(pieces) > 1 else parts
    return float(np.fmax(_jackknife(parts, metric, target), _jackknife(fine, metric, target)))


def ignoring_columns(rows: Indices, target: Target) -> Predicted:
    """Predict these rows' shares of the classes, or their mean, for each of them."""
    target = target.take(rows)
    if target.classes is None:
        mean = np.average(target.values, weights=target.weights)
        return Predicted(rows, np.full(len(rows), mean), None)
    shares = np.bincount(target.values, target.weights, len(target.classes)) / target.weights.sum()
    return Predicted.from_probabilities(rows, np.tile(shares, (len(rows), 1)))


def diagnose(
    metric: Metric, training: float, held_out: float, spread: float, baseline: float
) -> Diagnosis:
    perfect = 1.0 if metric.sign > 0 else 0.0
    training_error, error, worst = (
        metric.sign * (perfect - score) for score in (training, held_out, baseline)
    )
    if error - training_error > max(_WIDE_GAP * worst, np.nan_to_num(spread)):
        return "overfits"
    return "underfits" if training_error > _HIGH_ERROR * worst > 0 else "balanced"


def advise(diagnosis: Diagnosis, parameters: Sequence[str], was_tuned: bool) -> str:
    """Say which way to move the model's own parameters."""
    looser, tighter = (
        ("raise C", "lower C") if "C" in parameters else ("lower alpha", "raise alpha")
    )
    if "gamma" in parameters:
        looser += " or lower sigma (raise gamma)"
        tighter += " or raise sigma (lower gamma)"
    if diagnosis == "balanced":
        return (
            "It neither underfits nor overfits by much. "
            f"For a closer fit, {looser}; for a smoother one, {tighter}."
        )
    if diagnosis == "overfits":
        advice = f"It overfits, doing clearly better on those than on new rows: {tighter}."
        remedy = "more rows"
    else:
        advice = f"It underfits, missing much even on those: {looser}."
        remedy = "more telling columns"
    if was_tuned:
        advice += f" The search found no gain that way, so {remedy} should help more."
    return advice
