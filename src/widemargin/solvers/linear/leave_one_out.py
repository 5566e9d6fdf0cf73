"""Ridge's exact leave-one-out errors for several strengths.

A row's error when it is left out is its error in the whole fit over one less its leverage. See
Rifkin and Lippert (2007), "Notes on Regularized Least Squares".
"""

from collections.abc import Callable, Iterator

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.native.threads import run_tasks, thread_count
from widemargin.rows.design import MatrixDesign
from widemargin.rows.matrix import to_dense
from widemargin.solvers.linear.aside import aside
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.ridge import RidgeDual
from widemargin.solvers.whitening import whitener_of

_BLOCK_VALUES = 2**16
# Nanoseconds for each unit of the size cubed, and for a multiply-add in a product of matrices.
_EIGEN_COST, _FACTOR_COST, _PRODUCT_COST = 0.15, 0.02, 0.015
_LEAST_FACTORED_SIZE, _LEAST_PIVOT = 100, 1e-9

# `basis * inverses[k] @ basis.T` is the inverse of the system at the k-th of `some` strengths.
Inverses = tuple[slice, Floats, Floats]


def _inverses(
    system_at: Callable[[float], Floats],
    spectral: Callable[[], tuple[Floats, Floats]],
    strengths: Floats,
    n_turned_rows: int,
    size: int,
    n_jobs: int | None,
) -> Iterator[Inverses]:
    """Factor the system at each of a few strengths; or else find eigenvectors, which serve all."""
    turning = _PRODUCT_COST * n_turned_rows / size
    is_factored = len(strengths) * (_FACTOR_COST + turning) < _EIGEN_COST + turning
    for k, strength in enumerate(strengths.tolist()):
        if is_factored and size >= _LEAST_FACTORED_SIZE:
            kept, whitener = whitener_of(system_at(strength), _LEAST_PIVOT, n_jobs)
            if len(kept) == size:
                whitener = whitener.take(np.argsort(kept), axis=1)
                yield slice(k, k + 1), whitener.T, np.ones((1, size))
                continue
        basis, inverses = spectral()
        yield slice(k, None), basis, inverses[k:]
        return


def _fill_primal(
    design: MatrixDesign,
    weights: Floats,
    values: Floats,
    basis: Floats,
    inverses: Floats,
    errors: Floats,
) -> None:
    coefs = inverses[:, None] * (design.transposed_times(values * weights) @ basis)
    step = max(256, _BLOCK_VALUES // len(basis))

    @np.errstate(all="ignore")
    def leave_out(block: int) -> None:
        some = slice(block * step, (block + 1) * step)
        rows = (to_dense(design.X[some]) - design.shift) @ basis[:-1] + basis[-1]
        fitted = (coefs.reshape(-1, basis.shape[1]) @ rows.T).reshape(*coefs.shape[:2], -1)
        leverage = inverses @ np.square(rows, out=rows).T * weights[some]
        errors[..., some] = (values[:, some] - fitted) / (1 - leverage)[:, None]

    n_blocks = -(-design.n_rows // step)
    run_tasks(leave_out, n_blocks, thread_count(design.n_jobs) if n_blocks > 1 else 1)


def primal_errors(
    design: MatrixDesign,
    gram: Floats,
    weights: Floats,
    values: Floats,
    penalty: ElasticPenalty,
    strengths: Floats,
) -> Floats:
    """Return `[strength, target, row]`."""
    live = np.flatnonzero(penalty.is_movable & (gram.diagonal() + penalty.l2 > 0))

    def system_at(strength: float) -> Floats:
        system = gram[np.ix_(live, live)]
        system.flat[:: len(live) + 1] = (system.diagonal() + strength * penalty.l2[live]) * (
            1 + 1e-14
        )
        return system

    def spectral() -> tuple[Floats, Floats]:
        # Taken relative to a penalised Gram matrix, the spectrum is indifferent to the units.
        middle, whitener = float(np.exp(np.log(strengths).mean())), np.zeros((len(live),) * 2)
        kept, triangle = whitener_of(system_at(middle), 1e-15, design.n_jobs)
        whitener[: len(kept), kept] = triangle

        def decompose(root: Floats) -> tuple[Floats, Floats]:
            spectrum, turn = np.linalg.eigh(root @ root.T)
            return spectrum, whitener.T @ turn

        spectrum, basis = aside(decompose, whitener * np.sqrt(penalty.l2[live]))
        return basis, 1 / (1 + np.outer(strengths - middle, spectrum))

    errors, basis = np.empty((len(strengths), *values.shape)), np.zeros((len(gram), len(live)))
    given = strengths, design.n_rows, len(live), design.n_jobs
    for some, basis[live], inverses in _inverses(system_at, spectral, *given):
        _fill_primal(design, weights, values, basis, inverses, errors[some])
    return errors


def dual_errors(dual: RidgeDual, values: Floats, strengths: Floats, n_jobs: int | None) -> Floats:
    """Return `[strength, target, row]`, with 0 for a row of no weight."""

    def spectral() -> tuple[Floats, Floats]:
        spectrum, basis = aside(np.linalg.eigh, dual.kernel)
        return basis, 1 / (np.maximum(spectrum, 0) + strengths[:, None])

    errors = np.empty((len(strengths), *values.shape))
    given = strengths, 0, len(dual.kernel), n_jobs
    for some, basis, inverses in _inverses(dual.system_at, spectral, *given):
        multipliers = inverses[:, None] * ((values * dual.roots) @ basis) @ basis.T
        diagonals = inverses @ np.square(basis, out=basis).T
        diagonals -= np.outer(1 / (dual.pin + strengths[some]), dual.level**2)
        errors[some] = np.where(dual.roots > 0, multipliers / (diagonals[:, None] * dual.roots), 0)
    return errors
