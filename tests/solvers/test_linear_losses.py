"""The compiled losses against their formulas, at lengths that leave a register part full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp, softmax

from widemargin.solvers.linear.losses import Logistic, Softmax, tube_loss


@pytest.mark.parametrize("n_rows", [1, 7, 8, 9, 100])
@pytest.mark.parametrize("scale", [1e-3, 1, 60])
def test_logistic_and_softmax_keep_their_digits(n_rows, scale):
    rng = np.random.default_rng(0)
    scores, weights = scale * rng.normal(size=(3, n_rows)), rng.random(n_rows)
    signs, labels = rng.choice([-1.0, 1.0], n_rows), rng.integers(0, 3, n_rows)
    terms, margins = Logistic().terms(scores[:1], signs, weights), signs * scores[0]
    assert_allclose(terms.value, weights @ np.logaddexp(0, -margins), rtol=1e-13)
    assert_allclose(terms.slopes[0], -signs * weights * expit(-margins), rtol=1e-13)
    assert_allclose(terms.curvatures[0], weights * expit(margins) * expit(-margins), rtol=1e-13)
    terms, marks = Softmax(3).terms(scores, labels, weights), labels == np.arange(3)[:, None]
    assert_allclose(terms.value, weights @ logsumexp(scores - scores.T[marks.T], axis=0), 1e-13)
    assert_allclose(terms.slopes, weights * (softmax(scores, axis=0) - marks), atol=1e-15)
    others = (1 - np.eye(3)) @ softmax(scores, axis=0)
    assert_allclose(terms.curvatures, weights * softmax(scores, axis=0) * others, rtol=1e-12)


@pytest.mark.parametrize(
    "loss", [Logistic(), tube_loss(True, 0, True), tube_loss(False, 0.1, True)]
)
@pytest.mark.parametrize("n_rows", [5, 13, 24])
def test_a_loss_does_not_depend_on_where_its_arrays_lie(loss, n_rows):
    rng = np.random.default_rng(0)
    for _ in range(30):
        given = rng.normal(size=n_rows), rng.choice([-1.0, 1.0], n_rows), rng.random(n_rows)
        values = set()
        for gap in 0, 1, 1000:
            scores, targets, weights = np.pad(given, [(0, 0), (gap, 0)])[:, gap:]
            values.add(loss.terms(scores[None], targets, weights).value)
        assert len(values) == 1
