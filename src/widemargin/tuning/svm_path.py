"""A kernel machine on all the folds at once, moved from one C to the next.

The subproblems of folds that share a kernel matrix are solved as one batch. Each starts from its
solution at the last C, and one that had no multiplier at its bound is not solved again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from widemargin.kernels.formulas import Formula
from widemargin.kernels.jobs import Gram, Jobs
from widemargin.kernels.numeric import NumericKernel
from widemargin.kernels.stored import FORMULA_NANOSECONDS
from widemargin.models.multiclass import Task, pair_scores
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.memory import cache_bytes
from widemargin.native.threads import thread_count
from widemargin.solvers.driver import Run
from widemargin.training.contests import Contests
from widemargin.training.svm_problems import SMALL_JOB_ROWS, Subproblems
from widemargin.training.svm_settings import SvmSettings
from widemargin.training.trainer import Trainer
from widemargin.training.training_kernel import TrainingKernel
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.held_matrix import Shelf
from widemargin.tuning.judging import Outputs

# Bounds the solver's memory, at about 200 bytes a row.
_BATCH_ROWS = 250_000
# Past this many, a fold's kernel matrix is made anew for each C and not kept.
_MOST_KEPT_MATRICES = 16
_LEAST_HELD_NANOSECONDS = 1.5 * FORMULA_NANOSECONDS


@dataclass(frozen=True)
class _Piece:
    """Some of a fold's subproblems, and where their answers go in its model."""

    fold: int
    numbers: Indices
    parts: Subproblems
    coef_rows: Indices | int


class _FoldModel:
    """One fold's coefficients on every row, laid out as a fitted model's `dual_coef`."""

    task: Task

    def __init__(self, target: Target, costs: Floats, settings: SvmSettings, fold: int) -> None:
        self._rows, self.labels = costs.nonzero()[0], None
        if target.classes is None:
            self.task, self.is_trained = "regression", np.empty(0, bool)
            self.coef, self.intercept, rows = np.zeros((1, len(costs))), np.zeros(1), self._rows
            parts = Subproblems(np.array([0, len(rows)]), rows, target.values[rows], costs[rows])
            self.pieces = [_Piece(fold, np.zeros(1, np.int64), parts, 0)]
            return
        contests = Contests(target.values, costs, len(target.classes), settings.multiclass)
        self.task, self.is_trained = contests.task, contests.is_trained
        self.coef = np.zeros((contests.n_coef_rows, len(costs)))
        self.intercept = contests.walkovers()
        self.pieces = [
            _Piece(fold, numbers, parts, contests.coef_rows(numbers, parts))
            for numbers, parts in contests.batches()
            if len(numbers)
        ]
        if self.task == "one-vs-one":
            self._rows, self.labels = contests.by_class, target.values

    def rounding_error(self, gram: Gram) -> float:
        return float(np.sqrt((np.square(self.coef) @ np.square(gram.noise)).max()))

    def outputs(self, gram: Gram, test: Indices) -> Outputs:
        support = self._rows[np.count_nonzero(self.coef, axis=0)[self._rows] > 0]
        sizes = np.array([len(support)])
        if self.labels is not None:
            sizes = np.bincount(self.labels[support], minlength=len(self.is_trained))
        sums = np.zeros((len(sizes), len(test), len(self.coef)))
        spans = np.zeros((len(sizes), 5), np.int64)
        spans[:, 1], spans[:, 2], spans[:, 3] = len(test), sizes.cumsum() - sizes, sizes
        spans[:, 4] = np.arange(len(sizes)) * sums[0].size
        gram.accumulate(Jobs(spans, test, support), self.coef.take(support, 1), sums.reshape(-1))
        if self.labels is None:
            return Outputs(sums[0] + self.intercept, self.task, self.is_trained)
        scores = np.empty((len(test), len(self.intercept)))
        pair_scores(sums, self.intercept, scores)
        return Outputs(scores, self.task, self.is_trained)


def _starts(sizes: Indices) -> Indices:
    return np.concatenate([[0], sizes.cumsum()])


