"""Firth's fit: minimise the negative log-likelihood minus ½ log det I, starting from zero.

The objective is not convex, and its Hessian is expensive. Fisher scoring uses the information I in
its place, but converges slowly on small samples. So this is L-BFGS, with I⁻¹ as the initial inverse
Hessian.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from separatrix._core.certificate import StopReason
from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.linear.fit import Fit, history_from
from separatrix._models.linear.logistic.firth_objective import (
    FirthPoint,
    firth_point,
    with_reference,
)
from separatrix._models.linear.logistic.solver import LogisticFit, standard_errors
from separatrix._models.linear.newton.problem import MAX_INFORMATION_SIZE, Problem, Settings
from separatrix._models.linear.newton.products import scores_of
from separatrix._runtime.monitor import Monitor

_MEMORY = 20
# The residual to aim for, in standard errors. The estimates are printed, so it is far below `tol`.
_TARGET_RESIDUAL = 1e-9


def fit_firth(
    X: Matrix, y: Ints, s: Floats, n_scores: int, settings: Settings, monitor: Monitor
) -> LogisticFit:
    """Fit one score for two classes, or else one for each."""
    problem = Problem.of(X, s, settings, monitor).without_collinear_columns()
    design, classes = problem.design, max(n_scores, 2)
    if (classes - 1) * design.shape[1] > MAX_INFORMATION_SIZE:
        raise DataError(
            f"firth=True inverts a matrix with a row for each of the {classes - 1} x"
            f" {design.shape[1]} weights, and takes at most {MAX_INFORMATION_SIZE}."
            " Use a finite C."
        )
    fit, covariance = _minimise(problem, y, classes)
    if n_scores > 1:
        weights = with_reference(np.column_stack([fit.coef, fit.intercept]))
        weights -= weights.mean(axis=0)
        fit = fit._replace(coef=weights[:, :-1].copy(), intercept=weights[:, -1].copy())
    return LogisticFit(fit, design, None, standard_errors(design, covariance, classes))


def _minimise(problem: Problem, y: Ints, classes: int) -> tuple[Fit, Floats]:
    """Return the weights of each class against the first, and their covariance for Z."""
    design, settings, w = problem.design, problem.settings, problem.w * problem.objective_scale

    def evaluate(theta: Floats) -> FirthPoint | None:
        return firth_point(design, scores_of(design.rows, theta), y, w)

    theta = np.zeros((classes - 1, design.shape[1]))
    if (point := evaluate(theta)) is None:
        raise DataError("The weights differ so much that the information matrix is singular.")
    objectives, gauge = [point.objective], problem.gauge()
    memory: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    limit: StopReason = "rounding"
    while point.residual > min(_TARGET_RESIDUAL, settings.tol):
        if problem.monitor.out_of_time() or len(objectives) > settings.max_iter:
            limit = "max_time" if problem.monitor.out_of_time() else "max_iter"
            break
        step = _direction(point, memory).reshape(theta.shape)
        noise = 1e-13 * (abs(point.objective) + w.sum())
        for _ in range(40):
            candidate, slope = evaluate(theta + step), float(np.vdot(point.gradient, step))
            if candidate and candidate.objective <= point.objective + 1e-4 * slope + noise:
                break
            step = step / 2
        else:
            break
        if -slope < noise and candidate.residual >= point.residual and not memory:
            break
        change = (candidate.gradient - point.gradient).ravel()
        if -slope < noise and candidate.residual >= point.residual:
            memory.clear()
        elif change @ step.ravel() > 0:
            memory.append((step.ravel(), change))
        theta, point = theta + step, candidate
        objectives.append(point.objective)
        gauge.report(point.residual)
    point = evaluate(problem.round_trip(theta)) or point
    certificate = point.certificate(settings.tol, len(objectives) - 1)
    reason = limit if certificate.status == "stopped" else None
    fit = Fit(*problem.weights_of(theta), certificate, reason, history_from(objectives))
    return fit, point.covariance


def _direction(point: FirthPoint, memory: Sequence[tuple[Floats, Floats]]) -> Floats:
    """Return the L-BFGS direction, by the two-loop recursion."""
    v, alphas = -point.gradient.ravel(), []
    for step, change in reversed(memory):
        alphas.append(step @ v / (step @ change))
        v = v - alphas[-1] * change
    v = point.covariance @ v
    for (step, change), alpha in zip(memory, reversed(alphas), strict=True):
        v = v + (alpha - change @ v / (step @ change)) * step
    return v
