"""Penalised least squares on two coefficients, as a ball that touches a contour of the loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.linear_model import ElasticNet, enet_path
from widemargin.native.arrays import Floats

# A multiple of four steps puts a point on each corner of the L1 ball.
_ANGLES = np.linspace(0, 2 * np.pi, 121)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def penalty_name(l1_ratio: float) -> str:
    return {1.0: "L1 (lasso)", 0.0: "L2 (ridge)"}.get(l1_ratio, "Elastic net")


def ball_through(coef: Floats, l1_ratio: float) -> Floats:
    """Return the outline on which the penalty is what it is at `coef`."""
    budget = l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * (coef @ coef) / 2
    if budget == 0:
        return np.zeros_like(_CIRCLE)
    # Each radius is the positive root of (1 - l1_ratio) * r**2 / 2 + slope * r = budget.
    slope = l1_ratio * np.abs(_CIRCLE).sum(axis=1)
    radius = 2 * budget / (slope + np.sqrt(slope**2 + 2 * (1 - l1_ratio) * budget))
    return radius[:, None] * _CIRCLE


@dataclass(frozen=True)
class Bowl:
    """The loss of rows with two columns: least at `centre`, and quadratic around it."""

    X: Floats
    y: Floats
    centre: Floats
    root: Floats  # the Cholesky factor of the columns' covariance

    @classmethod
    def of(cls, X: Any, y: Any) -> "Bowl":
        X, y = np.asarray(X, np.float64), np.asarray(y, np.float64)
        if X.ndim != 2 or X.shape[1] != 2 or y.shape != X.shape[:1]:
            raise ValueError(
                f"The ball is drawn for two columns and one target, but X has shape {X.shape} and "
                f"y {y.shape}. Choose two columns."
            )
        centre = ElasticNet(0.0).fit(X, y).coef_
        if np.linalg.matrix_rank(X - X.mean(axis=0)) < 2:
            raise ValueError(
                "One column is constant or a multiple of the other, so the loss has no closed "
                "contours. Choose other columns."
            )
        return cls(X, y, centre, np.linalg.cholesky(np.cov(X.T, bias=True)))

    def contour_through(self, coef: Floats) -> Floats:
        radius = np.linalg.norm((coef - self.centre) @ self.root)
        return self.centre + radius * _CIRCLE @ np.linalg.inv(self.root)

    def contours(self) -> list[Floats]:
        """Return evenly spaced contours, of which the last passes through the origin."""
        return [self.contour_through(share * self.centre) for share in (0.8, 0.6, 0.4, 0.2, 0.0)]

    def solution(self, alpha: float, l1_ratio: float) -> Floats:
        return ElasticNet(alpha, l1_ratio=l1_ratio).fit(self.X, self.y).coef_

    def path(self, alphas: Floats, l1_ratio: float) -> Floats:
        """Return a row of coefficients for each alpha, which must run from the largest down."""
        return enet_path(self.X, self.y, l1_ratio=l1_ratio, alphas=alphas, fit_intercept=True)[1].T
