"""From columns to features: what is learnt from the training rows, and its use on any rows.

The features come in this order: numbers and dates, standardised; flags for their gaps; the
calendar of each date; products of numbers; categories, one-hot; and the words of each text.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.matrix import Matrix, canonical, to_dense
from widemargin.rows.moments import Scaling
from widemargin.tables.inputs import Coded, Counted, Inputs
from widemargin.tables.scales import standard_scaling, unit_range
from widemargin.tables.schema import Schema
from widemargin.tables.spelling import counted, match_labels
from widemargin.tables.wild import Limits, tamed

MOST_LEVELS = 1000
MOST_WORDS = 30_000
MOST_PRODUCTS = 20_000
_MOST_PRODUCT_CELLS = 2**29
DAY, YEAR = 86400, 86400 * 365.2425
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")
_CALENDAR = ("season (cos)", "season (sin)", *_WEEKDAYS, "time of day (cos)", "time of day (sin)")


def _commonest(counts: Array, least: int, most: int) -> Indices:
    kept = np.argsort(-counts, kind="stable")[:most]
    return np.sort(kept[counts[kept] >= least])


@dataclass(frozen=True)
class Levels:
    """A feature for each label, and a last one for all rare and unseen labels if any were rare."""

    labels: list[str]
    has_other: bool
    has_merged: bool = False  # some labels had several spellings

    @classmethod
    def learn(cls, column: Coded, weights: Floats) -> "Levels":
        counts = np.bincount(column.codes[weights > 0], minlength=len(column.labels))
        kept = _commonest(counts, 2 if counts.sum() < 1000 else 3, MOST_LEVELS)
        has_other = int(np.count_nonzero(counts)) > len(kept)
        return cls([column.labels[place] for place in kept], has_other, bool(column.merged))

    @property
    def terms(self) -> list[str]:
        terms = [f"= {label}" if label else "is missing" for label in self.labels]
        return terms + ["is rare or new"] * self.has_other

    def places(self, column: Coded) -> Indices:
        """Return each row's place among the labels, or -1."""
        return match_labels(column.labels, self.labels)[column.codes]

    def features(self, column: Coded) -> Matrix:
        places, width = self.places(column), len(self.labels) + self.has_other
        if self.has_other:
            places[places < 0] = width - 1
        starts = np.concatenate([[0], np.cumsum(places >= 0)])
        parts = np.ones(starts[-1]), places[places >= 0], starts
        return sp.csr_matrix(parts, (len(places), width))


@dataclass(frozen=True)
class Words:
    """A text's features are `(1 + log(count)) * rarity` for each word, scaled to unit length."""

    words: list[str]
    rarity: Floats

    @classmethod
    def learn(cls, column: Counted, weights: Floats) -> "Words":
        rows = column.counts[weights > 0]
        counts = np.bincount(rows.indices, minlength=len(column.words))
        kept = _commonest(counts, 2, MOST_WORDS)
        rarity = 1 + np.log((1 + rows.shape[0]) / (1 + counts[kept]))
        return cls([column.words[place] for place in kept], rarity)

    @property
    def terms(self) -> list[str]:
        return [f"has {word}" for word in self.words]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    def features(self, column: Counted) -> Matrix:
        entries = column.counts.tocoo()
        places = np.array([self._places.get(word, -1) for word in column.words], np.int64)
        is_known = places[entries.col] >= 0
        rows, places = entries.row[is_known], places[entries.col[is_known]]
        values = (1 + np.log(entries.data[is_known])) * self.rarity[places]
        values /= np.sqrt(np.bincount(rows, values * values))[rows]
        return sp.csr_matrix((values, (rows, places)), (entries.shape[0], len(self.words)))


def _calendar(seconds: Floats, has_times: bool) -> Floats:
    is_known, features = ~np.isnan(seconds), np.zeros((11 if has_times else 9, len(seconds)))
    for place, period in {0: YEAR, 9: DAY}.items() if has_times else [(0, YEAR)]:
        angle = 2 * np.pi * seconds / period
        np.cos(angle, out=features[place], where=is_known)
        np.sin(angle, out=features[place + 1], where=is_known)
    rows = np.flatnonzero(is_known)
    features[2 + np.floor(seconds[rows] / DAY).astype(np.int64) % 7, rows] = 1
    return features.T


