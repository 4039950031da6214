"""Firth's fit: minimise the negative log-likelihood less ½ log det I, starting from zero.

The objective is not convex, and its Hessian is dear. Fisher scoring, which uses I in its place,
crawls on small samples, so the last few steps correct I⁻¹ as in L-BFGS.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from separatrix._core.certificate import Certificate, Limit
from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints
from separatrix._models.linear.logistic.firth_objective import FirthPoint, firth_point
from separatrix._models.linear.newton.problem import Fit, Problem
from separatrix._models.linear.newton.products import scores_of

_MEMORY = 20
# In standard errors. The estimates are printed, so they get more digits than `tol` asks for.
_POLISHED = 1e-9


def fit_firth(problem: Problem, y: Ints, classes: int) -> tuple[Fit, Floats]:
    """Return the weights of each class against the first, and their covariance for Z."""
    design, settings, w = problem.design, problem.settings, problem.w * problem.unit

    def at(theta: Floats) -> FirthPoint | None:
        return firth_point(design, scores_of(design.rows, theta), y, w)

    theta = np.zeros((classes - 1, design.shape[1]))
    if (point := at(theta)) is None:
        raise DataError("The weights differ so much that the information matrix is singular.")
    objectives, gauge = [point.objective], problem.gauge()
    memory: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    limit: Limit = "rounding"
    while point.residual > min(_POLISHED, settings.tol):
        if problem.monitor.out_of_time() or len(objectives) > settings.max_iter:
            limit = "max_time" if problem.monitor.out_of_time() else "max_iter"
            break
        step = _direction(point, memory).reshape(theta.shape)
        noise = 1e-13 * (abs(point.objective) + w.sum())
        for _ in range(40):
            there, slope = at(theta + step), float(np.vdot(point.gradient, step))
            if there and there.objective <= point.objective + 1e-4 * slope + noise:
                break
            step = step / 2
        else:
            break
        if -slope < noise and there.residual >= point.residual and not memory:
            break
        change = (there.gradient - point.gradient).ravel()
        if -slope < noise and there.residual >= point.residual:
            memory.clear()
        elif change @ step.ravel() > 0:
            memory.append((step.ravel(), change))
        theta, point = theta + step, there
        objectives.append(point.objective)
        gauge.report(point.residual)
    point = at(problem.as_stored(theta)) or point
    done = point.residual <= settings.tol
    certificate = Certificate(
        "stationary" if done else "stopped",
        point.objective,
        None,
        point.residual,
        len(objectives) - 1,
        0.0,
    )
    fit = Fit(
        *problem.weights_of(theta), certificate, None if done else limit, np.array(objectives)
    )
    return fit, point.covariance


def _direction(point: FirthPoint, memory: Sequence[tuple[Floats, Floats]]) -> Floats:
    """The two loops of L-BFGS, around I⁻¹."""
    v, shares = -point.gradient.ravel(), []
    for step, change in reversed(memory):
        shares.append(step @ v / (step @ change))
        v = v - shares[-1] * change
    v = point.covariance @ v
    for (step, change), share in zip(memory, reversed(shares), strict=True):
        v = v + (share - change @ v / (step @ change)) * step
    return v
