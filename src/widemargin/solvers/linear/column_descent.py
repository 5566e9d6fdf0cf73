"""Minimises a quadratic plus a separable penalty by coordinate descent on the data's own columns.

This serves sparse columns too many for a Gram matrix.
"""

import math
from dataclasses import replace

import numpy as np

from widemargin.native.arrays import Floats, Indices
from widemargin.native.jit import compiled, inner
from widemargin.native.threads import run_parts
from widemargin.rows.design import MatrixDesign
from widemargin.rows.lines import Lines, add_line, line_dot, prefetch_line
from widemargin.solvers.linear.penalties import ElasticPenalty, Separable, proximal
from widemargin.solvers.linear.shuffling import HOT, shuffle

MOST_SWEEPS = 100
_BLOCK_VALUES = 2**20


@compiled
def _weigh_columns(
    lines: Lines,
    columns: Indices,
    roots: Floats,
    weighed: Lines,
    sizes: Floats,
    first: int,
    stop: int,
) -> None:
    """Copy sparse columns, each row times its root and without those whose root is zero.

    `sizes` gets each one's weighted sum and sum of squares, and its largest plain value.
    """
    (values, indptr, indices), (new_values, new_indptr, new_indices) = lines, weighed
    count = np.uint64(new_indptr[first])
    for j in range(first, stop):
        total, square, largest = 0.0, 0.0, 0.0
        for k in range(np.uint64(indptr[columns[j]]), np.uint64(indptr[columns[j] + 1])):
            root = roots[indices[k]]
            value = values[k] * root
            new_values[count], new_indices[count] = value, indices[k]
            count += np.uint64(root != 0)
            total += value * root
            square += value * value
            largest = largest if largest > abs(values[k]) else abs(values[k])
        new_indptr[j + 1] = count
        sizes[0, j], sizes[1, j], sizes[2, j] = total, square, largest


@inner
def _visit(
    lines: Lines,
    parts: Separable,
    columns: tuple[Floats, Floats, Floats, Floats],
    order: Indices,
    unknowns: tuple[Floats, Floats, Floats, Floats],
) -> float:
    """`moves` is the change in the weighed scores, less `drift[0]` for every row by centring."""
    l1, l2, lower, upper = parts
    (slopes, squares, sums, means), (coef, moves, drift, gains) = columns, unknowns
    gain = 0.0
    for position in range(len(order)):
        j = order[position]
        prefetch_line(lines, order[min(position + 1, len(order) - 1)], len(moves))
        slope = slopes[j] + line_dot(lines, j, moves) - sums[j] * drift[0]
        pull = squares[j] * coef[j] - slope if squares[j] > 0 else 0.0
        move = proximal(pull, squares[j] + l2[j], l1[j], lower[j], upper[j]) - coef[j]
        gains[j] = 0.5 * (squares[j] + l2[j]) * move * move
        if move != 0:
            coef[j] += move
            add_line(lines, j, move, moves)
            drift[0] += move * means[j]
            gain += gains[j]
    return gain


@compiled
def _sweep(
    lines: Lines,
    parts: Separable,
    columns: tuple[Floats, Floats, Floats, Floats],
    costs: Floats,
    order: Indices,
    unknowns: tuple[Floats, Floats, Floats, Floats],
    seed: int,
) -> float:
    """With a seed, sweep in a random order, and then go over the hot columns while that pays."""
    budget, gains = 0.0, unknowns[3]
    for j in range(len(order)):
        order[j] = j
        budget += costs[j]
    if seed > 0:
        shuffle(order, seed)
    gain = _visit(lines, parts, columns, order, unknowns)
    rate, n_hot, cost = gain / budget, 0, 100.0
    for j in range(len(order) if seed > 0 else 0):
        if gains[j] > HOT * rate * costs[j]:
            order[n_hot], n_hot, cost = j, n_hot + 1, cost + costs[j]
    for again in range(int(budget / cost) if n_hot else 0):
        shuffle(order[:n_hot], seed + again)
        more = _visit(lines, parts, columns, order[:n_hot], unknowns)
        gain += more
        if not more > rate * cost:
            break
    return gain


