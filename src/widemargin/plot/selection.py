"""Plots for choosing a model: the map of a search, and validation and learning curves."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn import model_selection
from sklearn.base import is_classifier

from widemargin.native.arrays import Floats
from widemargin.plot.frame import add_legend, label, literal, prepared
from widemargin.tuning.splitting import stratified_order
from widemargin.views.palette import BLUE, GREY, INK, ORANGE


def score_name(estimator: Any, scoring: Any) -> str:
    if scoring is None:
        return "accuracy" if is_classifier(estimator) else "R²"
    return scoring.replace("_", " ") if isinstance(scoring, str) else "score"


def _searched(results: dict[str, Any], parameter: str) -> Floats:
    """Return the values tried of a parameter, which may belong to a step of a pipeline."""
    for key, values in results.items():
        if key == f"param_{parameter}" or key.endswith(f"__{parameter}"):
            tried = np.array([value if isinstance(value, Real) else np.nan for value in values])
            return np.where(tried > 0, tried, np.nan)
    raise ValueError(
        f"A score map needs a fitted search over C and gamma, such as SVCCV's, but this one has "
        f"no results for {parameter}. For one parameter, use validation_curve or cv_curve."
    )


def _cell_edges(centres: Floats) -> Floats:
    logs = np.log(centres)
    if len(logs) == 1:
        return centres * [0.5, 2]
    outer = np.concatenate([[2 * logs[0] - logs[1]], logs, [2 * logs[-1] - logs[-2]]])
    return np.exp((outer[1:] + outer[:-1]) / 2)


def score_map(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated score at each C and gamma that a search tried, and its choice.

    `search` is a fitted `SVCCV`, `SVRCV` or `GridSearchCV`. If it varied other parameters too,
    each cell shows the best of its scores.
    """
    results = getattr(search, "cv_results_", {})
    C, gamma = _searched(results, "C"), _searched(results, "gamma")
    scores, is_placed = np.asarray(results["mean_test_score"]), np.isfinite(C * gamma)
    if not is_placed.any():
        raise ValueError("A score map needs positive numbers for gamma, and not 'scale'.")
    Cs, rows = np.unique(C[is_placed], return_inverse=True)
    gammas, columns = np.unique(gamma[is_placed], return_inverse=True)
    cells = np.full((len(Cs), len(gammas)), np.nan)
    np.fmax.at(cells, (rows, columns), scores[is_placed])

    ax = prepared(ax)
    # The colours are spent on the good scores, since the choice is among those.
    floor = np.nanquantile(cells, 0.25)
    floor = floor if floor < np.nanmax(cells) else np.nanmin(cells)
    mesh = ax.pcolormesh(_cell_edges(gammas), _cell_edges(Cs), cells, cmap="viridis", vmin=floor)
    name = f"cross-validated {score_name(search, search.scoring)}"
    ax.figure.colorbar(mesh, ax=ax, label=name, extend="min")
    best = search.best_index_
    choice = f"chosen: C = {C[best]:.3g}, gamma = {gamma[best]:.3g}, score {scores[best]:.3g}"
    ax.plot(gamma[best], C[best], "*", markersize=16, color="white", mec=INK, label=choice)
    ax.set(xscale="log", yscale="log")
    title = "Score by C and gamma" + " (blank: not tried)" * bool(np.isnan(cells).any())
    label(ax, title, "gamma (a narrower kernel →)", "C (a harder margin →)")
    add_legend(ax, loc="lower left")
    return ax


def _draw_scores(ax: Axes, places: Any, training: Floats, held_out: Floats) -> None:
    """Draw the mean over the folds, in a band of one standard deviation."""
    for scores, name, shade, style in (
        (training, "training", BLUE, "s--"),
        (held_out, "held out", ORANGE, "o-"),
    ):
        mean, spread = scores.mean(axis=1), scores.std(axis=1)
        ax.plot(places, mean, style, color=shade, markersize=4, label=name)
        ax.fill_between(places, mean - spread, mean + spread, color=shade, alpha=0.15, linewidth=0)


