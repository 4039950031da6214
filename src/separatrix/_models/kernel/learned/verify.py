"""The certificate of the final ridge solve, from the stored model and the data alone.

It holds for the kernel and α as they are stored. Those were trained by a method that proves
nothing, so the status is at best "trained".

If every row is a centre, any C is also a point of the dual problem, and the duality gap there is
Σ s ‖y − f − α c / s‖². With fewer centres the objective's Hessian is at least 2αδ, so it is within
‖g‖² / αδ of its least value, where 2g is its gradient.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate, Status
from separatrix._core.types import Floats
from separatrix._models.kernel.learned.model import LearnedKernelModel
from separatrix._models.kernel.learned.rows import DistinctRows, distinct_rows
from separatrix._models.kernel.learned.solver import JITTER, TOLERANCE
from separatrix._numerics.rows import to_dense_or_csr


def verify_learned_kernel(estimator: Any, X: Any, y: Any, sample_weight: Any) -> list[Certificate]:
    X, Y, weights = estimator._sample(X, y, sample_weight, fitting=False)
    model = estimator._model
    rows = distinct_rows(X, model.kernel.columns, Y, weights)
    # The centres are stored in the order of the solve. Put the rows in that order, if they match.
    centres = to_dense_or_csr(model.centres, as_sparse=False)
    position = {row.tobytes(): k for k, row in enumerate(rows.X)}
    order = [position.pop(centre.tobytes(), -1) for centre in centres]
    has_centres = -1 not in order
    if has_centres:
        rows = rows.take(np.array([*order, *position.values()]))
    fitted = model.kernel.product(rows.X, centres, model.dual_coef, model.threads)
    found = certify(model, rows, fitted, has_centres=has_centres)
    is_stopped = model.certificate.status == "stopped"  # The metric's training was cut short.
    return [replace(found, status="stopped") if is_stopped else found]


def certify(
    model: LearnedKernelModel,
    rows: DistinctRows,
    fitted: Floats,
    back: Floats | None = None,
    has_centres: bool = True,
) -> Certificate:
    """`fitted` is K(rows, centres) C. With `has_centres`, the first rows are the centres.

    `back` is K(centres, rows) s (y − f), if the caller has it already.
    """
    C, alpha, s = model.dual_coef, model.alpha, rows.weights[:, None]
    errors = rows.Y - model.intercept - fitted
    with np.errstate(all="ignore"):
        objective = np.sum(s * errors**2) + rows.scatter
        if not has_centres:
            return Certificate("stopped", float(objective), 1.0, float(abs(errors).max()), 0, 0.0)
        if len(C) == len(fitted):
            objective += alpha * np.vdot(C, fitted)
            violation = errors - alpha * C / s
            excess = np.sum(s * violation**2)
        else:
            penalty = alpha * (fitted[: len(C)] + JITTER * C)
            objective += np.vdot(C, penalty)
            if back is None:
                back = model.kernel.product(rows.X[: len(C)], rows.X, s * errors, model.threads)
            violation = penalty - back
            excess = np.sum((violation / alpha) ** 2) * alpha / JITTER
        gap = float(excess / objective) if excess else 0.0
    gap, residual = gap if 0 <= gap < 1 else 1.0, float(abs(violation).max())
    status: Status = "trained" if gap <= TOLERANCE else "stopped"
    return Certificate(status, float(objective), gap, residual, 0, 0.0)
