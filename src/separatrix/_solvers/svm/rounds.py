"""The outer level of SMO, for the SVM's dual:

    maximise yᵀβ − ½ βᵀKβ   subject to   lo ≤ β ≤ hi,  Σ β = 0.

A round picks a working set, solves it on its own small kernel block, and then brings the whole
gradient g = y − Kβ up to date. Only that last part touches all rows, and it needs kernel rows
only for the multipliers that moved, so they come from one matrix product.
"""

from typing import NamedTuple

import numpy as np

from separatrix._math.kernels import Formula, kernel_tile
from separatrix._math.rows import Rows
from separatrix._runtime.jit import jit, jit_inner
from separatrix._solvers.svm.cache import RowCache, admit
from separatrix._solvers.svm.smo import smo
from separatrix._solvers.svm.working_set import select
from separatrix._types import Floats, Ints

# Columns of a kernel tile: with a working set's rows, it stays in a core's own cache.
TILE = 512
# A working set is solved to this share of its violation; the rest of the rows have moved by then.
_REDUCTION = 0.1


class Dual(NamedTuple):
    """The problem and the current point."""

    data_rows: Ints  # where each row of the problem is in the data
    lo: Floats
    hi: Floats
    beta: Floats
    g: Floats
    members: Ints  # the working set


class Move(NamedTuple):
    """A change of β that the gradient has yet to follow."""

    fresh: Ints  # data rows whose kernel rows must be computed
    fresh_delta: Floats
    fresh_slots: Ints  # where to keep each; −1 for nowhere
    held_slots: Ints  # kernel rows that the cache holds
    held_delta: Floats


@jit_inner
def _subtract_rows(K: Floats, rows: Ints, delta: Floats, start: int, g: Floats) -> None:
    """Subtract δ K[rows, start:] from g, four rows a pass, so that g is stored less often."""
    stop, fours = start + len(g), len(rows) // 4 * 4
    for a in range(0, fours, 4):
        p, q = K[rows[a], start:stop], K[rows[a + 1], start:stop]
        r, s = K[rows[a + 2], start:stop], K[rows[a + 3], start:stop]
        dp, dq, dr, ds = delta[a], delta[a + 1], delta[a + 2], delta[a + 3]
        for k in range(len(g)):
            g[k] -= dp * p[k] + dq * q[k] + dr * r[k] + ds * s[k]
    for a in range(fours, len(rows)):
        p, dp = K[rows[a], start:stop], delta[a]
        for k in range(len(g)):
            g[k] -= dp * p[k]


@jit
def follow(
    formula: Formula,
    rows: Rows,
    move: Move,
    store: Floats,
    index: Ints,
    g: Floats,
    start: int,
    stop: int,
) -> None:
    """Subtract K δ from g[start:stop]. Threads may take different ranges."""
    count = len(move.fresh)
    origin = start - start  # A literal 0 would be a type of its own, and compiled for again.
    in_order = np.empty(count, np.int64)
    for a in range(count):
        in_order[a] = a
    buffer = np.empty(count * min(TILE, stop - start), store.dtype)
    for left in range(start, stop if count else start, TILE):
        right = min(left + TILE, stop)
        tile = buffer[: count * (right - left)].reshape(count, right - left)
        kernel_tile(formula, rows, move.fresh, rows, index[left:right], tile)
        _subtract_rows(tile, in_order, move.fresh_delta, origin, g[left:right])
        for a in range(count):
            if move.fresh_slots[a] >= 0:
                kept = store[move.fresh_slots[a], left:right]
                for k in range(len(kept)):
                    kept[k] = tile[a, k]
    _subtract_rows(store, move.held_slots, move.held_delta, start, g[start:stop])


