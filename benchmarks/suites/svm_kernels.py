"""Fitting kernel SVMs on other data, with other kernels and other C than the `svm` suite's."""

from collections.abc import Iterator, Sequence
from itertools import product

from benchmarks.intelex import INTELEX
from benchmarks.report import Report
from benchmarks.svm_comparison import compare
from benchmarks.svm_solvers import Workload, all_libraries

_PROBLEMS = ("svmguide1", "bank", "winequality-red", "digits", "generated")
_KERNELS = ("linear", "poly", "sigmoid", "rbf")
_CS = (0.1, 1, 10, 100, 1000)
_CAP_SECONDS = 2.0

EXTRAS = {
    f"{problem}-{kernel}-{C}": Workload(problem, C, kernel, predicts=False, cap=_CAP_SECONDS)
    for problem, kernel, C in product(_PROBLEMS, _KERNELS, _CS)
}
# A Latin rectangle: each problem meets every kernel, and each kernel every C.
WORKLOADS = {
    name: EXTRAS.pop(name)
    for name in (
        f"{problem}-{kernel}-{_CS[(i + j) % len(_CS)]}"
        for (i, problem), (j, kernel) in product(enumerate(_PROBLEMS), enumerate(_KERNELS))
    )
}
PEERS = ["scikit-learn", INTELEX]


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    chosen = {name: (WORKLOADS | EXTRAS)[name] for name in workloads}
    return compare("svm_kernels", chosen, all_libraries, runs)
