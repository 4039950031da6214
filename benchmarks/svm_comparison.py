"""Compare the times of kernel SVMs with gamma="scale", solved to the same KKT tolerance."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import Dataset, load, scale_gamma
from benchmarks.league import load_league
from benchmarks.quality.kernel_svm import measure
from benchmarks.report import Report, by_workload, table
from benchmarks.rounds import OURS, Measurement, Variants, run_interleaved
from benchmarks.svm_solvers import TOL, Workload

Libraries = Callable[[Dataset, Workload], Mapping[str, Variants]]


class _Result(NamedTuple):
    measurements: dict[str, Measurement]
    absent: dict[str, str]
    records: dict[str, dict[str, Any]]


def compare(
    suite: str,
    workloads: Mapping[str, Workload],
    libraries: Libraries,
    runs: int,
    *,
    once_above: float = math.inf,
    first_use: Callable[[], None] | None = None,
) -> Iterator[Report]:
    time_all = partial(run_interleaved, runs=runs, once_above=once_above, forked=True)

    def run(name: str, data: Dataset) -> _Result:
        measurements, absent = time_all(f"{suite}/{name}", libraries(data, workloads[name]))
        records = {lib: _record(each, data, workloads[name]) for lib, each in measurements.items()}
        return _Result(measurements, absent, records)

    return by_workload(workloads, lambda name: data_of(workloads[name]), run, _present, first_use)


def data_of(workload: Workload) -> Dataset:
    if workload.data.startswith("league/"):
        data = load_league(workload.data.removeprefix("league/"))
        return replace(data, y=np.unique(data.y, return_inverse=True)[1])
    return load(workload.data, rows=workload.rows, sparse=workload.sparse)


def _record(measurement: Measurement, data: Dataset, workload: Workload) -> dict[str, Any]:
    record = {phase: asdict(timing) for phase, timing in measurement.timings.items()}
    if measurement.model is None:
        return record
    parameters, predicted = measurement.model
    quality = measure(parameters, data.X, data.y, workload.C, scale_gamma(data.X), workload.kernel)
    return {
        **record,
        **quality._asdict(),
        "support_vectors": len(parameters.support),
        "test_accuracy": None if predicted is None else float(np.mean(predicted == data.y_test)),
    }


def _present(report: Report, results: dict[str, _Result]) -> None:
    measurements = {name: result.measurements for name, result in results.items()}
    for phase in next(iter(measurements.values()))[OURS].timings:
        report.add_ratios(phase, measurements)
    for name, result in results.items():
        report.add_absent(name, result.absent)
    report.data["workloads"] = {name: result.records for name, result in results.items()}
    header = ["Workload", "Library", "Fitted with", "KKT", "Gap", "SVs", "Test %", "Peak MB"]
    rows = [
        [name, library, *_quality_cells(record)]
        for name, result in results.items()
        for library, record in result.records.items()
        if "gap" in record
    ]
    report.blocks += [
        "Quality, recomputed from each model's parameters: the largest KKT violation (* is above"
        f" the {TOL} asked for) and the relative duality gap, the worst over pairs of classes.",
        table(header, rows),
    ]


def _quality_cells(record: dict[str, Any]) -> list[str]:
    fit, accuracy = record["fit"], record["test_accuracy"]
    return [
        "another variant" if fit["stopped"] else fit["variant"],
        f"{record['kkt_violation']:.2e}" + " *" * (record["kkt_violation"] > TOL),
        f"{record['gap']:.1e}",
        str(record["support_vectors"]),
        "-" if accuracy is None else f"{100 * accuracy:.2f}",
        "-" if fit["stopped"] else f"{fit['peak_megabytes']:.0f}",
    ]
