"""svm-train's work: rows by their file's indices in, and a model as LIBSVM has it out."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from widemargin.models.libsvm import KERNEL_TYPES, N_MARKS, LibsvmModel
from widemargin.models.libsvm_form import libsvm_form, serial_rows
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.matrix import Matrix
from widemargin.rows.used_columns import on_columns, spread_out, used_columns
from widemargin.solvers.driver import Run
from widemargin.training.classic.conventions import classic_folds, held_out, numbered_classes
from widemargin.training.svm import SvmFit, train_classifier, train_function
from widemargin.training.svm_settings import Machine, SvmSettings

# In the order of -s.
MACHINES: dict[Machine, str] = {
    "SVC": "c_svc",
    "NuSVC": "nu_svc",
    "OneClassSVM": "one_class",
    "SVR": "epsilon_svr",
    "NuSVR": "nu_svr",
}
_LAPLACE_FOLDS = 5


def density_marks(scores: Floats) -> Floats | None:
    """Return the midpoints of 11 edges: 0, and five quantiles of the scores on each side of it."""
    scores, half = np.sort(scores), N_MARKS // 2
    n_outside = int(scores.searchsorted(0))
    if min(n_outside, len(scores) - n_outside) < half:
        return None
    below = np.arange(half) * n_outside // half
    above = n_outside - 1 + np.arange(1, half + 1) * (len(scores) - n_outside) // half
    edges = np.concatenate([scores[below], [0], scores[above]])
    return (edges[:-1] + edges[1:]) / 2


@np.errstate(over="ignore")
def _laplace_scale(errors: Floats) -> float:
    """Return the mean size of the errors that lie within five standard deviations."""
    sizes = np.abs(errors)
    return float(sizes[sizes <= 5 * np.sqrt(2) * sizes.mean()].mean())


@dataclass(frozen=True)
class SvmTraining:
    """`report` is told of each fit, with its model, rows and labels; `warn` gets sentences."""

    settings: SvmSettings
    report: Callable[[SvmFit, LibsvmModel, Matrix, Array], None]
    warn: Callable[[str], None]

    @property
    def has_classes(self) -> bool:
        return self.settings.machine in ("SVC", "NuSVC")

    def model(self, X: Matrix, y: Array) -> LibsvmModel:
        """Fit rows whose column j is index j, which the model then takes too."""
        model = self._bare_model(X, y)
        if self.has_classes or not self.settings.wants_probabilities:
            return model
        if model.purpose == "regression":
            bare = replace(self, settings=replace(self.settings, probability=False))
            errors = y - bare.cross_validate(X, y, min(len(y), _LAPLACE_FOLDS))
            return replace(model, prob_a=np.array([_laplace_scale(errors)]))
        marks = density_marks(model.scores(X)[:, 0])
        if marks is None:
            self.warn("probabilities need five inliers and five outliers, so the model has none.")
        return replace(model, density_marks=marks)

    def cross_validate(self, X: Matrix, y: Array, n_folds: int) -> Floats:
        """Return each row's prediction by a model that has not seen it."""

        def predict(training: Indices, test: Indices) -> Array:
            model, rows = self._bare_model(X[training], y[training]), X[test]
            if model.has_probabilities:
                return model.labels_beside(model.label_probabilities(rows), rows)
            return model.predict_labels(rows)

        return held_out(classic_folds(y, n_folds, self.has_classes), predict)

    def _bare_model(self, X: Matrix, y: Array) -> LibsvmModel:
        labels, numbers = numbered_classes(y if self.has_classes else np.empty(0))
        if len(labels) == 1:
            return self._constant_model(labels)
        is_given = self.settings.has_given_kernel
        keys = X.data[X.indptr[:-1]].astype(np.int64) if is_given else X.indices
        columns = used_columns(keys)
        rows = on_columns(X, columns)[0]
        if is_given:
            rows = rows.toarray().take(columns.searchsorted(keys), axis=1)
        if len(labels) == 2:  # ours has the positive class second
            labels, numbers = labels[::-1], 1 - numbers
        fit = self._fit(rows, y, labels, numbers)
        expansion = fit.model.expansion
        if is_given:
            vectors = serial_rows(keys[expansion.support])
        else:
            vectors = spread_out(expansion.vectors, columns)
        model = libsvm_form(fit.model, MACHINES[self.settings.machine], labels, vectors)
        model = replace(model, first_index=0)
        self.report(fit, model, X, y)
        return model

    def _fit(self, rows: Matrix, y: Array, labels: Indices, numbers: Indices) -> SvmFit:
        if not self.has_classes:
            targets = None if self.settings.machine == "OneClassSVM" else y
            return train_function(rows, targets, None, self.settings, Run())
        given = self.settings.class_weight or {}
        weights = {label: given.get(label, 1.0) for label in labels.tolist()}
        settings = replace(self.settings, class_weight=weights)
        return train_classifier(rows, numbers, labels, None, settings, Run())

    def _constant_model(self, labels: Indices) -> LibsvmModel:
        self.warn(f"the training data has only one class, so every prediction is {labels[0]}.")
        kind, keys = KERNEL_TYPES[self.settings.kernel.replace("poly", "polynomial")]
        curves = np.empty(0) if self.settings.wants_probabilities else None
        return LibsvmModel(
            labels,
            0,
            MACHINES[self.settings.machine],
            kind(**{key: getattr(self.settings, key) for key in keys}),
            sp.csr_matrix((0, 1)),
            np.empty((0, 0)),
            np.empty(0),
            np.zeros(1, np.int64),
            curves,
            curves,
        )
