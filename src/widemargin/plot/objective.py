"""Plots of what is minimised: the losses, the penalties, and the solvers' way down."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import clone

from widemargin.plot.frame import BESIDE, DASHES, add_legend, label, literal, prepared
from widemargin.plot.plane import feature_name
from widemargin.training.linear_settings import LinearSettings
from widemargin.views.ball import Bowl, ball_through, penalty_name
from widemargin.views.palette import BLUE, GREY, INK, ORANGE, colour

_LOSSES = ("hinge", "logistic", "squared_hinge")
_ROUNDING = 1e-15


def losses(names: Sequence[Any] = ("hinge", "logistic"), *, ax: Axes | None = None) -> Axes:
    """Draw what a row costs at each margin, by "hinge", "logistic" or "squared_hinge" loss."""
    names = [names] if isinstance(names, str) else names
    if unknown := [name for name in names if name not in _LOSSES]:
        raise ValueError(f"There is no loss {unknown[0]!r} to draw. Choose from {_LOSSES}.")
    ax, margins, one = prepared(ax), np.linspace(-2.5, 3.5, 121), np.ones(1)
    ax.axvspan(margins[0], 0, color=GREY, alpha=0.09, linewidth=0)
    ax.plot([margins[0], 0, 0, margins[-1]], [1, 1, 0, 0], color=GREY, label="error (0 or 1)")
    for number, name in enumerate(names):
        loss = LinearSettings(name).loss_function()
        costs = [loss.terms(np.array([[margin]]), one, one).loss for margin in margins]
        dashes, text = DASHES[number % len(DASHES)], name.replace("_", " ")
        ax.plot(margins, costs, dashes, color=colour(number), linewidth=2, label=text)
    ax.set(xlim=margins[[0, -1]], ylim=(-0.1, 3.6))
    side = "margin: label (±1) times score; below 0 is the wrong side"
    label(ax, "The cost of one row", side, "loss")
    add_legend(ax, loc="upper right")
    return ax


def penalty_ball(
    X: Any, y: Any, alpha: float, l1_ratio: float = 1.0, *, ax: Axes | None = None
) -> Axes:
    """Draw where `ElasticNet(alpha, l1_ratio)`'s ball touches the contours of the squared error.

    `X` has two columns. An `l1_ratio` of 1 is the lasso's diamond, and 0 is ridge's circle.
    """
    bowl = Bowl.of(X, y)
    solution = bowl.solution(alpha, l1_ratio)
    ball = ball_through(solution, l1_ratio)
    size = np.abs(np.cov(bowl.X.T) @ bowl.centre).max() + np.var(bowl.X, axis=0).max()
    path = bowl.path(size * np.geomspace(1e3, 1e-4, 200), l1_ratio)

    ax = prepared(ax, (7, 4.6))
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.axvline(0, color=GREY, linewidth=0.6)
    for contour in bowl.contours():
        ax.plot(*contour.T, color=ORANGE, linewidth=0.7, alpha=0.5)
    ax.plot(*bowl.contour_through(solution).T, color=ORANGE, linewidth=1.8, label="equal loss")
    ax.fill(*ball.T, facecolor=f"{BLUE}30", edgecolor=BLUE, linewidth=1.8, label="equal penalty")
    ax.plot(*path.T, ":", color=INK, linewidth=1.2, label="path as alpha falls")
    ax.plot(*bowl.centre, "P", color=ORANGE, mec="white", markersize=9, label="least squares")
    found = f"solution ({solution[0]:.3g}, {solution[1]:.3g})"
    ax.plot(*solution, "o", color=INK, mec="white", markersize=8, label=found)
    reach = 1.35 * np.abs(bowl.centre).max() or 1.0
    across, up = bowl.centre[:, None] / 3 + [-reach, reach]
    ax.set(xlim=across, ylim=up, aspect="equal")
    sides = (f"coefficient of {literal(feature_name(X, position))}" for position in (0, 1))
    label(ax, f"{penalty_name(l1_ratio)} at alpha = {alpha:.3g}", *sides)
    add_legend(ax, **BESIDE)
    return ax


def convergence(
    estimator: Any,
    X: Any,
    y: Any,
    solvers: Sequence[str] | Mapping[str, Any],
    *,
    ax: Axes | None = None,
) -> Axes:
    """Fit a linear `estimator` with each of the named `solvers`, and draw how its objective falls.

    A mapping from a legend's name to parameters compares other settings, such as learning rates.
    """
    if "solver" not in estimator.get_params():
        raise ValueError(
            f"{type(estimator).__name__} has no choice of solver. Pass a linear model, such as "
            "LogisticRegression or Lasso."
        )
    if not isinstance(solvers, Mapping):
        solvers = {name: {"solver": name} for name in np.atleast_1d(np.array(solvers)).tolist()}
    histories = {
        name: clone(estimator).set_params(**settings).fit(X, y).history_
        for name, settings in solvers.items()
    }
    least = min(history.min() for history in histories.values())
    ax = prepared(ax, (7.4, 4.4))
    for number, ((name, history), dashes) in enumerate(zip(histories.items(), cycle(DASHES))):
        excess = np.maximum((history - least) / (abs(least) or 1), _ROUNDING)
        steps = len(history) - 1
        text = f"{literal(name)}: {steps:,} iteration{'s' * (steps != 1)}"
        ax.plot(excess, dashes, color=colour(number), marker="o", markevery=[-1], label=text)
    # Solvers differ by powers of ten in their iterations, and the first is number 0.
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set(yscale="log", xlim=(0, None))
    title = f"Solvers on one {type(estimator).__name__} problem"
    label(ax, title, "iteration", "objective above the least found (relative)")
    add_legend(ax, **BESIDE)
    return ax
