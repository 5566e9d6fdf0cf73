"""What the kernel and the linear searches share: their folds, and how those are scored."""

import inspect
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from widemargin.native.arrays import Indices
from widemargin.training.cautions import Caution
from widemargin.tuning.metrics import SCORERS, Metric

UNDEFINED_SCORES = Caution(
    "data",
    "The score is undefined on some folds, as happens when one lacks a class, so the means leave "
    "those out. Use fewer folds, or another scorer.",
)


def splits_of(search: Any, X: Any, y: Any, groups: Any) -> list[tuple[Indices, Indices]]:
    """Return the training and test rows of each fold of the search's `cv`."""
    cv, rows = 5 if search.cv is None else search.cv, np.arange(len(y))
    if groups is not None and isinstance(cv, Integral):
        cv = (StratifiedGroupKFold if is_classifier(search) else GroupKFold)(cv)
    splits = check_cv(cv, y, classifier=is_classifier(search)).split(X, y, groups)
    folds = [(rows[train], rows[test]) for train, test in splits]
    if not folds or not all(len(test) for _, test in folds):
        raise ValueError("cv gave no folds, or one with no test rows. Is it a used-up iterator?")
    return folds


def plain_estimator(kind: Any, search: Any, **chosen: Any) -> Any:
    """Return the estimator that is tuned, with the search's parameters and the `chosen` ones."""
    plain, own = kind(), search.get_params(deep=False)
    shared = {name: own[name] for name in plain.get_params() if name in own}
    return plain.set_params(**shared | chosen)


def asked_scoring(search: Any) -> Any:
    """scikit-learn 1.9's `LogisticRegressionCV` has "warn" for none."""
    scoring = getattr(search, "scoring", None)
    return None if scoring == "warn" else scoring


def scoring_of(search: Any) -> Any:
    return asked_scoring(search) or ("accuracy" if is_classifier(search) else "r2")


def own_metric(search: Any, scoring: Any, has_log_odds: bool = False) -> Metric | None:
    """What depends on the name of a class, or fails for this model, is left to scikit-learn."""
    metric = SCORERS.get(scoring) if isinstance(scoring, str) else None
    if metric is None or (metric.needs == "values") == is_classifier(search):
        return None
    is_ours = {
        "labels": not metric.is_binary,
        "ranking": scoring == "roc_auc" and len(getattr(search, "classes_", ())) == 2,
        "probabilities": has_log_odds,
    }
    return metric if is_ours.get(metric.needs, True) else None


def takes_weights(scorer: Any) -> bool:
    if hasattr(scorer, "_accept_sample_weight"):
        is_declined = scorer.get_metadata_routing().score.requests.get("sample_weight") is False
        return bool(scorer._accept_sample_weight()) and not is_declined
    return "sample_weight" in inspect.signature(scorer).parameters


def ignored_weights(search: Any, sample_weight: Any) -> list[Caution]:
    """Point out a scorer that cannot count the weights that were given."""
    scoring = asked_scoring(search)
    if sample_weight is None or scoring is None or takes_weights(check_scoring(search, scoring)):
        return []
    message = "The scorer takes no sample_weight, so every row counts once in the scores."
    return [Caution("data", message)]


def searched_score(search: Any, X: Any, y: Any, sample_weight: Any) -> float:
    weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
    return check_scoring(search, scoring_of(search))(search, X, y, **weighting)
