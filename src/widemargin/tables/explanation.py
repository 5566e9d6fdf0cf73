"""What a model makes of each of the user's own columns."""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import chain, combinations, product
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.kernels import Kernel, Linear
from widemargin.models.kernel_model import KernelModel
from widemargin.models.linear_model import LinearModel
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.rows.matrix import Matrix, canonical, to_dense
from widemargin.tables.encoder import DAY, Encoder
from widemargin.tables.inputs import Inputs
from widemargin.tables.model import Profile, TableModel

_MOST_ROWS = 1000
_MOST_SHUFFLED_COLUMNS = 1000
# Multiplications for shuffling all the columns: some tenths of a second.
_WORK = 4 * 10**9


def hyperplanes(model: TableModel) -> tuple[Floats, Floats] | None:
    """Return a linear model's weights, by score and feature, and its intercepts."""
    machine = model.machine
    if isinstance(machine, KernelModel):
        is_linear = isinstance(machine.expansion.kernel, Linear)
        return machine.expansion.hyperplanes if is_linear else None
    return (machine.coef, machine.intercept) if isinstance(machine, LinearModel) else None


def _membership(encoder: Encoder) -> Matrix:
    """Return each feature's share in each column; a product is split among its factors."""
    n_numbers, owners = encoder.n_numbers, [places for places, _ in encoder.derived_terms]
    sizes = np.append(np.ones(n_numbers, int), np.fromiter(map(len, owners), int))
    columns = np.append(np.arange(n_numbers), np.fromiter(chain.from_iterable(owners), int))
    entries = np.repeat(np.arange(len(sizes)), sizes), columns
    shape = encoder.n_features, n_numbers + len(encoder.vocabularies)
    return sp.csr_matrix((np.repeat(1 / sizes, sizes), entries), shape)


def _outputs(model: TableModel, X: Matrix) -> Floats:
    """Return what is explained: the probabilities if there are any, and otherwise the scores."""
    machine = model.fit.model
    return machine.probabilities(X) if model.has_probabilities else machine.scores(X)


def _with_column(rows: Inputs, place: int, donors: Inputs) -> Inputs:
    """Return `rows` with one column taken from as many other rows."""
    n_numbers, n_categories = rows.numbers.shape[1], len(rows.categories)
    if place >= n_numbers:
        parts: list[Any] = [*rows.categories, *rows.texts]
        parts[place - n_numbers] = [*donors.categories, *donors.texts][place - n_numbers]
        return replace(rows, categories=(*parts[:n_categories],), texts=(*parts[n_categories:],))
    if sp.issparse(rows.numbers):
        only = sp.diags((np.arange(n_numbers) == place).astype(float))
        return replace(
            rows, numbers=canonical(rows.numbers + (donors.numbers - rows.numbers) @ only)
        )
    numbers = rows.numbers.copy()
    numbers[:, place] = donors.numbers[:, place]
    return replace(rows, numbers=numbers)


def _by_shuffling(model: TableModel, rows: Inputs, n_columns: int) -> Floats:
    """Measure how far the output moves when a column is swapped for that of the next row."""
    donors = rows.take(np.roll(np.arange(rows.n_rows), 1))
    before, moves = _outputs(model, model.encoder.features(rows)), np.empty(n_columns)
    for place in range(n_columns):
        X = model.encoder.features(_with_column(rows, place, donors))
        moves[place] = math.sqrt(np.square(_outputs(model, X) - before).mean())
    return moves


def _spreads(X: Matrix, coef: Floats, membership: Matrix) -> Floats:
    """Return the deviation, over the rows and scores, of each column's part in a linear model."""
    variances = np.zeros(membership.shape[1])
    for weights in coef:
        parts = sp.csr_matrix(X) @ sp.diags(weights) @ membership
        mean, square = (np.asarray(x.mean(axis=0))[0] for x in (parts, parts.multiply(parts)))
        variances += np.maximum(square - mean**2, 0)
    return np.sqrt(variances)


