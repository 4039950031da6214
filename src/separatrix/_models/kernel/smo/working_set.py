"""The choice of the rows that one round of SMO works on."""

from typing import NamedTuple

import numpy as np

from separatrix._core.types import Array, Floats, Ints
from separatrix._models.kernel.smo.problem import Dual
from separatrix._numerics.pointers import window
from separatrix._runtime.jit import jit_inline

# Up to this many rows, the working set is the whole problem.
WHOLE = 256


class WorkingSet(NamedTuple):
    members: Ints  # with room for the largest set
    chosen: Array  # by row: whether it is a member
    keys: Floats  # each group's worst violation, at either end
    candidates: Ints  # the rows that have them, then the last round's members twice


def working_set(n: int) -> WorkingSet:
    """Return an empty working set. More rows make a round dearer, and so allow a larger one."""
    size = n if n <= WHOLE else min(n // 2, 512 if n < 25000 else 1024)
    lists = np.empty(size + 2), np.empty(3 * size + 2, np.int64)
    return WorkingSet(np.arange(size), np.zeros(n, bool), *lists)


@jit_inline
def select(dual: Dual, chosen: WorkingSet, before: int, moved: int) -> tuple[float, int]:
    """Refill the working set, and return the KKT violation and the set's size.

    It had `before` members, of which `moved` moved; it gets room for a few more than that. Up to
    half are bad violators at either end. The rest stay from the last round, free multipliers
    first, which stops the rounds from undoing each other's work.
    """
    _, lo, hi, beta, g = dual
    members, taken, keys, rows = chosen
    n, size = len(g), 64 + 32 * (moved // 24)
    size = size if size < len(members) < n else len(members)
    # Rows are dealt into groups, and each group puts up its worst. That vectorises, as a search
    # for the worst of all does not, and gives a set of fixed size however many gradients tie.
    groups, rise, fall = (size + 3) // 4, -np.inf, -np.inf
    for end in range(2):
        sign, worst = 1.0 - 2 * end, window(keys, end * groups, groups)
        owners = window(rows, end * groups, groups)
        for k in range(groups):
            worst[k] = -np.inf
        for first in range(0, n, groups):
            width = groups if first + groups < n else n - first
            slope, value = window(g, first, width), window(beta, first, width)
            bound = window(lo, first, width) if end else window(hi, first, width)
            for k in range(width):
                key, can_move = sign * slope[k], sign * (bound[k] - value[k]) > 0
                key = key if can_move else -np.inf
                owners[k] += (first + k - owners[k]) & -np.int64(key > worst[k])
                worst[k] = key if key > worst[k] else worst[k]
        rise, fall = fall, -np.inf
        for k in range(groups):
            fall = worst[k] if worst[k] > fall else fall
    if len(members) == n:
        return rise + fall, n

    for k in range(2 * groups):
        if not keys[k] + (fall if k < groups else rise) > 0:
            rows[k] = -1
    for k in range(before):
        row = members[k]
        rows[2 * groups + k] = row if lo[row] < beta[row] < hi[row] else -1
        rows[2 * groups + before + k], taken[row] = row, False
    count = 0
    for k in range(2 * groups + 2 * before):
        if rows[k] >= 0 and count < size and not taken[rows[k]]:
            members[count], taken[rows[k]] = rows[k], True
            count += 1
    return rise + fall, count
