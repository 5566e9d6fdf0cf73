"""A fitted model together with the way from a table's columns to its features."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.models.classic import ClassicModel
from widemargin.models.kernel_model import KernelModel
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.tables.encoder import Encoder

_MOST_LISTED = 100


@dataclass(frozen=True)
class Origin:
    """How `widemargin fit` made a model."""

    command: str
    data: str  # the file's name
    skipped_rows: Indices  # the numbers, from 1, of its rows that were not used
    notes: list[str]

    def row_numbers(self, places: Indices) -> Indices:
        """Return the numbers in the file of some training rows."""
        used_before = self.skipped_rows - 1 - np.arange(len(self.skipped_rows))
        return places + 1 + used_before.searchsorted(places, "right")


@dataclass(frozen=True)
class Profile:
    """What explanations need to know of the training rows."""

    importance: Floats  # of each column that is used
    average: Floats  # of each feature


@dataclass(frozen=True)
class TableModel:
    """`fit.model` takes the encoder's features, and gives values or numbers into `classes`."""

    encoder: Encoder
    classes: Array | None
    fit: Any
    record: Any = None  # of how the model was chosen
    origin: Origin | None = None
    profile: Profile | None = None
    warnings: tuple[str, ...] = ()  # about the columns

    @property
    def is_imported(self) -> bool:
        """Whether it is a model of LIBSVM's or LIBLINEAR's."""
        return isinstance(self.fit.model, ClassicModel)

    @property
    def task(self) -> str:
        if self.classes is not None:
            return "classification"
        purpose = self.fit.model.purpose if self.is_imported else self.fit.model.task
        return "novelty" if purpose == "novelty" else "regression"

    @property
    def has_probabilities(self) -> bool:
        return self.classes is not None and self.fit.model.has_probabilities

    @cached_property
    def machine(self) -> Any:
        """The model of the features. Its result for a row does not depend on the other rows."""
        model = self.fit.model
        if isinstance(model, KernelModel) and model.task == "regression":
            return replace(model, score_size=0.0)  # which leaves no room for float32's errors
        return model

    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        """Return the label or value of each row of a frame, an array or a sparse matrix."""
        result = self.machine.predict(self.encoder.transform(X), n_jobs)
        return result if self.classes is None else self.classes.take(result)

    def probabilities(self, X: Any, n_jobs: int | None = None) -> Floats:
        return self.machine.probabilities(self.encoder.transform(X), n_jobs)

    def column_lines(self) -> list[tuple[str, str]]:
        """Say what was done to each column; of very many, those treated alike share a line."""
        lines = self.encoder.describe()
        if len(lines) > _MOST_LISTED:
            alike: dict[str, list[str]] = {}
            for name, done in lines:
                alike.setdefault(done, []).append(name)
            lines = [
                (names[0] + f" and {len(names) - 1:,} more" * (len(names) > 1), done)
                for done, names in alike.items()
            ]
        return lines

    def describe_columns(self) -> str:
        lines = self.column_lines()
        width = min(40, max(len(name) for name, _ in lines))
        table = [f"  {name:<{width}}  {done}" for name, done in lines]
        return "\n".join(["Columns", *table, *(f"Warning: {text}" for text in self.warnings)])
