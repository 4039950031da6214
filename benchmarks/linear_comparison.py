"""A race of linear classifiers to a given objective: the fastest of the search take turns."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import Dataset
from benchmarks.linear_solvers import Entrant
from benchmarks.linear_tolerance import LONG_FIT, Course, Run, Search, run_once
from benchmarks.process import in_fresh_process
from benchmarks.quality.linear import Weights, objective
from benchmarks.report import Report, by_workload, figure, table
from benchmarks.rounds import OURS, Standing, Timing, with_peers

# Until some peer has finished, each may take this many times as long as our reference fit.
_FIRST_PATIENCE = 30
_MOST_SECONDS = 20
# A longer fit is timed by one call, so the search's own run counts as its first turn.
_ONE_CALL = 0.5


class _Result(NamedTuple):
    target: float
    turns: dict[Entrant, list[Run]]  # of the finalists
    tried: dict[Entrant, float]  # the seconds of all that reached the target
    stopped: dict[Entrant, float]  # lower bounds, if no peer did
    skipped: dict[str, str]


def _optimum(course: Course, free: bool) -> float:
    """Fit far tighter than the target. The harness computes the objective, as for any entrant."""
    from scipy import sparse

    from separatrix import LinearSVC, LogisticRegression

    X, ones = course.X, np.ones((len(course.y), 1))
    if not free:
        X = sparse.hstack([X, ones], "csr") if sparse.issparse(X) else np.hstack([X, ones])
    model = LogisticRegression() if course.loss == "log" else LinearSVC(loss=course.loss)
    tol = 1e-4 if course.loss == "hinge" else 1e-8
    model.set_params(tol=tol, fit_intercept=free).fit(X, course.y)
    assert model.certificate_.status == "optimal"
    weights = (model.coef_, model.intercept_) if free else (model.coef_[:, :-1], model.coef_[:, -1])
    return objective(Weights(*weights), course.X, course.y, course.loss, free)


def _race(course: Course, peers: Sequence[Entrant], runs: int) -> _Result:
    import sklearn.linear_model  # noqa: F401  (once here, and not in every child)

    start = perf_counter()
    for free in {True, *(peer.free_intercept for peer in peers)}:
        course.optima[free] = _optimum(course, free)
    search = Search(course, min(_FIRST_PATIENCE * (perf_counter() - start), _MOST_SECONDS))
    ours = search.enter(Entrant(OURS, "defaults", -math.log10(course.target) - 1))
    assert ours is not None
    search.enter_all(peers)
    ranked = sorted(search.finished, key=search.finished.__getitem__)
    rivals = [e for e in ranked if e.library != OURS and search.finished[e] < 1.2 * search.best]
    turns: dict[Entrant, list[Any]] = {
        each: [search.found[each]] * (search.finished[each] >= _ONE_CALL)
        for each in [ours, *rivals[: 1 if search.best > LONG_FIT else 2]]
    }
    for turn in range(runs):
        for entrant, history in turns.items():
            if len(history) == turn:
                history.append(run_once(course, entrant, entrant.digits, None))
    stopped = {} if rivals else search.stopped
    return _Result(course.target, turns, search.finished, stopped, search.skipped)


def _first_use() -> None:
    from separatrix import LinearSVC, LogisticRegression

    X = np.random.default_rng(0).normal(size=(300, 20))
    for model in (LogisticRegression(), LinearSVC(), LinearSVC(loss="hinge")):
        model.fit(X, X[:, 0] > 0).fit(X, X[:, :3].argmax(axis=1))


def race(
    workloads: Mapping[str, tuple[Callable[[], Dataset], str]],
    peers: Callable[[Dataset, str], Sequence[Entrant]],
    runs: int,
) -> Iterator[Report]:
    """Run workloads, each a loader and a loss, against the peers that can fit them."""

    def measure(name: str, data: Dataset) -> _Result:
        print(f"{name}:", file=sys.stderr)
        course = Course(data.X, data.y, workloads[name][1])
        entrants = peers(data, course.loss) if with_peers.get() else []
        return in_fresh_process(partial(_race, course, entrants, runs))[0]

    return by_workload(workloads, lambda name: workloads[name][0](), measure, _present, _first_use)


def _present(report: Report, results: dict[str, _Result]) -> None:
    standings: dict[str, dict[str, Standing]] = {name: {} for name in results}
    records: dict[str, dict[str, Any]] = {name: {} for name in results}
    rows = []
    for name, result in results.items():
        for entrant, history in sorted(result.turns.items(), key=_slowest_first):
            tried = {e.label: s for e, s in result.tried.items() if e.library == entrant.library}
            times, last = [run.seconds for run in history], history[-1]
            timing = Timing(entrant.label, median(times), times, tried, last.megabytes)
            standings[name][entrant.library] = Standing({"fit": timing}, None)
            records[name][entrant.library] = {"fit": asdict(timing), "excess": last.excess}
            excess = f"{last.excess:.1e}" + " *" * (last.excess > result.target)
            cells = figure(timing.seconds), excess, f"{last.megabytes:.0f}"
            rows.append([name, entrant.library, entrant.label, *cells])
        for entrant, least in sorted(result.stopped.items(), key=lambda item: -item[1]):
            timing = Timing(entrant.label, least, [least], {}, 0.0, stopped=True)
            standings[name][entrant.library] = Standing({"fit": timing}, None)
            records[name][entrant.library] = {"fit": asdict(timing)}
        report.add_absent(name, result.skipped)
    report.data["workloads"] = records
    report.add_ratios("fit", standings)
    report.blocks += [
        "The excess over the optimum is recomputed from each model's weights (* is above the"
        " target, which a randomised solver met in the search). Memory is the rise in the"
        " process's peak during the fit.",
        table(["Workload", "Library", "Fitted with", "Seconds", "Excess", "MB"], rows),
    ]


def _slowest_first(item: tuple[Entrant, list[Run]]) -> tuple[bool, float]:
    """Order the finalists so that a library's faster variant is the one that stands."""
    return item[0].library != OURS, -median(run.seconds for run in item[1])
