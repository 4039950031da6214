"""Running a function in a fresh process, so that no library inherits another's threads or heap."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from benchmarks import Unavailable

T = TypeVar("T")

_ROOT = Path(__file__).parent.parent


def in_fresh_process(job: Callable[[], T]) -> tuple[T, float]:
    """Return what `job` returns in a new interpreter, and that process's peak megabytes.

    `job` must pickle: a module's function, or a `functools.partial` of one. `Unavailable` passes
    through; any other failure prints its traceback and raises `CalledProcessError`.
    """
    paths = os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")]))
    with TemporaryDirectory() as folder:
        mailbox = Path(folder, "job.pickle")
        mailbox.write_bytes(pickle.dumps(job, pickle.HIGHEST_PROTOCOL))
        child = subprocess.run(
            [sys.executable, "-m", __name__, mailbox],
            env={**os.environ, "PYTHONPATH": paths},
            stdout=2,  # Standard output is for the tables alone.
            check=False,
        )
        if child.returncode == -signal.SIGILL:
            raise Unavailable("it needs instructions that this processor lacks")
        child.check_returncode()
        value, peak = pickle.loads(mailbox.read_bytes())
    if isinstance(value, Unavailable):
        raise value
    return value, peak


def _peak_megabytes() -> float:
    if sys.platform == "linux":
        # Not ru_maxrss, which starts from the parent's size here.
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 2**10
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _serve(mailbox: Path) -> None:
    with mailbox.open("rb") as file:
        job = pickle.load(file)
    try:
        value = job()
    except Unavailable as reason:
        value = reason
    peak = _peak_megabytes()
    mailbox.write_bytes(pickle.dumps((value, peak)))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
