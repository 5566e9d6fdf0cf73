"""A model in the layout of LIBSVM or of LIBLINEAR, with the same predictions."""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.formats.export.machine import (
    ExportError,
    Machine,
    affine_scaling,
    linear_expansion,
)
from widemargin.kernels.given import Precomputed
from widemargin.kernels.numeric import Gaussian
from widemargin.models.expansion import Expansion
from widemargin.models.kernel_model import Calibration, KernelModel
from widemargin.models.liblinear import ONE_CLASS, LiblinearModel
from widemargin.models.libsvm import KERNEL_TYPES, LibsvmModel
from widemargin.models.libsvm_form import libsvm_form, serial_rows
from widemargin.models.linear_model import HOPELESS
from widemargin.native.arrays import Floats, Indices
from widemargin.rows.matrix import Matrix, to_dense
from widemargin.rows.moments import Scaling
from widemargin.rows.used_columns import spread_out
from widemargin.tables.libsvm_text import MOST_WHOLE
from widemargin.tables.ranges import Ranges
from widemargin.tables.schema import ROLES

_TRY_ONNX = "Export it to ONNX."
_BY_CLASS = ("one-vs-all", "softmax")
# LIBLINEAR's predictor cares only for a solver's purpose, and for whether it is logistic.
_LOGISTIC, _CLASSIFIER, _REGRESSOR = 0, 2, 11


class Exported(NamedTuple):
    model: LibsvmModel | LiblinearModel
    ranges: Ranges | None
    cautions: list[str]


class _Features(NamedTuple):
    """The expansion's feature j is the one with index `indices[j]` in a file, after `scaling`."""

    indices: Indices
    scaling: Scaling
    width: int  # counting the columns that the model leaves out

    @property
    def first_index(self) -> int:
        return min(1, int(self.indices[0]))

    @property
    def are_raw(self) -> bool:
        is_scaled = self.scaling.mean.any() or (self.scaling.deviation != 1).any()
        return not is_scaled and len(self.indices) == self.width


def _in_turn(first: Scaling, second: Scaling) -> Scaling:
    return Scaling(first.mean + first.deviation * second.mean, first.deviation * second.deviation)


def _features(machine: Machine, program: str) -> _Features:
    width = machine.expansion.n_features
    places, first_index = np.arange(width), getattr(machine.original, "first_index", 1)
    scalings = [Scaling(np.zeros(width), np.ones(width))]
    if encoder := machine.encoder:
        schema = encoder.schema
        if encoder.derived_terms or encoder.non_negative:
            made = [encoder.schema.name_of(at[0]) for at, _ in encoder.derived_terms[:1]]
            raise ExportError(
                f"{program} takes plain numbers, but this model encodes categories, dates, gaps or "
                f"products{''.join(f', as of the column {name!r}' for name in made)}. {_TRY_ONNX}"
            )
        if schema.columns:
            places = np.flatnonzero(
                [x.kind == "number" for x in schema.columns if x.kind not in ROLES]
            )
        width, first_index = schema.width, schema.first_index
    for scaler in machine.scalers:
        if (scaling := affine_scaling(scaler)) is None or scaler.parameters.get("clip"):
            raise ExportError(
                f"{program} can only shift and stretch each feature, which is not all that this "
                f"{scaler.name} does. Export the Pipeline's last step, and scale its rows yourself."
            )
        scalings.append(scaling)
    if encoder and encoder.scaling:
        scalings.append(encoder.scaling)
    return _Features(places + first_index, reduce(_in_turn, scalings), width)


def _labels(machine: Machine, program: str) -> Indices:
    if machine.task in ("multilabel", "regression") and len(machine.expansion.intercept) > 1:
        raise ExportError(f"{program} predicts one target, and this model has several. {_TRY_ONNX}")
    labels = [] if machine.classes is None else machine.classes.tolist()
    for label in labels:
        if not (isinstance(label, int | float) and label % 1 == 0 and abs(label) <= MOST_WHOLE):
            raise ExportError(
                f"{program}'s labels are whole numbers of up to {MOST_WHOLE:,}, and this model "
                f"has the class {label!r}. Number the classes and fit again, or export to ONNX."
            )
    return np.array(labels, np.int64)


