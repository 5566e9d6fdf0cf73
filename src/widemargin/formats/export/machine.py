"""Any saved model in the one form that the exporters read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.formats.values import Saved, steps_of
from widemargin.kernels.given import Precomputed
from widemargin.kernels.numeric import Linear
from widemargin.models.classic import ClassicModel
from widemargin.models.expansion import Expansion
from widemargin.models.kernel_model import Calibration, KernelModel
from widemargin.models.landmark_model import LandmarkModel
from widemargin.models.liblinear import LiblinearModel
from widemargin.models.libsvm import LibsvmModel
from widemargin.models.linear_model import HOPELESS, LinearModel
from widemargin.native.arrays import Array, Floats
from widemargin.rows.matrix import Matrix
from widemargin.rows.moments import Scaling
from widemargin.tables.encoder import Encoder
from widemargin.tables.model import TableModel

_AFFINE = ("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler")


class ExportError(ValueError):
    """The format cannot express the model."""


@dataclass(frozen=True)
class Machine:
    """Rows pass through the `scalers` and the `encoder`, and the `expansion` gives their scores."""

    task: str  # that of a KernelModel or of a LinearModel
    expansion: Expansion
    calibration: Calibration | None
    is_trained: Array
    classes: Array | None = None
    zero_is_positive: bool = False  # which way a lone score of exactly 0 goes
    name: str = ""
    breaks_ties: bool = False
    shows_votes: bool = False  # whether decision_function ranks classes, and not pairs
    scalers: tuple[Saved, ...] = ()
    encoder: Encoder | None = None
    feature_names: Array | None = None
    original: ClassicModel | None = None  # of an imported model, whose classes are not sorted

    @property
    def is_linear(self) -> bool:
        return isinstance(self.expansion.kernel, Linear)

    @property
    def follows_probabilities(self) -> bool:
        """Whether the label is the most probable class, and not that of the plain scores."""
        return self.calibration is not None and self.original is None


def plain_expansion(kernel: Any, vectors: Matrix, coef: Floats, intercept: Floats) -> Expansion:
    n_vectors, width = vectors.shape
    return Expansion(kernel, None, width, np.arange(n_vectors), vectors, coef, intercept, None)


def linear_expansion(weights: Floats, intercept: Floats) -> Expansion:
    return plain_expansion(Linear(), weights, np.eye(len(weights)), intercept)


def _uncalibrated(task: str, expansion: Expansion, is_logistic: bool) -> Machine:
    size = len(expansion.intercept)
    curves = Calibration(np.ones(size), np.zeros(size)) if is_logistic else None
    is_trained = np.ones(2, bool) if task == "binary" else expansion.intercept > HOPELESS
    return Machine(task, expansion, curves, is_trained)


def _of_libsvm(model: LibsvmModel, task: str) -> Machine:
    support, vectors = np.arange(model.vectors.shape[0]), model.vectors[:, model.first_index :]
    vectors.resize(len(support), model.n_features)
    if isinstance(model.kernel, Precomputed):
        support = model.vectors.data.astype(np.int64) - 1
    sizes = model.class_sizes if len(model.labels) > 2 else None
    expansion = Expansion(
        model.kernel, None, model.n_features, support, vectors, model.coef, -model.rho, sizes
    )
    curves = None
    if model.prob_a is not None and model.prob_b is not None:
        curves = Calibration(-model.prob_a, -model.prob_b)
    return Machine(task, expansion, curves, np.ones(len(model.labels), bool))


def _of_classic(model: ClassicModel) -> Machine:
    many = "one-vs-one" if isinstance(model, LibsvmModel) else "one-vs-all"
    task = {0: model.purpose, 2: "binary"}.get(len(model.labels), many)
    if len(model.labels) == 1:
        raise ExportError("The model was trained on one class, so there is nothing to export.")
    if isinstance(model, LiblinearModel):
        machine = _uncalibrated(task, linear_expansion(*model.hyperplanes), model.has_probabilities)
    else:
        assert isinstance(model, LibsvmModel)
        machine = _of_libsvm(model, task)
    classes = model.labels[::-1] if task == "binary" else model.labels
    return replace(machine, classes=classes if len(classes) else None, original=model)


def _of_model(model: Any, name: str) -> Machine:
    if isinstance(model, LandmarkModel) and model.is_logistic and model.calibration is None:
        task = "binary" if model.task == "binary" else "softmax"
        return replace(_uncalibrated(task, model.expansion, True), zero_is_positive=True)
    if isinstance(model, KernelModel):
        parts = model.task, model.expansion, model.calibration, model.is_trained
        return Machine(*parts, zero_is_positive=True)
    if isinstance(model, LinearModel):
        expansion = linear_expansion(model.coef, model.intercept)
        return _uncalibrated(model.task, expansion, model.is_logistic)
    if isinstance(model, ClassicModel):
        return _of_classic(model)
    raise ExportError(f"A {name} is not a fitted widemargin predictor, so it cannot be exported.")


def machine_of(saved: Saved) -> Machine:
    *scalers, last = steps = steps_of(saved)
    fit, classes, encoder = last.fit, last.attributes.get("classes_"), None
    if isinstance(fit, TableModel):
        fit, classes, encoder = fit.fit, fit.classes, fit.encoder
        if scalers and encoder.schema.columns:
            raise ExportError(
                f"{last.name} scales a table itself. Fit it with no scaler before it."
            )
    machine = _of_model(getattr(fit, "model", None), last.name)
    has_pairs = machine.task == "one-vs-one" and machine.original is None
    return replace(
        machine,
        classes=machine.classes if machine.original else classes,
        name=last.name,
        breaks_ties=has_pairs and bool(last.parameters.get("break_ties")),
        shows_votes=has_pairs and last.parameters.get("decision_function_shape") != "ovo",
        scalers=tuple(scalers),
        encoder=encoder,
        feature_names=steps[0].attributes.get("feature_names_in_"),
    )


def affine_scaling(scaler: Saved) -> Scaling | None:
    """Return what a scaler of scikit-learn's does before any clipping, if it is a `Scaling`."""
    if scaler.name not in _AFFINE:
        return None
    learnt, width = scaler.attributes, scaler.attributes["n_features_in_"]
    scale = np.ones(width) if learnt.get("scale_") is None else learnt["scale_"].astype(np.float64)
    if scaler.name == "MinMaxScaler":
        return Scaling(-learnt["min_"] / scale, 1 / scale)
    centre = learnt.get("mean_" if scaler.parameters.get("with_mean") else "center_")
    return Scaling(np.zeros(width) if centre is None else centre.astype(np.float64), scale)
