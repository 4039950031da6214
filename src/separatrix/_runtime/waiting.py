"""A call in a thread of its own, and a wait for it that Ctrl-C can end."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import TypeVar

R = TypeVar("R")

POLL_SECONDS = 0.1


def run_in_thread(
    function: Callable[[], R], name: str = "separatrix", daemon: bool = True
) -> Future[R]:
    outcome: Future[R] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], name=name, daemon=daemon).start()
    return outcome


def result_of(outcome: Future[R]) -> R:
    while not wait([outcome], POLL_SECONDS).done:  # On some systems no signal ends a plain wait.
        pass
    return outcome.result()
