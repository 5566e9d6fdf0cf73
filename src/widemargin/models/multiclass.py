"""From the scores of two-class subproblems to votes and probabilities.

One-vs-one pairs come in the order (0, 1), (0, 2), ..., (1, 2), ..., and a positive score is a vote
for the first class of its pair.
"""

from typing import Literal

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled, inner, inner_sum
from widemargin.rows.lines import dot

Task = Literal["binary", "one-vs-one", "one-vs-all", "regression", "novelty"]

LEAST_PROBABILITY = 1e-7


def logistic(log_odds: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def softmax(scores: Floats) -> Floats:
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


@compiled
def pair_scores(class_sums: Floats, intercept: Floats, scores: Floats) -> None:
    """Add up each pair's two halves; `class_sums[c, row]` is class c's against each other class."""
    n_classes = len(class_sums)
    for row in range(len(scores)):
        out, start = scores[row], 0
        for own in range(n_classes):
            sums, pair = class_sums[own, row], own - 1
            for first in range(own):
                place = np.uint64(pair)
                out[place] = out[place] + sums[first] + intercept[place]
                pair += n_classes - 2 - first
            later, halves = out[start:], sums[own:]
            for k in range(len(halves)):
                later[k] = halves[k]
            start += len(halves)


@inner_sum
def _tally_class(scores: Floats, votes: Floats, confidence: Floats) -> None:
    """Count the pairs of the first class in `votes` with each later one.

    As in scikit-learn, a score of exactly 0 goes to the first class here, but not in a label.
    """
    n_wins, total, their_votes, their_confidence = 0.0, 0.0, votes[1:], confidence[1:]
    for k in range(len(their_votes)):
        their_votes[k] += 0.0 if scores[k] >= 0 else 1.0
        their_confidence[k] -= scores[k]
    for k in range(len(their_votes)):  # apart from the stores, so that its order is fixed
        n_wins += 1.0 if scores[k] >= 0 else 0.0
        total += scores[k]
    votes[0] += n_wins
    confidence[0] += total


@compiled
def _tally(scores: Floats, votes: Floats, confidence: Floats) -> None:
    n_classes = votes.shape[1]
    for row in range(len(scores)):
        pair = 0
        for first in range(n_classes - 1):
            _tally_class(scores[row, pair:], votes[row, first:], confidence[row, first:])
            pair += n_classes - 1 - first


@inner
def _unbeaten(scores: Floats, reach: Floats, n_classes: int) -> int:
    """Return the class that wins each pair by more than its reach, as one mostly does; or -1."""
    best = start = 0  # the best meets a later rival in the pair `start + rival - 1`
    for rival in range(1, n_classes):
        has_lost = scores[np.uint64(start + rival - 1)] <= 0
        best = rival if has_lost else best
        start = rival * (2 * n_classes - rival - 3) // 2 if has_lost else start
    is_clear, pair = True, best - 1
    for rival in range(best):
        is_clear &= scores[np.uint64(pair)] <= -reach[np.uint64(pair)]
        pair += n_classes - 2 - rival
    for pair in range(start + best, start + n_classes - 1):
        is_clear &= scores[np.uint64(pair)] > reach[np.uint64(pair)]
    return best if is_clear else -1


@compiled
def _elect(scores: Floats, reach: Floats, n_classes: int, winners: Indices) -> None:
    wins, losses = np.empty(n_classes, np.int64), np.empty(n_classes, np.int64)
    for row in range(len(scores)):
        winners[row] = _unbeaten(scores[row], reach, n_classes)
        if winners[row] >= 0:
            continue
        pair = winner = 0
        for first in range(n_classes):
            wins[first] = losses[first] = 0
        for first in range(n_classes):
            own, own_reach = scores[row, pair:], reach[pair:]
            their_wins, their_losses, n_won, n_lost = wins[first + 1 :], losses[first + 1 :], 0, 0
            for k in range(len(their_wins)):
                has_won, has_lost = own[k] > own_reach[k], not own[k] > -own_reach[k]
                n_won, n_lost = n_won + has_won, n_lost + has_lost
                their_wins[k] += has_lost
                their_losses[k] += has_won
            wins[first] += n_won
            losses[first] += n_lost
            winner = first if wins[first] > wins[winner] else winner
            pair += len(their_wins)
        is_close = False
        for rival in range(n_classes):
            most = n_classes - 1 - losses[rival] + (rival < winner)  # a tie goes to the earlier
            is_close |= (rival != winner) & (most > wins[winner])
        winners[row] = -1 if is_close else winner


def vote_winners(scores: Floats, reach: Floats, n_classes: int) -> Indices:
    """Return each row's winner, or -1 if to move each score by its pair's `reach` may change it."""
    winners = np.empty(len(scores), np.int64)
    _elect(scores, reach, n_classes, winners)
    return winners


def ranked_votes(scores: Floats, n_classes: int) -> Floats:
    """Return each class's votes, plus its summed scores squeezed to under 1/3."""
    votes, confidence = np.zeros((2, len(scores), n_classes))
    _tally(scores, votes, confidence)
    return votes + confidence / (3 * (np.abs(confidence) + 1))


@inner
def _solve_for_ones(system: Floats, work: Floats) -> None:
    """Solve `system @ work[0] = 1` by conjugate gradients, to the limit of rounding."""
    shares, residual, direction, image = work[0], work[1], work[2], work[3]
    size = len(shares)
    for i in range(size):
        shares[i], residual[i], direction[i] = 0.0, 1.0, 1 / system[i, i]
    first = now = dot(residual, direction)
    for _ in range(4 * size):
        if not now > 1e-30 * first:
            break
        for i in range(size):
            image[i] = dot(system[i], direction)
        step, before, now = now / dot(direction, image), now, 0.0
        for i in range(size):
            shares[i] += step * direction[i]
            residual[i] -= step * image[i]
            now += residual[i] * residual[i] / system[i, i]
        for i in range(size):
            direction[i] = residual[i] / system[i, i] + now / before * direction[i]


@compiled
def _couple(wins: Floats, shares: Floats) -> None:
    size = shares.shape[1]
    system, work = np.empty((size, size)), np.empty((4, size))
    for row in range(len(wins)):
        # Adding 1 to every entry changes nothing where sum(p) is fixed, and makes it regular.
        for i in range(size):
            system[i, i] = 1.0
        pair = 0
        for i in range(size):
            for j in range(i + 1, size):
                win = min(max(wins[row, pair], LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
                system[i, j] = system[j, i] = 1 - win * (1 - win)
                system[i, i] += (1 - win) * (1 - win)
                system[j, j] += win * win
                pair += 1
        _solve_for_ones(system, work)
        total = 0.0
        for i in range(size):
            total += max(work[0, i], 0.0)
        for i in range(size):
            shares[row, i] = max(work[0, i], 0.0) / total


def couple_pairs(wins: Floats, is_trained: Array) -> Floats:
    """Return class probabilities from each pair's probability that its first class wins.

    They minimise the sum of (r[j, i] p[i] - r[i, j] p[j])**2 with sum(p) = 1, where r[i, j] is the
    probability that i beats j: method 2 of Wu, Lin and Weng (2004), "Probability Estimates for
    Multi-class Classification by Pairwise Coupling". A class that had no rows gets 0.
    """
    if not is_trained.all():
        first, second = np.triu_indices(len(is_trained), 1)
        wins = wins[:, is_trained[first] & is_trained[second]]
    shares = np.empty((len(wins), np.count_nonzero(is_trained)))
    _couple(np.ascontiguousarray(wins), shares)
    probabilities = np.zeros((len(wins), len(is_trained)))
    probabilities[:, is_trained] = shares
    return probabilities


def normalise_odds(log_odds: Floats, is_trained: Array) -> Floats:
    """Return class probabilities from each class's log odds against all the others."""
    return softmax(np.where(is_trained, -np.logaddexp(0, -log_odds), -np.inf))


def labels_from(scores: Floats, task: Task, n_classes: int) -> Array:
    """Return class numbers or, for novelty, 1 for an inlier and -1 for an outlier."""
    if task == "one-vs-one":
        return vote_winners(scores, np.zeros(scores.shape[1]), n_classes)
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
