"""Training of the linear models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.models.linear_model import LinearModel
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.blas import single_threaded_blas
from widemargin.rows.design import Design, MatrixDesign, typical_row
from widemargin.rows.kept_columns import KeptColumns
from widemargin.rows.sparsity import sparse_if_mostly_zero, without_offsets
from widemargin.solvers.driver import Certificate, Run, combine
from widemargin.solvers.linear.jobs import are_side_by_side, run_jobs
from widemargin.solvers.linear.losses import SQUARED_ERROR
from widemargin.solvers.linear.newton import centred_diagonal
from widemargin.solvers.linear.penalties import ElasticPenalty
from widemargin.solvers.linear.problem import Job, Preconditioner, Problem, Solutions, Start
from widemargin.solvers.linear.risk import DesignRisk
from widemargin.solvers.linear.solver import solve_path
from widemargin.solvers.linear.squared_errors import SquaredErrors
from widemargin.training.cautions import Caution, unfinished
from widemargin.training.linear_separation import is_unrestrained, misplaced, separation
from widemargin.training.linear_settings import LinearSettings
from widemargin.training.linear_targets import Response, Targets, class_targets, value_targets
from widemargin.training.weights import row_weights

# With an L1 penalty, sparse data wider than this is read by columns.
_MANY_COLUMNS = 500


@dataclass(frozen=True)
class LinearFit:
    """A model, with what else its fit found."""

    model: LinearModel
    certificate: Certificate
    iterations: Indices  # by problem, as are the gaps
    duality_gaps: Floats
    history: Floats
    class_weight: Floats
    cautions: list[Caution]
    is_flat: bool = False  # whether the target was one-dimensional


@dataclass(frozen=True)
class LinearPath:
    """The fits for several strengths, in the units of the data and of the convention."""

    strengths: Floats
    kept_coefs: Floats  # [strength, output, kept feature]
    columns: KeptColumns
    intercepts: Floats
    certificates: list[list[Certificate]]  # [strength][problem]
    history: Floats  # of the last strength

    @property
    def coefs(self) -> Floats:
        """`[strength, output, feature]`."""
        return self.columns.widened_path(self.kept_coefs)


def _moments(design: Design, weights: Floats) -> tuple[Floats, Floats]:
    """Return the columns' means, and their deviations or, for a constant one, 1."""
    edges = design.squares(weights[None]), design.transposed_times(weights[None])
    squares, means = centred_diagonal(*edges, True)
    return means[0, :-1], np.where(squares > 0, np.sqrt(squares / weights.sum()), 1.0)[0, :-1]


def _design_of(X: Any, weights: Floats, may_shift: bool, n_jobs: int | None) -> MatrixDesign:
    if not (may_shift and sp.issparse(X)):
        return MatrixDesign(X, typical_row(X, weights) if may_shift else None, n_jobs)
    X, offsets = without_offsets(X)
    design = MatrixDesign(X, None, n_jobs)
    design.offsets = offsets
    return design


