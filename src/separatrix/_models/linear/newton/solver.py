"""Newton's method with a line search, for

    minimise  loss(θ Zᵀ) + penalty(θ).

Each step minimises the penalty plus a quadratic model of the loss. Near the optimum, the negative
gradient that this model predicts after the step is nearly the optimal dual point. It gives the
lower bound for the duality gap.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from separatrix._core.certificate import StopReason
from separatrix._core.types import Floats
from separatrix._models.linear.newton.duality import DualSums, lower_bound, relative_gap
from separatrix._models.linear.newton.line_search import line_search
from separatrix._models.linear.newton.penalties import ElasticNet
from separatrix._models.linear.newton.row_sums import RowSums
from separatrix._runtime.monitor import Monitor, SubtaskProgress

# After this many steps, slow progress is blamed on inexact directions.
_PATIENCE = 25
_MAX_STALLS = 6


@dataclass(frozen=True)
class Stopping:
    tol: float
    max_iter: int
    polish: bool = False  # whether to go on until the weights have converged too
    objective_floor: float = 0.0  # stop if the objective falls below this

    @property
    def near(self) -> float:
        """A relative decrease below this suggests that the next iterate is within `tol`."""
        return 1e-10 if self.polish else max(min(self.tol ** (2 / 3), 10 * self.tol), 1e-10)


class DirectionSolver(Protocol):
    def step(self, theta: Floats, gradient: Floats, near: float, gap: float) -> Floats:
        """Return a Newton step, given the loss's gradient.

        If its predicted decrease is below `near`, it must be accurate enough to prove this `gap`.
        """

    def increase_accuracy(self) -> None:
        """Prefer accuracy to speed from now on."""


class DualPoint(NamedTuple):
    """A lower bound, with the iterate and the step that give its dual variables."""

    bound: float
    theta: Floats
    step: Floats
    dual: DualSums


class NewtonResult(NamedTuple):
    theta: Floats
    gradient: Floats  # of the loss
    objectives: list[float]  # at the start, and after each step
    dual_point: DualPoint
    limit: StopReason | None


def newton(
    rows: RowSums,
    penalty: ElasticNet,
    solver: DirectionSolver,
    theta: Floats,
    stopping: Stopping,
    monitor: Monitor,
    gauge: SubtaskProgress,
) -> NewtonResult:
    """Minimise from θ, or from zero if the objective is lower there."""
    at_zero, tol = rows.size.at_zero, stopping.tol
    objective = rows.evaluate(theta) + penalty.value(theta)
    if not objective <= at_zero:
        zero = np.zeros_like(theta)
        theta = theta if objective <= rows.evaluate(zero) else zero
        objective = rows.evaluate(theta) + penalty.value(theta)
    objectives, gradient = [objective], rows.gradient()
    dual_point: DualPoint | None = None
    gap, stalls, failed_proofs = 1.0, 0, 0
    while True:
        limit = _limit(len(objectives) - 1, stalls, objective, stopping, monitor)
        scale = max(objective, 1e-12 * at_zero)
        step = np.zeros_like(theta)
        if limit != "max_time":
            step = solver.step(theta, gradient, stopping.near * scale, tol * scale)
        slope = float(np.vdot(gradient, step)) + penalty.slope(theta, step)
        if not np.isfinite(slope):
            step, slope = np.zeros_like(theta), 0.0
        rows.set_direction(step)
        is_near = -slope / 2 <= stopping.near * scale
        if is_near or limit:
            dual, enough = rows.dual(), objective + (0 if limit else slope / 2) - tol * scale / 2
            bound = lower_bound(dual, penalty, theta + step, rows.size.intercept, enough)
            if dual_point is None or bound >= dual_point.bound:
                dual_point = DualPoint(bound, theta, step, dual)
        before = objective, gap
        if not limit and (accepted := line_search(rows, penalty, theta, step, objective, slope)):
            if len(objectives) == 1 and _should_restart(theta, accepted[0], slope / scale):
                return newton(rows, penalty, solver, np.zeros_like(theta), stopping, monitor, gauge)
            rows.accept_step()
            theta, objective, gradient = theta + accepted[0] * step, accepted[1], rows.gradient()
            objectives.append(objective)
        if dual_point is not None:
            gap = relative_gap(objective, dual_point.bound, at_zero)
            if limit or (is_near and gap <= tol):
                limit = None if gap <= tol else limit
                return NewtonResult(theta, gradient, objectives, dual_point, limit)
        gauge.report(max(-slope / scale, tol))
        stalls = 0 if objective < before[0] * (1 - 1e-14) or gap < before[1] / 2 else stalls + 1
        failed_proofs += is_near
        if stalls or failed_proofs > 3 or len(objectives) > _PATIENCE:
            solver.increase_accuracy()


def _should_restart(theta: Floats, length: float, slope: float) -> bool:
    """Tell whether the first step overshot so far that it is better to restart from zero.

    A class that starts out improbable everywhere has almost no curvature. If its rows lie far from
    the others, every step overshoots on them, and the line search shortens it for all classes.
    """
    return len(theta) > 1 and bool(theta.any()) and length < 1 / 3 and slope < -1


def _limit(
    steps: int, stalls: int, objective: float, stopping: Stopping, monitor: Monitor
) -> StopReason | None:
    if monitor.out_of_time():
        return "max_time"
    if steps >= stopping.max_iter:
        return "max_iter"
    return "rounding" if stalls >= _MAX_STALLS or objective < stopping.objective_floor else None
