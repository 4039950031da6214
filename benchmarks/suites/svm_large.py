"""The kernel SVM on all 60,000 Fashion-MNIST rows, standardised. Each library runs once."""

from collections.abc import Iterator, Sequence
from itertools import islice

from benchmarks.datasets import Dataset
from benchmarks.intelex import INTELEX
from benchmarks.report import Report
from benchmarks.rounds import Variants
from benchmarks.svm_comparison import compare
from benchmarks.svm_solvers import Workload, first_use, intelex, ours

WORKLOADS = {"fashion-60000": Workload("fashion-standardised")}
PEERS = [INTELEX]


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    chosen = {name: WORKLOADS[name] for name in workloads}
    return compare("svm_large", chosen, _libraries, 1, first_use=first_use)


def _libraries(data: Dataset, workload: Workload) -> dict[str, Variants]:
    # Matrix products bound this fit, so float32 on all cores is enough to try.
    fastest = dict(islice(intelex(data, workload)[INTELEX].items(), 1))
    return ours(data, workload) | {INTELEX: fastest}
