"""Minimise the mean of −α log p(y | x) − β log p(x, y), with Z summed by enumeration.

L-BFGS takes a step only if it lowers the objective, so the likelihood never falls.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy.optimize import minimize

from separatrix._core.certificate import StopReason
from separatrix._core.types import Floats
from separatrix._models.boltzmann.machine import Machine
from separatrix._models.boltzmann.solvers.problem import (
    TOLERANCE,
    Problem,
    SolverResult,
    exact_loss,
)
from separatrix._runtime.monitor import Monitor, OutOfTime


def train_exactly(machine: Machine, problem: Problem, steps: int, monitor: Monitor) -> SolverResult:
    """Take up to that many steps, changing `machine` in place."""
    best = machine.theta.copy()
    history = [(0, exact_loss(machine, problem)[0])]
    limit: StopReason | None = None

    def evaluate(theta: Floats) -> tuple[float, Floats]:
        nonlocal limit
        if monitor.out_of_time():
            limit = "max_time"
            raise OutOfTime
        machine.theta[:] = theta
        return exact_loss(machine, problem)

    def record(intermediate_result: Any) -> None:
        best[:] = intermediate_result.x
        history.append((len(history), intermediate_result.fun))
        monitor.advance(1 / steps)

    if steps:
        # Half the tolerance leaves room for rounding to float32, and for couplings stored twice.
        options = {"maxiter": steps, "maxfun": np.inf, "gtol": TOLERANCE / 2, "ftol": 0}
        with suppress(OutOfTime):
            minimize(
                evaluate, best.copy(), jac=True, method="L-BFGS-B", callback=record, options=options
            )
    machine.theta[:] = best
    return SolverResult(len(history) - 1, limit, np.array(history, np.float64))
