"""Probabilities from scores, by a logistic curve fitted to held-out rows."""

import math

import numpy as np

from widemargin.native.arrays import Floats, Indices
from widemargin.native.jit import compiled, inner

N_FOLDS = 5


def stratified_folds(labels: Indices, weights: Floats, seed: int | None) -> Indices:
    """Deal each class's rows into folds at random; a class's only row is in none (-1)."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    folds = np.full(len(labels), -1)
    is_alone = np.bincount(labels[rows])[labels[rows]] == 1
    folds[rows] = np.where(is_alone, -1, np.arange(len(rows)) % N_FOLDS)
    return folds


@inner
def _fit_curve(scores: Floats, signs: Floats, weights: Floats) -> tuple[float, float]:
    """Return the slope and offset of the log odds, by Newton's method with step halving.

    The targets are pulled in from 0 and 1 as in Platt (1999), "Probabilistic Outputs for Support
    Vector Machines", which keeps the slope finite on separable scores.
    """
    positive = total = 0.0
    for i in range(len(scores)):
        positive += weights[i] if signs[i] > 0 else 0.0
        total += weights[i]
    # Weights below one a row are shares, not counts.
    unit = max(1.0, len(scores) / total)
    positive, negative = unit * positive, unit * (total - positive)
    high, low = (positive + 1) / (positive + 2), 1 / (negative + 2)
    slope, offset = 0.0, math.log((positive + 1) / (negative + 1))
    base_rate, best, slope_step, offset_step = offset, np.inf, 0.0, 0.0
    for _ in range(200):
        loss = by_slope = by_offset = cross = 0.0
        slope_curvature = offset_curvature = 1e-12 * total
        for i in range(len(scores)):
            target = high if signs[i] > 0 else low
            log_odds = (slope + slope_step) * scores[i] + offset + offset_step
            tail = math.exp(-abs(log_odds))
            loss += weights[i] * (max(log_odds, 0.0) + math.log1p(tail) - target * log_odds)
            residual = weights[i] * ((1.0 if log_odds > 0 else tail) / (1 + tail) - target)
            curvature = weights[i] * tail / ((1 + tail) * (1 + tail))
            by_slope, by_offset = by_slope + residual * scores[i], by_offset + residual
            slope_curvature += curvature * scores[i] * scores[i]
            offset_curvature, cross = offset_curvature + curvature, cross + curvature * scores[i]
        if not loss <= best + 1e-13 * total:
            slope_step, offset_step = slope_step / 2, offset_step / 2
            continue
        slope, offset, best = slope + slope_step, offset + offset_step, loss
        determinant = slope_curvature * offset_curvature - cross * cross
        slope_step = (cross * by_offset - offset_curvature * by_slope) / determinant
        offset_step = (cross * by_slope - slope_curvature * by_offset) / determinant
        if not -(slope_step * by_slope + offset_step * by_offset) > 1e-20 * total:
            break
    # Scores that point the wrong way are noise: keep their order, and give the base rate.
    return (slope, offset) if slope > 1e-6 else (1e-6, base_rate)


@compiled
def fit_curves(
    starts: Indices, scores: Floats, signs: Floats, weights: Floats, curves: Floats
) -> None:
    """Fill `curves[problem]` with the slope and offset for each stretch of scores."""
    for problem in range(len(curves)):
        rows = slice(starts[problem], starts[problem + 1])
        curves[problem, 0], curves[problem, 1] = _fit_curve(
            scores[rows], signs[rows], weights[rows]
        )
