"""The cluster that `--cluster` names: one of our own on this machine, or a running scheduler."""

import logging
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

from separatrix._core.errors import ParameterError, SeparatrixError
from separatrix._runtime.threads import thread_count
from separatrix._version import __version__

# Seconds to wait for a scheduler, and then for its first worker.
PATIENCE = 10
# Local workers get this many times as long, since they have to start.
_STARTUP_FACTOR = 12
# The interpreter and the work on one block need most of this.
_MIN_WORKER_BYTES = 2**30
# The fraction of the workers' memory that may go to blocks which could be made again.
_KEPT_SHARE = 0.3
_LOOPBACK = "127.0.0.1"
_WORKER_ENVIRONMENT = {
    "POLARS_MAX_THREADS": "1",
    # Dask's own setting hands every freed array back to the system, which doubles a pass's time.
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}
# Like Dask's default client, the last of these serves every thread.
_CLIENTS: list[Any] = []
_NO_LARGE_GRAPH_WARNING = {"distributed.admin.large-graph-warning-threshold": "1PB"}


def current_client() -> Any:
    """Return the client of `connected`, or None outside it."""
    return _CLIENTS[-1] if _CLIENTS else None


def worker_memory() -> float:
    """Return the bytes that the workers may use together; 0 if there are none, or no limit."""
    if (client := current_client()) is None:
        return 0
    return float(sum(client.run(_memory_limit).values()))


def fits_on_workers(size: float) -> bool:
    """Tell whether blocks of this many bytes in all are worth keeping between passes."""
    return size < _KEPT_SHARE * worker_memory()


@contextmanager
def connected(cluster: str | None) -> Iterator[None]:
    """Work on the cluster "local", on the one at an address, or with None on no cluster."""
    if cluster is None:
        yield
        return
    try:
        import dask
        from distributed import KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise SeparatrixError(
            '--cluster needs Dask. Install the dask extra, as pip install ".[dask]" in a clone'
            " does."
        ) from None
    with ExitStack() as stack:
        stack.enter_context(_silenced())
        # Tuning sends each worker its rows on purpose.
        stack.enter_context(dask.config.set(_NO_LARGE_GRAPH_WARNING))
        address = cluster
        if cluster == "local":
            address = stack.enter_context(local_cluster(_worker_count())).scheduler_address
        # A client that was lost can leave itself as Dask's default.
        stack.enter_context(dask.config.set(scheduler=dask.config.get("scheduler", None)))
        client = stack.enter_context(_client(address))
        _CLIENTS.append(client)
        stack.callback(_CLIENTS.remove, client)
        try:
            _check_workers(client, cluster)
            yield
        except KilledWorker:
            raise SeparatrixError(
                "Several workers died on the same block, most likely for lack of memory. Give"
                " each more, or use a smaller --basis."
            ) from None
        except Exception as error:
            # A client that lost its scheduler between two passes fails in many ways.
            is_lost = client.status != "running" and not isinstance(error, SeparatrixError)
            if not (is_lost or isinstance(error, CommClosedError | CancelledError)):
                raise
            raise SeparatrixError(f"Lost the cluster {cluster}. See its scheduler's log.") from None


