"""The look that all the plots share."""

from typing import Any

from matplotlib.axes import Axes

from widemargin.views.palette import GREY

# Lines differ by more than their colour.
DASHES = ("-", "--", "-.", ":")
# A legend's place, where it would otherwise hide something.
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def prepared(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    if ax is None:
        from matplotlib import pyplot  # only a new figure needs a backend

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY, labelsize="small")
    return ax


def label(ax: Axes, title: str, x: str, y: str) -> None:
    ax.set_title(title, loc="left", fontsize="medium")
    ax.set(xlabel=x, ylabel=y)


def add_legend(ax: Axes, **placing: Any) -> None:
    ax.legend(fontsize="small", framealpha=0.85, edgecolor="none", **placing)


def literal(text: object) -> str:
    """Keep a name from the data from being read as mathematics."""
    return str(text).replace("$", r"\$")
