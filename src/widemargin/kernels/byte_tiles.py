"""Tiles for rows whose values lie on a grid of 256 even steps, as pixels, counts and flags do.

Their inner products are summed in integers: exactly, and four times as fast as in float32.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.jobs import padded
from widemargin.kernels.tiles import DENSE_REGISTERS, MOST_WIDTH, STRIP_ROWS, DenseTiles, Shape
from widemargin.native import simd
from widemargin.native.arrays import Array, Floats, Indices, scratch
from widemargin.native.jit import compiled, inner, inner_sum
from widemargin.native.threads import run_parts
from widemargin.rows.matrix import Matrix, flat_parts, share
from widemargin.rows.operand import FORMULA_COST, Geometry, Operand, Side, sample_of

# With fewer features there is little to gain; with more, a sum could pass 32 bits.
_FEATURES = range(40, 2**31 // 255**2)
_LEAST_VALUES = 100_000
_FEATURE_COST, _OVERHEAD = 0.002, 0.08


class Grid(NamedTuple):
    """The values `low + step * code`, for codes from 0 to 255."""

    low: float
    step: float


def _likely_grid(X: Matrix) -> Grid | None:
    sample = sample_of(X)
    values = np.append(sample.data, 0) if sp.issparse(X) else sample.reshape(-1)
    if len(np.unique(values[:1000])) > 256:
        return None
    levels = np.unique(values).astype(np.float64)
    if len(levels) < 2:
        return None
    n_steps = np.rint((levels[-1] - levels[0]) / np.diff(levels).min())
    step = float((levels[-1] - levels[0]) / n_steps)
    # The step's square must be within the range of float32, and far above the values' rounding.
    is_usable = n_steps < 256 and 1e-12 < step < 1e12 and abs(levels[0]) < 1000 * step
    return Grid(float(levels[0]), step) if is_usable else None


@inner
def _code_of(value: float, low: float, per_step: float) -> tuple[np.int32, float]:
    """Return the nearest code, and the square of the steps by which it is off."""
    place = (value - low) * per_step
    code = np.int32((place if place < 255 else 255.0) + 0.5 if place > 0 else 0.0)
    return code, (place - code) * (place - code)


@inner_sum
def _encode_dense(row: Array, low: float, per_step: float, codes: Array) -> float:
    misfit = 0.0
    for j in range(len(row)):
        codes[j], square = _code_of(row[j], low, per_step)
        misfit += square
    return misfit


@compiled
def _encode(
    given: tuple[Array, Indices, Array],
    width: int,
    grid: Grid,
    codes: Array,
    sums: Floats,
    part: int,
    n_parts: int,
) -> None:
    """Fill `codes`, and each row's sums: of its codes, their squares and their squared misfits."""
    (values, indptr, indices), low, per_step = given, grid.low, 1 / grid.step
    for i in range(*share(len(codes), part, n_parts)):
        row = codes[i]
        if len(indptr) == 0:
            misfit = _encode_dense(values[i * width : (i + 1) * width], low, per_step, row)
        else:
            zero, misfit = _code_of(0.0, low, per_step)
            for j in range(width):
                row[j] = zero
            for k in range(indptr[i], indptr[i + 1]):
                row[indices[k]], square = _code_of(values[k], low, per_step)
                misfit += square
        total = squares = np.int32(0)
        for j in range(width):
            total = np.int32(total + row[j])
            squares = np.int32(squares + row[j] * np.int32(row[j]))
        sums[0, i], sums[1, i], sums[2, i] = total, squares, misfit


