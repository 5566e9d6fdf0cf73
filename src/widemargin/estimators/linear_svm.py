"""The linear support vector machines."""

from typing import Any

from widemargin.estimators.linear_base import LinearClassifier, LinearRegressor
from widemargin.estimators.logistic import l1_share
from widemargin.native.parameters import NONE, ParameterError, one_of
from widemargin.solvers.linear.losses import MARGIN_LOSSES, VALUE_LOSSES
from widemargin.solvers.linear.penalties import PENALTIES
from widemargin.training.linear import LinearFit
from widemargin.training.linear_settings import LINEAR_RULES, SHARE, LinearSettings


class LinearSVCBase(LinearClassifier):
    _rules = LINEAR_RULES | {
        "penalty": one_of(*PENALTIES),
        "l1_ratio": NONE | SHARE,
        "loss": one_of(*MARGIN_LOSSES),
        "multi_class": one_of("ovr", "crammer_singer"),
    }

    def _settings(self) -> LinearSettings:
        if self.multi_class == "crammer_singer":
            raise ParameterError(
                "multi_class='crammer_singer' is not offered: its joint loss is slower to fit and "
                "rarely more accurate. Use 'ovr' or, for a joint model of the classes, "
                "LogisticRegression."
            )
        # The default penalty, "l2", gives way to an l1_ratio.
        l1_ratio = l1_share(None if self.penalty == "l2" else self.penalty, self.l1_ratio)
        if self.loss == "hinge" and l1_ratio > 0:
            raise ParameterError(
                f"Unsupported set of arguments: loss='hinge' takes only the L2 penalty, but got "
                f"penalty={self.penalty!r} and l1_ratio={self.l1_ratio}. Use loss='squared_hinge'."
            )
        strength = getattr(self, "C", 1.0)
        return LinearSettings.of(
            vars(self),
            strength=strength,
            l1_ratio=l1_ratio,
            penalty_name=self.penalty,
            weighs_own_class_only=True,
        )


class LinearSVC(LinearSVCBase):
    """Minimises `C * sum(weight * loss) + penalty`, for each class against all the others.

    Parameters
    ----------
    C : float, default=1.0
        The cost of violating the margin.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        The hinge takes only the L2 penalty.
    penalty : {"l2", "l1", "elasticnet"}, default="l2"
        `|w|**2 / 2`, `|w|_1`, or `l1_ratio` of the second and the rest of the first.
    l1_ratio : float or None, default=None
        The share of L1 in the penalty, unless `penalty` is "l1".
    class_weight : dict, "balanced" or None, default=None
        Multiplies C for a class's rows; with three classes or more, only in its own contest.
    intercept_scaling : float or None, default=None
        A number penalises the intercept, as the coefficient of a column that holds that number.
    warm_start : bool, default=False
        Start from the last fit, if that had the same shape.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        l1_ratio: float | None = None,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: Any = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        solver: str = "auto",
        learning_rate: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        penalty_factor: Any = None,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        standardize: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._keep(locals())


class LinearSVR(LinearRegressor):
    """Minimises `C * sum(weight * loss) + |w|**2 / 2`, where errors up to `epsilon` cost nothing.

    Parameters
    ----------
    C : float, default=1.0
        The cost of an error beyond `epsilon`.
    epsilon : float, default=0.0
        The half-width of the tube, in the units of `y`.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        The error beyond `epsilon`, or its square.
    intercept_scaling : float or None, default=None
        A number penalises the intercept, as the coefficient of a column that holds that number.
    warm_start : bool, default=False
        Start from the last fit, if that had the same shape.
    """

    _rules = LINEAR_RULES | {"loss": one_of(*VALUE_LOSSES)}
    _takes_several_targets = False

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        solver: str = "auto",
        learning_rate: float | None = None,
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
        return LinearSettings.of(vars(self), strength=self.C)

    def _attributes(self, fit: LinearFit) -> dict[str, Any]:
        intercept = fit.model.intercept if self.fit_intercept else 0.0
        return super()._attributes(fit) | {"intercept_": intercept}
