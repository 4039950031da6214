"""A race to a given objective: find each entrant's loosest tol, then time the fastest.

There are many entrants and tolerances, so each runs in a process forked from one that holds the
data and the common imports, and is stopped once it is too slow to win.
"""

import math
import multiprocessing
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from benchmarks import Unavailable
from benchmarks.datasets import Array, Dataset
from benchmarks.linear_entrants import Entrant, fitter
from benchmarks.machine import thread_counts
from benchmarks.process import _peak_megabytes, in_fresh_process
from benchmarks.quality.linear import Weights, objective
from benchmarks.report import Report, by_workload, figure, table
from benchmarks.timing import timed
from benchmarks.turns import OURS, Standing, Timing

_LOOSEST, _TIGHTEST = -1, 12  # digits of tol
_WARM_UP_ROWS = 300
# Until some peer has finished, each may take this many times as long as our reference fit.
_FIRST_PATIENCE = 30
_MOST_SECONDS = 20
# A longer fit is timed by one call, so the search's own run counts as its first turn.
_ONE_CALL = 0.5
# A longer fit is not repeated unless a ratio may rest on it.
_LONG = 3
# Above this many numbers, a peer is first tried with all threads; below, with one.
_LARGE = 2e6


class Run(NamedTuple):
    seconds: float
    excess: float  # over the optimum, relative
    megabytes: float  # the peak, above the process's size before the fit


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
    short = [run.excess for run in runs if run and run.excess > target and run.seconds > _LONG]
    has_stalled = is_steady and len(short) > 1 and short[-1] > short[-2] / 2
    return has_stalled or sum(run is None for run in runs) >= 2


def _serve(pipe: Any, course: Course, entrant: Entrant, digits: float, repeat: bool) -> None:
    try:
        X, tol = entrant.prepare(course.X), 10**-digits
        few = np.union1d(np.unique(course.y, return_index=True)[1], np.arange(_WARM_UP_ROWS))
        with fitter(entrant, course.loss) as fit:
            fit(entrant.prepare(course.X[few][:, :_WARM_UP_ROWS]), course.y[few], 0.1)
            before, call = _peak_megabytes(), partial(fit, X, course.y, tol)
            pipe.send("started")
            weights, seconds = timed(call) if repeat else _best_of_two(call)
            pipe.send("ended")
        grown = _peak_megabytes() - before
        pipe.send(Run(seconds, course.excess(weights, entrant.free_intercept), grown))
    except Unavailable as reason:
        pipe.send(reason)
    except (ArithmeticError, ValueError) as error:
        if entrant.library == OURS:
            raise
        pipe.send(Unavailable(f"it failed in {entrant.dtype} ({error})"))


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


def _run(course: Course, entrant: Entrant, digits: float, patience: float | None) -> Run | None:
    """Fit in a process of its own. With no limit of `patience`, a quick fit is repeated."""
    with _child(course, entrant, digits, patience is None) as pipe:
        while isinstance(message := pipe.recv(), str):
            if message == "started" and not pipe.poll(patience):
                return None
    if isinstance(message, Unavailable):
        raise message
    return message


class _Search:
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
            runs[digits] = None if in_vain else _run(self.course, entrant, digits, patience)
            return runs[digits]

        try:
            digits: float | None = entrant.digits
            run = attempt(entrant.digits) if is_known else None
            if not is_known or (run and run.excess > self.course.target):
                digits = loosest(attempt, entrant.digits, self.course.target)
        except Unavailable as reason:
            self.skipped[f"{entrant.library} ({entrant.solver})"] = str(reason)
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


def _optimum(course: Course, free: bool) -> float:
    """Fit far tighter than the target. The harness computes the objective, as for any entrant."""
    from scipy import sparse

    from separatrix import LinearSVC, LogisticRegression

    X, ones = course.X, np.ones((len(course.y), 1))
    if not free:
        X = sparse.hstack([X, ones], "csr") if sparse.issparse(X) else np.hstack([X, ones])
    model = LogisticRegression() if course.loss == "log" else LinearSVC(loss=course.loss)
    model.set_params(tol=1e-4 if course.loss == "hinge" else 1e-8, fit_intercept=free).fit(
        X, course.y
    )
    assert model.certificate_.status == "optimal"
    weights = (model.coef_, model.intercept_) if free else (model.coef_[:, :-1], model.coef_[:, -1])
    return objective(Weights(*weights), course.X, course.y, course.loss, free)


