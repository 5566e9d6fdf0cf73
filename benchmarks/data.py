"""Benchmark inputs: public archives with their preparation steps, and generated sets."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import PolynomialFeatures, scale


def _blobs_of(n_classes, n_rows, n_features):
    return datasets.make_classification(
        n_rows,
        n_features,
        n_informative=min(n_features, 16),
        n_redundant=0,
        n_classes=n_classes,
        random_state=0,
    )


GENERATED = {
    "made-binary": lambda: _blobs_of(2, 20_000, 30),
    "made-30-classes": lambda: _blobs_of(30, 9_000, 16),
    "made-friedman": lambda: datasets.make_friedman1(15_000, noise=1.0, random_state=0),
}


def _monomials(degree):
    return lambda X, y: (PolynomialFeatures(degree, include_bias=False).fit_transform(X), y)


STEPS = {
    "all": lambda X, y: (X, y),
    "std": lambda X, y: (scale(X), y),
    "stdy": lambda X, y: (X, scale(y)),
    "pixels": lambda X, y: (X / 255, y),
    "odd": lambda X, y: (X, y % 2),
    "tfidf": lambda X, y: (TfidfTransformer(sublinear_tf=True).fit_transform(X), y),
    "poly2": _monomials(2),
    "poly3": _monomials(3),
}


def is_available(recipe, folder):
    name = recipe.split()[0]
    return name in GENERATED or (folder is not None and Path(folder, f"{name}.npz").exists())


def _read_archive(path, with_test_rows):
    with np.load(path) as archive:
        if "X" in archive:
            X = archive["X"]
        else:
            parts = archive["data"], archive["indices"], archive["indptr"]
            X = sp.csr_matrix(parts, shape=tuple(archive["shape"]))
        n_rows = X.shape[0] if with_test_rows else int(archive.get("n_train", X.shape[0]))
        return X[:n_rows].astype(np.float64), archive["y"][:n_rows].astype(np.float64)


def load(recipe, folder):
    """Return shuffled `X, y` for a recipe such as "california std stdy"."""
    name, *steps = recipe.split()
    if name in GENERATED:
        X, y = GENERATED[name]()
    else:
        X, y = _read_archive(Path(folder, f"{name}.npz"), "all" in steps)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order], y[order]
    for step in steps:
        X, y = STEPS[step](X, y)
    return X, y


def read_strings(name, folder):
    """Return the strings and labels of "splice", "promoters" or "sms"."""
    file, separator = ("SMSSpamCollection", "\t") if name == "sms" else (f"{name}.data", ",")
    lines = Path(folder, "strings", file).read_text("utf-8").strip().split("\n")
    rows = [line.split(separator) for line in lines]
    return [row[-1].strip() for row in rows], np.array([row[0] for row in rows])
