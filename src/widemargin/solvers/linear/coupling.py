"""The Hessian of several outputs together, from blocks for each pair or from one product."""

from itertools import combinations_with_replacement

import numpy as np

from widemargin.native.arrays import Array, Floats
from widemargin.rows.design import Roughness
from widemargin.rows.matrix import to_dense
from widemargin.rows.sampling import weighted_sample
from widemargin.solvers.linear.losses import CoupledTerms
from widemargin.solvers.linear.risk import DesignRisk, Risk, is_of_matrix

_CALL_NANOSECONDS = 40e3
_BLOCK_VALUES = 2**17
_SAMPLED_ROWS_A_VARIABLE = 5


def _costs(risk: Risk, n_outputs: int, size: int, share: float = 1.0) -> tuple[float, float]:
    """Return the times by pairs and by one product, for `size` variables in all."""
    block = share * risk.hessian_nanoseconds(size // n_outputs) / 2 + _CALL_NANOSECONDS
    is_at_hand = is_of_matrix(risk)
    product = share * risk.n_rows * size * (1.5 + 0.012 * size) + n_outputs * block
    return n_outputs * (n_outputs + 1) / 2 * block, product if is_at_hand else np.inf


def joint_nanoseconds(risk: Risk, size: int) -> float:
    return min(_costs(risk, risk.shape[0], size))


def sampled_nanoseconds(risk: Risk) -> float:
    """Return the time for the joint Hessian of `sampled`; infinite where there is no such thing."""
    if not is_of_matrix(risk):
        return np.inf
    size = risk.shape[0] * risk.shape[1]
    share = min(_SAMPLED_ROWS_A_VARIABLE * size / risk.n_rows, 1.0)
    return min(_costs(risk, risk.shape[0], size, share)) + 6 * _CALL_NANOSECONDS


def sampled(risk: Risk, coef: Floats) -> Risk:
    """Return a risk of fewer rows, with about the same Hessian at `coef`."""
    assert is_of_matrix(risk)
    design, bends = risk.design, risk.terms(coef).curvatures.sum(axis=0)
    bends *= design.leverages
    rows, kept = weighted_sample(bends, _SAMPLED_ROWS_A_VARIABLE * coef.size)
    if len(rows) == 0:
        return risk
    some, weights = design.of_rows(rows), risk.weights[rows]
    return DesignRisk(some, risk.loss, risk.targets[rows], weights * (kept / bends[rows]))


def _couplings(risk: Risk, coef: Floats, chosen: Array) -> Floats:
    """Return softmax's Hessian, but for the blocks of one output with itself."""
    assert is_of_matrix(risk)
    design, terms, (outputs, columns) = risk.design, risk.terms(coef), np.nonzero(chosen)
    assert isinstance(terms, CoupledTerms)
    used, places = np.unique(columns, return_inverse=True)
    X = design.X if len(used) == chosen.shape[1] else design.X[:, used[:-1]]
    total, step = np.zeros((len(columns),) * 2), max(256, _BLOCK_VALUES // len(columns))
    for first in range(0, risk.n_rows, step):
        some = slice(first, first + step)
        rows = np.ones((len(used), len(risk.weights[some])))
        rows[:-1] = (to_dense(X[some]) - design.shift[used[:-1]]).T
        spread = (rows * np.sqrt(risk.weights[some]))[places]
        spread *= terms.probabilities[outputs, some]
        total -= spread @ spread.T
    return total


def joint_hessian(risk: Risk, coef: Floats, chosen: Array, rough: Roughness) -> Floats:
    """Return the Hessian of the `chosen` variables. An output that has any has its intercept."""

    def block(k: int, m: int) -> Floats:
        either = (chosen[k] | chosen[m]).nonzero()[0]
        columns = None if len(either) == chosen.shape[1] else either[:-1]
        found = risk.hessian(coef, (k, m), columns, rough)
        return found if k == m else found[chosen[k, either]][:, chosen[m, either]]

    outputs = chosen[:, -1].nonzero()[0].tolist()
    if len(outputs) == 1:
        return block(outputs[0], outputs[0])
    ends = np.cumsum(np.count_nonzero(chosen, axis=1)).tolist()
    spans, size = list(map(slice, [0, *ends], ends)), ends[-1]
    by_pairs, by_product = _costs(risk, len(outputs), size)
    hessian = _couplings(risk, coef, chosen) if by_product < by_pairs else np.empty((size, size))
    for k, m in combinations_with_replacement(outputs, 2):
        if k == m or by_pairs <= by_product:
            hessian[spans[k], spans[m]] = found = block(k, m)
            hessian[spans[m], spans[k]] = found.T
    return hessian
