"""Every estimator predicts a Dask collection lazily."""

from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from dask.callbacks import Callback
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError

import widemargin as wm
from widemargin.kernels import Spectrum

KINDS = [
    kind
    for kind in map(wm.__getattr__, wm.__all__)
    if isinstance(kind, type)
    and issubclass(kind, BaseEstimator)
    and kind.__module__[-8:] != "imported"
]
METHODS = "predict predict_proba predict_log_proba decision_function score_samples transform"
X = np.random.default_rng(0).normal(size=(60, 3))
LABELS = np.array(["x", "yy", "zzz"])[X.argmax(axis=1)]


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_computed_until_it_is_asked_for(kind):
    model = kind(model="ridge", alpha=1) if kind.__name__.startswith("Auto") else kind()
    model.fit(X, LABELS if is_classifier(model) else X[:, 0] + X[:, 1] ** 2)
    rows = da.from_array(X, ((25, 0, 35), 2))
    for method in [getattr(model, name) for name in METHODS.split() if hasattr(model, name)]:
        with Callback(start=lambda _: pytest.fail("It computed.")):
            lazy = method(rows)
        wanted = method(X)
        assert (lazy.shape, lazy.dtype, lazy.chunks[0]) == (wanted.shape, wanted.dtype, (25, 0, 35))
        same = partial(assert_allclose, atol=1e-9) if lazy.dtype == float else assert_array_equal
        same(lazy.compute(), wanted)


def test_a_frame_with_text_and_gaps():
    frame = pd.DataFrame(X, columns=list("abc")).assign(d=LABELS, e=pd.Categorical(LABELS))
    frame.loc[3, "a"] = np.nan
    model = wm.AutoClassifier(model="logistic", C=1).fit(frame, X[:, 0] > 0)
    lazy = dd.from_pandas(frame, npartitions=3)
    assert_array_equal(lazy.assign(p=model.predict(lazy))["p"].compute(), model.predict(frame))


def test_sparse_chunks_and_strings():
    model, rows = wm.SVC().fit(sp.csr_matrix(X), LABELS), da.from_array(X, (20, 3))
    assert_array_equal(model.predict(rows.map_blocks(sp.csr_matrix)).compute(), model.predict(X))
    model = wm.SVC(kernel=Spectrum(1)).fit(LABELS.tolist(), LABELS)
    assert_array_equal(model.predict(dd.from_pandas(pd.Series(LABELS), 2)).compute(), LABELS)


def test_scores():
    frame = pd.DataFrame(X, columns=list("abc"))
    lazy, y = dd.from_pandas(frame, 3), X[:, 0] ** 2
    for model in [wm.Ridge().fit(frame, y), wm.SVC().fit(frame, LABELS)]:
        target = pd.Series(LABELS if is_classifier(model) else y)
        assert model.score(lazy, dd.from_pandas(target, 3)) == pytest.approx(
            model.score(frame, target)
        )


def test_faults_show_at_once_and_a_later_fit_changes_nothing():
    model, rows = wm.Ridge(), da.from_array(X, (20, 3))
    with pytest.raises(NotFittedError):
        model.predict(rows)
    wanted, lazy = model.fit(X, X[:, 0]).predict(X), model.predict(rows)
    with pytest.raises(ValueError, match="has 2 features"):
        model.fit(X, X[:, 1]).predict(rows[:, :2])
    assert_allclose(lazy.compute(), wanted)
