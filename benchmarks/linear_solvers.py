"""The ways to fit a linear classifier with C=1 and an L2 penalty: ours, and the peers'."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from benchmarks import Unavailable
from benchmarks.datasets import Array
from benchmarks.intelex import INTELEX, own_code_only
from benchmarks.quality.linear import Weights
from benchmarks.rounds import OURS

Fit = Callable[[Any, Array, float], Weights]  # takes X, y and tol

NO_LIMIT = 100_000


class Variant(NamedTuple):
    library: str
    solver: str
    digits: float  # the search for its tol starts at 10^−digits
    dtype: str = "float64"
    threads: int = 0  # 0 for the library's own choice

    @property
    def free_intercept(self) -> bool:
        return self.library != "LIBLINEAR" and not self.solver.startswith("liblinear")

    @property
    def label(self) -> str:
        threads = f", threads={self.threads}" if self.threads else ""
        return f"{self.solver}, {self.dtype}{threads}, tol={10**-self.digits:.0e}"

    def prepare(self, X: Any) -> Any:
        """Return X in the form that this variant is fastest on. That is not timed."""
        from scipy import sparse

        X = X.astype(self.dtype, copy=False)
        if self.library == "glum":
            return sparse.csc_matrix(X) if sparse.issparse(X) else np.asfortranarray(X)
        return sparse.csr_matrix(X) if sparse.issparse(X) or self.library == "LIBLINEAR" else X


@contextmanager
def fitter(variant: Variant, loss: str) -> Iterator[Fit]:
    """Yield the function that fits, or raise `Unavailable`."""
    from threadpoolctl import threadpool_limits

    with own_code_only() if variant.library == INTELEX else nullcontext():
        fit = _MAKERS[variant.library](variant, loss)
        with threadpool_limits(variant.threads or None), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The harness judges convergence.
            yield fit


def _estimator(kind: Any, **options: Any) -> Fit:
    def fit(X: Any, y: Array, tol: float) -> Weights:
        model = kind(tol=tol, **options).fit(X, y)
        return Weights(model.coef_, model.intercept_)

    return fit


def optional(module: str) -> Any:
    if find_spec(module.partition(".")[0]) is None:
        raise Unavailable("it is not installed (the `bench` extra has it)")
    return import_module(module)


def _separatrix(variant: Variant, loss: str) -> Fit:
    from separatrix import LinearSVC, LogisticRegression

    return _estimator(LogisticRegression) if loss == "log" else _estimator(LinearSVC, loss=loss)


def _scikit_learn(variant: Variant, loss: str) -> Fit:
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    solver, _, form = variant.solver.partition(" ")
    options = {"dual": form == "dual", "max_iter": NO_LIMIT, "random_state": 0}
    if loss == "log":
        return _estimator(LogisticRegression, solver=solver, **options)
    return _estimator(LinearSVC, loss=loss, **options)


def _intelex(variant: Variant, loss: str) -> Fit:
    kind = import_module("sklearnex.linear_model").LogisticRegression
    return _estimator(kind, solver=variant.solver, max_iter=NO_LIMIT, n_jobs=variant.threads)


def _glum(variant: Variant, loss: str) -> Fit:
    kind = optional("glum").GeneralizedLinearRegressor

    def fit(X: Any, y: Array, tol: float) -> Weights:
        options = {"family": "binomial", "solver": variant.solver, "max_iter": NO_LIMIT}
        model = kind(alpha=1 / len(y), l1_ratio=0, gradient_tol=tol, **options).fit(X, y)
        return Weights(model.coef_, model.intercept_)

    return fit


def _liblinear(variant: Variant, loss: str) -> Fit:
    train = optional("liblinear.liblinearutil").train
    primal, dual = {"log": (0, 7), "squared_hinge": (2, 1), "hinge": (None, 3)}[loss]
    number = dual if variant.solver == "dual" else primal

    def fit(X: Any, y: Array, tol: float) -> Weights:
        model = train(y.astype(np.float64), X, f"-s {number} -c 1 -B 1 -e {tol} -q")
        size, sign = model.get_nr_feature() + 1, 1 if model.get_labels()[0] == 1 else -1
        w = sign * np.ctypeslib.as_array(model.w, (size,))
        return Weights(w[:-1], w[-1:])

    return fit


_MAKERS: dict[str, Callable[[Variant, str], Fit]] = {
    OURS: _separatrix,
    "scikit-learn": _scikit_learn,
    INTELEX: _intelex,
    "glum": _glum,
    "LIBLINEAR": _liblinear,
}
