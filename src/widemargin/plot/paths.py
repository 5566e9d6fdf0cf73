"""Plots along the strength of a penalty: the coefficients, and their cross-validated score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from widemargin.plot.frame import BESIDE, DASHES, add_legend, label, literal, prepared
from widemargin.plot.plane import feature_name
from widemargin.tuning.linear_folds import Curve
from widemargin.views.palette import BLUE, GREY, INK, colour

_MOST_NAMED = 12


def _curve_of(search: Any) -> Curve:
    if not hasattr(search, "cv_curve_"):
        raise ValueError(
            f"This {type(search).__name__} has no cv_curve_. Pass a fitted LassoCV, ElasticNetCV, "
            "RidgeCV, LogisticRegressionCV or LinearSVCCV."
        )
    return search.cv_curve_


def _frame(ax: Axes, curve: Curve, title: str, up: str) -> None:
    """Mark both rules' choices, and put the strongest penalty on the left."""
    name, strengths = curve.parameter, curve.strengths
    rules = (curve.best, "best", ":"), (curve.within_one_se, "within one SE", "--")
    for place, rule, dashes in rules:
        text = f"{rule}: {name} = {strengths[place]:.3g}"
        ax.axvline(strengths[place], color=INK, linestyle=dashes, linewidth=1, label=text)
    ax.set_xscale("log")
    ax.xaxis.set_inverted(name == "alpha")
    label(ax, title, f"{name} (a weaker penalty →)", up)


def cv_curve(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the score at each strength that a fitted `LassoCV`, or one of its kind, tried.

    The band is one standard error. The marks are the choices of `rule="min"` and `rule="1se"`.
    """
    curve = _curve_of(search)
    mean, error = curve.mean, curve.standard_error
    ax = prepared(ax)
    ax.plot(curve.strengths, mean, ".-", color=BLUE, markersize=4, label="mean over the folds")
    ax.fill_between(curve.strengths, mean - error, mean + error, color=BLUE, alpha=0.15, lw=0)
    tolerated = mean[curve.best] + error[curve.best] * (-1 if curve.more_is_better else 1)
    ax.axhline(tolerated, color=GREY, linewidth=0.7)
    _frame(ax, curve, "Cross-validation curve", curve.measure.replace("_", " "))
    add_legend(ax, loc="lower right" if curve.more_is_better else "upper right")
    return ax


def coefficient_path(
    search: Any,
    X: Any,
    y: Any,
    *,
    names: Sequence[str] | None = None,
    output: int = 0,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the coefficients at each strength that a fitted `LassoCV`, or one of its kind, tried.

    `X`, `y` and `sample_weight` are what it was fitted on. With three classes or more, or several
    targets, `output` is the position of the one to draw. The 12 largest coefficients are named,
    by `names` or a frame's columns.
    """
    curve = _curve_of(search)
    coefs = search.coef_path(X, y, sample_weight)
    if not 0 <= output < coefs.shape[1]:
        raise ValueError(f"output must be from 0 to {coefs.shape[1] - 1}. Got {output} instead.")
    paths = coefs[:, output].T
    if names is not None and len(names) != len(paths):
        raise ValueError(f"X has {len(paths)} features, but there are {len(names)} names.")
    used = np.flatnonzero(paths.any(axis=1))
    used = used[np.argsort(-np.abs(paths[used]).max(axis=1), kind="stable")]

    ax = prepared(ax, (8, 4.4))
    others = [np.column_stack([curve.strengths, path]) for path in paths[used[_MOST_NAMED:]]]
    ax.add_collection(LineCollection(others, colors=GREY, linewidths=0.5, alpha=0.4))
    ax.axhline(0, color=GREY, linewidth=0.7)
    for number, feature in enumerate(used[:_MOST_NAMED].tolist()):
        dashes = DASHES[number % len(DASHES)]
        # The space keeps a name that starts with an underscore in the legend.
        text = f" {literal(feature_name(X, feature) if names is None else names[feature])}"
        ax.plot(curve.strengths, paths[feature], dashes, color=colour(number), label=text)
    title = "Coefficient paths"
    if hasattr(search, "classes_"):
        title += f" for class {literal(search.classes_[output if coefs.shape[1] > 1 else -1])}"
    elif coefs.shape[1] > 1:
        title += f" for target {output}"
    _frame(ax, curve, title, "coefficient")
    add_legend(ax, **BESIDE)
    return ax
