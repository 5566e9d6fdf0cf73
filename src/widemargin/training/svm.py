"""Training of the kernel machines."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.kernels.given import count_rows
from widemargin.kernels.numeric import Linear
from widemargin.models.kernel_model import Calibration, KernelModel, Task
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.parameters import seed_of
from widemargin.solvers.driver import Certificate, Run, combine
from widemargin.training.calibration import N_FOLDS, fit_curves, stratified_folds
from widemargin.training.cautions import NO_REGION, Caution
from widemargin.training.contests import Contests
from widemargin.training.svm_problems import Answers, Subproblems
from widemargin.training.svm_settings import SvmSettings
from widemargin.training.trainer import Trainer
from widemargin.training.weights import class_weights, row_weights

# Small folds are solved side by side; large ones would crowd each other out of the caches.
_MOST_BATCHED_FOLD_ROWS = 20_000


@dataclass(frozen=True)
class SvmFit:
    """A model, with what else its fit found. The first three arrays are by subproblem."""

    model: KernelModel
    certificate: Certificate
    iterations: Indices
    margin: Floats
    objectives: Floats
    n_rows: int
    n_support: Indices  # by class
    class_weight: Floats
    cautions: list[Caution]


def _earlier_coef(previous: SvmFit | None, task: Task, shape: tuple[int, int]) -> Floats | None:
    """Return an earlier fit's coefficients for every row, if they have this shape."""
    if previous is None or previous.model.task != task:
        return None
    expansion = previous.model.expansion
    if (len(expansion.dual_coef), previous.n_rows) != shape:
        return None
    coef = np.zeros(shape)
    coef[:, expansion.support] = expansion.dual_coef
    return coef


def _calibrate(trainer: Trainer, parts: Subproblems, whole: Answers, folds: Indices) -> Floats:
    """Return each contest's curve, from scores of rows that were held out of the fit."""
    scores = whole.scores.copy()
    n_together = N_FOLDS if len(scores) <= _MOST_BATCHED_FOLD_ROWS else 1
    copies, start = parts.repeated(n_together), np.tile(whole.coef, n_together)
    for batch in np.arange(N_FOLDS).reshape(-1, n_together, 1):
        held_out = np.flatnonzero(folds[parts.rows] == batch)
        # A row of no weight cannot move, but the solver keeps its score.
        weights = copies.weights.copy()
        weights[held_out] = 0
        answers = trainer.solve(replace(copies, weights=weights), start)
        scores[held_out % len(scores)] = answers.scores[held_out]
    curves = np.empty((len(whole.intercept), 2))
    fit_curves(parts.starts, scores, parts.targets, parts.weights, curves)
    return curves


def check_classes(totals: Array, settings: SvmSettings) -> None:
    """Check that the classes' total weights leave something to learn."""
    if len(totals) < 2:
        raise ValueError(
            "The number of classes has to be greater than one; got 1 class. "
            "For data of one class, use OneClassSVM."
        )
    is_nu, totals = settings.machine == "NuSVC", totals[totals > 0]
    if len(totals) < 2:
        raise ValueError(
            f"{'The specified nu is infeasible. ' * is_nu}Invalid input - all samples with "
            "positive weights belong to the same class. Give two classes a positive weight."
        )
    if is_nu:
        rival = totals.max() if settings.multiclass == "ovo" else totals.sum() - totals.min()
        largest = 2 * totals.min() / (totals.min() + rival)
        if settings.nu > largest * (1 + 1e-12):
            digits = 10.0 ** (3 - math.floor(math.log10(largest)))
            raise ValueError(
                f"The specified nu is infeasible: nu={settings.nu}, but these class sizes allow at "
                f"most {math.floor(largest * digits + 1e-9) / digits:g}. "
                "Lower nu, or use class_weight='balanced'."
            )