def _weighed(design: MatrixDesign, columns: Indices, roots: Floats) -> tuple[Lines, Floats]:
    if not design.is_sparse:
        block, sizes = np.empty((len(columns), design.n_rows)), np.empty((3, len(columns)))
        step = max(8, _BLOCK_VALUES // design.n_rows)
        for first in range(0, len(columns), step):
            some, part = columns[first : first + step], block[first : first + step]
            np.subtract(design.X[:, some].T, design.shift[some, None], out=part)
            largest = np.maximum(part.max(axis=1), -part.min(axis=1))
            part *= roots
            sizes[:, first : first + step] = (
                part @ roots,
                np.einsum("ji,ji->j", part, part),
                largest,
            )
        return (block.reshape(-1), np.empty(0, np.int64), np.empty(0, np.uint32)), sizes
    indptr = design.lines[1]
    starts = np.append(0, np.cumsum(indptr[columns + 1] - indptr[columns]))
    lines = np.empty(starts[-1] + 1), starts.copy(), np.empty(starts[-1] + 1, np.uint32)
    sizes = np.empty((3, len(columns)))

    def weigh(part: int, n_parts: int) -> None:
        first, stop = starts[:-1].searchsorted(
            (starts[-1] + 1) * np.array([part, part + 1]) // n_parts
        )
        _weigh_columns(design.lines, columns, roots, lines, sizes, first, stop)

    # Where rows are dropped, a column's place depends on those before it.
    run_parts(weigh, float(starts[-1]) if roots.all() else 0.0, design.n_jobs)
    return lines, sizes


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
        self._lines, (sums, squares, self._largest) = _weighed(design, columns, self._roots)
        self._penalty, self._gradient = penalty, gradient
        self._is_centred = penalty.has_free_intercept and self._total > 0
        means = sums / self._total if self._is_centred else np.zeros(len(sums))
        centred = squares - means * sums
        centred[centred <= 1e-13 * squares] = 0.0
        self._columns = gradient[:-1] - means * gradient[-1], centred, sums, means
        self._coef, self._moves, self._drift = coef.copy(), np.zeros(design.n_rows), np.zeros(1)
        sizes = np.diff(self._lines[1]) if design.is_sparse else np.full(len(sums), design.n_rows)
        self._costs = sizes + 30.0

    def confine(self, reach: float) -> None:
        """Let no variable move any score by more than `reach`, beyond which the model is poor."""
        room, penalty = np.append(reach / self._largest, np.inf), self._penalty
        self._box = self._coef - room, self._coef + room
        lower, upper = (
            np.maximum(penalty.lower, self._box[0]),
            np.minimum(penalty.upper, self._box[1]),
        )
        self._penalty = replace(penalty, lower=lower, upper=upper)

    def is_confined(self) -> bool:
        return bool(((self._coef == self._box[0]) | (self._coef == self._box[1])).any())

    def sweep(self, seed: int = 0) -> float:
        """Minimise over each variable, in turn or in the order of a seed; return the gain."""
        coef, moves, parts, size = self._coef, self._moves, self._penalty.parts, len(self._costs)
        unknowns, order = (coef, moves, self._drift, np.empty(size)), np.empty(size, np.int64)
        gain = _sweep(self._lines, parts, self._columns, self._costs, order, unknowns, seed)
        if not self._is_centred and self._penalty.is_movable[-1] and self._total > 0:
            pull = self._total * coef[-1] - self._gradient[-1] - self._roots @ moves
            move = math.copysign(max(abs(pull) - parts[0][-1], 0), pull)
            move = move / (self._total + parts[1][-1]) - coef[-1]
            coef[-1] += move
            moves += move * self._roots
            gain += self._total * move * move / 2
        return gain

    def descend(self, forcing: float, least_gain: float) -> bool:
        """Sweep until that gains very little, or a small share of the total; say if it did."""
        total, gain = 0.0, math.inf
        for sweeps in range(1, MOST_SWEEPS + 1):
            last, gain = gain, self.sweep(sweeps)
            total += gain
            # If the gains fall geometrically, this bounds what is left.
            left = gain * max(sweeps, gain / max(last - gain, 0.01 * gain, 1e-300))
            if gain == 0 or (sweeps > 1 and not left > max(forcing * total, least_gain)):
                return True
        return False

    def minimiser(self) -> Floats:
        coef = self._coef.copy()
        if self._is_centred:
            coef[-1] -= self._drift[0] + self._gradient[-1] / self._total
        return coef
