"""The kernels of numeric rows. A new one is a class here, with its term, geometry and formula."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from widemargin.kernels import formulas
from widemargin.kernels.base import Kernel
from widemargin.kernels.byte_tiles import ByteRows, ByteTiles, bytes_if_faster
from widemargin.kernels.columns import as_numbers
from widemargin.kernels.computed import ComputedGram, Method, largest_safe
from widemargin.kernels.formulas import LOG2_E, Formula, Term
from widemargin.kernels.indexed_tiles import PACKING_ENTRIES, IndexedTiles
from widemargin.kernels.jobs import Gram
from widemargin.kernels.tiles import DenseOrLoneTiles, SparseTiles, Tiles
from widemargin.native.arrays import Floats
from widemargin.native.parameters import (
    FLAG,
    NONE,
    NOT_NEGATIVE,
    ParameterError,
    number,
    one_of,
)
from widemargin.rows.matrix import Matrix
from widemargin.rows.moments import Moments, Scaling
from widemargin.rows.operand import MOST_UNINDEXED_FEATURES, Frame, Geometry, Side, choose_frame

__all__ = ["ChiSquare", "Gaussian", "Intersection", "Laplacian", "Linear", "Polynomial", "Sigmoid"]

RULES = {
    "degree": number("an integer from 0 up", lambda value: 0 <= value < 2**63, Integral),
    "gamma": one_of("scale", "auto") | NOT_NEGATIVE,
    "coef0": number("a finite number", math.isfinite),
}
_WIDTH = number("a finite number from 1e-150 up", lambda value: 1e-150 <= value < math.inf)


@dataclass(frozen=True)
class NumericSources:
    rows: Matrix
    frame: Frame
    in_bytes: ByteRows | None  # where that is possible, and faster
    sides: dict[type, Side] = field(default_factory=dict)

    @property
    def entry_nanoseconds(self) -> float:
        return (self.in_bytes or self.frame).entry_nanoseconds

    @property
    def row_size(self) -> int:
        return len(self.frame.shifted_columns if self.frame.is_sparse else self.frame.shift)

    def side(self, dtype: type, n_jobs: int | None) -> Side:
        if dtype not in self.sides:
            self.sides[dtype] = Side.of(self.rows, self.frame, dtype, n_jobs)
        return self.sides[dtype]


def _is_indexed(side: Side) -> bool:
    return len(side.operand.indptr) > 0 and side.operand.n_features > MOST_UNINDEXED_FEATURES


def _make_tiles(term: Term, targets: Side, sources: Side) -> Tiles:
    if _is_indexed(sources):
        return IndexedTiles.make(term, targets, sources)
    if len(sources.operand.indptr):
        return SparseTiles.make(term, sources)
    return DenseOrLoneTiles.make(term, targets, sources)


@dataclass(frozen=True, repr=False)
class NumericKernel(Kernel):
    """`formula(argument)`, where the argument is a sum of `term` over the features of two rows."""

    term: ClassVar[Term] = formulas.ProductTerm()
    _rules = RULES | {"gamma": RULES["gamma"] | NONE, "sigma": _WIDTH | NONE, "additive": FLAG}

    @property
    def geometry(self) -> Geometry:
        return Geometry(of_distances=False)

    def formula(self) -> Formula:
        return Formula()

    def sensitivity(self, reach: Floats) -> Floats:
        """Bound |K| + |dK/d argument| * reach, for arguments summed from terms of size `reach`.

        Times the unit of rounding, this is the size of the error in a kernel value.
        """
        return 2 * reach

    @property
    def is_scalable(self) -> bool:
        return not self.geometry.of_histograms

    @property
    def needs_histograms(self) -> bool:
        return self.geometry.of_histograms

    def _checked(self, X: Any) -> Matrix:
        X = as_numbers(X) if X.dtype == object else X
        if not self.is_scalable and (least := (X.data if sp.issparse(X) else X).min(initial=0)) < 0:
            raise ValueError(
                f"Negative values in data passed to {type(self).__name__}, a kernel for "
                f"histograms: X holds {least:g}. Use counts or frequencies without centring them, "
                "or choose the Gaussian or Laplacian kernel."
            )
        return X

    def _prepare(self, Y: Matrix, scaling: Scaling | None) -> NumericSources:
        Y, scaling = self._checked(Y), scaling if self.is_scalable else None
        frame, in_bytes = choose_frame(Y, scaling, self.geometry, self.term.cost), None
        if scaling is None and self.geometry.is_quadratic:
            in_bytes = bytes_if_faster(Y, frame.entry_nanoseconds)
        return NumericSources(Y, frame, in_bytes)

    def _gram(self, sources: Any, X: Matrix | None, dtype: type, n_jobs: int | None) -> Gram:
        X = X if X is None else self._checked(X)
        return self._computed(self.formula(), sources, X, dtype, n_jobs)

    def argument_gram(self, sources: Any, n_jobs: int | None) -> Gram:
        """Return the sources' arguments with each other, in float64. No gamma changes them."""
        return self._computed(Formula(), sources, None, np.float64, n_jobs)

    def _computed(
        self, formula: Formula, sources: NumericSources, X: Any, dtype: type, n_jobs: int | None
    ) -> Gram:
        right = sources.in_bytes
        if right and right.serves(dtype):
            left = right if X is None else ByteRows.of(X, right.grid, n_jobs)
            if left and left.serves(dtype):
                side = right.side(self.geometry, dtype)
                targets = side if X is None else left.side(self.geometry, dtype)
                make_tiles = partial(ByteTiles.make, right.grid)
                method = Method(make_tiles, formula, self._noise, right.entry_nanoseconds, 1.2)
                return ComputedGram(method, targets, side, n_jobs)
        side, cost = sources.side(dtype, n_jobs), sources.frame.entry_nanoseconds
        targets = side if X is None else Side.of(X, sources.frame, dtype, n_jobs)
        method = Method(partial(_make_tiles, self.term), formula, self._noise, cost)
        if _is_indexed(side):
            method = replace(method, packing_entries=PACKING_ENTRIES)
        return ComputedGram(method, targets, side, n_jobs)

    def _noise(self, targets: Side, sources: Side) -> Floats:
        """Estimate each source's rounding errors; infinite where the precision lacks the range."""
        largest_target = targets.sizes.max()
        if self.geometry.of_distances:
            # Only targets near a source, and so of about its size, have a value that matters.
            reach = 2 * sources.sizes
        else:
            reach = np.sqrt(sources.sizes * largest_target) + np.abs(sources.operand.offsets)
            reach += np.abs(targets.operand.offsets).max()
        sensitivity, safe = self.sensitivity(reach), largest_safe(sources.dtype)
        extremes = reach.max(initial=0), sensitivity.max(initial=0), largest_target
        if not all(extreme < safe for extreme in (*extremes, abs(self.formula().slope))):
            return np.full(len(reach), np.inf)
        unit = float(np.finfo(sources.dtype).eps) * (1 + math.sqrt(sources.longest) / 16)
        return sensitivity * unit + 1 / safe


