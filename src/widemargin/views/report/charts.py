"""Small charts, laid out here and drawn as SVG by the page's template."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from widemargin.native.arrays import Floats

WIDTH, HEIGHT = 380, 330
LEFT, RIGHT, TOP, BOTTOM = 58, WIDTH - 16, 10, HEIGHT - 42
_UNITS = {12: "T", 9: "B", 6: "M", 3: "k"}


def _tick_names(ticks: Floats) -> list[str]:
    """Return short names, with as many digits as it takes to tell the ticks apart."""
    size = np.abs(ticks).max()
    power = next((power for power in _UNITS if 10 <= size / 10**power < 1e4), 0)
    for digits in range(4, 17):
        names = [f"{x / 10**power:.{digits}g}{_UNITS.get(power, '')}" if x else "0" for x in ticks]
        if len(set(names)) == len(names):
            break
    return [name.replace("-", "\N{MINUS SIGN}") for name in names]


@dataclass(frozen=True)
class Scale:
    title: str
    ticks: Floats
    names: list[str]
    is_log: bool = False

    @classmethod
    def around(cls, title: str, values: Any) -> "Scale":
        """Return an axis whose round ticks take in all the values."""
        low, high = float(np.min(values)), float(np.max(values))
        rough = max(high - low, 1e-9 * abs(high), 1e-100) / 6 if high > low else abs(high) or 1
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * each for each in (1, 2, 5, 10, 20) if power * each >= rough)
        first = math.floor(low / step + 1e-9)
        last = max(math.ceil(high / step - 1e-9), first + 1)
        ticks = np.linspace(first, last, last - first + 1) * step
        return cls(title, ticks, _tick_names(ticks))

    @classmethod
    def in_decades(cls, title: str, values: Any) -> "Scale":
        low, high = math.floor(np.log10(np.min(values))), math.ceil(np.log10(np.max(values)))
        step = (high - low) // 6 + 1
        ticks = 10.0 ** np.arange(low, max(high, low + 1) + step, step)
        return cls(title, ticks, [f"{tick:g}" for tick in ticks], is_log=True)

    @classmethod
    def of_shares(cls, title: str) -> "Scale":
        ticks = np.linspace(0, 1, 5)
        return cls(title, ticks, [f"{tick:.0%}" for tick in ticks])

    def pixels(self, values: Any, start: float, end: float) -> list[float]:
        warp: Any = np.log if self.is_log else np.asarray
        low, high = warp(self.ticks[[0, -1]])
        return (start + (warp(values) - low) / (high - low) * (end - start)).round(1).tolist()


@dataclass(frozen=True)
class Series:
    kind: Literal["line", "guide", "dots", "cloud", "choice"]
    xs: Any
    ys: Any
    colour: int = 0
    name: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    across: Scale
    up: Scale
    series: list[Series] = field(repr=False)

    def xs(self, values: Any) -> list[float]:
        return self.across.pixels(values, LEFT, RIGHT)

    def ys(self, values: Any) -> list[float]:
        return self.up.pixels(values, BOTTOM, TOP)

    def places(self, series: Series) -> list[tuple[float, float]]:
        return list(zip(self.xs(series.xs), self.ys(series.ys), strict=True))
