"""The time limit, cancellation and progress bar of one long job."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_OVERSEER: ContextVar["Monitor | None"] = ContextVar("overseer", default=None)


class Cancelled(Exception):
    """Ends a thread's share of a job that has already failed in another thread."""


class OutOfTime(Exception):
    """Ends a step that `max_time` has overtaken. `TimeoutError` may be a user's own, to pass on."""


class Monitor:
    """What solvers poll between slices of work, from any thread."""

    def __init__(
        self, max_time: float | None = None, show: Callable[[float], None] | None = None
    ) -> None:
        self._start = time.perf_counter()
        self._max_time = math.inf if max_time is None else max_time
        self._show = show
        self._cancelled = False
        self._overseer = _OVERSEER.get()
        self._lock = threading.Lock()
        self._done = 0.0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @property
    def seconds_left(self) -> float:
        return self._max_time - self.seconds

    def cancel(self) -> None:
        self._cancelled = True

    def check(self) -> None:
        """Raise `Cancelled` if the job has been given up."""
        if self._cancelled:
            raise Cancelled
        if self._overseer is not None:
            self._overseer.check()

    @contextmanager
    def overseeing(self) -> Iterator[None]:
        """Let jobs that this thread starts meanwhile be given up along with this one."""
        token = _OVERSEER.set(self)
        try:
            yield
        finally:
            _OVERSEER.reset(token)

    def out_of_time(self) -> bool:
        self.check()
        return self.seconds_left <= 0

    def advance(self, share: float) -> None:
        """Record that a further `share` of the whole job is done."""
        if self._show is not None:
            with self._lock:
                self._done += share
                self._show(min(self._done, 1.0))

    def gauge(self, share: float, tol: float) -> "Gauge":
        return Gauge(self, share, tol)


class Gauge:
    """Turns one subproblem's falling error into progress, on a logarithmic scale."""

    def __init__(self, monitor: Monitor, share: float, tol: float) -> None:
        self._monitor = monitor
        self._share = share
        self._digits = max(-math.log10(tol), 1.0)
        self._reached = 0.0

    def report(self, error: float) -> None:
        reached = 1.0 if error <= 0 else min(-math.log10(error) / self._digits, 1.0)
        if reached > self._reached:
            self._monitor.advance(self._share * (reached - self._reached))
            self._reached = reached

    def finish(self) -> None:
        self.report(0.0)


@contextmanager
def monitored(title: str, verbose: bool, max_time: float | None = None) -> Iterator[Monitor]:
    """Yield a monitor, with a bar on standard error if `verbose` and someone can watch it."""
    if not (verbose and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield Monitor(max_time)
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=1.0)
        yield Monitor(max_time, lambda done: bar.update(task, completed=done))
