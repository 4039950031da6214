"""The objective, duality gap and KKT violation of a two-class SVM.

Multipliers are signed: β = α y, with 0 ≤ α ≤ U and Σ β = 0. With f the scores before the
intercept, the dual's gradient in β is g = y − f, and a row's margin is m = y (f + b). Then

    primal − dual = Σ [U max(0, 1 − m) − α (1 − m)] + ½‖a − Σ β φ(x)‖².

Each term is non-negative, so nothing cancels. The last is zero unless the weights a are stored
apart from the multipliers, as they are for the linear kernel.
"""

from typing import NamedTuple

import numpy as np

from separatrix._core.certificate import Certificate, Status
from separatrix._core.types import Floats
from separatrix._runtime.jit import jit_bare


class Duality(NamedTuple):
    objective: float
    dual: float
    gap: float  # relative, as in a certificate
    residual: float
    least_margin: float
    norm: float  # ‖a‖²


@jit_bare
def intercept_of(y: Floats, U: Floats, beta: Floats, g: Floats) -> float:
    """Return the mean of g over free multipliers, or else the middle of the valid interval."""
    total, free, lowest, highest = 0.0, 0, -np.inf, np.inf
    for k in range(len(y)):
        alpha = y[k] * beta[k]
        if 0 < alpha < U[k]:
            total += g[k]
            free += 1
        elif (alpha <= 0) == (y[k] > 0):
            lowest = max(lowest, g[k])
        else:
            highest = min(highest, g[k])
    return total / free if free else (lowest + highest) / 2


def measure(
    y: Floats,
    U: Floats,
    beta: Floats,
    g: Floats,
    b: float,
    hard: bool,
    norm: float,
    mismatch: float,
) -> Duality:
    """Measure a solution. `norm` is ‖a‖², or negative for βᵀf; `mismatch` is the last term above.

    Under a `hard` margin, (a, b) is first divided by the least margin to make it feasible.
    """
    return Duality(*measures(y, U, beta, g, b, hard, norm, mismatch))


@jit_bare
def measures(
    y: Floats,
    U: Floats,
    beta: Floats,
    g: Floats,
    b: float,
    hard: bool,
    norm: float,
    mismatch: float,
) -> tuple[float, float, float, float, float, float]:
    """Return the fields of `measure`, in a form that compiled code may return."""
    hinge = slack = beta_f = alphas = at_zero = 0.0
    rise, fall, shortfall = -np.inf, np.inf, -np.inf
    for k in range(len(y)):
        alpha, short = y[k] * beta[k], y[k] * (g[k] - b)
        charge = 0.0 if hard else U[k] * max(short, 0.0)
        hinge += charge
        slack += charge - alpha * short
        beta_f += beta[k] * (y[k] - g[k])
        alphas += alpha
        at_zero += U[k]
        shortfall = max(shortfall, short)
        below_top, above_zero = hard or alpha < U[k], alpha > 0
        if below_top if y[k] > 0 else above_zero:
            rise = max(rise, g[k])
        if above_zero if y[k] > 0 else below_top:
            fall = min(fall, g[k])
    if norm < 0:
        norm = beta_f
    margin = 1 - shortfall
    # The intercept's own violation counts too; it adds nothing where b is `intercept_of`.
    residual = max(rise - fall, rise - b, b - fall, 0.0)
    dual = alphas - (beta_f - norm / 2 + mismatch)
    if not hard:
        objective = norm / 2 + hinge
        gap = (slack + mismatch) / max(objective, 1e-12 * at_zero)
        if objective > at_zero:  # Zero weights do better, whatever rounding has made of the dual.
            gap = max(gap, 1 - at_zero / objective)
    elif margin > 0:
        objective = norm / 2 / margin**2
        gap = (slack + mismatch + (objective - norm / 2)) / objective
    else:
        objective, gap = np.inf, 1.0
    if np.isnan(gap) or np.isnan(beta_f):
        gap = residual = np.inf
    # The optimum is not negative, so the relative gap is at most 1.
    return objective, dual, min(max(gap, 0.0), 1.0), residual, margin, norm


def certify(duality: Duality, convex: bool, tol: float, iterations: int = 0) -> Certificate:
    """Turn measurements into the strongest claim that they support."""
    status: Status = "optimal" if convex else "stationary"
    if not (duality.residual <= tol and (duality.gap <= tol or not convex)):
        status = "stopped"
    gap = duality.gap if convex else None
    return Certificate(status, duality.objective, gap, duality.residual, iterations, 0.0)
