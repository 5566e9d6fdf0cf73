"""Races between two estimators, over fitting and each way of predicting."""

from functools import partial

from sklearn import linear_model, svm
from sklearn.base import is_regressor

import widemargin
from benchmarks.sweep.race import Race

_PREDICTED_ROWS = 5000


def namesake(name):
    """Return scikit-learn's class or function of this name."""
    return getattr(linear_model, name, None) or getattr(svm, name)


def titled(name, parameters):
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in parameters.items())})"


def estimator_jobs(model, given):
    X, many, one = given.X, given.X[:_PREDICTED_ROWS], given.X[:1]
    jobs = {"fit": partial(model.fit, X, given.values if is_regressor(model) else given.labels)}
    use = "predict" if hasattr(model, "predict") else "transform"
    jobs[use] = lambda: getattr(model, use)(many)
    jobs[f"{use}, one row"] = lambda: getattr(model, use)(one)
    if hasattr(model, "decision_function"):
        jobs["decision_function"] = lambda: model.decision_function(many)
    if hasattr(model, "predict_proba"):
        jobs["predict_proba"] = lambda: model.predict_proba(many)
        jobs["predict_proba, one row"] = lambda: model.predict_proba(one)
    return jobs


def estimator_race(title, ours, peer, given, peer_name="scikit-learn"):
    """Yield the race, unless more classes would only make a regressor repeat another input."""
    if given.n_classes == 2 or not is_regressor(ours):
        sides = (partial(estimator_jobs, model, given) for model in (ours, peer))
        yield Race(title, *sides, peer_name)


def namesake_race(name, parameters, given, **peer_parameters):
    ours = getattr(widemargin, name)(**parameters)
    peer = namesake(name)(**parameters | peer_parameters)
    yield from estimator_race(titled(name, parameters), ours, peer, given)
