"""The outer level of SMO, for the problem in `dual`.

A round picks a working set, makes its small kernel block, solves it, and then brings the whole
gradient g = y − Kβ up to date, for which it needs kernel rows only of the multipliers that moved.
The block and the update are jobs in numbered parts, which any number of threads may take. Each
number is computed by one thread in a fixed order, so the result does not depend on the threads.
"""

from typing import Any, NamedTuple

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.kernel.smo.cache import RowCache, admit
from separatrix._models.kernel.smo.problem import Dual
from separatrix._models.kernel.smo.subproblem import smo
from separatrix._models.kernel.smo.working_set import WorkingSet, select
from separatrix._models.kernel.tiles import Across, Down, Formula, Keep, Scratch, sweep
from separatrix._numerics.pointers import window
from separatrix._numerics.rows import Rows
from separatrix._runtime.atomics import DONE, TAKEN, call, claim, count, read
from separatrix._runtime.jit import jit_bare, jit_inline

# Work is counted in rough nanoseconds; unlike a clock, the count is repeatable. This is the work
# of using a cached kernel value, and the most that may pass with no return to Python.
HELD_COST, LONGEST = 0.25, 5e7
# The work of fetching a value for the block from the cache.
_FETCH_COST = 1.2
# A working set is solved to this share of its violation; the rest of the rows have moved by then.
_REDUCTION = 0.1
# The rows of one part: of the block, and of the gradient at most.
_BLOCK_PART, _UPDATE_PART = 64, 1536

# Places on the board, beyond the counters of parts taken and done. The job is written down before
# its parts are offered, and stays until they are done.
OFFERED, DISMISSED = 32, 48
_IS_BLOCK, _FIRST, _WIDTH, _SIZE, _FRESH, _HELD, _MOVED = range(33, 40)


class Round(NamedTuple):
    """What the threads of a round share. Its lists start with the rows that the cache lacks."""

    board: Ints
    K: Floats
    local: Floats  # for `smo`
    numbers: Floats  # the working set's lo, hi, β and g
    sources: Ints  # data rows
    slots: Ints  # in the block or the cache; −1 for nowhere
    minus_delta: Floats


def new_round(size: int, dtype: Any) -> Round:
    # Spare columns keep the rows of K from competing for the same places in a core's cache.
    K = np.empty((size, size + 16), dtype)
    lists = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
    return Round(np.zeros(64, np.int64), K, np.empty(4 * size, dtype), np.empty(4 * size), *lists)


class Orders(NamedTuple):
    tol: float
    max_steps: int
    max_work: float
    entry_cost: float  # the work of one kernel value
    keep_all: bool  # whether to cache rows at a bound, as well as free ones
    threads: int
    yield_address: int


