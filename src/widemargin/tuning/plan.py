"""Which models to try, and on which rows: from the size of the data and the time allowed.

Nothing here reads a clock or counts cores, so that a seed gives one model everywhere.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from widemargin.native.arrays import Indices
from widemargin.rows.matrix import Matrix
from widemargin.rows.twins import first_twins
from widemargin.tuning import splitting
from widemargin.tuning.candidates import Candidate
from widemargin.tuning.folds import Target
from widemargin.tuning.kernel_candidates import MOST_PAIRED_CLASSES, Landmarks, Svm
from widemargin.tuning.linear_candidates import Linear
from widemargin.tuning.wishes import Wishes

# The shares of the time that each may be expected to take. The estimates are rough, and machines
# differ, so they add up to well under 1.
_SEARCH_SHARE, _LAST_FIT_SHARE = 0.25, 0.15
_N_PARTS, _SAMPLE_PARTS = 5, 3
_FEWEST_SEARCH_ROWS, _MOST_HELD_OUT_ROWS = 300, 20_000
# Every fold has features of its own, and the search holds them all.
_MOST_HELD_NUMBERS = 80_000_000
# A few held-out rows would give a poor score, so a table of few rows may have this many numbers.
_MOST_NUMBERS_IN_FEW_ROWS = 8_000_000
_MOST_SCORES = 20_000_000
_ENCODING_SECONDS = 2e-8  # a number


@dataclass(frozen=True)
class Split:
    """Rows to train on, and parts to test on, each of which gets a score of its own."""

    train: Indices
    tests: tuple[Indices, ...]

    @property
    def test(self) -> Indices:
        return np.concatenate(self.tests)


@dataclass(frozen=True)
class Plan:
    """The search runs on `rows`, and its splits count within those; `checks` count in all rows.

    The search's merits are numbered by its splits' tests, in order. `choosing` lists those that
    choose the model. `choosing_for[k]` lists those, blind to its rows, that choose for `checks[k]`.
    """

    rows: Indices
    splits: list[Split]
    choosing: list[int]
    checks: list[Split]
    choosing_for: list[list[int]]
    method: str


def _candidate(
    X: Matrix, target: Target, wishes: Wishes, seconds: float, is_sample: bool, name: str
) -> Candidate:
    if name not in ("svm", "landmarks"):
        return Linear.of(name, X, target, wishes)
    exact = Svm.of(X, target, wishes)
    if name == "svm":
        return exact
    landmarks = Landmarks.instead_of(exact, target, seconds)
    return landmarks.smaller if is_sample else landmarks


def shortlist(
    X: Matrix, target: Target, wishes: Wishes, seconds: float, is_sample: bool
) -> tuple[list[Candidate], str]:
    """Return the models to try, with the classic rule's favourite first, and the rule's words."""
    (n_rows, n_features), allowed = X.shape, wishes.models_for(target)
    shape = f"{n_rows:,} rows of {n_features:,} features"
    linear = ["ridge", "lasso"] if target.classes is None else ["logistic"]
    of_kind = partial(_candidate, X, target, wishes, _LAST_FIT_SHARE * seconds, is_sample)
    if is_sample:
        shape, allowed = f"more than {shape}", [name for name in allowed if name != "svm"]
    if len(allowed) == 1:
        return [of_kind(allowed[0])], ""
    is_exact = not is_sample and of_kind("svm").fit_seconds(n_rows) <= _LAST_FIT_SHARE * seconds
    if n_features >= n_rows / 2:
        names = [*linear, "elastic-net" if target.classes is None else "linear-svm"]
        names += ["svm"] * is_exact
        rule = f"With {shape}, many features for the rows, the rule suggests a linear model."
    elif is_exact:
        names = ["svm", *linear]
        rule = f"With {shape}, few features and moderate rows, the rule suggests a kernel SVM."
    else:
        names = ["landmarks", *linear]
        rule = f"With {shape}, too many for a kernel SVM in the time, the rule suggests landmarks."
    kept = [name for name in names if name in allowed] or allowed[:1]
    rule = rule if kept[0] == names[0] else ""
    return [of_kind(name) for name in kept], rule


def _leaving_out(parts: list[Indices], left_out: tuple[int, ...]) -> Split:
    train = np.concatenate([part for k, part in enumerate(parts) if k not in left_out])
    return Split(np.sort(train), tuple(parts[k] for k in left_out))


def _nested(target: Target, rng: np.random.Generator) -> Plan:
    """The inner folds are the other outer ones, so a fit without two parts serves both of them."""
    parts = splitting.deal(target, _N_PARTS, rng)
    numbers = range(len(parts))
    pairs = list(combinations(numbers, 2))
    singles = [_leaving_out(parts, (k,)) for k in numbers]
    # A pair's merit on one of its parts is blind to the other.
    blind_to = [None] * len(parts) + [other for pair in pairs for other in pair[::-1]]
    return Plan(
        np.arange(len(target.values)),
        singles + [_leaving_out(parts, pair) for pair in pairs],
        list(numbers),
        singles,
        [[column for column, part in enumerate(blind_to) if part == k] for k in numbers],
        f"by {len(parts)}-fold cross-validation, choosing afresh inside each fold",
    )


def _with_held_out_rows(target: Target, most_rows: int, rng: np.random.Generator) -> Plan:
    n_scores = max(target.n_classes, min(target.n_classes, MOST_PAIRED_CLASSES) ** 2 // 2, 1)
    size = min(len(target.values) // _N_PARTS, _MOST_HELD_OUT_ROWS, _MOST_SCORES // n_scores)
    rest, held_out = splitting.hold_out(target, size, rng)
    rows = rest[splitting.sample(target.take(rest), most_rows, rng)]
    if splitting.count_units(target.take(rows)) < 2:
        rows = rest
    parts = splitting.deal(target.take(rows), _SAMPLE_PARTS, rng)
    tested = target.take(held_out)
    if splitting.count_units(tested) < _N_PARTS:
        tested = Target(tested.values, tested.classes, tested.weights)
    tests = tuple(held_out[part] for part in splitting.deal(tested, _N_PARTS, rng))
    choosing = list(range(len(parts)))
    return Plan(
        rows,
        [_leaving_out(parts, (k,)) for k in choosing],
        choosing,
        [Split(rest, tests)],
        [choosing],
        f"on {len(held_out):,} rows that were kept out of the search, which used {len(rows):,}",
    )


def _copies(X: Matrix, target: Target) -> Indices | None:
    """Return each row's original, if the table was padded with copies, as by oversampling.

    Rows that coincide by chance often differ in their targets. Where a few rows recur many times,
    new ones will be those again.
    """
    twins = first_twins(X)
    n_originals = np.count_nonzero(twins == np.arange(len(twins)))
    n_unlike = np.count_nonzero(target.values != target.values[twins])
    is_padded = max(30, len(twins) / 10) <= n_originals <= 0.95 * len(twins)
    return twins if is_padded and n_unlike <= 0.02 * (len(twins) - n_originals) else None


def make_plan(
    X: Matrix, target: Target, candidates: list[Candidate], seconds: float, seed: int
) -> Plan:
    """A row must not be tested by a model that has learnt its copy."""
    if target.groups is not None or (copies := _copies(X, target)) is None:
        return _affordable_plan(X, target, candidates, seconds, seed)
    plan = _affordable_plan(X, replace(target, groups=copies), candidates, seconds, seed)
    return replace(plan, method=f"{plan.method}, with the copies of a row kept together")


def _affordable_plan(
    X: Matrix, target: Target, candidates: list[Candidate], seconds: float, seed: int
) -> Plan:
    """Cross-validate the whole search if that is quick; else hold rows out, and search a sample."""
    if (n_units := splitting.count_units(target)) < 3:
        units = "sample" if target.groups is None else "group"
        raise ValueError(
            f"Choosing and scoring a model takes 3 {units}s or more, but there "
            f"{f'is 1 {units}' if n_units == 1 else f'are 2 {units}s'}."
        )
    n_rows, rng = X.shape[0], np.random.default_rng(seed)

    def is_affordable(size: int, training_shares: list[float]) -> bool:
        numbers = len(training_shares) * size * X.size / n_rows
        fits = sum(
            each.search_seconds(size * share) for each in candidates for share in training_shares
        )
        cost = fits + _ENCODING_SECONDS * numbers
        return numbers <= _MOST_HELD_NUMBERS and cost <= _SEARCH_SHARE * seconds

    is_small = n_rows <= _FEWEST_SEARCH_ROWS and X.size <= _MOST_NUMBERS_IN_FEW_ROWS
    if is_small or is_affordable(n_rows, [0.8] * 5 + [0.6] * 10):
        return _nested(target, rng)
    size = n_rows
    while size > _FEWEST_SEARCH_ROWS and not is_affordable(size, [2 / 3] * _SAMPLE_PARTS):
        size = int(0.9 * size)
    return _with_held_out_rows(target, size, rng)
