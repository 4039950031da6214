"""Atomic file writes."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from separatrix._core.paths import expanded


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream to a temporary file, which takes the place of `path` if all goes well."""
    with _errors_about(path):
        if (target := _target(path)) is None:
            with expanded(path).open("wb") as stream:
                yield stream
            return
        temporary = _temporary_path(target)
        try:
            with temporary.open("xb") as stream:
                if target.exists():  # before any byte is written, in case the file is private
                    temporary.chmod(target.stat().st_mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            temporary.replace(target)
        finally:
            with suppress(OSError):
                temporary.unlink()


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the error that `atomic_write` would raise after the work is done."""
    with _errors_about(path):
        if (target := _target(path)) is not None:
            probe = _temporary_path(target)
            probe.touch(exist_ok=False)
            probe.unlink()


def _target(path: str | os.PathLike[str]) -> Path | None:
    """Return the file to rename over, or None for a device or a pipe."""
    given = expanded(path)
    if given.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if given.exists() and not given.is_file():
        return None
    # A rename would take no notice that the file is write-protected.
    if given.exists() and not os.access(given, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return Path(os.path.realpath(given))


@contextmanager
def _errors_about(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name the file as the user did. Some libraries' errors have a message but no errno."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _temporary_path(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
