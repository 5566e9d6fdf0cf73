"""Kernel machines that choose their own C and gamma by cross-validation."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from inspect import cleandoc
from textwrap import dedent
from typing import Any, ClassVar, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.metrics import check_scoring

from widemargin.estimators.door import (
    checked_labels,
    checked_values,
    restored_on_failure,
    run_of,
    warn_of,
)
from widemargin.estimators.kernel_machine import KernelMachine
from widemargin.estimators.scorers import ScorerJudge
from widemargin.estimators.searching import (
    UNDEFINED_SCORES,
    ignored_weights,
    own_metric,
    plain_estimator,
    scoring_of,
    searched_score,
    splits_of,
    takes_weights,
)
from widemargin.estimators.svc import SVC
from widemargin.estimators.svr import SVR
from widemargin.kernels.given import count_rows
from widemargin.native.parameters import (
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    SCORING,
    check_parameters,
    list_of,
    one_of,
)
from widemargin.solvers.driver import Run
from widemargin.training.cautions import Caution
from widemargin.training.svm import check_classes
from widemargin.training.svm_settings import SvmSettings
from widemargin.training.weights import row_weights
from widemargin.tuning.folds import Fold, Target
from widemargin.tuning.judging import MetricJudge
from widemargin.tuning.search import NO_GAMMA, Judge, Space, Trial, best_of, search
from widemargin.tuning.svm_space import Grids, at_gamma, svm_space

# The rest of max_time is for the last fit.
_SEARCH_SHARE = 0.75

_SEARCH_DOCS = """
    Parameters
    ----------
    Cs, gammas : sequence of float or None, default=None
        The values to try. None takes a range from the data, follows it only while the score
        rises, and widens it where the best value lies at an edge.
    cv : int, splitter or iterable of (train, test), default=5
        As in `GridSearchCV`, but a number of folds keeps `groups` together when they are given.
    scoring : str, callable or None, default=None
        Any scikit-learn scorer; None is accuracy, or R2 for regression. With no `Cs` either,
        that accuracy counts each class by its `class_weight`.
    max_time : float or None, default=None
        Seconds for the search and the last fit. A search that is cut short warns.
    n_jobs : int or None, default=None
        Threads or, under a joblib backend of your choosing, its workers. None is all of them.

    The other parameters are those of the estimator that is tuned. `standardize` and
    `class_weight` are learnt inside each fold.

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_, cv_results_, n_splits_
        As in `GridSearchCV`. The model's own attributes, such as `support_`, are here too.
    C_, gamma_ : float
        The values that were chosen.
