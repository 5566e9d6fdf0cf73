"""What the page may ask for. A request that does not fit these types is refused."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from widemargin.native.arrays import Floats, Indices

# The board shows -REACH to REACH each way.
REACH = 1.1
MOST_POINTS, MOST_LANDMARKS, N_CLASSES = 2000, 40, 4
L1_RATIOS = {"l2": 0.0, "elasticnet": 0.5, "l1": 1.0}


class Slider(NamedTuple):
    """Its ends and step, which for a logarithmic one are powers of ten."""

    low: float
    high: float
    step: float
    is_log: bool = False

    def values(self, count: int) -> list[float]:
        """Return evenly spaced values from end to end, or all there are if that is fewer."""
        count = min(count, round((self.high - self.low) / self.step) + 1)
        places = np.linspace(self.low, self.high, count).tolist()
        return [float(f"{10**place:.3g}") if self.is_log else round(place) for place in places]


SLIDERS = {
    "C": Slider(-2, 4, 0.05, is_log=True),
    "sigma": Slider(-1.3, 0.5, 0.02, is_log=True),
    "degree": Slider(1, 8, 1),
    "level": Slider(-1, 1, 0.01),
    "alpha": Slider(-2.5, 1, 0.025, is_log=True),
    "correlation": Slider(-0.9, 0.9, 0.05),
    "noise": Slider(0, 1.5, 0.05),
}

Coordinate = Annotated[float, Meta(ge=-REACH, le=REACH)]
Label = Annotated[int, Meta(ge=0, lt=N_CLASSES)]
Penalty = Literal["l2", "elasticnet", "l1"]


class Point(Struct, array_like=True, forbid_unknown_fields=True):
    x: Coordinate
    y: Coordinate
    label: Label
    is_held_out: bool = False


class Classes(Struct, tag="classes", tag_field="mode", forbid_unknown_fields=True):
    """Points of some classes, and the model to fit to them."""

    points: Annotated[list[Point], Meta(max_length=MOST_POINTS)]
    model: Literal["svm", "logistic"] = "svm"
    features: Literal["linear", "products", "poly", "rbf", "landmarks"] = "rbf"
    penalty: Penalty = "l2"
    C: Annotated[float, Meta(ge=0.01, le=10_000)] = 1.0
    sigma: Annotated[float, Meta(ge=0.05, le=3.2)] = 0.3
    degree: Annotated[int, Meta(ge=1, le=8)] = 3
    landmarks: Annotated[list[tuple[Coordinate, Coordinate]], Meta(max_length=MOST_LANDMARKS)] = []
    # The landmarks' bumps are drawn along the line at this height, for this class.
    level: Coordinate = 0.0
    focus: Label = 0

    def rows(self, held_out: bool) -> tuple[Floats, Indices]:
        chosen = [(p.x, p.y, p.label) for p in self.points if p.is_held_out == held_out]
        table = np.array(chosen).reshape(-1, 3)
        return table[:, :2].copy(), table[:, 2].astype(np.int64)


class Lasso(Struct, tag="lasso", tag_field="mode", forbid_unknown_fields=True):
    """A regression on two features, whose true coefficients are known."""

    truth: tuple[Coordinate, Coordinate]
    penalty: Penalty = "l1"
    alpha: Annotated[float, Meta(ge=0.003, le=10)] = 0.1
    correlation: Annotated[float, Meta(ge=-0.9, le=0.9)] = 0.0
    noise: Annotated[float, Meta(ge=0, le=1.5)] = 0.5


class Unfinished(ValueError):
    """The scene lacks something that the user has yet to add."""
