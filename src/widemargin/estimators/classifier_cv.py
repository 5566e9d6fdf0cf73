"""Logistic regression and the linear SVM, with C chosen by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import sklearn

from widemargin.estimators.linear_search import SEARCH_DOCS, Line, LinearSearch
from widemargin.estimators.linear_svm import LinearSVC, LinearSVCBase
from widemargin.estimators.logistic import (
    LOGISTIC_RULES,
    UNSET,
    LogisticBase,
    LogisticRegression,
    l1_share,
)
from widemargin.estimators.searching import (
    plain_estimator,
    searched_score,
)
from widemargin.models.linear_model import HOPELESS
from widemargin.native.arrays import Array, Floats
from widemargin.native.parameters import FLAG, NONE, NOT_NEGATIVE, POSITIVE_COUNT, list_of, one_of
from widemargin.rows.kept_columns import KeptColumns
from widemargin.solvers.driver import combine
from widemargin.training.linear import LinearFit, LinearTrainer
from widemargin.training.linear_settings import GRID_RULES, SHARE, LinearSettings

_IS_LEGACY_THE_DEFAULT = sklearn.__version__.startswith("1.9.")
_GRID_DOCS = """
    Cs : int or array-like, default=10
        The values of C, or how many to space on a log scale from 1e-4 to 1e4.
    scoring : str, callable or None, default=None
        Any scikit-learn scorer; None is accuracy."""


class _ClassifierSearch(LinearSearch):
    _parameter, _default_scoring = "C", "accuracy"

    def _grid(self, trainer: LinearTrainer) -> Floats:
        Cs = self._wanted_Cs()
        self.Cs_ = np.logspace(-4, 4, Cs) if isinstance(Cs, Integral) else np.array(Cs, np.float64)
        return self.Cs_

    def _wanted_Cs(self) -> Any:
        return self.Cs

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the score that the search went by."""
        return searched_score(self, X, y, sample_weight)


