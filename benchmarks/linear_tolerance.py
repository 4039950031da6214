"""The search for each linear entrant's loosest tol.

There are many entrants and tolerances, so each runs in a process forked from one that holds the
data and the common imports, and is stopped once it is too slow to win.
"""

import math
import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from benchmarks import Unavailable
from benchmarks.datasets import Array
from benchmarks.linear_solvers import Entrant, fitter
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
class Course:
    """One workload, and the optimum with a free intercept (True) and a penalised one (False)."""

    X: Any
    y: Array
    loss: str
    optima: dict[bool, float] = field(default_factory=dict)

    @property
    def target(self) -> float:
        return 1e-3 if self.loss == "hinge" else 1e-6

    def excess(self, weights: Weights, free: bool) -> float:
        return objective(weights, self.X, self.y, self.loss, free) / self.optima[free] - 1


def loosest(attempt: Callable[[float], Run | None], digits: float, target: float) -> float | None:
    """Return the fewest digits of tol, in halves, that reach the target in the time allowed.

    `attempt` gives None for a fit that was too slow; a looser one may still do.
    """
    short, ample, found = _LOOSEST - 0.5, _TIGHTEST + 0.5, None
    while ample - short > 0.5:
        run = attempt(digits)
        if run is not None and not run.excess <= target:
            short = digits
        else:
            ample, found = digits, digits if run else found
        digits = short + 1 if digits == short else ample - 1
        if not short < digits < ample:
            digits = (short + ample) / 2
    return found


def is_hopeless(runs: Sequence[Run | None], target: float, is_steady: bool) -> bool:
    """Tell whether to give a solver up: if two tolerances were too slow, or it has stalled.

    A solver that `is_steady` gains from every tighter tol, until it meets its own limit on passes.
    """
    short = [run.excess for run in runs if run and run.excess > target and run.seconds > LONG_FIT]
    has_stalled = is_steady and len(short) > 1 and short[-1] > short[-2] / 2
    return has_stalled or sum(run is None for run in runs) >= 2


def _serve(pipe: Any, course: Course, entrant: Entrant, digits: float, repeat: bool) -> None:
    try:
        X, tol = entrant.prepare(course.X), 10**-digits
        few = np.union1d(np.unique(course.y, return_index=True)[1], np.arange(_WARM_UP_ROWS))
        with fitter(entrant, course.loss) as fit:
            fit(entrant.prepare(course.X[few][:, :_WARM_UP_ROWS]), course.y[few], 0.1)
            before, call = peak_megabytes(), partial(fit, X, course.y, tol)
            pipe.send("started")
            weights, seconds = timed(call) if repeat else _best_of_two(call)
            pipe.send("ended")
        grown = peak_megabytes() - before
        pipe.send(Run(seconds, course.excess(weights, entrant.free_intercept), grown))
    except Unavailable as reason:
        pipe.send(reason)
    except (ArithmeticError, ValueError) as error:
        if entrant.library == OURS:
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
        child.kill()
        child.join()


def run_once(course: Course, entrant: Entrant, digits: float, patience: float | None) -> Run | None:
    """Fit in a process of its own. With no limit of `patience`, a quick fit is repeated."""
    with _child(course, entrant, digits, patience is None) as pipe:
        while isinstance(message := pipe.recv(), str):
            if message == "started" and not pipe.poll(patience):
                return None
    if isinstance(message, Unavailable):
        raise message
    return message


class Search:
    """Finds the entrants that reach the target, each with its tol and its time."""

    def __init__(self, course: Course, first_patience: float) -> None:
        self.course, self.first_patience = course, first_patience
        self.found: dict[Entrant, Run] = {}
        self.stopped: dict[Entrant, float] = {}  # with the seconds that each needs at least
        self.skipped: dict[str, str] = {}

    @property
    def finished(self) -> dict[Entrant, float]:
        return {entrant: run.seconds for entrant, run in self.found.items()}

    @property
    def best(self) -> float:
        return min((s for e, s in self.finished.items() if e.library != OURS), default=math.inf)

    def enter(self, entrant: Entrant, is_known: bool = False) -> Entrant | None:
        """Search for the tol, unless it `is_known` to be the loosest and still does."""
        patience = min(1.2 * self.best + min(self.best + 0.1, 0.5), self.first_patience)
        runs: dict[float, Run | None] = {}

        def attempt(digits: float) -> Run | None:
            if digits in runs:
                return runs[digits]
            in_vain = is_hopeless(list(runs.values()), self.course.target, "dual" in entrant.solver)
            runs[digits] = None if in_vain else run_once(self.course, entrant, digits, patience)
            return runs[digits]

        try:
            digits: float | None = entrant.digits
            run = attempt(entrant.digits) if is_known else None
            if not is_known or (run and not run.excess <= self.course.target):
                digits = loosest(attempt, entrant.digits, self.course.target)
        except Unavailable as reason:
            self.skipped[f"{entrant.library} ({entrant.solver}, {entrant.dtype})"] = str(reason)
            return None
        if digits is None or (run := runs[digits]) is None:
            print(f"  {entrant.library} ({entrant.label}): given up", file=sys.stderr)
            if None in runs.values():  # Just above the tightest tol that fell short may be enough.
                short = [each.seconds for each in runs.values() if each]
                self.stopped[entrant] = max(short, default=patience)
            return None
        entrant = entrant._replace(digits=digits)
        self.found[entrant] = run
        print(f"  {entrant.library} ({entrant.label}): {run.seconds:.3g} s", file=sys.stderr)
        return entrant

    def enter_all(self, peers: Sequence[Entrant]) -> None:
        counts = thread_counts()
        first = counts[-1] if self.course.X.size > _LARGE else 1
        found = [self.enter(peer._replace(threads=first)) for peer in peers]
        leaders = sorted(filter(None, found), key=self.finished.__getitem__)[:2]
        for peer in leaders:
            if peer.free_intercept and self.finished[peer] < 2 * self.best:
                peer = self.enter(peer._replace(dtype="float32")) or peer
                for threads in set(counts) - {first}:
                    self.enter(peer._replace(threads=threads), is_known=True)
