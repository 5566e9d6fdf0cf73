"""The settings of a linear model, and the loss and penalty that they stand for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from widemargin.native.arrays import Floats, Indices
from widemargin.native.parameters import (
    COMMON_RULES,
    FLAG,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    SCORING,
    ParameterError,
    list_of,
    number,
    one_of,
)
from widemargin.solvers.driver import Run
from widemargin.solvers.linear.losses import LOSSES, Loss, has_corners
from widemargin.solvers.linear.penalties import PENALTIES, ElasticPenalty
from widemargin.solvers.linear.problem import Goal

# With R(w) = l1_ratio * |w|_1 + (1 - l1_ratio) * |w|**2 / 2 and s the strength, the objective is
#   "C":     R(w) + s * sum(loss)
#   "lasso": s * R(w) + mean(error**2) / 2
#   "ridge": 2 * s * R(w) + sum(error**2)
Convention = Literal["C", "lasso", "ridge"]

_SOLVERS = ("auto", "gd", "proximal", "cd", "newton", "lars", "cholesky")
_SCIKIT_LEARN_SOLVERS = (
    *("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
    *("newton-cd", "newton-cd-gram", "svd", "lsqr", "sparse_cg"),
)
SHARE = number("a number from 0 to 1", lambda value: 0 <= value <= 1)

LINEAR_RULES = COMMON_RULES | {
    "C": POSITIVE,
    "alpha": NOT_NEGATIVE,
    "l1_ratio": SHARE,
    "epsilon": NOT_NEGATIVE,
    "tol": NOT_NEGATIVE,
    "max_iter": NONE | number("an integer from -1 up", lambda value: value >= -1, Integral),
    "fit_intercept": FLAG,
    "intercept_scaling": NONE | POSITIVE,
    "positive": FLAG,
    "copy_X": FLAG,
    "dual": FLAG | one_of("auto"),
    "selection": one_of("cyclic", "random"),
    "solver": one_of(*_SOLVERS, *_SCIKIT_LEARN_SOLVERS),
    "learning_rate": NONE | POSITIVE,
    "rule": one_of("min", "1se"),
}


GRID_RULES = LINEAR_RULES | {
    "alphas": NONE | POSITIVE_COUNT | list_of(NOT_NEGATIVE),
    "n_alphas": POSITIVE_COUNT,
    "Cs": POSITIVE_COUNT | list_of(number("a positive number", lambda value: value > 0)),
    "eps": POSITIVE,
    "scoring": SCORING,
}


@dataclass(frozen=True)
class LinearSettings:
    """The other fields mean what the estimators' parameters of those names do."""

    loss: str
    strength: Any = 1.0  # C or alpha, by the convention; for ridge, one alpha a target will do too
    convention: Convention = "C"
    l1_ratio: float = 0.0
    penalty_name: str | None = None
    epsilon: float = 0.0
    fit_intercept: bool = True
    intercept_scaling: float | None = None
    one_vs_all: bool = False  # for the logistic loss, in place of softmax
    class_weight: Any = None
    # LIBLINEAR's rule for one-vs-all: a class's weight counts only in its own contest.
    weighs_own_class_only: bool = False
    penalty_factor: Any = None
    lower_bounds: Any = None
    upper_bounds: Any = None
    positive: bool = False
    standardize: bool = False
    solver: str = "auto"
    learning_rate: float | None = None
    tol: float = 1e-4
    max_iter: int | None = None

    @classmethod
    def of(cls, parameters: Mapping[str, Any], **meanings: Any) -> "LinearSettings":
        """Keep those of an estimator's parameters that are settings, and add `meanings`."""
        kept = {name: parameters[name] for name in _NAMES if name in parameters}
        # scikit-learn's other solvers ignore it, though its default there is 1 or "deprecated".
        ignores_scaling = kept.get("solver") in set(_SCIKIT_LEARN_SOLVERS) - {"liblinear"}
        if ignores_scaling or kept.get("intercept_scaling") == "deprecated":
            kept["intercept_scaling"] = None
        return cls(**kept | meanings)

    @property
    def has_free_intercept(self) -> bool:
        return bool(self.fit_intercept) and self.intercept_scaling is None

    @property
    def treats_columns_alike(self) -> bool:
        """Whether every column has the same penalty of its own, under which an empty one is 0."""
        is_plain = PENALTIES.get(self.penalty_name or "", ElasticPenalty) is ElasticPenalty
        given = self.penalty_factor, self.lower_bounds, self.upper_bounds
        if not is_plain or not all(x is None or isinstance(x, Real) for x in given):
            return False
        return (self.lower_bounds or 0) <= 0 <= (self.upper_bounds or 0)

    def loss_function(self) -> Loss:
        """Return the loss of one output; softmax is the trainer's to choose."""
        return LOSSES[self.loss](self.epsilon)

    def penalty_multiples(self, strengths: Floats, total_weight: float) -> Floats:
        """Return what multiplies R(w), when it is added to the plain sum of the loss."""
        if self.convention == "C":
            return 1 / strengths
        return strengths * (total_weight if self.convention == "lasso" else 1.0)

    def strength_of(self, multiple: float, total_weight: float) -> float:
        """Undo `penalty_multiples`."""
        if self.convention == "C":
            return 1 / multiple
        return multiple / (total_weight if self.convention == "lasso" else 1.0)

    def strongest_first(self, strengths: Any) -> Indices:
        """Return the order of strengths in which each fit is the best start for the next."""
        return np.argsort(-self.penalty_multiples(np.asarray(strengths, float), 1.0), kind="stable")

    def objective_scale(self, strength: float, total_weight: float) -> float:
        """Return what turns the solvers' objective into the convention's."""
        if self.convention == "C":
            return strength if strength < math.inf else 1.0
        return 1 / total_weight if self.convention == "lasso" else 2.0

    def penalty(self, n_features: int, deviations: Floats | None = None) -> ElasticPenalty:
        """Return R(w). To standardise is to penalise each coefficient times its deviation."""
        l1, l2, lower, upper = parts = np.empty((4, n_features + 1))
        parts[:] = [[self.l1_ratio], [1 - self.l1_ratio], [-np.inf], [np.inf]]
        if self.lower_bounds is not None:
            lower[:-1] = _for_each_feature("lower_bounds", self.lower_bounds, n_features)
        if self.upper_bounds is not None:
            upper[:-1] = _for_each_feature("upper_bounds", self.upper_bounds, n_features)
        if self.positive:
            np.maximum(lower[:-1], 0.0, out=lower[:-1])
        if self.lower_bounds is not None or self.upper_bounds is not None:
            _check_bounds(lower, upper)
        if self.penalty_factor is not None:
            _apply_factors(
                _for_each_feature("penalty_factor", self.penalty_factor, n_features), parts
            )
        if deviations is not None:
            l1[:-1] *= deviations
            l2[:-1] *= deviations * deviations
        if not self.fit_intercept:
            parts[:, -1] = 0.0
        else:
            column = self.intercept_scaling or math.inf
            l1[-1], l2[-1] = l1[-1] / column, l2[-1] / column**2
        return PENALTIES.get(self.penalty_name or "", ElasticPenalty)(l1, l2, lower, upper)

    def goal(self, penalty: ElasticPenalty, run: Run) -> Goal:
        method = self.solver if self.solver in _SOLVERS else "auto"
        if self.learning_rate is not None and method != "gd":
            raise ParameterError(f"learning_rate is for solver='gd', not {self.solver!r}.")
        if (need := self._unmet_need(method, penalty)) is not None:
            raise ParameterError(f"solver={method!r} needs {need}. Use solver='auto'.")
        limit = None if self.max_iter is None or self.max_iter < 0 else self.max_iter
        # Asking for no error at all is asking for what float64 can give.
        return Goal(max(self.tol, 1e-15), limit, method, self.learning_rate, run)

    def _unmet_need(self, method: str, penalty: ElasticPenalty) -> str | None:
        if method in ("lars", "cholesky") and self.loss != "squared_error":
            return "the squared error as its loss"
        if method not in ("auto", "newton") and type(penalty) is not ElasticPenalty:
            return "the L1, L2 or elastic-net penalty"
        if method in ("gd", "cholesky") and not penalty.is_smooth:
            return "a smooth penalty: no L1 part, no bounds and positive=False"
        if method == "lars" and (self.lower_bounds is not None or self.upper_bounds is not None):
            return "coefficients without bounds"
        if method == "lars" and self.l1_ratio == 0:
            return "a penalty with an L1 part"
        if self.learning_rate is not None and has_corners(self.loss_function()):
            return "a loss without corners, if it is given a learning_rate"
        return None


