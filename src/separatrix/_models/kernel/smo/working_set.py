"""Working set selection for the outer loop, after ThunderSVM: many violators at a time."""

from typing import NamedTuple

import numpy as np

from separatrix._core.types import Array, Floats, Ints
from separatrix._models.kernel.smo.problem import Variables
from separatrix._numerics.pointers import window
from separatrix._runtime.jit import jit_inline

# Up to this many variables, the working set is the whole problem.
SMALL_PROBLEM = 256
_MAX_MEMBERS = 1024


class WorkingSet(NamedTuple):
    members: Ints  # with room for the largest set
    is_member: Array  # by variable
    keys: Floats  # each group's worst violation upwards, then downwards
    candidates: Ints  # the variables that have them, then the previous members twice


def empty_working_set(n: int) -> WorkingSet:
    size = n if n <= SMALL_PROBLEM else min(n // 2, _MAX_MEMBERS)
    scratch = np.empty(size + 2), np.empty(3 * size + 2, np.int64)
    return WorkingSet(np.arange(size), np.zeros(n, bool), *scratch)


@jit_inline
def select(
    variables: Variables, working_set: WorkingSet, old_size: int, moved: int
) -> tuple[float, int]:
    """Refill the working set, and return the KKT violation and the set's size.

    `moved` of the previous members changed, and the new set has room for a few more than that. Up
    to half are strong violators. The rest stay from the previous set, free variables first, which
    stops one iteration from undoing the work of the last.
    """
    _, lower, upper, beta, gradient = variables
    members, is_member, keys, candidates = working_set
    n, size = len(beta), 64 + 32 * (moved // 24)
    size = size if size < len(members) < n else len(members)
    # Partition the variables, and take each group's maximal violator. That vectorises, as a search
    # for the worst of all does not, and gives a set of fixed size however many gradients tie.
    groups, up, down = (size + 3) // 4, -np.inf, -np.inf
    for downwards in range(2):
        sign, worst = 1.0 - 2 * downwards, window(keys, downwards * groups, groups)
        owners = window(candidates, downwards * groups, groups)
        for k in range(groups):
            worst[k] = -np.inf
        for first in range(0, n, groups):
            width = groups if first + groups < n else n - first
            slope, value = window(gradient, first, width), window(beta, first, width)
            bound = window(lower, first, width) if downwards else window(upper, first, width)
            for k in range(width):
                key, can_move = -sign * slope[k], sign * (bound[k] - value[k]) > 0
                key = key if can_move else -np.inf
                owners[k] += (first + k - owners[k]) & -np.int64(key > worst[k])
                worst[k] = key if key > worst[k] else worst[k]
        up, down = down, -np.inf
        for k in range(groups):
            down = worst[k] if worst[k] > down else down
    if len(members) == n:
        return up + down, n

    for k in range(2 * groups):
        if not keys[k] + (down if k < groups else up) > 0:  # It is in no violating pair.
            candidates[k] = -1
    for k in range(old_size):
        old = members[k]
        candidates[2 * groups + k] = old if lower[old] < beta[old] < upper[old] else -1
        candidates[2 * groups + old_size + k], is_member[old] = old, False
    count = 0
    for k in range(2 * groups + 2 * old_size):
        if candidates[k] >= 0 and count < size and not is_member[candidates[k]]:
            members[count], is_member[candidates[k]] = candidates[k], True
            count += 1
    return up + down, count


@jit_inline
def choose_sides(variables: Variables, members: Ints, epsilon: float) -> None:
    """Turn each folded variable that is at zero to the side on which it would move. See `folding`.

    The sides are judged against a level between the two ends of the KKT violation. So the variables
    that make the violation are never on the hidden side, and `select` measures it exactly.
    """
    _, lower, upper, beta, gradient = variables
    level, free = 0.0, 0
    for k in members:
        if lower[k] < beta[k] < upper[k]:
            level, free = level + gradient[k], free + 1
    if free:
        level /= free
    else:
        lowest, highest = np.inf, -np.inf
        for k in range(len(beta)):
            if beta[k] < upper[k] or beta[k] == 0:
                lowest = min(lowest, gradient[k] + (2 * epsilon if beta[k] == upper[k] else 0.0))
            if beta[k] > lower[k] or beta[k] == 0:
                highest = max(highest, gradient[k] - (2 * epsilon if beta[k] == lower[k] else 0.0))
        level = (lowest + highest) / 2
    for k in range(len(beta)):
        side = 1.0 if upper[k] > 0 else -1.0
        if (beta[k] == 0) & (side * (gradient[k] - level) > epsilon):
            lower[k], upper[k] = -upper[k], -lower[k]
            gradient[k] -= 2 * epsilon * side
