"""Poisson and gamma regression, and logistic regression with C chosen by cross-validation."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.estimator_comparison import compare
from benchmarks.glm_problems import GLMProblem, PathProblem
from benchmarks.league import load_league
from benchmarks.linear_solvers import Variant
from benchmarks.report import Report

_TABLES = {
    "poisson": "ames concrete deliveries hotel_rates computers grades courses diamonds_all",
    "gamma": "ames computers diamonds_all",
    "cv": "spam bank dna satellite",
}
WORKLOADS = [f"{kind}-{name}" for kind, names in _TABLES.items() for name in names.split()]
PEERS = ["scikit-learn", "glum"]

_TITLES = {
    "poisson": "fit `PoissonRegressor`",
    "gamma": "fit `GammaRegressor`",
    "cv": "fit `LogisticRegressionCV`",
}
# A Hessian with more rows than this takes far longer to factor than L-BFGS takes to finish.
_LARGEST_HESSIAN = 1000


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    return compare(workloads, _problem, _peers, _TITLES, runs)


def _problem(workload: str) -> GLMProblem | PathProblem:
    kind, name = workload.split("-")
    data = load_league(name)
    if kind == "cv":
        return PathProblem(data.X, np.unique(data.y, return_inverse=True)[1], "log")
    return GLMProblem(data.X, data.y.astype(np.float64), kind)


def _peers(problem: GLMProblem | PathProblem) -> dict[str, list[Variant]]:
    """Return each library's solvers. The likely winner comes first."""
    is_narrow = problem.X.shape[1] <= _LARGEST_HESSIAN
    peers = {"scikit-learn": ["newton-cholesky"] * is_narrow + ["lbfgs"]}
    if isinstance(problem, PathProblem):
        peers["scikit-learn"].insert(1, "newton-cg")
    else:
        peers["glum"] = ["irls-ls"] * is_narrow + ["lbfgs"]
    return {
        library: [Variant(library, solver, 4, threads=1) for solver in solvers]
        for library, solvers in peers.items()
    }
