"""Seeded splits that keep the classes in proportion, and each group's rows together."""

import numpy as np

from widemargin.native.arrays import Indices
from widemargin.tuning.folds import Target


def _strata(target: Target) -> Indices:
    return np.zeros(len(target.values), np.int64) if target.classes is None else target.values


def _units(target: Target) -> Indices:
    """Number the sets of rows that must stay together, in the order of their first rows."""
    if target.groups is None:
        return np.arange(len(target.values))
    _, first_rows, units = np.unique(target.groups, return_index=True, return_inverse=True)
    return first_rows.argsort().argsort()[units]


def count_units(target: Target) -> int:
    return int(_units(target).max()) + 1


def stratified_order(strata: Indices, rng: np.random.Generator) -> Indices:
    """Shuffle so that every prefix has the strata in proportion, after one item of each."""
    order = rng.permutation(len(strata))
    order = order[strata[order].argsort(kind="stable")]
    sizes = np.bincount(strata)
    ranks = np.arange(len(order)) - (sizes.cumsum() - sizes)[strata[order]]
    return order[(ranks / sizes[strata[order]]).argsort(kind="stable")]


def _strata_of_units(target: Target, units: Indices) -> Indices:
    """Put each unit in the stratum of its rarest class, which is the one to spread evenly."""
    strata = _strata(target)
    rarest_first = np.bincount(strata).argsort(kind="stable").argsort()
    of_units = np.full(units.max() + 1, len(rarest_first))
    np.minimum.at(of_units, units, rarest_first[strata])
    return of_units


def sample(target: Target, size: int, rng: np.random.Generator) -> Indices:
    """Return up to `size` rows, whatever their groups."""
    return np.sort(stratified_order(_strata(target), rng)[:size])


def hold_out(target: Target, size: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Return the other rows, of at least two groups, and whole groups of about `size` rows."""
    units = _units(target)
    order = stratified_order(_strata_of_units(target, units), rng)[:1:-1]
    count = np.bincount(units)[order].cumsum().searchsorted(size) + 1
    is_held_out = np.isin(units, order[:count])
    return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)


def deal(target: Target, n_parts: int, rng: np.random.Generator) -> list[Indices]:
    """Return the rows of each of `n_parts` parts, or of fewer if there are fewer groups."""
    units = _units(target)
    sizes = np.bincount(units)
    order = np.lexsort([rng.permutation(len(sizes)), -sizes, _strata_of_units(target, units)])
    n_parts = min(n_parts, len(sizes))
    part_of = np.empty(len(sizes), np.int64)
    part_of[order] = np.arange(len(sizes)) % n_parts
    return [np.flatnonzero(part_of[units] == part) for part in range(n_parts)]
