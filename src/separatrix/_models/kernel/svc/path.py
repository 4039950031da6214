"""The scores that an `SVC` would give at each of several C, for choosing among them.

This is a regularisation path. Each C is warm-started from the last one's multipliers and kernel
cache, and all share the kernel values of the test rows. No model is kept, so none is certified.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats
from separatrix._models.fitted import relative_to_best
from separatrix._models.inputs import check_features, check_labels
from separatrix._models.kernel.arguments import per_sample_C
from separatrix._models.kernel.expansion import evaluate_expansion
from separatrix._models.kernel.svc.model import min_pairwise_scores
from separatrix._models.kernel.svc.training import Trainer
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import single_threaded_blas


def scores_on_C_path(
    svc: Any, Cs: Sequence[float], training: tuple[Any, Any, Any], X_test: Any
) -> tuple[list[Floats], Array]:
    """Fit to X, y and weights at each of the finite, rising `Cs`.

    Returns the `shifted_logits` of `X_test` at each C, and the classes of their columns.
    """
    X, y, sample_weight = training
    svc._begin_fit()
    X, X_test = (check_features(svc, rows, fitting=True) for rows in (X, X_test))
    labels = check_labels(y, X.shape[0], sample_weight, svc.class_weight)
    with single_threaded_blas():
        trainer = Trainer(svc, X, labels, Monitor(svc.max_time), trial=True)
        path = trainer.solve(trainer.members, per_sample_C(1.0, labels.weights), Cs)
    fits, k = [fit for fits in path for fit in fits], len(trainer.members)
    support, rows = np.unique(np.concatenate([f.support for f in fits]), return_inverse=True)
    outputs = np.repeat(np.arange(len(fits)), [len(fit.support) for fit in fits])
    entries = np.concatenate([fit.beta for fit in fits]), (rows, outputs)
    beta = sparse.csr_array(entries, (len(support), len(fits)))
    intercepts = np.array([fit.intercept for fit in fits])

    def by_c(scores: Floats, _: slice) -> Array:
        parts = np.split(scores, len(Cs), axis=1)
        return np.stack([min_pairwise_scores(part, k) for part in parts], axis=1)

    expansion = trainer.kernel, X[support], beta, intercepts
    margins = evaluate_expansion(*expansion, X_test, trainer.settings.threads, by_c).swapaxes(0, 1)
    return [relative_to_best(part) for part in margins], labels.classes[trainer.order[:k]]
