"""Estimators that make features, and choose and tune a model, by themselves."""

from dataclasses import replace
from inspect import cleandoc
from textwrap import dedent
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.base import Estimator
from widemargin.estimators.door import (
    checked_labels,
    checked_values,
    restored_on_failure,
    run_of,
    warn_of,
)
from widemargin.estimators.sharded_door import chunkwise, gathered
from widemargin.native.arrays import Array, Floats
from widemargin.native.parameters import COMMON_RULES, check_parameters, seed_of
from widemargin.tables.inputs import Inputs
from widemargin.tables.model import TableModel
from widemargin.training.cautions import Caution
from widemargin.training.weights import row_weights
from widemargin.tuning.automatic import DEFAULT_SECONDS, choose_model
from widemargin.tuning.folds import Target
from widemargin.tuning.wishes import Wishes

_SHARED_DOCS = """
    `X` is an array, a sparse matrix, or a pandas or Polars frame with numbers, categories, dates,
    text and gaps. `summary()` says what was chosen, why, and how well it does.

    Parameters
    ----------
    model : str or None, default=None
        "logistic", "linear-svm", "svm", "landmarks", "ridge", "lasso" or "elastic-net".
    kernel, C, gamma, alpha, degree : default=None
        Each pins that part, on the scaled features, and leaves only the models that have it.
        `degree` makes polynomial features for a linear model, or is that of `kernel="poly"`.
    scoring : str or None, default=None
        The name of the metric to choose by, such as "auc", "f1", "log_loss", "rmse" or "mae".
    max_time : float or None, default=60
        Seconds for everything. More time searches more rows.
    random_state : int, RandomState or None, default=0
        Seeds the folds. One seed gives one model, unless the time runs out, which warns.
    drop, categorical, text, numeric : list of columns, default=()
        Override what the columns are taken to be.
    n_jobs : int or None, default=None
        Threads or, under a joblib backend of your choosing, its workers. None is all of them.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    model_, best_params_ : str, dict
        What was chosen.
    score_, score_spread_ : float
        The score on rows that had no part in the choice, and its standard error.
    record_ : Record
        All that `summary()` says, and every setting that was tried.
    certificate_ : Certificate
        Of the last fit.
"""


class _Automatic(Estimator):
    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cleandoc(cls.__doc__ or "") + "\n" + dedent(_SHARED_DOCS)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _wishes(self) -> Wishes:
        check_parameters(type(self).__name__, vars(self), COMMON_RULES)
        seed = seed_of(self.random_state)
        return Wishes(
            *(self.model, self.kernel, self.C, self.gamma, self.alpha, self.degree, self.scoring),
            balanced=getattr(self, "class_weight", None) == "balanced",
            seed=int(np.random.default_rng().integers(2**31) if seed is None else seed),
        )

    def _values(self, y: Any, n_rows: int) -> tuple[Array, Array | None]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose and fit a model. Rows with the same entry of `groups` stay in one fold."""
        wishes, run = self._wishes(), run_of(self)
        with restored_on_failure(self):
            X = gathered(self, X)
            inputs = Inputs.of(X, self.drop, self.categorical, self.text, self.numeric)
            weights = row_weights(sample_weight, inputs.n_rows)
            groups = _numbered(groups, inputs.n_rows)
            target = Target(*self._values(y, inputs.n_rows), weights, groups)
            if isinstance(by_class := getattr(self, "class_weight", None), dict):
                target = replace(target, weights=target.costs(weights, by_class))
            self._adopt(choose_model(inputs, target, wishes, run).model)
        if self.record_.was_cut:
            message = (
                f"The time limit (max_time={self.max_time}) cut the search short, so the same seed "
                "may give another model. Raise max_time."
            )
            warn_of([Caution("convergence", message)])
        warn_of(self._fit.fit.cautions)
        return self

    def _adopt(self, fit: TableModel) -> None:
        """Set the fitted attributes, after a fit or from a file."""
        self._fit, schema = fit, fit.encoder.schema
        self.n_features_in_ = schema.width
        self.__dict__.pop("feature_names_in_", None)
        if schema.names is not None:
            self.feature_names_in_ = np.array(schema.names, object)
        if fit.classes is not None:
            self.classes_ = fit.classes
        self.record_, self.certificate_ = fit.record, fit.fit.certificate
        self.model_, self.best_params_ = fit.record.model, fit.record.parameters
        self.score_, self.score_spread_ = fit.record.score, fit.record.spread

    def _checked(self, X: Any) -> Any:
        """Refuse an array of the wrong width in scikit-learn's words."""
        check_is_fitted(self)
        schema = self._fit.encoder.schema
        is_array = isinstance(X, np.ndarray) and X.ndim == 2 and not schema.takes_any_width
        if is_array and X.shape[1] != schema.width:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{schema.width} features as input."
            )
        return X

    @chunkwise
    def predict(self, X: Any) -> Array:
        """Return each row's most probable class, or its value. Columns match by name."""
        X = self._checked(X)
        return self._fit.predict(X, self.n_jobs)

    def summary(self) -> str:
        """Say what was chosen and why, its score, how it misfits, and what each column became."""
        check_is_fitted(self)
        return f"{self.record_.summary()}\n{self._fit.describe_columns()}"


def _numbered(groups: Any, n_rows: int) -> Array | None:
    if groups is None:
        return None
    groups = np.asarray(groups)
    if groups.shape != (n_rows,):
        raise ValueError(
            f"groups has shape {groups.shape}, but X has {n_rows} rows. Give one for each row."
        )
    # Objects of mixed kinds, such as names and gaps, cannot be sorted.
    sortable = groups.astype(str) if groups.dtype == object else groups
    return np.unique(sortable, return_inverse=True)[1]


class AutoClassifier(ClassifierMixin, _Automatic):
    """Scales, chooses and tunes a classifier within a time limit, and calibrates its probabilities.

    `class_weight="balanced"` evens the classes' totals, and chooses by balanced accuracy. A dict
    multiplies each class's sample weights.
    """

    def __init__(
        self,
        *,
        model: str | None = None,
        kernel: Any = None,
        C: float | None = None,
        gamma: float | None = None,
        alpha: float | None = None,
        degree: int | None = None,
        scoring: str | None = None,
        class_weight: Any = None,
        max_time: float | None = DEFAULT_SECONDS,
        random_state: Any = 0,
        drop: Any = (),
        categorical: Any = (),
        text: Any = (),
        numeric: Any = (),
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    def _values(self, y: Any, n_rows: int) -> tuple[Array, Array | None]:
        classes, labels = checked_labels(self, y, n_rows)
        return labels, classes

    @chunkwise
    def predict_proba(self, X: Any) -> Floats:
        """Return a probability for each class, in the order of `classes_`."""
        X = self._checked(X)
        return self._fit.probabilities(X, self.n_jobs)


class AutoRegressor(RegressorMixin, _Automatic):
    """Scales, chooses and tunes a regression within a time limit."""

    def __init__(
        self,
        *,
        model: str | None = None,
        kernel: Any = None,
        C: float | None = None,
        gamma: float | None = None,
        alpha: float | None = None,
        degree: int | None = None,
        scoring: str | None = None,
        max_time: float | None = DEFAULT_SECONDS,
        random_state: Any = 0,
        drop: Any = (),
        categorical: Any = (),
        text: Any = (),
        numeric: Any = (),
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    def _values(self, y: Any, n_rows: int) -> tuple[Array, Array | None]:
        return checked_values(self, y, n_rows), None
