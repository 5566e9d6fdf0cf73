"""Ridge's exact leave-one-out errors for many strengths, from one eigendecomposition.

A row's error when it is left out is its error in the whole fit over one less its leverage. See
Rifkin and Lippert (2007), "Notes on Regularized Least Squares".
"""

import numpy as np
import scipy.linalg

from widemargin.native.arrays import Floats
from widemargin.native.threads import run_tasks, thread_count
from widemargin.rows.design import MatrixDesign
from widemargin.rows.matrix import to_dense
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.ridge import RidgeDual

_BLOCK_VALUES = 2**16


def primal_errors(
    design: MatrixDesign,
    gram: Floats,
    weights: Floats,
    values: Floats,
    penalty: ElasticPenalty,
    strengths: Floats,
) -> Floats:
    """Return `[strength, target, row]`."""
    is_live = penalty.is_movable & (gram.diagonal() + penalty.l2 > 0)
    l2, middle = np.diag(penalty.l2[is_live]), float(np.exp(np.log(strengths).mean()))
    system = gram[np.ix_(is_live, is_live)] + middle * l2
    system.reshape(-1)[:: len(system) + 1] *= 1 + 1e-14
    # Taken relative to a penalised Gram matrix, the spectrum is indifferent to the columns' units.
    spectrum, live_basis = scipy.linalg.eigh(l2, system, check_finite=False)
    basis = np.zeros((len(gram), len(system)))
    basis[is_live] = live_basis
    inverses = 1 / (1 + np.outer(strengths - middle, spectrum))
    coefs = inverses[:, None] * (design.transposed_times(values * weights) @ basis)
    errors = np.empty((len(strengths), *values.shape))
    step = max(256, _BLOCK_VALUES // len(gram))

    @np.errstate(all="ignore")
    def leave_out(block: int) -> None:
        some = slice(block * step, (block + 1) * step)
        rows = (to_dense(design.X[some]) - design.shift) @ basis[:-1] + basis[-1]
        fitted = (coefs.reshape(-1, len(system)) @ rows.T).reshape(*coefs.shape[:2], -1)
        leverage = inverses @ np.square(rows, out=rows).T * weights[some]
        errors[..., some] = (values[:, some] - fitted) / (1 - leverage)[:, None]

    n_blocks = -(-design.n_rows // step)
    run_tasks(leave_out, n_blocks, thread_count(design.n_jobs) if n_blocks > 1 else 1)
    return errors


def dual_errors(dual: RidgeDual, values: Floats, strengths: Floats) -> Floats:
    """Return `[strength, target, row]`, with 0 for a row of no weight."""
    spectrum, basis = scipy.linalg.eigh(dual.kernel, check_finite=False, driver="evd")
    inverses = 1 / (np.maximum(spectrum, 0) + strengths[:, None])
    multipliers = inverses[:, None] * ((values * dual.roots) @ basis) @ basis.T
    diagonals = inverses @ np.square(basis).T - np.outer(1 / (dual.pin + strengths), dual.level**2)
    return np.where(dual.roots > 0, multipliers / (diagonals[:, None] * dual.roots), 0.0)
