"""Data as *shards*, each of which is one task and yields its *pieces* one after another.

Pieces can be made again at any time, from their source and the steps that were taken since. So
none has to be kept, and one that is lost with its machine is no loss.
"""

import threading
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from widemargin.native.blas import single_threaded_blas
from widemargin.native.threads import run_tasks, thread_count

# Takes a piece. It must be picklable, and give the same answer whenever it is called. A piece for
# which it returns None is left out.
Function = Callable[[Any], Any]
Loader = Callable[[], Iterable[Any]]


@dataclass(frozen=True)
class Step:
    function: Function
    is_passing: bool = False  # its results are not held once a later step has used them
    token: str = field(default_factory=lambda: uuid.uuid4().hex)


def _mapped(function: Function, pieces: Iterable[Any]) -> Iterable[Any]:
    return filter(lambda result: result is not None, map(function, pieces))


class Shard:
    def __init__(self, load: Loader) -> None:
        self._load = load

    def after(self, steps: Sequence[Step]) -> Iterable[Any]:
        pieces = self._load()
        for step in steps:
            pieces = _mapped(step.function, pieces)
        return pieces


class HeldShard(Shard):
    """Keeps its pieces, and what the last question's steps made of them."""

    def __init__(self, load: Loader) -> None:
        self.pieces, self._made = list(load()), dict[str, list[Any]]()

    def __getstate__(self) -> dict[str, Any]:
        return {"pieces": self.pieces, "_made": {}}

    def after(self, steps: Sequence[Step]) -> Iterable[Any]:
        known, pieces, start = self._made, self.pieces, 0
        made = self._made = {x.token: known[x.token] for x in steps if x.token in known}
        for number, step in enumerate(steps):
            if step.token in made:
                pieces, start = made[step.token], number + 1
        for step in steps[start:]:
            pieces = made[step.token] = list(_mapped(step.function, pieces))
        for step in steps[:-1]:
            if step.is_passing:
                made.pop(step.token, None)
        return pieces


def added(first: Any, second: Any) -> Any:
    """Add two tuples item by item; None adds nothing."""
    if first is None or second is None:
        return second if first is None else first
    return tuple(a + b for a, b in zip(first, second, strict=True))


def joined(first: Any, second: Any) -> Any:
    return [*first, *second]


class Question:
    """What to ask each piece, and how two answers become one."""

    def __init__(self, ask: Function, combine: Callable[[Any, Any], Any], nothing: Any) -> None:
        self.ask, self.combine, self.nothing = ask, combine, nothing

    def put_to(self, shard: Shard, *steps: Step) -> Any:
        with single_threaded_blas(), np.errstate(all="ignore"):
            return self.combined(_mapped(self.ask, shard.after(steps)))

    def combined(self, answers: Iterable[Any]) -> Any:
        total = self.nothing
        for answer in answers:
            total = self.combine(total, answer)
        return total


@dataclass(frozen=True)
class _Listed:
    function: Function

    def __call__(self, piece: Any) -> list[Any] | None:
        answer = self.function(piece)
        return None if answer is None else [answer]


@dataclass(frozen=True)
class Shards:
    """Shards that this process works on, a thread to each."""

    sources: Sequence[Any]  # here, each is a `Shard`
    n_jobs: int | None = None
    steps: tuple[Any, ...] = ()
    is_held: bool = False

    @classmethod
    def of(cls, loaders: Sequence[Any], is_held: bool, n_jobs: int | None) -> Self:
        sources = list(map(Shard, loaders))

        def hold(number: int) -> None:
            sources[number] = HeldShard(loaders[number])

        run_tasks(hold, len(loaders) * is_held, thread_count(n_jobs))
        return cls(sources, n_jobs, (), is_held)

    @property
    def n_answers(self) -> int:
        """How many partial sums have to travel."""
        return len(self.sources)

    @property
    def call_nanoseconds(self) -> float:
        """Roughly what it costs to put a question to all of them, apart from answering it."""
        return 300e3 * len(self.sources)

    def mapped(self, function: Function, is_passing: bool = False) -> Self:
        """Return the shards of `function(piece)`."""
        return replace(self, steps=(*self.steps, Step(function, is_passing)))

    def gather(self, ask: Function, finish: Function = list) -> Any:
        """Return `finish` of the list of answers, which is called where they are collected."""
        return self._answer(Question(_Listed(ask), joined, ()), finish)

    def total(self, ask: Function) -> Any:
        """Return the answers, which are tuples, added item by item."""
        return self._answer(Question(ask, added, None), None)

    def _answer(self, question: Question, finish: Function | None) -> Any:
        lock, early, total, turn = threading.Lock(), {}, question.nothing, 0
        is_abandoned = threading.Event()

        def unless_abandoned(piece: Any) -> Any:
            if is_abandoned.is_set():
                raise InterruptedError
            return question.ask(piece)

        def ask(number: int) -> None:
            nonlocal total, turn
            try:
                own = Question(unless_abandoned, question.combine, question.nothing)
                early[number] = own.put_to(self.sources[number], *self.steps)
            except BaseException:  # an error or Ctrl-C does not wait for the others' whole shards
                if is_abandoned.is_set():
                    return
                is_abandoned.set()
                raise
            with lock:
                while turn in early:
                    total, turn = question.combine(total, early.pop(turn)), turn + 1

        run_tasks(ask, len(self.sources), thread_count(self.n_jobs))
        return total if finish is None else finish(total)
