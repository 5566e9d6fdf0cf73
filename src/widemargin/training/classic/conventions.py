"""The order in which LIBSVM and LIBLINEAR take classes, and the folds that they deal."""

from collections.abc import Callable, Iterator

import numpy as np

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled


def numbered_classes(y: Array) -> tuple[Indices, Indices]:
    """Return the labels in order of appearance, but 1 before -1; and each row's number there."""
    labels, first_rows, numbers = np.unique(y, return_index=True, return_inverse=True)
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else first_rows.argsort()
    return labels[order].astype(np.int64), order.argsort()[numbers]


@compiled
def _shuffle(rows: Indices, ends: Indices) -> None:
    """Shuffle each stretch of `rows` with the numbers that glibc's unseeded rand() gives.

    That is an additive generator, r[i] = r[i - 3] + r[i - 31], started by a Lehmer generator.
    """
    state = np.ones(31, np.int64)
    for i in range(1, 31):
        state[i] = 16807 * state[i - 1] % (2**31 - 1)
    group = 0
    for i in range(-310, len(rows)):
        state[(i + 3) % 31] = (state[(i + 3) % 31] + state[i % 31]) % 2**32
        if i >= 0:
            while i >= ends[group]:
                group += 1
            other = i + (state[(i + 3) % 31] >> 1) % (ends[group] - i)
            rows[i], rows[other] = rows[other], rows[i]


def classic_folds(y: Array, n_folds: int, is_stratified: bool) -> list[Indices]:
    """Return each fold's rows: the very ones that the originals deal on Linux, in their order."""
    groups = numbered_classes(y)[1] if is_stratified and n_folds < len(y) else np.zeros(len(y), int)
    rows, sizes = groups.argsort(kind="stable"), np.bincount(groups)
    _shuffle(rows, sizes.cumsum())
    places = np.arange(len(y)) - np.repeat(sizes.cumsum() - sizes, sizes)
    # Fold f has each group's places from f * size // n_folds on.
    folds = ((places + 1) * n_folds - 1) // np.repeat(sizes, sizes)
    parts = np.split(rows[folds.argsort(kind="stable")], np.bincount(folds).cumsum()[:-1])
    parts = [part for part in parts if len(part)]
    if len(parts) < 2:
        raise ValueError("There are too few rows for cross-validation.")
    return parts


def splits(folds: list[Indices]) -> Iterator[tuple[Indices, Indices]]:
    """Yield each fold's training rows and test rows."""
    for fold, test in enumerate(folds):
        yield np.concatenate(folds[:fold] + folds[fold + 1 :]), test


def held_out(folds: list[Indices], predict: Callable[[Indices, Indices], Array]) -> Floats:
    """Pool what `predict(training rows, test rows)` gives for each fold."""
    result = np.empty(sum(map(len, folds)))
    for training, test in splits(folds):
        result[test] = predict(training, test)
    return result
