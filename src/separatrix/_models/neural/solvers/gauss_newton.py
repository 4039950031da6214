"""Minimise a network's objective by damped Gauss-Newton steps (Levenberg-Marquardt).

A step solves (G + μI) p = −g: by Cholesky for a small network, and otherwise by conjugate
gradients on products with G. The damping μ follows Nielsen's rule: it falls when the quadratic
model predicted the decrease well, and rises ever faster while steps are rejected.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from separatrix._core.types import Floats
from separatrix._models.neural.layers import Network
from separatrix._models.neural.objective import GaussNewton, Objective
from separatrix._models.neural.solvers.result import SolverResult, divergence_error
from separatrix._numerics.linear_algebra import cholesky_solver
from separatrix._runtime.memory import require_memory
from separatrix._runtime.monitor import Monitor, OutOfTime

# Up to this many parameters × outputs, forming G costs no more than the products would.
_MAX_DENSE_SIZE = 1500
_MAX_CG_ITERATIONS = 100
_MAX_REJECTED_STEPS = 15  # in a row; they raise μ by 2¹²⁰


def gauss_newton(
    objective: Objective, start: Network, tol: float, max_iter: int, monitor: Monitor
) -> SolverResult:
    """Return the result. Its `limit` counts only if the final gradient exceeds `tol`."""
    n = len(objective.weights)
    dense_widths = start.widths[sparse.issparse(objective.X) :]
    require_memory(n * sum(dense_widths), "solver='newton'", "Use solver='lbfgs' or 'adam'.")
    run, gauge = SolverResult(start, limit="max_time"), monitor.gauge(1.0, max(tol, 1e-16))

    def check() -> None:
        if monitor.out_of_time():
            raise OutOfTime

    value, g = objective.evaluate(start)
    mu = float(np.linalg.norm(g))
    with suppress(OutOfTime):
        while (residual := float(np.abs(g).max())) > tol and len(run.losses) < max_iter:
            gauge.report(residual)
            solve = _step_solver(objective, run.network, g, check)
            for failures in range(_MAX_REJECTED_STEPS):
                p = solve(mu)
                trial = run.network.with_theta(run.network.theta + p)
                new_value, new_g = objective.evaluate(trial)
                if new_value < value:
                    break
                mu *= 2 ** (failures + 1)
            else:
                break
            # Conjugate gradients leave a residual orthogonal to p, so this holds for them too.
            gain = (value - new_value) / (p @ (mu * p - g) / 2)
            mu *= max(1 / 3, 1 - (2 * float(np.clip(gain, 0, 1)) - 1) ** 3)
            run.network, value, g = trial, new_value, new_g
            run.losses.append(value)
            run.rows_seen += n
        run.limit = "max_iter" if len(run.losses) == max_iter else "rounding"
    return run


def _step_solver(
    objective: Objective, network: Network, g: Floats, check: Callable[[], None]
) -> Callable[[float], Floats]:
    """Return the map from a damping to its step."""
    curvature, size = GaussNewton(objective, network), len(g)
    if size * network.widths[-1] <= _MAX_DENSE_SIZE:
        G = curvature.matrix(check)
        if not np.isfinite(G).all():
            raise divergence_error()
        return lambda mu: cholesky_solver(G + mu * np.eye(size))(-g)

    def solve(mu: float) -> Floats:
        def product(v: Floats) -> Floats:
            check()
            return curvature.times(v) + mu * v

        operator = LinearOperator((size, size), product, dtype=np.float64)
        return np.asarray(cg(operator, -g, rtol=0.05, maxiter=_MAX_CG_ITERATIONS)[0])

    return solve