class LinearTrainer:
    """The problems that `settings` make of some data.

    `X` is a `Matrix`, the transpose of one, or any `Design`. A `penalty` stands in for the
    settings' R(w), and is scaled by the strength as that would be.
    """

    def __init__(
        self,
        X: Any,
        targets: Targets,
        settings: LinearSettings,
        run: Run,
        penalty: ElasticPenalty | None = None,
        preconditioner: Preconditioner | None = None,
    ) -> None:
        self.targets, self.settings, self.run = targets, settings, run
        self._preconditioner = preconditioner
        self.n_outputs = len(targets.each) * getattr(targets.each[0].loss, "n_classes", 1)
        self.total_weight = float(targets.weights.sum())
        # A squared error needs few passes over the rows, too few to pay for converting them.
        is_iterated = targets.each[0].loss != SQUARED_ERROR
        if isinstance(X, np.ndarray) and is_iterated and preconditioner is None:
            X = sparse_if_mostly_zero(X, run.n_jobs)
        self.design: Design = X
        if sp.issparse(X) or isinstance(X, np.ndarray):
            may_drop = settings.treats_columns_alike and penalty is None
            self.columns = KeptColumns.of(X) if may_drop else KeptColumns(X.shape[1])
            X = self.columns.narrowed(X)
            self.design = _design_of(X, targets.weights, settings.has_free_intercept, run.n_jobs)
        else:
            self.columns = KeptColumns(X.n_features)
        deviations = None
        if settings.standardize:
            means, deviations = _moments(self.design, targets.weights)
            if settings.fit_intercept and not settings.has_free_intercept:
                self.design = MatrixDesign(getattr(X, "X", X), means, run.n_jobs)
        self.penalty = penalty or settings.penalty(self.design.n_features, deviations)
        self.goal = settings.goal(self.penalty, run)
        if isinstance(self.design, MatrixDesign) and self.design.is_sparse:
            is_wide = self.design.n_features > _MANY_COLUMNS and not self.penalty.is_smooth
            by_columns = is_wide or self.goal.method == "cd"
            self.design = self.design.stored_by("csc" if by_columns else "csr")
        self._shift = None
        if isinstance(design := self.design, MatrixDesign):
            self._shift = design.shift if design.is_shifted else design.offsets
        self.errors = None
        if targets.each[0].loss == SQUARED_ERROR:
            self.errors = SquaredErrors([self.problem(target).risk for target in targets.each])

    def on_same_rows(self, targets: Targets, settings: LinearSettings) -> "LinearTrainer":
        """Return a trainer that shares this one's design, and what has been learnt of it."""
        trainer = LinearTrainer(self.design, targets, settings, self.run)
        trainer.columns = self.columns
        return trainer

    def problem(self, target: Response, alone_on_thread: bool = False) -> Problem:
        """Return the target's problem, for a strength that multiplies the penalty by 1."""
        design = self.design
        if alone_on_thread and isinstance(design, MatrixDesign):
            design = design.on_threads(1)
        risk = DesignRisk(design, target.loss, target.values, target.costs)
        given = risk, self.penalty, target.unit, self._preconditioner
        return Problem(*given, intercepts=target.intercepts)

    def _starts(self, model: LinearModel | None) -> list[Start | None]:
        """Return an earlier model's coefficients for each problem, if it had the same shape."""
        each, mixing = self.targets.each, self.targets.mixing
        shape = self.n_outputs, self.columns.width
        if model is None or mixing is not None or model.coef.shape != shape:
            return [None] * len(each)
        coef = np.column_stack([self.columns.narrowed(model.coef), model.intercept])
        if self._shift is not None:
            coef[:, -1] += coef[:, :-1] @ self._shift
        coef[:, -1] -= [target.offset for target in each]
        if not np.abs(coef).max() < 1e20:  # a class had no rows
            return [None] * len(each)
        return [Start(part, None) for part in np.split(coef, len(each))]

    def jobs(
        self, strengths: Floats, start: LinearModel | None, side_by_side: bool
    ) -> list[Job[Solutions]]:
        """Return a job for each problem. `strengths` is `[strength]` or `[strength, problem]`."""
        each = self.targets.each
        multiples = self.settings.penalty_multiples(strengths, self.total_weight)
        multiples = np.broadcast_to(
            multiples.reshape(len(strengths), -1).T, (len(each), len(strengths))
        )

        def job(number: int, start: Start | None) -> Job[Solutions]:
            # The problem is made in its turn, and its memory is freed when it ends.
            given = self.problem(each[number], side_by_side), multiples[number], self.goal, start
            return (yield from solve_path(*given, self.errors, number))

        return list(map(job, range(len(each)), self._starts(start)))

    def path_from(self, strengths: Floats, paths: Sequence[Solutions]) -> LinearPath:
        """Put the answers of `jobs` into the units of the data and of the convention."""
        coefs = paths[0].coefs if len(paths) == 1 else np.hstack([path.coefs for path in paths])
        if self._shift is not None:
            coefs[..., -1] -= coefs[..., :-1] @ self._shift
        if self.targets.task == "softmax" and coefs.shape[1] > 1:
            # Adding the same to every class changes no probability.
            penalty, is_unpenalised = self.penalty, np.isinf(strengths)[:, None]
            is_free = ((penalty.l1 == 0) & (penalty.l2 == 0)) | is_unpenalised
            is_free &= np.isinf(penalty.lower) & np.isinf(penalty.upper)
            coefs -= (coefs.mean(axis=1) * is_free)[:, None]
        coefs[..., -1] += [target.offset for target in self.targets.each]
        coefs = self.targets.model_outputs(coefs)
        scales = [
            self.settings.objective_scale(strength, self.total_weight)
            for strength in strengths.reshape(len(strengths), -1)[:, 0].tolist()
        ]
        certificates = [
            [_rescaled(path.certificates[k], scale) for path in paths]
            for k, scale in enumerate(scales)
        ]
        history = np.zeros(max(len(path.history) for path in paths))
        for path in paths:  # a problem that has ended keeps its last objective
            history += path.history.take(np.arange(len(history)), mode="clip")
        history *= scales[-1]
        slopes, intercepts = coefs[..., :-1], coefs[..., -1]
        return LinearPath(strengths, slopes, self.columns, intercepts, certificates, history)

    def path(self, strengths: Floats, start: LinearModel | None = None) -> LinearPath:
        """Fit each strength in turn. That is fastest from the strongest penalty to the weakest."""
        side_by_side = are_side_by_side(len(self.targets.each), self.design.product_nanoseconds)
        with single_threaded_blas():
            paths = run_jobs(self.jobs(strengths, start, side_by_side), self.run, side_by_side)
            return self.path_from(strengths, paths)

    def model_at(self, path: LinearPath, k: int) -> LinearModel:
        coef, intercept = self.columns.widened(path.kept_coefs[k]), path.intercepts[k].copy()
        return LinearModel(self.targets.task, coef, intercept, self.settings.loss == "logistic")

    def cautions(self, certificate: Certificate) -> list[Caution]:
        return unfinished(certificate, self.settings.tol, self.settings.max_iter, self.run)

    def fit(self, start: LinearModel | None = None) -> LinearFit:
        """Fit at the settings' strength, from `start` if that has the same shape."""
        strength, n_problems = np.array(self.settings.strength, np.float64), len(self.targets.each)
        if strength.size not in (1, n_problems):
            raise ValueError(
                "Number of targets and number of penalties do not correspond: "
                f"{n_problems} != {strength.size}. Give one alpha, or one for each target."
            )
        return self.fit_from(self.path(strength[None], start))

    def fit_from(self, path: LinearPath, k: int = 0) -> LinearFit:
        model, parts = self.model_at(path, k), path.certificates[k]
        certificate = combine(parts)
        cautions = self.separation(path, k) or self.cautions(certificate)
        iterations = np.array([part.iterations for part in parts])
        gaps = np.array([part.duality_gap for part in parts])
        class_weight = self.targets.class_weight
        return LinearFit(model, certificate, iterations, gaps, path.history, class_weight, cautions)

    def separation(self, path: LinearPath, k: int) -> list[Caution]:
        if self.settings.loss == "logistic" and is_unrestrained(self.penalty, path.strengths[k]):
            return separation(self._misplaced(self.model_at(path, k)))
        return []

    def _misplaced(self, model: LinearModel) -> Array:
        assert isinstance(self.design, MatrixDesign)
        model = replace(model, coef=self.columns.narrowed(model.coef))
        offsets = 0.0 if self.design.offsets is None else model.coef @ self.design.offsets
        return misplaced(model.scores(self.design.X) + offsets, self.targets)


