"""Newton's method for

    minimise  Σ_k w_k loss(θ z_k, y_k) + penalty(θ).

A step minimises the penalty plus a quadratic model of the loss, and a line search follows. Near
the end the step does double duty: the pulls that the model predicts for it are nearly the optimal
dual variables, and bound the optimum from below.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from separatrix._core.certificate import Limit
from separatrix._core.types import Floats
from separatrix._models.linear.newton.duality import DualSums, lower_bound, relative_gap
from separatrix._models.linear.newton.line_search import line_search
from separatrix._models.linear.newton.penalties import ElasticNet
from separatrix._models.linear.newton.row_sums import RowSums
from separatrix._runtime.monitor import Gauge, Monitor

# Steps after which slow progress is blamed on the shortcuts that a `Stepper` takes.
_PATIENCE = 25
_MOST_STALLS = 6


@dataclass(frozen=True)
class Stopping:
    tol: float
    max_iter: int
    polish: bool = False  # whether to go on until the weights, too, have all their digits
    low_enough: float = 0.0  # an objective at which to give up the search

    @property
    def near(self) -> float:
        """The relative decrease so small that the step after it is probably within `tol`."""
        return 1e-10 if self.polish else max(min(self.tol ** (2 / 3), 10 * self.tol), 1e-10)


class Stepper(Protocol):
    def step(self, theta: Floats, gradient: Floats, near: float, gap: float) -> Floats:
        """Return a step, given the loss's gradient.

        If it promises a decrease below `near`, it should be accurate enough to prove this `gap`.
        """

    def take_care(self) -> None:
        """Give up speed for accuracy from now on."""


class Proof(NamedTuple):
    """A lower bound, and the θ and step that give its dual variables."""

    bound: float
    anchor: Floats
    step: Floats
    dual: DualSums


class Minimum(NamedTuple):
    theta: Floats
    gradient: Floats  # of the loss
    objectives: list[float]  # at the start, and after each step
    proof: Proof
    limit: Limit | None


def newton(
    rows: RowSums,
    penalty: ElasticNet,
    stepper: Stepper,
    theta: Floats,
    stopping: Stopping,
    monitor: Monitor,
    gauge: Gauge,
) -> Minimum:
    """Minimise from θ, which is dropped for zero if that is better."""
    at_zero, tol = rows.size.at_zero, stopping.tol
    objective = rows.start(theta) + penalty.value(theta)
    if not objective <= at_zero:
        theta = np.zeros_like(theta)
        objective = rows.start(theta)
    objectives, gradient = [objective], rows.gradient()
    proof: Proof | None = None
    gap, stalls, misses = 1.0, 0, 0
    while True:
        limit = _limit(len(objectives) - 1, stalls, objective, stopping, monitor)
        scale = max(objective, 1e-12 * at_zero)
        step = np.zeros_like(theta)
        if limit != "max_time":
            step = stepper.step(theta, gradient, stopping.near * scale, tol * scale)
        slope = float(np.vdot(gradient, step)) + penalty.slope(theta, step)
        if not np.isfinite(slope):
            step, slope = np.zeros_like(theta), 0.0
        rows.aim(step)
        is_near = -slope / 2 <= stopping.near * scale
        if is_near or limit:
            dual, enough = rows.dual(), objective + (0 if limit else slope / 2) - tol * scale / 2
            bound = lower_bound(dual, penalty, theta + step, rows.size.intercept, enough)
            if proof is None or bound >= proof.bound:
                proof = Proof(bound, theta, step, dual)
        before = objective, gap
        if not limit and (found := line_search(rows, penalty, theta, step, objective, slope)):
            if len(objectives) == 1 and _is_false_start(theta, found[0], slope / scale):
                return newton(
                    rows, penalty, stepper, np.zeros_like(theta), stopping, monitor, gauge
                )
            rows.advance()
            theta, objective, gradient = theta + found[0] * step, found[1], rows.gradient()
            objectives.append(objective)
        if proof is not None:
            gap = relative_gap(objective, proof.bound, at_zero)
            if limit or (is_near and gap <= tol):
                return Minimum(theta, gradient, objectives, proof, None if gap <= tol else limit)
        gauge.report(max(-slope / scale, tol))
        stalls = 0 if objective < before[0] * (1 - 1e-14) or gap < before[1] / 2 else stalls + 1
        misses += is_near
        if stalls or misses > 3 or len(objectives) > _PATIENCE:
            stepper.take_care()


def _is_false_start(theta: Floats, length: float, slope: float) -> bool:
    """Tell if a first step, far from the optimum, overshot so much that zero would do better.

    A class that starts out improbable everywhere has next to no curvature. If its rows stand well
    apart, step after step overshoots on them, and is cut short for all the classes.
    """
    return len(theta) > 1 and bool(theta.any()) and length < 1 / 3 and slope < -1


def _limit(
    steps: int, stalls: int, objective: float, stopping: Stopping, monitor: Monitor
) -> Limit | None:
    if monitor.out_of_time():
        return "max_time"
    if steps >= stopping.max_iter:
        return "max_iter"
    return "rounding" if stalls >= _MOST_STALLS or objective < stopping.low_enough else None
