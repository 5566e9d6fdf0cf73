"""The automatic estimators, against the search that a careful user would write."""

from functools import partial

import numpy as np
from sklearn import svm
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from benchmarks.sweep.estimators import estimator_jobs
from benchmarks.sweep.race import Race
from benchmarks.sweep.tables import mixed_columns

# `widemargin fit` runs the same search on the tenfold and the hashed input.
_REGRESSED = ("tiny", "small", "small-wide", "usual")
_CLASSIFIED = (*_REGRESSED, "small-3-classes", "wide", "rare", "100-classes", "sparse")


def grid_search(model, given):
    """Four Cs by four gammas. Unlike ours, its best score is flattered by the choice."""
    scaler, powers = MaxAbsScaler() if given.is_sparse else StandardScaler(), 4.0 ** np.arange(4)
    grid = {"svm__C": powers, "svm__gamma": powers / 16 / given.n_features}
    return GridSearchCV(Pipeline([("scale", scaler), ("svm", model)]), grid, n_jobs=-1)


def _warm_jobs(search, given):
    """A first, small fit loads the code and starts any workers."""
    clone(search).fit(given.X[:50], np.arange(50) % 2)
    return estimator_jobs(search, given)


def _column_pipeline():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["city", "plan"]),
        (TfidfVectorizer(sublinear_tf=True), "remark"),
        remainder=make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
    )
    return make_pipeline(columns, LogisticRegression())


def _frame_jobs(model, given):
    import pandas as pd

    X = pd.DataFrame(mixed_columns(given)).drop(columns="day")
    model.fit(X, given.labels)
    return {
        "predict": partial(model.predict, X),
        "predict, one row": partial(model.predict, X[:1]),
    }


def races(given):
    from widemargin import AutoClassifier, AutoRegressor

    pairs = {AutoClassifier: (svm.SVC(), _CLASSIFIED), AutoRegressor: (svm.SVR(), _REGRESSED)}
    for ours, (model, names) in pairs.items():
        if given.name in names:
            sides = (partial(_warm_jobs, x, given) for x in (ours(), grid_search(model, given)))
            yield Race(ours.__name__, *sides, "GridSearchCV")
    if given.name in ("tiny", "usual", "tenfold"):
        models = AutoClassifier(model="logistic", C=1), _column_pipeline()
        sides = (partial(_frame_jobs, model, given) for model in models)
        yield Race("AutoClassifier, mixed frame", *sides, "ColumnTransformer")
