"""Any saved model as one that predicts from a table, without scikit-learn where that can be."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from widemargin.formats.values import Saved, steps_of
from widemargin.kernels.base import Kernel
from widemargin.models.classic import ClassicModel
from widemargin.models.kernel_model import KernelModel
from widemargin.models.linear_model import LinearModel
from widemargin.native.arrays import Array
from widemargin.rows.matrix import Matrix, canonical
from widemargin.tables.encoder import Encoder
from widemargin.tables.inputs import Inputs
from widemargin.tables.model import TableModel
from widemargin.tables.schema import Column, Schema


class _Fit(NamedTuple):
    model: Any


class _TieBreaking(KernelModel):
    def predict(self, X: Any, n_jobs: int | None = None, break_ties: bool = True) -> Array:
        return super().predict(X, n_jobs, break_ties)


@dataclass(frozen=True)
class _Scalers(Encoder):
    """The first steps of a Pipeline. scikit-learn applies them, unless they are one `scaling`."""

    steps: list[Saved] = field(default_factory=list)

    @classmethod
    def of(cls, schema: Schema, steps: list[Saved]) -> "_Scalers":
        from widemargin.formats.export.machine import affine_scaling

        is_plain = len(steps) == 1 and not steps[0].parameters.get("clip")
        return cls(schema, affine_scaling(steps[0]) if is_plain else None, steps=steps)

    @property
    def is_affine(self) -> bool:
        return self.scaling is not None

    def features(self, inputs: Inputs) -> Matrix:
        X = Encoder(self.schema).features(inputs)  # which refuses gaps, as the Pipeline would
        if self.is_affine:
            return super().features(inputs)
        from widemargin.estimators.saving import revived

        for scaler in revived(self.steps):
            vars(scaler).pop("feature_names_in_", None)  # the columns are matched already
            X = scaler.transform(X)
        return canonical(X)


def _schema(first: Saved, model: KernelModel | LinearModel | ClassicModel) -> Schema:
    if isinstance(model, ClassicModel):
        width, first_index = model.n_features, model.first_index
        return Schema(width, is_sparse=True, first_index=first_index, takes_any_width=True)
    kernel = model.expansion.kernel if isinstance(model, KernelModel) else None
    kernel = kernel if isinstance(kernel, Kernel) else None
    if "n_features_in_" not in first.attributes or (kernel and kernel.reads_text):
        raise ValueError("This model takes strings, not a table. Use widemargin.load in Python.")
    if (names := first.attributes.get("feature_names_in_")) is not None:
        unread = set(kernel.unread(len(names)) if kernel else ())
        columns = tuple(
            Column(name, "number", reason="not read by the kernel" * (place in unread))
            for place, name in enumerate(names)
        )
        return Schema(len(names), columns, has_names=True)
    width = int(first.attributes["n_features_in_"])
    return Schema(width, is_sparse=width > 5000 and first.fit is not None)


def table_model(saved: Saved) -> TableModel:
    *scalers, last = steps = steps_of(saved)
    if isinstance(last.fit, TableModel) and not scalers:
        return last.fit
    model: Any = getattr(last.fit, "model", None)
    predicts = isinstance(model, KernelModel | LinearModel | ClassicModel)
    if not predicts or any(step.fit is not None for step in scalers):
        raise ValueError(f"The commands cannot use this {saved.name}; widemargin.load can.")
    if last.parameters.get("break_ties"):
        model = _TieBreaking(*(getattr(model, each.name) for each in fields(model)))
    schema, classes = _schema(steps[0], model), last.attributes.get("classes_")
    encoder = _Scalers.of(schema, scalers) if scalers else Encoder(schema)
    return TableModel(encoder, None if classes is None else np.asarray(classes), _Fit(model))


def open_model(path: str) -> TableModel:
    from widemargin.formats.model_file import read_model

    return table_model(read_model(path).model)
