"""The search for the loosest tol at which each linear solver comes close enough to the optimum.

There are many variants and tolerances, so each runs in a process forked from one that holds the
data and the common imports, and is stopped once it is too slow to win.
"""

import math
import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks import Unavailable
from benchmarks.datasets import Array
from benchmarks.linear_solvers import Fit, Variant, fitter
from benchmarks.machine import thread_counts
from benchmarks.process import peak_megabytes
from benchmarks.quality.linear import Weights, objective
from benchmarks.rounds import OURS
from benchmarks.timing import timed

_LOOSEST, _TIGHTEST = -1, 12  # digits of tol
_WARM_UP_ROWS = 300
LONG_FIT = 3  # seconds; a longer fit is run no more often than a ratio needs
# Above this many numbers, a peer is first tried with all threads; below, with one.
_LARGE = 2e6


class Run(NamedTuple):
    seconds: float
    excess: float  # over the optimum, relative
    megabytes: float  # by which the fit raised the process's peak


@dataclass
class Problem:
    """One workload, and the optimum with a free intercept (True) and a penalised one (False)."""

    X: Any
    y: Array
    loss: str
    optima: dict[bool, float] = field(default_factory=dict)

    @property
    def max_excess(self) -> float:
        return 1e-3 if self.loss == "hinge" else 1e-6

    def excess(self, weights: Weights, free: bool) -> float:
        return objective(weights, self.X, self.y, self.loss, free) / self.optima[free] - 1

    def fitter(self, variant: Variant) -> AbstractContextManager[Fit]:
        return fitter(variant, self.loss)


def loosest(
    attempt: Callable[[float], Run | None], digits: float, max_excess: float
) -> float | None:
    """Return the fewest digits of tol, in halves, that meet `max_excess` in the time allowed.

    `attempt` gives None for a fit that was too slow; a looser one may still do.
    """
    too_few, enough, found = _LOOSEST - 0.5, _TIGHTEST + 0.5, None
    while enough - too_few > 0.5:
        run = attempt(digits)
        if run is not None and not run.excess <= max_excess:
            too_few = digits
        else:
            enough, found = digits, digits if run else found
        digits = too_few + 1 if digits == too_few else enough - 1
        if not too_few < digits < enough:
            digits = (too_few + enough) / 2
    return found


def should_give_up(runs: Sequence[Run | None], max_excess: float, is_steady: bool) -> bool:
    """Tell whether to give a solver up: if two tolerances were too slow, or it has stalled.

    A solver that `is_steady` gains from every tighter tol, until it meets its own limit on passes.
    """
    short = [
        run.excess for run in runs if run and run.excess > max_excess and run.seconds > LONG_FIT
    ]
    has_stalled = is_steady and len(short) > 1 and short[-1] > short[-2] / 2
    return has_stalled or sum(run is None for run in runs) >= 2


