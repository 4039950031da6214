"""Compare the times that linear classifiers take to come within a set distance of the optimum."""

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
from benchmarks.linear_solvers import Variant
from benchmarks.linear_tolerance import LONG_FIT, Problem, Run, Search, run_once
from benchmarks.process import in_fresh_process
from benchmarks.quality.linear import Weights, objective
from benchmarks.report import Report, by_workload, figure, table
from benchmarks.rounds import OURS, Measurement, Timing, with_peers

# Until some peer has finished, each may take this many times as long as our reference fit.
_FIRST_TIME_FACTOR = 30
_MOST_SECONDS = 20
# A longer fit is timed by one call, so the search's own run counts as its first round.
_ONE_CALL = 0.5


class _Result(NamedTuple):
    max_excess: float
    histories: dict[Variant, list[Run]]  # of ours and the fastest peers
    tried: dict[Variant, float]  # the seconds of all that came within `max_excess`
    stopped: dict[Variant, float]  # lower bounds, if no peer did
    skipped: dict[str, str]


def _optimum(problem: Problem, free: bool) -> float:
    """Return the objective of a much tighter fit, computed by the harness as for any other."""
    from scipy import sparse

    from separatrix import LinearSVC, LogisticRegression

    X, ones = problem.X, np.ones((len(problem.y), 1))
    if not free:
        X = sparse.hstack([X, ones], "csr") if sparse.issparse(X) else np.hstack([X, ones])
    model = LogisticRegression() if problem.loss == "log" else LinearSVC(loss=problem.loss)
    tol = 1e-4 if problem.loss == "hinge" else 1e-8
    model.set_params(tol=tol, fit_intercept=free).fit(X, problem.y)
    assert model.certificate_.status == "optimal"
    weights = (model.coef_, model.intercept_) if free else (model.coef_[:, :-1], model.coef_[:, -1])
    return objective(Weights(*weights), problem.X, problem.y, problem.loss, free)


def _compare(problem: Problem, peers: Sequence[Variant], runs: int) -> _Result:
    import sklearn.linear_model  # noqa: F401  (once here, and not in every child)

    start = perf_counter()
    for free in {True, *(peer.free_intercept for peer in peers)}:
        problem.optima[free] = _optimum(problem, free)
    search = Search(problem, min(_FIRST_TIME_FACTOR * (perf_counter() - start), _MOST_SECONDS))
    ours = search.add(Variant(OURS, "defaults", -math.log10(problem.max_excess) - 1))
    assert ours is not None
    search.add_peers(peers)
    ranked = sorted(search.finished, key=search.finished.__getitem__)
    fastest = [e for e in ranked if e.library != OURS and search.finished[e] < 1.2 * search.best]
    histories: dict[Variant, list[Any]] = {
        each: [search.found[each]] * (search.finished[each] >= _ONE_CALL)
        for each in [ours, *fastest[: 1 if search.best > LONG_FIT else 2]]
    }
    for round_number in range(runs):
        for variant, history in histories.items():
            if len(history) == round_number:
                history.append(run_once(problem, variant, variant.digits, None))
    stopped = {} if fastest else search.stopped
    return _Result(problem.max_excess, histories, search.finished, stopped, search.skipped)


def _first_use() -> None:
    from separatrix import LinearSVC, LogisticRegression

    X = np.random.default_rng(0).normal(size=(300, 20))
    for model in (LogisticRegression(), LinearSVC(), LinearSVC(loss="hinge")):
        model.fit(X, X[:, 0] > 0).fit(X, X[:, :3].argmax(axis=1))


def compare(
    workloads: Mapping[str, tuple[Callable[[], Dataset], str]],
    peers: Callable[[Dataset, str], Sequence[Variant]],
    runs: int,
) -> Iterator[Report]:
    """Run workloads, each a loader and a loss, against the peers that can fit them."""

    def measure(name: str, data: Dataset) -> _Result:
        print(f"{name}:", file=sys.stderr)
        problem = Problem(data.X, data.y, workloads[name][1])
        variants = peers(data, problem.loss) if with_peers.get() else []
        return in_fresh_process(partial(_compare, problem, variants, runs))[0]

    return by_workload(workloads, lambda name: workloads[name][0](), measure, _present, _first_use)


def _present(report: Report, results: dict[str, _Result]) -> None:
    measurements: dict[str, dict[str, Measurement]] = {name: {} for name in results}
    records: dict[str, dict[str, Any]] = {name: {} for name in results}
    rows = []
    for name, result in results.items():
        for variant, history in sorted(result.histories.items(), key=_slowest_first):
            tried = {e.label: s for e, s in result.tried.items() if e.library == variant.library}
            times, last = [run.seconds for run in history], history[-1]
            timing = Timing(variant.label, median(times), times, tried, last.megabytes)
            measurements[name][variant.library] = Measurement({"fit": timing}, None)
            records[name][variant.library] = {"fit": asdict(timing), "excess": last.excess}
            excess = f"{last.excess:.1e}" + " *" * (last.excess > result.max_excess)
            cells = figure(timing.seconds), excess, f"{last.megabytes:.0f}"
            rows.append([name, variant.library, variant.label, *cells])
        for variant, least in sorted(result.stopped.items(), key=lambda item: -item[1]):
            timing = Timing(variant.label, least, [least], {}, 0.0, stopped=True)
            measurements[name][variant.library] = Measurement({"fit": timing}, None)
            records[name][variant.library] = {"fit": asdict(timing)}
        report.add_absent(name, result.skipped)
    report.data["workloads"] = records
    report.add_ratios("fit", measurements)
    report.blocks += [
        "The excess over the optimum is recomputed from each model's weights (* is above the"
        " limit, which a randomised solver met when its tol was chosen). Memory is the rise in the"
        " process's peak during the fit.",
        table(["Workload", "Library", "Fitted with", "Seconds", "Excess", "MB"], rows),
    ]


def _slowest_first(item: tuple[Variant, list[Run]]) -> tuple[bool, float]:
    """Put a library's faster variant last, so that it overwrites the slower one."""
    return item[0].library != OURS, -median(run.seconds for run in item[1])
