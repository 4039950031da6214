"""Lazy blocks of rows, with map and reduce, run in this process or by Dask.

A task is a pure function of its block, so one that is lost with its worker is simply run again.
Results are merged in the order of the blocks, so the answer does not depend on the scheduling.
"""

import math
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from separatrix._runtime.threads import single_threaded_blas

T = TypeVar("T", covariant=True)
R = TypeVar("R")
Steps = tuple[Callable[[Any], Any], ...]

# The results that one task merges, and the blocks that one task of a shuffle holds.
_FAN_IN, _MIXED = 8, 4
_FEW_TASKS = 64
# Dask moves data to disk only once it takes 60% of a worker's memory. With the interpreter and a
# task's own arrays, that is too late. So spilled blocks claim to be this many times as large.
_SPILL_FACTOR = 8


@dataclass(frozen=True)
class Blocks(Generic[T]):
    """Each block is one of `parts`, mapped by all the `steps`.

    A step returns None to drop its block. With `on_dask`, a part may be a delayed value.
    """

    parts: "Sequence[Any] | _Parts"
    on_dask: bool = False
    steps: Steps = ()

    def __len__(self) -> int:
        return len(self.parts)

    def map(self, step: Callable[[T], R | None]) -> "Blocks[R]":
        return Blocks(self.parts, self.on_dask, (*self.steps, step))

    def take(self, indices: Iterable[int]) -> "Blocks[T]":
        return replace(self, parts=[self.parts[k] for k in indices])

    def reduce(self, function: Callable[[T], R | None], merge: Callable[[R, R], R]) -> Any:
        """Make one pass. Return the merged results, or None if there are none."""
        if not self.on_dask:
            return _merged(merge, self.map(function))
        from dask import compute, delayed

        level = list(self.map(function)._tasks())
        task = delayed(partial(_merged_arguments, merge), name=f"merge-{uuid.uuid4().hex}")
        while len(level) > _FAN_IN:
            level = [task(*level[k : k + _FAN_IN]) for k in range(0, len(level), _FAN_IN)]
        return _merged(merge, compute(*level, optimize_graph=False))

    def total(self, function: Callable[[T], Any]) -> Any:
        """Make one pass, and add the results up: numbers, arrays, or tuples of them."""
        return self.reduce(function, _added)

    def __iter__(self) -> Iterator[T]:
        """Yield the blocks in order. Dask works only a little ahead, so that few are held."""
        found = (
            self._prefetched()
            if self.on_dask
            else map(partial(_apply_steps, self.steps), self.parts)
        )
        return (block for block in found if block is not None)

    def persist(self, spill: bool = False) -> "Blocks[T]":
        """Keep these blocks on Dask's workers. `spill` says that most will have to go to disk."""
        if not self.on_dask:
            return self
        from dask import persist

        tasks = (self.map(_Spilled) if spill else self)._without_steps().parts
        return Blocks(persist(*tasks, optimize_graph=False), True, (_unwrapped,) * spill)

    def shuffled(self, deal: Callable[[list[T], int], Sequence[T | None]]) -> "Blocks[T]":
        """Return persisted blocks, each of which has rows from all over the table.

        `deal(blocks, count)` mixes the rows of a few blocks into that many new ones. A stage deals
        groups of evenly spaced blocks, and log₄ of their number are enough to mix all, as in a
        butterfly network. So a task needs no more memory for a larger table.
        """
        blocks, groups = self._without_steps(), math.ceil(len(self) / _MIXED)
        for _ in range(math.ceil(math.log2(len(self)) / math.log2(_MIXED))):
            chosen = (blocks.take(range(first, len(self), groups)) for first in range(groups))
            parts = [part for group in chosen for part in group._dealt(deal)]
            blocks = Blocks[T](parts, self.on_dask).persist()
        return blocks.map(_unwrapped)

    def _dealt(self, deal: Callable[[list[T], int], Sequence[T | None]]) -> Sequence[Any]:
        if not self.on_dask:
            return deal(list(self), len(self))
        from dask import delayed

        task = delayed(partial(_dealt_arguments, deal), name=f"deal-{uuid.uuid4().hex}")
        dealt = task(*self.parts)
        return [delayed(_spilled_item)(dealt, k) for k in range(len(self))]

    def _without_steps(self) -> "Blocks[T]":
        """On Dask, return blocks whose parts are the tasks that make them."""
        return Blocks(list(self._tasks()), True) if self.on_dask and self.steps else self

    def repartition(self, count: int, part: Callable[[T, int, int], R | None]) -> "Blocks[Any]":
        """Split each block into `count` blocks, of which number k is `part(block, k, count)`."""
        if count <= 1:
            return self
        if not self.on_dask:
            return Blocks(_Parts(self, count, part))
        from dask import delayed

        cuts = [delayed(partial(_part_of, part, k, count)) for k in range(count)]
        return Blocks([cut(task) for task in self._tasks() for cut in cuts], on_dask=True)

    def _tasks(self) -> Iterator[Any]:
        from dask import delayed, is_dask_collection

        name, work = uuid.uuid4().hex, partial(_apply_steps, self.steps)
        # The steps hold the model's weights. As one value, they travel to each worker once. But
        # Dask would run a few tasks on the worker that has that value, and leave the others idle.
        shared = [delayed(work, name=f"work-{name}", traverse=False)] * (len(self) > _FEW_TASKS)
        task = _run_task if shared else partial(_run_task, work=work)
        for k, part in enumerate(self.parts):
            key = f"block-{name}", k
            if is_dask_collection(part):
                yield delayed(task, name=f"task-{name}")(part, *shared, dask_key_name=key)
            else:
                yield delayed(partial(task, part), name=f"task-{name}")(*shared, dask_key_name=key)

    def _prefetched(self) -> Iterator[Any]:
        from distributed import get_client

        client, waiting = get_client(), deque[Any]()
        ahead = 2 * sum(client.nthreads().values())
        for task in self._tasks():
            waiting.append(client.compute(task, optimize_graph=False))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@dataclass(frozen=True)
