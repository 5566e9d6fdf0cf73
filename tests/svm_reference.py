"""The conditions for an optimum, in slow and obvious float64, from public attributes alone."""

from itertools import combinations

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels


def blobs(n_rows, n_features=4, n_classes=2, spread=1.0, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    centres = spread * rng.normal(size=(n_classes, n_features))
    return centres[y] + rng.normal(size=(n_rows, n_features)), y


def dense(X):
    return X.toarray() if sp.issparse(X) else np.asarray(X)


def kernel_matrix(model, X):
    settings = {"gamma": model.gamma_, "degree": model.degree, "coef0": model.coef0}
    X = dense(X).astype(np.float64)
    return pairwise_kernels(X, metric=model.kernel, filter_params=True, **settings)


def coefficients(model, n_rows):
    coef = np.zeros((model.dual_coef_.shape[0], n_rows))
    coef[:, model.support_] = dense(model.dual_coef_)
    return coef


def contests(model, y):
    """Yield each subproblem's rows, signs, coefficients and intercept."""
    coef, labels = coefficients(model, len(y)), np.searchsorted(model.classes_, y)
    if len(model.classes_) == 2:
        yield np.arange(len(y)), 2.0 * labels - 1, coef[0], model.intercept_[0]
    elif model.multiclass == "ovr":
        for k, intercept in enumerate(model.intercept_):
            yield np.arange(len(y)), 2.0 * (labels == k) - 1, coef[k], intercept
    else:
        pairs = combinations(range(len(model.classes_)), 2)
        for (i, j), intercept in zip(pairs, model.intercept_, strict=True):
            rows = np.flatnonzero((labels == i) | (labels == j))
            is_first = labels[rows] == i
            pair_coef = np.where(is_first, coef[j - 1, rows], coef[i, rows])
            yield rows, 2.0 * is_first - 1, pair_coef, intercept


def _violation(rising, falling, coef, lower, upper):
    """Check feasibility; return the gap between the gradients that can fall and that can rise."""
    slack = 1e-9 * np.abs(coef).max(initial=0)
    assert np.all((lower - slack <= coef) & (coef <= upper + slack))
    highest = falling[coef > lower + slack].max(initial=-np.inf)
    return highest - rising[coef < upper - slack].min(initial=np.inf)


def svc_violation_and_objective(model, X, y, weights=None):
    K, worst, objective = kernel_matrix(model, X), 0.0, 0.0
    caps = model.C * (np.ones(len(y)) if weights is None else weights)
    for rows, signs, coef, _ in contests(model, y):
        assert abs(coef.sum()) <= 1e-9 * np.abs(coef).sum()
        scores = K[np.ix_(rows, rows)] @ coef
        lower, upper = np.where(signs < 0, -caps[rows], 0), np.where(signs > 0, caps[rows], 0)
        worst = max(worst, _violation(scores - signs, scores - signs, coef, lower, upper))
        objective += coef @ (scores / 2 - signs)
    return worst, objective


def svr_violation(model, X, y):
    (coef,) = coefficients(model, len(y))
    assert abs(coef.sum()) <= 1e-9 * np.abs(coef).sum()
    errors = kernel_matrix(model, X) @ coef - y
    rising = errors + model.epsilon * np.where(coef >= 0, 1, -1)
    falling = errors + model.epsilon * np.where(coef > 0, 1, -1)
    return _violation(rising, falling, coef, -model.C, model.C)


def _breach(excess, sizes, caps):
    """A row with `excess` loss must be at its cap, and one with room to spare must be at zero."""
    assert np.all((sizes >= 0) & (sizes <= caps * (1 + 1e-9)))
    slack = 1e-9 * sizes.max(initial=0)
    return max(excess[sizes < caps - slack].max(initial=0), -excess[sizes > slack].min(initial=0))


def breach_with_intercept(model, X, y, weights):
    """For any of the five machines: the worst breach of the conditions by its own scores."""
    K, name = kernel_matrix(model, X), type(model).__name__
    if name.endswith("SVC"):
        weights, worst = weights * model.class_weight_[np.searchsorted(model.classes_, y)], 0.0
        for rows, signs, coef, intercept in contests(model, y):
            assert abs(coef.sum()) <= 1e-9 * np.abs(coef).sum()
            C = model.C if name == "SVC" else np.abs(coef).sum() / (model.nu * weights[rows].sum())
            margins = signs * (K[np.ix_(rows, rows)] @ coef + intercept)
            worst = max(worst, _breach(1 - margins, signs * coef, C * weights[rows]))
        return worst
    (coef,) = coefficients(model, len(y))
    scores = K @ coef + model.intercept_
    if name == "OneClassSVM":
        np.testing.assert_allclose(coef.sum(), model.nu * weights.sum())
        return _breach(-scores, coef, weights)
    assert abs(coef.sum()) <= 1e-9 * np.abs(coef).sum()
    caps, errors = model.C * weights, y - scores
    excess = np.where(coef == 0, np.abs(errors), np.sign(coef) * errors)
    if name == "SVR":
        return _breach(excess - model.epsilon, np.abs(coef), caps)
    # NuSVR's tube is as narrow as the rows below their caps allow, and has no width if nu is slack.
    unspent = 1 - np.abs(coef).sum() / (model.nu * caps.sum())
    assert unspent > -1e-9
    tube = excess[np.abs(coef) < caps * (1 - 1e-9)].max(initial=0) * (unspent < 1e-9)
    return _breach(excess - tube, np.abs(coef), caps)
