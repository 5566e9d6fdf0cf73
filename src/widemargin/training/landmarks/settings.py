"""The settings of a landmark model."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from widemargin.kernels import numeric
from widemargin.kernels.base import Kernel
from widemargin.kernels.checks import KERNEL_RULE
from widemargin.native.parameters import (
    FLAG,
    NONE,
    POSITIVE,
    POSITIVE_COUNT,
    ParameterError,
    check_parameters,
    one_of,
)
from widemargin.training.linear_settings import LINEAR_RULES, LinearSettings
from widemargin.training.svm_settings import SvmSettings

CLASS_LOSSES = ("squared_hinge", "hinge", "logistic", "squared")
VALUE_LOSSES = ("squared", "epsilon_insensitive", "squared_epsilon_insensitive")
_RULES = LINEAR_RULES | {
    "kernel": KERNEL_RULE,
    **numeric.RULES,
    "n_landmarks": NONE | one_of("all") | POSITIVE_COUNT,
    "penalty": one_of("kernel", "plain"),
    "whiten": FLAG,
    "cache_size": one_of("auto") | POSITIVE,
}


@dataclass(frozen=True)
class LandmarkSettings:
    """The fields mean what the estimators' parameters of those names do."""

    loss: str = "squared"
    C: float = 1.0
    epsilon: float = 0.1
    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    n_landmarks: int | str | None = 1000
    landmarks: Any = None  # rows in the form that X has past the door
    penalty: str = "kernel"
    fit_intercept: bool = True
    class_weight: Any = None
    standardize: bool = False
    tol: float = 1e-4
    max_iter: int | None = None
    cache_size: float | str = "auto"
    random_state: Any = 0

    @classmethod
    def checked(
        cls, owner: str, parameters: Mapping[str, Any], losses: tuple[str, ...]
    ) -> "LandmarkSettings":
        """Check an estimator's parameters, and keep those that shape the model."""
        loss_rule = one_of(*losses)
        loss_rule = loss_rule._replace(accepts=one_of(*losses, "squared_error").accepts)
        check_parameters(owner, parameters, _RULES | {"loss": loss_rule})
        settings = cls(**{name: parameters[name] for name in _NAMES if name in parameters})
        SvmSettings.checked("SVC", vars(settings.of_kernel))
        if settings.landmarks is not None and settings.kernel == "precomputed":
            raise ParameterError(
                "With kernel='precomputed', landmarks must be training rows: use n_landmarks. "
                "To fit similarities to landmarks of your own, give them to a linear model."
            )
        return settings

    @property
    def of_kernel(self) -> SvmSettings:
        names = "kernel", "standardize", *numeric.RULES
        return SvmSettings("SVC", **{name: getattr(self, name) for name in names})

    @property
    def linear(self) -> LinearSettings:
        loss = "squared_error" if self.loss == "squared" else self.loss
        names = "epsilon", "fit_intercept", "class_weight", "tol", "max_iter"
        shared = {name: getattr(self, name) for name in names}
        return LinearSettings.of(shared, loss=loss, strength=self.C)

    def on_columns(self, names: Any) -> "LandmarkSettings":
        """Replace the names of the kernel's columns by their positions among `names`."""
        is_object = isinstance(self.kernel, Kernel)
        return replace(self, kernel=self.kernel.numbered(names)) if is_object else self


_NAMES = [field.name for field in fields(LandmarkSettings)]
