"""The kernel classifiers."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from widemargin.estimators.base import LogProbabilities
from widemargin.estimators.door import checked_labels
from widemargin.estimators.kernel_machine import KernelMachine
from widemargin.estimators.sharded_door import chunkwise
from widemargin.kernels.given import count_rows
from widemargin.native.arrays import Array, Floats
from widemargin.solvers.driver import Run
from widemargin.training.svm import SvmFit, train_classifier
from widemargin.training.svm_settings import SvmSettings

_CLASSIFIER_DOCS = """
    probability : bool, default=False
        Calibrate probabilities by five-fold cross-validation. `predict` then gives the most
        probable class, and `decision_function` stays the raw margin.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows; "balanced" evens the classes' totals.
    multiclass : {"ovo", "ovr"}, default="ovo"
        Fit one machine for each pair of classes, or one for each class against all the others.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        For one-vs-one: a score for each class, or the pairs' own scores.
    break_ties : bool, default=False
        For one-vs-one: settle equal votes by the scores, and not by the order of the classes.
    random_state : int, RandomState or None, default=None
        Seeds the folds of `probability`; nothing else is random.
"""


def _has_probabilities(estimator: Any) -> bool:
    if estimator.probability == "deprecated" or not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class _KernelClassifier(LogProbabilities, ClassifierMixin, KernelMachine):
    _family_docs = _CLASSIFIER_DOCS

    def _train(
        self, X: Any, y: Any, weights: Any, settings: SvmSettings, run: Run, previous: SvmFit | None
    ) -> SvmFit:
        self.classes_, labels = checked_labels(self, y, count_rows(X))
        return train_classifier(X, labels, self.classes_, weights, settings, run, previous)

    def _adopt(self, fit: SvmFit) -> None:
        super()._adopt(fit)
        self.probA_ = self.probB_ = np.empty(0)
        if curves := fit.model.calibration:
            # LIBSVM's signs: a pair's first class has probability 1 / (1 + exp(A * score + B)).
            self.probA_ = -curves.slope
            self.probB_ = curves.offset if fit.model.task == "binary" else -curves.offset

    @chunkwise
    def decision_function(self, X: Any) -> Floats:
        """Return a score a row for two classes, and otherwise a column for each class or pair."""
        model, X = self._model_and_rows(X)
        if model.task == "one-vs-one" and self.decision_function_shape == "ovr":
            return model.class_scores(X, self.n_jobs)
        scores = model.scores(X, self.n_jobs)
        return scores[:, 0] if model.task == "binary" else scores

    @chunkwise
    def predict(self, X: Any) -> Array:
        """Return each row's class."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        model, X = self._model_and_rows(X)
        return self.classes_.take(model.predict(X, self.n_jobs, self.break_ties))

    @available_if(_has_probabilities)
    @chunkwise
    def predict_proba(self, X: Any) -> Floats:
        """Return a probability for each class, in the order of `classes_`."""
        model, X = self._model_and_rows(X)
        if model.calibration is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False; fit again."
            )
        return model.probabilities(X, self.n_jobs)


class SVC(_KernelClassifier):
    """Support vector classifier: minimises |w|**2 / 2 + C * sum(weight * hinge loss).

    Parameters
    ----------
    C : float, default=1.0
        The cost of violating the margin. `inf` is the hard margin, which raises an error if the
        classes cannot be separated.
    """

    _machine = "SVC"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool | str = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        warm_start: bool = False,
        max_time: float | None = None,
        standardize: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


class NuSVC(_KernelClassifier):
    """Support vector classifier whose softness is set by a share of the rows.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight violates the margin, and at least this share belongs to
        support vectors.
    """

    _machine = "NuSVC"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool | str = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        warm_start: bool = False,
        max_time: float | None = None,
        standardize: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())
