"""Ridge regression, the lasso and the elastic net, with a set penalty and by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import Array
from benchmarks.estimator_comparison import EstimatorProblem, compare
from benchmarks.league import load_league
from benchmarks.linear_solvers import NO_LIMIT, Variant, optional
from benchmarks.report import Report
from benchmarks.rounds import OURS, with_peers

_CLASSES = {
    "ridge": "Ridge",
    "ridgecv": "RidgeCV",
    "lasso": "Lasso",
    "enet": "ElasticNet",
    "lassocv": "LassoCV",
}
_TABLES = ["ames", "deliveries", "hotel_rates", "diamonds_all"]
_OTHER_TABLES = ["concrete", "diamonds", "computers", "grades"]
WORKLOADS = [
    f"{kind}-{name}" for kind in _CLASSES for name in _TABLES + _OTHER_TABLES * (kind == "lassocv")
]
_ALL = (f"{kind}-{name}" for kind in _CLASSES for name in [*_TABLES, *_OTHER_TABLES, "courses"])
EXTRAS = [name for name in _ALL if name not in WORKLOADS]
PEERS = ["scikit-learn", "skglm"]

# The L1 penalty, as a share of the least that sets every coefficient to zero.
_L1_SHARE = 0.01


class _Answer(NamedTuple):
    coef: Array
    intercept: float
    alpha: float


class _ByColumns(Variant):
    def prepare(self, X: Any) -> Any:
        """Coordinate descent reads columns. This conversion is not timed."""
        X = super().prepare(X)
        return np.asfortranarray(X) if isinstance(X, np.ndarray) else X.tocsc()


@dataclass
class _Problem(EstimatorProblem):
    """`loss` is the name of a class. A fit is judged at the alpha that it was given, or chose."""

    alpha: float = 1.0

    @property
    def max_excess(self) -> float:
        return 1e-4

    def estimator(self, variant: Variant, tol: float) -> Any:
        options: dict[str, Any] = {} if self.loss == "RidgeCV" else {"tol": tol}
        if not self.loss.endswith("CV"):
            options["alpha"] = self.alpha
        if variant.library == OURS:
            return getattr(optional("separatrix"), self.loss)(**options)
        if variant.library == "skglm":
            return optional("skglm").Lasso(**options)
        if self.loss == "Ridge":
            options["solver"] = variant.solver
        elif self.loss != "RidgeCV":
            options |= {"max_iter": NO_LIMIT, "precompute": variant.solver == "gram"}
        if self.loss == "LassoCV":
            options["n_jobs"] = variant.threads
        return getattr(optional("sklearn.linear_model"), self.loss)(**options)

    def tries_float32(self, library: str) -> bool:
        return library != "skglm"  # It would compile again in every run.

    def weights(self, model: Any) -> Any:
        alpha = float(getattr(model, "alpha_", self.alpha))
        return _Answer(np.asarray(model.coef_, np.float64), float(model.intercept_), alpha)

    def find_optimum(self) -> None:
        """Only compile, once for all the runs. The optimum depends on the alpha that is chosen."""
        if self.loss == "Lasso" and with_peers.get() and find_spec("skglm"):
            variant = _ByColumns("skglm", "anderson", 4)
            self.estimator(variant, 1e-4).fit(variant.prepare(self.X), self.y)
        self.estimator(Variant(OURS, "defaults", 4), 1e-4).fit(self.X, self.y)

    def excess(self, weights: Any, free: bool) -> float:
        kind = getattr(optional("separatrix"), self.loss.removesuffix("CV"))
        best = kind(weights.alpha, tol=1e-8).fit(self.X, self.y)
        assert best.certificate_.status == "optimal"
        optimum = self._objective(_Answer(best.coef_, best.intercept_, weights.alpha))
        return self._objective(weights) / optimum - 1

    def _objective(self, answer: _Answer) -> float:
        a, errors = answer.coef, self.y - self.X @ answer.coef - answer.intercept
        if self.loss.startswith("Ridge"):
            return float(errors @ errors + answer.alpha * a @ a)
        ratio = 0.5 if self.loss == "ElasticNet" else 1
        penalty = ratio * np.abs(a).sum() + (1 - ratio) * a @ a / 2
        return float(np.mean(errors**2) / 2 + answer.alpha * penalty)


def run(workloads: Sequence[str], runs: int) -> Iterator[Report]:
    titles = {kind: f"fit `{name}`" for kind, name in _CLASSES.items()}
    return compare(workloads, _problem, _peers, titles, runs)


def _problem(workload: str) -> _Problem:
    kind, name = workload.split("-")
    data = load_league(name)
    y = (data.y - data.y.mean()) / data.y.std()
    alpha = 1.0 if kind == "ridge" else _L1_SHARE * float(np.abs(y @ data.X).max()) / len(y)
    return _Problem(data.X, y, _CLASSES[kind], alpha=alpha)


def _peers(problem: EstimatorProblem) -> dict[str, list[Variant]]:
    """Return each library's solvers. A direct solver has no tol to search for."""
    library, is_dense = "scikit-learn", isinstance(problem.X, np.ndarray)
    if problem.loss == "RidgeCV":
        return {library: [Variant(library, "eigen", -1, threads=1)]}
    if problem.loss == "Ridge":
        direct = [Variant(library, "cholesky", -1, threads=1)] * is_dense
        return {library: [*direct, Variant(library, "sparse_cg", 3, threads=1)]}
    solvers = ["gram"] * is_dense + ["naive"] * (problem.loss != "LassoCV" or not is_dense)
    peers: dict[str, list[Variant]] = {
        library: [_ByColumns(library, solver, 3, threads=1) for solver in solvers]
    }
    if problem.loss == "Lasso":
        peers["skglm"] = [_ByColumns("skglm", "anderson", 4, threads=1)]
    return peers
