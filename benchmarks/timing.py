"""The clock: for a call, and for Numba's compilation."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import TypeVar

from benchmarks.process import in_fresh_process

T = TypeVar("T")


def timed(call: Callable[[], T], enough: float = 0.5) -> tuple[T, float]:
    """Return what `call` returns, and the median time of calls that fill `enough` seconds."""
    times: list[float] = []
    while True:
        start = perf_counter()
        value = call()
        times.append(perf_counter() - start)
        if sum(times) >= enough:
            return value, median(times)
        del value  # Two at once would raise the peak memory.


@contextmanager
def compiled(exercise: Callable[[], object]) -> Iterator[float]:
    """Yield the seconds that `exercise` spends compiling into an empty Numba cache.

    Processes started inside the block use that cache.
    """
    before = os.environ.get("NUMBA_CACHE_DIR")
    with TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        try:
            # Both processes pay for the imports, so the difference is the compilation.
            cold, warm = (in_fresh_process(partial(_once, exercise))[0] for _ in range(2))
            yield cold - warm
        finally:
            del os.environ["NUMBA_CACHE_DIR"]
            if before is not None:
                os.environ["NUMBA_CACHE_DIR"] = before


def _once(call: Callable[[], object]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start