def _race(course: Course, peers: Sequence[Entrant], runs: int) -> dict[str, Any]:
    import sklearn.linear_model  # noqa: F401  (once here, and not in every child)

    start = perf_counter()
    for free in {True, *(peer.free_intercept for peer in peers)}:
        course.optima[free] = _optimum(course, free)
    search = _Search(course, min(_FIRST_PATIENCE * (perf_counter() - start), _MOST_SECONDS))
    ours = search.enter(Entrant(OURS, "defaults", -math.log10(course.target) - 1))
    assert ours is not None
    search.enter_all(peers)
    ranked = sorted(search.finished, key=search.finished.__getitem__)
    rivals = [e for e in ranked if e.library != OURS and search.finished[e] < 1.2 * search.best]
    turns: dict[Entrant, list[Any]] = {
        each: [search.found[each]] * (search.finished[each] >= _ONE_CALL)
        for each in [ours, *rivals[: 1 if search.best > _LONG else 2]]
    }
    for turn in range(runs):
        for entrant, history in turns.items():
            if len(history) == turn:
                history.append(_run(course, entrant, entrant.digits, None))
    stopped = {} if rivals else search.stopped
    return {"turns": turns, "tried": search.finished, "stopped": stopped, "skipped": search.skipped}


def _first_use() -> None:
    from separatrix import LinearSVC, LogisticRegression

    X = np.random.default_rng(0).normal(size=(_WARM_UP_ROWS, 20))
    for model in (LogisticRegression(), LinearSVC(), LinearSVC(loss="hinge")):
        model.fit(X, X[:, 0] > 0).fit(X, X[:, :3].argmax(axis=1))


def race(
    workloads: Mapping[str, tuple[Callable[[], Dataset], str]],
    peers: Callable[[Dataset, str], Sequence[Entrant]],
    runs: int,
) -> Iterator[Report]:
    """Run workloads, each a loader and a loss, against the peers that can fit them."""

    def measure(name: str, data: Dataset) -> dict[str, Any]:
        print(f"{name}:", file=sys.stderr)
        course = Course(data.X, data.y, workloads[name][1])
        result, _ = in_fresh_process(partial(_race, course, peers(data, course.loss), runs))
        return result | {"target": course.target}

    return by_workload(workloads, lambda name: workloads[name][0](), measure, _present, _first_use)


def _present(report: Report, results: dict[str, dict[str, Any]]) -> None:
    standings: dict[str, dict[str, Standing]] = {name: {} for name in results}
    records: dict[str, dict[str, Any]] = {name: {} for name in results}
    rows = []
    for name, result in results.items():
        for entrant, history in sorted(result["turns"].items(), key=_slowest_first):
            tried = {e.label: s for e, s in result["tried"].items() if e[0] == entrant[0]}
            times, last = [run.seconds for run in history], history[-1]
            timing = Timing(entrant.label, median(times), times, tried, last.megabytes)
            standings[name][entrant.library] = Standing({"fit": timing}, None)
            records[name][entrant.library] = {"fit": asdict(timing), "excess": last.excess}
            excess = f"{last.excess:.1e}" + " *" * (last.excess > result["target"])
            cells = figure(timing.seconds), excess, f"{last.megabytes:.0f}"
            rows.append([name, entrant.library, entrant.label, *cells])
        for entrant, least in sorted(result["stopped"].items(), key=lambda item: -item[1]):
            timing = Timing(entrant.label, least, [least], {}, 0.0, stopped=True)
            standings[name][entrant.library] = Standing({"fit": timing}, None)
            records[name][entrant.library] = {"fit": asdict(timing)}
        report.add_absent(name, result["skipped"])
    report.data["workloads"] = records
    report.add_ratios("fit", standings)
    report.blocks += [
        "The excess over the optimum is recomputed from each model's weights (* is above the"
        " target, which a randomised solver met in the search). Memory is the peak"
        " above the process's size before the fit.",
        table(["Workload", "Library", "Fitted with", "Seconds", "Excess", "MB"], rows),
    ]


def _slowest_first(item: tuple[Entrant, list[Run]]) -> tuple[bool, float]:
    """Order the finalists so that a library's faster variant is the one that stands."""
    return item[0].library != OURS, -median(run.seconds for run in item[1])
