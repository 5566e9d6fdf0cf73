"""How a model was chosen, and how well it does: what is saved of an automatic search."""

from dataclasses import dataclass
from textwrap import fill
from typing import Any, Literal

Diagnosis = Literal["underfits", "overfits", "balanced"]

TITLES = {
    "logistic": "logistic regression",
    "linear-svm": "linear SVM",
    "svm": "kernel SVM",
    "landmarks": "linear model on landmarks",
    "ridge": "ridge",
    "lasso": "lasso",
    "elastic-net": "elastic net",
}


@dataclass(frozen=True)
class Attempt:
    """A point of the search, with its mean score over the folds and their standard deviation."""

    model: str
    parameters: dict[str, Any]
    score: float
    deviation: float


@dataclass(frozen=True)
class Record:
    """All scores are in the units of `metric`, so that for an error less is better."""

    model: str
    parameters: dict[str, Any]
    reason: str
    metric: str
    score: float  # on rows that had no part in choosing the model that predicted them
    spread: float  # the standard error of `score`
    method: str  # how `score` was measured
    baseline: float  # of a model that ignores the columns
    training_score: float
    diagnosis: Diagnosis
    advice: str
    attempts: list[Attempt]
    n_rows: int
    seed: int
    was_cut: bool  # the time limit ended some step, so the same seed may give another model

    def summary(self) -> str:
        settings = ", ".join(f"{name}={shown(value)}" for name, value in self.parameters.items())
        lines = {
            "Model": f"{TITLES[self.model]} ({settings}), fitted to {self.n_rows:,} rows",
            "Why": self.reason,
            "Score": f"{self.metric} {shown(self.score)} +/- {shown(self.spread, 2)} (standard "
            f"error), {self.method}",
            "Baseline": f"{self.metric} {shown(self.baseline)}, by ignoring the columns",
            "Fit": f"{self.metric} {shown(self.training_score)} on its own training rows. "
            f"{self.advice}",
        }
        if self.was_cut:
            lines["Time"] = (
                "The time limit cut the search short, so the same seed may give another model, "
                "and more time a better one."
            )
        return "\n".join(
            fill(text, 100, initial_indent=f"{label + ':':10}", subsequent_indent=" " * 10)
            for label, text in lines.items()
        )


def shown(value: Any, digits: int = 4) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"
