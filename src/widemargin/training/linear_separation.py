"""Notices an unpenalised logistic fit that has no optimum, because its classes are separable."""

import numpy as np

from widemargin.native.arrays import Array, Floats
from widemargin.solvers.linear.losses import Softmax
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.training.cautions import Caution
from widemargin.training.linear_targets import Targets

_MESSAGE = (
    "The classes are separable, or one is from the others, so with no penalty there is no best "
    "fit: the coefficients grow without limit, and those returned are only large. Use a finite C."
)


def is_unrestrained(penalty: ElasticPenalty, C: float) -> bool:
    """Return whether nothing keeps the coefficients from growing."""
    is_penalised = C < np.inf and (penalty.l1[:-1].any() or penalty.l2[:-1].any())
    is_endless = np.isinf(penalty.lower) | np.isinf(penalty.upper) | ~penalty.is_movable
    return not is_penalised and bool(is_endless.all())


def misplaced(scores: Floats, targets: Targets) -> Array:
    """Count the rows on the wrong side of each output; scores are `[row, output]`."""
    is_used, each = targets.weights > 0, targets.each
    scores = scores[is_used].T
    if targets.mixing is not None:
        scores = targets.mixing.T @ scores
    if isinstance(each[0].loss, Softmax):
        top_two = np.sort(scores, axis=0)[-2:]
        scores = scores - np.where(scores == top_two[1], top_two[0], top_two[1])
        signs = np.where(each[0].values[is_used] == np.arange(len(scores))[:, None], 1, -1)
    else:
        signs = np.array([target.values[is_used] for target in each])
    return np.count_nonzero(signs * scores <= 0, axis=1)


def separation(n_misplaced: Array) -> list[Caution]:
    """Point out that some class is set wholly apart."""
    return [] if n_misplaced.all() else [Caution("convergence", _MESSAGE)]
