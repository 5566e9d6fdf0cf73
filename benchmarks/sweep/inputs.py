"""The sweep's inputs. All are generated, and made on first use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize


def _dense(n_rows, n_features):
    rng = np.random.default_rng(1)
    return rng.normal(size=(n_rows, n_features)) + 0.5 * rng.normal(size=(n_rows, 1))


def _single(n_rows, n_features):
    return _dense(n_rows, n_features).astype(np.float32)


def _repeated(n_rows, n_features):
    return np.tile(_dense(n_rows // 50, n_features), (50, 1))


def _text(n_rows, n_features, n_words=60):
    """Rows of unit length, whose words follow Zipf's law."""
    rng = np.random.default_rng(1)
    words = (min(n_features, 50_000) ** rng.random(n_rows * n_words)).astype(int)
    cells = np.arange(n_rows).repeat(n_words), rng.permutation(n_features)[words]
    return normalize(sp.csr_matrix((np.log1p(words), cells), shape=(n_rows, n_features)))


@dataclass
class Input:
    """Rows `X`, with noisy `values` to regress on and `labels` to classify."""

    name: str
    n_rows: int
    n_features: int
    make: Callable = _dense
    n_classes: int = 2
    positives: float = 0.5
    is_raw: bool = False

    def __str__(self):
        return f"{self.name}, {self.n_rows} x {self.n_features}"

    @property
    def is_sparse(self):
        return self.make is _text

    @cached_property
    def _standard_rows(self):
        return self.make(self.n_rows, self.n_features)

    @cached_property
    def X(self):
        X = self._standard_rows
        return (X + 3) * np.geomspace(1e-2, 1e4, self.n_features) if self.is_raw else X

    @cached_property
    def _scores(self):
        rng, shape = np.random.default_rng(2), (self.n_features, self.n_classes)
        truth = rng.normal(size=shape) * (rng.random((self.n_features, 1)) < 0.3)
        truth[:2] = rng.normal(size=(2, self.n_classes))
        scores = self._standard_rows @ truth
        scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
        return scores + 0.4 * rng.normal(size=scores.shape)

    @cached_property
    def values(self):
        return self._scores[:, 0].copy()

    @cached_property
    def labels(self):
        if self.n_classes > 2:
            return self._scores.argmax(axis=1)
        return (self.values > np.quantile(self.values, 1 - self.positives)).astype(int)


def inputs():
    text = partial(Input, make=_text)
    yield Input("tiny", 50, 5)
    yield Input("small-3-classes", 150, 4, n_classes=3)
    yield Input("small", 500, 30)
    yield Input("small-wide", 50, 300)
    yield Input("usual", 5000, 30)
    yield Input("tenfold", 50_000, 30)
    yield Input("float32", 5000, 30, _single)
    yield Input("broad", 2000, 500)
    yield Input("wide", 200, 5000)
    yield Input("raw", 5000, 30, is_raw=True)
    yield Input("rare", 5000, 30, positives=0.01)
    yield Input("duplicated", 5000, 30, _repeated)
    yield Input("100-classes", 5000, 40, n_classes=100)
    yield text("sparse", 3000, 20_000)
    yield text("sparse-tenfold", 30_000, 20_000)
    yield text("sparse-10-classes", 3000, 20_000, n_classes=10)
    yield text("sparse-hashed", 3000, 2**22)
