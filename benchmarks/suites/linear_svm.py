"""Linear SVMs with C=1: to within 1e-6 of the optimum, or for the plain hinge 1e-3."""

from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks.datasets import Dataset, load
from benchmarks.linear_comparison import compare
from benchmarks.linear_solvers import Variant
from benchmarks.report import Report

_SPARSE = {"a9a": True, "w8a": True, "sparse-demo": True, "spam": False, "fashion-bin": False}

WORKLOADS = {
    name + suffix: (partial(load, name, sparse=sparse), loss)
    for suffix, loss in (("", "squared_hinge"), ("-hinge", "hinge"))
    for name, sparse in _SPARSE.items()
}
PEERS = ["scikit-learn", "liblinear-official"]


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    return compare({name: WORKLOADS[name] for name in workloads}, _peers, runs)


def _peers(data: Dataset, loss: str) -> list[Variant]:
    """LIBLINEAR's own release, and the older copy in scikit-learn.

    The copy has another primal solver, which is faster on some data, and lifts the limit on the
    dual's passes, without which the hinge may stop short.
    """
    forms = [("dual", 0.5)] if loss == "hinge" else [("primal", 4.0), ("dual", 2.0)]
    builds = [("LIBLINEAR", ""), ("scikit-learn", "liblinear ")]
    return [
        Variant(library, prefix + form, digits)
        for form, digits in forms
        for library, prefix in builds
    ]
