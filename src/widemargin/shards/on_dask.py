"""Shards as Dask tasks. What a lost worker held, the scheduler makes again from their lineage."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import dask
from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof

from widemargin.native.threads import thread_count
from widemargin.shards.base import Function, HeldShard, Question, Shard, Shards, Step
from widemargin.shards.cluster import current_client

_ANSWERS_TO_A_SUM, _FEW_ANSWERS = 32, 8
_ROUND_NANOSECONDS, _TASK_NANOSECONDS = 15e6, 1e6
# Landmarks and wide coefficients have to be in the graph, or a restarted worker could not get them.
_LARGE_GRAPHS: dict[str, Any] = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


class _Held(HeldShard):
    def __sizeof__(self) -> int:
        """Dask reads this, and then brings the task to the data."""
        return sum(sizeof(tuple(piece)) for piece in self.pieces)


def node(value: Any) -> Delayed:
    """Return one node of the graph for all the tasks that need `value`."""
    return delayed(value, traverse=False, pure=False)


def _shard(kind: type[Shard], load: Any, *arguments: Any) -> Shard:
    return kind(partial(load, *arguments))


def _put(question: Question, shards: Sequence[Shard], steps: Sequence[Step]) -> Any:
    return question.combined(question.put_to(shard, *steps) for shard in shards)


def _combined(question: Question, *answers: Any) -> Any:
    return question.combined(answers)


def _finished(finish: Step, answer: Any) -> Any:
    return finish.function(answer)


@dataclass(frozen=True)
class DaskShards(Shards):
    """Each source is a task that gives a `Shard`."""

    # For held shards on a cluster: its client, and how many tasks keep a worker busy.
    client: Any = None
    n_lanes: int = 1
    n_workers: int = 1

    @classmethod
    def of(cls, loaders: Sequence[Any], is_held: bool, n_jobs: int | None) -> Self:
        """Each loader is a function and its arguments, any of which may be a task."""
        make = delayed(_shard, pure=False)
        sources = [make(_Held if is_held else Shard, *loader) for loader in loaders]
        if not is_held:
            return cls(sources, n_jobs)
        with dask.config.set(_LARGE_GRAPHS):
            sources = list(dask.persist(*sources, optimize_graph=False))
        if (client := current_client()) is None:
            return cls(sources, n_jobs, is_held=True)
        threads = client.nthreads().values() or [1]
        return cls(sources, n_jobs, (), True, client, 2 * max(threads) - 1, len(threads))

    @property
    def n_answers(self) -> int:
        return min(len(self.sources), self.n_lanes * self.n_workers if self.client else sys.maxsize)

    @property
    def call_nanoseconds(self) -> float:
        return _ROUND_NANOSECONDS + _TASK_NANOSECONDS * self.n_answers

    def mapped(self, function: Function, is_passing: bool = False) -> Self:
        with dask.config.set(_LARGE_GRAPHS):
            (step,) = dask.persist(node(Step(function, is_passing)), optimize_graph=False)
        return replace(self, steps=(*self.steps, step))

    def _neighbours(self) -> list[list[Delayed]]:
        """Group the shards that one worker holds, since each task costs a millisecond or two."""
        from distributed import futures_of

        places = self.client.who_has(futures_of(self.sources))
        groups: dict[Any, list[Delayed]] = {}
        for source in self.sources:
            groups.setdefault(min(places.get(source.key) or [source.key]), []).append(source)
        lanes = range(self.n_lanes)
        return [x[lane :: len(lanes)] for x in groups.values() for lane in lanes[: len(x)]]

    def _answer(self, question: Question, finish: Function | None) -> Any:
        is_grouped = self.client is not None and finish is None  # a list must keep its order
        groups = self._neighbours() if is_grouped else [[source] for source in self.sources]
        # Every link in a chain of tasks waits for the scheduler, so a few answers take no more.
        n_last = _FEW_ANSWERS if finish is None else 1
        asked = node(question) if len(groups) > n_last else question
        put, combined = delayed(_put, pure=False), delayed(_combined, pure=False)
        tasks = [put(asked, group, list(self.steps)) for group in groups]
        while len(tasks) > n_last:
            starts = range(0, len(tasks), _ANSWERS_TO_A_SUM)
            tasks = [combined(asked, *tasks[at : at + _ANSWERS_TO_A_SUM]) for at in starts]
        if finish is not None:
            tasks = [delayed(_finished, pure=False)(node(Step(finish)), tasks[0])]
        # The number of threads counts only where there is no cluster.
        with dask.config.set(
            _LARGE_GRAPHS | ({"num_workers": thread_count(self.n_jobs)} if self.n_jobs else {})
        ):
            answers = dask.compute(*tasks, optimize_graph=False)
        return question.combined(answers) if finish is None else answers[0]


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