def _side_by_side(blocks: list[Any]) -> Floats:
    """Stack into a dense matrix, with no dense copy of the sparse blocks on the way."""
    ends = np.cumsum([block.shape[1] for block in blocks])
    result = np.zeros((blocks[0].shape[0], ends[-1]))
    for block, part in zip(blocks, np.split(result, ends[:-1], axis=1), strict=True):
        if sp.issparse(block):
            entries = block.tocoo()
            part[entries.row, entries.col] = entries.data
        else:
            part[:] = block
    return result


def _monomials(places: list[int], degree: int, n_rows: int) -> list[tuple[int, ...]]:
    count = math.comb(len(places) + degree, degree) - len(places) - 1
    if count > MOST_PRODUCTS or count * n_rows > _MOST_PRODUCT_CELLS or degree > 20:
        raise ValueError(
            f"Degree {degree} on {len(places):,} numbers makes {count:,} features; the limits are "
            f"degree 20, {MOST_PRODUCTS:,} features and {_MOST_PRODUCT_CELLS:,} cells. Lower the "
            "degree, or use the polynomial kernel (--kernel poly), which needs none."
        )
    sizes = range(2, degree + 1)
    return [factors for size in sizes for factors in combinations_with_replacement(places, size)]


@dataclass(frozen=True)
class Encoder:
    """With no scaling, the numbers pass as they are, and may have no gaps."""

    schema: Schema
    scaling: Scaling | None = None  # the mean also fills gaps
    flagged: list[int] = field(default_factory=list)  # the numbers that had gaps
    calendars: dict[int, bool] = field(default_factory=dict)  # whether each date has times
    products: list[tuple[int, ...]] = field(default_factory=list)  # of standardised numbers
    product_scaling: Scaling | None = None
    vocabularies: list[Levels | Words] = field(default_factory=list)
    is_sparse: bool = False
    non_negative: bool = False
    limits: Limits = field(default_factory=dict)  # of the numbers that had wild values

    @property
    def is_affine(self) -> bool:
        """Whether `scaling` is all that is done to the numbers."""
        return True

    @classmethod
    def learn(
        cls,
        inputs: Inputs,
        weights: Floats,
        degree: int = 1,
        non_negative: bool = False,
        limits: Limits | None = None,
    ) -> "Encoder":
        """Learn from the rows that have a weight.

        `non_negative`, for the histogram kernels, scales numbers to lie between 0 and 1.
        """
        schema, numbers = inputs.schema, inputs.numbers
        if schema.is_sparse:
            if degree > 1:
                raise ValueError("For products of sparse features, use --kernel poly.")
            # Centring would fill the matrix. Values within 1 are taken to be scaled already.
            if (sizes := abs(numbers[weights > 0])).data.max(initial=0) <= 1:
                return cls(schema, is_sparse=True)
            largest = to_dense(sizes.max(axis=0)).reshape(-1)
            deviation = np.where(largest > 0, largest, 1.0)
            return cls(schema, Scaling(np.zeros(schema.width), deviation), is_sparse=True)
        dates = [place for place, column in enumerate(schema.used) if column.kind == "date"]
        tame = tamed(numbers, limits or {})
        encoder = cls(
            schema,
            unit_range(tame[weights > 0]) if non_negative else standard_scaling(tame, weights),
            np.flatnonzero(np.isnan(numbers)[weights > 0].any(axis=0)).tolist(),
            {at: bool((numbers[weights > 0, at] % DAY > 0).any()) for at in dates},
            vocabularies=[
                *(Levels.learn(column, weights) for column in inputs.categories),
                *(Words.learn(column, weights) for column in inputs.texts),
            ],
            non_negative=non_negative,
            limits=limits or {},
        )
        if degree > 1:
            places = [place for place in range(numbers.shape[1]) if place not in dates]
            encoder = replace(encoder, products=_monomials(places, degree, inputs.n_rows))
        if encoder.products:
            products = encoder._products(encoder._standardised(numbers))
            encoder = replace(encoder, product_scaling=standard_scaling(products, weights))
        n_entries = encoder.n_features - sum(len(x.terms) for x in encoder.vocabularies)
        n_entries += len(inputs.categories) + sum(x.counts.nnz for x in inputs.texts) // len(
            weights
        )
        return replace(encoder, is_sparse=encoder.n_features > max(400, 8 * int(n_entries)))

    def _standardised(self, numbers: Floats) -> Floats:
        assert self.scaling is not None
        values = tamed(numbers, self.limits) - self.scaling.mean
        values /= self.scaling.deviation
        values[np.isnan(values)] = 0
        return values

    def _products(self, values: Floats) -> Floats:
        columns, made = values.T.copy(), dict[tuple[int, ...], Floats]()
        for factors in self.products:
            start = columns[factors[0]] if len(factors) == 2 else made[factors[:-1]]
            made[factors] = start * columns[factors[-1]]
        products = np.array(list(made.values())).T
        if scaling := self.product_scaling:
            products = (products - scaling.mean) / scaling.deviation
        return products

    def features(self, inputs: Inputs) -> Matrix:
        numbers = inputs.numbers
        if self.scaling is None:
            if not self.schema.is_sparse and np.isnan(numbers).any():
                name = self.schema.name_of(np.isnan(numbers).any(axis=0).argmax())
                raise ValueError(
                    f"{name!r} has missing values, which this model cannot fill in. "
                    "A model from `widemargin fit` or AutoClassifier can."
                )
            return numbers
        if self.schema.is_sparse:
            values = numbers.data / self.scaling.deviation[numbers.indices]
            return sp.csr_matrix((values, numbers.indices, numbers.indptr), numbers.shape)
        blocks: list[Any] = [self._standardised(numbers), np.isnan(numbers[:, self.flagged])]
        blocks += [_calendar(numbers[:, at], timed) for at, timed in self.calendars.items()]
        if self.products:
            blocks.append(self._products(blocks[0]))
        if self.non_negative:
            blocks = [np.maximum(block, 0) for block in blocks]
        columns: tuple[Any, ...] = (*inputs.categories, *inputs.texts)
        blocks += [x.features(column) for x, column in zip(self.vocabularies, columns, strict=True)]
        blocks = [block for block in blocks if block.shape[1]] or [np.zeros((inputs.n_rows, 1))]
        if self.is_sparse:
            return canonical(sp.hstack([sp.csr_matrix(x, dtype=float) for x in blocks], "csr"))
        return canonical(to_dense(blocks[0]) if len(blocks) == 1 else _side_by_side(blocks))

    def transform(self, X: Any) -> Matrix:
        """Return the features of a frame, an array or a sparse matrix."""
        return self.features(Inputs.like(self.schema, X))

    @property
    def n_numbers(self) -> int:
        return self.schema.width if self.scaling is None else len(self.scaling.mean)

    @cached_property
    def derived_terms(self) -> list[tuple[tuple[int, ...], str]]:
        """Give each feature after the numbers its columns, among the used, and what it says."""
        terms: list[tuple[tuple[int, ...], str]] = [((at,), "is missing") for at in self.flagged]
        for place, has_times in self.calendars.items():
            terms += [((place,), term) for term in _CALENDAR[: 11 if has_times else 9]]
        terms += [(factors, "") for factors in self.products]
        for place, vocabulary in enumerate(self.vocabularies, self.n_numbers):
            terms += [((place,), term) for term in vocabulary.terms]
        return terms

    @property
    def n_features(self) -> int:
        return max(1, self.n_numbers + len(self.derived_terms))

    def describe(self) -> list[tuple[str, str]]:
        """Say what is done to each column."""
        schema = self.schema
        if not schema.columns:
            done = "numbers, scaled" if self.scaling else "numbers"
            return [(f"all {schema.width:,}", done + ", kept sparse" * schema.is_sparse)]
        said = {x.name: f"the {x.kind}" for x in schema.columns}
        said |= {x.name: f"left out: {x.reason}" for x in schema.of_kind("unused")}
        flagged = set(self.flagged)
        for place, column in enumerate(schema.used):
            if column.kind == "date":
                order = f" ({column.notation})" if column.notation else ""
                text = f"date{order}: trend, season, weekday"
                text += ", time of day" * self.calendars[place]
            elif column.kind == "number":
                text = "number" + f" of {column.unit}" * bool(column.unit)
                text += " (decimal comma)" * (column.notation == ",")
                text += ", scaled" * (self.scaling is not None)
                text += ", with products" * bool(self.products)
            elif isinstance(vocabulary := self.vocabularies[place - self.n_numbers], Words):
                text = f"text: {counted(len(vocabulary.words), 'word')}"
            else:
                text = f"category: {counted(sum(map(bool, vocabulary.labels)), 'level')}"
                text += ", and one for missing" * ("" in vocabulary.labels)
                text += "; spellings merged" * vocabulary.has_merged
                text += "; rare ones pooled" * vocabulary.has_other
            said[column.name] = text + "; missing values filled and flagged" * (place in flagged)
        return list(said.items())
