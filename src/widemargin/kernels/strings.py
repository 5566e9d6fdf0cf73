"""The kernels of strings. A character is a Unicode code point, and nothing is folded."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.kernels.base import Kernel, Sources
from widemargin.kernels.columns import as_strings
from widemargin.kernels.computed import ComputedGram, Method, largest_safe
from widemargin.kernels.formulas import Formula
from widemargin.kernels.jobs import Gram, Jobs
from widemargin.kernels.numeric import Linear
from widemargin.kernels.string_tiles import RunTiles, SubsequenceTiles
from widemargin.kernels.substrings import Substrings, count_substrings
from widemargin.kernels.tiles import Tiles
from widemargin.native.arrays import Array, Floats, Indices
from widemargin.native.parameters import COUNT, FLAG, Rule, number
from widemargin.rows.matrix import Matrix
from widemargin.rows.moments import Scaling
from widemargin.rows.operand import Operand, Side

__all__ = ["Spectrum", "Subsequence", "WeightedDegree"]

_LENGTH = Rule(
    lambda value: COUNT.accepts(value) and 0 < value < 2**31, "an integer from 1 up to 2**31 - 1"
)
# The time for a pair of strings grows with the product of their lengths, and nothing stops it.
_MOST_TABLE_CELLS = 10**9


def _code_points(strings: list[str]) -> tuple[Array, Indices]:
    """Return all the characters, and where each string starts."""
    encoded = "".join(strings).encode("utf-32-le", "surrogatepass")
    return np.frombuffer(encoded, "<u4"), np.cumsum([0, *map(len, strings)])


def _inverse_roots(squares: Array) -> Floats:
    """Return the factors that normalise a kernel; 0 for a string that has no feature at all."""
    return np.divide(1, np.sqrt(squares), out=np.zeros(len(squares)), where=squares > 0)


@dataclass(frozen=True, repr=False)
class StringKernel(Kernel):
    """With `normalize`, K(s, t) is divided by sqrt(K(s, s) * K(t, t))."""

    normalize: bool = field(default=True, kw_only=True)

    _rules = {  # noqa: RUF012
        "k": _LENGTH,
        "degree": _LENGTH,
        "decay": number("a number above 0 and at most 1", lambda value: 0 < value <= 1),
        "normalize": FLAG,
    }

    @property
    def reads_text(self) -> bool:
        return True


@dataclass(frozen=True)
class _Spectra:
    substrings: Substrings
    counts: Sources

    @property
    def entry_nanoseconds(self) -> float:
        return self.counts.entry_nanoseconds

    @property
    def row_size(self) -> int:
        return self.counts.row_size + int(500 * self.entry_nanoseconds)


@dataclass(frozen=True, repr=False)
class Spectrum(StringKernel):
    """The inner product of two strings' counts of each substring of length `k`.

    Leslie, Eskin and Noble (2002), "The Spectrum Kernel".
    """

    k: int = 3

    def _counts(self, table: Array) -> tuple[Substrings, Matrix]:
        substrings, counts = count_substrings(*_code_points(as_strings(table)), int(self.k))
        if self.normalize:
            rows = np.arange(len(table)).repeat(np.diff(counts.indptr))
            squares = np.bincount(rows, np.square(counts.data), len(table))
            counts.data *= _inverse_roots(squares)[rows]
        return substrings, counts

    def _prepare(self, Y: Matrix, scaling: Scaling | None) -> Sources:
        substrings, counts = self._counts(Y)
        return _Spectra(substrings, Linear().prepare(counts))

    def _gram(self, sources: Any, X: Matrix | None, dtype: type, n_jobs: int | None) -> Gram:
        if X is not None:
            substrings, X = self._counts(X)
            # A substring that no source has counts in its string's norm, and nowhere else.
            columns = sources.substrings.numbers_of(substrings)[X.indices]
            is_known = columns >= 0
            indptr = np.concatenate([[0], is_known.cumsum()])[X.indptr]
            shape = X.shape[0], sources.counts.rows.shape[1]
            X = sp.csr_array((X.data[is_known], columns[is_known], indptr), shape=shape)
        return Linear().gram(sources.counts, X, dtype, n_jobs)


@dataclass(frozen=True)
class _Coded:
    """Strings as rows of code points, with their factors; its `sizes` are each K(s, s)."""

    side: Side
    entry_nanoseconds: float

    @property
    def row_size(self) -> int:
        return 2 * self.side.typical

    def side_in(self, dtype: type) -> Side:
        operand = self.side.operand
        return replace(self.side, operand=operand._replace(values=operand.values.astype(dtype)))


@dataclass(frozen=True, repr=False)
class _MatchKernel(StringKernel):
    """A kernel whose tiles count weighted matches between the characters of two strings."""

    def _make_tiles(self, targets: Side, sources: Side) -> Tiles:
        raise NotImplementedError

    def _match_weight(self) -> float:
        """Return what turns the tiles' count into the kernel, before it is normalised."""
        raise NotImplementedError

    def _nanoseconds(self, length: float) -> float:
        raise NotImplementedError

    def _largest_count(self, length: int) -> float:
        """Bound the numbers that the tiles hold for strings of up to this length."""
        raise NotImplementedError

    def _coded(self, table: Array, n_jobs: int | None) -> _Coded:
        strings = as_strings(table)
        points, indptr = _code_points(strings)
        # Every code point is exact in float32.
        codes, factors, lengths = points.astype(np.float64), np.ones(len(strings)), np.diff(indptr)
        operand = Operand(codes, indptr, np.empty(0, np.uint32), factors, 0)
        typical, sizes = len(codes) // max(1, len(strings)), np.zeros(len(strings))
        side = Side(operand, sizes, int(lengths.max(initial=0)), typical)
        coded = _Coded(side, self._nanoseconds(typical))

        rows, ones = np.arange(len(strings)), np.ones(len(strings), np.int64)
        diagonal = Jobs(np.column_stack([rows, ones, rows, ones, rows]), rows, rows)
        # Each of these takes as long as a whole register of entries.
        gram = self._computed(side, side, 16 * coded.entry_nanoseconds, n_jobs)
        gram.accumulate(diagonal, np.ones((1, len(strings))), sizes)
        if not np.isfinite(sizes).all():
            raise ValueError(f"{self!r} overflows on strings this long. Lower k, or the decay.")
        factors[:] = _inverse_roots(sizes) if self.normalize else math.sqrt(self._match_weight())
        sizes *= np.square(factors)
        return coded

    def _computed(self, targets: Side, sources: Side, nanoseconds: float, n_jobs: Any) -> Gram:
        method = Method(self._make_tiles, Formula(), self._noise, nanoseconds)
        return ComputedGram(method, targets, sources, n_jobs)

    def _noise(self, targets: Side, sources: Side) -> Floats:
        longest, safe = max(targets.longest, sources.longest), largest_safe(sources.dtype)
        is_in_range = self._largest_count(longest) < safe and self._match_weight() > 1 / safe
        if sources.dtype is np.float32 and not is_in_range:
            return np.full(len(sources.sizes), np.inf)
        unit = float(np.finfo(sources.dtype).eps) * (2 + math.sqrt(longest) / 4)
        return np.sqrt(sources.sizes * targets.sizes.max()) * unit + 1 / safe

    def _prepare(self, Y: Matrix, scaling: Scaling | None) -> Sources:
        return self._coded(Y, n_jobs=1)

    def _gram(self, sources: Any, X: Matrix | None, dtype: type, n_jobs: int | None) -> Gram:
        side = sources.side_in(dtype)
        targets = side if X is None else self._coded(X, n_jobs).side_in(dtype)
        return self._computed(targets, side, sources.entry_nanoseconds, n_jobs)


