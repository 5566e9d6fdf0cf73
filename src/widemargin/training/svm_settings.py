"""The settings of a kernel SVM, under scikit-learn's names."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Literal

from widemargin.training.parameters import (
    COMMON_RULES,
    COUNT,
    FLAG,
    NOT_NEGATIVE,
    POSITIVE,
    Rule,
    check_parameters,
    number,
    one_of,
)

Machine = Literal["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]

_RULES = COMMON_RULES | {
    "C": number("a positive number (inf for a hard margin)", lambda value: value > 0),
    "nu": number("a number above 0 and at most 1", lambda value: 0 < value <= 1),
    "epsilon": NOT_NEGATIVE,
    "kernel": one_of("linear", "poly", "rbf", "sigmoid", "precomputed")
    | Rule(callable, "a function"),
    "degree": COUNT,
    "gamma": one_of("scale", "auto") | NOT_NEGATIVE,
    "coef0": number("a finite number", math.isfinite),
    "shrinking": FLAG,
    "probability": Rule((FLAG | one_of("deprecated")).accepts, FLAG.description),
    "cache_size": one_of("auto") | POSITIVE,
    "max_iter": number("an integer from 0 up, or -1 for no limit", lambda v: v >= -1, Integral),
    "multiclass": one_of("ovo", "ovr"),
    "decision_function_shape": one_of("ovr", "ovo"),
    "break_ties": FLAG,
}


@dataclass(frozen=True)
class SvmSettings:
    """Each machine reads the settings that its estimator has as parameters."""

    machine: Machine
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    probability: bool | str = False
    cache_size: float | str = "auto"
    class_weight: Any = None
    max_iter: int = -1
    multiclass: str = "ovo"
    standardize: bool = False
    random_state: Any = None

    @classmethod
    def checked(cls, machine: Machine, parameters: Mapping[str, Any]) -> "SvmSettings":
        """Check an estimator's parameters, and keep those that shape the model."""
        check_parameters(machine, parameters, _RULES)
        settings = cls(machine, **{name: parameters[name] for name in _NAMES if name in parameters})
        if machine == "NuSVR" and settings.C == math.inf:
            raise ValueError("NuSVR needs a finite C. For a hard tube, use SVR with C=inf.")
        if settings.standardize and settings.has_given_kernel:
            raise ValueError(
                "standardize=True needs a built-in kernel. With a precomputed or callable one, "
                "scale the data before the kernel is computed."
            )
        return settings

    @property
    def has_given_kernel(self) -> bool:
        return callable(self.kernel) or self.kernel == "precomputed"

    @property
    def wants_probabilities(self) -> bool:
        return self.probability != "deprecated" and bool(self.probability)

    @property
    def iteration_limit(self) -> int | None:
        return None if self.max_iter < 0 else self.max_iter


_NAMES = [field.name for field in fields(SvmSettings)][1:]
