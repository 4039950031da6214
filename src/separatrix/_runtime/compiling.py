"""Telling the user why the first run on a machine is slow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class _Once(event.Listener):  # type: ignore[misc]
    def __init__(self, tell: Callable[[], None]) -> None:
        self._pending = [tell]

    def on_start(self, _: Any) -> None:
        # Numba compiles under a lock, so two threads cannot both get here.
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def on_compiling(tell: Callable[[], None]) -> Iterator[None]:
    """Call `tell` once, if any code has to be compiled and not just loaded from the cache."""
    with event.install_listener("numba:compile", _Once(tell)):
        yield
