"""Running a function in a fresh process, so that no library inherits another's threads or heap."""

import faulthandler
import math
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from benchmarks import Unavailable

T = TypeVar("T")

_ROOT = Path(__file__).parent.parent
_MOST_ATTEMPTS = 3
_TIMEOUT_FILE = "BENCHMARK_TIMEOUT_FILE"  # names the file for the answer of a job that is stopped


def in_fresh_process(job: Callable[[], T], *, forked: bool = False) -> tuple[T, float]:
    """Return what `job` returns in a new interpreter, and that process's peak megabytes.

    `job` must pickle: a module's function, or a `functools.partial` of one. `Unavailable` passes
    through; any other failure prints its traceback and raises `CalledProcessError`.

    A `forked` process is a copy of one that has done nothing but import scikit-learn, which
    takes longer than many fits do.
    """
    paths = os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")]))
    with TemporaryDirectory() as folder:
        job_file, timeout_file = Path(folder, "job.pickle"), Path(folder, "stopped.pickle")
        job_file.write_bytes(pickle.dumps(job, pickle.HIGHEST_PROTOCOL))
        start = _fork if forked and sys.platform == "linux" else _spawn
        status = start(
            job_file, {**os.environ, "PYTHONPATH": paths, _TIMEOUT_FILE: str(timeout_file)}
        )
        if status == -signal.SIGILL:
            raise Unavailable("it needs instructions that this processor lacks")
        if status == 1 and timeout_file.exists():
            job_file = timeout_file
        elif status:
            raise subprocess.CalledProcessError(status, __name__)
        value, peak = pickle.loads(job_file.read_bytes())
    if isinstance(value, Unavailable):
        raise value
    return value, peak


def in_warm_process(job: Callable[[], T], *, forked: bool = False) -> tuple[T, float]:
    """Do as `in_fresh_process`, and again if Numba compiled, which costs time and memory."""
    for _ in range(_MOST_ATTEMPTS):
        (value, cold), peak = in_fresh_process(partial(_noting_compilation, job), forked=forked)
        if not cold:
            return value, peak
    raise Unavailable(
        "it compiles in every process: is the source changing, or the cache unusable?"
    )


@contextmanager
def limited(seconds: float, otherwise: object) -> Iterator[None]:
    """End this fresh process if the block takes over `seconds`; its job then gives `otherwise`."""
    if seconds == math.inf:
        yield
        return
    timeout_file = Path(os.environ[_TIMEOUT_FILE])
    timeout_file.write_bytes(pickle.dumps((otherwise, peak_megabytes())))
    with Path(os.devnull).open("w") as nowhere:
        # This watchdog needs no GIL, so it ends a peer's compiled loop too.
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
            timeout_file.unlink()


def _noting_compilation(job: Callable[[], T]) -> tuple[T, bool]:
    from numba.core.event import install_recorder

    with install_recorder("numba:compile") as compilations:
        return job(), bool(compilations.buffer)


def _spawn(job_file: Path, environment: dict[str, str]) -> int:
    command = [sys.executable, "-m", __name__, str(job_file)]
    # Standard output is for the tables alone.
    return subprocess.run(command, env=environment, stdout=2, check=False).returncode


def _fork(job_file: Path, environment: dict[str, str]) -> int | None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["sklearn.svm"])
    child = context.Process(target=_serve_forked, args=(job_file, environment))
    child.start()
    try:
        child.join()
    finally:
        child.kill()
    return child.exitcode


def _serve_forked(job_file: Path, environment: dict[str, str]) -> None:
    os.environ.clear()  # It is the server's, which may be out of date.
    os.environ.update(environment)
    os.dup2(2, 1)
    _serve(job_file)


def peak_megabytes() -> float:
    """Return the most memory that this process has held."""
    if sys.platform == "linux":
        # Not ru_maxrss, which starts from the parent's size here.
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 2**10
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _serve(job_file: Path) -> None:
    faulthandler.enable()  # so that a crash in compiled code says where
    with job_file.open("rb") as file:
        job = pickle.load(file)
    try:
        value = job()
    except Unavailable as reason:
        value = reason
    peak = peak_megabytes()
    job_file.write_bytes(pickle.dumps((value, peak)))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
