"""Minimises a quadratic plus a separable penalty by coordinate descent on the data's own columns.

This serves sparse columns too many for a Gram matrix. Sweeps are extrapolated as by Bertrand and
Massias (2021), "Anderson acceleration of coordinate descent".
"""

import math

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled
from widemargin.rows.design import MatrixDesign
from widemargin.rows.lines import Lines, add_line, line_dot
from widemargin.solvers.linear.penalties import ElasticPenalty, Separable, proximal

_REMEMBERED_SWEEPS = 4


@compiled
def _weigh_columns(
    lines: Lines, columns: Indices, roots: Floats, weighed: Lines, sums: Floats, squares: Floats
) -> None:
    """Copy sparse columns, each row times its root and without those whose root is zero."""
    (values, indptr, indices), (new_values, new_indptr, new_indices) = lines, weighed
    count = np.uint64(0)
    for j in range(len(columns)):
        total, square = 0.0, 0.0
        for k in range(np.uint64(indptr[columns[j]]), np.uint64(indptr[columns[j] + 1])):
            root = roots[indices[k]]
            value = values[k] * root
            new_values[count], new_indices[count] = value, indices[k]
            count += np.uint64(root != 0)
            total += value * root
            square += value * value
        new_indptr[j + 1], sums[j], squares[j] = count, total, square


@compiled
def _sweep(
    lines: Lines,
    parts: Separable,
    columns: tuple[Floats, Floats, Floats, Floats],
    coef: Floats,
    moves: Floats,
    drift: Floats,
) -> float:
    """`moves` is the change in the weighed scores, less `drift[0]` for every row by centring."""
    l1, l2, lower, upper = parts
    slopes, squares, sums, means = columns
    gain = 0.0
    for j in range(len(coef)):
        slope = slopes[j] + line_dot(lines, j, moves) - sums[j] * drift[0]
        pull, stiffness = (
            squares[j] * coef[j] - slope if squares[j] > 0 else 0.0,
            squares[j] + l2[j],
        )
        move = proximal(pull, stiffness, l1[j], lower[j], upper[j]) - coef[j]
        if move != 0:
            coef[j] += move
            add_line(lines, j, move, moves)
            drift[0] += move * means[j]
            gain += 0.5 * stiffness * move * move
    return gain


def _weighed(design: MatrixDesign, columns: Indices, roots: Floats) -> tuple[Lines, Floats, Floats]:
    if not design.is_sparse:
        block = np.subtract(design.X[:, columns].T, design.shift[columns, None], order="C")
        block *= roots
        lines = block.reshape(-1), np.empty(0, np.int64), np.empty(0, np.uint32)
        return lines, block @ roots, np.einsum("ji,ji->j", block, block)
    indptr = design.lines[1]
    room = int((indptr[columns + 1] - indptr[columns]).sum()) + 1
    lines = np.empty(room), np.zeros(len(columns) + 1, np.int64), np.empty(room, np.uint32)
    sums, squares = np.empty((2, len(columns)))
    _weigh_columns(design.lines, columns, roots, lines, sums, squares)
    return lines, sums, squares


class ColumnModel:
    """One output's quadratic model on some columns. A free intercept is kept at its best.

    `coef`, `gradient` and `penalty` cover those columns and then the intercept. A sparse design
    must be stored by columns, and have no shift.
    """

    def __init__(
        self,
        design: MatrixDesign,
        columns: Indices,
        curvatures: Floats,
        penalty: ElasticPenalty,
        coef: Floats,
        gradient: Floats,
    ) -> None:
        self._roots, self._total = np.sqrt(curvatures), float(curvatures.sum())
        self._lines, sums, squares = _weighed(design, columns, self._roots)
        self._penalty, self._start, self._gradient = penalty, coef, gradient
        self._is_centred = penalty.has_free_intercept and self._total > 0
        means = sums / self._total if self._is_centred else np.zeros(len(sums))
        centred = squares - means * sums
        centred[centred <= 1e-13 * squares] = 0.0
        self._columns = gradient[:-1] - means * gradient[-1], centred, sums, means
        # One vector, so that it is extrapolated as a whole: coefficients, drift, moves.
        self._state = np.concatenate([coef, np.zeros(1 + design.n_rows)])

    def _split(self, state: Floats) -> tuple[Floats, Floats, Floats]:
        size = len(self._start)
        return state[:size], state[size : size + 1], state[size + 1 :]

    def sweep(self) -> float:
        """Minimise over each variable in turn, and return the gain."""
        coef, drift, moves = self._split(self._state)
        parts = self._penalty.parts
        gain = _sweep(self._lines, parts, self._columns, coef[:-1], moves, drift)
        if not self._is_centred and self._penalty.is_movable[-1] and self._total > 0:
            pull = self._total * coef[-1] - self._gradient[-1] - self._roots @ moves
            move = math.copysign(max(abs(pull) - parts[0][-1], 0), pull)
            move = move / (self._total + parts[1][-1]) - coef[-1]
            coef[-1] += move
            moves += move * self._roots
            gain += self._total * move * move / 2
        return gain

    def _value(self, state: Floats) -> float:
        coef, drift, moves = self._split(state)
        change = coef - self._start
        value = self._columns[0] @ change[:-1] + self._gradient[-1] * change[-1]
        value += (moves @ moves - self._total * drift[0] ** 2) / 2
        return float(value) + self._penalty.along(self._start[None], change[None], 1.0)[0]

    def _extrapolate(self, states: Array) -> None:
        changes = np.diff(states[:, : len(self._start)], axis=0)
        products = changes @ changes.T
        products += 1e-12 * products.trace() * np.eye(len(products))
        shares = np.linalg.solve(products, np.ones(len(products)))
        state = shares / shares.sum() @ states[1:]
        coef = self._split(state)[0]
        is_allowed = (abs(self._penalty.clipped(coef) - coef) <= 1e-12 * abs(coef)).all()
        if is_allowed and self._value(state) < self._value(self._state):
            self._state = state

    def descend(self, forcing: float, least_gain: float, most_sweeps: int = 100) -> bool:
        """Sweep until that gains very little, or a small share of the total; say if it did."""
        states, total = np.empty((_REMEMBERED_SWEEPS + 1, len(self._state))), 0.0
        for sweeps in range(most_sweeps):
            if sweeps and sweeps % len(states) == 0:
                self._extrapolate(states)
            gain = self.sweep()
            total += gain
            if not (sweeps + 1) * gain > max(forcing * total, least_gain):
                return True
            states[sweeps % len(states)] = self._state
        return False

    def minimiser(self) -> Floats:
        coef, drift, _ = self._split(self._state)
        coef = coef.copy()
        if self._is_centred:
            coef[-1] -= drift[0] + self._gradient[-1] / self._total
        return coef
