"""The kernels. Each is a function of one number for a pair of rows, its *argument*: their inner
product, or minus half their squared distance."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from widemargin.native import simd
from widemargin.native.arrays import Array, Floats
from widemargin.native.jit import inner

_POWER, _EXPONENTIAL, _TANH = range(3)
_LOG2_E = math.log2(math.e)


class Formula(NamedTuple):
    """A kernel as compiled code sees it: `function(slope * argument + constant)`."""

    function: int
    slope: float
    constant: float = 0.0
    degree: int = 1


@inner
def apply_formula(formula: Formula, entries: Array, count: int) -> None:
    """Turn the first `count` arguments, a whole number of registers, into kernel values."""
    slope, constant, step = formula.slope, formula.constant, simd.lanes(entries)
    if formula.function == _EXPONENTIAL:
        for i in range(0, count, 4 * step):
            simd.store(entries, i, simd.exp2_of_negative(simd.load(entries, i, 4) * slope))
    elif formula.function == _POWER:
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
            decay = simd.exp2_of_negative(simd.minimum(angle, 0 - angle) * (2 * _LOG2_E))
            size = (1 - decay) / (1 + decay)
            simd.store(entries, i, simd.where(angle < 0, 0 - size, size))


@dataclass(frozen=True)
class Kernel:
    of_distances: ClassVar[bool] = False

    def formula(self) -> Formula:
        raise NotImplementedError

    def sensitivity(self, reach: Floats) -> Floats:
        """Bound |K| + |dK/d argument| * reach, for arguments summed from terms of size `reach`.

        Times the unit of rounding, this is the size of the error in a kernel value.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class Linear(Kernel):
    """K(x, z) = x . z"""

    def formula(self) -> Formula:
        return Formula(_POWER, 1.0)

    def sensitivity(self, reach: Floats) -> Floats:
        return 2 * reach


@dataclass(frozen=True)
class Polynomial(Kernel):
    """K(x, z) = (gamma * x . z + coef0) ** degree"""

    degree: int
    gamma: float
    coef0: float

    def formula(self) -> Formula:
        return Formula(_POWER, float(self.gamma), float(self.coef0), int(self.degree))

    def sensitivity(self, reach: Floats) -> Floats:
        return (1 + self.degree) * (self.gamma * reach + abs(self.coef0)) ** self.degree


@dataclass(frozen=True)
class Gaussian(Kernel):
    """K(x, z) = exp(-gamma * |x - z| ** 2)"""

    gamma: float
    of_distances: ClassVar[bool] = True

    def formula(self) -> Formula:
        return Formula(_EXPONENTIAL, 2 * _LOG2_E * float(self.gamma))

    def sensitivity(self, reach: Floats) -> Floats:
        return 1 + 2 * self.gamma * reach


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """K(x, z) = tanh(gamma * x . z + coef0)"""

    gamma: float
    coef0: float

    def formula(self) -> Formula:
        return Formula(_TANH, float(self.gamma), float(self.coef0))

    def sensitivity(self, reach: Floats) -> Floats:
        return 1 + abs(self.coef0) + np.abs(self.gamma * reach)
