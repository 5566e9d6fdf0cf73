"""The parts of an automatic choice that the user pins."""

from dataclasses import dataclass
from typing import Any

from widemargin.kernels.base import Kernel
from widemargin.kernels.checks import KERNEL_RULE
from widemargin.kernels.numeric import BY_NAME
from widemargin.native.parameters import (
    COUNT,
    FLAG,
    NONE,
    POSITIVE,
    POSITIVE_COUNT,
    Rule,
    check_parameters,
    one_of,
)
from widemargin.tuning.folds import Target
from widemargin.tuning.metrics import METRICS, SCORERS, Metric

# Each model, with what may be pinned for it.
MODELS = {
    "logistic": ("C", "degree"),
    "linear-svm": ("C", "degree"),
    "svm": ("C", "kernel", "gamma"),
    "landmarks": ("C", "kernel", "gamma"),
    "ridge": ("alpha", "degree"),
    "lasso": ("alpha", "degree"),
    "elastic-net": ("alpha", "degree"),
}
_METRICS = METRICS | SCORERS


def _reads_numbers(kernel: Any) -> bool:
    is_text = isinstance(kernel, Kernel) and kernel.reads_text
    return KERNEL_RULE.accepts(kernel) and kernel != "precomputed" and not is_text


_RULES = {
    "model": NONE | one_of(*MODELS),
    "kernel": NONE
    | Rule(_reads_numbers, f"a kernel of numbers, or {one_of(*BY_NAME).description}"),
    "C": NONE | POSITIVE,
    "gamma": NONE | POSITIVE,
    "alpha": NONE | POSITIVE,
    "degree": NONE | POSITIVE_COUNT,
    "metric": NONE | Rule(one_of(*_METRICS).accepts, one_of(*METRICS).description),
    "balanced": FLAG,
    "seed": COUNT,
}


@dataclass(frozen=True)
class Wishes:
    """None leaves a part to the search. `degree` is of the features, or of the "poly" kernel."""

    model: str | None = None
    kernel: Any = None
    C: float | None = None
    gamma: float | None = None
    alpha: float | None = None
    degree: int | None = None
    metric: str | None = None
    balanced: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_parameters("the automatic search", vars(self), _RULES)

    @property
    def feature_degree(self) -> int:
        return 1 if self.kernel == "poly" else self.degree or 1

    @property
    def wants_histograms(self) -> bool:
        kernel = BY_NAME[self.kernel]() if isinstance(self.kernel, str) else self.kernel
        parts = [kernel, *kernel.get_params().values()] if isinstance(kernel, Kernel) else []
        return any(isinstance(part, Kernel) and not part.is_scalable for part in parts)

    @property
    def class_weight(self) -> str | None:
        return "balanced" if self.balanced else None

    def models_for(self, target: Target) -> list[str]:
        """Return the models that have all that is pinned, or say why there is none."""
        if target.classes is None and (self.model == "logistic" or self.balanced):
            asked = "Balancing" if self.balanced else "The logistic model"
            raise ValueError(f"{asked} needs classes, but the target is a quantity.")
        pins = [pin for pin in ("kernel", "gamma", "C", "alpha") if getattr(self, pin) is not None]
        pins += ["degree"] * (self.degree is not None and self.kernel != "poly")
        fitting = [name for name, parts in MODELS.items() if set(pins) <= set(parts)]
        if self.model is not None and self.model not in fitting:
            parts = MODELS[self.model]
            extra = next(pin for pin in pins if pin not in parts)
            hint = " The poly kernel has a degree." * (extra == "degree")
            raise ValueError(
                f"The {self.model} model has no {extra}, but {', '.join(parts)}.{hint}"
            )
        if not fitting:
            raise ValueError(
                f"No model has {' and '.join(pins)}. Kernel models have kernel, gamma and C; "
                "linear ones have degree, and C or alpha."
            )
        if self.model is not None:
            return [self.model]
        return [name for name in fitting if target.classes is not None or name != "logistic"]

    def metric_for(self, target: Target) -> Metric:
        if target.classes is None:
            default, task = "r2", "a quantity"
        else:
            default, task = "balanced_accuracy" if self.balanced else "accuracy", "classes"
        name = self.metric or default
        if name == "f1" and target.classes is not None and len(target.classes) > 2:
            name = "f1_macro"

        def suits(metric: Metric) -> bool:
            if target.classes is None or metric.needs == "values":
                return target.classes is None and metric.needs == "values"
            return len(target.classes) == 2 or not metric.is_binary

        if not suits(_METRICS[name]):
            choices = ", ".join(name for name, metric in METRICS.items() if suits(metric))
            task = task if target.classes is None else f"{len(target.classes)} {task}"
            raise ValueError(f"The metric {name} does not measure {task}. Choose from {choices}.")
        return _METRICS[name]
