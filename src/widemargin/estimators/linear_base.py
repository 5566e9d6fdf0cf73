"""What the linear estimators share."""

import contextlib
from dataclasses import replace
from inspect import cleandoc
from textwrap import dedent
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.base import Estimator
from widemargin.estimators.door import (
    checked_labels,
    checked_matrix,
    checked_targets,
    checked_values,
    restored_on_failure,
    run_of,
    warn_of,
)
from widemargin.estimators.sharded_door import checked_shards, chunkwise, gathered
from widemargin.models.linear_model import LinearModel, Task
from widemargin.native.arrays import Array, Floats
from widemargin.native.parameters import Rule, check_parameters
from widemargin.rows.matrix import to_dense
from widemargin.shards.arrays import is_sharded
from widemargin.solvers.driver import Run
from widemargin.training.linear import LinearFit, train_classifier, train_regressor
from widemargin.training.linear_settings import LINEAR_RULES, LinearSettings
from widemargin.training.sharded import sharded_trainer

_SHARED_DOCS = """
    fit_intercept : bool, default=True
        Fit an intercept, which is not penalised.
    penalty_factor : array-like of shape (n_features,) or None, default=None
        Multiplies each feature's penalty: 0 leaves it unpenalised, and inf leaves it out.
    lower_bounds, upper_bounds : float, array-like of shape (n_features,) or None, default=None
        Limits on the coefficients, in the units of `X`.
    standardize : bool, default=False
        Penalise as if each column had variance 1. Sparse data stays sparse, and the coefficients
        are in the units of `X`.
    solver : {"auto", "gd", "proximal", "cd", "newton", "lars", "cholesky"}, default="auto"
        "auto" chooses by the shape of the data. scikit-learn's names mean "auto".
    learning_rate : float or None, default=None
        The fixed step of `solver="gd"`, on the objective as a mean. None searches for each step.
    tol : float, default=1e-4
        The share by which the objective may exceed the least. Small problems are solved exactly.
    max_iter : int or None, default=None
        The most iterations. With None the solver goes on until it converges or stalls.
    max_time : float or None, default=None
        Seconds after which the solver stops, with a warning.
    n_jobs : int or None, default=None
        Threads; None and -1 are all the cores that may be used. It does not change the model.
    verbose : bool, default=False
        Show progress on standard error.

    scikit-learn's `dual`, `copy_X`, `precompute`, `selection` and `random_state` are accepted where
    it has them, and change nothing.

    Attributes
    ----------
    coef_, intercept_, n_iter_
        As in scikit-learn, in float64.
    certificate_ : Certificate
        The objective, duality gap, KKT violation and iterations, and whether it converged.
    history_ : ndarray
        The objective by iteration.
"""


class LinearEstimator(Estimator):
    _rules: ClassVar[dict[str, Rule]] = LINEAR_RULES
    _works_on_shards: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "Parameters" in (cls.__doc__ or "") and "Attributes" not in (cls.__doc__ or ""):
            cls.__doc__ = cleandoc(cls.__doc__ or "") + dedent(_SHARED_DOCS)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __setattr__(self, name: str, value: Any) -> None:
        """Programs edit `coef_` and `intercept_`; the fit, which is what is saved, follows them."""
        super().__setattr__(name, value)
        if name in ("coef_", "intercept_") and "_fit" in vars(self):
            with contextlib.suppress(ValueError):  # the other one may be about to change shape too
                self._fit: LinearFit = replace(self._fit, model=self._model())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A weight of k counts as k copies of its row, and 0 leaves it out."""
        return self._fit_safely(X, y, sample_weight)

    def _fit_safely(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Self:
        check_parameters(type(self).__name__, vars(self), self._rules)
        settings, run = self._settings(), run_of(self)
        with restored_on_failure(self):
            if self._works_on_shards and is_sharded(X):
                self._adopt(self._train_on_shards(X, y, sample_weight, settings, run))
            else:
                X = checked_matrix(self, gathered(self, X), fitting=True)
                self._adopt(self._train(X, y, sample_weight, settings, run, **options))
        warn_of(self._fit.cautions)
        return self

    def _settings(self) -> LinearSettings:
        raise NotImplementedError

    def _train(
        self, X: Any, y: Any, weights: Any, settings: LinearSettings, run: Run, **options: Any
    ) -> LinearFit:
        raise NotImplementedError

    @np.errstate(all="ignore")
    def _train_on_shards(
        self, X: Any, y: Any, weights: Any, settings: LinearSettings, run: Run
    ) -> LinearFit:
        start, classifies = self._warm_model(), isinstance(self, ClassifierMixin)
        rows = checked_shards(self, X, y, weights, "labels" if classifies else "values", run.n_jobs)
        fit = sharded_trainer(rows, settings, run).fit(start)
        return replace(fit, is_flat=not classifies and np.ndim(y) == 1)

    def _adopt(self, fit: LinearFit) -> None:
        """Set the fitted attributes, after a fit or from a file."""
        shared = {"_fit": fit, "certificate_": fit.certificate, "history_": fit.history}
        self.__dict__.update(shared | self._attributes(fit))

    def _attributes(self, fit: LinearFit) -> dict[str, Any]:
        """Return the fitted attributes, in the shapes that scikit-learn gives this estimator's."""
        raise NotImplementedError

    def _task(self, n_outputs: int) -> tuple[Task, bool]:
        """Return the task of coefficients that were set by hand, and whether it is logistic."""
        return "regression", False

    def _model(self) -> LinearModel:
        coef = np.atleast_2d(np.asarray(to_dense(self.coef_), np.float64))
        intercept = np.full(len(coef), getattr(self, "intercept_", 0.0), np.float64)
        task, is_logistic = self._task(len(coef))
        if "_fit" in vars(self) and len(self._fit.model.coef) == len(coef):
            task = self._fit.model.task
        return LinearModel(task, coef, intercept, is_logistic)

    def _warm_model(self) -> LinearModel | None:
        is_warm = getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()
        return self._model() if is_warm else None

    def _model_and_scores(self, X: Any) -> tuple[LinearModel, Floats]:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        model = self._model()
        return model, model.scores(checked_matrix(self, X, fitting=False))