class _Batch:
    """The subproblems of some pieces, with their latest solutions."""

    def __init__(self, pieces: Sequence[_Piece]) -> None:
        self._pieces = pieces
        self._sizes = np.concatenate([np.diff(piece.parts.starts) for piece in pieces])
        self._parts = parts = Subproblems(
            _starts(self._sizes),
            np.concatenate([piece.parts.rows for piece in pieces]),
            np.concatenate([piece.parts.targets for piece in pieces]),
            np.concatenate([piece.parts.weights for piece in pieces]),
        )
        self._coef, self._C = np.zeros(len(parts.rows)), 0.0
        self._intercept, self._stretch = np.zeros(len(self._sizes)), np.ones(len(self._sizes))
        self.is_converged = np.ones(len(self._sizes), bool)
        self.n_rows, self.last_iterations = len(parts.rows), 0

    def _start(self, C: float, is_bound: Array) -> Floats:
        """Keep bound multipliers on their bound, and stretch the others as the objective likes."""
        ratio = C / self._C
        stretch = self._parts.spread(np.clip(self._stretch, min(ratio, 1), ratio))
        return np.where(
            is_bound, np.copysign(C * self._parts.weights, self._coef), self._coef * stretch
        )

    def move_to(self, C: float, trainer: Trainer) -> bool:
        parts, size = self._parts, np.abs(self._coef)
        is_bound = size >= self._C * parts.weights * (1 - 1e-9)
        is_open = np.logical_or.reduceat(is_bound | (size > C * parts.weights), parts.starts[:-1])
        if not is_open.any():
            self._C, self.last_iterations = C, 0
            return False
        kept = slice(None) if is_open.all() else parts.spread(is_open)
        start = self._start(C, is_bound)[kept] if self._C else None
        parts = Subproblems(
            _starts(self._sizes[is_open]),
            parts.rows[kept],
            parts.targets[kept],
            parts.weights[kept],
        )
        answers = trainer.solve(parts, start)
        self._coef[kept], self._intercept[is_open], self._C = answers.coef, answers.intercept, C
        self.is_converged[is_open] = [each.converged for each in answers.certificates]
        self.last_iterations = sum(each.iterations for each in answers.certificates)
        # At t * coef, the objective is t**2 |w|**2 / 2 - t * gain: least at t = gain / |w|**2.
        objectives = np.array([each.objective for each in answers.certificates])
        self._stretch[is_open] = np.nan_to_num(0.5 - objectives * answers.margin**2, nan=1.0)
        return True

    def write_to(self, models: Sequence[_FoldModel]) -> None:
        row = problem = 0
        for piece in self._pieces:
            model, rows, numbers = models[piece.fold], piece.parts.rows, piece.numbers
            model.coef[piece.coef_rows, rows] = self._coef[row : row + len(rows)]
            model.intercept[numbers] = self._intercept[problem : problem + len(numbers)]
            row, problem = row + len(rows), problem + len(numbers)


