"""From the scores of two-class subproblems to votes and probabilities.

One-vs-one pairs come in the order (0, 1), (0, 2), ..., (1, 2), ..., and a positive score is a vote
for the first class of its pair.
"""

from typing import Literal

import numpy as np

from widemargin.native.arrays import Array, Floats
from widemargin.native.jit import compiled

Task = Literal["binary", "one-vs-one", "one-vs-all", "regression", "novelty"]

LEAST_PROBABILITY = 1e-7


def logistic(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))


def softmax(scores: Floats) -> Floats:
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


@compiled
def pair_scores(class_sums: Floats, intercept: Floats, scores: Floats) -> None:
    """Add up each pair's two halves; `class_sums[c, row]` is class c's against each other class."""
    n_classes = len(class_sums)
    for row in range(len(scores)):
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                halves = class_sums[first, row, second - 1] + class_sums[second, row, first]
                scores[row, pair] = halves + intercept[pair]
                pair += 1


@compiled
def _tally(scores: Floats, zero_wins: bool, votes: Floats, confidence: Floats) -> None:
    n_classes = votes.shape[1]
    for row in range(len(scores)):
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                score = scores[row, pair]
                wins = (score > 0) | (zero_wins & (score == 0))
                votes[row, first] += wins
                votes[row, second] += not wins
                confidence[row, first] += score
                confidence[row, second] -= score
                pair += 1


def count_votes(scores: Floats, n_classes: int, break_ties: bool) -> Floats:
    """Return each class's votes; `break_ties` adds its summed scores, squeezed to under 1/3."""
    votes, confidence = np.zeros((2, len(scores), n_classes))
    # As in scikit-learn, a score of exactly 0 goes to the first class only if ties are broken.
    _tally(scores, break_ties, votes, confidence)
    return votes + confidence / (3 * (np.abs(confidence) + 1)) if break_ties else votes


def couple_pairs(wins: Floats, is_trained: Array) -> Floats:
    """Return class probabilities from each pair's probability that its first class wins.

    They minimise the sum of (r[j, i] p[i] - r[i, j] p[j])**2 with sum(p) = 1, where r[i, j] is the
    probability that i beats j: method 2 of Wu, Lin and Weng (2004), "Probability Estimates for
    Multi-class Classification by Pairwise Coupling". A class that had no rows gets 0.
    """
    first, second = np.triu_indices(len(is_trained), 1)
    wins = wins[:, is_trained[first] & is_trained[second]]
    wins = np.clip(wins, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    size = int(is_trained.sum())
    first, second = np.triu_indices(size, 1)
    beats = np.zeros((len(wins), size, size))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    # Adding 1 to every entry changes nothing where sum(p) is fixed, and makes the matrix regular.
    system = 1 - beats * beats.transpose(0, 2, 1)
    system[:, np.arange(size), np.arange(size)] += np.square(beats).sum(axis=1)
    shares = np.maximum(np.linalg.solve(system, np.ones(size)), 0)
    probabilities = np.zeros((len(wins), len(is_trained)))
    probabilities[:, is_trained] = shares / shares.sum(axis=1, keepdims=True)
    return probabilities


def normalise_odds(log_odds: Floats, is_trained: Array) -> Floats:
    """Return class probabilities from each class's log odds against all the others."""
    return softmax(np.where(is_trained, -np.logaddexp(0, -log_odds), -np.inf))


def labels_from(scores: Floats, task: Task, n_classes: int) -> Array:
    """Return class numbers or, for novelty, 1 for an inlier and -1 for an outlier."""
    if task == "one-vs-one":
        scores = count_votes(scores, n_classes, break_ties=False)
    if scores.shape[1] > 1:
        return scores.argmax(axis=1)
    return np.where(scores[:, 0] >= 0, 1, 0 if task == "binary" else -1)


def probabilities_from(log_odds: Floats, task: Task, is_trained: Array) -> Floats:
    """Return a column for each class, from a column of log odds for each subproblem."""
    if task == "one-vs-one":
        return couple_pairs(logistic(log_odds), is_trained)
    if task == "one-vs-all":
        return normalise_odds(log_odds, is_trained)
    return logistic(log_odds * [-1, 1])
