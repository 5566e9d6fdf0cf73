"""The search over C and gamma. A task is one gamma's *path* along C, over all the folds."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.solvers.driver import Run
from widemargin.tuning.judging import Outputs
from widemargin.tuning.tasks import spread

# An open axis goes by factors of STEP, to this many on each side of its centre.
STEP, _REACH = 4.0, 12
# On the axis of a model that has no gamma, or whose kernel keeps its own.
NO_GAMMA = -1.0
# A path is dropped after this many steps without a gain.
_PATIENCE = 2
# Or at once, after a fall of this many standard errors. The steps past the peak are the dearest:
# on 19 data sets this saved a quarter of the time, and no held-out accuracy was lost.
_CLEAR_FALL = 0.5
# A gain below this share of the folds' spread is no gain.
_LEAST_GAIN = 0.02


class Path(Protocol):
    """One model on every fold, which each new C starts from."""

    @property
    def is_converged(self) -> bool: ...

    def move_to(self, C: float) -> bool:
        """Fit at `C`, and return whether that may have changed any fold's model."""

    def held_out(self) -> Iterable[Outputs]:
        """Return each fold's outputs on its test rows."""


# Takes gamma.
PathMaker = Callable[[float, Run], Path]
# Takes C, gamma and the folds' outputs, and gives a merit (more is better) for each test.
Judge = Callable[[float, float, Iterable[Outputs]], Floats]


@dataclass(frozen=True)
class Axis:
    """Ascending values. All those of a fixed axis are tried, and of an open one only as needed."""

    values: Floats
    is_open: bool

    @classmethod
    def fixed(cls, values: Sequence[float] | Floats) -> "Axis":
        return cls(np.unique(np.asarray(values, np.float64)), is_open=False)

    @classmethod
    def around(cls, centre: float, step: float = STEP) -> "Axis":
        return cls(centre * step ** np.arange(-_REACH, _REACH + 1), is_open=True)

    def starting_near(self, value: float) -> Floats:
        return self.values[np.abs(np.log(self.values / value)).argmin() * self.is_open :]


@dataclass(frozen=True)
class Trial:
    C: float
    gamma: float
    merits: Floats
    seconds: float
    is_converged: bool

    @property
    def merit(self) -> float:
        """The mean over the tests where it is defined."""
        defined = self.merits[~np.isnan(self.merits)]
        return float(defined.mean()) if len(defined) else -np.inf


@dataclass(frozen=True)
class Space:
    """What to search."""

    path_at: PathMaker
    Cs: Axis
    gammas: Axis
    opening: list[tuple[float, float]]  # the first paths: each one's gamma, and a C to start near

    def guess(self, n_merits: int) -> Trial:
        """Return a likely point, untried, for when there is no time to try any."""
        gamma, C = self.opening[len(self.opening) * 2 // 5]
        Cs = self.Cs.values
        C = float(Cs[np.abs(np.log(Cs / C)).argmin()])
        return Trial(C, gamma, np.full(n_merits, np.nan), np.nan, True)


def _is_past_its_peak(trials: list[Trial]) -> bool:
    merits = np.array([trial.merit for trial in trials])
    falls = trials[merits.argmax()].merits - trials[-1].merits
    falls = falls[np.isfinite(falls)]
    if len(falls) > 1 and falls.mean() > _CLEAR_FALL * falls.std() / np.sqrt(len(falls) - 1):
        return True
    # A model that is too stiff to learn anything gives the same score at the next C.
    if len(trials) <= _PATIENCE or (merits == merits[0]).all():
        return False
    last = trials[-1].merits[np.isfinite(trials[-1].merits)]
    least_gain = _LEAST_GAIN * last.std() if len(last) else 0.0
    return bool(merits[-_PATIENCE:].max() <= merits[:-_PATIENCE].max() + least_gain)


def _walk(space: Space, judge: Judge, gamma: float, Cs: Floats, run: Run) -> list[Trial]:
    """Try `Cs` in order; on an open axis, only as far as the scores call for."""
    trials: list[Trial] = []
    if run.is_out_of_time():
        return trials
    clock, path = time.perf_counter(), space.path_at(gamma, run)
    for C in Cs.tolist():
        has_moved = path.move_to(C)
        if run.is_out_of_time():
            break
        merits = judge(C, gamma, path.held_out()) if has_moved else trials[-1].merits
        before, clock = clock, time.perf_counter()
        trials.append(Trial(C, gamma, merits, clock - before, path.is_converged))
        is_settled = not has_moved and C > Cs[0]
        if space.Cs.is_open and (is_settled or _is_past_its_peak(trials)):
            break
    return trials


def best_of(trials: Sequence[Trial]) -> list[Trial]:
    """Return the trials that tie for the best merit."""
    top = max(trial.merit for trial in trials)
    return [trial for trial in trials if trial.merit == top]


def _beyond(axis: Axis, best: list[float], tried: list[float]) -> list[Floats]:
    """Return the values, going outwards, on each side of the best that is yet to be tried.

    A tie on one side shows a plateau, and then the other side promises nothing either.
    """
    if not axis.is_open or len(set(best)) > 1:
        return []
    sides = axis.values[axis.values < best[0]][::-1], axis.values[axis.values > best[0]]
    return [side for side in sides if len(side) and side[0] not in tried]


def _widening(space: Space, trials: list[Trial]) -> list[tuple[float, Floats]]:
    """Return the paths that go on from the best trial, wherever it lies at an edge."""
    best = best_of(trials)
    C, gamma = best[0].C, best[0].gamma
    on_path = [trial.C for trial in trials if trial.gamma == gamma]
    tied = [trial.C for trial in best if trial.gamma == gamma]
    if len(on_path) == 2:  # its first fit held for every larger C, which says nothing of smaller
        tied = tied[:1]
    legs = [(gamma, Cs) for Cs in _beyond(space.Cs, tied, on_path)]
    for side in _beyond(space.gammas, [t.gamma for t in best], [t.gamma for t in trials]):
        # A narrower kernel needs less C.
        legs.append((float(side[0]), space.Cs.starting_near(C if side[0] < gamma else C / STEP)))
    return legs


def search(
    spaces: Sequence[Space], judge: Judge, run: Run, title: str
) -> tuple[list[list[Trial]], bool]:
    """Return each space's trials, by C and then gamma, and whether the time limit cut them short.

    Short of that limit, they depend neither on the clock nor on the number of workers.
    """
    found: list[list[Trial]] = [[] for _ in spaces]
    legs = [
        (k, gamma, space.Cs.starting_near(C))
        for k, space in enumerate(spaces)
        for gamma, C in space.opening
    ]
    while legs and not run.is_out_of_time():
        tasks = [partial(_walk, spaces[k], judge, gamma, Cs) for k, gamma, Cs in legs]
        for (k, _, _), trials in zip(legs, spread(tasks, run, title), strict=True):
            found[k] = sorted(found[k] + trials, key=lambda trial: (trial.C, trial.gamma))
        legs = [
            (k, *leg)
            for k, space in enumerate(spaces)
            if found[k]
            for leg in _widening(space, found[k])
        ]
    return found, run.is_out_of_time()
