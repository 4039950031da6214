"""Fitting kernel SVMs on the league's tables with classes, one-hot, at a small and a large C."""

from collections.abc import Iterator, Sequence

from benchmarks.intelex import INTELEX
from benchmarks.league import WITH_CLASSES
from benchmarks.report import Report
from benchmarks.svm_comparison import compare
from benchmarks.svm_solvers import Workload, all_libraries

WORKLOADS = {
    f"{name}-{C}": Workload(f"league/{name}", C, predicts=False)
    for name in WITH_CLASSES
    for C in (1, 300)
}
PEERS = ["scikit-learn", INTELEX]


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    return compare("svm_league", {name: WORKLOADS[name] for name in workloads}, all_libraries, runs)