class LinearRegressor(RegressorMixin, LinearEstimator):
    _takes_several_targets: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_several_targets
        return tags

    def _checked_y(self, y: Any, n_rows: int) -> Floats:
        return (checked_targets if self._takes_several_targets else checked_values)(self, y, n_rows)

    def _train(
        self, X: Any, y: Any, weights: Any, settings: LinearSettings, run: Run, **options: Any
    ) -> LinearFit:
        values = self._checked_y(y, X.shape[0])
        return train_regressor(X, values, weights, settings, run, self._warm_model())

    def _attributes(self, fit: LinearFit) -> dict[str, Any]:
        coef, intercept = fit.model.coef, fit.model.intercept
        return {
            "coef_": coef[0] if len(coef) == 1 else coef,
            "intercept_": (intercept[0] if fit.is_flat else intercept)
            if self.fit_intercept
            else 0.0,
            "n_iter_": int(fit.iterations[0]) if len(coef) == 1 else fit.iterations.tolist(),
        }

    @chunkwise
    def predict(self, X: Any) -> Floats:
        """Return each row's value, or a column of them for each target."""
        _, scores = self._model_and_scores(X)
        return scores[:, 0] if np.ndim(self.coef_) == 1 else scores


class LinearClassifier(ClassifierMixin, LinearEstimator):
    def _train(
        self, X: Any, y: Any, weights: Any, settings: LinearSettings, run: Run, **options: Any
    ) -> LinearFit:
        start = self._warm_model()
        self.classes_, labels = checked_labels(self, y, X.shape[0])
        return train_classifier(X, labels, self.classes_, weights, settings, run, start)

    def _attributes(self, fit: LinearFit) -> dict[str, Any]:
        intercept = fit.model.intercept if self.fit_intercept else 0.0
        if fit.model.intercept.any():  # a class had no rows
            intercept = fit.model.intercept
        return {
            "coef_": fit.model.coef,
            "intercept_": intercept,
            "n_iter_": int(fit.iterations.max()),
        }

    def _task(self, n_outputs: int) -> tuple[Task, bool]:
        return "binary" if n_outputs == 1 else "one-vs-all", False

    @chunkwise
    def decision_function(self, X: Any) -> Floats:
        """Return a score a row for two classes, and otherwise a column for each class."""
        _, scores = self._model_and_scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @chunkwise
    def predict(self, X: Any) -> Array:
        """Return each row's class."""
        model, scores = self._model_and_scores(X)
        numbers = model.predictions_from(scores)
        return numbers if model.task == "multilabel" else np.take(self.classes_, numbers)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix."""
        check_is_fitted(self)
        self.coef_: Any = sp.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        check_is_fitted(self)
        self.coef_ = to_dense(self.coef_)
        return self
