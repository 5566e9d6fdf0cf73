"""Training rows in shards, and the little that one pass tells of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.design import MatrixDesign
from widemargin.rows.matrix import Matrix, are_finite, canonical
from widemargin.rows.moments import Moments, column_moments
from widemargin.shards.base import Shards

Place = tuple[int, int]  # a shard's number, and a piece's within it


class Piece(NamedTuple):
    """Some rows. `y` holds numbers into `labels` or, with none, a column for each target."""

    place: Place
    X: Any  # a `Matrix`
    y: Array | None
    weights: Floats  # none negative
    labels: Array | None = None


class Summary(NamedTuple):
    place: Place
    n_rows: int
    n_used: int  # with a positive weight
    weight: float
    labels: Array | None = None
    label_totals: Floats | None = None  # [weight or count, label]
    is_sparse: bool = False
    nanoseconds: tuple[float, float] = (0.0, 0.0)  # of a product, and of a Gram matrix
    columns: Moments | None = None
    targets: Moments | None = None


def _summary(piece: Piece) -> Summary:
    place, X, y, weights, labels = piece
    summary = Summary(place, X.shape[0], int(np.count_nonzero(weights)), float(weights.sum()))
    if labels is not None and y is not None:
        used = y if summary.n_used == len(y) else y[weights > 0]
        totals = np.bincount(y, weights, len(labels)), np.bincount(used, None, len(labels))
        summary = summary._replace(labels=labels, label_totals=np.array(totals))
    columns = column_moments(X, weights).of_every_column() if summary.n_used else None
    is_seen = columns is not None and summary.n_used == len(weights)
    if not (is_seen and columns and np.isfinite(columns.mean).all()) and not are_finite(X, 1):
        raise ValueError(
            f"Input X contains NaN or infinity, in chunk {place[0]}. Fill in or drop those values."
        )
    if columns is None:
        return summary
    if labels is None and y is not None:
        summary = summary._replace(targets=column_moments(canonical(y), weights))
    design = MatrixDesign(X)
    nanoseconds = design.product_nanoseconds, design.gram_nanoseconds(X.shape[1])
    return summary._replace(is_sparse=sp.issparse(X), nanoseconds=nanoseconds, columns=columns)


def _pooled(parts: Sequence[Any], weights: Floats) -> Moments:
    """Means are measured from the first, so that a constant column keeps a variance of 0."""
    if len({len(part.mean) for part in parts}) > 1:
        raise ValueError("The chunks have different numbers of columns. Give all the same ones.")
    shares, gaps = weights / weights.sum(), np.array([part.mean - parts[0].mean for part in parts])
    gap = shares @ gaps
    variance = shares @ (np.array([part.variance for part in parts]) + np.square(gaps - gap))
    return Moments(parts[0].mean + gap, variance)


@dataclass(frozen=True)
class Survey:
    """What the pieces' summaries come to. `sizes` has each one's place, rows and rows in use."""

    sizes: list[tuple[Place, int, int]]
    total_weight: float
    is_sparse: bool
    nanoseconds: tuple[float, float]
    columns: Moments
    targets: Moments | None
    classes: Array | None
    class_totals: Floats | None
    class_counts: Floats | None

    @classmethod
    def of(cls, every: list[Summary]) -> "Survey":
        if not any(summary.n_rows for summary in every):
            raise ValueError("X has no rows.")
        if not (used := [summary for summary in every if summary.n_used]):
            raise ValueError("All the weights are zero. Give some rows a positive weight.")
        weights = np.array([summary.weight for summary in used])
        targets = None
        by_class: tuple[Any, Any, Any] = None, None, None
        if used[0].targets is not None:
            targets = _pooled([summary.targets for summary in used], weights)
        if labelled := [(x.labels, x.label_totals) for x in every if x.labels is not None]:
            labels, by_label = map(np.hstack, zip(*labelled, strict=True))
            classes, numbers = np.unique(labels, return_inverse=True)
            by_class = classes, np.bincount(numbers, by_label[0]), np.bincount(numbers, by_label[1])
        return cls(
            [summary[:3] for summary in every],
            float(weights.sum()),
            any(summary.is_sparse for summary in used),
            tuple(np.sum([summary.nanoseconds for summary in used], axis=0).tolist()),
            _pooled([summary.columns for summary in used], weights),
            targets,
            *by_class,
        )

    @property
    def n_features(self) -> int:
        return len(self.columns.mean)

    @property
    def n_used(self) -> int:
        return sum(size[2] for size in self.sizes)


def _without(piece: Piece, labels: Array) -> Piece:
    assert piece.labels is not None
    is_left_out = np.isin(piece.labels, labels)[piece.y]
    return piece._replace(weights=np.where(is_left_out, 0.0, piece.weights))


def _taken(piece: Piece, asked: Mapping[Place, tuple[Indices, int]]) -> Any:
    if piece.place not in asked:
        return None
    ranks, first_row = asked[piece.place]
    rows = np.flatnonzero(piece.weights)[ranks]
    return piece.X[rows], rows + first_row


def stacked(parts: Sequence[Matrix]) -> Matrix:
    is_sparse = any(map(sp.issparse, parts))
    return canonical(sp.vstack(list(map(sp.csr_matrix, parts))) if is_sparse else np.vstack(parts))


@dataclass(frozen=True)
class ShardedRows:
    shards: Shards  # of `Piece`
    survey: Survey

    @classmethod
    def of(cls, shards: Shards) -> "ShardedRows":
        return cls(shards, shards.gather(_summary, Survey.of))

    def without_classes(self, is_left_out: Array) -> "ShardedRows":
        """Return the rows with no weight on these classes, which keep their totals."""
        old = self.survey
        assert old.classes is not None
        rest = ShardedRows.of(
            self.shards.mapped(partial(_without, labels=old.classes[is_left_out]))
        )
        return replace(rest, survey=replace(rest.survey, class_totals=old.class_totals))

    def take(self, ranks: Indices) -> tuple[Matrix, Indices]:
        """Fetch the rows at these sorted places among those in use, with their numbers."""
        asked, first_row, first_rank = {}, 0, 0
        for place, n_rows, n_used in self.survey.sizes:
            own = ranks[slice(*ranks.searchsorted([first_rank, first_rank + n_used]))]
            if len(own):
                asked[place] = own - first_rank, first_row
            first_row, first_rank = first_row + n_rows, first_rank + n_used
        parts, numbers = zip(*self.shards.gather(partial(_taken, asked=asked)), strict=True)
        return stacked(parts), np.concatenate(numbers)
