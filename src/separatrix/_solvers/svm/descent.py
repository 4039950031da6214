"""Drives the compiled rounds of SMO: slices of work, threads, and the float type of the kernel."""

import math

import numpy as np

from separatrix._math.rows import Rows
from separatrix._runtime.threads import parallel_map
from separatrix._solvers.svm.cache import RowCache, row_cache
from separatrix._solvers.svm.resources import Resources
from separatrix._solvers.svm.rounds import Dual, Move, follow, run_rounds
from separatrix._types import Floats, Ints

# Work, in the rough nanoseconds of `run_rounds`, between looks at the clock and at Ctrl-C.
_SLICE = 3e7
# Less work than this is not worth waking another thread for.
_WORTH_SHARING = 2e5
# Up to this many rows, the working set is the whole problem.
WHOLE = 256
# Rows of a kernel tile, outside a round.
_SOURCES = 192
# The violation starts at 2. Until it falls below this, support vectors are still being found.
_SETTLING = 1.5
# Rows this close to violating are not set aside.
_NEAR = 0.05


def start_dual(index: Ints, y: Floats, U: Floats) -> Dual:
    """Return the problem at β = 0."""
    n = len(y)
    bound = y * U
    lo, hi = np.minimum(bound, 0.0), np.maximum(bound, 0.0)
    return Dual(index, lo, hi, np.zeros(n), y.copy(), _no_members(n))


def _no_members(n: int) -> Ints:
    """Return an empty working set. More rows make a round dearer, so the set grows with them."""
    size = n if n <= WHOLE else 128 if n < 1800 else 256 if n < 6000 else 512 if n < 25000 else 1024
    return np.full(size, -1)


class Descent:
    """SMO on one problem, with kernel values in float32 or float64.

    Once most rows sit at a bound and far from the margin, the rest become a problem of their
    own, with its own `Descent`. The rows set aside catch up when that is solved ("shrinking").
    """

    def __init__(self, resources: Resources, dual: Dual, single: bool) -> None:
        self._resources = resources
        self._dual = dual
        self.single = single
        self._rows = resources.rows32 if single else resources.space.rows
        self._entry_cost = resources.entry_cost * (1 if single else 2)
        self._cache = self._empty_cache()
        self._steps = 0
        self._inner: Descent | None = None
        self._active = dual.data_rows[:0]

    def advance(self, tol: float, max_steps: int, max_work: float) -> tuple[float, int, float]:
        """Do a slice of work; return the KKT violation last seen, the steps and the work.

        When the violation is within `tol`, β and the gradient are up to date for every row.
        """
        resources, dual = self._resources, self._dual
        if self._inner is not None:
            violation, steps, work = self._inner.advance(tol, max_steps, max_work)
            if violation > tol:
                return violation, steps, work
            self.catch_up()
            return math.inf, steps, work
        violation, steps, work, move = run_rounds(
            resources.space.formula,
            self._rows,
            dual,
            self._cache,
            self._entry_cost,
            tol,
            max_steps,
            min(max_work, _SLICE / 4),
            _WORTH_SHARING if resources.threads > 1 else _SLICE,
        )
        if len(move.fresh) or len(move.held_slots):
            _follow(resources, self._rows, [move], self._cache.values, dual.data_rows, dual.g)
        self._steps += steps
        if tol < violation < _SETTLING and len(dual.g) > 8 * WHOLE:
            self._shrink_if_it_pays(violation, work / max(steps, 1))
        return violation, steps, work

    def catch_up(self) -> None:
        """Bring β and the gradient up to date for every row."""
        if self._inner is None:
            return
        self._inner.catch_up()
        dual, part = self._dual, self._inner._dual
        delta = part.beta - dual.beta[self._active]
        moved = np.flatnonzero(delta)
        aside = np.delete(np.arange(len(dual.g)), self._active)
        g = dual.g[aside]
        _subtract(
            self._resources,
            self._rows,
            part.data_rows[moved],
            delta[moved],
            dual.data_rows[aside],
            g,
        )
        dual.g[aside], dual.g[self._active], dual.beta[self._active] = g, part.g, part.beta
        # The inner problem has written over the cache's memory.
        self._inner, self._cache = None, self._empty_cache()

    def _shrink_if_it_pays(self, violation: float, work_per_step: float) -> None:
        index, lo, hi, beta, g, _ = self._dual
        can_rise, can_fall = beta < hi, beta > lo
        free = np.count_nonzero(can_rise & can_fall)
        if self._cache.row_of[-1:].tolist() == [-1]:
            # The cache has room to spare, so few rows are still to be computed.
            work_per_step = min(work_per_step, 0.1 * len(g))
        # Expect as many steps again. Against that, every free row must be computed anew.
        if work_per_step * self._steps < 0.5 * free * len(g) * self._entry_cost:
            return
        top, bottom = np.where(can_rise, g, -np.inf), np.where(can_fall, g, np.inf)
        active = np.flatnonzero((top > bottom.min() - _NEAR) | (bottom < top.max() + _NEAR))
        if len(active) <= len(g) // 2:
            members = _no_members(len(active))
            part = Dual(index[active], lo[active], hi[active], beta[active], g[active], members)
            self._active, self._inner = active, Descent(self._resources, part, self.single)

    def _empty_cache(self) -> RowCache:
        n, dtype = len(self._dual.g), self._rows.dense.dtype
        memory = self._resources.cache_memory(n * n * dtype.itemsize) if n > WHOLE else np.empty(0)
        return row_cache(memory, n, dtype)


def _subtract(
    resources: Resources, rows: Rows, sources: Ints, beta: Floats, targets: Ints, g: Floats
) -> None:
    """Subtract K[targets, sources] β from g. Both lists name rows of the data."""
    nowhere = np.full(_SOURCES, -1)
    moves = [
        Move(sources[k : k + _SOURCES], beta[k : k + _SOURCES], nowhere, sources[:0], beta[:0])
        for k in range(0, len(sources), _SOURCES)
    ]
    if moves:
        _follow(resources, rows, moves, np.empty((0, 0), rows.dense.dtype), targets, g)


def _follow(
    resources: Resources, rows: Rows, moves: list[Move], store: Floats, index: Ints, g: Floats
) -> None:
    """Apply moves to g in ranges of rows: one a thread, or more if a call would outlast a slice."""
    n, first = len(g), moves[0]
    work = n * (len(first.fresh) * resources.entry_cost + len(first.held_slots) * 0.2)
    threads = max(1, min(resources.threads, int(2 * work * len(moves) / _WORTH_SHARING)))
    ranges = threads * max(1, math.ceil(work / _SLICE / threads))
    width = 64 * max(math.ceil(n / ranges / 64), 1)

    def follow_from(start: int) -> None:
        stop = min(start + width, n)
        for move in moves:
            resources.monitor.check()
            follow(resources.space.formula, rows, move, store, index, g, start, stop)

    parallel_map(follow_from, range(0, n, width), threads, resources.monitor.cancel)
