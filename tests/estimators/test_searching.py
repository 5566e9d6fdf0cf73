"""What the kernel and the linear searches do alike."""

import numpy as np
import pytest

import widemargin as wm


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
