"""Where a model goes wrong: confusions, ROC and calibration, or residuals."""

from typing import Any

import numpy as np

from widemargin.native.arrays import Array, Floats
from widemargin.tuning import metrics
from widemargin.tuning.evaluation import Evaluation
from widemargin.views.palette import COLOURS
from widemargin.views.report.charts import Chart, Scale, Series
from widemargin.views.report.score import figure

_MOST_IN_MATRIX, _MOST_CLASSES, _MOST_CONFUSIONS = 15, 60, 12
_MOST_DOTS, _CURVE_STEPS, _BINS = 1500, 400, 10
_DIAGONAL = Series("guide", [0, 1], [0, 1])


def confusions(measures: dict[str, Any]) -> dict[str, Any]:
    """Return the figures by class, and the matrix or, with many classes, its worst cells."""
    table, names = np.array(measures["confusion_matrix"]), list(measures["recall"])
    totals = table.sum(axis=1)
    listed = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    by_class = [
        (names[k], measures["precision"][names[k]], measures["recall"][names[k]], totals[k])
        for k in listed
    ]
    result = {"by_class": by_class, "n_unlisted": len(names) - len(listed)}
    if len(names) <= _MOST_IN_MATRIX:
        shares = table / np.where(totals > 0, totals, 1)[:, None]
        return result | {"names": names, "counts": table.tolist(), "shares": shares.tolist()}
    np.fill_diagonal(table, 0)
    truths, guesses = table.nonzero()
    worst = np.argsort(-table[truths, guesses], kind="stable")[:_MOST_CONFUSIONS]
    pairs = zip(truths[worst], guesses[worst], strict=True)
    return result | {"worst": [(names[i], names[j], table[i, j]) for i, j in pairs]}


def _roc_series(name: str, colour: int, rows: tuple[Array, Floats, Floats]) -> Series:
    alarms, found = metrics.roc_curve(*rows)
    # Keep the corners at even steps along the curve, so that no part of it is drawn coarsely.
    kept = np.unique((alarms + found).searchsorted(np.linspace(0, 2, _CURVE_STEPS)))
    kept = np.union1d(kept.clip(0, len(found) - 1), (kept - 1).clip(0))
    text = f"{name} (AUC {figure('auc', float(np.trapezoid(found, alarms)))})"
    return Series("line", alarms[kept], found[kept], colour, text)


def _roc(evaluation: Evaluation, classes: Array, ranking: Floats) -> Chart | None:
    # A class that the model never met has no score.
    is_ranked = (evaluation.truth < max(2, ranking.shape[1])) & (evaluation.weights > 0)
    truth, weights = evaluation.truth[is_ranked], evaluation.weights[is_ranked]
    totals = np.bincount(truth, weights)
    if np.count_nonzero(totals) < 2:
        return None
    commonest = np.argsort(-totals, kind="stable")[: min(len(COLOURS), np.count_nonzero(totals))]
    columns = {1: -1} if ranking.shape[1] <= 2 else {k: k for k in np.sort(commonest)}
    curves = [
        _roc_series(
            f"“{classes[label]}”", colour, (truth == label, ranking[is_ranked, column], weights)
        )
        for colour, (label, column) in enumerate(columns.items())
    ]
    caption = "Each point is a threshold. The top left corner is perfect, and the diagonal a guess."
    if np.count_nonzero(totals) > len(COLOURS):
        caption += f" These are the {len(COLOURS)} commonest classes."
    across, up = (
        Scale.of_shares("other rows wrongly flagged"),
        Scale.of_shares("rows of the class found"),
    )
    return Chart("ROC curve", caption, across, up, [_DIAGONAL, *curves])


def _calibration(evaluation: Evaluation, classes: Array, ranking: Floats) -> Chart | None:
    if ranking.shape[1] < 2 or ranking.min() < 0 or not np.allclose(ranking.sum(axis=1), 1):
        return None  # they are scores, and not probabilities
    is_binary, weights = ranking.shape[1] == 2, evaluation.weights
    stated = ranking[:, 1] if is_binary else ranking.max(axis=1)
    happened = evaluation.truth == (1 if is_binary else ranking.argmax(axis=1))
    # Tenths of the scale, each joined to the next until it has rows enough to show a rate.
    tenths = np.minimum((stated * _BINS).astype(np.int64), _BINS - 1)
    counts, groups, waiting = np.bincount(tenths, weights > 0, _BINS), np.zeros(_BINS, int), 0
    enough = np.clip(counts.sum() / 40, 4, 20)
    for tenth in range(1, _BINS):
        waiting += counts[tenth - 1]
        is_full = min(waiting, counts[tenth:].sum()) >= enough
        groups[tenth], waiting = groups[tenth - 1] + is_full, waiting * (not is_full)
    totals, xs, ys = (np.bincount(groups[tenths], weights * x) for x in (1, stated, happened))
    name = f"“{classes[1]}”" if is_binary else "the predicted class"
    points = xs / totals, ys / totals
    series = [_DIAGONAL, Series("line", *points, 0, name), Series("dots", *points)]
    caption = "Near the diagonal, a probability means what it says: 80% comes true 8 times in 10."
    across, up = Scale.of_shares("probability given"), Scale.of_shares("how often it was so")
    return Chart("Calibration", caption, across, up, series)


def _residuals(evaluation: Evaluation) -> list[Chart]:
    used = np.flatnonzero(evaluation.weights > 0)
    rows = np.random.default_rng(0).permutation(used)[:_MOST_DOTS]
    truth, predicted = evaluation.truth[rows], evaluation.predictions[rows]
    sampled = f" {len(rows):,} of the rows are drawn, at random." * (len(rows) < len(used))
    across, up = (Scale.around(title, [truth, predicted]) for title in ("predicted", "actual"))
    ends, errors = across.ticks[[0, -1]], truth - predicted
    return [
        Chart(
            "Actual against predicted",
            f"A perfect model would put every row on the diagonal.{sampled}",
            across,
            up,
            [Series("cloud", predicted, truth), Series("guide", ends, ends)],
        ),
        Chart(
            "Residuals",
            "An even band is healthy. A bend is a pattern that the model missed, and a funnel "
            "means that its errors grow with the value.",
            across,
            Scale.around("actual minus predicted", [*errors, 0]),
            [Series("cloud", predicted, errors), Series("guide", ends, [0, 0])],
        ),
    ]


def error_charts(evaluation: Evaluation) -> list[Chart]:
    if evaluation.classes is None:
        return _residuals(evaluation)
    if evaluation.ranking is None:
        return []
    charts = (of(evaluation, evaluation.classes, evaluation.ranking) for of in (_roc, _calibration))
    return [chart for chart in charts if chart]
