"""The model that a scene asks for, as an estimator and as the Python that makes it."""

from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import widemargin
from widemargin.playground.scenes import L1_RATIOS, Classes

# Logistic regression meets a kernel through this many rows, which is few enough to be quick.
_KERNEL_LANDMARKS = 64


@dataclass(frozen=True)
class Stage:
    name: str
    parameters: dict[str, Any]

    def made(self) -> Any:
        is_ours = self.name != "PolynomialFeatures"
        return (getattr(widemargin, self.name) if is_ours else PolynomialFeatures)(
            **self.parameters
        )

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{x}={y!r}' for x, y in self.parameters.items())})"


def steps_of(scene: Classes) -> list[Stage]:
    """Return the features, if they are made first, and then the classifier."""
    is_svm, cost = scene.model == "svm", {"C": scene.C}
    gaussian = {"kernel": "rbf", "gamma": float(f"{0.5 / scene.sigma**2:.4g}")}
    if scene.features in ("rbf", "poly"):
        polynomial = {"kernel": "poly", "degree": scene.degree, "gamma": 1.0, "coef0": 1.0}
        kernel = gaussian if scene.features == "rbf" else polynomial
        if is_svm:
            return [Stage("SVC", cost | kernel)]
        nystrom = Stage("LandmarkFeatures", kernel | {"n_landmarks": _KERNEL_LANDMARKS})
        return [nystrom, Stage("LogisticRegression", cost)]

    if not is_svm:
        last = Stage("LogisticRegression", cost | {"l1_ratio": L1_RATIOS[scene.penalty]})
    elif scene.penalty == "l2":
        # Each class needs a score of its own for the landmarks' bumps to add up to.
        contests = {"multiclass": "ovr"} if scene.features == "landmarks" else {}
        last = Stage("SVC", cost | {"kernel": "linear", **contests})
    else:
        last = Stage("LinearSVC", cost | {"l1_ratio": L1_RATIOS[scene.penalty]})
    if scene.features == "products":
        return [Stage("PolynomialFeatures", {"degree": scene.degree, "include_bias": False}), last]
    if scene.features == "landmarks":
        return [
            Stage("LandmarkFeatures", gaussian | {"landmarks": scene.landmarks, "whiten": False}),
            last,
        ]
    return [last]


def pipeline_of(steps: list[Stage]) -> Any:
    return make_pipeline(*(step.made() for step in steps))


def expression_of(steps: list[Stage]) -> str:
    if len(steps) == 1:
        return str(steps[0])
    return "make_pipeline(\n" + "".join(f"    {step},\n" for step in steps) + ")"


def imports_of(steps: list[Stage]) -> list[str]:
    names = sorted(step.name for step in steps)
    lines = ["from sklearn.pipeline import make_pipeline"] * (len(steps) > 1)
    if "PolynomialFeatures" in names:
        names.remove("PolynomialFeatures")
        lines.append("from sklearn.preprocessing import PolynomialFeatures")
    return [*lines, f"from widemargin import {', '.join(names)}, plot"]
