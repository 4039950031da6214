"""The kernel cache: a bounded store of rows of the kernel matrix.

A row is worth keeping while its variable is free, since that is what moves again. Once the cache
is full, only rows of variables at a bound are evicted. LIBSVM's least-recently-used rule would do
worse here: the working sets cycle through the free variables, so it would always evict the row
that is needed next.
"""

from typing import Any, NamedTuple

import numpy as np

from separatrix._core.types import Array, Floats, Ints
from separatrix._models.kernel.smo.problem import Variables
from separatrix._runtime.jit import jit_inline


class KernelCache(NamedTuple):
    values: Floats  # flat, with one kernel row in each slot
    slot_of: Ints  # by variable; −1 if its row is not cached
    owner_of: Ints  # by slot; −1 if it is empty
    cursor: Ints  # one number: the next slot to consider for eviction


def empty_cache(memory: Floats, n: int, dtype: Any) -> KernelCache:
    """Return a cache for rows of length n, which uses `memory`."""
    numbers = memory.view(dtype)
    slots = min(len(numbers) // n, n)
    cursor = np.zeros(1, np.int64)
    return KernelCache(numbers[: slots * n], np.full(n, -1), np.full(slots, -1), cursor)


@jit_inline
def allocate(cache: KernelCache, k: int, variables: Variables, in_use: Array, tries: int) -> int:
    """Give variable k a slot if one is found in this many tries, and return the tries left."""
    _, lower, upper, beta, _ = variables
    while tries > 0 and cache.slot_of[k] < 0:
        slot = cache.cursor[0]
        owner = cache.owner_of[slot]
        if owner < 0 or not (in_use[owner] or lower[owner] < beta[owner] < upper[owner]):
            if owner >= 0:
                cache.slot_of[owner] = -1
            cache.owner_of[slot], cache.slot_of[k] = k, slot
        cache.cursor[0] = slot + 1 if slot + 1 < len(cache.owner_of) else 0
        tries -= 1
    return tries