def _name_the_sides(ax: Axes, best: int, training: Floats, held_out: Floats) -> None:
    """Name the fault at each end that scores worse than the best, by how it fits its own rows."""
    for end, place, side in (0, 0.02, "left"), (-1, 0.98, "right"):
        if held_out[end] < held_out[best]:
            is_stiffer = training[end] < training[best]
            fault = "underfits:\nhigh bias" if is_stiffer else "overfits:\nhigh variance"
            ax.text(place, 0.98, fault, transform=ax.transAxes, ha=side, va="top", color=GREY)


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    parameter: str,
    values: Sequence[Any],
    *,
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the training and held-out scores of `estimator` at each of a parameter's `values`.

    Where both are low the model has too much bias, and where they part, too much variance.
    """
    is_numeric = all(isinstance(value, Real) for value in values)
    values = sorted(values) if is_numeric else list(values)
    shared = {"cv": cv, "scoring": scoring, "groups": groups, "error_score": "raise"}
    training, held_out = model_selection.validation_curve(
        estimator, X, y, param_name=parameter, param_range=values, **shared
    )
    ax = prepared(ax)
    places: Any = values if is_numeric else [literal(value) for value in values]
    _draw_scores(ax, places, training, held_out)
    best = int(np.nanargmax(held_out.mean(axis=1)))
    shown = f"{values[best]:.3g}" if is_numeric else places[best]
    ax.axvline(places[best], color=INK, linestyle=":", linewidth=1, label=f"best: {shown}")
    if is_numeric:
        ax.set_xscale("log" if 0 < 20 * values[0] < values[-1] else "linear")
        bottom, top = ax.get_ylim()
        ax.set_ylim(top=top + 0.15 * (top - bottom))
        _name_the_sides(ax, best, training.mean(axis=1), held_out.mean(axis=1))
    label(ax, "Validation curve", parameter, score_name(estimator, scoring))
    add_legend(ax, loc="lower center")
    return ax


def _in_even_order(estimator: Any, X: Any, y: Any, cv: Any, groups: Any) -> list[Any]:
    """Return the splits, shuffled so that even the first few training rows have every class."""
    rng, strata = np.random.default_rng(0), np.zeros(len(y), np.int64)
    if is_classifier(estimator) and np.ndim(y) == 1:
        strata = np.unique(y, return_inverse=True)[1]
    splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
    return [
        (train[stratified_order(strata[train], rng)], test)
        for train, test in splitter.split(X, y, groups)
    ]


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sizes: Sequence[float] = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0),
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the training and held-out scores of `estimator` as it is given more rows.

    `sizes` are shares or numbers of the training rows. More rows narrow the gap between the
    curves, which is variance; only a more flexible model lifts them both, by cutting its bias.
    """
    splits = _in_even_order(estimator, X, y, cv, groups)
    counts, training, held_out = model_selection.learning_curve(
        estimator, X, y, train_sizes=sizes, cv=splits, scoring=scoring, error_score="raise"
    )
    ax = prepared(ax)
    _draw_scores(ax, counts, training, held_out)
    name = score_name(estimator, scoring)
    fitted, honest = training[-1].mean(), held_out[-1].mean()
    gaps = {"variance": (honest, fitted, ORANGE)}
    if name != "score":
        gaps["bias and noise"] = fitted, 0.0 if name.startswith("neg ") else 1.0, BLUE
    for cause, (low, high, shade) in gaps.items():
        text = f"{cause}: {max(high - low, 0):.2g}"
        ax.vlines(1.04 * counts[-1], low, max(low, high), color=shade, linewidth=5, label=text)
    label(ax, "Learning curve", "training rows", name)
    add_legend(ax, loc="lower right")
    return ax
