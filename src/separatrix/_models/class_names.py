"""What a message calls a class. `train` fits on class indices, which users never see."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from separatrix._core.types import Array

_NAMES: ContextVar[Array | None] = ContextVar("class_names", default=None)


@contextmanager
def using_class_names(names: Array) -> Iterator[None]:
    """Say that, in this thread, the labels of a fit are places in `names`."""
    token = _NAMES.set(names)
    try:
        yield
    finally:
        _NAMES.reset(token)


def names_of(classes: Array) -> list[Any]:
    """Return some of a fit's classes as the user knows them."""
    names = _NAMES.get()
    return list((classes if names is None else names[classes]).tolist())
