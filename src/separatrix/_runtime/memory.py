"""Measure the free memory, and refuse a request that cannot fit before it allocates."""

from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

from separatrix._core.errors import DataError

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for versions 2 and 1 of Linux's control groups: the file that holds the limit, and
# the count in `memory.stat` of the memory that the system cannot reclaim.
_NAMES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def free_memory() -> int:
    """Return the bytes that this process can still use, within a container's or job's limit."""
    free = int(psutil.virtual_memory().available)
    for limit, folder, name in _limits():
        with suppress(OSError, KeyError, ValueError):
            counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            free = min(free, max(limit - int(counts[name]), 0))
    return free


@cache
def _limits() -> list[tuple[int, Path, str]]:
    """Return the limits of this process's control group and those above it. psutil reads none."""
    found, lines = [], []
    with suppress(OSError):
        lines = _MEMBERSHIP.read_text().splitlines()
    for _, controller, group in (line.split(":", 2) for line in lines):
        if controller not in _NAMES:
            continue
        (file, name), own = _NAMES[controller], PurePosixPath(group.lstrip("/"))
        for folder in (_GROUPS / controller / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError):  # No limit is "max", or else a huge number.
                if (limit := int((folder / file).read_text())) < psutil.virtual_memory().total:
                    found.append((limit, folder, name))
    return found


def require_memory(numbers: int, what: str, advice: str) -> None:
    """Raise `DataError` unless that many float64 numbers fit in the memory that is free."""
    needed = 8 * numbers
    if needed > 2**26 and needed > (free := free_memory()):
        raise DataError(
            f"{what} needs about {needed / 2**30:,.1f} GB of memory, and {free / 2**30:,.1f} GB"
            f" is free. {advice}"
        )
