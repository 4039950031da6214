"""The hardware and the library versions, without which a time means nothing."""

import os
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

_PACKAGES = ("separatrix", "numpy", "scipy", "numba")


def thread_counts() -> list[int]:
    """Return the counts worth trying for a peer: one, a thread a core, and all that we may use."""
    import joblib  # Late, here and below: a measured process imports this module too.

    return sorted({1, joblib.cpu_count(only_physical_cores=True), joblib.cpu_count()})


def describe(peers: Iterable[str]) -> dict[str, Any]:
    """Return this machine's facts, with the versions of those `peers` that are installed."""
    import psutil

    versions = {"python": platform.python_version()}
    for package in (*_PACKAGES, *peers):
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return {
        "processor": _processor(),
        "threads": thread_counts()[-1],
        "memory_gigabytes": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        "thread_limits": {k: v for k, v in os.environ.items() if k.endswith("_NUM_THREADS")},
        "versions": versions,
    }


def in_words(facts: dict[str, Any]) -> str:
    """Return what `describe` found, as a paragraph."""
    limits = "".join(f", {name}={value}" for name, value in facts["thread_limits"].items())
    versions = ", ".join(f"{name} {number}" for name, number in facts["versions"].items())
    return (
        f"{facts['processor']}, {facts['threads']} threads, {facts['memory_gigabytes']} GB,"
        f" {facts['system']}{limits}.\n{versions}."
    )


def _processor() -> str:
    try:
        info = Path("/proc/cpuinfo").read_text()
    except OSError:
        info = ""
    model = re.search(r"^model name\s*: (.+)", info, re.MULTILINE)
    name = model[1] if model else platform.processor() or platform.machine()
    # Virtual machines give a vague name, and the vector width matters most.
    widest = next((flag for flag in ("avx512f", "avx2", "asimd") if flag in info.split()), None)
    return f"{name} ({widest})" if widest else name