class LogisticRegressionCV(_ClassifierSearch, LogisticBase):
    """`LogisticRegression` that chooses C, and the share of L1, by cross-validation.

    Parameters
    ----------
    alphas : int or array-like, default=10
        1 / `Cs`, as scikit-learn spells them from 1.10. They count if `Cs` is left at its default.
    l1_ratios : list of float or None, default=None
        The shares of L1 to try; None is L2, unless `penalty` is "l1".
    refit : bool, default=True
        With False, the model is the mean of each fold's best, and not a fit on all the rows.
    use_legacy_attributes : bool or None, default=None
        Give the last attributes below the shapes that they have up to scikit-learn 1.9. None
        follows the scikit-learn that is installed."""

    __doc__ += _GRID_DOCS + SEARCH_DOCS
    __doc__ += """    C_, Cs_, l1_ratio_, l1_ratios_, scores_, coefs_paths_, n_iter_
        As in scikit-learn. `alpha_` and `alphas_` are 1 / `C_` and 1 / `Cs_`.
    """
    _keeps_paths = True
    _rules = (
        GRID_RULES
        | LOGISTIC_RULES
        | {
            "Cs": GRID_RULES["Cs"] | UNSET,
            "alphas": POSITIVE_COUNT | list_of(NOT_NEGATIVE),
            "l1_ratios": NONE | one_of("warn") | list_of(SHARE),
            "penalty": one_of("l1", "l2", "elasticnet", "deprecated"),
            "refit": FLAG,
            "use_legacy_attributes": FLAG | NONE | one_of("warn", "deprecated"),
        }
    )

    def __init__(
        self,
        *,
        Cs: Any = 10,
        alphas: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        rule: str = "min",
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = None,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = 0,
        refit: bool = True,
        intercept_scaling: float | None = None,
        multi_class: str = "auto",
        random_state: Any = None,
        use_legacy_attributes: bool | None = None,
        penalty_factor: Any = None,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())

    def _settings(self) -> LinearSettings:
        return LinearSettings.of(vars(self), loss="logistic", one_vs_all=self.multi_class == "ovr")

    @np.errstate(divide="ignore")
    def _wanted_Cs(self) -> Any:
        if np.ndim(self.Cs) or self.Cs not in (10, "deprecated"):
            return self.Cs
        return self.alphas if isinstance(self.alphas, Integral) else 1 / np.array(self.alphas)

    def _has_ratios(self) -> bool:
        return np.ndim(self.l1_ratios) > 0 and self.penalty not in ("l1", "l2")

    def _l1_ratios(self, settings: LinearSettings) -> Sequence[float]:
        return list(self.l1_ratios) if self._has_ratios() else [l1_share(self.penalty, None)]

    def _tuned(self, settings: LinearSettings) -> Any:
        return plain_estimator(
            LogisticRegression, self, C=settings.strength, l1_ratio=settings.l1_ratio
        )

    def _coefs_of(self, lines: list[Line]) -> Floats:
        """Return `[fold, line, strength, output, column]`, with NaN for a fold that had no fit."""
        n_folds, (width, kept) = len(lines[0].results.merits), lines[0].trainer.columns
        shape = next(iter(lines[0].paths.values())).kept_coefs.shape
        coefs = np.full((n_folds, len(lines), *shape[:-1], shape[-1] + 1), np.nan)
        for number, line in enumerate(lines):
            for fold, path in line.paths.items():
                coefs[fold, number, line.order, :, :-1] = path.kept_coefs
                coefs[fold, number, line.order, :, -1] = path.intercepts
        if kept is not None:
            coefs = KeptColumns(width + 1, np.append(kept, width)).widened_path(coefs)
        return coefs if self.fit_intercept else coefs[..., :-1]

    def _report(self, lines: list[Line], best: Line, strength: float) -> None:
        ratios = np.array([line.trainer.settings.l1_ratio for line in lines], np.float64)
        scores = np.stack([line.in_grid_order(line.results.merits) for line in lines], 1)
        steps = np.stack([line.in_grid_order(line.results.iterations) for line in lines], 1)
        coefs = self._coefs_of(lines)
        C, l1_ratio = strength, best.trainer.settings.l1_ratio
        if not self.refit:
            winners = _winners(lines)
            C = float(np.mean([line.curve.strengths[k] for line, _, k in winners]))
            l1_ratio = float(np.mean([line.trainer.settings.l1_ratio for line, _, _ in winners]))
        self.l1_ratios_: Array = ratios
        self.alpha_, self.alphas_ = 1 / C, 1 / self.Cs_
        is_legacy: Any = self.use_legacy_attributes
        if not (_IS_LEGACY_THE_DEFAULT if is_legacy in (None, "deprecated") else is_legacy):
            found: tuple[Any, ...] = C, l1_ratio, scores, coefs, steps
        else:

            def legacy(values: Array) -> Array:
                return values.swapaxes(1, 2) if self._has_ratios() else values[:, 0]

            classes = self.classes_[-coefs.shape[3] :].tolist()
            by_class = {name: legacy(coefs[:, :, :, k]) for k, name in enumerate(classes)}
            repeated = np.full(len(classes), C), np.full(len(classes), l1_ratio)
            found = *repeated, dict.fromkeys(classes, legacy(scores)), by_class, legacy(steps)[None]
        self.C_, self.l1_ratio_, self.scores_, self.coefs_paths_, self.n_iter_ = found

    def _last_fit(self, lines: list[Line], best: Line, index: int) -> LinearFit:
        if self.refit:
            return super()._last_fit(lines, best, index)
        fits = [line.trainer.fit_from(line.paths[fold], k) for line, fold, k in _winners(lines)]
        coef = np.mean([fit.model.coef for fit in fits], axis=0)
        # A class that some fold lacked takes its intercept from the others.
        intercepts = np.ma.masked_less_equal([fit.model.intercept for fit in fits], HOPELESS)
        model = replace(fits[0].model, coef=coef, intercept=intercepts.mean(0).filled(HOPELESS))
        return replace(fits[0], model=model, certificate=combine([f.certificate for f in fits]))

    def _attributes(self, fit: LinearFit) -> dict[str, Any]:
        attributes = super()._attributes(fit)
        del attributes["n_iter_"]  # here it counts the folds' iterations
        return attributes


def _winners(lines: list[Line]) -> list[tuple[Line, int, int]]:
    """Return, for each fold with a score, its best line, the fold, and its best strength there."""
    merits = np.stack([line.results.merits for line in lines], 1)
    folds = np.flatnonzero(~np.isnan(merits).any(axis=(1, 2))).tolist()
    places = (divmod(int(merits[fold].argmax()), merits.shape[2]) for fold in folds)
    return [(lines[line], fold, k) for fold, (line, k) in zip(folds, places, strict=True)]


class LinearSVCCV(_ClassifierSearch, LinearSVCBase):
    """`LinearSVC` that chooses C by cross-validation, with each fit starting from the one before.

    Parameters
    ----------"""

    __doc__ += _GRID_DOCS + SEARCH_DOCS
    __doc__ += """    C_ : float
    Cs_ : ndarray of shape (n_Cs,)
    scores_ : ndarray of shape (n_folds, n_Cs)
    """
    _rules = GRID_RULES | LinearSVCBase._rules

    def __init__(
        self,
        *,
        Cs: Any = 10,
        cv: Any = None,
        rule: str = "min",
        scoring: Any = None,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        l1_ratio: float | None = None,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: Any = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        solver: str = "auto",
        n_jobs: int | None = None,
        penalty_factor: Any = None,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())

    def _tuned(self, settings: LinearSettings) -> Any:
        return plain_estimator(LinearSVC, self, C=settings.strength)

    def _report(self, lines: list[Line], best: Line, strength: float) -> None:
        self.C_, self.scores_ = strength, best.in_grid_order(best.results.merits)