@dataclass(frozen=True, repr=False)
class Subsequence(_MatchKernel):
    """Counts the subsequences of length `k` that two strings share, gaps allowed.

    Each pair of occurrences weighs decay ** (its span in one string + its span in the other).
    Lodhi et al. (2002), "Text Classification using String Kernels".
    """

    k: int = 3
    decay: float = 0.5

    def _make_tiles(self, targets: Side, sources: Side) -> Tiles:
        # No string has a subsequence that is longer than itself.
        k = min(int(self.k), sources.longest + 1)
        if k * targets.longest * sources.longest > _MOST_TABLE_CELLS:
            raise ValueError(
                f"Subsequence takes strings of up to {math.isqrt(_MOST_TABLE_CELLS // k):,} "
                f"characters at k={self.k}, but one has {max(targets.longest, sources.longest):,}. "
                "Shorten it, or use Spectrum."
            )
        return SubsequenceTiles.make(k, float(self.decay), sources)

    def _match_weight(self) -> float:
        return self.decay ** (2 * self.k)

    def _nanoseconds(self, length: float) -> float:
        return 2 + 0.03 * min(self.k, length) * length**2

    def _largest_count(self, length: int) -> float:
        # In each string, the first character may be anywhere, and every later gap has this weight.
        gap = min(length, 1 / (1 - self.decay)) if self.decay < 1 else length
        return float(np.square(length * np.float64(gap) ** self.k))


@dataclass(frozen=True, repr=False)
class WeightedDegree(_MatchKernel):
    """Counts the substrings of up to `degree` characters that two strings have at the same place.

    One of length d weighs 2 (degree - d + 1) / (degree (degree + 1)). Strings are aligned at their
    starts. Rätsch and Sonnenburg (2004), "Accurate Splice Site Detection for Caenorhabditis
    elegans".
    """

    degree: int = 3

    def _make_tiles(self, targets: Side, sources: Side) -> Tiles:
        return RunTiles.make(int(self.degree), sources)

    def _match_weight(self) -> float:
        return 1 / (self.degree * (self.degree + 1.0))

    def _nanoseconds(self, length: float) -> float:
        return 0.1 + 0.025 * length

    def _largest_count(self, length: int) -> float:
        return length / self._match_weight()