def _rescaled(certificate: Certificate, scale: float) -> Certificate:
    gap, violation = certificate.duality_gap * scale, certificate.kkt_violation * scale
    iterations, ending = certificate.iterations, certificate.ending
    return Certificate(certificate.objective * scale, gap, violation, iterations, ending)


def classification_trainer(
    X: Any, labels: Indices, classes: Array, sample_weight: Any, settings: LinearSettings, run: Run
) -> LinearTrainer:
    targets = class_targets(labels, classes, row_weights(sample_weight, len(labels)), settings)
    return LinearTrainer(X, targets, settings, run)


def regression_trainer(
    X: Any, values: Floats, sample_weight: Any, settings: LinearSettings, run: Run
) -> LinearTrainer:
    weights = row_weights(sample_weight, len(values))
    targets = value_targets(values.reshape(len(values), -1), weights, settings)
    return LinearTrainer(X, targets, settings, run)


@np.errstate(all="ignore")
def train_classifier(
    X: Any,
    labels: Indices,
    classes: Array,
    sample_weight: Any,
    settings: LinearSettings,
    run: Run,
    start: LinearModel | None = None,
) -> LinearFit:
    """Fit a linear classifier to `classes[labels]`."""
    return classification_trainer(X, labels, classes, sample_weight, settings, run).fit(start)


@np.errstate(all="ignore")
def train_regressor(
    X: Any,
    values: Floats,
    sample_weight: Any,
    settings: LinearSettings,
    run: Run,
    start: LinearModel | None = None,
) -> LinearFit:
    """Fit a linear regression to `values`: one target, or a column for each of several."""
    fit = regression_trainer(X, values, sample_weight, settings, run).fit(start)
    return replace(fit, is_flat=values.ndim == 1)