@dataclass(frozen=True)
class ByteRows:
    grid: Grid
    codes: Array  # each row is padded with zeros to whole words
    n_features: int
    sums: Floats  # of each row's codes, and of their squares
    misfit: float  # the furthest that a row is from its codes, as a share of its length
    _sides: dict[Any, Side] = field(default_factory=dict)

    @classmethod
    def of(cls, X: Matrix, grid: Grid, n_jobs: int | None) -> "ByteRows":
        n_rows, width = X.shape
        codes, sums = np.zeros((n_rows, width + -width % 4), np.uint8), np.empty((3, n_rows))
        run_parts(partial(_encode, flat_parts(X), width, grid, codes, sums), X.size / 2, n_jobs)
        squares = sums[1] + 1 + width * (grid.low / grid.step) ** 2
        return cls(grid, codes, width, sums[:2], float(np.sqrt((sums[2] / squares).max())))

    def serves(self, dtype: type) -> bool:
        """Whether the codes stand for the rows to within the rounding of this precision."""
        return self.misfit <= 2 * np.finfo(dtype).eps

    @property
    def entry_nanoseconds(self) -> float:
        return _entry_nanoseconds(self.n_features)

    def side(self, geometry: Geometry, dtype: type) -> Side:
        """Return the rows with their words as `indices`, and their sums' starts as `indptr`."""
        if (geometry, dtype) not in self._sides:
            (low, step), totals, sizes = self.grid, self.sums[0], self.sums[1] * self.grid.step**2
            offsets = -0.5 * sizes
            if not geometry.of_distances:
                offsets = low * step * totals + self.n_features * low**2 / 2
            # One factor of each product is signed, and so is taken 128 lower.
            starts, words = (128 * totals).astype(np.int64), self.codes.view(np.uint32)
            operand = Operand(np.empty(0, dtype), starts, words.ravel(), offsets, words.shape[1])
            self._sides[geometry, dtype] = Side(operand, sizes, 1, 1)
        return self._sides[geometry, dtype]


def _entry_nanoseconds(n_features: int) -> float:
    return FORMULA_COST + _OVERHEAD + _FEATURE_COST * n_features


def bytes_if_faster(X: Matrix, entry_nanoseconds: float) -> ByteRows | None:
    """Return the rows as bytes, if they are on a grid and their entries then take less time."""
    n_rows, n_features = X.shape
    is_worth_trying = simd.HAS_BYTE_PRODUCTS and n_features in _FEATURES
    is_worth_trying &= n_rows * n_features >= _LEAST_VALUES
    if not (is_worth_trying and _entry_nanoseconds(n_features) < 0.8 * entry_nanoseconds):
        return None
    grid = _likely_grid(X)
    rows = None if grid is None else ByteRows.of(X, grid, n_jobs=1)
    return rows if rows and rows.serves(np.float32) else None


class _ByteTerm(NamedTuple):
    cost: float = 1.0

    def add(self, total: Any, x: Any, z: Any) -> Any:
        return simd.add_byte_products(total, x, z)


@inner
def _words(rows: Operand) -> Any:
    return Operand(rows.indices, rows.indptr, rows.indices, rows.indptr, rows.n_features)


class ByteTiles(NamedTuple):
    shape: Shape
    dense: DenseTiles  # of words
    unit: float  # what a product of two codes is worth
    zeros: Array
    products: Array

    @classmethod
    def make(cls, grid: Grid, targets: Side, sources: Side) -> "ByteTiles":
        dense = DenseTiles.make(_ByteTerm(), np.uint32, sources.operand.n_features)
        products = scratch("products", STRIP_ROWS * MOST_WIDTH, np.uint32)
        zeros = scratch("zeros", MOST_WIDTH, np.uint32)
        return cls(dense.shape, dense, grid.step**2, zeros, products)

    def pack(self, rows: Operand, sources: Indices) -> int:
        count, panels = self.dense.pack(_words(rows), sources), self.dense.panels
        for k in range(padded(count, DENSE_REGISTERS * simd.lanes(panels)) * rows.n_features):
            panels[k] ^= np.uint32(0x80808080)
        return count

    def strip(
        self, rows: Operand, targets: Indices, offsets: Array, strip: Array, width: int
    ) -> None:
        self.dense.strip(_words(rows), targets, self.zeros, self.products, width)
        for i in range(len(targets)):
            for j in range(0, width, simd.lanes(strip)):
                products = simd.load_as(self.products, i * width + j, strip)
                start = simd.load(offsets, j, 1) + rows.offsets[targets[i]]
                simd.store(strip, i * width + j, products * self.unit + start)
