from itertools import combinations, product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from widemargin.models import multiclass


def winner(scores, n_classes):
    pairs = zip(combinations(range(n_classes), 2), scores, strict=True)
    votes = [first if score > 0 else second for (first, second), score in pairs]
    return np.bincount(votes, minlength=n_classes).argmax()


@given(st.integers(3, 5), st.integers(0, 1000))
def test_a_vote_that_small_errors_could_turn_is_marked(n_classes, seed):
    n_pairs = n_classes * (n_classes - 1) // 2
    scores = np.random.default_rng(seed).integers(-3, 4, (40, n_pairs)).astype(float)
    is_close = multiclass.vote_winners(scores, np.full(n_pairs, 0.5), n_classes) < 0
    labels = multiclass.labels_from(scores, "one-vs-one", n_classes)
    for row, label, is_marked in zip(scores, labels, is_close, strict=True):
        assert label == winner(row, n_classes)
        outcomes = product(*([score] if score else [-1, 1] for score in row))
        could_turn = len({winner(outcome, n_classes) for outcome in outcomes}) > 1
        assert could_turn <= is_marked <= (0 in row)


@given(st.sampled_from([2, 3, 5, 40]), st.sampled_from([0.1, 3, 100]), st.integers(0, 1000))
def test_coupled_probabilities_are_the_least_squares_ones(n_classes, spread, seed):
    rng, (first, second) = np.random.default_rng(seed), np.triu_indices(n_classes, 1)
    strengths = rng.normal(size=n_classes)
    log_odds = strengths[first] - strengths[second] + rng.normal(size=len(first)) * (seed % 2)
    wins = multiclass.logistic(spread * log_odds).clip(1e-7, 1 - 1e-7)
    misfits = np.eye(n_classes)[first] * (1 - wins[:, None])
    misfits -= np.eye(n_classes)[second] * wins[:, None]
    wanted = np.linalg.solve(misfits.T @ misfits + 1, np.ones(n_classes))
    found = multiclass.couple_pairs(wins[None], np.ones(n_classes, bool))
    np.testing.assert_allclose(found[0], wanted / wanted.sum(), atol=1e-13)
