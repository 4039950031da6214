"""`SVR`, `OneClassSVM` and `KernelRidge` with the RBF kernel, fitted to regression tables."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import Dataset, scale_gamma
from benchmarks.intelex import INTELEX, own_code_only
from benchmarks.league import load_league
from benchmarks.machine import thread_counts
from benchmarks.quality.kernel_svm import Parameters, measure_one_class, measure_ridge, measure_svr
from benchmarks.report import Report, by_workload, table
from benchmarks.rounds import (
    LONG_RUN,
    OURS,
    BestTimes,
    Measurement,
    Outcome,
    Stoppable,
    Variants,
    run_interleaved,
)
from benchmarks.svm_solvers import CACHE_MEGABYTES, TOL, Workload, limits, timed_or_stopped

_SMALL = ("ames", "concrete", "diamonds", "deliveries", "hotel_rates", "computers", "grades")
# Each is a class and a table. The kernel matrix of diamonds_all would take 10 GB.
WORKLOADS = {
    **{f"{name}-svr": ("SVR", name) for name in (*_SMALL, "diamonds_all")},
    **{f"{name}-one-class": ("OneClassSVM", name) for name in (*_SMALL, "diamonds_all")},
    **{f"{name}-kernel-ridge": ("KernelRidge", name) for name in _SMALL},
}
PEERS = ["scikit-learn", INTELEX]

C, EPSILON, NU, ALPHA = 1.0, 0.1, 0.5, 1.0  # scikit-learn's defaults
_PEER = Workload("", predicts=False, cap=15.0)
_WARM_UP_ROWS = 600


class _Result(NamedTuple):
    measurements: dict[str, Measurement]
    absent: dict[str, str]
    records: dict[str, dict[str, Any]]


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    def measure(name: str, data: Dataset) -> _Result:
        kind = WORKLOADS[name][0]
        found, absent = run_interleaved(
            f"svr/{name}", _libraries(kind, data), runs, once_above=LONG_RUN, forked=True
        )
        return _Result(found, absent, {lib: _record(kind, data, m) for lib, m in found.items()})

    return by_workload(workloads, _load, measure, _present)


def _load(workload: str) -> Dataset:
    data = load_league(WORKLOADS[workload][1])
    return replace(data, y=(data.y - data.y.mean()) / data.y.std())


def _libraries(kind: str, data: Dataset) -> dict[str, Variants]:
    def peer(module: str, rows: Dataset = data, **options: Any) -> Stoppable:
        return Stoppable(partial(_fit, module, kind, rows, options))

    libraries: dict[str, Variants] = {
        OURS: {"defaults": partial(_fit, "separatrix", kind, data, {})}
    }
    if kind == "KernelRidge":
        return libraries | {"scikit-learn": {"defaults": peer("sklearn.kernel_ridge")}}
    cache = {"cache_size": CACHE_MEGABYTES}
    if kind == "SVR":  # Intelex has neither of the other classes.
        by_type = {"float32": replace(data, X=data.X.astype(np.float32)), "float64": data}
        libraries[INTELEX] = {
            f"{dtype}, n_jobs={n}": peer("sklearnex.svm", typed, n_jobs=n, **cache)
            for n in thread_counts()[::-1]
            for dtype, typed in by_type.items()
        }
    variants = {f"shrinking={s}": peer("sklearn.svm", shrinking=s, **cache) for s in (True, False)}
    return libraries | {"scikit-learn": variants}


def _fit(
    module: str, kind: str, data: Dataset, options: dict[str, Any], best: BestTimes | None = None
) -> Outcome:
    settings: dict[str, dict[str, Any]] = {
        "SVR": {"C": C, "epsilon": EPSILON, "tol": TOL},
        "OneClassSVM": {"nu": NU, "tol": TOL},
        "KernelRidge": {"alpha": ALPHA, "kernel": "rbf", "gamma": scale_gamma(data.X)},
    }
    checked = own_code_only if module.startswith("sklearnex") else nullcontext
    with checked():  # Checked separately, as the log of a stopped fit is not read.
        make = partial(getattr(import_module(module), kind), **settings[kind], **options)
        make().fit(data.X[:_WARM_UP_ROWS], data.y[:_WARM_UP_ROWS])
    limit = np.inf if best is None else limits(_PEER, best, own=True, others=True).fit
    with checked():
        stopped = Outcome({"fit": limit}, None, "fit")
        model, seconds = timed_or_stopped(lambda: make().fit(data.X, data.y), stopped)
    fitted = model.dual_coef_ if kind == "KernelRidge" else Parameters.of(model)
    return Outcome({"fit": seconds}, fitted)


def _record(kind: str, data: Dataset, measurement: Measurement) -> dict[str, Any]:
    record, model = {"fit": asdict(measurement.timings["fit"])}, measurement.model
    if model is None:
        return record
    X, y, gamma = data.X, data.y, scale_gamma(data.X)
    if kind == "SVR":
        return record | measure_svr(model, X, y, C, EPSILON, gamma)._asdict()
    if kind == "OneClassSVM":
        return record | measure_one_class(model, X, NU, gamma)._asdict()
    return record | measure_ridge(model, X, y, ALPHA, gamma)._asdict()


def _present(report: Report, results: dict[str, _Result]) -> None:
    for kind in dict.fromkeys(WORKLOADS[name][0] for name in results):
        own = {name: r.measurements for name, r in results.items() if WORKLOADS[name][0] == kind}
        phase = f"fit {kind}"  # So that each class has its own geometric mean.
        report.add_ratios(
            phase,
            {
                name: {lib: replace(m, timings={phase: m.timings["fit"]}) for lib, m in row.items()}
                for name, row in own.items()
            },
        )
    for name, result in results.items():
        report.add_absent(name, result.absent)
    report.data["workloads"] = {name: result.records for name, result in results.items()}
    rows = [
        [name, library, f"{r['kkt_violation']:.2e}", f"{r['gap']:.1e}", f"{r['objective']:.7g}"]
        for name, result in results.items()
        for library, r in result.records.items()
        if "gap" in r
    ]
    report.blocks += [
        "Quality, recomputed from each model's parameters: the largest KKT violation (the SVMs are"
        f" asked for {TOL}), the relative duality gap and the objective.",
        table(["Workload", "Library", "KKT", "Gap", "Objective"], rows),
    ]
