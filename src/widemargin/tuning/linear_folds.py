"""Cross-validation of linear models along a path of strengths.

A fold is the whole data with no weight on its held-out rows, so nothing is copied. Folds of the
squared error build their Gram matrices from shared parts.
"""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from widemargin.native.arrays import Floats, Indices
from widemargin.solvers.driver import Certificate, combine
from widemargin.solvers.linear import lasso, ridge
from widemargin.solvers.linear.jobs import are_side_by_side, run_jobs
from widemargin.solvers.linear.leave_one_out import dual_errors, primal_errors
from widemargin.solvers.linear.problem import Job
from widemargin.training.linear import LinearPath, LinearTrainer
from widemargin.training.linear_targets import OneClassError, Targets

# Given a fold's number, some strengths and its path along them, returns a merit for each.
PathJudge = Callable[[int, LinearTrainer, Floats, LinearPath], Floats]

_MOST_GROUPS = 32
_MOST_HELD_VALUES = 2**22  # of one fold's coefficients and scores
_MOST_SHARED_BYTES = 100e6
MOST_LEFT_OUT_SIDE = 15_000


@dataclass(frozen=True)
class Curve:
    """What cross-validation found for each strength, from the strongest penalty to the weakest.

    Attributes:
        parameter: "alpha" or "C".
        strengths: Its values.
        measure: What `mean` is the mean of, over the folds.
        more_is_better: False for an error.
        mean, standard_error: Of the measure.
        best: The index of the best mean.
        within_one_se: The index of the strongest penalty within one standard error of the best.
    """

    parameter: str
    strengths: Floats
    measure: str
    more_is_better: bool
    mean: Floats
    standard_error: Floats
    best: int
    within_one_se: int

    @property
    def merits(self) -> Floats:
        return self.mean if self.more_is_better else -self.mean

    def chosen(self, rule: Literal["min", "1se"]) -> int:
        return self.best if rule == "min" else self.within_one_se


def curve_of(parameter: str, strengths: Floats, measure: str, merits: Floats) -> Curve:
    """`merits` is `[fold, strength]`, with NaN where it is undefined, and more is better.

    A measure whose name starts with "neg_" is reported as the error that it negates.
    """
    is_known = ~np.isnan(merits)
    counts = is_known.sum(axis=0)
    if not counts.all():
        raise ValueError(
            f"The score ({measure}) is undefined on every fold. Use fewer folds, or another score."
        )
    mean = np.where(is_known, merits, 0.0).sum(axis=0) / counts
    squares = np.square(np.where(is_known, merits - mean, 0.0)).sum(axis=0)
    error = np.sqrt(squares / (counts * np.maximum(counts - 1, 1)))
    # Means that differ only by rounding are a tie, which the stronger penalty wins.
    best = int(np.argmax(mean >= mean.max() - 1e-13 * abs(mean.max())))
    within = int(np.argmax(mean >= mean[best] - error[best]))
    is_error = measure.startswith("neg_")
    name, shown = measure.removeprefix("neg_"), -mean if is_error else mean
    return Curve(parameter, strengths, name, not is_error, shown, error, best, within)


class _SharedGrams:
    """Rows that every fold counts equally often form a group, whose Gram matrix is made once."""

    def __init__(self, whole: LinearTrainer, counts: Iterable[Indices]) -> None:
        groups = np.zeros(whole.design.n_rows, np.int64)
        for count in counts:
            groups = groups * (count.max() + 1) + count
            groups = (np.cumsum(np.bincount(groups) > 0) - 1)[groups]
        # The trainer will hold this, and so is not held in turn: a cycle would keep the data alive.
        self._design, self._costs = whole.design, whole.targets.each[0].costs
        self._groups, self._n_groups = groups, int(groups.max()) + 1
        self._lock, self._parts = threading.Lock(), np.empty(0)
        self._members = np.empty(self._n_groups, np.int64)
        self._members[groups] = np.arange(len(groups))

    def pays(self, whole: LinearTrainer, n_solutions: int) -> bool:
        errors, penalty = whole.errors, whole.penalty
        if errors is None or whole.goal.method not in ("auto", "lars", "cholesky"):
            return False
        risk = errors.risks[0]
        if self._n_groups > min(_MOST_GROUPS, _MOST_SHARED_BYTES / 8 / risk.shape[1] ** 2):
            return False
        if not penalty.is_smooth:
            return lasso.wants_whole_gram(risk, n_solutions)
        return not ridge.prefers_dual(errors, penalty) and ridge.has_closed_form(errors, penalty)

    def gram(self, count: Indices | None) -> Floats:
        with self._lock:
            if not len(self._parts):
                each = (self._costs * (self._groups == k) for k in range(self._n_groups))
                self._parts = np.array([self._design.gram(weights) for weights in each])
        parts = self._parts
        return parts.sum(axis=0) if count is None else np.tensordot(count[self._members], parts, 1)


@dataclass(frozen=True)
class FoldResults:
    merits: Floats  # [fold, strength]; NaN for a fold that leaves nothing to learn
    iterations: Indices
    certificate: Certificate


