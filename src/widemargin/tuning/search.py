"""The search over C and gamma. A task is one gamma's *path* along C, over all the folds."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from widemargin.native.arrays import Floats
from widemargin.solvers.driver import Run
from widemargin.tuning.judging import Outputs
from widemargin.tuning.tasks import spread

# An open axis goes by factors of STEP, to this many on each side of its centre.
STEP, _REACH = 4.0, 12
# On the axis of a model that has no gamma, or whose kernel keeps its own.
NO_GAMMA = -1.0
# A path is dropped after this many steps without a gain, or so many with no change at all.
_PATIENCE, _STIFF_STEPS = 2, 7
# Or at once, after a fall of this many standard errors. The steps past the peak are the dearest:
# on 19 data sets this saved a quarter of the time, and no held-out accuracy was lost.
_CLEAR_FALL = 0.5
# A gain below this share of the folds' spread is no gain.
_LEAST_GAIN = 0.02
# Where classes overlap, each step up in C can cost three times the last, for ever smaller gains.
# Past this effort a path waits for the others, and goes on only if it still promises something.
_FREE_EFFORT = 4.0
# That is a last gain of this share of the folds' spread (more, as the effort grows), so many of
# which would put it ahead; or a first score within so many spreads of the best.
_WORTHWHILE_GAIN, _HOPED_STEPS, _HOPED_SPREADS = 0.1, 2, 3


class Path(Protocol):
    """One model on every fold, which each new C starts from."""

    @property
    def is_converged(self) -> bool: ...

    @property
    def effort(self) -> float:
        """The last move's steps for each row, where those can grow without limit; else 0."""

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
    effort: float = 0.0

    @property
    def merit(self) -> float:
        """The mean over the tests where it is defined."""
        defined = self.merits[~np.isnan(self.merits)]
        return float(defined.mean()) if len(defined) else -np.inf

    @property
    def spread(self) -> float:
        finite = self.merits[np.isfinite(self.merits)]
        return float(finite.std()) if len(finite) else 0.0


@dataclass(frozen=True)
class Space:
    """What to search."""

    path_at: PathMaker
    Cs: Axis
    gammas: Axis
    opening: list[tuple[float, float]]  # the first paths: each one's gamma, and a C to start near

    def guess(self, n_merits: int) -> Trial:
        """Return a likely point, untried, for when there is no time to try any."""
        gamma, C = self.opening[0]
        Cs = self.Cs.values
        C = float(Cs[np.abs(np.log(Cs / C)).argmin()])
        return Trial(C, gamma, np.full(n_merits, np.nan), np.nan, True)


class _Leg(NamedTuple):
    """A stretch of a path."""

    gamma: float
    Cs: Floats


def _is_past_its_peak(trials: list[Trial]) -> bool:
    merits = np.array([trial.merit for trial in trials])
    falls = trials[merits.argmax()].merits - trials[-1].merits
    falls = falls[np.isfinite(falls)]
    if len(falls) > 1 and falls.mean() > _CLEAR_FALL * falls.std() / np.sqrt(len(falls) - 1):
        return True
    # A model that is too stiff to learn anything gives the same score at the next C.
    if len(trials) <= _PATIENCE or (len(trials) < _STIFF_STEPS and (merits == merits[0]).all()):
        return False
    least_gain = _LEAST_GAIN * trials[-1].spread
    return bool(merits[-_PATIENCE:].max() <= merits[:-_PATIENCE].max() + least_gain)