@np.errstate(all="ignore")
def train_classifier(
    X: Any,
    labels: Indices,
    classes: Array,
    sample_weight: Any,
    settings: SvmSettings,
    run: Run,
    previous: SvmFit | None = None,
) -> SvmFit:
    """Fit an SVC or NuSVC to `classes[labels]`, from `previous` if that had the same shape."""
    weights = row_weights(sample_weight, count_rows(X))
    class_weight = class_weights(settings.class_weight, classes, labels, weights)
    costs = weights * class_weight[labels]
    check_classes(np.bincount(labels, costs, len(classes)), settings)
    contests = Contests(labels, costs, len(classes), settings.multiclass)
    groups = labels if contests.task == "one-vs-one" else None
    trainer = Trainer(X, np.where(costs > 0, weights, 0), settings, run, groups)
    earlier = _earlier_coef(previous, contests.task, (contests.n_coef_rows, len(labels)))
    folds = None
    if settings.wants_probabilities:
        folds = stratified_folds(labels, costs, seed_of(settings.random_state))

    coef, intercept = np.zeros((contests.n_coef_rows, len(labels))), contests.walkovers()
    margin, iterations = np.full(len(intercept), np.inf), np.zeros(len(intercept), np.int64)
    curves, certificates, score_size = np.zeros((len(intercept), 2)), [], np.inf
    objectives = np.zeros(len(intercept))
    for numbers, parts in contests.batches():
        cells = contests.coef_rows(numbers, parts), parts.rows
        answers = trainer.solve(parts, None if earlier is None else earlier[cells])
        coef[cells], intercept[numbers], margin[numbers] = (
            answers.coef,
            answers.intercept,
            answers.margin,
        )
        iterations[numbers] = [certificate.iterations for certificate in answers.certificates]
        objectives[numbers] = [certificate.objective for certificate in answers.certificates]
        certificates += answers.certificates
        score_size = min(score_size, _root_mean_square(answers.scores))
        if folds is not None:
            curves[numbers] = _calibrate(trainer, parts, answers, folds)

    support = contests.by_class[np.count_nonzero(coef, axis=0)[contests.by_class] > 0]
    n_support = np.bincount(labels[support], minlength=len(classes))
    class_sizes = n_support if contests.task == "one-vs-one" else None
    expansion = trainer.expansion(support, coef.take(support, axis=1), intercept, class_sizes)
    calibration = None if folds is None else Calibration(*curves.T.copy())
    model = KernelModel(contests.task, expansion, score_size, contests.is_trained, calibration)
    certificate = combine(certificates)
    cautions = trainer.cautions(certificate)
    return SvmFit(
        model,
        certificate,
        iterations,
        margin,
        objectives,
        len(labels),
        n_support,
        class_weight,
        cautions,
    )


@np.errstate(all="ignore")
def train_function(
    X: Any,
    targets: Floats | None,
    sample_weight: Any,
    settings: SvmSettings,
    run: Run,
    previous: SvmFit | None = None,
) -> SvmFit:
    """Fit an SVR or NuSVR to `targets` or, with none, a OneClassSVM."""
    weights = row_weights(sample_weight, count_rows(X))
    task: Task = "novelty" if targets is None else "regression"
    trainer, rows = Trainer(X, weights, settings, run), weights.nonzero()[0]
    used_targets = np.zeros(len(rows)) if targets is None else targets[rows]
    parts = Subproblems(np.array([0, len(rows)]), rows, used_targets, weights[rows])
    earlier = _earlier_coef(previous, task, (1, len(weights)))
    answers = trainer.solve(parts, None if earlier is None else earlier[0, rows])

    is_support = answers.coef != 0
    support, (certificate,) = rows[is_support], answers.certificates
    expansion = trainer.expansion(support, answers.coef[None, is_support], answers.intercept, None)
    model = KernelModel(task, expansion, _root_mean_square(answers.scores), np.empty(0, bool))
    iterations, n_support = np.array([certificate.iterations]), np.array([len(support)])
    cautions = trainer.cautions(certificate)
    may_be_zero = certificate.converged and certificate.objective <= certificate.duality_gap
    if targets is None and isinstance(expansion.kernel, Linear) and may_be_zero:  # |w|**2 / 2
        cautions = [*cautions, NO_REGION]
    return SvmFit(
        model,
        certificate,
        iterations,
        answers.margin,
        np.array([certificate.objective]),
        len(weights),
        n_support,
        np.empty(0),
        cautions,
    )


def _root_mean_square(values: Floats) -> float:
    return math.sqrt(np.square(values).sum() / len(values))
