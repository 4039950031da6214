"""What the linear classifiers share around their solvers: the way in, and the way out.

    minimise  C Σ_k s_k loss(A x_k + b, y_k) + ½ (1 − r) ‖A‖² + r ‖A‖₁

is solved on standardised columns, and divided by `unit` so that the mean weight of a row is 1.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from separatrix._core.certificate import Certificate, Limit, Status
from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.linear.newton.collinearity import independent
from separatrix._models.linear.newton.design import Design, centred, standardise, uncentred
from separatrix._models.linear.newton.duality import relative_gap
from separatrix._models.linear.newton.losses import Loss
from separatrix._models.linear.newton.newton_cg import SmoothSteps
from separatrix._models.linear.newton.penalties import ElasticNet, elastic_net
from separatrix._models.linear.newton.proximal_newton import CoordinateSteps
from separatrix._models.linear.newton.row_sums import LocalRows, RowSums
from separatrix._models.linear.newton.solver import Minimum, Stepper, Stopping, newton
from separatrix._runtime.background import factoring
from separatrix._runtime.cached import cached_property
from separatrix._runtime.monitor import Gauge, Monitor

# The most columns that are searched for collinearity, and the most free weights for which the
# information matrix is inverted.
LARGEST_INFORMATION = 2500
# Rows × weights² below which two more steps cost too little to save.
_TINY = 2e6


@dataclass(frozen=True)
class Settings:
    C: float
    l1_ratio: float
    intercept: bool
    tol: float
    max_iter: int
    threads: int
    method: str = "auto"

    @property
    def is_penalised(self) -> bool:
        return bool(np.isfinite(self.C))

    def units(self, s: Floats) -> tuple[Floats, float, float]:
        """Return weights of mean 1, the penalty's strength for them, and the objective's unit."""
        mean = float(s.mean())
        unit = mean * self.C if self.is_penalised else mean
        if not 1e-290 < unit < 1e290 / len(s):
            raise DataError(f"C times the mean weight is {unit:.3g}. Bring it nearer to 1.")
        return np.maximum(s / mean, 1e-300), self.is_penalised / unit, unit


class Fit(NamedTuple):
    """A solution, in the units of X."""

    coef: Floats
    intercept: Floats
    certificate: Certificate
    limit: Limit | None
    history: Floats  # the gap, or else the objective, at the start and after each step


@dataclass(frozen=True)
class Problem:
    """The data and the penalty. Every weight is above zero."""

    design: Design
    w: Floats
    strength: float  # of the penalty
    unit: float
    settings: Settings
    monitor: Monitor

    @classmethod
    def of(
        cls, X: Matrix, s: Floats, settings: Settings, monitor: Monitor, alike: bool = False
    ) -> "Problem":
        w, strength, unit = settings.units(s)
        design = standardise(X, settings.intercept, strength, alike)
        return cls(design, w, strength, unit, settings, monitor)

    @cached_property
    def penalty(self) -> ElasticNet:
        design = self.design
        return elastic_net(self.strength, self.settings.l1_ratio, design.scale, design.intercept)

    def changed(self, **settings: Any) -> "Problem":
        return replace(self, settings=replace(self.settings, **settings))

    @property
    def drops_collinear_columns(self) -> bool:
        return not self.settings.is_penalised and self.design.shape[1] <= LARGEST_INFORMATION

    def without_collinear_columns(self) -> "Problem":
        if not self.drops_collinear_columns:
            return self
        n, width = self.design.shape
        side = int(np.cbrt(max(n, width) * width**2))  # of a square that takes as long
        return replace(self, design=factoring(side, lambda: independent(self.design, self.monitor)))

    def rows(self, loss: Loss, y: Ints, scores: int) -> LocalRows:
        return LocalRows(self.design, y, self.w, loss, scores, self.settings.threads, self.monitor)

    def gauge(self, share: float = 1.0) -> Gauge:
        return self.monitor.gauge(share, max(self.settings.tol, 1e-16))

    def minimise(
        self, rows: RowSums, theta: Floats, gauge: Gauge, low_enough: float = 0.0
    ) -> Minimum:
        """Run Newton's method, with the kind of step that the settings and the penalty call for."""
        settings, penalty = self.settings, self.penalty
        diagonal = settings.method == "newton-diagonal"
        stepper: Stepper
        if diagonal or not penalty.is_smooth or theta.size == 0:
            assert isinstance(rows, LocalRows)
            stepper = CoordinateSteps(rows, penalty, diagonal)
        else:
            stepper = SmoothSteps(rows, penalty.l2, settings.method, self.monitor)
        polish = self.strength == 0 or rows.size.rows * theta.size**2 <= _TINY
        stopping = Stopping(settings.tol, settings.max_iter, polish, low_enough)
        return newton(rows, penalty, stepper, theta, stopping, self.monitor, gauge)

    def weights_of(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients and intercepts for X."""
        coef, intercept = uncentred(self.design.centred_weights(theta), self.design.centre)
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise DataError("The coefficients are too large for float64. Scale the columns up.")
        return coef, intercept

    def as_stored(self, theta: Floats) -> Floats:
        """Return θ after the rounding that a large offset causes in the intercept."""
        return self.design.theta_of(centred(*self.weights_of(theta), self.design.centre))

    def finish(
        self,
        rows: RowSums,
        theta: Floats,
        gradient: Floats,
        objectives: list[float],
        bound: float,
        limit: Limit | None,
    ) -> Fit:
        """Map a solution back, and certify the model as it is stored."""
        design, penalty, objectives = self.design, self.penalty, list(objectives)
        coef, intercept = self.weights_of(theta)
        offset = (np.abs(coef) @ np.abs(design.centre)).max()
        # Storing the intercept rounds every score, and under a large C that can outweigh the gap.
        rounding = 2.0**-52 * offset * rows.size.at_zero
        shows = offset > 1e3 or rounding > 0.01 * self.settings.tol * objectives[-1]
        if design.mixing is not None or shows:
            objectives[-1] = rows.start(self.as_stored(theta)) + penalty.value(theta)
        gaps = np.array([relative_gap(each, bound, rows.size.at_zero) for each in objectives])
        residual = self.steepest(theta, gradient) / rows.size.rows
        certificate = self.certificate(objectives[-1], gaps[-1], residual, len(objectives) - 1)
        optimal = certificate.status == "optimal"
        return Fit(coef, intercept, certificate, None if optimal else limit or "rounding", gaps)

    def steepest(self, theta: Floats, gradient: Floats) -> float:
        """Return the largest entry of the least subgradient in X's units, given the loss's."""
        design, violation = self.design, self.penalty.violation(theta, gradient)
        if design.mixing is not None:
            violation = np.abs(np.linalg.solve(design.mixing.T, gradient.T).T)
        violation[:, : len(design.scale)] *= design.scale
        return float(violation.max(initial=0))

    def certificate(
        self, objective: float, gap: float, residual: float, steps: int = 0
    ) -> Certificate:
        status: Status = "optimal" if gap <= self.settings.tol else "stopped"
        return Certificate(status, float(objective * self.unit), float(gap), residual, steps, 0.0)