@jit_inner
def _block(
    formula: Formula, rows: Rows, index: Ints, members: Ints, cache: RowCache, costly: bool
) -> Floats:
    """Return the working set's kernel matrix, reordering `members` to put uncached rows first."""
    size = missing = len(members)
    if costly:  # Otherwise computing an entry is quicker than fetching it from memory.
        missing = 0
        for a in range(size):
            if cache.slot_of[members[a]] < 0:
                members[a], members[missing] = members[missing], members[a]
                missing += 1
    data_rows = np.empty(size, np.int64)
    for a in range(size):
        data_rows[a] = index[members[a]]
    K = np.empty((size, size), cache.values.dtype)
    if missing:
        kernel_tile(formula, rows, data_rows[:missing], rows, data_rows, K[:missing])
    for a in range(missing, size):
        slot = cache.slot_of[members[a]]
        for b in range(size):
            K[a, b] = cache.values[slot, members[b]]
    return K


@jit_inner
def _apply(dual: Dual, members: Ints, beta: Floats, cache: RowCache) -> Move:
    """Store the working set's new multipliers, and plan the gradient's update."""
    size = len(members)
    moved, delta = np.empty(size, np.int64), np.empty(size)
    fresh, held = 0, size  # The two kinds fill the arrays from opposite ends.
    for a, row in enumerate(members):
        if beta[a] != dual.beta[row]:
            if cache.slot_of[row] < 0:
                at, fresh = fresh, fresh + 1
            else:
                at = held = held - 1
            moved[at], delta[at] = row, beta[a] - dual.beta[row]
            dual.beta[row] = beta[a]
    admit(cache, moved[:fresh], dual.lo, dual.hi, dual.beta, moved[held:])
    slots = np.empty(size, np.int64)
    for at in range(size):
        if at < fresh or at >= held:
            slots[at], moved[at] = cache.slot_of[moved[at]], dual.data_rows[moved[at]]
    return Move(moved[:fresh], delta[:fresh], slots[:fresh], slots[held:], delta[held:])


@jit
def run_rounds(
    formula: Formula,
    rows: Rows,
    dual: Dual,
    cache: RowCache,
    entry_cost: float,
    tol: float,
    max_steps: int,
    max_work: float,
    hand_over: float,
) -> tuple[float, int, float, Move]:
    """Run rounds until the KKT violation is within `tol`, or the steps or the work are used up.

    Work is counted in rough nanoseconds, with `entry_cost` for a kernel value; unlike a clock,
    the count is repeatable. An update of more than `hand_over` work is left to the caller, to
    share among threads. Returns the violation last seen, the steps, the work and that update.
    """
    n, steps, work = len(dual.g), 0, 0.0
    none, no_delta = np.empty(0, np.int64), np.empty(0)
    while True:
        violation, size = select(dual.lo, dual.hi, dual.beta, dual.g, dual.members)
        if not violation > tol or steps >= max_steps or work >= max_work:
            return violation, steps, work, Move(none, no_delta, none, none, no_delta)
        members = dual.members[:size]
        K = _block(formula, rows, dual.data_rows, members, cache, entry_cost > 2.0)
        lo, hi, beta, g = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
        for a, row in enumerate(members):
            lo[a], hi[a], beta[a], g[a] = dual.lo[row], dual.hi[row], dual.beta[row], dual.g[row]
        reduction, allowed = (0.0, 200 * size) if size == n else (_REDUCTION, 20 * size)
        taken = smo(K, lo, hi, beta, g, 0.9 * tol, reduction, min(allowed, max_steps - steps))
        move = _apply(dual, members, beta, cache)
        update = n * (len(move.fresh) * entry_cost + len(move.held_slots) * 0.2)
        steps += max(taken, 1)
        work += update + 2.0 * (n + 1000) + size * size * entry_cost + taken * (40 + 0.5 * size)
        if update > hand_over:
            return violation, steps, work, move
        # A literal 0 is a type of its own to Numba, and would compile `follow` again.
        follow(formula, rows, move, cache.values, dual.data_rows, dual.g, n - n, n)
