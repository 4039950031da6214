"""Minimise a network's objective by L-BFGS, until no derivative exceeds `tol`."""

from typing import Any

import numpy as np
from scipy import optimize

from separatrix._core.types import Floats
from separatrix._models.neural.layers import Network
from separatrix._models.neural.objective import Objective
from separatrix._models.neural.solvers.result import SolverResult
from separatrix._runtime.monitor import Monitor


def lbfgs(
    objective: Objective, start: Network, tol: float, max_iter: int, max_fun: int, monitor: Monitor
) -> SolverResult:
    """Return the result. Its `limit` counts only if the final gradient exceeds `tol`."""
    run = SolverResult(start, limit="rounding")

    def evaluate(theta: Floats) -> tuple[float, Floats]:
        monitor.check()
        value, gradient = objective.evaluate(start.with_theta(theta))
        return (value, gradient) if np.isfinite(value) else (np.inf, np.zeros_like(theta))

    def record(intermediate_result: Any) -> None:
        run.losses.append(float(intermediate_result.fun))
        monitor.advance(1 / max_iter)
        if monitor.out_of_time():
            run.limit = "max_time"
            raise StopIteration

    options = {"maxiter": max_iter, "maxfun": max_fun, "gtol": tol, "ftol": 0.0, "maxls": 50}
    result = optimize.minimize(
        evaluate, start.theta, method="L-BFGS-B", jac=True, callback=record, options=options
    )
    run.network, run.rows_seen = (
        start.with_theta(result.x),
        int(result.nfev) * len(objective.weights),
    )
    if len(run.losses) >= max_iter:
        run.limit = "max_iter"
    elif result.nfev > max_fun:
        run.limit = "max_fun"
    return run