def _walk(spaces: Sequence[Space], judge: Judge, task: tuple[int, _Leg], run: Run) -> list[Trial]:
    """Try a leg's Cs in order; on an open axis, only as far as the scores call for."""
    space, (gamma, Cs) = spaces[task[0]], task[1]
    trials: list[Trial] = []
    if run.is_out_of_time():
        return trials
    clock, path = time.perf_counter(), space.path_at(gamma, run)
    for C in Cs.tolist():
        has_moved = path.move_to(C)
        if run.is_out_of_time():
            break
        merits = judge(C, gamma, path.held_out()) if has_moved or not trials else trials[-1].merits
        before, clock = clock, time.perf_counter()
        trials.append(Trial(C, gamma, merits, clock - before, path.is_converged, path.effort))
        is_settled = not has_moved and C > Cs[0]
        if space.Cs.is_open and (
            is_settled or path.effort > _FREE_EFFORT or _is_past_its_peak(trials)
        ):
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


def _is_promising(path: list[Trial], best: Trial) -> bool:
    *earlier, last = path
    if not earlier:  # its trend is unknown
        return last.merit + _HOPED_SPREADS * last.spread >= best.merit
    gain = last.merit - max(trial.merit for trial in earlier)
    least_gain = _WORTHWHILE_GAIN * last.spread * np.sqrt(last.effort / _FREE_EFFORT)
    return gain > least_gain and last.merit + _HOPED_STEPS * gain > best.merit


def _next_legs(space: Space, trials: list[Trial], top: float) -> list[_Leg]:
    """Go on past the best trial wherever it lies at an edge, and resume the promising paths.

    `top` is the best merit in any space.
    """
    best, legs = best_of(trials), []
    C, gamma = best[0].C, best[0].gamma
    paths = {each.gamma: [t for t in trials if t.gamma == each.gamma] for each in trials}
    for path in paths.values() if space.Cs.is_open else ():
        last = path[-1]
        if last.effort > _FREE_EFFORT and _is_promising(path, best[0]):
            legs.append(_Leg(last.gamma, space.Cs.values[space.Cs.values > last.C]))
    tied = [trial.C for trial in best if trial.gamma == gamma]
    if len(paths[gamma]) == 2:  # its first fit held for every larger C, which says nothing of less
        tied = tied[:1]
    for Cs in _beyond(space.Cs, tied, [trial.C for trial in paths[gamma]]):
        if Cs[0] < C or best[0].effort <= _FREE_EFFORT:
            legs.append(_Leg(gamma, Cs))
    if gamma not in dict(space.opening):
        # Towards a linear or quadratic limit, ever wider kernels gain ever less.
        runner_up = max((t.merit for t in trials if t.gamma != gamma), default=-np.inf)
        if best[0].merit < runner_up + _LEAST_GAIN * best[0].spread:
            return [leg for leg in legs if len(leg.Cs)]
    for side in _beyond(space.gammas, [trial.gamma for trial in best], list(paths)):
        if side[0] < gamma and best[0].merit < top:
            continue  # wider kernels tend to the linear model that is ahead already
        # A narrower kernel needs less C.
        Cs = space.Cs.starting_near(C if side[0] < gamma else C / STEP)
        legs.append(_Leg(float(side[0]), Cs))
    return [leg for leg in legs if len(leg.Cs)]


def search(
    spaces: Sequence[Space], judge: Judge, run: Run, title: str
) -> tuple[list[list[Trial]], bool]:
    """Return each space's trials, by C and then gamma, and whether the time limit cut them short.

    Short of that limit, they depend neither on the clock nor on the number of workers.
    """
    found: list[list[Trial]] = [[] for _ in spaces]
    legs = [
        (k, _Leg(gamma, space.Cs.starting_near(C)))
        for k, space in enumerate(spaces)
        for gamma, C in space.opening
    ]
    while legs and not run.is_out_of_time():
        walked = spread(partial(_walk, spaces, judge), legs, run, title)
        for (k, _), trials in zip(legs, walked, strict=True):
            found[k] = sorted(found[k] + trials, key=lambda trial: (trial.C, trial.gamma))
        top = max((trial.merit for trials in found for trial in trials), default=-np.inf)
        legs = [
            (k, leg)
            for k, space in enumerate(spaces)
            if found[k]
            for leg in _next_legs(space, found[k], top)
        ]
    return found, run.is_out_of_time()
