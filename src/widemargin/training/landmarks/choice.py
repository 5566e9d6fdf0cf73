"""Chooses the landmarks, and makes a basis of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.kernels.base import Kernel
from widemargin.kernels.checks import flaw_of
from widemargin.kernels.given import Precomputed, UserFunction, check_square, count_rows, take_rows
from widemargin.models.expansion import Expansion
from widemargin.models.landmark_basis import Basis
from widemargin.native.arrays import Floats, Indices
from widemargin.native.blas import single_threaded_blas
from widemargin.native.parameters import seed_of
from widemargin.rows.matrix import canonical
from widemargin.rows.moments import Moments, Scaling
from widemargin.rows.twins import first_twins
from widemargin.solvers.whitening import whitener_of
from widemargin.training.cautions import SCALING_ADVICE, Caution
from widemargin.training.landmarks.settings import LandmarkSettings
from widemargin.training.training_kernel import learnt_kernel

# Several square matrices of this size are held at once.
MOST_LANDMARKS = 20_000
# Shares of a landmark's similarity to itself that rounding leaves in doubt.
_LEAST_PIVOT, _LEAST_ROUGH_PIVOT = 1e-12, 1e-5
_TESTED_LANDMARKS = 1000


@dataclass(frozen=True)
class Landmarks:
    """The landmarks. The basis has those that are `kept`, in that order; the rest add nothing."""

    rows: Any
    numbers: Indices | None  # among the training rows, unless they are the user's own
    kept: Indices

    def spread(self, columns: Floats) -> Floats:
        """Turn a column for each kept landmark into one for each landmark."""
        result = np.zeros((len(columns), count_rows(self.rows)))
        result[:, self.kept] = columns
        return result


@dataclass(frozen=True)
class FeatureFit:
    landmarks: Landmarks
    basis: Basis
    cautions: list[Caution]


def _check_count(count: int) -> None:
    if count > MOST_LANDMARKS:
        raise ValueError(
            f"That would be {count:,} landmarks, and the limit is {MOST_LANDMARKS:,}, as memory "
            "grows with their square. Set n_landmarks to a few thousand, or use SVC or SVR."
        )


def _distinct(rows: Any, is_numeric: bool) -> Indices:
    """Return the first of each set of equal rows."""
    if is_numeric:
        return np.flatnonzero(first_twins(rows) == np.arange(rows.shape[0]))
    if not (isinstance(rows, np.ndarray | list | tuple) and count_rows(rows)):
        return np.arange(count_rows(rows))
    firsts: dict[Any, int] = {}
    for number, row in enumerate(rows):
        key = tuple(map(repr, row.flat)) if isinstance(row, np.ndarray) else repr(row)
        firsts.setdefault(key if isinstance(row, np.ndarray | str) else number, number)
    return np.array(list(firsts.values()))


def drawn_landmarks(
    take: Callable[[Indices], tuple[Any, Indices]], n_used: int, settings: LandmarkSettings
) -> tuple[Any, Indices]:
    """Return distinct rows at random, with their numbers.

    `take` fetches those that have the given sorted places among the rows with any weight.
    """
    wanted = settings.n_landmarks
    count = n_used if wanted is None or isinstance(wanted, str) else min(wanted, n_used)
    _check_count(count)
    generator = np.random.default_rng(seed_of(settings.random_state))
    # The spare ones make up for copies.
    places = generator.choice(n_used, min(n_used, 2 * count), replace=False)
    rows, numbers = take(np.sort(places))
    is_numeric = not callable(settings.kernel) or isinstance(settings.kernel, Kernel)
    distinct = _distinct(rows, is_numeric and rows.dtype != object)
    chosen = np.sort(distinct[np.argsort(np.argsort(places)[distinct])[:count]])
    return take_rows(rows, chosen), numbers[chosen]


def _expansion(kernel: Any, scaling: Scaling | None, landmarks: Landmarks) -> Expansion:
    size, rows = len(landmarks.kept), take_rows(landmarks.rows, landmarks.kept)
    support = landmarks.kept if landmarks.numbers is None else landmarks.numbers[landmarks.kept]
    no_scores = np.empty((0, size)), np.empty(0), None
    if isinstance(kernel, Kernel):
        return Expansion(kernel, scaling, rows.shape[1], support, rows, *no_scores)
    if callable(kernel):
        function = UserFunction(kernel, rows)
        return Expansion(function, None, size, np.arange(size), np.empty((0, 0)), *no_scores)
    return Expansion(Precomputed(), None, rows.shape[1], support, np.empty((0, 0)), *no_scores)


def _indefiniteness(matrix: Floats) -> list[Caution]:
    step = -(-len(matrix) // _TESTED_LANDMARKS)
    if not (flaw := flaw_of(matrix[::step, ::step])):
        return []
    advice = "It has no norm of its own, so the plain similarities were used."
    return [Caution("data", f"{flaw} {advice} Ask for that with penalty='plain' or whiten=False.")]


def basis_of(
    rows: Any,
    numbers: Indices | None,
    moments: Moments | None,
    settings: LandmarkSettings,
    n_jobs: int | None,
) -> FeatureFit:
    """Make a basis of these landmarks. `moments` are the training rows', for a built-in kernel."""
    _check_count(count_rows(rows))
    kernel, scaling, cautions = settings.kernel, None, list[Caution]()
    if moments is not None:
        kernel, scaling, cautions = learnt_kernel(settings.of_kernel, moments)
        if rows.shape[1] != moments.n_columns:
            raise ValueError(
                f"The landmarks have {rows.shape[1]} columns, but X has {moments.n_columns}."
            )
        rows = (
            rows if kernel.reads_text else canonical(rows.astype(np.float64, copy=numbers is None))
        )
    landmarks = Landmarks(rows, numbers, np.arange(count_rows(rows)))
    basis = Basis(_expansion(kernel, scaling, landmarks))
    if settings.penalty == "kernel":
        matrix = np.ascontiguousarray(basis.similarities(rows, np.float64, n_jobs))
        if not np.isfinite(matrix.sum()):
            raise ValueError(f"The kernel overflows on X. {SCALING_ADVICE}, or lower gamma.")
        with single_threaded_blas():
            is_definite = isinstance(kernel, Kernel) and kernel.is_definite
            doubts = [] if is_definite else _indefiniteness(matrix)
            if not doubts:
                is_rough = basis.is_given and (matrix == matrix.astype(np.float32)).all()
                kept, whitener = whitener_of(
                    matrix, _LEAST_ROUGH_PIVOT if is_rough else _LEAST_PIVOT, n_jobs
                )
                landmarks = replace(landmarks, kept=kept)
                basis = Basis(_expansion(kernel, scaling, landmarks), whitener)
        cautions += doubts
    if isinstance(basis.expansion.kernel, Precomputed):  # their rows are long, and of no more use
        landmarks = replace(landmarks, rows=np.empty((count_rows(rows), 0)))
    return FeatureFit(landmarks, basis, cautions)


@np.errstate(all="ignore")
def fit_features(
    X: Any, weights: Floats, settings: LandmarkSettings, n_jobs: int | None
) -> FeatureFit:
    """Choose landmarks for rows that are at hand."""
    if settings.kernel == "precomputed":
        check_square(X)
    used, of_kernel = np.flatnonzero(weights), settings.of_kernel
    moments = None if of_kernel.has_given_kernel else of_kernel.kernel_object.moments(X, weights)
    if settings.landmarks is not None:
        return basis_of(settings.landmarks, None, moments, settings, n_jobs)
    drawn = drawn_landmarks(lambda at: (take_rows(X, used[at]), used[at]), len(used), settings)
    return basis_of(*drawn, moments, settings, n_jobs)
