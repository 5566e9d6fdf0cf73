"""Shards as Dask tasks. What a lost worker held, the scheduler makes again from their lineage."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import dask
from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof

from widemargin.shards.base import Function, HeldShard, Question, Shard, Shards, Step

_ANSWERS_TO_A_SUM = 32
_ROUND_NANOSECONDS, _TASK_NANOSECONDS = 15e6, 1e6
# Landmarks and wide coefficients have to be in the graph, or a restarted worker could not get them.
_LARGE_GRAPHS = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


class _Held(HeldShard):
    def __sizeof__(self) -> int:
        """Dask reads this, and then brings the task to the data."""
        return sum(sizeof(tuple(piece)) for piece in self.pieces)


def node(value: Any) -> Delayed:
    """Return one node of the graph for all the tasks that need `value`."""
    return delayed(value, traverse=False, pure=False)


def _put(question: Question, shard: Shard, *steps: Step) -> Any:
    return question.put_to(shard, *steps)


def _combined(question: Question, *answers: Any) -> Any:
    return question.combined(answers)


def _finished(finish: Step, answer: Any) -> Any:
    return finish.function(answer)


@dataclass(frozen=True)
class DaskShards(Shards):
    """Each source is a task that gives a `Shard`."""

    @classmethod
    def of(cls, loaders: Sequence[Any], is_held: bool, n_jobs: int | None) -> Self:
        sources = list(map(delayed(_Held if is_held else Shard, pure=False), loaders))
        if is_held:
            with dask.config.set(_LARGE_GRAPHS):
                sources = list(dask.persist(*sources, optimize_graph=False))
        return cls(sources, n_jobs, (), is_held)

    @property
    def call_nanoseconds(self) -> float:
        return _ROUND_NANOSECONDS + _TASK_NANOSECONDS * len(self.sources)

    def mapped(self, function: Function, is_passing: bool = False) -> Self:
        with dask.config.set(_LARGE_GRAPHS):
            (step,) = dask.persist(node(Step(function, is_passing)), optimize_graph=False)
        return replace(self, steps=(*self.steps, step))

    def _answer(self, question: Question, finish: Function | None) -> Any:
        asked, size = node(question), _ANSWERS_TO_A_SUM
        put, combined = delayed(_put, pure=False), delayed(_combined, pure=False)
        tasks = [put(asked, source, *self.steps) for source in self.sources]
        while len(tasks) > 1:
            starts = range(0, len(tasks), size)
            tasks = [combined(asked, *tasks[first : first + size]) for first in starts]
        if finish is not None:
            tasks = [delayed(_finished, pure=False)(node(Step(finish)), tasks[0])]
        with dask.config.set(_LARGE_GRAPHS):
            return tasks[0].compute(optimize_graph=False)


def in_order(client: Any, function: Function, items: Iterable[Any]) -> Iterator[Any]:
    """Yield `function(item)` for each item, with the workers a little ahead of the reader."""
    with dask.config.set(_LARGE_GRAPHS):
        shared = client.compute(node(Step(function)))
    waiting, n_ahead = deque[Any](), 2 * sum(client.nthreads().values())
    for item in items:
        waiting.append(client.submit(_finished, shared, item, pure=False))
        if len(waiting) > n_ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
