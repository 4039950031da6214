"""A bounded store of kernel rows.

A row is worth keeping while its multiplier is free, since that is what moves again. Once the
store is full, only rows at a bound give way. Least-recently-used would do worse: rounds cycle
through the free rows, so it would always evict the one needed next.
"""

from typing import Any, NamedTuple

import numpy as np

from separatrix._core.types import Array, Floats, Ints
from separatrix._models.kernel.smo.problem import Dual
from separatrix._runtime.jit import jit_inline


class RowCache(NamedTuple):
    values: Floats  # flat; one kernel row a slot
    slot_of: Ints  # by row; −1 if it is not held
    row_of: Ints  # by slot; −1 if it is empty
    hand: Ints  # one number: where the search for a slot goes on


def row_cache(memory: Floats, n: int, dtype: Any) -> RowCache:
    """Lay an empty cache for rows of length n over `memory`."""
    numbers = memory.view(dtype)
    slots = min(len(numbers) // n, n)
    return RowCache(numbers[: slots * n], np.full(n, -1), np.full(slots, -1), np.zeros(1, np.int64))


@jit_inline
def admit(cache: RowCache, row: int, dual: Dual, chosen: Array, tries: int) -> int:
    """Give the row a slot if one is found in so many tries, and return the tries left.

    Rows that are `chosen` for the working set may be in use, and keep theirs.
    """
    while tries > 0 and cache.slot_of[row] < 0:
        slot = cache.hand[0]
        owner = cache.row_of[slot]
        if owner < 0 or not (chosen[owner] or dual.lo[owner] < dual.beta[owner] < dual.hi[owner]):
            if owner >= 0:
                cache.slot_of[owner] = -1
            cache.row_of[slot], cache.slot_of[row] = row, slot
        cache.hand[0] = slot + 1 if slot + 1 < len(cache.row_of) else 0
        tries -= 1
    return tries
