"""The data sets that the page starts from."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from widemargin.native.arrays import Floats, Indices
from widemargin.playground.scenes import Point

Points = tuple[Floats, Indices]


def _around(rng: Generator, centres: list[list[float]], spread: float, count: int) -> Points:
    labels = np.repeat(np.arange(len(centres)), count // len(centres))
    return np.array(centres)[labels] + spread * rng.normal(size=(len(labels), 2)), labels


def _polar(radius: Floats, angle: Floats) -> Floats:
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])


def _separable(rng: Generator) -> Points:
    return _around(rng, [[-0.45, -0.35], [0.45, 0.35]], 0.17, 72)


def _outlier(rng: Generator) -> Points:
    X, labels = _separable(rng)
    X[1] = 0.36, -0.22
    return X, labels


def _rings(rng: Generator) -> Points:
    labels = np.repeat([0, 1], [90, 120])
    radius = 0.35 + 0.43 * labels + 0.1 * rng.normal(size=len(labels))
    return _polar(radius, rng.uniform(0, 2 * np.pi, len(labels))), labels


def _xor(rng: Generator) -> Points:
    X, corners = _around(
        rng, [[-0.45, -0.45], [-0.45, 0.45], [0.45, -0.45], [0.45, 0.45]], 0.2, 180
    )
    return X, np.isin(corners, (1, 2)).astype(np.int64)


def _spirals(rng: Generator) -> Points:
    labels, along = np.repeat([0, 1], 150), np.tile(np.linspace(0.01, 1, 150) ** 0.6, 2)
    X = _polar(0.98 * along, 3 * np.pi * along + np.pi * labels)
    return X + 0.045 * rng.normal(size=X.shape), labels


def _overlap(rng: Generator) -> Points:
    return _around(rng, [[-0.25, -0.2], [0.25, 0.2]], 0.32, 210)


def _four(rng: Generator) -> Points:
    return _around(rng, [[-0.55, 0.4], [0.0, 0.0], [0.6, 0.45], [0.05, -0.65]], 0.2, 216)


_PRESETS: dict[str, Callable[[Generator], Points]] = {
    "Separable": _separable,
    "One outlier": _outlier,
    "Rings": _rings,
    "XOR": _xor,
    "Spirals": _spirals,
    "Overlap": _overlap,
    "Four classes": _four,
}


def as_points(X: Floats, labels: Indices) -> list[Point]:
    """Return the rows as points, with every third of each class held out."""
    order = labels.argsort(kind="stable")
    X, labels = X[order], labels[order]
    ranks = np.arange(len(labels)) - labels.searchsorted(labels)
    rows = zip(X.round(3).tolist(), labels.tolist(), ranks.tolist(), strict=True)
    return [Point(x, y, label, rank % 3 == 2) for (x, y), label, rank in rows]


def presets() -> dict[str, list[Point]]:
    made = {name: make(np.random.default_rng(1)) for name, make in _PRESETS.items()}
    return {name: as_points(X.clip(-1.05, 1.05), labels) for name, (X, labels) in made.items()}
