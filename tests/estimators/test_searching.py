"""What the kernel and the linear searches do alike."""

import numpy as np
import pytest
import sklearn
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold

import widemargin as wm
from tests.linear_reference import made_data


@pytest.mark.parametrize(
    "search",
    [wm.SVCCV(Cs=[1], gammas=[1]), wm.LogisticRegressionCV(Cs=2), wm.RidgeCV(), wm.RidgeCV(cv=3)],
    ids=str,
)
def test_a_scorer_that_ignores_the_weights_is_pointed_out(search):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)), np.arange(30) % 2
    search.set_params(scoring=lambda model, X, y: -np.abs(model.predict(X) - y).mean())
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        search.fit(X, y, rng.uniform(1, 2, 30))


def test_a_scorer_that_declines_the_weights_does_not_get_them():
    X, y = made_data(n_classes=2)
    weights, Cs = 1 + 9 * y, [0.1, 1]
    with sklearn.config_context(enable_metadata_routing=True):
        declining = get_scorer("accuracy").set_score_request(sample_weight=False)
        with pytest.warns(UserWarning, match="counts once"):
            found = wm.LinearSVCCV(Cs=Cs, scoring=declining).fit(X, y, weights).scores_
    folds = StratifiedKFold().split(X, y)
    expected = [
        [wm.LinearSVC(C=C).fit(X[a], y[a], weights[a]).score(X[b], y[b]) for C in Cs]
        for a, b in folds
    ]
    np.testing.assert_allclose(found, expected)
