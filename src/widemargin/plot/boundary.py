"""The decision boundary, with its margins, support vectors and violators."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from sklearn.utils import _safe_indexing  # public, in spite of its name

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.plot.frame import BESIDE, add_legend, label, literal, prepared
from widemargin.plot.plane import Plane, plane_through
from widemargin.views.boundary import SURE, Lens, Reading
from widemargin.views.palette import INK, colour

_MARKERS = "o^sDvP<X>"
# A longer legend would dwarf the plot, and take most of its time.
_MOST_NAMED = 30
_GRID_SIDES = 30, 150
# Wide rows and many classes get a coarser grid, which is read this many numbers at a time.
_GRID_NUMBERS, _CHUNK_NUMBERS = 30_000_000, 3_000_000

Limits = tuple[float, float]


def _around(values: Floats) -> Limits:
    low, high = np.nanmin(values), np.nanmax(values)
    room = 0.08 * (high - low) or 1.0
    return low - room, high + room


def _read_grid(lens: Lens, plane: Plane, xs: Floats, ys: Floats, row_size: int) -> Reading:
    places = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    chunks = np.array_split(places, math.ceil(len(places) * row_size / _CHUNK_NUMBERS))
    parts = [vars(lens.read(plane.rows_at(chunk))).values() for chunk in chunks]
    return Reading(*map(np.concatenate, zip(*parts, strict=True)))


def _draw_regions(ax: Axes, lens: Lens, xs: Floats, ys: Floats, grid: Reading) -> None:
    def draw(heights: Floats, shade: str, **line: Any) -> None:
        heights = heights.reshape(len(ys), len(xs))
        if heights.max() > 0:
            ax.contourf(xs, ys, heights, [0, np.inf], colors=[shade], alpha=0.11)
            if heights.min() < 0:
                ax.contour(xs, ys, heights, [0], **line)

    for number in range(len(lens.classes)):
        shade = colour(number)
        draw(grid.region(number), shade, colors=INK, linewidths=1.3)
        if lens.edge:
            beyond = grid.clearance[:, number] - 1
            draw(beyond, shade, colors=shade, linewidths=1, linestyles="--")


def _draw_rows(
    ax: Axes, lens: Lens, points: Floats, labels: Indices, reading: Reading, is_support: Array
) -> None:
    size = float(np.clip(9000 / len(points), 5, 30))
    thin = min(1.0, size / 18)

    def mark(is_marked: Array, name: str, zorder: float = 3, **style: Any) -> None:
        ax.scatter(*points[is_marked].T, label=name, zorder=zorder, **style)

    for number, name in enumerate(lens.classes):
        shape = _MARKERS[number % len(_MARKERS)]
        style: dict[str, Any] = {
            "s": size,
            "marker": shape,
            "edgecolors": "white",
            "linewidths": size / 60,
        }
        text = f"class {literal(name)}" if number < _MOST_NAMED else "_unnamed"
        mark(labels == number, text, color=colour(number), **style)
    ax.plot([], [], color=INK, linewidth=1.3, label="boundary")
    if lens.edge:
        name = "margin" if lens.edge == "margin" else f"probability {SURE}"
        ax.plot([], [], "--", color=INK, linewidth=1, label=name)
    # The cross lies under its row, whose colour stays in sight.
    cross: dict[str, Any] = {
        "s": 2 * size,
        "marker": "x",
        "color": INK,
        "linewidths": thin,
        "zorder": 2.5,
    }
    if lens.edge == "margin":
        ring: dict[str, Any] = {
            "s": 4.2 * size,
            "facecolors": "none",
            "edgecolors": INK,
            "linewidths": 0.6 * thin,
        }
        mark(is_support, "support vector", **ring)
        mark(reading.violators(labels), "margin violator", **cross)
    else:
        mark(reading.labels != labels, "misclassified", **cross)


def decision_boundary(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    features: Sequence[int | str] | None = None,
    limits: tuple[Limits, Limits] | None = None,
    max_rows: int = 1000,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw a fitted classifier's regions, margins, support vectors and violators.

    Parameters
    ----------
    estimator : classifier
        It may be inside a pipeline or a search. One that has probabilities and no margin gets a
        dashed line where a class's probability is 0.9.
    X, y : array-like
        The rows that it was fitted on.
    features : two names or positions, default=None
        Slice along these columns, with the others at their medians or commonest values. Without
        them, more than two columns are projected on their first two principal components. Either
        way, a row is marked by what the model makes of all its columns.
    limits : ((left, right), (bottom, top)), default=None
        The part of the plane to draw; None is the rows' own range.
    max_rows : int, default=1000
        More rows than this would hide the boundary, so only a random sample of them is drawn.
    """
    lens, plane = Lens(estimator), plane_through(X, features)
    labels, row_size = lens.numbers(y), plane.row_size + len(lens.classes) ** 2 // 2
    if len(labels) != len(plane.points):
        raise ValueError(f"X has {len(plane.points)} rows, but y has {len(labels)}.")
    if max_rows < 1:
        raise ValueError(f"max_rows must be 1 or more. Got {max_rows} instead.")
    rows = np.flatnonzero(np.random.default_rng(0).permutation(len(labels)) < max_rows)
    reading = lens.read(_safe_indexing(X.tocsr() if sp.issparse(X) else X, rows))
    across, up = limits or map(_around, plane.points.T)
    side = int(np.clip(math.sqrt(_GRID_NUMBERS / row_size), *_GRID_SIDES))
    xs, ys = np.linspace(*across, side), np.linspace(*up, side)
    grid = _read_grid(lens, plane, xs, ys, row_size)

    ax = prepared(ax, (7, 4.8))
    _draw_regions(ax, lens, xs, ys, grid)
    is_support = lens.support(reading, labels, rows)
    _draw_rows(ax, lens, plane.points[rows], labels[rows], reading, is_support)
    ax.set(xlim=across, ylim=up)
    sample = "" if len(rows) == len(labels) else f", with {max_rows:,} of {len(labels):,} rows"
    title = f"Decision boundary of {type(lens.classifier).__name__}{sample}\n{plane.caption}"
    label(ax, title.strip(), *map(literal, plane.axis_names))
    if legend:
        n_named = min(len(lens.classes), _MOST_NAMED)
        share = f"{n_named} of {len(lens.classes)} classes" if n_named < len(lens.classes) else None
        add_legend(ax, **BESIDE, ncols=1 + n_named // 16, title=share)
    return ax
