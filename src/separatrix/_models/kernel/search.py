"""The hyperparameters that `train` tunes for the kernel SVMs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from separatrix._core.errors import ParameterError
from separatrix._core.types import Matrix
from separatrix._models.kernel.arguments import resolve_gamma
from separatrix._models.kernel.kernels import KERNELS
from separatrix._models.search import Axis, Params, RegularisationPath, SearchSpace, log_axis
from separatrix._numerics.columns import non_binary_columns

# The Laplacian kernel has no matrix product to speed it up.
_MOST_LAPLACIAN_COLUMNS = 300
# The linear kernel has weights, which are quicker to score by.
_PATH_KERNELS = KERNELS.keys() - {"linear", "precomputed"}


def gamma_axis(X: Matrix, kernel: str = "rbf") -> Axis:
    if kernel != "laplacian":
        return log_axis(resolve_gamma("scale", X, np.ones(X.shape[0])), 2.5, -7, 6)
    # The reciprocal of a typical distance, as "scale" is of a squared one.
    rows = np.random.default_rng(0).permutation(X.shape[0])[:500]
    distance = abs(X[rows] - X[np.roll(rows, 1)]).sum() / len(rows)
    return log_axis(2 / distance if distance > 0 else 1.0, 2, -7, 5)


def _axes(C: Axis, others: dict[str, Axis], X: Matrix, fixed: Params) -> dict[str, Axis]:
    kernel = fixed.get("kernel", "rbf")
    if kernel == "precomputed":
        raise ParameterError("A table holds features, so kernel=precomputed cannot be used.")
    if kernel == "linear":
        return {"C": log_axis(0.25, 4, -5, 4), **others}
    return {"C": C, "gamma": gamma_axis(X, kernel), **others}


def _on_ranks(X: Matrix, fixed: Params) -> list[Params]:
    if sparse.issparse(X):
        return []
    suits_laplacian = X.shape[1] <= _MOST_LAPLACIAN_COLUMNS and len(non_binary_columns(X)) > 0
    return [{}, {"kernel": "laplacian"}] if suits_laplacian and "kernel" not in fixed else [{}]


def _has_path(params: Params) -> bool:
    C = params.get("C")
    return params.get("kernel", "rbf") in _PATH_KERNELS and isinstance(C, float) and 1e-9 < C < 1e9


def svm_space(scores_on_C_path: Callable[..., Any], C: Axis, **others: Axis) -> SearchSpace:
    """Return the space of C, γ and any `others`. `scores_on_C_path` follows the path of C."""
    return SearchSpace(
        axes=partial(_axes, C, others),
        joint_steps=[{"C": 1, "gamma": -1}],  # The good settings lie along a ridge.
        has_plateaus=True,
        trial_limits=lambda rows: {"tol": 0.01, "max_iter": 50 * rows + 10_000},
        path=RegularisationPath("C", _has_path, scores_on_C_path),
        time_exponent=2.0,
        auto_priority=2,
        auto_max_rows=30_000,
        auto_on_ranks=_on_ranks,
    )
