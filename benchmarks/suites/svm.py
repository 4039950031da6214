"""Kernel SVMs: RBF with gamma="scale", to the same KKT tolerance."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks import Unavailable
from benchmarks.datasets import Dataset, load
from benchmarks.intelex import own_code_only
from benchmarks.machine import thread_counts
from benchmarks.process import in_fresh_process
from benchmarks.quality.kernel_svm import Parameters, measure
from benchmarks.report import Report, figure, table
from benchmarks.timing import compiled, timed
from benchmarks.turns import OURS, Outcome, Standing, Variants, take_turns


class Workload(NamedTuple):
    C: float = 10.0
    rows: int | None = None


WORKLOADS = {
    "spam": Workload(),
    "satellite": Workload(),
    "dna": Workload(),
    "letter": Workload(),
    "letter-bin": Workload(),
    "shuttle": Workload(),
    "a9a": Workload(C=1.0),
    "fashion": Workload(rows=10_000),
    "fashion-bin": Workload(rows=10_000),
}
PEERS = ["scikit-learn", "scikit-learn-intelex"]

_TOL = 1e-3
_CACHE_MEGABYTES = 2048
_WARM_UP_ROWS = 600


def run(workloads: Sequence[str], runs: int) -> Report:
    report, datasets = Report(), {}
    for name in workloads:
        try:
            datasets[name] = load(name, rows=WORKLOADS[name].rows)
        except Unavailable as reason:
            report.skipped[name] = str(reason)
    if not datasets:
        return report

    standings, records = {}, {}
    with compiled(_first_use) as compilation:
        for name, data in datasets.items():
            C = WORKLOADS[name].C
            # Untimed: a large problem may reach compiled code that a small one does not.
            in_fresh_process(partial(_separatrix, data, C))
            standings[name], absent = take_turns(f"svm/{name}", _libraries(data, C), runs)
            records[name] = {lib: _record(each, data, C) for lib, each in standings[name].items()}
            report.skipped |= {f"{lib} on {name}": reason for lib, reason in absent.items()}

    report.data |= {"compilation_seconds": compilation, "workloads": records}
    report.blocks.append(f"Compilation, once, from an empty cache: {figure(compilation)} s.")
    report.add_ratios("fit", standings)
    report.add_ratios("predict", standings)
    report.blocks += _quality_blocks(records)
    return report


def _libraries(data: Dataset, C: float) -> dict[str, Variants]:
    # The conversion is not charged to the peer. Test rows stay in float64 for everyone.
    by_type = {"float32": replace(data, X=data.X.astype(np.float32)), "float64": data}
    return {
        OURS: {"defaults": partial(_separatrix, data, C)},
        # LIBSVM converts to float64 and has one thread, which leaves only shrinking to choose.
        "scikit-learn": {
            f"shrinking={shrinking}": partial(_scikit_learn, data, C, shrinking)
            for shrinking in (True, False)
        },
        "scikit-learn-intelex": {
            f"{dtype}, n_jobs={threads}": partial(_intelex, typed, C, threads)
            for dtype, typed in by_type.items()
            for threads in thread_counts()
        },
    }


# Each job imports its own library, so that a process holds no other.
def _separatrix(data: Dataset, C: float) -> Outcome:
    from separatrix import SVC

    return _fit_and_predict(partial(SVC, C=C, tol=_TOL), data)


def _scikit_learn(data: Dataset, C: float, shrinking: bool) -> Outcome:
    from sklearn.svm import SVC

    make = partial(SVC, C=C, tol=_TOL, cache_size=_CACHE_MEGABYTES, shrinking=shrinking)
    return _fit_and_predict(make, data)


def _intelex(data: Dataset, C: float, threads: int) -> Outcome:
    with own_code_only():
        from sklearnex.svm import SVC

        make = partial(SVC, C=C, tol=_TOL, cache_size=_CACHE_MEGABYTES, n_jobs=threads)
        return _fit_and_predict(make, data)


def _first_use() -> None:
    from separatrix import SVC

    X = np.random.default_rng(0).normal(size=(_WARM_UP_ROWS, 3))
    for y in (X[:, 0] > 0, X.argmax(axis=1)):
        SVC().fit(X, y).predict(X)


def _fit_and_predict(make: partial[Any], data: Dataset) -> Outcome:
    # A first call loads code and starts threads, in every library.
    few = slice(_WARM_UP_ROWS)
    make().fit(data.X[few], data.y[few]).predict(data.X_test[few])
    model, fit = timed(lambda: make().fit(data.X, data.y))
    predicted, predict = timed(lambda: model.predict(data.X_test))
    return Outcome({"fit": fit, "predict": predict}, (Parameters.of(model), predicted))


def _record(standing: Standing, data: Dataset, C: float) -> dict[str, Any]:
    parameters, predicted = standing.model
    gamma = 1 / (data.X.shape[1] * data.X.var())
    return {
        **{phase: asdict(timing) for phase, timing in standing.timings.items()},
        **measure(parameters, data.X, data.y, C, gamma)._asdict(),
        "support_vectors": len(parameters.support),
        "test_accuracy": float(np.mean(predicted == data.y_test)),
    }


def _quality_blocks(records: dict[str, dict[str, dict[str, Any]]]) -> list[str]:
    header = ["Workload", "Library", "Fitted with", "KKT", "Gap", "SVs", "Test %", "Peak MB"]
    rows = [
        [
            name,
            library,
            record["fit"]["variant"],
            f"{record['kkt_violation']:.2e}" + " *" * (record["kkt_violation"] > _TOL),
            f"{record['gap']:.1e}",
            str(record["support_vectors"]),
            f"{100 * record['test_accuracy']:.2f}",
            f"{record['fit']['peak_megabytes']:.0f}",
        ]
        for name, libraries in records.items()
        for library, record in libraries.items()
    ]
    caption = (
        "Quality, recomputed from each model's parameters: the largest KKT violation (* is above"
        f" the {_TOL} asked for) and the relative duality gap, the worst over pairs of classes."
    )
    return [caption, table(header, rows)]
