"""What the two-class problems of one fit share: the data, the limits, threads and memory."""

import threading
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np

from separatrix._core.types import Floats
from separatrix._models.kernel.kernels import FeatureSpace
from separatrix._models.kernel.tiles import PRECOMPUTED, Scratch, scratch_for
from separatrix._numerics.rows import Rows
from separatrix._runtime.cached import cached_property
from separatrix._runtime.memory import free_memory
from separatrix._runtime.monitor import Monitor

_MB = 2**20
# A cheap kernel value is quicker to compute again than to fetch from main memory.
_CHEAP_ENTRY = 1.5
_CHEAP_CACHE = 32 * _MB


@dataclass(frozen=True)
class Settings:
    tol: float
    max_iter: int | None  # for each pair of classes
    cache_size: float | None  # megabytes, for all threads together
    threads: int
    # Trials serve only to compare settings: they come one C after another, end on the KKT
    # violation alone, and are not checked in float64.
    trial: bool = False


class Resources:
    """Made once for a set of problems, of which `at_once` run at the same time."""

    def __init__(
        self,
        space: FeatureSpace,
        settings: Settings,
        monitor: Monitor,
        problems: Iterable[Hashable],
        at_once: int,
    ) -> None:
        self.space = space
        self.settings = settings
        self.monitor = monitor
        self.unfinished = set(problems)  # As the last ones end, the rest get their threads.
        self.problems = len(self.unfinished)
        self._at_once = at_once
        self._local, self._lock = threading.local(), threading.Lock()
        self._rows32: Rows | None = None
        rows = space.rows
        per_number = 0.045 if rows.is_sparse else 0.021
        # Rough nanoseconds for one kernel value in float32.
        self.entry_cost = 0.5 + per_number * rows.mean_length
        if space.formula.kind == PRECOMPUTED:
            self.entry_cost = 1.0

    def threads_for(self, worthwhile: float) -> int:
        """Return the threads for a step of one problem, which has work for so many."""
        running = min(self._at_once, len(self.unfinished))
        return max(1, min(self.settings.threads // running, int(worthwhile)))

    def rows(self, single: bool) -> Rows:
        if not single:
            return self.space.rows
        # A cached property would let each thread make a copy of its own.
        with self._lock:
            if self._rows32 is None:
                self._rows32 = self.space.rows.to_float32(self.settings.threads)
            return self._rows32

    def scratch(self, single: bool) -> Scratch:
        """Return the calling thread's own."""
        own = vars(self._local).setdefault("scratch", {})
        if single not in own:
            own[single] = scratch_for(self.space.formula, self.rows(single))
        return cast("Scratch", own[single])

    @cached_property
    def float32_errors(self) -> Floats:
        return self.space.float32_errors()

    @cached_property
    def magnitudes(self) -> Floats:
        return self.space.magnitudes()

    @cached_property
    def roundings(self) -> Floats:
        return self.space.roundings()

    @cached_property
    def memory_limit(self) -> int:
        """The bytes that one problem may spend on kernel values."""
        size, free = self.settings.cache_size, free_memory()
        total = min(2048 * _MB, free / 4) if size is None else min(size * _MB, free)
        return int(total) // self._at_once

    def cache_memory(self, wanted: int) -> Floats:
        """Return up to `wanted` bytes. A thread reuses its own, since new pages are slow."""
        if self.entry_cost < _CHEAP_ENTRY:
            wanted = min(wanted, _CHEAP_CACHE)
        numbers = min(wanted, self.memory_limit) // 8
        if len(getattr(self._local, "memory", ())) <= numbers:
            self._local.memory = np.empty(numbers + 1)
        return np.asarray(self._local.memory[:numbers])
