"""The hyperparameters that `train` tunes for `SVR`, whose target it standardises."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from separatrix._core.types import Array, Floats
from separatrix._models.inputs import check_features, check_weights
from separatrix._models.kernel.arguments import per_sample_C
from separatrix._models.kernel.expansion import evaluate_expansion
from separatrix._models.kernel.search import svm_space
from separatrix._models.kernel.smo.resources import SolverContext
from separatrix._models.kernel.smo.solver import solve
from separatrix._models.kernel.svr.estimator import SVR
from separatrix._models.kernel.svr.problem import Regression
from separatrix._models.search import Axis, log_axis
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import single_threaded_blas


def scores_on_C_path(
    svr: SVR, Cs: Sequence[float], training: tuple[Any, Any, Any], X_test: Any
) -> tuple[list[Floats], Array]:
    """Return the scores of `X_test` at each of the rising `Cs`, and an empty array of classes.

    Each C is warm-started from the last one. No model is kept, so none is certified.
    """
    X, y, sample_weight = training
    svr._begin_fit()
    X, X_test = (check_features(svr, rows, fitting=True) for rows in (X, X_test))
    y, weights = svr._targets(y, X.shape[0]), check_weights(sample_weight, X.shape[0])
    kept, monitor = np.flatnonzero(weights), Monitor(svr.max_time)
    with single_threaded_blas():
        kernel, settings = svr._resolve_kernel(X, weights), svr._settings(trial=True)
        matrix, rows = svr._kernel_matrix(kernel, X, kept)
        path = [Regression(rows, y[kept], per_sample_C(C, weights[kept]), svr.epsilon) for C in Cs]
        gauges = [monitor.gauge(0.0, svr.tol) for _ in Cs]
        fits = solve(SolverContext(matrix, settings, monitor), path, gauges)
    beta = np.column_stack([fit.beta.reshape(2, -1).sum(axis=0) for fit in fits])
    intercepts, used = np.array([fit.intercept for fit in fits]) + path[0].offset, beta.any(axis=1)
    expansion = kernel, X[kept[used]], beta[used], intercepts
    return np.hsplit(evaluate_expansion(*expansion, X_test, settings.threads), len(Cs)), np.empty(0)


# The best ε is about half the noise, which may be any share of the target's spread.
SPACE = svm_space(scores_on_C_path, C=log_axis(2, 4, -3, 4), epsilon=Axis((0.025, 0.1, 0.4), 1))
