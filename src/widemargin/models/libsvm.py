"""A model as LIBSVM's file has it, which predicts by LIBSVM's rules."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.given import Precomputed
from widemargin.kernels.numeric import Gaussian, Linear, Polynomial, Sigmoid
from widemargin.models.classic import ClassicModel, Purpose
from widemargin.models.expansion import Expansion
from widemargin.models.kernel_model import KernelModel
from widemargin.models.multiclass import LEAST_PROBABILITY, logistic
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.matrix import Matrix
from widemargin.rows.used_columns import on_columns, used_columns

SVM_TYPES: dict[str, Purpose] = {
    "c_svc": "classes",
    "nu_svc": "classes",
    "one_class": "novelty",
    "epsilon_svr": "regression",
    "nu_svr": "regression",
}
# In the order of -t, with their parameters.
KERNEL_TYPES: dict[str, tuple[type, tuple[str, ...]]] = {
    "linear": (Linear, ()),
    "polynomial": (Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (Gaussian, ("gamma",)),
    "sigmoid": (Sigmoid, ("gamma", "coef0")),
    "precomputed": (Precomputed, ()),
}
N_MARKS = 10

_COUPLED_NUMBERS = 1_000_000


def kernel_type_of(kernel: object) -> str:
    return next(name for name, (kind, _) in KERNEL_TYPES.items() if type(kernel) is kind)


def _couple(wins: Floats, n_classes: int) -> Floats:
    """Return class probabilities by algorithm 2 of Wu, Lin and Weng (2004).

    It stops where LIBSVM does, about 1e-3 short of the solution that `couple_pairs` finds, so that
    a model gives the same digits here as there.
    """
    first, second = np.triu_indices(n_classes, 1)
    beats = np.zeros((len(wins), n_classes, n_classes))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    system = -beats * beats.transpose(0, 2, 1)
    system[:, np.arange(n_classes), np.arange(n_classes)] = np.square(beats).sum(axis=1)
    result, rows = np.full((len(wins), n_classes), 1 / n_classes), np.arange(len(wins))
    for _ in range(max(100, n_classes)):
        slopes = np.einsum("rij,rj->ri", system, result[rows])
        level = np.einsum("ri,ri->r", slopes, result[rows])
        goes_on = np.abs(slopes - level[:, None]).max(axis=1) >= 0.005 / n_classes
        rows, system, slopes = rows[goes_on], system[goes_on], slopes[goes_on]
        if len(rows) == 0:
            break
        shares = result[rows]
        for i in range(n_classes):
            step = (np.einsum("ri,ri->r", slopes, shares) - slopes[:, i]) / system[:, i, i]
            shares[:, i] += step
            shares /= 1 + step[:, None]
            slopes = (slopes + step[:, None] * system[:, i]) / (1 + step[:, None])
        result[rows] = shares
    return result


@dataclass(frozen=True)
class LibsvmModel(ClassicModel):
    """The scores are `coef @ K(vectors, x) - rho`, laid out as in `Expansion`."""

    svm_type: str
    kernel: Any  # one of KERNEL_TYPES
    vectors: Matrix  # CSR by the file's indices; if precomputed, column 0 has the serial numbers
    coef: Floats
    rho: Floats
    class_sizes: Indices
    prob_a: Floats | None = None  # for regression, the scale of a Laplace distribution of errors
    prob_b: Floats | None = None
    density_marks: Floats | None = None

    @property
    def purpose(self) -> Purpose:
        return SVM_TYPES[self.svm_type]

    @property
    def has_probabilities(self) -> bool:
        needed = {
            "classes": [self.prob_a, self.prob_b],
            "regression": [self.prob_a],
            "novelty": [self.density_marks],
        }
        return all(part is not None for part in needed[self.purpose])

    @cached_property
    def _columns(self) -> Indices:
        is_given = isinstance(self.kernel, Precomputed)
        return used_columns(
            self.vectors.data.astype(np.int64) if is_given else self.vectors.indices
        )

    @property
    def n_features(self) -> int:
        return int(self._columns.max(initial=1)) + 1 - self.first_index

    def _narrowed(self, X: Matrix, columns: Indices) -> Matrix:
        """Keep the vectors' columns. In a distance, one more column stands for all the others."""
        X, rest = on_columns(sp.csr_matrix(X), columns)
        if isinstance(self.kernel, Precomputed):
            return X.toarray()
        if not isinstance(self.kernel, Gaussian):
            return X
        if rest.any():
            return sp.hstack([X, sp.csr_matrix(np.sqrt(rest)[:, None])], "csr")
        X.resize(X.shape[0], X.shape[1] + 1)
        return X

    def _rows(self, X: Matrix) -> Matrix:
        if isinstance(self.kernel, Precomputed) and X.shape[1] < self.n_features:
            raise ValueError(
                f"The model needs the kernel values against training row {self._columns[-1]}, but "
                f"the rows end at {X.shape[1] - 1 + self.first_index}. Give one for each row."
            )
        return self._narrowed(X, self._columns - self.first_index)

    @cached_property
    def _voter(self) -> KernelModel:
        """The model as contests between classes, where a score of 0 is a vote for the second."""
        n_vectors = self.vectors.shape[0]
        if isinstance(self.kernel, Precomputed):
            support, vectors = self._columns.searchsorted(self.vectors.data), np.empty((0, 0))
            width = max(1, len(self._columns))
        else:
            support, vectors = np.arange(n_vectors), self._narrowed(self.vectors, self._columns)
            width = vectors.shape[1]
        sizes = self.class_sizes if self.purpose == "classes" else np.array([n_vectors, 0])
        expansion = Expansion(
            self.kernel, None, width, support, vectors, self.coef, -self.rho, sizes
        )
        return KernelModel("one-vs-one", expansion, 1.0, np.ones(len(sizes), bool))

    def scores(self, X: Matrix, n_jobs: int | None = None) -> Floats:
        if self.vectors.shape[0] == 0:
            return np.tile(-self.rho, (X.shape[0], 1))
        # Scores of no size allow no error, which rules out float32.
        return replace(self._voter, score_size=0.0).scores(self._rows(X), n_jobs)

    def _winners(self, X: Matrix, n_jobs: int | None) -> Indices:
        if len(self.labels) == 1:
            return np.zeros(X.shape[0], np.int64)
        return self._voter.predict(self._rows(X), n_jobs)

    def labels_beside(self, probabilities: Floats, X: Matrix) -> Array:
        if self.purpose == "classes":
            return self.labels[probabilities.argmax(axis=1)]
        return self.predict_labels(X)

    @np.errstate(over="ignore")
    def _coupled(self, X: Matrix, n_jobs: int | None) -> Floats:
        assert self.prob_a is not None
        assert self.prob_b is not None
        wins = logistic(-(self.prob_a * self.scores(X, n_jobs) + self.prob_b))
        wins = np.clip(wins, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        return (
            np.hstack([wins, 1 - wins]) if wins.shape[1] == 1 else _couple(wins, len(self.labels))
        )

    def label_probabilities(self, X: Matrix, n_jobs: int | None = None) -> Floats:
        if self.purpose == "novelty":
            assert self.density_marks is not None
            passed = (self.density_marks <= self.scores(X, n_jobs)).sum(axis=1)
            normal = np.clip(passed / N_MARKS, 0.001, 0.999)
            return np.column_stack([normal, 1 - normal])
        step = max(1, _COUPLED_NUMBERS // len(self.labels) ** 2)
        starts = range(0, X.shape[0], step)
        return np.vstack([self._coupled(X[start : start + step], n_jobs) for start in starts])
