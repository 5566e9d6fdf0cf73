"""Fits of a Dask array on this machine's threads, against computing it for scikit-learn."""

from functools import partial

from sklearn import linear_model

import widemargin
from benchmarks.sweep.race import Race

_INPUTS = ("usual", "tenfold", "100-classes", "sparse-tenfold")
_N_CHUNKS = 8


def _jobs(model, given, is_ours):
    import dask.array as da

    X = da.from_array(given.X, (given.n_rows // _N_CHUNKS, -1), asarray=False)
    rows = (lambda: X) if is_ours else X.compute

    def predict():
        labels = model.predict(rows())
        return labels.compute() if is_ours else labels

    model.fit(X[:1000] if is_ours else X[:1000].compute(), given.labels[:1000])  # for the imports
    return {"fit": lambda: model.fit(rows(), given.labels), "predict": predict}


def races(given):
    if given.name in _INPUTS:
        ours = partial(_jobs, widemargin.LogisticRegression(), given, is_ours=True)
        peer = partial(_jobs, linear_model.LogisticRegression(), given, is_ours=False)
        yield Race("LogisticRegression, Dask array", ours, peer)
