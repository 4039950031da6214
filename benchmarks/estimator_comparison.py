"""Compare the times that estimators take to come within a set distance of the optimum."""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.datasets import Array
from benchmarks.linear_solvers import Fit, Variant
from benchmarks.linear_tolerance import LONG_FIT, Problem, Search, run_once
from benchmarks.machine import thread_counts
from benchmarks.process import in_fresh_process
from benchmarks.quality.linear import Weights
from benchmarks.report import Report, by_workload, figure, table
from benchmarks.rounds import OURS, Measurement, Timing, with_peers

# A peer is stopped after this many times our seconds, and a little more.
_CLEARLY_LOST, _GRACE = 6, 0.3


@dataclass
class EstimatorProblem(Problem):
    best: Any = None  # the objectives of a much tighter fit

    def estimator(self, variant: Variant, tol: float) -> Any:
        raise NotImplementedError

    def tries_float32(self, library: str) -> bool:
        return True

    def weights(self, model: Any) -> Weights:
        return Weights(model.coef_, model.intercept_)

    def objectives(self, weights: Weights) -> Array:
        raise NotImplementedError

    def find_optimum(self) -> None:
        model = self.estimator(Variant(OURS, "defaults", 9), 1e-9).fit(self.X, self.y)
        assert model.certificate_.status == "optimal"
        self.best = self.objectives(self.weights(model))

    def excess(self, weights: Weights, free: bool) -> float:
        return float(np.mean(self.objectives(weights) / self.best - 1))

    @contextmanager
    def fitter(self, variant: Variant) -> Iterator[Fit]:
        self.estimator(variant, 1.0)  # The thread limit reaches only libraries that are loaded.
        with threadpool_limits(variant.threads or None), warnings.catch_warnings(action="ignore"):
            yield lambda X, y, tol: self.weights(self.estimator(variant, tol).fit(X, y))


class _Result(NamedTuple):
    timings: dict[str, Timing]  # by library
    excesses: dict[str, float]
    skipped: dict[str, str]


def compare(
    workloads: Sequence[str],
    problem_of: Callable[[str], Any],
    peers_of: Callable[[Any], dict[str, list[Variant]]],
    titles: Mapping[str, str],
    runs: int,
) -> Iterator[Report]:
    """Run workloads that are named KIND-TABLE. Each kind has a title, and its own ratios."""

    def measure(name: str, problem: EstimatorProblem) -> _Result:
        print(f"{name}:", file=sys.stderr)
        peers = peers_of(problem) if with_peers.get() else {}
        return in_fresh_process(partial(_compare, problem, peers, runs), forked=True)[0]

    return by_workload(workloads, problem_of, measure, partial(_present, titles))


def _compare(problem: EstimatorProblem, peers: dict[str, list[Variant]], runs: int) -> _Result:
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
            if problem.tries_float32(library):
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


def _present(titles: Mapping[str, str], report: Report, results: dict[str, _Result]) -> None:
    for kind, phase in titles.items():
        chosen = {name: r.timings for name, r in results.items() if name.startswith(f"{kind}-")}
        if not chosen:
            continue
        measurements = {
            name: {library: Measurement({phase: t}, None) for library, t in timings.items()}
            for name, timings in chosen.items()
        }
        report.add_ratios(phase, measurements)
        means = {
            peer: geometric_mean(t[peer].seconds / t[OURS].seconds for t in chosen.values())
            for peer in next(iter(chosen.values()))
            if peer != OURS and all(peer in timings for timings in chosen.values())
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
