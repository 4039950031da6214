"""Fitting kernel SVMs on sparse rows: RBF, with C=1."""

from collections.abc import Iterator, Sequence

from benchmarks.datasets import Dataset
from benchmarks.report import Report
from benchmarks.rounds import LONG_RUN, Variants
from benchmarks.svm_comparison import compare
from benchmarks.svm_solvers import Workload, ours, scikit_learn

WORKLOADS = {
    name: Workload(name, C=1.0, sparse=True, predicts=False)
    for name in ("sparse-demo", "w8a", "a9a")
}
PEERS = ["scikit-learn"]


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    chosen = {name: WORKLOADS[name] for name in workloads}
    return compare("svm_sparse", chosen, _libraries, runs, once_above=LONG_RUN)


def _libraries(data: Dataset, workload: Workload) -> dict[str, Variants]:
    return ours(data, workload) | scikit_learn(data, workload)
