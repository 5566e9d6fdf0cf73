"""Minimises a quadratic, given by its Gram matrix, plus a separable penalty.

Coordinate descent finds which variables rest at zero or at a bound. The others span a *face*, on
which the problem is smooth, and a Cholesky factor that follows the face solves it exactly. The two
are given about equal time, so that correlated columns and large supports are both served.
"""

import math
from typing import NamedTuple

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled, inner
from widemargin.rows.lines import add_multiple
from widemargin.solvers import factor as cholesky
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.penalties import Separable, proximal
from widemargin.solvers.linear.problem import Job

# This share is added to the diagonal, so that dependent columns can join the factor. A step on the
# face then runs along the dependence until a variable comes to rest.
_JITTER = 1e-11
# Multiply-adds in one call, about a twentieth of a second.
_CALL_WORK = 3e8
# With exact steps on the face, more sweeps than this mean that rounding has the upper hand.
_MOST_SWEEPS = 5000


class Face(NamedTuple):
    factor: Floats
    members: Indices  # the variables in the factor, in its order; the last item is their number
    is_member: Indices
    scratch: Floats


def empty_face(size: int) -> Face:
    members, is_member = np.zeros((2, size + 1), np.int64)
    return Face(np.empty((size, size)), members, is_member, np.empty((3, size)))


@inner
def _sweep(
    gram: Floats, parts: Separable, strength: float, coef: Floats, gradient: Floats
) -> tuple[float, int]:
    """Minimise over each variable in turn; return the gain, and how many of them moved."""
    l1, l2, lower, upper = parts
    gain, n_moved = 0.0, 0
    for j in range(len(coef)):
        square = gram[j, j]
        stiffness = square + strength * l2[j]
        pull = square * coef[j] - gradient[j] if square > 0 else 0.0
        move = proximal(pull, stiffness, strength * l1[j], lower[j], upper[j]) - coef[j]
        if move != 0:
            coef[j] += move
            add_multiple(move, gram[j], gradient)
            gain += 0.5 * stiffness * move * move
            n_moved += 1
    return gain, n_moved


@inner
def _is_loose(gram: Floats, parts: Separable, coef: Floats, j: int) -> bool:
    l1, _, lower, upper = parts
    return (coef[j] != 0 or l1[j] == 0) and lower[j] < coef[j] < upper[j] and gram[j, j] > 0


@inner
def _leave(face: Face, position: int) -> None:
    size = face.members[-1]
    cholesky.delete(face.factor, size, position)
    face.is_member[face.members[position]] = 0
    for i in range(position, size - 1):
        face.members[i] = face.members[i + 1]
    face.members[-1] = size - 1


@inner
def _follow(gram: Floats, parts: Separable, strength: float, coef: Floats, face: Face) -> None:
    """Bring the factor to the variables that are loose now."""
    members = face.members
    for position in range(members[-1] - 1, -1, -1):
        if not _is_loose(gram, parts, coef, members[position]):
            _leave(face, position)
    for j in range(len(coef)):
        if not face.is_member[j] and _is_loose(gram, parts, coef, j):
            size = members[-1]
            products = face.scratch[0][:size]
            for i in range(size):
                products[i] = gram[j, members[i]]
            square = gram[j, j] + strength * parts[1][j]
            jitter = _JITTER * square
            if cholesky.append(face.factor, products, square + jitter) > jitter / 2:
                members[size], face.is_member[j], members[-1] = j, 1, size + 1


@inner
def _solve_face(
    gram: Floats, parts: Separable, strength: float, coef: Floats, gradient: Floats, face: Face
) -> int:
    """Head for the face's minimum, shedding each variable that comes to rest; count the solves."""
    l1, l2, lower, upper = parts
    members, slopes, before = face.members, face.scratch[1], face.scratch[2]
    for j in range(len(coef)):
        before[j] = coef[j]
        slopes[j] = gradient[j] + strength * (l2[j] * coef[j] + math.copysign(l1[j], coef[j]))
    n_solves, blocker = 0, 0
    while blocker >= 0:
        moves = face.scratch[0][: members[-1]]
        for i in range(len(moves)):
            moves[i] = -slopes[members[i]]
        cholesky.solve(face.factor, moves)
        n_solves += 1
        step, blocker, rest = 1.0, -1, 0.0
        for i in range(len(moves)):
            j = members[i]
            wall = upper[j] if moves[i] > 0 else lower[j]
            if l1[j] > 0 and coef[j] * moves[i] < 0 and wall * moves[i] > 0:
                wall = 0.0
            if abs(wall - coef[j]) < step * abs(moves[i]):
                step, blocker, rest = abs((wall - coef[j]) / moves[i]), i, wall
        for i in range(len(moves)):
            coef[members[i]] += step * moves[i]
            slopes[members[i]] *= 1 - step
        if blocker >= 0:
            coef[members[blocker]] = rest
            _leave(face, blocker)
    for j in range(len(coef)):
        if coef[j] != before[j]:
            add_multiple(coef[j] - before[j], gram[j], gradient)
    return n_solves


