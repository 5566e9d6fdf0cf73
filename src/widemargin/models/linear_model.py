"""A fitted linear model: scores, predictions and probabilities."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from widemargin.models import multiclass
from widemargin.native.arrays import Array, Floats

Task = Literal["regression", "binary", "one-vs-all", "softmax", "multilabel"]

# The intercept of a class that had no rows: finite, so that arithmetic on it is safe.
HOPELESS = -1e30
_CHUNK_NUMBERS = 2**18


@dataclass(frozen=True)
class LinearModel:
    """Scores are `X @ coef.T + intercept`, in the units of `X`.

    A binary model has one score, which is positive for the second class.
    """

    task: Task
    coef: Floats  # [output, feature]
    intercept: Floats
    is_logistic: bool = False  # whether the scores are log odds

    def __post_init__(self) -> None:
        if self.coef.ndim != 2 or self.intercept.shape != self.coef.shape[:1]:
            raise ValueError("A linear model needs one intercept for each row of coefficients.")

    @property
    def has_probabilities(self) -> bool:
        return self.is_logistic

    def scores(self, X: Any, n_jobs: int | None = None) -> Floats:
        """Return a column for each output. One product is bound by memory, so takes no threads."""
        if X.shape[1] != self.coef.shape[1]:
            raise ValueError(f"X has {X.shape[1]} columns, but the model has {self.coef.shape[1]}.")
        if sp.issparse(X) and len(self.coef) > 1 and X.nnz < X.shape[1]:
            X = X.tocsr()  # SciPy would copy every coefficient, however few the rows
            entries = sp.csr_array((X.data, np.arange(X.nnz), X.indptr), (X.shape[0], X.nnz))
            scores = entries @ self.coef.T[X.indices]
        elif sp.issparse(X) or X.dtype == np.float64:
            scores = np.asarray(X @ self.coef.T)
        else:  # converted a piece at a time
            pieces = np.array_split(X, X.size // _CHUNK_NUMBERS + 1)
            scores = np.concatenate([piece @ self.coef.T for piece in pieces])
        scores += self.intercept
        return scores

    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        """Return class numbers or values; for several targets or labels, a column for each."""
        return self.predictions_from(self.scores(X))

    def probabilities(self, X: Any, n_jobs: int | None = None) -> Floats:
        if not self.is_logistic:
            raise ValueError("This model has no probabilities; LogisticRegression gives them.")
        return self.probabilities_from(self.scores(X))

    def predictions_from(self, scores: Floats) -> Array:
        if self.task in ("one-vs-all", "softmax"):
            return scores.argmax(axis=1)
        results = scores if self.task == "regression" else (scores > 0).astype(np.int64)
        return results[:, 0] if results.shape[1] == 1 else results

    def probabilities_from(self, scores: Floats) -> Floats:
        if self.task == "binary":
            return multiclass.logistic(scores * [-1, 1])
        if self.task == "one-vs-all":
            return multiclass.normalise_odds(scores, self.intercept > HOPELESS)
        return multiclass.softmax(scores)
