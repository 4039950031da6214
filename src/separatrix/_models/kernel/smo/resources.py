"""What the problems of one fit share: the kernel matrix, the limits, threads and memory."""

import threading
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from separatrix._core.types import Floats
from separatrix._models.kernel.matrix import KernelMatrix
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
    max_iter: int | None  # for each problem
    cache_size: float | None  # megabytes, for all threads together
    threads: int
    # A tuning trial serves only to compare settings. Trials come one C after another, end on the
    # KKT violation alone, and are not checked in float64.
    trial: bool = False


class SolverContext:
    """Made once for the `problems`, given by any keys, of which `concurrent` run at a time."""

    def __init__(
        self,
        kernel: KernelMatrix,
        settings: Settings,
        monitor: Monitor,
        problems: Iterable[Hashable] = (0,),
        concurrent: int = 1,
    ) -> None:
        self.kernel = kernel
        self.settings = settings
        self.monitor = monitor
        self.unfinished = set(problems)  # As the last ones end, the rest get their threads.
        self.n_problems = len(self.unfinished)
        self._concurrent = concurrent
        self._local = threading.local()

    @property
    def threads(self) -> int:
        """The threads that one problem may use now."""
        return max(1, self.settings.threads // min(self._concurrent, len(self.unfinished)))

    @cached_property
    def memory_limit(self) -> int:
        """The bytes that one problem may spend on kernel values."""
        size, free = self.settings.cache_size, free_memory()
        total = min(2048 * _MB, free / 4) if size is None else min(size * _MB, free)
        return int(total) // self._concurrent

    def cache_memory(self, wanted: int) -> Floats:
        """Return up to `wanted` bytes. A thread reuses its own, since new pages are slow."""
        if self.kernel.entry_cost < _CHEAP_ENTRY:
            wanted = min(wanted, _CHEAP_CACHE)
        numbers = min(wanted, self.memory_limit) // 8
        if len(getattr(self._local, "memory", ())) <= numbers:
            self._local.memory = np.empty(numbers + 1)
        return np.asarray(self._local.memory[:numbers])
