"""The primal objective, duality gap and KKT violation of the dual QP in problem.py.

That problem is the dual of a primal one in weights w and an intercept b. With f = wᵀφ(x) and
s = −(f + b + p) for each variable, the primal is

    minimise ½‖w‖² + b × total + Σ max(lower × s, upper × s).

The sum is the hinge loss for classification, and the ε-insensitive loss for regression. Then

    primal − dual = Σ [max(lower × s, upper × s) − β s] + ½‖w − Σ β φ(x)‖².

Each term is non-negative, so nothing cancels. The last, the *mismatch*, is zero unless w is stored
apart from β, as it is for the linear kernel.
"""

from typing import NamedTuple

import numpy as np

from separatrix._core.certificate import Certificate, Status
from separatrix._core.types import Floats
from separatrix._runtime.jit import jit_no_alloc

EPSILON = 2.0**-52


class Duality(NamedTuple):
    objective: float  # the primal's
    dual: float
    gap: float  # relative, as in a certificate
    residual: float  # the KKT violation
    norm: float  # ‖w‖²


@jit_no_alloc
def best_intercept(lower: Floats, upper: Floats, beta: Floats, gradient: Floats) -> float:
    """Return LIBSVM's −ρ: the mean over free variables, or else the middle of its interval."""
    total, free, lowest, highest = 0.0, 0, -np.inf, np.inf
    for k in range(len(beta)):
        if lower[k] < beta[k] < upper[k]:
            total -= gradient[k]
            free += 1
        elif beta[k] < upper[k]:
            lowest = max(lowest, -gradient[k])
        elif beta[k] > lower[k]:
            highest = min(highest, -gradient[k])
    if free:
        return total / free
    # With every variable at the same bound, the interval has only one end.
    if lowest == -np.inf:
        return highest
    return lowest if highest == np.inf else (lowest + highest) / 2


@jit_no_alloc
def measure(
    p: Floats,
    lower: Floats,
    upper: Floats,
    total: float,
    beta: Floats,
    gradient: Floats,
    b: float,
    norm: float,
    mismatch: float,
) -> tuple[float, float, float, float, float]:
    """Return the fields of a `Duality`, given the gradient f + p.

    `norm` is ‖w‖², or negative to take it as βᵀf.
    """
    loss = slack = beta_f = linear = loss_at_zero = 0.0
    highest_up, lowest_down, zero_is_feasible = -np.inf, np.inf, total == 0
    for k in range(len(p)):
        s = -gradient[k] - b
        term = (upper[k] if s > 0 else lower[k]) * s
        loss += term
        slack += term - beta[k] * s
        beta_f += beta[k] * (gradient[k] - p[k])
        linear -= p[k] * beta[k]
        loss_at_zero -= (upper[k] if p[k] < 0 else lower[k]) * p[k]
        zero_is_feasible &= lower[k] <= 0 <= upper[k]
        if beta[k] < upper[k]:
            highest_up = max(highest_up, -gradient[k])
        if beta[k] > lower[k]:
            lowest_down = min(lowest_down, -gradient[k])
    if norm < 0:
        norm = beta_f
    # The intercept's own violation counts too. It adds nothing where b is `best_intercept`.
    residual = max(highest_up - lowest_down, highest_up - b, b - lowest_down, 0.0)
    dual = linear - (beta_f - norm / 2 + mismatch)
    objective = norm / 2 + loss + (b * total if total else 0.0)
    size = objective if zero_is_feasible else abs(objective)
    gap = (slack + mismatch) / max(size, 1e-12 * loss_at_zero, 5e-324)
    if np.isnan(gap) or np.isnan(beta_f):
        gap = residual = np.inf
    if zero_is_feasible:
        # The optimum lies between 0 and the loss of w = 0, whatever rounding has made of the dual.
        if objective > loss_at_zero:
            gap = max(gap, 1 - loss_at_zero / objective)
        gap = min(gap, 1.0)
    return objective, dual, max(gap, 0.0), residual, norm


def tighter_tolerance(violation: float, gap: float, tol: float) -> float:
    """Return the KKT violation at which a `gap` that is too large should come within `tol`.

    Relative to the dual's value, the gap falls in step with the violation.
    """
    return violation * max(0.5 * tol * (1 - min(gap, 1.0)) / gap, 1e-3)


def certify(duality: Duality, convex: bool, tol: float, iterations: int = 0) -> Certificate:
    """Turn measurements into the strongest claim that they support."""
    status: Status = "optimal" if convex else "stationary"
    if not (duality.residual <= tol and (duality.gap <= tol or not convex)):
        status = "stopped"
    gap = duality.gap if convex else None
    return Certificate(status, duality.objective, gap, duality.residual, iterations, 0.0)
