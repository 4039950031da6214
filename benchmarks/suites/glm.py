"""Poisson and gamma regression, and logistic regression with C chosen by cross-validation."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from statistics import geometric_mean, median
from typing import NamedTuple

import numpy as np

from benchmarks.glm_problems import GLMProblem, PathProblem
from benchmarks.league import load_league
from benchmarks.linear_solvers import Variant
from benchmarks.linear_tolerance import LONG_FIT, Search, run_once
from benchmarks.machine import thread_counts
from benchmarks.process import in_fresh_process
from benchmarks.report import Report, by_workload, figure, table
from benchmarks.rounds import OURS, Measurement, Timing, with_peers

_TABLES = {
    "poisson": "ames concrete deliveries hotel_rates computers grades courses diamonds_all",
    "gamma": "ames computers diamonds_all",
    "cv": "spam bank dna satellite",
}
WORKLOADS = [f"{kind}-{name}" for kind, names in _TABLES.items() for name in names.split()]
PEERS = ["scikit-learn", "glum"]

_TITLES = {
    "poisson": "fit `PoissonRegressor`",
    "gamma": "fit `GammaRegressor`",
    "cv": "fit `LogisticRegressionCV`",
}
# A peer is stopped after this many times our seconds, and a little more.
_CLEARLY_LOST, _GRACE = 6, 0.3
# A Hessian with more rows than this takes far longer to factor than L-BFGS takes to finish.
_LARGEST_HESSIAN = 1000


class _Result(NamedTuple):
    timings: dict[str, Timing]  # by library
    excesses: dict[str, float]
    skipped: dict[str, str]


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    def measure(name: str, problem: GLMProblem | PathProblem) -> _Result:
        print(f"{name}:", file=sys.stderr)
        peers = _peers(problem) if with_peers.get() else {}
        return in_fresh_process(partial(_compare, problem, peers, runs), forked=True)[0]

    return by_workload(workloads, _problem, measure, _present)


def _problem(workload: str) -> GLMProblem | PathProblem:
    kind, name = workload.split("-")
    data = load_league(name)
    if kind == "cv":
        return PathProblem(data.X, np.unique(data.y, return_inverse=True)[1], "log")
    return GLMProblem(data.X, data.y.astype(np.float64), kind)


def _peers(problem: GLMProblem | PathProblem) -> dict[str, list[Variant]]:
    """Return each library's solvers. The likely winner comes first."""
    is_narrow = problem.X.shape[1] <= _LARGEST_HESSIAN
    peers = {"scikit-learn": ["newton-cholesky"] * is_narrow + ["lbfgs"]}
    if isinstance(problem, PathProblem):
        peers["scikit-learn"].insert(1, "newton-cg")
    else:
        peers["glum"] = ["irls-ls"] * is_narrow + ["lbfgs"]
    return {
        library: [Variant(library, solver, 4, threads=1) for solver in solvers]
        for library, solvers in peers.items()
    }


def _compare(
    problem: GLMProblem | PathProblem, peers: dict[str, list[Variant]], runs: int
) -> _Result:
    """Find each library's fastest setting that comes close enough to the optimum, and time it."""
    import_module("sklearn.linear_model")  # Once here, and not in every child.
    if "glum" in peers and find_spec("glum"):
        import_module("glum")
    problem.find_optimum()
    result, time_limit = _Result({}, {}, {}), 60.0
    for library, variants in {OURS: [Variant(OURS, "defaults", 4)], **peers}.items():
        search = Search(problem, time_limit)
        for variant in variants:
            search.add(variant)
        if search.found and library != OURS:
            fastest = min(search.found, key=search.finished.__getitem__)
            for threads in thread_counts()[1:]:
                search.add(fastest._replace(threads=threads), is_known=True)
            if isinstance(problem, GLMProblem):
                search.add(fastest._replace(dtype="float32"), is_known=True)
        result.skipped.update(search.skipped)
        if search.found:
            result.timings[library], result.excesses[library] = _time(search, runs)
        elif search.stopped:
            variant, least = min(search.stopped.items(), key=lambda item: item[1])
            result.timings[library] = Timing(variant.label, least, [least], {}, 0.0, stopped=True)
        time_limit = _CLEARLY_LOST * result.timings[OURS].seconds + _GRACE
    return result


def _time(search: Search, runs: int) -> tuple[Timing, float]:
    """Return the timing of the fastest variant, and its excess."""
    variant = min(search.found, key=search.finished.__getitem__)
    history = [search.found[variant]] * (search.finished[variant] > LONG_FIT)
    while len(history) < runs:
        found = run_once(search.problem, variant, variant.digits, None)
        assert found is not None
        history.append(found)
    times, tried = [each.seconds for each in history], search.finished.items()
    by_label = {each.label: seconds for each, seconds in tried}
    timing = Timing(variant.label, median(times), times, by_label, history[-1].megabytes)
    return timing, history[-1].excess


def _present(report: Report, results: dict[str, _Result]) -> None:
    for kind, phase in _TITLES.items():
        chosen = {name: r.timings for name, r in results.items() if name.startswith(kind)}
        if not chosen:
            continue
        measurements = {
            name: {library: Measurement({phase: t}, None) for library, t in timings.items()}
            for name, timings in chosen.items()
        }
        report.add_ratios(phase, measurements)
        means = {
            peer: geometric_mean(t[peer].seconds / t[OURS].seconds for t in chosen.values())
            for peer in PEERS
            if all(peer in timings for timings in chosen.values())
        }
        report.data["ratios"][phase]["by_peer"] = means
        if len(means) > 1:
            words = "; ".join(f"{peer}, {figure(mean)}" for peer, mean in means.items())
            report.blocks.append(f"The geometric mean of each peer's own ratio: {words}.")
    rows = []
    for name, (timings, excesses, skipped) in results.items():
        report.add_absent(name, skipped)
        report.data.setdefault("workloads", {})[name] = {
            library: {"fit": asdict(timing), "excess": excesses.get(library)}
            for library, timing in timings.items()
        }
        rows += [[name, each, timings[each].variant, f"{e:.1e}"] for each, e in excesses.items()]
    report.blocks += [
        "The excess over the optimum is recomputed from each model's weights.",
        table(["Workload", "Library", "Fitted with", "Excess"], rows),
    ]
