"""Our kernel machines in LIBSVM's layout."""

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.given import Precomputed
from widemargin.models.kernel_model import KernelModel
from widemargin.models.libsvm import LibsvmModel
from widemargin.native.arrays import Indices
from widemargin.rows.matrix import Matrix

# Log odds well past those at which LIBSVM clips a probability.
_CERTAIN = 50.0


def serial_rows(serials: Indices) -> Matrix:
    """Return the vectors of a precomputed kernel."""
    return sp.csr_matrix(serials[:, None].astype(np.float64))


def libsvm_form(model: KernelModel, svm_type: str, labels: Indices, vectors: Matrix) -> LibsvmModel:
    """Return the model with these labels for its classes, and its vectors as a file has them.

    Of two classes, the second comes first, so that the scores keep their sign.
    """
    expansion, curves = model.expansion, model.calibration
    coef, sizes = expansion.dual_coef, expansion.class_sizes
    if model.task == "binary":
        is_second = coef[0] < 0
        order, sizes = is_second.argsort(kind="stable"), np.bincount(is_second, minlength=2)
        labels, coef, vectors = labels[::-1], coef[:, order], vectors[order]
    prob_a = prob_b = None
    if curves is not None:
        first, second = np.triu_indices(len(labels), 1)
        is_contested = model.is_trained[first] & model.is_trained[second]
        prob_a = -curves.slope
        prob_b = -np.where(is_contested, curves.offset, _CERTAIN * expansion.intercept)
    has_zero = not isinstance(expansion.kernel, Precomputed) and (vectors.indices == 0).any()
    return LibsvmModel(
        labels,
        0 if has_zero else 1,
        svm_type,
        expansion.kernel,
        vectors,
        coef,
        0.0 - expansion.intercept,
        np.empty(0, np.int64) if sizes is None else sizes,
        prob_a,
        prob_b,
    )
