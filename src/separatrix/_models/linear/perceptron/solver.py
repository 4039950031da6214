"""Certified fits of one class against the rest, by the perceptron rule or a linear programme."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from separatrix._core.certificate import Certificate, StopReason
from separatrix._core.types import Floats, Matrix
from separatrix._models.linear.perceptron.incremental import Trained
from separatrix._models.linear.perceptron.loss import HingeLoss, with_unit_margin
from separatrix._models.linear.perceptron.programme import HingeProgramme
from separatrix._runtime.monitor import Monitor


class ClassFit(NamedTuple):
    coef: Floats
    intercept: float
    alpha: Floats | None
    losses: list[float]
    certificate: Certificate
    limit: StopReason | None


def absent_class(width: int, intercept: float) -> ClassFit:
    """Return the fit for labels that are all −1. With an intercept below −1 it has no loss."""
    certificate = Certificate("optimal", 0.0, 0.0, 0.0, 0, 0.0)
    return ClassFit(np.zeros(width), intercept, None, [0.0], certificate, None)


def fit_incremental(
    X: Matrix, y: Floats, loss: HingeLoss, trained: Trained, final: bool
) -> ClassFit:
    """Certify the weights. They can be optimal only if they are `final`, not one batch's."""
    a, b, losses, limit = trained
    if final and losses[-1] < np.inf:
        unit = with_unit_margin(X, y, a, b)
        if unit is not None and np.abs(unit[0]).sum() > np.abs(a).sum():
            a, b = unit
    certificate = loss.without_bound(y, a, b, "stopped" if limit else "trained")
    if not final and certificate.status == "optimal":
        certificate = replace(certificate, status="trained", gap=None)
    limit = limit if certificate.status == "stopped" else None
    losses = [*losses[:-1], certificate.objective]
    return ClassFit(a, b, None, losses, replace(certificate, iterations=len(losses)), limit)


def fit_lp(
    X: Matrix,
    y: Floats,
    loss: HingeLoss,
    programme: HingeProgramme,
    tol: float,
    monitor: Monitor,
) -> ClassFit:
    """Return the exact fit, or zero weights if there is no time for it."""

    def certified(a: Floats, b: float, alpha: Floats, steps: int) -> ClassFit:
        certificate = replace(loss.with_bound(y, a, b, alpha, tol), iterations=steps)
        return ClassFit(a, b, alpha, [certificate.objective], certificate, None)

    best = certified(np.zeros(X.shape[1]), 0.0, np.zeros(len(y)), 0)
    for a, b, alpha, steps in programme.vertices(y, monitor):
        fit = certified(*(with_unit_margin(X, y, a, b) or (a, b)), alpha, steps)
        if fit.certificate.status == "optimal":
            return fit
        # One scaling may find the weights, and another the multipliers that prove them best.
        earlier = certified(best.coef, best.intercept, alpha, steps)
        best = min(fit, earlier, best, key=_loss_then_gap)
        if best.certificate.status == "optimal":
            return best
    return best._replace(limit="max_time" if monitor.out_of_time() else "rounding")


def _loss_then_gap(fit: ClassFit) -> tuple[float, float | None]:
    return fit.certificate.objective, fit.certificate.gap