@compiled
def _descend(
    gram: Floats,
    parts: Separable,
    strengths: Floats,
    least_gain: float,
    coefs: Floats,
    gradients: Floats,
    sweeps: Indices,
    is_done: Array,
    face_parts: tuple[Array, ...],
    progress: Floats,
    most_sweeps: int,
) -> None:
    """Go on from `progress`.

    That is the number of the strength in hand, the time owed to the face, and whether the face has
    to be solved before the end.
    """
    face, work, width = Face(*face_parts), 0.0, len(gram)
    has_l2 = False
    for l2 in parts[1]:
        has_l2 |= l2 > 0
    while progress[0] < len(strengths) and work < _CALL_WORK:
        k = int(progress[0])
        coef, gradient, strength = coefs[k], gradients[k], strengths[k]
        if k > 0 and sweeps[k] == 0:
            for j in range(width):
                coef[j], gradient[j] = coefs[k - 1, j], gradients[k - 1, j]
                face.is_member[j] *= not has_l2  # the factor's diagonal has changed
            face.members[-1] *= not has_l2
            if face.members[-1] > 0:
                _solve_face(gram, parts, strength, coef, gradient, face)
        gain, n_moved = _sweep(gram, parts, strength, coef, gradient)
        sweeps[k] += 1
        spent = (n_moved + 20.0) * (width + 20.0)
        work += spent
        is_quiet = not gain > least_gain
        is_done[k] = is_quiet and not progress[2]
        if is_done[k] or sweeps[k] >= most_sweeps:
            progress[0] += 1
            progress[1] = 0.0
            if face.members[-1] > 0 and not has_l2:
                _follow(gram, parts, strength, coef, face)
            continue
        progress[1] += spent
        size, n_changes = 0, 0
        for j in range(width):
            is_loose = _is_loose(gram, parts, coef, j)
            size += is_loose
            n_changes += is_loose != face.is_member[j]
        unit = size * (size + 60.0)
        if is_quiet or progress[1] >= 0.25 * n_changes * unit:
            _follow(gram, parts, strength, coef, face)
            n_solves = _solve_face(gram, parts, strength, coef, gradient, face)
            progress[1], progress[2] = -0.5 * (n_solves - 1) * unit, False
            work += (n_changes + 2 * n_solves) * unit


class GramPath(NamedTuple):
    """For each strength of the penalty: the minimum, and the quadratic's gradient there."""

    coefs: Floats
    gradients: Floats
    sweeps: Indices
    is_done: Array


def descend_gram(
    gram: Floats,
    parts: Separable,
    coef: Floats,
    gradient: Floats,
    strengths: Floats,
    least_gain: float,
    most_sweeps: int | None,
    run: Run,
    solves_face: bool = False,
) -> Job[GramPath]:
    """Start at `coef`, where the quadratic has `gradient`, and take each strength in turn.

    A strength is done with when a sweep gains no more than `least_gain`. Sweeps hardly move along
    nearly dependent columns; `solves_face` makes sure that something else has tried.
    """
    coefs, gradients = np.empty((2, len(strengths), len(gram)))
    coefs[0], gradients[0] = coef, gradient
    path = GramPath(coefs, gradients, np.zeros(len(coefs), np.int64), np.zeros(len(coefs), bool))
    face, progress = tuple(empty_face(len(gram))), np.array([0.0, 0.0, solves_face])
    while True:
        most = 1 if run.is_out_of_time() else min(most_sweeps or _MOST_SWEEPS, _MOST_SWEEPS)
        _descend(gram, parts, strengths, least_gain, *path, face, progress, most)
        if progress[0] == len(strengths):
            return path
        yield 2.0 ** (10 * (1 - progress[0] / len(strengths)))
