"""LIBLINEAR's train: rows by their file's indices in, and a model as LIBLINEAR has it out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.models.liblinear import ONE_CLASS, SOLVER_TYPES, LiblinearModel
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.matrix import Matrix
from widemargin.rows.used_columns import on_columns, used_columns
from widemargin.solvers.driver import Certificate, Run, combine
from widemargin.training.cautions import Caution
from widemargin.training.classic.conventions import classic_folds, held_out, numbered_classes
from widemargin.training.classic.one_class import fit_one_class
from widemargin.training.contests import check_class_count
from widemargin.training.linear import LinearTrainer
from widemargin.training.linear_settings import LinearSettings
from widemargin.training.linear_targets import Response, Targets, value_targets

# Rows this full take little more memory as an array, and an L1 fit is then three times as fast.
_DENSE_SHARE = 0.4


@dataclass(frozen=True)
class LinearTraining:
    """`report` is told of each fit: its model, each score's certificate, and any cautions."""

    solver: int
    C: float
    epsilon: float
    nu: float
    bias: float
    is_bias_free: bool
    class_weight: Mapping[int, float]
    tol: float
    report: Callable[[LiblinearModel, list[Certificate], list[Caution]], None]

    @property
    def _settings(self) -> LinearSettings:
        loss: Any = SOLVER_TYPES[self.solver].loss
        return LinearSettings(
            loss,
            l1_ratio=float(SOLVER_TYPES[self.solver].penalty == "l1"),
            epsilon=self.epsilon,
            fit_intercept=self.bias > 0,
            intercept_scaling=self.bias if self.bias > 0 and not self.is_bias_free else None,
            tol=self.tol,
        )

    def _targets(self, y: Array) -> tuple[Indices, Targets]:
        """Return the labels, and a problem for each class against the rest, or one for two."""
        settings, ones = self._settings, np.ones(len(y))
        if SOLVER_TYPES[self.solver].purpose == "regression":
            return np.empty(0, np.int64), value_targets(y[:, None], ones, settings)
        labels, numbers = numbered_classes(y)
        check_class_count(len(labels))
        costs = np.array([self.class_weight.get(label, 1.0) for label in labels.tolist()])[numbers]
        each = [
            Response(
                settings.loss_function(),
                np.where(numbers == own, 1.0, -1.0),
                np.where((numbers == own) | (len(labels) == 2), costs, 1.0),
            )
            for own in range(len(labels) if len(labels) > 2 else 1)
        ]
        return labels, Targets("one-vs-all", each, ones, np.empty(0))

    def models(self, X: Matrix, y: Array, costs: Floats) -> Iterator[LiblinearModel]:
        """Fit each C in turn to rows whose column j is index j, which the models then take too."""
        width = X.shape[1]
        columns: Any = slice(width)
        if width > X.nnz:
            columns = used_columns(np.append(X.indices, 0))
            X = on_columns(X, columns)[0]

        def widened(coef: Floats) -> Floats:
            weights = np.zeros((width + (self.bias >= 0), len(coef)))
            weights[columns] = coef.T
            return weights

        if self.solver == ONE_CLASS:
            coef, rho, certificate, cautions = fit_one_class(X, self.nu, self.tol)
            no_labels = np.empty(0, np.int64)
            model = LiblinearModel(no_labels, 0, ONE_CLASS, widened(coef), self.bias, rho)
            self.report(model, [certificate], cautions)
            yield model
            return
        if X.nnz > _DENSE_SHARE * X.shape[0] * X.shape[1]:
            X = X.toarray()
        labels, targets = self._targets(y)
        trainer, fitted = LinearTrainer(X, targets, self._settings, Run()), None
        for C in costs:
            with np.errstate(all="ignore"):
                path = trainer.path(np.array([C]), fitted)
            fitted, (certificates,) = trainer.model_at(path, 0), path.certificates
            weights = widened(fitted.coef)
            if self.bias > 0:
                weights[-1] = fitted.intercept / self.bias
            model = LiblinearModel(labels, 0, self.solver, weights, self.bias)
            self.report(model, certificates, trainer.cautions(combine(certificates)))
            yield model

    def model(self, X: Matrix, y: Array) -> LiblinearModel:
        return next(self.models(X, y, np.array([self.C])))

    def cross_validate(self, X: Matrix, y: Array, n_folds: int) -> Floats:
        """Return each row's prediction by a model that has not seen it."""
        return held_out(
            classic_folds(y, n_folds, is_stratified=False),
            lambda training, test: self.model(X[training], y[training]).predict_labels(X[test]),
        )
