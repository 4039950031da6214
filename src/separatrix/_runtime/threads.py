"""A thread pool for compiled calls, and a limit of one thread on the BLAS calls that they make.

Numba's `parallel=True` aborts under two Python threads or after a fork, and a threaded BLAS is
very slow on small blocks when a core is busy.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from separatrix._runtime.monitor import Cancelled

T = TypeVar("T")
R = TypeVar("R")

# Threads start only when needed, so this is a ceiling and costs nothing.
_MAX_THREADS = 256


class _Shared:
    """The process-wide state, made afresh in a forked child, where no thread survives."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="separatrix")
        self.lock = threading.Lock()
        self.blas_users = 0
        self.blas_limit: Any = None


_shared = _Shared()


def _after_fork() -> None:
    global _shared
    if _shared.blas_users:
        _shared.blas_limit.restore_original_limits()
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def thread_count(n_jobs: int | None) -> int:
    """Return the number of threads that `n_jobs` asks for; negative values count as in joblib."""
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
    # joblib passes its limit to its worker processes through this variable too.
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(_cores(), int(limit)) if limit.isdecimal() and int(limit) > 0 else _cores()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is process-wide, so the last user restores it."""
    shared = _shared
    with shared.lock:
        if shared.blas_users == 0:
            shared.blas_limit = _blas().limit(limits=1)
        shared.blas_users += 1
    try:
        yield
    finally:
        with shared.lock:
            shared.blas_users -= 1
            if shared.blas_users == 0:
                shared.blas_limit.restore_original_limits()


def parallel_map(
    function: Callable[[T], R],
    items: Sequence[T],
    threads: int,
    on_failure: Callable[[], None] = lambda: None,
) -> list[R]:
    """Return `function` of each item, using the calling thread and up to `threads` − 1 others.

    After an exception or Ctrl-C no further item starts, and `on_failure` is called to cancel those
    that are running. The first exception is raised once they have ended. Calls may nest.
    """
    if threads <= 1 or len(items) <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    failures: list[BaseException] = []
    positions = iter(range(len(items)))

    def fail(error: BaseException) -> None:
        failures.append(error)
        on_failure()

    def work() -> None:
        try:
            for position in positions:
                if failures:
                    return
                results[position] = function(items[position])
        except BaseException as error:
            fail(error)

    def assist(busy: threading.Lock) -> None:
        with busy:
            work()

    # A helper holds its lock while it works. One that starts after the end finds nothing to do.
    helpers = [threading.Lock() for _ in range(min(threads, len(items)) - 1)]
    try:
        for busy in helpers:
            _shared.pool.submit(assist, busy)
    except RuntimeError:
        pass  # The system has no more threads, or the main thread has ended. Fewer will do.
    except KeyboardInterrupt as error:
        fail(error)
    work()
    for busy in helpers:
        try:
            _wait_for(busy)
        except KeyboardInterrupt as error:
            fail(error)
            _wait_for(busy)
    if failures:
        # A nested call cancels the job before its own exception gets here, so it may not be first.
        raise min(failures, key=lambda error: isinstance(error, Cancelled))
    return results


def _wait_for(busy: threading.Lock) -> None:
    with busy:
        pass
