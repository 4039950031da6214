"""Kernel SVMs on dense data: RBF, fitted and then predicting the test rows."""

from collections.abc import Iterator, Sequence

from benchmarks.intelex import INTELEX
from benchmarks.report import Report
from benchmarks.svm_comparison import compare
from benchmarks.svm_solvers import Workload, all_libraries, first_use

WORKLOADS = {
    **{n: Workload(n) for n in ("spam", "satellite", "dna", "letter", "letter-bin", "shuttle")},
    "a9a": Workload("a9a", C=1.0),
    **{name: Workload(name, rows=10_000) for name in ("fashion", "fashion-bin")},
}
PEERS = ["scikit-learn", INTELEX]


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    chosen = {name: WORKLOADS[name] for name in workloads}
    return compare("svm", chosen, all_libraries, runs, first_use=first_use)
