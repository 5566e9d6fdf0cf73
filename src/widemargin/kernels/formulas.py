"""The arithmetic of the numeric kernels.

A *term* is summed over the features of two rows, to give their *argument*. A *formula* turns that
into the kernel's value.
"""

import math
from typing import Any, NamedTuple, Protocol

from widemargin.native import simd
from widemargin.native.arrays import Array
from widemargin.native.jit import inner, inner_method

POWER, EXPONENTIAL, TANH = range(3)
LOG2_E = math.log2(math.e)
# `apply_formula` may run on for this many entries.
OVERRUN = 64


class Term(Protocol):
    @property
    def cost(self) -> float:
        """Its time, as a multiple of a product's."""

    @inner_method
    def add(self, total: Any, x: Any, z: Any) -> Any:
        """Add the term of a vector and a number, or two vectors.

        It is 0 where one is 0 and the other is not negative.
        """


class ProductTerm(NamedTuple):
    cost: float = 1.0

    def add(self, total: Any, x: Any, z: Any) -> Any:
        return total + x * z


class MinimumTerm(NamedTuple):
    cost: float = 1.3

    def add(self, total: Any, x: Any, z: Any) -> Any:
        return total + simd.minimum(x, z)


class HarmonicTerm(NamedTuple):
    cost: float = 6.0

    def add(self, total: Any, x: Any, z: Any) -> Any:
        return total + simd.maximum(x / (x + z), 0) * (z + z)  # the maximum turns 0 / 0 into 0


class Formula(NamedTuple):
    """`function(slope * argument + constant)`; the default is the argument itself."""

    function: int = POWER
    slope: float = 1.0
    constant: float = 0.0
    degree: int = 1


@inner
def apply_formula(formula: Formula, entries: Array, count: int) -> None:
    """Turn the first `count` arguments into kernel values, going on to a whole four registers."""
    slope, constant, step = formula.slope, formula.constant, simd.lanes(entries)
    if formula.function == EXPONENTIAL:
        for i in range(0, count, 4 * step):
            simd.store(entries, i, simd.exp2_of_negative(simd.load(entries, i, 4) * slope))
    elif formula.function == POWER:
        for i in range(0, count, 4 * step):
            base, power = simd.load(entries, i, 4) * slope + constant, simd.filled(entries, 1, 4)
            remaining = formula.degree
            while remaining > 0:
                if remaining & 1:
                    power *= base
                base *= base
                remaining >>= 1
            simd.store(entries, i, power)
    else:
        for i in range(0, count, step):
            angle = simd.load(entries, i, 1) * slope + constant
            decay = simd.exp2_of_negative(simd.minimum(angle, 0 - angle) * (2 * LOG2_E))
            size = (1 - decay) / (1 + decay)
            simd.store(entries, i, simd.where(angle < 0, 0 - size, size))
