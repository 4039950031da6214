"""Calls into libraries that do not return to Python until they have finished.

Such a call runs in a thread of its own, so that the caller still hears Ctrl-C. That thread is then
left to finish unheeded; it does not keep the process alive.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from typing import TypeVar

from separatrix._runtime.threads import single_threaded_blas

R = TypeVar("R")

POLL_SECONDS = 0.1
# A matrix of fewer columns is factored in a moment, and BLAS's threads cost more than they gain.
_LARGE = 1000


def started(function: Callable[[], R]) -> Future[R]:
    outcome: Future[R] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], name="separatrix", daemon=True).start()
    return outcome


def blas_for(columns: int) -> AbstractContextManager[None]:
    """Hold BLAS to one thread, unless it is to work on a dense square of so many columns."""
    return single_threaded_blas() if columns < _LARGE else nullcontext()


def factoring(columns: int, function: Callable[[], R]) -> R:
    """Return the result of a function that factors a matrix of that many columns."""
    if columns < _LARGE:
        return function()
    outcome = started(function)
    while not wait([outcome], POLL_SECONDS).done:  # On some systems no signal ends a plain wait.
        pass
    return outcome.result()
