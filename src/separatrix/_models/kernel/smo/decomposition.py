"""Drives the compiled rounds of SMO: slices of work, threads, and the float type of the kernel."""

import math

import numpy as np

from separatrix._models.kernel.matrix import scores_at
from separatrix._models.kernel.smo.cache import RowCache, row_cache
from separatrix._models.kernel.smo.outer_loop import DISMISSED, Orders, new_round, run_rounds
from separatrix._models.kernel.smo.problem import Dual
from separatrix._models.kernel.smo.resources import Resources
from separatrix._models.kernel.smo.working_set import WHOLE, working_set
from separatrix._runtime.atomics import YIELD_ADDRESS
from separatrix._runtime.threads import parallel_map

# Work, in the rough nanoseconds of `run_rounds`, between looks at the clock and at shrinking.
_SLICE = 1.5e7
# A thread earns its keep if its share of a kernel row is this much work.
_WORTH_A_THREAD = 600
# A dearer kernel value is worth keeping even for a row at a bound.
_DEAR = 2.0
# The violation starts at 2. Until it falls below this, support vectors are still being found.
_SETTLING = 1.5
# Rows this close to violating are not set aside.
_NEAR = 0.05


class Descent:
    """SMO on one problem, with kernel values in float32 or float64.

    Once most rows sit at a bound and far from the margin, the rest become a problem of their
    own, with its own `Descent`. The rows set aside catch up when that is solved ("shrinking").
    """

    def __init__(self, resources: Resources, dual: Dual, single: bool) -> None:
        self._resources = resources
        self._dual = dual
        self.single = single
        self._rows = resources.rows(single)
        self._entry_cost = resources.entry_cost * (1 if single else 2)
        self._cache = self._empty_cache()
        self._chosen = working_set(len(dual.g))
        self._round = new_round(len(self._chosen.members), self._rows.dense.dtype)
        self._on_a_path = resources.settings.trial
        self._steps = 0
        self._inner: Descent | None = None
        self._active = dual.data_rows[:0]

    def advance(self, tol: float, max_steps: int, max_work: float) -> tuple[float, int, float]:
        """Do a slice of work; return the KKT violation, the steps and the work.

        When the violation is within `tol`, β and the gradient are up to date for every row.
        """
        if self._inner is not None:
            violation, steps, work = self._inner.advance(tol, max_steps, max_work)
            if violation > tol:
                return violation, steps, work
            self.catch_up()
            return math.inf, steps, work
        ended, violation, steps, work = False, math.inf, 0, 0.0
        while not ended:
            self._resources.monitor.check()
            ended, violation, taken, used = self._run(
                tol, max_steps - steps, min(max_work, _SLICE) - work
            )
            steps, work = steps + taken, work + used
        self._steps += steps
        if tol < violation < _SETTLING and len(self._dual.g) > 8 * WHOLE:
            self._shrink_if_it_pays(violation, work / max(steps, 1))
        return violation, steps, work

    def _run(self, tol: float, max_steps: int, max_work: float) -> tuple[bool, float, int, float]:
        resources, board = self._resources, self._round.board
        threads = resources.threads_for(len(self._dual.g) * self._entry_cost / _WORTH_A_THREAD)
        keep_all = self._entry_cost > _DEAR or self._on_a_path
        orders = Orders(
            tol, max_steps, max_work, self._entry_cost, keep_all, threads, YIELD_ADDRESS
        )
        state = self._rows, self._dual, self._chosen, self._cache, self._round

        def take_part(place: int) -> tuple[bool, float, int, float]:
            scratch = resources.scratch(self.single)
            return run_rounds(resources.space.formula, *state, scratch, orders, place == 0)

        def dismiss() -> None:
            board[DISMISSED] = 1

        board[DISMISSED] = 0
        return parallel_map(take_part, range(threads), threads, dismiss)[0]

    def estimate(self) -> Dual:
        """Return the present point, with the last gradient known for any rows set aside."""
        if self._inner is None:
            return self._dual
        part, beta, g = self._inner.estimate(), self._dual.beta.copy(), self._dual.g.copy()
        beta[self._active], g[self._active] = part.beta, part.g
        return self._dual._replace(beta=beta, g=g)

    def catch_up(self) -> None:
        """Bring β and the gradient up to date for every row."""
        if self._inner is None:
            return
        self._inner.catch_up()
        dual, part = self._dual, self._inner._dual
        delta = part.beta - dual.beta[self._active]
        moved = np.flatnonzero(delta)
        aside = np.delete(np.arange(len(dual.g)), self._active)
        dual.g[aside] -= scores_at(
            self._resources, self.single, dual.data_rows[aside], part.data_rows[moved], delta[moved]
        )
        dual.g[self._active], dual.beta[self._active] = part.g, part.beta
        # The inner problem has written over the cache's memory.
        self._inner, self._cache = None, self._empty_cache()

    def _shrink_if_it_pays(self, violation: float, work_per_step: float) -> None:
        index, lo, hi, beta, g = self._dual
        if self._on_a_path and len(self._cache.row_of) == len(g):
            return  # The next C will want the cached rows.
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
            part = Dual(index[active], lo[active], hi[active], beta[active], g[active])
            self._active, self._inner = active, Descent(self._resources, part, self.single)

    def _empty_cache(self) -> RowCache:
        n, dtype = len(self._dual.g), self._rows.dense.dtype
        memory = self._resources.cache_memory(n * n * dtype.itemsize) if n > WHOLE else np.empty(0)
        return row_cache(memory, n, dtype)