class LinearFolds:
    """`targets_of` gives the targets for some weights of the rows, as it gave those of `whole`."""

    def __init__(
        self,
        whole: LinearTrainer,
        targets_of: Callable[[Floats], Targets],
        weights: Floats,
        trains: Sequence[Indices],
        n_strengths: int,
    ) -> None:
        self._whole, self._targets_of, self._weights = whole, targets_of, weights
        self._trains, self._grams = trains, None
        # Balanced class weights differ from fold to fold.
        if whole.errors is not None and whole.settings.class_weight != "balanced":
            grams = _SharedGrams(whole, map(self._counts, range(len(trains))))
            if grams.pays(whole, n_strengths * len(trains)):
                self._grams = grams

    def _counts(self, fold: int) -> Indices:
        return np.bincount(self._trains[fold], minlength=len(self._weights))

    def share_with(self, trainer: LinearTrainer, counts: Indices | None = None) -> None:
        """Let a trainer of all the rows, or of each so many times, use the shared Gram matrices."""
        if self._grams is not None and trainer.errors is not None:
            trainer.errors.make_gram = partial(self._grams.gram, counts)

    def _trainer(self, fold: int, like: LinearTrainer) -> LinearTrainer | None:
        counts = self._counts(fold)
        if not (weights := counts * self._weights).any():
            return None
        try:
            targets = self._targets_of(weights)
        except OneClassError:
            return None
        trainer = like.on_same_rows(targets, like.settings)
        self.share_with(trainer, counts)
        return trainer

    def results(
        self, like: LinearTrainer, strengths: Floats, judge: PathJudge, is_whole: bool
    ) -> FoldResults:
        """Fit each fold with the settings of `like`.

        A path is dropped as soon as it is judged; a large one a piece at a time, unless `is_whole`.
        """
        shape, design = (len(self._trains), len(strengths)), like.design
        merits, iterations = np.full(shape, math.nan), np.zeros(shape, np.int64)
        side_by_side = are_side_by_side(len(self._trains), design.product_nanoseconds)
        n_values = like.n_outputs * (design.n_features + design.n_rows // len(self._trains))
        step = len(strengths) if is_whole else max(_MOST_HELD_VALUES // n_values, 2)

        def job(fold: int) -> Job[list[Certificate]]:
            if (trainer := self._trainer(fold, like)) is None:
                return []
            certificates, start = [], None
            for first in range(0, len(strengths), step):
                some, solved = slice(first, first + step), []
                for part in trainer.jobs(strengths[some], start, side_by_side):
                    solved.append((yield from part))
                path = trainer.path_from(strengths[some], solved)
                merits[fold, some] = judge(fold, trainer, strengths[some], path)
                iterations[fold, some] = [max(c.iterations for c in cs) for cs in path.certificates]
                certificates += [part for parts in path.certificates for part in parts]
                start = trainer.model_at(path, -1)
            return certificates

        found = run_jobs(list(map(job, range(len(self._trains)))), like.run, side_by_side)
        if not any(found):
            raise ValueError("No fold has two classes, or any weight, to train on. Check cv.")
        return FoldResults(merits, iterations, combine([c for parts in found for c in parts]))


def path_scores(X: Any, path: LinearPath) -> Floats:
    """Return `[strength, row, output]`, from one product with the columns that the path uses."""
    X, coefs = path.columns.narrowed(X), path.kept_coefs.reshape(path.intercepts.size, -1)
    if 2 * len(used := np.flatnonzero(coefs.any(axis=0))) < X.shape[1]:
        X, coefs = X[:, used], coefs[:, used]
    scores = coefs @ X.T
    scores += path.intercepts.reshape(-1, 1)
    return scores.reshape(*path.intercepts.shape, -1).transpose(0, 2, 1)


def left_out_errors(trainer: LinearTrainer, strengths: Floats) -> Floats:
    """Return ridge's error on each row, when fitted on the others, as `[strength, target, row]`."""
    errors, penalty = trainer.errors, trainer.penalty
    assert errors is not None
    assert errors.at_hand is not None
    design, weights, values = errors.at_hand
    is_dual = ridge.prefers_dual(errors, penalty)
    if not penalty.is_smooth:
        raise ValueError("Leave-one-out has no closed form with bounds. Give folds, such as cv=5.")
    if (design.n_rows if is_dual else design.n_features) > MOST_LEFT_OUT_SIDE:
        raise ValueError(
            f"X is {design.n_rows:,} by {design.n_features:,}, and exact leave-one-out takes at "
            f"most {MOST_LEFT_OUT_SIDE:,} rows or that many features. Give folds, such as cv=5."
        )
    if np.count_nonzero(weights) < 2:
        raise ValueError("Leave-one-out needs two rows, but got 1 sample with any weight.")
    if is_dual:
        return dual_errors(ridge.dual_of(errors, penalty), values, strengths, design.n_jobs)
    return primal_errors(design, errors.gram, weights, values, penalty, strengths)