@contextmanager
def local_cluster(workers: int, memory_limit: int | str = "auto") -> Iterator[Any]:
    """Run worker processes of one thread each. Every port is on the loopback interface."""
    import dask
    from distributed import LocalCluster

    with ExitStack() as stack:
        # Dask sets variables such as OMP_NUM_THREADS in this process when it starts a worker.
        stack.callback(_restore_environment, before := dict(os.environ))
        setting = "distributed.nanny.pre-spawn-environ"
        parent = dask.config.get("temporary-directory", None)
        temporary = tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
        folder = stack.enter_context(temporary)
        environment = {**dask.config.get(setting), **_WORKER_ENVIRONMENT}
        stack.enter_context(dask.config.set({setting: environment, "temporary-directory": folder}))
        # Freed arrays stay in a worker's heap for reuse, so one that paused would never resume.
        stack.enter_context(dask.config.set({"distributed.worker.memory.pause": False}))
        with _sigint_blocked():
            cluster = LocalCluster(
                n_workers=0,
                threads_per_worker=1,
                memory_limit=_memory_per_worker(workers)
                if memory_limit == "auto"
                else memory_limit,
                host=_LOOPBACK,
                # These serve HTTP even with no dashboard, and by default on every interface.
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
        cluster.scale(workers)
        try:
            cluster.wait_for_workers(workers, timeout=_STARTUP_FACTOR * PATIENCE)
        except TimeoutError:
            raise SeparatrixError(
                f"The workers did not start within {_STARTUP_FACTOR * PATIENCE:g} seconds. Check"
                " Dask's settings and the free memory, or ask for fewer with OMP_NUM_THREADS."
            ) from None
        _restore_environment(before)
        yield cluster


def _worker_count() -> int:
    from distributed.system import MEMORY_LIMIT

    return max(min(thread_count(None), int(MEMORY_LIMIT // _MIN_WORKER_BYTES)), 1)


def _memory_per_worker(workers: int) -> int:
    from distributed.system import MEMORY_LIMIT

    return int(MEMORY_LIMIT // workers)


@contextmanager
def _sigint_blocked() -> Iterator[None]:
    """Block Ctrl-C in the workers, which would each print a traceback. We close them instead.

    They inherit the signal mask of the thread that starts them, which inherits ours.
    """
    if not hasattr(signal, "pthread_sigmask") or threading.current_thread().daemon:
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Starting it later would unblock the signal.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)


@contextmanager
def _silenced() -> Iterator[None]:
    """Dask logs, with tracebacks, the failures that we report in a sentence."""
    loggers = [logging.getLogger(name) for name in ("distributed", "tornado", "asyncio")]
    with ExitStack() as stack:
        for logger in loggers:
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


def _client(address: str) -> Any:
    import asyncio

    from distributed import Client
    from distributed.comm import get_address_host_port

    try:
        port = get_address_host_port(address)[1]
    except (ValueError, NotImplementedError):
        port = 0
    if not 0 < port < 2**16:
        raise ParameterError(
            f"--cluster takes local, or a scheduler's address such as tcp://HOST:8786; not"
            f" {address!r}."
        )
    try:
        asyncio.run(asyncio.wait_for(_handshake(address), PATIENCE))
        return Client(address, timeout=PATIENCE)
    except (OSError, TypeError) as error:  # TypeError: tls:// with no certificates.
        why = f" ({error})" if isinstance(error, TypeError) else ""
        raise SeparatrixError(
            f"No Dask scheduler answered at {address} within {PATIENCE} seconds{why}. Check the"
            " address and that `dask scheduler` runs there, or give --cluster local."
        ) from None


async def _handshake(address: str) -> None:
    """Dask's client waits for ever on a port that accepts a connection and never replies."""
    from distributed import Security
    from distributed.comm import connect

    await (await connect(address, PATIENCE, **Security().get_connection_args("client"))).close()


def _check_workers(client: Any, cluster: str) -> None:
    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        raise SeparatrixError(
            f"No worker joined the scheduler at {cluster} within {PATIENCE} seconds. Start some"
            " with `dask worker ADDRESS`."
        ) from None
    # The function is sent whole, since a worker may lack this package.
    versions = client.run(lambda: __import__("separatrix").__version__, on_error="return")
    for worker, version in versions.items():
        if version != __version__:
            found = f"Separatrix {version}" if isinstance(version, str) else "no Separatrix"
            raise SeparatrixError(f"The worker {worker} has {found}. Install {__version__} there.")


def _memory_limit(dask_worker: Any) -> int:
    return int(dask_worker.memory_manager.memory_limit or 0)
