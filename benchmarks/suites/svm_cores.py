"""One large two-class SVM on two cores, against itself on one."""

from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks import Unavailable
from benchmarks.datasets import Dataset
from benchmarks.machine import thread_counts
from benchmarks.report import Report
from benchmarks.rounds import OURS, Variants
from benchmarks.svm_comparison import compare
from benchmarks.svm_solvers import Workload, separatrix

WORKLOADS = {"a9a": Workload("a9a", C=1.0, predicts=False)}
PEERS: list[str] = []


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    return compare("svm_cores", {name: WORKLOADS[name] for name in workloads}, _libraries, runs)


def _libraries(data: Dataset, workload: Workload) -> dict[str, Variants]:
    if thread_counts()[-1] < 2:
        raise Unavailable("this process may use only one core")
    return {
        name: {f"n_jobs={threads}": partial(separatrix, data, workload, threads)}
        for name, threads in ((OURS, 2), (f"{OURS} on one core", 1))
    }
