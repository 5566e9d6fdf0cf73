"""Logistic regression."""

import math
from typing import Any

import numpy as np

from widemargin.estimators.base import LogProbabilities
from widemargin.estimators.linear_base import LinearClassifier
from widemargin.estimators.sharded_door import chunkwise
from widemargin.models.linear_model import Task
from widemargin.native.arrays import Floats
from widemargin.native.parameters import NONE, NOT_NEGATIVE, ParameterError, number, one_of
from widemargin.solvers.linear.penalties import PENALTIES
from widemargin.training.linear import LinearFit
from widemargin.training.linear_settings import LINEAR_RULES, SHARE, LinearSettings

UNSET = one_of("deprecated")  # scikit-learn's default for a parameter that it is retiring
LOGISTIC_RULES = LINEAR_RULES | {
    "C": number("a positive number (inf for no penalty)", lambda value: value > 0) | UNSET,
    "dual": LINEAR_RULES["dual"] | UNSET,
    "intercept_scaling": LINEAR_RULES["intercept_scaling"] | UNSET,
    "alpha": NOT_NEGATIVE,
    "l1_ratio": NONE | SHARE,
    "penalty": NONE | one_of(*PENALTIES, "none", "deprecated"),
    "multi_class": one_of("auto", "ovr", "multinomial", "deprecated"),
}


def l1_share(penalty: str | None, l1_ratio: float | None) -> float:
    """Return the share of L1 in the penalty. A pure penalty's name decides, if one is given."""
    if penalty == "elasticnet" and l1_ratio is None:
        raise ParameterError("l1_ratio must be specified when penalty is elasticnet.")
    return {"l1": 1.0, "l2": 0.0}.get(penalty or "", l1_ratio or 0.0)


class LogisticBase(LogProbabilities, LinearClassifier):
    _rules = LOGISTIC_RULES

    def _attributes(self, fit: LinearFit) -> dict[str, Any]:
        iterations = fit.iterations.astype(np.int32)
        own = {"intercept_": fit.model.intercept, "n_iter_": iterations, "solver_": self.solver}
        return super()._attributes(fit) | own

    def _task(self, n_outputs: int) -> tuple[Task, bool]:
        if n_outputs == 1:
            return "binary", True
        return "one-vs-all" if self.multi_class == "ovr" else "softmax", True

    @chunkwise
    def predict_proba(self, X: Any) -> Floats:
        """Return a probability for each class, in the order of `classes_`."""
        model, scores = self._model_and_scores(X)
        return model.probabilities_from(scores)


class LogisticRegression(LogisticBase):
    """Minimises `C * sum(weight * log loss) + l1_ratio * |w|_1 + (1 - l1_ratio) * |w|**2 / 2`.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the penalty's strength; `inf` is no penalty.
    alpha : float, default=1.0
        1 / C, as scikit-learn spells it from 1.10. It counts if `C` is left at its default.
    l1_ratio : float, default=0.0
        The share of L1 in the penalty: 0 is L2, 1 is L1, and between them is the elastic net.
    penalty : {"l2", "l1", "elasticnet", None}, optional
        The older spelling. "l2" and "l1" override `l1_ratio`, and None overrides `C`.
    multi_class : {"auto", "multinomial", "ovr"}, default="auto"
        For three classes or more: softmax, or with "ovr" each class against all the others.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows; "balanced" evens the classes' totals.
    intercept_scaling : float or None, default=None
        A number penalises the intercept, as the coefficient of a column that holds that number.
        As in scikit-learn, it is ignored if `solver` is one of its names other than "liblinear".
    warm_start : bool, default=False
        Start from the last fit, if that had the same shape.
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        learning_rate: float | None = None,
        max_iter: int | None = None,
        multi_class: str = "auto",
        verbose: bool | int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        penalty_factor: Any = None,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())

    def _settings(self) -> LinearSettings:
        C = self.C
        if C in (1, "deprecated"):
            C = 1 / self.alpha if self.alpha else math.inf
        return LinearSettings.of(
            vars(self),
            loss="logistic",
            strength=math.inf if self.penalty in (None, "none") else C,
            l1_ratio=l1_share(self.penalty, self.l1_ratio),
            penalty_name=self.penalty,
            one_vs_all=self.multi_class == "ovr",
        )
