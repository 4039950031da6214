"""How many threads to use for steps that wait on each other, so that one held up stalls all."""

import sys
import time
from collections.abc import Callable

from separatrix._runtime.threads import parallel_map

# Windows counts a thread's CPU time in ticks of 1/64 s, so a measurement must span many of them.
_MIN_SECONDS = 0.25 if sys.platform == "win32" else 0.0
# After so many measurements with fewer threads, all of them are tried again.
_BACKOFF = 10


class AdaptiveThreads:
    """Keeps `count` to the number of cores that the threads have lately been given."""

    def __init__(self, most: int) -> None:
        self.count = self._most = most
        self._backoff, self._busy, self._seconds = 0, 0.0, 0.0

    def join(self, work: Callable[[int], None]) -> None:
        """Call `work` on `count` threads, each with its number."""

        def timed(thread: int) -> float:
            start = time.thread_time()
            work(thread)
            return time.thread_time() - start

        start = time.perf_counter()
        busy = sum(parallel_map(timed, range(self.count), self.count))
        self.record(busy, time.perf_counter() - start)

    def record(self, busy: float, seconds: float) -> None:
        """Note that the threads together used `busy` seconds of CPU time in so many `seconds`."""
        self._busy, self._seconds = self._busy + busy, self._seconds + seconds
        if self._seconds <= _MIN_SECONDS:
            return
        usable = max(int(self._busy / self._seconds + 0.35), 1)
        self._backoff, self._busy, self._seconds = self._backoff - 1, 0.0, 0.0
        if usable < self.count:
            self.count, self._backoff = usable, _BACKOFF
        elif self._backoff <= 0:
            self.count = self._most
