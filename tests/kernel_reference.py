"""Each kernel by its definition: slow and obvious."""

from collections import Counter
from itertools import combinations

import numpy as np
import scipy.sparse as sp

from widemargin import kernels as k


def _ratio(top, bottom):
    return np.divide(top, bottom, out=np.zeros(bottom.shape), where=bottom > 0)


def _numeric(kernel, X, Y):
    x, z = X[:, None], Y[None]
    match kernel:
        case k.Linear():
            return X @ Y.T
        case k.Polynomial():
            return (kernel.gamma * X @ Y.T + kernel.coef0) ** kernel.degree
        case k.Sigmoid():
            return np.tanh(kernel.gamma * X @ Y.T + kernel.coef0)
        case k.Gaussian():
            return np.exp(-kernel.gamma * np.square(x - z).sum(axis=2))
        case k.Laplacian():
            return np.exp(-kernel.gamma * np.abs(x - z).sum(axis=2))
        case k.ChiSquare(additive=True):
            return _ratio(2 * x * z, x + z).sum(axis=2)
        case k.ChiSquare():
            return np.exp(-kernel.gamma * _ratio(np.square(x - z), x + z).sum(axis=2))
    return np.minimum(x, z).sum(axis=2)


def _features(kernel, text):
    features = Counter()
    if isinstance(kernel, k.Spectrum):
        features.update(text[i : i + kernel.k] for i in range(len(text) - kernel.k + 1))
    elif isinstance(kernel, k.Subsequence):
        for places in combinations(range(len(text)), kernel.k):
            span = places[-1] - places[0] + 1
            features["".join(text[i] for i in places)] += kernel.decay**span
    else:
        for d in range(1, kernel.degree + 1):
            weight = 2 * (kernel.degree - d + 1) / (kernel.degree * (kernel.degree + 1))
            for i in range(len(text) - d + 1):
                features[i, text[i : i + d]] = weight**0.5
    norm = sum(value**2 for value in features.values()) ** 0.5 if kernel.normalize else 1
    return {feature: value / norm for feature, value in features.items()}


def _strings(kernel, X, Y):
    left, right = ([_features(kernel, text) for text in rows[:, 0]] for rows in (X, Y))
    return np.array([[sum(a[f] * b.get(f, 0) for f in a) for b in right] for a in left], float)


def _table(X):
    X = X.toarray() if sp.issparse(X) else np.asarray(X, object)
    return X.reshape(len(X), -1)


def matrix(kernel, X, Y):
    X, Y = _table(X), _table(Y)
    if kernel.columns is not None:
        X, Y = _table(X[:, kernel.columns]), _table(Y[:, kernel.columns])
    match kernel:
        case k.Sum():
            return matrix(kernel.k1, X, Y) + matrix(kernel.k2, X, Y)
        case k.Product():
            return matrix(kernel.k1, X, Y) * matrix(kernel.k2, X, Y)
        case k.Multiple():
            return kernel.factor * matrix(kernel.kernel, X, Y)
        case k.Spectrum() | k.Subsequence() | k.WeightedDegree():
            return _strings(kernel, X, Y)
    return _numeric(kernel, X.astype(float), Y.astype(float))