@dataclass(frozen=True, repr=False)
class GammaKernel(NumericKernel):
    """A kernel with a `gamma`: a number, "scale", "auto", or None for the estimator's own."""

    def natural_gamma(self, moments: Moments, standardize: bool) -> float:
        """Return the gamma at which a typical pair's argument counts for about 1."""
        size = self._typical_size(self._as_seen(self._own(moments), standardize))
        return 1 / float(size) if 0 < size < np.inf else 1.0

    def _as_seen(self, moments: Moments, standardize: bool) -> Moments:
        return moments.standardised() if standardize and self.is_scalable else moments

    def _typical_size(self, moments: Moments) -> float:
        return (moments.variance + np.square(moments.mean)).sum()

    def _fitted(self, moments: Moments, gamma: float | str, standardize: bool) -> Self:
        gamma = gamma if vars(self)["gamma"] is None else vars(self)["gamma"]
        if isinstance(gamma, str):
            moments = self._as_seen(moments, standardize)
            size = moments.n_columns * (moments.overall_variance() if gamma == "scale" else 1.0)
            if gamma == "scale" and not self.geometry.is_quadratic:
                size = self._typical_size(moments)
            gamma = 1 / float(size) if size != 0 else 1.0
        if not math.isfinite(gamma):
            raise ValueError(
                'gamma="scale" is not finite, because the scale of X is extreme. Scale the columns.'
            )
        return self._with("gamma", float(gamma))


@dataclass(frozen=True, repr=False)
class Linear(NumericKernel):
    """K(x, z) = x . z"""

    name = "linear"


@dataclass(frozen=True, repr=False)
class Polynomial(GammaKernel):
    """K(x, z) = (gamma * x . z + coef0) ** degree"""

    name = "poly"
    degree: int = 3
    gamma: Any = None
    coef0: float = 0.0

    @property
    def is_definite(self) -> bool:
        return self.coef0 >= 0

    def formula(self) -> Formula:
        return Formula(formulas.POWER, float(self.gamma), float(self.coef0), int(self.degree))

    def sensitivity(self, reach: Floats) -> Floats:
        return (1 + self.degree) * (self.gamma * reach + abs(self.coef0)) ** self.degree


