"""A fitted model together with the way from a table's columns to its features."""

from dataclasses import dataclass
from typing import Any

from widemargin.native.arrays import Array, Floats
from widemargin.tables.encoder import Encoder

_MOST_LISTED = 100


@dataclass(frozen=True)
class Origin:
    """How `widemargin fit` made a model."""

    command: str
    data: str  # the file's name
    n_rows: int
    encoding: str | None
    notes: list[str]


@dataclass(frozen=True)
class TableModel:
    """`fit.model` takes the encoder's features, and gives values or numbers into `classes`."""

    encoder: Encoder
    classes: Array | None
    fit: Any
    record: Any = None  # of how the model was chosen
    origin: Origin | None = None
    importance: Floats | None = None  # of each column that is used, on the training rows

    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        """Return the label or value of each row of a frame, an array or a sparse matrix."""
        result = self.fit.model.predict(self.encoder.transform(X), n_jobs)
        return result if self.classes is None else self.classes.take(result)

    def probabilities(self, X: Any, n_jobs: int | None = None) -> Floats:
        return self.fit.model.probabilities(self.encoder.transform(X), n_jobs)

    def describe_columns(self) -> str:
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
        width = min(40, max(len(name) for name, _ in lines))
        return "\n".join(["Columns", *(f"  {name:<{width}}  {done}" for name, done in lines)])
