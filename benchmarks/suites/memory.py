"""The peak memory of an SVM fit, against cache_size + 3 × the data + 100 MB."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import Array, generate
from benchmarks.process import in_warm_process
from benchmarks.report import Report, by_workload, figure, table


class Case(NamedTuple):
    rows: int
    columns: int
    classes: int
    cache_megabytes: float
    density: float = 1.0


# The data are small and the support vectors many, so that the bound is tight.
WORKLOADS = {
    "dense-2-classes": Case(20_000, 30, 2, 100),
    "dense-10-classes": Case(20_000, 30, 10, 100),
    "sparse-2-classes": Case(12_000, 5_000, 2, 100, density=0.004),
    "sparse-10-classes": Case(12_000, 5_000, 10, 100, density=0.004),
    "starved-2-classes": Case(15_000, 30, 2, 2),
    "starved-10-classes": Case(15_000, 30, 10, 2),
}
PEERS: list[str] = []

_THREADS = (1, 2, 8)
_MEGABYTE = 2**20


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    """Each fit runs once whatever `runs` is: memory varies little."""

    @cache
    def baseline() -> float:
        return in_warm_process(_tiny_fit, forked=True)[1]

    def measure(_: str, case: Case) -> list[dict[str, Any]]:
        X, y = generate(case.rows, case.columns, case.classes, case.density)
        sizes = {"cache": case.cache_megabytes, "data": megabytes(X)}
        sizes["limit"], records = sizes["cache"] + 3 * sizes["data"] + 100, []
        for threads in _THREADS:
            job = partial(_fit, X, y, case.cache_megabytes, threads)
            fit, peak = in_warm_process(job, forked=True)
            records.append({"threads": threads, **sizes, **fit, "peak": peak - baseline()})
        return records

    return by_workload(workloads, WORKLOADS.__getitem__, measure, _present)


def megabytes(X: Any) -> float:
    arrays = [X] if isinstance(X, np.ndarray) else [X.data, X.indices, X.indptr]
    return sum(array.nbytes for array in arrays) / _MEGABYTE


def _tiny_fit() -> None:
    from separatrix import SVC

    SVC().fit(*generate(20, 2))


def _fit(X: Any, y: Array, cache_size: float, threads: int) -> dict[str, Any]:
    from separatrix import SVC

    _tiny_fit()
    model = SVC(cache_size=cache_size, n_jobs=threads).fit(X, y)
    return {
        "wanted": len(model.support_) * len(y) * np.float32().nbytes / _MEGABYTE,
        "status": model.certificate_.status,
        "seconds": model.certificate_.seconds,
    }


def _present(report: Report, results: dict[str, list[dict[str, Any]]]) -> None:
    rows = [
        [
            name,
            str(record["threads"]),
            *(f"{record[size]:.0f}" for size in ("data", "wanted", "cache", "limit")),
            f"{record['peak']:.0f}" + " *" * (record["peak"] > record["limit"]),
            record["status"],
            figure(record["seconds"]),
        ]
        for name, records in results.items()
        for record in records
    ]
    header = [
        "Workload",
        "Threads",
        "Data",
        "Wanted",
        "Cache",
        "Limit",
        "Peak",
        "Status",
        "Seconds",
    ]
    report.data["workloads"] = results
    report.blocks += [
        "Megabytes. The peak includes the data, and is above that of a process that has made one"
        " tiny fit (* is above the limit). Wanted is the size of the support vectors' kernel rows,"
        " against all rows, in float32.",
        table(header, rows),
    ]
