"""The answers to a scene of penalised least squares."""

import math
from typing import Any

import numpy as np

from widemargin import ElasticNetCV
from widemargin.native.arrays import Floats
from widemargin.playground import listing
from widemargin.playground.scenes import L1_RATIOS, SLIDERS, Lasso
from widemargin.views.ball import Bowl, ball_through

# With few training rows, least squares is far enough from the truth for a penalty to help.
_TRAINING_ROWS, _HELD_OUT_ROWS = 20, 2000
_DRAWS = np.random.default_rng(3591).normal(size=(_TRAINING_ROWS + _HELD_OUT_ROWS, 3))
_ALPHAS = np.array(SLIDERS["alpha"].values(71))[::-1]


class _Sample:
    def __init__(self, scene: Lasso) -> None:
        mixing = [[1, scene.correlation], [0, math.sqrt(1 - scene.correlation**2)]]
        X = (_DRAWS[:, :2] @ mixing).round(3)
        y = (X @ scene.truth + scene.noise * _DRAWS[:, 2]).round(3)
        self.bowl = Bowl.of(X[:_TRAINING_ROWS], y[:_TRAINING_ROWS])
        held_out = X[_TRAINING_ROWS:], y[_TRAINING_ROWS:]
        self._rows = {"training": (self.bowl.X, self.bowl.y), "heldOut": held_out}

    def errors(self, coefs: Floats) -> dict[str, Any]:
        """Return the mean squared errors of one pair of coefficients, or of each of several."""
        intercepts = np.asarray(self.bowl.y.mean() - coefs @ self.bowl.X.mean(axis=0))[..., None]
        return {
            name: np.square(coefs @ X.T + intercepts - y).mean(axis=-1).tolist()
            for name, (X, y) in self._rows.items()
        }


def _flat(outline: Floats) -> list[float]:
    return outline.round(4).ravel().tolist()


def picture(scene: Lasso) -> dict[str, Any]:
    sample, l1_ratio = _Sample(scene), L1_RATIOS[scene.penalty]
    bowl = sample.bowl
    solution = bowl.solution(scene.alpha, l1_ratio)
    return sample.errors(solution) | {
        "name": "ElasticNet",
        "solution": solution.tolist(),
        "centre": bowl.centre.tolist(),
        "ball": _flat(ball_through(solution, l1_ratio)),
        "contours": [_flat(contour) for contour in bowl.contours()],
        "touching": _flat(bowl.contour_through(solution)),
        "alphas": _ALPHAS.tolist(),
        "path": bowl.path(_ALPHAS, l1_ratio).tolist(),
    }


def errors(scene: Lasso, slider: str) -> dict[str, Any]:
    if slider != "alpha":
        raise ValueError(f"This model has no slider {slider!r}.")
    sample = _Sample(scene)
    path = sample.bowl.path(_ALPHAS, L1_RATIOS[scene.penalty])
    return sample.errors(path) | {"values": _ALPHAS.tolist()}


def tuned(scene: Lasso) -> dict[str, Any]:
    bowl, l1_ratio = _Sample(scene).bowl, L1_RATIOS[scene.penalty]
    curve = ElasticNetCV(l1_ratio=l1_ratio, alphas=_ALPHAS).fit(bowl.X, bowl.y).cv_curve_
    summary = f"This λ had the least MSE in 5-fold cross-validation: {curve.mean[curve.best]:.2f}."
    return {"settings": {"alpha": float(curve.strengths[curve.best])}, "summary": summary}


def code(scene: Lasso) -> str:
    bowl = _Sample(scene).bowl
    call = f"plot.penalty_ball(X, y, alpha={scene.alpha}, l1_ratio={L1_RATIOS[scene.penalty]})"
    return listing.program(["from widemargin import plot"], {"X": bowl.X, "y": bowl.y}, [call])