class _Parts:
    blocks: Blocks[Any]
    count: int
    part: Callable[[Any, int, int], Any]

    def __len__(self) -> int:
        return len(self.blocks) * self.count

    def __getitem__(self, index: int) -> Any:
        block = next(iter(self.blocks.take([index // self.count])), None)
        return _part_of(self.part, index % self.count, self.count, block)

    def __iter__(self) -> Iterator[Any]:
        return (self.part(b, k, self.count) for b in self.blocks for k in range(self.count))


@dataclass(frozen=True)
class _Spilled:
    block: Any

    def __sizeof__(self) -> int:
        from dask.sizeof import sizeof

        return _SPILL_FACTOR * int(sizeof(self.block))


def _part_of(part: Callable[[Any, int, int], Any], k: int, count: int, block: Any) -> Any:
    return None if block is None else part(block, k, count)


def _run_task(part: Any, work: Callable[[Any], Any]) -> Any:
    with single_threaded_blas():
        return work(part)


def _apply_steps(steps: Steps, block: Any) -> Any:
    with np.errstate(all="ignore"):  # The caller's setting does not reach a worker.
        for step in steps:
            if block is None:
                break
            block = step(block)
    return block


def _merged(merge: Callable[[R, R], R], results: Iterable[R | None]) -> R | None:
    whole = None
    for result in results:
        if result is not None:
            with np.errstate(all="ignore"):
                whole = result if whole is None else merge(whole, result)
    return whole


def _merged_arguments(merge: Callable[[R, R], R], *results: R | None) -> R | None:
    return _merged(merge, results)


def _dealt_arguments(deal: Callable[[list[Any], int], Any], *blocks: Any) -> Any:
    return deal([b for b in map(_unwrapped, blocks) if b is not None], len(blocks))


def _spilled_item(blocks: Sequence[Any], k: int) -> _Spilled:
    return _Spilled(blocks[k])


def _unwrapped(block: Any) -> Any:
    return block.block if isinstance(block, _Spilled) else block


def _added(a: Any, b: Any) -> Any:
    return tuple(map(_added, a, b)) if isinstance(a, tuple) else a + b
