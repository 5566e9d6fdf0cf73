"""A new loss or penalty needs only its own definition, and a line in its file's table."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from tests.linear_reference import made_data
from widemargin import LogisticRegression
from widemargin.solvers.driver import Run
from widemargin.solvers.linear import losses, penalties
from widemargin.training.linear import train_regressor
from widemargin.training.linear_settings import LinearSettings


@dataclass(frozen=True)
class Poisson:
    is_gradual = True

    def terms(self, scores, targets, weights):
        means = np.exp(scores)
        value = float(weights @ (means - targets - targets * (scores - np.log(targets)))[0])
        return losses.Terms(value, value, 0.0, weights * (means - targets), weights * means)


class Differences(penalties.ElasticPenalty):
    """The L2 penalty on the differences between neighbouring coefficients."""

    def _matrix(self):
        steps = np.diff(np.eye(len(self.l2))[:-1], axis=0)
        return self.l2[0] * steps.T @ steps

    def times(self, coef):
        return coef @ self._matrix()

    def add_to(self, hessian):
        hessian += self._matrix()

    def along(self, coef, direction, step):
        slope, curvature = (np.vdot(self.times(direction), v) for v in (coef, direction))
        return step * (slope + step * curvature / 2), slope + step * curvature, curvature

    def assess(self, coef, gradient, loss, unit, strength=1.0):
        pull = strength * self.times(coef)
        return penalties.Assessment(np.vdot(pull, coef) / 2, np.nan, abs(gradient + pull).max())


@pytest.mark.parametrize("solver", ["auto", "proximal", "cd"])
def test_a_new_loss(solver, monkeypatch):
    monkeypatch.setitem(losses.LOSSES, "poisson", lambda _: Poisson())
    X, y = made_data()
    y = np.exp(y / 5)
    settings = LinearSettings("poisson", fit_intercept=False, solver=solver)
    coef = train_regressor(X, y, None, settings, Run()).model.coef[0]
    assert_allclose(X.T @ (np.exp(X @ coef) - y) + coef, 0, atol=1e-4)


def test_a_new_penalty(monkeypatch):
    monkeypatch.setitem(penalties.PENALTIES, "l2", Differences)
    X, y = made_data(n_classes=2)

    def objective(w):
        loss = np.logaddexp(0, (1 - 2 * y) * (X @ w[:-1] + w[-1])).sum()
        return 0.1 * loss + np.square(np.diff(w[:-1])).sum() / 2

    model = LogisticRegression("l2", C=0.1).fit(X, y)
    assert_allclose(model.coef_[0], minimize(objective, np.zeros(7)).x[:-1], atol=1e-4)
