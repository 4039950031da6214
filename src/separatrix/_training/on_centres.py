"""A linear model on an RBF basis, fitted without making its features.

Under an L2 penalty it is a kernel machine on the basis's centres. The solver for those needs no
n × m matrix, and its time grows as n m, not n m². The result has the usual form: a `Nystroem`, and
a linear model of its features.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.kernel_approximation import Nystroem

from separatrix._core.certificate import combine
from separatrix._core.types import Array, Floats, Matrix
from separatrix._models.convergence import warn_if_stopped
from separatrix._models.inputs import Labels, check_labels
from separatrix._models.kernel.kernels import Kernel
from separatrix._models.kernel.nystrom.losses import Logistic, Loss, Softmax
from separatrix._models.kernel.nystrom.sample import draw_sample, row_hashes
from separatrix._models.kernel.nystrom.source import Rows, Source
from separatrix._models.kernel.ridge import with_intercept
from separatrix._models.linear.fit import Fit
from separatrix._models.linear.least_squares.estimator import (
    LeastSquaresClassifier,
    indicator_targets,
)
from separatrix._models.linear.logistic.estimator import LogisticRegression
from separatrix._models.linear.ridge import TOLERANCE
from separatrix._models.linear.ridge_regression.estimator import Ridge
from separatrix._models.pipeline.bases import Basis
from separatrix._runtime.cluster.blocks import Blocks
from separatrix._runtime.memory import require_memory
from separatrix._runtime.monitor import monitored
from separatrix._runtime.threads import single_threaded_blas, thread_count

# Up to this many cells, making the features is a choice.
_MOST_FEATURES = 2**28
# The least rows × centres² for each logit. At a large C, the logistic loss takes many passes.
_LARGE_LOGISTIC = 1e11


class _Objective(NamedTuple):
    """The estimator minimises `factor` × (Σ s ℓ + α‖W‖²)."""

    rows: Rows
    loss: Loss
    alpha: float
    factor: float
    labels: Labels | None = None


def fit_on_centres(
    estimator: Any, basis: Basis, seed: int, X: Matrix, y: Array, weights: Floats
) -> Nystroem | None:
    """Fit the estimator, and return its basis. If the features would serve better, return None."""
    estimator._begin_fit()
    objective = _objective(estimator, X, y, weights)
    if objective is None or not objective.rows.weights.all():
        return None
    rows, loss, alpha, factor, labels = objective
    n, m = len(y), min(basis.size, len(y))
    has_choice = n * m <= _MOST_FEATURES
    if has_choice and not loss.is_quadratic and n * m * m < _LARGE_LOGISTIC * rows.Y.shape[1]:
        return None
    require_memory(3 * m * m + 4096 * m, f"--basis {basis}", "Use a smaller number.")
    source = Source(Blocks([rows]), thread_count(getattr(estimator, "n_jobs", None)))
    kernel = Kernel("rbf", basis.gamma or 1 / X.shape[1], 3, 0.0)
    title, tol = "Fitting on the RBF basis", getattr(estimator, "tol", TOLERANCE)
    with monitored(title, False, estimator.max_time) as monitor, single_threaded_blas():
        sample = draw_sample(source, basis.size, seed)
        count = min(basis.size, len(sample.rows.Y))
        found = with_intercept.solve(kernel, source, sample, count, loss, alpha, tol, monitor)
    if has_choice and found.limit == "rounding":  # Their solvers resolve a weaker penalty.
        return None
    total = combine(found.certificates, monitor.seconds)
    residual = total.residual / float(rows.weights.sum())
    certificate = replace(total, objective=factor * total.objective, residual=residual)
    history = np.array([[certificate.iterations, certificate.gap]])
    _set_fit(estimator, Fit(found.W.T.copy(), found.intercept, certificate, None, history), labels)
    warn_if_stopped(estimator, found.limit)

    nystroem = Nystroem(gamma=basis.gamma, n_components=count, random_state=seed)
    nystroem.component_indices_ = np.unique(row_hashes(X, seed), return_index=True)[1][:count]
    nystroem.components_, nystroem.normalization_ = sample.rows.X[:count], found.whitening
    nystroem.n_features_in_ = X.shape[1]
    return nystroem


def _objective(estimator: Any, X: Matrix, y: Array, weights: Floats) -> _Objective | None:
    def squared(Y: Floats, factor: float, labels: Labels | None = None) -> _Objective | None:
        loss, alpha = Loss(weights @ Y / weights.sum()), estimator.alpha
        is_penalised = np.ndim(alpha) == 0 and alpha > 0
        return (
            _Objective(Rows(X, Y, weights), loss, alpha, factor, labels) if is_penalised else None
        )

    if isinstance(estimator, Ridge) and estimator.fit_intercept and not estimator.positive:
        return squared(y[:, None], 1.0)
    if isinstance(estimator, LeastSquaresClassifier):
        labels = check_labels(y, len(y), weights)
        k = len(labels.classes)
        return squared(indicator_targets(labels.codes, k), 1 / 4 if k == 2 else 1 / 2, labels)
    if not isinstance(estimator, LogisticRegression):
        return None
    settings = estimator._settings()
    if math.isinf(settings.C) or settings.l1_ratio or not settings.intercept:
        return None
    labels = check_labels(y, len(y), weights, estimator.class_weight)
    Y, k = np.eye(len(labels.classes))[labels.codes], len(labels.classes)
    logs = np.log(np.maximum(labels.weights @ Y, 1e-300))
    loss = Logistic(np.diff(logs)) if k == 2 else Softmax(logs - logs.mean())
    rows = Rows(X, Y[:, 1:] if k == 2 else Y, labels.weights)
    return _Objective(rows, loss, 1 / settings.C, settings.C / 2, labels)


def _set_fit(estimator: Any, fit: Fit, labels: Labels | None) -> None:
    estimator.n_features_in_ = width = fit.coef.shape[1]
    if labels is None:
        estimator._set_fit(fit)
        estimator._standard_errors = estimator._residual_df = None
        return
    estimator.classes_, estimator.certificate_ = labels.classes, fit.certificate
    estimator.coef_, estimator.intercept_, estimator._history = fit.coef, fit.intercept, fit.history
    if isinstance(estimator, LogisticRegression):
        estimator._class_weight, estimator._penalised = labels.class_weight, True
        estimator._centre, estimator._dual, estimator._errors = np.zeros(width), None, None
        estimator.n_iter_ = np.array([fit.certificate.iterations], np.int32)