"""


_RULES = {
    "Cs": NONE | list_of(POSITIVE),
    "gammas": NONE | list_of(NOT_NEGATIVE),
    "scoring": SCORING,
    "epsilon": one_of("auto") | NOT_NEGATIVE,
}


def _parameters_at(C: float, gamma: float) -> dict[str, float]:
    return {"C": C} if gamma == NO_GAMMA else {"C": C, "gamma": gamma}


def _moved_to(estimator: Any, C: float, gamma: float) -> Any:
    """Return a copy of a plain estimator at a point of the search."""
    kernel = at_gamma(SvmSettings("SVC", kernel=estimator.kernel), gamma).kernel
    return clone(estimator).set_params(kernel=kernel, **_parameters_at(C, gamma))


class _KernelSearch(KernelMachine):
    _tuned: ClassVar[Any]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, and fit all the rows at the best point. Weights count in the scores too."""
        check_parameters(type(self).__name__, vars(self), _RULES)
        shared = {name: value for name, value in vars(self).items() if name != "epsilon"}
        settings = SvmSettings.checked(self._machine, shared)
        run = run_of(self)
        with restored_on_failure(self):
            cautions = self._search_and_fit(X, y, sample_weight, groups, settings, run)
        warn_of([*cautions, *self._fit.cautions])
        return self

    def _search_and_fit(
        self, given: Any, y: Any, sample_weight: Any, groups: Any, settings: SvmSettings, run: Run
    ) -> list[Caution]:
        X = self._checked_rows(given, fitting=True)
        settings = settings.on_columns(getattr(self, "feature_names_in_", None))
        target, settings = self._target(y, row_weights(sample_weight, count_rows(X)), settings)
        y = target.values if target.classes is None else target.classes[target.values]
        folds = [Fold(X, *split) for split in splits_of(self, X, y, groups)]
        if target.classes is not None and not any(
            len(np.unique(target.values[target.weights_of(fold.train) > 0])) > 1 for fold in folds
        ):
            raise ValueError(
                "No fold has two classes among its training rows. Shuffle, or use stratified folds."
            )
        judge = self._judge(given, target, folds, sample_weight is not None)
        searched = settings
        if target.classes is None and self.Cs is None:
            # `tol` is in the target's units, and no score needs so many digits of a large one.
            searched = replace(settings, tol=settings.tol * max(1.0, target.deviation()))
        space = svm_space(folds, target, searched, Grids(self.Cs, self.gammas), target.weights)
        limited = replace(run, max_time=run.max_time and _SEARCH_SHARE * run.max_time)
        (trials,), was_cut = search([space], judge, limited, "Tuning")
        best = self._report(self._listed(trials, space, len(folds)))

        if run.max_time is not None and was_cut:
            run = Run(run.n_jobs, (1 - _SEARCH_SHARE) * run.max_time, run.verbose)
        settings = at_gamma(replace(settings, C=best.C), best.gamma)
        self._adopt(self._train(X, y, sample_weight, settings, run, None))
        return ignored_weights(self, sample_weight) + _cautions(trials, was_cut, self.max_time)

    def _target(self, y: Any, weights: Any, settings: SvmSettings) -> tuple[Target, SvmSettings]:
        raise NotImplementedError

    def _judge(self, X: Any, target: Target, folds: list[Fold], is_weighted: bool) -> Judge:
        scoring = scoring_of(self)
        if self.scoring is None and self.Cs is None:
            # Left to itself, plain accuracy would lead to a C that undoes the class weights.
            costs = target.costs(target.weights, getattr(self, "class_weight", None))
            target = replace(target, weights=costs)
        if metric := own_metric(self, scoring):
            tests = [[fold.test] for fold in folds]
            return MetricJudge(metric, target, tests, getattr(self, "break_ties", False))
        estimator = self._plain().set_params(max_time=None, verbose=False)
        scorer, at = check_scoring(estimator, scoring), partial(_moved_to, estimator)
        return ScorerJudge(scorer, at, X, target, folds, is_weighted and takes_weights(scorer))

    def _plain(self) -> Any:
        chosen = {"epsilon": self.epsilon_} if hasattr(self, "epsilon") else {}
        return plain_estimator(self._tuned, self, **chosen)

    def _listed(self, trials: list[Trial], space: Space, n_folds: int) -> list[Trial]:
        """Return the rows of `cv_results_`: every point of given grids, tried in time or not."""
        found = {(trial.C, trial.gamma): trial for trial in trials}
        if space.Cs.is_open or space.gammas.is_open:
            return trials or [space.guess(n_folds)]
        gammas = [NO_GAMMA] if self.gammas is None else self.gammas
        points = [(float(C), float(gamma)) for C in self.Cs for gamma in gammas]
        untried = np.full(n_folds, np.nan)
        return [found.get(point) or Trial(*point, untried, math.nan, True) for point in points]

    def _report(self, trials: list[Trial]) -> Trial:
        """Set what the search found, and return the best trial."""
        merits = np.ma.masked_invalid([trial.merits for trial in trials])
        means = np.array([trial.merit for trial in trials])
        best = best_of(trials)[0] if np.isfinite(means).any() else trials[len(trials) // 2]
        params = [_parameters_at(trial.C, trial.gamma) for trial in trials]
        self.n_splits_, self.C_ = merits.shape[1], best.C
        self.cv_results_ = {
            "mean_fit_time": np.array([trial.seconds for trial in trials]) / self.n_splits_,
            **{f"param_{name}": np.array([each[name] for each in params]) for name in params[0]},
            "params": params,
            **{f"split{i}_test_score": column for i, column in enumerate(merits.data.T.copy())},
            "mean_test_score": np.where(means > -np.inf, means, np.nan),
            "std_test_score": merits.std(axis=1).filled(np.nan),
            "rank_test_score": rankdata(-means, method="min").astype(np.int32),
        }
        self.best_index_ = next(i for i, trial in enumerate(trials) if trial is best)
        self.best_params_ = params[self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        return best

    @property
    def best_estimator_(self) -> Any:
        if not self.__sklearn_is_fitted__():
            raise AttributeError("best_estimator_ is only available after a fit.")
        best = _moved_to(self._plain(), self.C_, self.best_params_.get("gamma", NO_GAMMA))
        learnt = ("classes_", "n_features_in_", "feature_names_in_")
        vars(best).update({name: vars(self)[name] for name in learnt if name in vars(self)})
        best._adopt(self._fit)
        return best

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the score that the search went by."""
        return searched_score(self, X, y, sample_weight)


def _cautions(trials: Sequence[Trial], was_cut: bool, max_time: float | None) -> list[Caution]:
    cautions = []
    if was_cut:
        choice = f"the best of {len(trials)} tried" if trials else "a guess, as none was tried"
        message = f"The search ran out of time (max_time={max_time}), and its point is {choice}."
        cautions.append(Caution("convergence", f"{message} Raise max_time, or search fewer rows."))
    if n_short := sum(not trial.is_converged for trial in trials):
        message = (
            f"Some folds' fits ended short of tol at {n_short} of {len(trials)} points, so their "
            "scores are rough. Scale the columns (standardize=True), lower Cs, or raise max_iter."
        )
        cautions.append(Caution("convergence", message))
    if any(np.isnan(trial.merits).any() for trial in trials):
        cautions.append(UNDEFINED_SCORES)
    return cautions


class SVCCV(_KernelSearch, SVC):
    """`SVC` that chooses C and gamma by cross-validation, sharing work between the fits."""

    __doc__ = cleandoc(__doc__) + "\n" + dedent(_SEARCH_DOCS)
    _tuned = SVC

    def __init__(
        self,
        *,
        Cs: Sequence[float] | None = None,
        gammas: Sequence[float] | None = None,
        cv: Any = 5,
        scoring: Any = None,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        max_time: float | None = None,
        standardize: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _target(self, y: Any, weights: Any, settings: SvmSettings) -> tuple[Target, SvmSettings]:
        self.classes_, labels = checked_labels(self, y, len(weights))
        target = Target(labels, self.classes_, weights)
        check_classes(np.bincount(labels, target.costs(weights, self.class_weight)), settings)
        return target, settings


class SVRCV(_KernelSearch, SVR):
    """`SVR` that chooses C and gamma by cross-validation, sharing work between the fits.

    `epsilon="auto"` is `SVR`'s 0.1 or, with no `Cs`, a tenth of the target's standard deviation
    if that is less. `epsilon_` is what it came to.
    """

    __doc__ = cleandoc(__doc__) + "\n" + dedent(_SEARCH_DOCS)
    _tuned = SVR

    def __init__(
        self,
        *,
        Cs: Sequence[float] | None = None,
        gammas: Sequence[float] | None = None,
        cv: Any = 5,
        scoring: Any = None,
        epsilon: float | str = "auto",
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        standardize: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _target(self, y: Any, weights: Any, settings: SvmSettings) -> tuple[Target, SvmSettings]:
        target = Target(checked_values(self, y, len(weights)), None, weights)
        self.epsilon_ = self.epsilon
        if self.epsilon == "auto":
            self.epsilon_ = 0.1 * (min(1.0, target.deviation()) if self.Cs is None else 1.0)
        return target, replace(settings, epsilon=self.epsilon_)
