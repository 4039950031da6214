"""The choice of the rows that one round of SMO works on."""

import numpy as np

from separatrix._runtime.jit import jit_inner
from separatrix._types import Floats, Ints


@jit_inner
def _replace_least(keys: Floats, rows: Ints, key: float, row: int) -> None:
    """Put a row in the place of the root of a min-heap."""
    at = 0
    while True:
        child = 2 * at + 1
        if child + 1 < len(keys):
            child += keys[child + 1] < keys[child]
        if child >= len(keys) or keys[child] >= key:
            break
        keys[at], rows[at] = keys[child], rows[child]
        at = child
    keys[at], rows[at] = key, row


@jit_inner
def select(lo: Floats, hi: Floats, beta: Floats, g: Floats, members: Ints) -> tuple[float, int]:
    """Refill `members`, where −1 is an empty place; return the KKT violation and the set's size.

    Up to half are the worst violators at either end. The rest stay from the last round, free
    multipliers first, which stops the rounds from undoing each other's work.
    """
    n, size = len(g), len(members)
    if size >= n:
        size = n
    # Heaps, unlike a threshold, give a set of fixed size however many gradients tie.
    keys = np.empty((2, max(size // 4, 1)))
    rows = np.empty(keys.shape, np.int64)
    for k in range(keys.shape[1]):
        keys[0, k] = keys[1, k] = -np.inf
        rows[0, k] = rows[1, k] = -1
    rise_keys, rise_rows, fall_keys, fall_rows = keys[0], rows[0], keys[1], rows[1]
    for k in range(n):
        if (g[k] > rise_keys[0]) & (beta[k] < hi[k]):
            _replace_least(rise_keys, rise_rows, g[k], k)
        if (-g[k] > fall_keys[0]) & (beta[k] > lo[k]):
            _replace_least(fall_keys, fall_rows, -g[k], k)
    rise = fall = -np.inf
    for k in range(len(rise_keys)):
        rise, fall = max(rise, rise_keys[k]), max(fall, fall_keys[k])

    if size == n:
        for k in range(n):
            members[k] = k
        return rise + fall, n

    previous = members.copy()
    taken = np.zeros(n, np.bool_)
    count = 0
    for side, opposite in ((0, fall), (1, rise)):
        for k in range(keys.shape[1]):
            row = rows[side, k]
            if keys[side, k] + opposite > 0 and not taken[row]:
                members[count], taken[row] = row, True
                count += 1
    for must_be_free in (True, False):
        for row in previous:
            wanted = row >= 0 and (lo[row] < beta[row] < hi[row] or not must_be_free)
            if wanted and count < size and not taken[row]:
                members[count], taken[row] = row, True
                count += 1
    for k in range(count, size):
        members[k] = -1
    return rise + fall, count
