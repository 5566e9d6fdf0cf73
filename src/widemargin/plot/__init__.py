"""Plots of fitted models. Each takes `ax=`, or makes a figure, and returns its axes."""

from widemargin.plot.boundary import decision_boundary
from widemargin.plot.objective import convergence, losses, penalty_ball
from widemargin.plot.paths import coefficient_path, cv_curve
from widemargin.plot.selection import learning_curve, score_map, validation_curve

__all__ = [
    "coefficient_path",
    "convergence",
    "cv_curve",
    "decision_boundary",
    "learning_curve",
    "losses",
    "penalty_ball",
    "score_map",
    "validation_curve",
]
