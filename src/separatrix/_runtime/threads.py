"""A thread pool for compiled calls, and a limit of one thread on the BLAS calls that they make.

Numba's `parallel=True` aborts under two Python threads or after a fork, and a threaded BLAS is
very slow on small blocks when a core is busy.
"""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from threadpoolctl import OpenBLASController, ThreadpoolController

from separatrix._runtime.cgroups import cpu_quota
from separatrix._runtime.monitor import Cancelled

T = TypeVar("T")
R = TypeVar("R")

# Threads start only when needed, so this is a ceiling and costs nothing.
_MAX_THREADS = 256
_N_JOBS: ContextVar[int | None] = ContextVar("n_jobs", default=None)


class _Shared:
    """The process-wide state, made afresh in a forked child, where no thread survives."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="separatrix")
        self.lock = threading.Lock()
        self.blas_users = 0
        self.blas: list[Any] = []
        self.blas_counts: list[int] = []  # from before the first user


_shared = _Shared()


def _after_fork() -> None:
    global _shared
    if _shared.blas_users:
        _lift_limit(_shared.blas, _shared.blas_counts)
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@cache
def _cores() -> int:
    import joblib

    return math.ceil(min(int(joblib.cpu_count()), cpu_quota()))


@contextmanager
def default_n_jobs(n_jobs: int | None) -> Iterator[None]:
    """Give every `n_jobs` that is None this value, in this thread and those that it starts."""
    token = _N_JOBS.set(n_jobs or _N_JOBS.get())
    try:
        yield
    finally:
        _N_JOBS.reset(token)


def thread_count(n_jobs: int | None) -> int:
    """Return the number of threads that `n_jobs` asks for; negative values count as in joblib."""
    n_jobs = _N_JOBS.get() if n_jobs is None else n_jobs
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
    # joblib passes its limit to its worker processes through this variable too.
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(_cores(), int(limit)) if limit.isdecimal() and int(limit) > 0 else _cores()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Where the limit is process-wide, its last user lifts it."""
    shared, own = _shared, _libraries(per_thread=True)
    with shared.lock:
        if shared.blas_users == 0:
            shared.blas = _libraries(per_thread=False)
            shared.blas_counts = _set_limit(shared.blas)
        shared.blas_users += 1
    counts = _set_limit(own)
    try:
        yield
    finally:
        _set_counts(own, counts)
        with shared.lock:
            shared.blas_users -= 1
            if shared.blas_users == 0:
                _lift_limit(shared.blas, shared.blas_counts)


def with_callers_blas_limit(function: Callable[[], R]) -> Callable[[], R]:
    """Wrap a function for one of our threads, which inherits no per-thread limit by itself."""
    libraries = _libraries(per_thread=True)
    counts = [library.num_threads for library in libraries]

    def limited() -> R:
        _set_counts(libraries, counts)
        return function()

    return limited


@cache
def _blas(with_scipy: bool) -> list[Any]:
    """SciPy has a BLAS of its own. Every fit has loaded it; a prediction need not wait for it."""
    import_module("scipy.linalg" if with_scipy else "numpy")
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _libraries(per_thread: bool) -> list[Any]:
    """Return the BLAS libraries whose limit is per thread, or else those whose limit is not."""

    def is_per_thread(library: Any) -> bool:
        if library.internal_api == "openblas":  # Microsoft's OpenMP has one limit for the process.
            return library.threading_layer == "openmp" and sys.platform != "win32"
        return bool(library.internal_api == "mkl")

    return [
        library
        for library in _blas("scipy.linalg" in sys.modules)
        if is_per_thread(library) == per_thread
    ]


def _set_limit(libraries: list[Any]) -> list[int]:
    """Hold each library to one thread, and return the counts that they had."""
    counts = [library.num_threads for library in libraries]
    _set_counts(libraries, [1] * len(libraries))
    return counts


def _lift_limit(libraries: list[Any], counts: list[int]) -> None:
    """Restore the counts, but keep any that someone else has set in the meantime."""
    present = [library.num_threads for library in libraries]
    _set_counts(libraries, [a if b == 1 else b for a, b in zip(counts, present, strict=True)])


def _set_counts(libraries: list[Any], counts: list[int]) -> None:
    # threadpoolctl heeds only the first thread that sets a process-wide limit, until it is
    # released. Ours is set by one thread and lifted by any other, so none may keep control.
    for library, count in zip(libraries, counts, strict=True):
        if library.num_threads != count:
            OpenBLASController.clear_controlling_thread(force=True)
            library.set_num_threads(count)
            OpenBLASController.clear_controlling_thread(force=True)


def parallel_map(
    function: Callable[[T], R],
    items: Sequence[T],
    threads: int,
    on_failure: Callable[[], None] = lambda: None,
) -> list[R]:
    """Return `function` of each item, using the calling thread and up to `threads` − 1 others.

    After an exception or Ctrl-C no further item starts, and `on_failure` is called to cancel those
    that are running. The first exception is raised once they have ended. Calls may nest.
    Every thread sees the caller's context variables, such as `np.errstate`.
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

    limited_work = with_callers_blas_limit(work)

    def assist(busy: threading.Lock) -> None:
        with busy:
            limited_work()

    # A helper holds its lock while it works. One that starts after the end finds nothing to do.
    helpers = [threading.Lock() for _ in range(min(threads, len(items)) - 1)]
    try:
        for busy in helpers:
            _shared.pool.submit(copy_context().run, assist, busy)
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
