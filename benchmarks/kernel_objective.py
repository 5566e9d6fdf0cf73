"""The dual objective of a fitted SVM, recomputed in float64 from its public attributes."""

from itertools import combinations

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels


def _quadratic(model, gamma, vectors, coef):
    vectors, coef = vectors[coef != 0], coef[coef != 0]
    settings = {"gamma": gamma, "degree": model.degree, "coef0": model.coef0}
    total = 0.0
    for start in range(0, len(coef), 2000):
        rows = slice(start, start + 2000)
        block = pairwise_kernels(
            vectors[rows], vectors, metric=model.kernel, filter_params=True, **settings
        )
        total += coef[rows] @ block @ coef
    return total / 2


def _pairs(dual_coef, labels):
    """Yield each class pair's coefficients, over all the support vectors."""
    for first, second in combinations(range(len(dual_coef) + 1), 2):
        yield (labels == first) * dual_coef[second - 1] + (labels == second) * dual_coef[first]


def dual_objective(name, model, X, y):
    variance = X.multiply(X).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
    gamma = 1 / (X.shape[1] * variance) if model.gamma == "scale" else model.gamma
    dual_coef = sp.csr_array(model.dual_coef_).toarray().astype(np.float64)
    vectors, targets = X[model.support_], y[model.support_]
    if name in ("SVC", "NuSVC"):
        total = 0.0
        for coef in _pairs(dual_coef, np.searchsorted(model.classes_, targets)):
            quadratic, mass = _quadratic(model, gamma, vectors, coef), np.abs(coef).sum()
            # A nu-SVC is rescaled to margin 1; dividing by its mass undoes that.
            total += quadratic - mass if name == "SVC" else quadratic / mass**2
        return total
    coef = dual_coef[0]
    total = _quadratic(model, gamma, vectors, coef)
    if name != "OneClassSVM":
        total -= targets @ coef
    return total + (model.epsilon * np.abs(coef).sum() if name == "SVR" else 0.0)
