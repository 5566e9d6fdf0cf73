"""What the search tried, and where the chosen model stands among it."""

from typing import Any

import numpy as np

from widemargin.models.record import Attempt, Record
from widemargin.tuning.metrics import METRICS
from widemargin.views.report.charts import Chart, Scale, Series
from widemargin.views.report.score import metric_name


def _best_of_each(record: Record, *names: str) -> dict[tuple[Any, ...], Attempt]:
    """Return the chosen kind of model's best attempt at each value of some parameters."""
    best: dict[tuple[Any, ...], Attempt] = {}
    for attempt in ranked(record):
        if attempt.model == record.model and all(name in attempt.parameters for name in names):
            best.setdefault(tuple(attempt.parameters[name] for name in names), attempt)
    return best


def ranked(record: Record) -> list[Attempt]:
    """Return the attempts from the best down. Of equals, the chosen one comes first."""
    sign, chosen = METRICS[record.metric].sign, (record.model, record.parameters)
    return sorted(
        record.attempts,
        key=lambda x: (-round(sign * x.score, 12), (x.model, x.parameters) != chosen),
    )


def rivals(record: Record) -> list[tuple[Attempt, int]]:
    """Return each kind of model's best attempt, and its number of attempts."""
    by_kind: dict[str, list[Attempt]] = {}
    for attempt in ranked(record):
        by_kind.setdefault(attempt.model, []).append(attempt)
    return [(attempts[0], len(attempts)) for attempts in by_kind.values()]


def score_map(record: Record) -> dict[str, Any] | None:
    """Return the scores by C and gamma, each with a shade from 0 to 1, if both were searched."""
    best = _best_of_each(record, "C", "gamma")
    Cs, gammas = (sorted({point[axis] for point in best}) for axis in (0, 1))
    if min(len(Cs), len(gammas)) < 2:
        return None
    # Shaded by rank, since a few hopeless points would leave all the good ones alike.
    merits = {point: METRICS[record.metric].sign * attempt.score for point, attempt in best.items()}
    levels = sorted(set(merits.values()))
    cells = {
        point: (best[point].score, ((levels.index(merit) + 1) / len(levels)) ** 2)
        for point, merit in merits.items()
    }
    return {"Cs": Cs[::-1], "gammas": gammas, "cells": cells}


def score_curve(record: Record) -> Chart | None:
    """Return the scores along the one parameter that was searched."""
    for name in "gamma", "C", "alpha":
        if len(best := _best_of_each(record, name)) > 1:
            break
    else:
        return None
    values, scores = np.array(sorted((value, x.score) for (value,), x in best.items())).T
    chosen = record.parameters[name]
    series = [
        Series("line", values, scores),
        Series("dots", values, scores),
        Series("choice", [chosen], [best[chosen,].score]),
    ]
    way = {"gamma": "narrower kernel", "C": "weaker penalty", "alpha": "stronger penalty"}[name]
    across = Scale.in_decades(f"{name} (a {way} →)", values)
    up = Scale.around(f"cross-validated {metric_name(record.metric)}", scores)
    return Chart(f"Score by {name}", "The ring marks the choice.", across, up, series)