_NAMES = [field.name for field in fields(LinearSettings)]


def _for_each_feature(name: str, given: Any, n_features: int) -> Floats:
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise ParameterError(f"{name} must be a number or a list of them, not {given!r}.") from None
    if values.shape not in [(), (n_features,)]:
        raise ParameterError(
            f"{name} has shape {values.shape}, but X has {n_features} features. "
            "Give one number for each feature, or one for all."
        )
    if np.isnan(values).any():
        raise ParameterError(f"{name} contains NaN or None. Use inf or -inf for no limit.")
    return np.broadcast_to(values, n_features)


def _check_bounds(lower: Floats, upper: Floats) -> None:
    for j in np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))[:1]:
        raise ParameterError(
            f"The coefficient at index {j} must lie from {lower[j]} to {upper[j]}, which no number "
            "does. Check lower_bounds, upper_bounds and positive."
        )


def _apply_factors(factors: Floats, parts: Floats) -> None:
    if (factors < 0).any():
        raise ParameterError(f"penalty_factor must be from 0 up, but holds {factors.min()}.")
    excluded = np.flatnonzero(factors == np.inf)
    if (parts[2, excluded] > 0).any() or (parts[3, excluded] < 0).any():
        raise ParameterError(
            "penalty_factor=inf sets a coefficient to 0, which its bounds do not allow. "
            "Change one or the other."
        )
    parts[:2, :-1] *= np.where(factors == np.inf, 0.0, factors)
    parts[2:, excluded] = 0.0
