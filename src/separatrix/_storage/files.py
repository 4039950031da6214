"""Writing a file so that it is either whole and new, or as it was."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from separatrix._tables.paths import expanded


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream to a temporary file, which takes the place of `path` if all goes well."""
    given = expanded(path)
    try:
        if given.exists() and not given.is_file():  # A device or a pipe cannot be renamed over.
            with given.open("wb") as stream:
                yield stream
            return
        target = given.resolve()
        temporary = _beside(target)
        try:
            with temporary.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            temporary.replace(target)
        finally:
            with suppress(OSError):
                temporary.unlink()
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the error that `replacing` would raise after the work is done."""
    given = expanded(path)
    try:
        if given.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if given.is_file() or not given.exists():
            probe = _beside(given.resolve())
            probe.touch(exist_ok=False)
            probe.unlink()
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