@dataclass(frozen=True, repr=False)
class Sigmoid(GammaKernel):
    """K(x, z) = tanh(gamma * x . z + coef0), which is seldom positive semi-definite."""

    name = "sigmoid"
    gamma: Any = None
    coef0: float = 0.0

    @property
    def is_definite(self) -> bool:
        return False

    def formula(self) -> Formula:
        return Formula(formulas.TANH, float(self.gamma), float(self.coef0))

    def sensitivity(self, reach: Floats) -> Floats:
        return 1 + abs(self.coef0) + np.abs(self.gamma * reach)


@dataclass(frozen=True, repr=False)
class _Decay(GammaKernel):
    """K(x, z) = exp(-gamma * distance)"""

    gamma: Any = None

    def formula(self) -> Formula:
        return Formula(formulas.EXPONENTIAL, 2 * LOG2_E * float(self.gamma))

    def sensitivity(self, reach: Floats) -> Floats:
        return 1 + 2 * self.gamma * reach


@dataclass(frozen=True, repr=False)
class Gaussian(_Decay):
    """K(x, z) = exp(-gamma * |x - z| ** 2). Give `gamma` or `sigma`: gamma = 1 / (2 sigma ** 2)."""

    name = "rbf"
    sigma: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gamma is not None and self.sigma is not None:
            raise ParameterError(
                f"Gaussian got gamma={self.gamma!r} and sigma={self.sigma!r}. Give only one, "
                "as gamma = 1 / (2 * sigma**2)."
            )

    @property
    def geometry(self) -> Geometry:
        return Geometry(of_distances=True)

    def _with(self, name: str, value: Any) -> Self:
        replaces_width = name in ("gamma", "sigma") and value is not None
        cleared: Any = {"gamma": None, "sigma": None} if replaces_width else {}
        return replace(self, **(cleared | {name: value}))

    def _typical_size(self, moments: Moments) -> float:
        return moments.variance.sum()

    def _fitted(self, moments: Moments, gamma: float | str, standardize: bool) -> Self:
        if self.sigma is not None:
            return self._with("gamma", 0.5 / float(self.sigma) / float(self.sigma))
        return super()._fitted(moments, gamma, standardize)


@dataclass(frozen=True, repr=False)
class Laplacian(_Decay):
    """K(x, z) = exp(-gamma * sum(|x - z|))"""

    name = "laplacian"
    term = formulas.MinimumTerm()  # |x - z| = x + z - 2 min(x, z)

    @property
    def geometry(self) -> Geometry:
        return Geometry(of_distances=True, is_quadratic=False)

    def _typical_size(self, moments: Moments) -> float:
        return np.sqrt(moments.variance).sum()


@dataclass(frozen=True, repr=False)
class ChiSquare(_Decay):
    """K(x, z) = exp(-gamma * sum((x - z) ** 2 / (x + z))), for histograms.

    With `additive`, K(x, z) = sum(2 x z / (x + z)), and gamma plays no part.
    """

    name = "chi2"
    term = formulas.HarmonicTerm()  # (x - z) ** 2 / (x + z) = x + z - 2 (2 x z / (x + z))
    gamma: Any = 1.0
    additive: bool = False

    @property
    def geometry(self) -> Geometry:
        return Geometry(of_distances=not self.additive, is_quadratic=False, of_histograms=True)

    @property
    def has_gamma(self) -> bool:
        return not self.additive

    def formula(self) -> Formula:
        return Formula() if self.additive else super().formula()

    def sensitivity(self, reach: Floats) -> Floats:
        return 2 * reach if self.additive else super().sensitivity(reach)

    def _typical_size(self, moments: Moments) -> float:
        # A bin's share of the distance is about variance / mean, and never more than x + z.
        mean = np.maximum(moments.mean, np.finfo(float).tiny)
        return np.minimum(moments.variance / mean, 2 * mean).sum()


@dataclass(frozen=True, repr=False)
class Intersection(NumericKernel):
    """K(x, z) = sum(min(x, z)), for histograms."""

    name = "intersection"
    term = formulas.MinimumTerm()

    @property
    def geometry(self) -> Geometry:
        return Geometry(of_distances=False, is_quadratic=False, of_histograms=True)


# The kernels that an estimator takes by name.
BY_NAME = {globals()[kind].name: globals()[kind] for kind in __all__}