def _importance(model: TableModel, inputs: Inputs, X: Matrix) -> Floats:
    """Return each used column's share in how much the output varies over some shuffled rows."""
    encoder, planes = model.encoder, hyperplanes(model)
    membership = _membership(encoder)
    n_columns = membership.shape[1]
    if planes is None and n_columns <= _MOST_SHUFFLED_COLUMNS:
        n_vectors = len(model.machine.expansion.support)
        row_work = n_columns * max(1, n_vectors) * (min(encoder.n_features, 1000) + 20)
        rows = inputs.take(np.arange(min(inputs.n_rows, max(40, _WORK // row_work))))
        sizes = _by_shuffling(model, rows, n_columns)
    else:
        X = X[: max(200, 2**20 // encoder.n_features)]
        if planes is None:  # with so many columns, a linear stand-in has to do
            outputs = _outputs(model, X)
            planes = np.asarray(X.T @ (outputs - outputs.mean(axis=0))).T, np.empty(0)
        sizes = _spreads(X, planes[0], membership)
    return sizes / (sizes.sum() or 1)


def with_profile(model: TableModel, inputs: Inputs) -> TableModel:
    """Return the model with the importances and averages that some rows give."""
    if model.is_imported:
        raise ValueError("Only a model that widemargin fitted can be explained.")
    encoder, order = model.encoder, np.random.default_rng(0).permutation(inputs.n_rows)
    X = encoder.features(inputs.take(order[: max(10_000, 2**22 // encoder.n_features)]))
    average = np.asarray(X.mean(axis=0)).reshape(-1)
    return replace(
        model, profile=Profile(_importance(model, inputs.take(order[:_MOST_ROWS]), X), average)
    )


def worth_listing(model: TableModel, sizes: Array) -> Indices:
    """Return the places of all the columns or, of sparse data's many, those that have a size."""
    return np.flatnonzero(sizes) if model.encoder.schema.is_sparse else np.arange(len(sizes))


def score_names(model: TableModel, n_scores: int) -> list[str]:
    """Say what a high value of each of a model's scores stands for."""
    if model.classes is None:
        return ["prediction"] if n_scores == 1 else [f"prediction {x + 1}" for x in range(n_scores)]
    labels = [str(label) for label in model.classes.tolist()]
    if n_scores == 1:
        return labels[-1:]
    if model.machine.task == "one-vs-one":
        return [f"{first} against {second}" for first, second in combinations(labels, 2)]
    return labels


def coefficients(model: TableModel) -> dict[str, Floats] | None:
    """Return a linear model's terms in the columns' units, with a weight for each score.

    After the intercept, those with the greatest weight on the scaled features come first.
    """
    planes, encoder = hyperplanes(model), model.encoder
    if planes is None or not encoder.is_affine:
        return None
    schema, n_numbers, (coef, intercept) = encoder.schema, encoder.n_numbers, planes
    mean, deviation = np.zeros(n_numbers), np.ones(n_numbers)
    if encoder.scaling is not None:
        mean, deviation = encoder.scaling.mean, encoder.scaling.deviation
    slopes = coef[:, :n_numbers] / deviation
    # By the columns that are multiplied; the empty product is the intercept.
    monomials: dict[tuple[int, ...], Floats] = defaultdict(lambda: np.zeros(len(coef)))
    monomials[()] = intercept - slopes @ mean
    places = worth_listing(model, abs(coef[:, :n_numbers]).max(axis=0)).tolist()
    for place in places:
        monomials[place,] = slopes[:, place] * (DAY if place in encoder.calendars else 1)
    others, n_products = {}, 0
    for weights, (factors, term) in zip(coef.T[n_numbers:], encoder.derived_terms, strict=False):
        if term:
            others[f"{schema.name_of(factors[0])} {term}"] = weights
            continue
        assert encoder.product_scaling is not None
        weights = weights / encoder.product_scaling.deviation[n_products]
        monomials[()] = monomials[()] - weights * encoder.product_scaling.mean[n_products]
        for kept, size in _multiplied_out(factors, mean, deviation):
            monomials[kept] = monomials[kept] + size * weights
        n_products += 1

    def name(factors: tuple[int, ...]) -> str:
        powers = {schema.name_of(place): factors.count(place) for place in factors}
        text = " * ".join(x + f"^{power}" * (power > 1) for x, power in powers.items())
        is_date = len(factors) == 1 and factors[0] in encoder.calendars
        return text + " (days since 1970)" * is_date or "(intercept)"

    terms = {name(factors): weights for factors, weights in monomials.items()} | others
    names = [name((at,)) for at in places]
    names += [f"{schema.name_of(x[0])} {y}" if y else name(x) for x, y in encoder.derived_terms]
    listed = np.hstack([coef[:, places], coef[:, n_numbers:]])
    sizes = dict(zip(names, abs(listed).max(axis=0), strict=False))
    return dict(sorted(terms.items(), key=lambda term: -sizes.get(term[0], np.inf)))


def _multiplied_out(factors: tuple[int, ...], mean: Floats, deviation: Floats) -> Any:
    """Yield the terms of the product of (x - mean) / deviation over some columns."""
    powers = {place: factors.count(place) for place in factors}
    for chosen in product(*(range(power + 1) for power in powers.values())):
        kept, size = list[int](), 1.0
        for (place, power), count in zip(powers.items(), chosen, strict=True):
            kept += [place] * count
            size *= math.comb(power, count) * (-mean[place]) ** (power - count)
            size /= deviation[place] ** power
        yield tuple(kept), size


def pushes(model: TableModel, row: Inputs) -> Floats:
    """Return how far each column moves one row's score from what an average value would give.

    The score is a regression's prediction, or the lead of the class that is predicted.
    """
    assert model.profile is not None
    machine, encoder, average = model.machine, model.encoder, model.profile.average
    features = encoder.features(row)
    x, membership = to_dense(features)[0], _membership(encoder).tocsc()
    if (result := machine.predict(features)).ndim == 2:
        raise ValueError("This model predicts several targets, and --row can explain only one.")
    winner = None if model.classes is None else int(result[0])
    if (planes := hyperplanes(model)) is not None:
        weights = _favour(model, len(planes[0]), winner) @ planes[0]
        by_column = membership.T @ (weights * (x - average))
    else:
        # With very many sparse features, only those that the row has are tried.
        is_tried = (x != 0) if encoder.schema.is_sparse and len(x) > 1000 else x != average
        places, by_column = np.flatnonzero(membership.T @ is_tried), np.zeros(membership.shape[1])
        before = machine.scores(features)
        favour = _favour(model, before.shape[1], winner)
        step = 2**22 // max(1, features.size) + 1
        for part in (places[first : first + step] for first in range(0, len(places), step)):
            changes = (membership[:, part].T > 0).multiply(average - x)
            X = sp.csr_matrix(features)[np.zeros(len(part), int)] + changes
            after = machine.scores(canonical(X if sp.issparse(features) else to_dense(X)))
            by_column[part] = (before - after) @ favour
    return by_column


def _favour(model: TableModel, n_scores: int, winner: int | None) -> Floats:
    """Weigh the scores so that their sum is the winner's mean lead over the other classes."""
    if winner is None or n_scores == 1:
        return np.eye(1, n_scores)[0] * (-1 if winner == 0 else 1)
    assert model.classes is not None
    n_classes = len(model.classes)
    if model.machine.task == "one-vs-one":
        first, second = np.triu_indices(n_classes, 1)
        return ((first == winner).astype(float) - (second == winner)) / (n_classes - 1)
    return np.where(np.arange(n_scores) == winner, 1, -1 / (n_classes - 1))


class Neighbours(NamedTuple):
    """The training rows in a kernel model, with each one's part in one row's score."""

    places: Indices  # among the training rows
    similarity: Floats
    push: Floats


def neighbours(model: TableModel, row: Inputs) -> Neighbours | None:
    machine = model.machine
    if not (isinstance(machine, KernelModel) and isinstance(machine.expansion.kernel, Kernel)):
        return None
    expansion, features = machine.expansion, model.encoder.features(row)
    if len(expansion.support) == 0:
        return None
    winner = None if model.classes is None else int(machine.predict(features)[0])
    favour = _favour(model, len(expansion.intercept), winner)
    if expansion.class_sizes is None:
        coef = favour @ expansion.dual_coef
    else:
        assert winner is not None
        own = np.repeat(np.arange(len(expansion.class_sizes)), expansion.class_sizes)
        sizes = abs(expansion.dual_coef)
        against = sizes[np.minimum(winner - (winner > own), len(sizes) - 1), np.arange(len(own))]
        coef = np.where(own == winner, sizes.sum(axis=0), -against) / len(sizes)
    # The kernel is symmetric, so the row can be the one vector, and the vectors be scored.
    features = sp.csr_matrix(features) if sp.issparse(expansion.vectors) else to_dense(features)
    lone = np.zeros(1, np.int64), features, np.ones((1, 1)), np.zeros(1), None
    swapped = type(expansion)(expansion.kernel, expansion.scaling, expansion.n_features, *lone)
    similarity = swapped.exact_scores(expansion.vectors, len(expansion.support), None)[:, 0]
    return Neighbours(expansion.support, similarity, coef * similarity)
