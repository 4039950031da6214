"""Numba's cache of compiled code, made safe for a disk that is full or read-only.

Numba uses only the first of its folders that it can write to, and lets a failed write end the call
that compiled. This cache also reads the read-only folders before that one, and may fail to write.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba.core import caching

from separatrix._runtime.cached import cached_property


def _even_if_read_only(locator: Any) -> Any:
    """Return a Numba cache for the folder that `locator` finds, without its trial write."""
    lenient = type(locator.__name__, (locator,), {"ensure_cache_path": lambda _: None})
    format = type("Format", (caching.CompileResultCacheImpl,), {"_locator_classes": [lenient]})
    return type("Cache", (caching.FunctionCache,), {"_impl_class": format})


# In order: NUMBA_CACHE_DIR, the package's `__pycache__`, and the user's cache folder.
_FOLDERS = [_even_if_read_only(locator) for locator in caching.CacheImpl._locator_classes[:3]]


class TolerantCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _caches(self) -> list[Any]:
        return list(self._located())

    def _located(self) -> Iterator[Any]:
        for kind in _FOLDERS:
            # The variable may not be set, there may be no source file, or the folder is read-only.
            with suppress(RuntimeError, OSError):
                yield (cache := kind(self._function))
                Path(cache.cache_path).mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=cache.cache_path).close()
                return

    def load_overload(self, signature: Any, context: Any) -> Any:
        for cache in self._caches:
            with suppress(OSError, EOFError, UnpicklingError):  # A crash may cut a file short.
                compiled = cache.load_overload(signature, context)
                # Two processes that save at the same moment can give one file two signatures.
                if compiled is not None and compiled.signature.args == tuple(signature):
                    return compiled
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        for cache in self._caches[-1:]:
            with suppress(OSError):
                try:
                    cache.save_overload(signature, compiled)
                except (EOFError, UnpicklingError):
                    cache.flush()
                    cache.save_overload(signature, compiled)
