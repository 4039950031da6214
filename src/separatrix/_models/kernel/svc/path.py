"""The scores that an `SVC` would give at each of several C, for choosing among them.

Each C starts from the last one's multipliers and kernel rows, and all share the kernel values of
the rows to be scored. No model comes of this, so the float64 check behind a certificate is spared.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from separatrix._core.types import Array, Floats
from separatrix._models.fitted import relative_to_best
from separatrix._models.inputs import check_features, check_labels
from separatrix._models.kernel.expansion import expansion, in_blocks
from separatrix._models.kernel.kernels import FeatureSpace
from separatrix._models.kernel.svc.model import worst_margins
from separatrix._models.kernel.svc.training import Problem, bounds
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import single_threaded_blas

# The linear kernel has weights, which are quicker to score by.
PATH_KERNELS = ("rbf", "laplacian", "poly", "sigmoid")


def class_scores_along(
    svc: Any, Cs: Sequence[float], training: tuple[Any, Any, Any], X_test: Any
) -> tuple[list[Floats], Array]:
    """Return the `class_scores` of `X_test` at each C, and the classes of their columns."""
    path, classes = scores_along(svc, Cs, training, X_test, worst_margins)
    return [relative_to_best(scores) for scores in path], classes


def scores_along(
    svc: Any,
    Cs: Sequence[float],
    training: tuple[Any, Any, Any],
    X_test: Any,
    reduce: Callable[[Floats, int], Array],
) -> tuple[Array, Array]:
    """Fit to X, y and weights at each of the finite, rising `Cs`, and score `X_test`.

    `reduce` takes the scores of pairs, and the number of classes. Returns what it makes of them,
    by C and row, and the classes in the order of those pairs.
    """
    X, y, sample_weight = training
    svc._begin_fit()
    X, X_test = (check_features(svc, rows, fitting=True) for rows in (X, X_test))
    labels = check_labels(y, X.shape[0], sample_weight, svc.class_weight)
    with single_threaded_blas():
        problem = Problem(svc, X, labels, Monitor(svc.max_time), trial=True)
        path = problem.solve(problem.members, bounds(1.0, labels.weights), Cs)
    fits, k = [fit for fits in path for fit in fits], len(problem.members)
    vectors, holders = np.unique(np.concatenate([f.support for f in fits]), return_inverse=True)
    outputs = np.repeat(np.arange(len(fits)), [len(fit.support) for fit in fits])
    order = np.argsort(holders, kind="stable")
    terms = holders[order], outputs[order], np.concatenate([fit.beta for fit in fits])[order]
    space = FeatureSpace(problem.kernel, X, vectors)
    score = expansion(space, np.arange(len(vectors)), terms, len(fits))

    def by_c(scores: Floats, _: slice) -> Array:
        return np.stack([reduce(part, k) for part in np.split(scores, len(Cs), axis=1)], axis=1)

    intercepts = np.array([fit.intercept for fit in fits])
    found = in_blocks(score, X_test, intercepts, problem.settings.threads, by_c)
    return found.swapaxes(0, 1), labels.classes[problem.order[:k]]
