"""A bounded store of kernel rows.

A row is worth keeping while its multiplier is free, since that is what moves again. Once the
store is full, only rows at a bound give way. Least-recently-used would do worse: rounds cycle
through the free rows, so it would always evict the one needed next.
"""

from typing import Any, NamedTuple

import numpy as np

from separatrix._runtime.jit import jit_inner
from separatrix._types import Floats, Ints


class RowCache(NamedTuple):
    values: Floats  # one kernel row a slot
    slot_of: Ints  # by row; −1 if it is not held
    row_of: Ints  # by slot; −1 if it is empty
    hand: Ints  # one number: where the search for a slot goes on


def row_cache(memory: Floats, n: int, dtype: Any) -> RowCache:
    """Lay an empty cache for rows of length n over `memory`."""
    numbers = memory.view(dtype)
    slots = min(len(numbers) // n, n)
    values = numbers[: slots * n].reshape(slots, n)
    return RowCache(values, np.full(n, -1), np.full(slots, -1), np.zeros(1, np.int64))


@jit_inner
def admit(cache: RowCache, rows: Ints, lo: Floats, hi: Floats, beta: Floats, in_use: Ints) -> None:
    """Give slots to as many of `rows` as can have one, evicting none of `in_use`."""
    capacity = len(cache.row_of)
    pinned = np.zeros(capacity, np.bool_)
    for row in in_use:
        pinned[cache.slot_of[row]] = True
    unseen, slot = capacity, cache.hand[0]
    for row in rows:
        while unseen > 0 and cache.slot_of[row] < 0:
            owner = cache.row_of[slot]
            if owner < 0 or not (pinned[slot] or lo[owner] < beta[owner] < hi[owner]):
                if owner >= 0:
                    cache.slot_of[owner] = -1
                cache.row_of[slot], cache.slot_of[row] = row, slot
            slot = slot + 1 if slot + 1 < capacity else 0
            unseen -= 1
    cache.hand[0] = slot
