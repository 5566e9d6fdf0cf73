"""The settings of a kernel SVM, under scikit-learn's names."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal

from widemargin.kernels import numeric
from widemargin.kernels.base import Kernel
from widemargin.kernels.checks import KERNEL_RULE
from widemargin.native.parameters import (
    COMMON_RULES,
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
    "kernel": KERNEL_RULE,
    **numeric.RULES,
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
        if settings.standardize and not settings.kernel_object.is_scalable:
            raise ValueError(
                f"standardize=True does not apply to kernel={settings.kernel!r}, which compares "
                "histograms or strings as they are. Leave it False."
            )
        return settings

    @property
    def has_given_kernel(self) -> bool:
        if isinstance(self.kernel, str):
            return self.kernel == "precomputed"
        return not isinstance(self.kernel, Kernel)

    @cached_property
    def kernel_object(self) -> Kernel:
        """Return the kernel, unless it is given; one that is named takes these settings."""
        if isinstance(self.kernel, Kernel):
            return self.kernel
        kind = numeric.BY_NAME[self.kernel]
        names = numeric.RULES.keys() & kind.__dataclass_fields__
        return kind(**{name: getattr(self, name) for name in names})

    @property
    def has_gamma(self) -> bool:
        return not self.has_given_kernel and self.kernel_object.has_gamma

    def with_gamma(self, gamma: float) -> "SvmSettings":
        """Set the kernel's gamma; in a combination, that of each part that leaves it unset."""
        if isinstance(self.kernel, Kernel) and self.kernel.has_gamma:
            return replace(self, gamma=gamma, kernel=self.kernel.with_params(gamma=gamma))
        return replace(self, gamma=gamma)

    def on_columns(self, names: Any) -> "SvmSettings":
        """Replace the names of the kernel's columns by their positions among `names`."""
        if not isinstance(self.kernel, Kernel):
            return self
        return replace(self, kernel=self.kernel.numbered(names))

    @property
    def wants_probabilities(self) -> bool:
        return self.probability != "deprecated" and bool(self.probability)

    @property
    def iteration_limit(self) -> int | None:
        return None if self.max_iter < 0 else self.max_iter


_NAMES = [field.name for field in fields(SvmSettings)][1:]
