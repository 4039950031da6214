"""Logistic regression with C=1, to within 1e-6 of the optimum."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from benchmarks.datasets import Dataset, load
from benchmarks.intelex import INTELEX
from benchmarks.linear_comparison import compare
from benchmarks.linear_solvers import Variant
from benchmarks.report import Report

WORKLOADS = {
    **{name: partial(load, name) for name in ("spam", "dna", "letter", "shuttle")},
    **{name: partial(load, name, sparse=True) for name in ("a9a", "w8a")},
    "fashion-bin": partial(load, "fashion-bin"),
    "fashion": partial(load, "fashion", rows=10_000),
}
PEERS = ["scikit-learn", INTELEX, "glum", "liblinear-official"]

# A Hessian with more rows than this takes far longer to factor than the other solvers to finish.
_LARGEST_HESSIAN = 4000


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    return compare({name: (WORKLOADS[name], "log") for name in workloads}, _peers, runs)


def _peers(data: Dataset, loss: str) -> list[Variant]:
    """The likely winners come first, so that the others can be stopped early."""
    classes, dense = data.y.max() + 1, isinstance(data.X, np.ndarray)
    peers = [Variant("scikit-learn", "newton-cg", 5)]
    if data.X.shape[1] * classes <= _LARGEST_HESSIAN:
        peers.insert(
            int(data.X.shape[1] * classes > 1600), Variant("scikit-learn", "newton-cholesky", 4.5)
        )
    if classes == 2:  # These fit no multinomial model.
        peers += [Variant("glum", "irls-ls", 3), Variant("LIBLINEAR", "primal", 4)]
    if dense:
        peers.insert(1, Variant(INTELEX, "lbfgs", 2))
    peers.append(Variant("scikit-learn", "lbfgs", 5))
    if data.X.size < 5e6:  # On more data, even stopping these early takes long.
        peers.append(Variant("scikit-learn", "sag", 3))
        if classes == 2:
            peers += [Variant("LIBLINEAR", "dual", 0), Variant("scikit-learn", "liblinear", 3)]
    return peers