class _SharedKernel:
    """Folds that have one kernel matrix."""

    def __init__(
        self, folds: Sequence[Fold], target: Target, settings: SvmSettings, run: Run
    ) -> None:
        self._folds, self._settings, self._run = folds, settings, run
        self._groups = np.zeros(len(target.values), np.int64)
        self._models, self._weights = [], np.zeros(len(target.weights))
        for number, fold in enumerate(folds):
            weights = target.weights_of(fold.train)
            costs = target.costs(weights, settings.class_weight)
            if not costs.any():
                raise ValueError(
                    "A fold has no training rows of positive weight. Use fewer folds, or shuffle."
                )
            self._models.append(_FoldModel(target, costs, settings, number))
            np.maximum(self._weights, np.where(costs > 0, weights, 0), out=self._weights)
        if (labels := self._models[0].labels) is not None:
            self._groups = labels
        pieces = [piece for model in self._models for piece in model.pieces]
        filled = np.cumsum([len(piece.parts.rows) for piece in pieces]) // _BATCH_ROWS
        cuts = [0, *(np.flatnonzero(np.diff(filled)) + 1), len(pieces)]
        self.batches = [_Batch(pieces[a:b]) for a, b in pairwise(cuts) if a < b]
        self._trainer: Trainer | None = None

    def share_rows(self, shelf: Shelf, number: int) -> None:
        """Use the prepared rows of that `number`, which every gamma would otherwise copy."""
        given = self._folds[0].X, self._weights, self._settings
        kernel = shelf.kernel(number, partial(TrainingKernel, *given, self._run.n_jobs))
        kernel = kernel.at(self._settings, self._run.n_jobs)
        self._trainer = Trainer(*given, self._run, self._groups, kernel)

    def hold_matrix(self, shelf: Shelf, number: int) -> None:
        """Read the kernel from the matrix of that `number`, if its entries are dear."""
        trainer = self._trainer_at(1.0)
        kernel, n_jobs = trainer.kernel, self._run.n_jobs
        is_small = len(self._groups) <= SMALL_JOB_ROWS
        gram = kernel.gram_in(np.float64 if is_small else np.float32)
        if gram.entry_nanoseconds < _LEAST_HELD_NANOSECONDS:
            return
        exact, formula = kernel.gram_in(np.float64), Formula()
        if isinstance(kernel.kernel, NumericKernel):
            formula = kernel.kernel.formula()
        if arguments := shelf.arguments(
            number, kernel.argument_gram() or exact, self._groups, self._run
        ):
            trainer.matrix_in = partial(arguments.gram, formula, exact.noise, n_jobs)

    def _trainer_at(self, C: float) -> Trainer:
        if self._trainer is None:
            X = self._folds[0].X
            self._trainer = Trainer(X, self._weights, self._settings, self._run, self._groups)
        self._trainer.settings = replace(self._settings, C=C)
        return self._trainer

    def forget_matrix(self) -> None:
        self._trainer = None

    def move_to(self, C: float) -> bool:
        moved = [batch for batch in self.batches if batch.move_to(C, self._trainer_at(C))]
        for batch in moved:
            batch.write_to(self._models)
        return bool(moved)

    def held_out(self) -> Iterator[Outputs]:
        gram_in = self._trainer_at(1.0).uncached_gram_in
        for fold, model in zip(self._folds, self._models, strict=True):
            gram = gram_in(np.float32)
            if not model.rounding_error(gram) < 0.1 * self._settings.tol:
                gram = gram_in(np.float64)
            yield model.outputs(gram, fold.test)


class SvmPath:
    """`shelf`, if any, keeps the prepared rows and any whole matrices, for this path and others."""

    def __init__(
        self,
        folds: Sequence[Fold],
        target: Target,
        settings: SvmSettings,
        shelf: Shelf | None,
        run: Run,
    ) -> None:
        is_shared = not settings.standardize and all(fold.X is folds[0].X for fold in folds)
        groups = [folds] if is_shared else [[fold] for fold in folds]
        # Every thread may be on a path of its own.
        n_caches = thread_count(None) * (len(groups) if len(groups) <= _MOST_KEPT_MATRICES else 1)
        room, held = cache_bytes(settings.cache_size), 8 * len(groups) * len(target.values) ** 2
        shelf = shelf if len(groups) <= _MOST_KEPT_MATRICES else None
        if shelf is None or held > room / 2 or settings.has_given_kernel:
            held = 0
        settings = replace(settings, cache_size=(room - held) / n_caches / 1e6)
        self._groups = [_SharedKernel(group, target, settings, run) for group in groups]
        for number, group in enumerate(self._groups):
            if shelf is not None:
                group.share_rows(shelf, number)
                if held:
                    group.hold_matrix(shelf, number)

    def _each_group(self) -> Iterator[_SharedKernel]:
        for group in self._groups:
            yield group
            if len(self._groups) > _MOST_KEPT_MATRICES:
                group.forget_matrix()

    @property
    def is_converged(self) -> bool:
        return all(batch.is_converged.all() for group in self._groups for batch in group.batches)

    @property
    def effort(self) -> float:
        batches = [batch for group in self._groups for batch in group.batches]
        n_rows = sum(batch.n_rows for batch in batches)
        return sum(batch.last_iterations for batch in batches) / max(n_rows, 1)

    @np.errstate(all="ignore")
    def move_to(self, C: float) -> bool:
        return sum(group.move_to(C) for group in self._each_group()) > 0

    def held_out(self) -> Iterator[Outputs]:
        for group in self._each_group():
            yield from group.held_out()
