"""The landmark objective in plain NumPy, from an estimator's public attributes."""

import numpy as np
from scipy.special import logsumexp

LOSSES = {
    "hinge": lambda y, f, _: np.maximum(0, 1 - y * f),
    "squared_hinge": lambda y, f, _: np.maximum(0, 1 - y * f) ** 2,
    "logistic": lambda y, f, _: np.logaddexp(0, -y * f),
    "squared": lambda y, f, _: (y - f) ** 2 / 2,
    "epsilon_insensitive": lambda y, f, e: np.maximum(0, abs(y - f) - e),
    "squared_epsilon_insensitive": lambda y, f, e: np.maximum(0, abs(y - f) - e) ** 2,
}


def objective(model, X, y, kernel):
    """`kernel(A, B)` is the model's kernel."""
    coef, landmarks = model.dual_coef_, model.landmarks_
    pieces = (X[first : first + 5000] for first in range(0, len(y), 5000))
    scores = np.vstack([kernel(piece, landmarks) @ coef.T for piece in pieces]) + model.intercept_
    norm = np.vdot(coef, coef @ kernel(landmarks, landmarks) if model.penalty == "kernel" else coef)
    targets = y[:, None]
    if hasattr(model, "classes_"):
        targets = np.where(targets == model.classes_[-len(coef) :], 1, -1)
    if model.loss == "logistic" and len(coef) > 1:
        loss = logsumexp(scores, axis=1).sum() - scores[targets > 0].sum()
    else:
        loss = LOSSES[model.loss](targets, scores, getattr(model, "epsilon", 0)).sum()
    return model.C * loss + norm / 2