def _serve(pipe: Any, problem: Problem, variant: Variant, digits: float, repeat: bool) -> None:
    try:
        X, tol = variant.prepare(problem.X), 10**-digits
        firsts = np.unique(problem.y, return_index=True)[1][:_WARM_UP_ROWS]
        few = np.union1d(firsts, np.arange(0, len(problem.y), 1 + len(problem.y) // _WARM_UP_ROWS))
        with problem.fitter(variant) as fit:
            fit(variant.prepare(problem.X[few][:, :_WARM_UP_ROWS]), problem.y[few], 0.1)
            before, call = peak_megabytes(), partial(fit, X, problem.y, tol)
            pipe.send("started")
            weights, seconds = timed(call) if repeat else _best_of_two(call)
            pipe.send("ended")
        grown = peak_megabytes() - before
        pipe.send(Run(seconds, problem.excess(weights, variant.free_intercept), grown))
    except Unavailable as reason:
        pipe.send(reason)
    except (ArithmeticError, ValueError) as error:
        if variant.library == OURS:
            raise
        pipe.send(Unavailable(f"it failed ({error})"))


def _best_of_two(call: Callable[[], Weights]) -> tuple[Weights, float]:
    """A forked process's first call is slowed by page faults, which matters if it is short."""
    times: list[float] = []
    while not times or (len(times) < 2 and times[0] < 0.1):
        start, weights = perf_counter(), call()
        times.append(perf_counter() - start)
    return weights, min(times)


@contextmanager
def _child(*arguments: Any) -> Iterator[Any]:
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(theirs, *arguments))
    child.start()
    theirs.close()
    try:
        yield ours
    finally:
        for worker in psutil.Process(child.pid).children(recursive=True):  # joblib's, if any
            with suppress(psutil.NoSuchProcess):
                worker.terminate()  # Its resource tracker outlives this, and cleans up.
        child.kill()
        child.join()


def run_once(
    problem: Problem, variant: Variant, digits: float, time_limit: float | None
) -> Run | None:
    """Fit in a process of its own. With no `time_limit`, a quick fit is repeated."""
    with _child(problem, variant, digits, time_limit is None) as pipe:
        while isinstance(message := pipe.recv(), str):
            if message == "started" and not pipe.poll(time_limit):
                return None
    if isinstance(message, Unavailable):
        raise message
    return message


class Search:
    """Finds the variants that come close enough to the optimum, each with its tol and time."""

    def __init__(self, problem: Problem, first_time_limit: float) -> None:
        self.problem, self.first_time_limit = problem, first_time_limit
        self.found: dict[Variant, Run] = {}
        self.stopped: dict[Variant, float] = {}  # with the seconds that each needs at least
        self.skipped: dict[str, str] = {}

    @property
    def finished(self) -> dict[Variant, float]:
        return {variant: run.seconds for variant, run in self.found.items()}

    @property
    def best(self) -> float:
        return min((s for e, s in self.finished.items() if e.library != OURS), default=math.inf)

    def add(self, variant: Variant, is_known: bool = False) -> Variant | None:
        """Search for the tol, unless it `is_known` to be the loosest and still does."""
        time_limit = min(1.2 * self.best + min(self.best + 0.1, 0.5), self.first_time_limit)
        runs: dict[float, Run | None] = {}

        def attempt(digits: float) -> Run | None:
            if digits in runs:
                return runs[digits]
            give_up = should_give_up(
                list(runs.values()), self.problem.max_excess, "dual" in variant.solver
            )
            runs[digits] = None if give_up else run_once(self.problem, variant, digits, time_limit)
            return runs[digits]

        try:
            digits: float | None = variant.digits
            run = attempt(variant.digits) if is_known else None
            if not is_known or (run and not run.excess <= self.problem.max_excess):
                digits = loosest(attempt, variant.digits, self.problem.max_excess)
        except Unavailable as reason:
            self.skipped[f"{variant.library} ({variant.solver}, {variant.dtype})"] = str(reason)
            return None
        if digits is None or (run := runs[digits]) is None:
            print(f"  {variant.library} ({variant.label}): given up", file=sys.stderr)
            if None in runs.values():  # Just above the tightest tol that fell short may be enough.
                short = [each.seconds for each in runs.values() if each]
                self.stopped[variant] = max(short, default=time_limit)
            return None
        variant = variant._replace(digits=digits)
        self.found[variant] = run
        print(f"  {variant.library} ({variant.label}): {run.seconds:.3g} s", file=sys.stderr)
        return variant

    def add_peers(self, peers: Sequence[Variant]) -> None:
        counts = thread_counts()
        first = counts[-1] if self.problem.X.size > _LARGE else 1
        found = [self.add(peer._replace(threads=first)) for peer in peers]
        fastest = sorted(filter(None, found), key=self.finished.__getitem__)[:2]
        for peer in fastest:
            if peer.free_intercept and self.finished[peer] < 2 * self.best:
                peer = self.add(peer._replace(dtype="float32")) or peer
                for threads in set(counts) - {first}:
                    self.add(peer._replace(threads=threads), is_known=True)
