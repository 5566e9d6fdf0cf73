"""Numbers the distinct substrings of one length, and counts them in each string."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.jit import compiled, inner
from widemargin.rows.matrix import Matrix

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


class Substrings(NamedTuple):
    """A hash table of substrings, which are numbered in the order that they were met."""

    k: int
    codes: Array  # of all the strings
    starts: Indices  # in `codes`, of each substring
    slots: Array  # each holds a substring's number, or -1

    def numbers_of(self, others: "Substrings") -> Array:
        """Return the number here of each of the others, or -1."""
        numbers = np.empty(len(others.starts), np.int32)
        _look_up(self, others, numbers)
        return numbers


@inner
def _slot_of(table: Substrings, codes: Array) -> int:
    """Return the slot that holds the substring with which `codes` begins, or else is to."""
    mixed = np.uint64(0)
    for i in range(table.k):
        mixed = (mixed ^ (mixed >> np.uint64(29)) ^ codes[i]) * _MULTIPLIER
    slot = np.int64(mixed >> np.uint64(32)) % len(table.slots)
    while table.slots[slot] >= 0:
        held, i = table.codes[table.starts[table.slots[slot]] :], 0
        while i < table.k and held[i] == codes[i]:
            i += 1
        if i == table.k:
            break
        slot = (slot + 1) % len(table.slots)
    return int(slot)


@compiled
def _look_up(table: Substrings, others: Substrings, numbers: Array) -> None:
    for j in range(len(numbers)):
        numbers[j] = table.slots[_slot_of(table, others.codes[others.starts[j] :])]


@compiled
def _count(
    table: Substrings, bounds: Indices, counts: Floats, columns: Array, indptr: Array
) -> int:
    """Fill the table and a sparse matrix of counts; return the number of distinct substrings."""
    last_entry, n_distinct, n_entries = np.empty(len(table.starts), np.int64), 0, 0
    for row in range(len(bounds) - 1):
        for start in range(bounds[row], bounds[row + 1] - table.k + 1):
            slot = _slot_of(table, table.codes[start:])
            if table.slots[slot] < 0:
                table.slots[slot], table.starts[n_distinct] = n_distinct, start
                last_entry[n_distinct] = -1
                n_distinct += 1
            number = table.slots[slot]
            if last_entry[number] < indptr[row]:
                last_entry[number], columns[n_entries], counts[n_entries] = n_entries, number, 0
                n_entries += 1
            counts[last_entry[number]] += 1
        indptr[row + 1] = n_entries
    return n_distinct


def count_substrings(codes: Array, bounds: Indices, k: int) -> tuple[Substrings, Matrix]:
    """Return the substrings of `codes[bounds[i]:bounds[i + 1]]`, and their counts, unsorted."""
    room = len(codes)
    slots = np.full(2 * room + 1, -1, np.int32)
    table = Substrings(k, codes, np.empty(room, np.int64), slots)
    counts, columns, indptr = np.empty(room), np.empty(room, np.int32), np.zeros_like(bounds)
    n_distinct = _count(table, bounds, counts, columns, indptr)
    parts = counts[: indptr[-1]], columns[: indptr[-1]], indptr
    matrix = sp.csr_array(parts, shape=(len(bounds) - 1, max(1, n_distinct)))
    return table._replace(starts=table.starts[:n_distinct]), matrix
