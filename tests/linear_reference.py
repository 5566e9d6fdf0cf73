"""Slow, obvious statements of the linear objectives, and of what makes a fit their optimum."""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logsumexp, softmax

STORAGES = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "csr": sp.csr_matrix,
    "csc": sp.csc_array,
}


def made_data(n_rows=80, n_features=6, n_classes=None, seed=0, density=0.7):
    """Return correlated columns with zeros among them, and noisy values or labels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)) + 0.7 * rng.normal(size=(n_rows, 1)) + 0.5
    X *= rng.random(X.shape) < density
    truth = rng.normal(size=(n_features, n_classes or 1)) * (np.arange(n_features) < 12)[:, None]
    scores = X @ truth + rng.normal(size=(n_rows, n_classes or 1)) * 1.5
    if n_classes is None:
        return X, scores[:, 0] + 3
    return X, (scores - scores.mean(axis=0)).argmax(axis=1)


def _losses(model, X, y):
    """Return each row's loss and its slopes by the scores, a column for each output."""
    scores = X @ np.atleast_2d(model.coef_).T + model.intercept_
    name = type(model).__name__
    loss = getattr(model, "loss", "logistic" if "Logistic" in name else "squared_error")
    if hasattr(model, "classes_"):
        marks = np.asarray(y)[:, None] == model.classes_[-scores.shape[1] :]
        if loss == "logistic" and scores.shape[1] > 1 and model.multi_class != "ovr":
            return logsumexp(scores, axis=1) - scores[marks], softmax(scores, axis=1) - marks
        y = 2.0 * marks - 1
    y = np.reshape(y, scores.shape)
    if loss == "logistic":
        return np.logaddexp(0, -y * scores).sum(axis=1), -y * expit(-y * scores)
    if loss == "squared_error":
        return np.square(scores - y).sum(axis=1), 2 * (scores - y)
    if "hinge" in loss:
        excess, side = np.maximum(1 - y * scores, 0), -y
    else:
        excess, side = np.maximum(abs(scores - y) - model.epsilon, 0), np.sign(scores - y)
    if "squared" in loss:
        return np.square(excess).sum(axis=1), 2 * excess * side
    return excess.sum(axis=1), (excess > 0) * side


def _terms(model, n_features, weights):
    """Return the multiplier of the summed loss, and each column's l1 and l2; the intercept last."""
    name, share = type(model).__name__, getattr(model, "l1_ratio", 0) or 0
    share = 1 if getattr(model, "penalty", None) == "l1" else share
    if hasattr(model, "C"):
        cost, strength = (model.C, 1.0) if model.C < np.inf else (1.0, 0.0)
    elif name.startswith("Ridge"):
        cost, strength = 1.0, 2 * model.alpha
    else:
        cost, strength = 0.5 / weights.sum(), model.alpha
    factors = np.ones(n_features) if model.penalty_factor is None else model.penalty_factor
    factors = np.where(np.isinf(factors), 0, factors)
    column = getattr(model, "intercept_scaling", None) or np.inf
    l1 = strength * share * np.append(factors, 1 / column)
    return cost, l1, strength * (1 - share) * np.append(factors, 1 / column**2)


def _coefficients(model):
    coef = np.atleast_2d(model.coef_)
    return np.column_stack([coef, np.broadcast_to(model.intercept_, len(coef))])


def objective(model, X, y, weights=None):
    weights = np.ones(X.shape[0]) if weights is None else weights
    (cost, l1, l2), coef = _terms(model, X.shape[1], weights), _coefficients(model)
    return cost * weights @ _losses(model, X, y)[0] + (l1 * abs(coef) + l2 * coef**2 / 2).sum()


def kkt_violation(model, X, y, weights=None):
    """For a loss without corners: how far a proximal gradient step of length 1 would move."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    (cost, l1, l2), coef = _terms(model, X.shape[1], weights), _coefficients(model)
    slopes = cost * weights[:, None] * _losses(model, X, y)[1]
    moved = coef - np.vstack([X.T @ slopes, slopes.sum(axis=0)]).T - l2 * coef
    moved = np.sign(moved) * np.maximum(abs(moved) - l1, 0)
    lower = 0 if getattr(model, "positive", False) else model.lower_bounds
    if lower is not None or model.upper_bounds is not None:
        moved[:, :-1] = np.clip(moved[:, :-1], lower, model.upper_bounds)
    if model.penalty_factor is not None:
        moved[:, :-1] *= np.isfinite(model.penalty_factor)
    moved[:, -1] *= model.fit_intercept
    return abs(moved - coef).max()
