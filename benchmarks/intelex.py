"""scikit-learn-intelex, which hands work that it cannot do to scikit-learn without a word."""

import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from logging.handlers import BufferingHandler
from sys import maxsize

from benchmarks import Unavailable

INTELEX = "scikit-learn-intelex"


@contextmanager
def own_code_only() -> Iterator[None]:
    """Raise `Unavailable` unless intelex loads, and its log shows that it did the block's work."""
    if find_spec("sklearnex") is None:
        if platform.machine() not in ("x86_64", "AMD64"):
            raise Unavailable(f"it does not support {platform.machine()} processors")
        raise Unavailable("it is not installed (the `bench` extra has it, for Linux and Windows)")
    try:
        import sklearnex  # noqa: F401
    except (ImportError, OSError) as error:
        raise Unavailable(f"it does not load here ({error})") from error

    log, logger = BufferingHandler(maxsize), logging.getLogger("sklearnex")
    handlers, level = logger.handlers, logger.level
    logger.handlers = [log]
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers = handlers
        logger.setLevel(level)
    messages = [record.getMessage() for record in log.buffer]
    if fallback := next((message for message in messages if "fallback" in message), None):
        raise Unavailable(f"it did not run its own code ({fallback})")
    if not any("running accelerated version" in message for message in messages):
        raise Unavailable("its log does not show that it ran its own code")