@jit_inline
def _offer(board: Ints, is_block: bool, rows: int, width: int) -> None:
    board[_IS_BLOCK], board[_FIRST], board[_WIDTH] = is_block, board[OFFERED], width
    count(board, OFFERED, (rows + width - 1) // width)


@jit_inline
def _plan_block(
    dual: Dual, members: Ints, size: int, cache: RowCache, job: Round, dear: bool
) -> None:
    fresh = 0
    for a in range(size):
        if cache.slot_of[members[a]] < 0 or not dear:
            members[a], members[fresh] = members[fresh], members[a]
            job.sources[fresh], job.slots[fresh] = dual.data_rows[members[fresh]], fresh
            fresh += 1
    job.board[_FRESH] = fresh


@jit_inline
def _fetch_block(members: Ints, cache: RowCache, job: Round, start: int, stop: int) -> None:
    """Fill those of the block's rows that the cache holds, and their mirror image."""
    K, fresh, n = job.K, job.board[_FRESH], len(cache.slot_of)
    for a in range(start if start > fresh else fresh, stop):
        held = window(cache.values, cache.slot_of[members[a]] * n, n)
        row = window(K, a * K.shape[1], job.board[_SIZE])
        for b in range(len(row)):
            row[b] = held[np.uint64(members[b])]
        for b in range(fresh):
            K[b, np.uint64(a)] = row[b]


@jit_inline
def _solve_block(dual: Dual, members: Ints, job: Round, tol: float, max_steps: int) -> int:
    size = job.board[_SIZE]
    lo, hi = window(job.numbers, 0, size), window(job.numbers, size, size)
    beta, g = window(job.numbers, 2 * size, size), window(job.numbers, 3 * size, size)
    for a in range(size):
        row = members[a]
        lo[a], hi[a], beta[a], g[a] = dual.lo[row], dual.hi[row], dual.beta[row], dual.g[row]
    whole = size == len(dual.g)
    allowed = 200 * size if whole else 20 * size
    allowed = allowed if allowed < max_steps else max_steps
    return smo(job.K, lo, hi, beta, g, job.local, 0.9 * tol, 0.0 if whole else _REDUCTION, allowed)


@jit_inline
def _plan_update(
    dual: Dual, chosen: WorkingSet, cache: RowCache, job: Round, keep_all: bool
) -> None:
    """Store the new multipliers. Rows to compute and rows held are listed from opposite ends."""
    size = job.board[_SIZE]
    fresh, held, tries = 0, size, len(cache.row_of)
    for a in range(size):
        row, beta = chosen.members[a], job.numbers[2 * size + a]
        minus_delta, dual.beta[row] = dual.beta[row] - beta, beta
        if minus_delta == 0:
            continue
        if cache.slot_of[row] >= 0:
            at = held = held - 1
        else:
            at, fresh = fresh, fresh + 1
            if keep_all or dual.lo[row] < beta < dual.hi[row]:
                tries = admit(cache, row, dual, chosen.chosen, tries)
        job.sources[at], job.slots[at] = dual.data_rows[row], cache.slot_of[row]
        job.minus_delta[at] = minus_delta
    job.board[_FRESH], job.board[_HELD] = fresh, size - held
    job.board[_MOVED] = fresh + size - held


@jit_inline
def _add_held(cache: RowCache, job: Round, start: int, g: Floats) -> None:
    """Add −δ times the cached rows to g, four a pass, so that g is stored less often."""
    n, last = len(cache.slot_of), job.board[_SIZE] - 1
    for a in range(last + 1 - job.board[_HELD], last + 1, 4):
        # Past the end of the list, the first row stands in with no weight.
        b, c, d = a + (a < last), a + 2 * (a + 1 < last), a + 3 * (a + 2 < last)
        wa, wb = job.minus_delta[a], job.minus_delta[b] * (b > a)
        wc, wd = job.minus_delta[c] * (c > a), job.minus_delta[d] * (d > a)
        Ka = window(cache.values, job.slots[a] * n + start, len(g))
        Kb = window(cache.values, job.slots[b] * n + start, len(g))
        Kc = window(cache.values, job.slots[c] * n + start, len(g))
        Kd = window(cache.values, job.slots[d] * n + start, len(g))
        for k in range(len(g)):
            g[k] += wa * Ka[k] + wb * Kb[k] + wc * Kc[k] + wd * Kd[k]


@jit_inline
def _do_part(
    formula: Formula,
    rows: Rows,
    dual: Dual,
    members: Ints,
    cache: RowCache,
    job: Round,
    scratch: Scratch,
    part: int,
) -> None:
    board, n = job.board, len(dual.g)
    fresh, end = board[_FRESH], board[_SIZE] if board[_IS_BLOCK] else n
    start = part * board[_WIDTH]
    stop = start + board[_WIDTH] if start + board[_WIDTH] < end else end
    g, no_places = window(dual.g, start, stop - start), window(members, 0, 0)
    if board[_IS_BLOCK]:
        _fetch_block(members, cache, job, start, stop)
        first, width, weighted = start, (stop if stop < fresh else fresh) - start, 0
        targets, store, stride = window(job.sources, 0, fresh), window(job.K, 0, 0), job.K.shape[1]
    else:
        _add_held(cache, job, start, g)
        first, width, weighted = 0, fresh, fresh
        targets = window(dual.data_rows, start, stop - start)
        store, stride = window(cache.values, start, 0), n
    if width > 0:
        across = Across(window(job.minus_delta, 0, weighted), g)
        down = Down(no_places, no_places, g, g, stride)
        keep = Keep(window(job.slots, first, width), store, stride)
        sources = window(job.sources, first, width)
        sweep(formula, rows, targets, rows, sources, scratch, across, down, keep)


@jit_bare
def run_rounds(
    formula: Formula,
    rows: Rows,
    dual: Dual,
    chosen: WorkingSet,
    cache: RowCache,
    job: Round,
    scratch: Scratch,
    orders: Orders,
    leads: bool,
) -> tuple[bool, float, int, float]:
    """Run rounds until the KKT violation is within `tol`, or the steps or the work are used up.

    One thread `leads`; any others only take parts, until they are dismissed. Returns whether it
    ended between rounds (else it must be called again), the violation, the steps and the work.
    """
    board, n, cost = job.board, len(dual.g), orders.entry_cost
    steps, work, busy = 0, 0.0, 0.0
    while busy < LONGEST and not read(board, DISMISSED):
        ticket, offered = read(board, TAKEN), read(board, OFFERED)
        if ticket < offered:
            if claim(board, TAKEN, ticket):
                part = ticket - board[_FIRST]
                busy += leads * board[_WIDTH] * (board[_FRESH] * cost + board[_HELD] * HELD_COST)
                _do_part(formula, rows, dual, chosen.members, cache, job, scratch, part)
                count(board, DONE, 1)
        elif not leads or read(board, DONE) < offered:
            call(orders.yield_address)
        elif board[_IS_BLOCK]:
            size = board[_SIZE]
            taken = _solve_block(dual, chosen.members, job, orders.tol, orders.max_steps - steps)
            _plan_update(dual, chosen, cache, job, orders.keep_all)
            steps += taken if taken else 1
            work += n * (board[_FRESH] * cost + board[_HELD] * HELD_COST + 2.0) + 2000
            work += size * size * (cost if cost < _FETCH_COST else _FETCH_COST) + taken * (
                40 + 0.4 * size
            )
            parts = orders.threads * (1 + n // (orders.threads * _UPDATE_PART))
            _offer(board, False, n, (n // parts // 16 + 1) * 16)
        else:
            violation, size = select(dual, chosen, board[_SIZE], board[_MOVED])
            board[_SIZE] = size
            if not violation > orders.tol or steps >= orders.max_steps or work >= orders.max_work:
                count(board, DISMISSED, 1)
                return True, violation, steps, work
            _plan_block(dual, chosen.members, size, cache, job, cost > _FETCH_COST)
            _offer(board, True, size, _BLOCK_PART)
    count(board, DISMISSED, 1)
    return False, np.inf, steps, work