def _hyperplanes(machine: Machine, features: _Features) -> tuple[Floats, Floats]:
    """Return a linear model's weights and intercepts, with all scaling folded in."""
    weights, intercept = machine.expansion.hyperplanes
    weights = weights / features.scaling.deviation
    return weights, intercept - weights @ features.scaling.mean


def _as_log_odds(machine: Machine, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
    """Fold the calibration into the scores, so that the likeliest class has the highest."""
    if (curves := machine.calibration) is None:
        return coef, intercept
    intercept = intercept * curves.slope + curves.offset
    if machine.task in _BY_CLASS:
        intercept = np.where(machine.is_trained, intercept, HOPELESS)
    return coef * curves.slope[:, None], intercept


def _cautions(machine: Machine, program: str, keeps_probabilities: bool, first: int) -> list[str]:
    cautions = []
    if machine.calibration is not None and not keeps_probabilities:
        cautions.append(
            f"{program} has no formula for this model's probabilities, so the file gives only its "
            "labels. ONNX gives both."
        )
    if machine.encoder and machine.encoder.limits:
        names = [machine.encoder.schema.name_of(place) for place in machine.encoder.limits]
        cautions.append(
            f"{program} cannot tame wild values, so rows that have one in {names} may get other "
            "predictions. ONNX can."
        )
    if first == 0:
        cautions.append(
            "The model counts features from 0. The wm-* commands take such data as it is, but "
            "svm-scale and LIBLINEAR's predict do not."
        )
    return cautions


def to_liblinear(machine: Machine) -> Exported:
    if isinstance(machine.original, LiblinearModel):
        return Exported(machine.original, None, [])
    if not machine.is_linear:
        raise ExportError("LIBLINEAR's format has no kernels. Export this model to LIBSVM or ONNX.")
    if machine.task == "one-vs-one":
        raise ExportError(
            "LIBLINEAR's format has a score for each class, and this model votes by pairs of "
            "classes. Export it to LIBSVM or ONNX."
        )
    labels, features = _labels(machine, "LIBLINEAR"), _features(machine, "LIBLINEAR")
    coef, intercept = _hyperplanes(machine, features)
    is_logistic = machine.follows_probabilities and machine.task != "softmax"
    if machine.follows_probabilities:
        coef, intercept = _as_log_odds(machine, coef, intercept)
    solver = {"regression": _REGRESSOR, "novelty": ONE_CLASS}.get(machine.task, _CLASSIFIER)
    has_bias, first = solver != ONE_CLASS and bool(intercept.any()), features.first_index
    weights = np.zeros((features.width + has_bias, len(coef)))
    weights[features.indices - first] = coef.T
    weights[features.width :] = intercept
    model = LiblinearModel(
        labels[::-1] if machine.task == "binary" else labels,
        first,
        _LOGISTIC if is_logistic else solver,
        weights,
        1.0 if has_bias else -1.0,
        -float(intercept[0]) if solver == ONE_CLASS else 0.0,
    )
    return Exported(model, None, _cautions(machine, "LIBLINEAR", is_logistic, first))


def _by_pairs(expansion: Expansion) -> Expansion:
    """Return votes on the differences of the classes' scores; each class has its own vectors.

    The class with the highest score wins every one of its pairs, and so the vote.
    """
    owners, copied = np.nonzero(expansion.dual_coef)
    n_classes, intercept = len(expansion.intercept), expansion.intercept
    signs = np.where(np.arange(n_classes - 1)[:, None] >= owners, 1.0, -1.0)
    first, second = np.triu_indices(n_classes, 1)
    return replace(
        expansion,
        support=expansion.support[copied],
        vectors=expansion.vectors[copied] if expansion.vectors.shape[0] else expansion.vectors,
        dual_coef=signs * expansion.dual_coef[owners, copied],
        intercept=intercept[first] - intercept[second],
        class_sizes=np.bincount(owners, minlength=n_classes),
    )


def _folded(machine: Machine, features: _Features) -> Expansion:
    """Return a linear model with one vector for each score, and no need of scaling."""
    expansion = linear_expansion(*_hyperplanes(machine, features))
    if machine.task != "one-vs-one":
        return expansion
    n_classes = len(machine.is_trained)
    first, second = np.triu_indices(n_classes, 1)  # a pair's vector is its first class's
    coef = (np.arange(1, n_classes)[:, None] == second).astype(np.float64)
    return replace(expansion, dual_coef=coef, class_sizes=np.bincount(first, minlength=n_classes))


def _file_vectors(expansion: Expansion, indices: Indices) -> Matrix:
    if isinstance(expansion.kernel, Precomputed):
        return serial_rows(expansion.support + 1)
    vectors = expansion.vectors
    if scaling := expansion.scaling:
        vectors = to_dense(vectors) - scaling.mean if scaling.mean.any() else vectors
        vectors = sp.csr_matrix(vectors) @ sp.diags(1 / scaling.deviation)
    return spread_out(vectors, indices).sorted_indices()


def _check_for_libsvm(machine: Machine) -> None:
    kernel, kinds = machine.expansion.kernel, [kind for kind, _ in KERNEL_TYPES.values()]
    if not machine.is_linear and (type(kernel) not in kinds or getattr(kernel, "columns", None)):
        raise ExportError(
            f"LIBSVM's kernels are {', '.join(KERNEL_TYPES)}, on all columns, and this model's is "
            f"{kernel!r}. Export it to ONNX, or fit on kernel(X) with kernel='precomputed'."
        )
    if machine.breaks_ties and machine.calibration is None:
        raise ExportError(
            f"LIBSVM gives a tied vote to the first class, and this model has break_ties=True. "
            f"{_TRY_ONNX}"
        )


def to_libsvm(machine: Machine) -> Exported:
    if isinstance(machine.original, LibsvmModel):
        return Exported(machine.original, None, [])
    _check_for_libsvm(machine)
    labels, features = _labels(machine, "LIBSVM"), _features(machine, "LIBSVM")
    expansion, task, curves, ranges = machine.expansion, machine.task, machine.calibration, None
    if machine.is_linear:
        expansion = _folded(machine, features)
    else:
        if own := expansion.scaling:
            if sp.issparse(expansion.vectors) and isinstance(expansion.kernel, Gaussian):
                own = replace(own, mean=np.zeros_like(own.mean))  # it would only fill the rows
            expansion = replace(expansion, scaling=own)
            features = features._replace(scaling=_in_turn(features.scaling, own))
        if not features.are_raw:
            mean, deviation = features.scaling.mean, features.scaling.deviation
            ranges = Ranges(0.0, 1.0, features.indices, mean, mean + deviation)
    if curves is not None and task != "one-vs-one":
        coef, intercept = _as_log_odds(machine, expansion.dual_coef, expansion.intercept)
        expansion = replace(expansion, dual_coef=coef, intercept=intercept)
        curves = Calibration(np.ones(1), np.zeros(1)) if task == "binary" else None
    if task in _BY_CLASS:
        expansion, task = _by_pairs(expansion), "one-vs-one"
    svm_type = {"novelty": "one_class", "regression": "epsilon_svr"}.get(task, "c_svc")
    if machine.name.startswith("Nu"):
        svm_type = "nu_" + svm_type[-3:]
    voter = KernelModel(task, expansion, 1.0, machine.is_trained, curves)  # type: ignore[arg-type]
    model = libsvm_form(voter, svm_type, labels, _file_vectors(expansion, features.indices))
    cautions = _cautions(
        machine, "LIBSVM", curves is not None, features.first_index if ranges else 1
    )
    if curves is not None and task == "one-vs-one":
        cautions.append(
            "This model predicts the most probable class, which svm-predict does only with -b 1."
        )
    return Exported(model, ranges, cautions)
