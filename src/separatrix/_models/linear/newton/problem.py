"""A penalised linear model as a problem for Newton's method:

    minimise  C Σ_k s_k loss(A x_k + b, y_k) + ½ (1 − r) ‖A‖² + r ‖A‖₁.

The columns are standardised, and the objective is divided by `objective_scale` so that the mean
weight of a row is 1. The solution and its certificate are mapped back to the original units.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from separatrix._core.certificate import Certificate, Status, StopReason
from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Matrix
from separatrix._models.linear.fit import Fit, history_from
from separatrix._models.linear.newton.collinearity import drop_collinear
from separatrix._models.linear.newton.design import Design, centred, standardise, uncentred
from separatrix._models.linear.newton.duality import relative_gap
from separatrix._models.linear.newton.losses import Loss
from separatrix._models.linear.newton.newton_cg import NewtonCG
from separatrix._models.linear.newton.penalties import ElasticNet, elastic_net
from separatrix._models.linear.newton.proximal_newton import ProximalNewton
from separatrix._models.linear.newton.row_sums import InMemoryDataTerm, RowSums
from separatrix._models.linear.newton.solver import DirectionSolver, NewtonResult, Stopping, newton
from separatrix._numerics.precision import TSQR
from separatrix._runtime.background import run_interruptibly
from separatrix._runtime.cached import cached_property
from separatrix._runtime.monitor import Monitor, SubtaskProgress

# The limit on columns for the collinearity check, and on weights for inverting the Fisher
# information.
MAX_INFORMATION_SIZE = 2500
# Below this value of rows × weights², extra steps are nearly free, so the weights are polished.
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
    polish_rows: float = np.inf  # a penalised fit on more rows than this stops at `tol`

    @property
    def is_penalised(self) -> bool:
        return bool(np.isfinite(self.C))

    def units(self, s: Floats) -> tuple[Floats, float, float]:
        """Return row weights of mean 1, the matching penalty strength, and `objective_scale`."""
        mean = float(s.mean())
        objective_scale = mean * self.C if self.is_penalised else mean
        if not 1e-290 < objective_scale < 1e290 / len(s):
            raise DataError(
                f"C times the mean weight is {objective_scale:.3g}. Bring it nearer to 1."
            )
        return np.maximum(s / mean, 1e-300), self.is_penalised / objective_scale, objective_scale


@dataclass(frozen=True)
class Problem:
    """The design matrix and the penalty. Every row's weight is above zero."""

    design: Design
    w: Floats
    strength: float  # of the penalty
    objective_scale: float
    settings: Settings
    monitor: Monitor
    is_resolved: bool = True  # if not, float64 can prove nothing: see `Design.resolves`

    @classmethod
    def of(
        cls,
        X: Matrix,
        s: Floats,
        settings: Settings,
        monitor: Monitor,
        common_scale: bool = False,
        implicit: bool = False,
    ) -> "Problem":
        """`implicit` promises that only `minimise` will read the design's rows."""
        w, strength, objective_scale = settings.units(s)
        implicit &= settings.l1_ratio == 0 and settings.method != "newton-diagonal"
        design = standardise(
            X, settings.intercept, strength, common_scale, implicit * settings.threads
        )
        return cls(design, w, strength, objective_scale, settings, monitor).checked_on(X)

    def checked_on(self, X: Matrix, rows: int = 0, tsqr: TSQR | None = None) -> "Problem":
        """Return the problem, marked if outlying rows of X are beyond what its design resolves.

        X may be a sample of so many `rows` in blocks: see `hides_a_direction`.
        """
        strength, ratio = self.strength / (rows or X.shape[0]), self.settings.l1_ratio
        is_resolved = self.design.resolves(X, ratio * strength, (1 - ratio) * strength, tsqr)
        return self if is_resolved else replace(self, is_resolved=False)

    @cached_property
    def penalty(self) -> ElasticNet:
        design = self.design
        return elastic_net(self.strength, self.settings.l1_ratio, design.scale, design.intercept)

    def with_settings(self, **settings: Any) -> "Problem":
        return replace(self, settings=replace(self.settings, **settings))

    @property
    def drops_collinear_columns(self) -> bool:
        return not self.settings.is_penalised and self.design.shape[1] <= MAX_INFORMATION_SIZE

    def without_collinear_columns(self) -> "Problem":
        if not self.drops_collinear_columns:
            return self
        n, width = self.design.shape
        side = int(np.cbrt(max(n, width) * width**2))  # of a square matrix of equal cost
        design = run_interruptibly(side, lambda: drop_collinear(self.design, self.monitor))
        return replace(self, design=design)

    def row_sums(self, loss: Loss) -> InMemoryDataTerm:
        return InMemoryDataTerm(self.design, loss, self.settings.threads, self.monitor)

    def gauge(self, share: float = 1.0) -> SubtaskProgress:
        return self.monitor.gauge(share, max(self.settings.tol, 1e-16))

    def minimise(
        self, rows: RowSums, theta: Floats, gauge: SubtaskProgress, objective_floor: float = 0.0
    ) -> NewtonResult:
        """Run Newton's method, with the direction solver that suits the settings and penalty."""
        settings, penalty = self.settings, self.penalty
        diagonal = settings.method == "newton-diagonal"
        solver: DirectionSolver
        if diagonal or not penalty.is_smooth or theta.size == 0:
            assert isinstance(rows, InMemoryDataTerm)
            solver = ProximalNewton(rows, penalty, diagonal)
        else:
            solver = NewtonCG(rows, penalty.l2, settings.method, self.monitor)
        is_tiny = rows.size.rows <= min(_TINY / max(theta.size**2, 1), settings.polish_rows)
        polish = self.strength == 0 or is_tiny
        stopping = Stopping(settings.tol, settings.max_iter, polish, objective_floor)
        return newton(rows, penalty, solver, theta, stopping, self.monitor, gauge)

    def weights_of(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients and intercepts for X."""
        coef, intercept = uncentred(self.design.centred_weights(theta), self.design.centre)
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise DataError("The coefficients are too large for float64. Scale the columns up.")
        return coef, intercept

    def round_trip(self, theta: Floats) -> Floats:
        """Return θ as it is recovered from the stored model. A large offset rounds it."""
        return self.design.theta_of(centred(*self.weights_of(theta), self.design.centre))

    def fit_of(self, rows: RowSums, result: NewtonResult) -> Fit:
        theta, gradient, objectives, dual_point, limit = result
        return self.finish(rows, theta, gradient, objectives, dual_point.bound, limit)

    def finish(
        self,
        rows: RowSums,
        theta: Floats,
        gradient: Floats,
        objectives: list[float],
        bound: float,
        limit: StopReason | None,
    ) -> Fit:
        """Map a solution back to X's units, and certify the model as it will be stored."""
        design, penalty, objectives = self.design, self.penalty, list(objectives)
        coef, intercept = self.weights_of(theta)
        offset = (np.abs(coef) @ np.abs(design.centre)).max()
        # Storing the intercept rounds every score, and under a large C that can outweigh the gap.
        rounding = 2.0**-52 * offset * rows.size.at_zero
        rounding_matters = offset > 1e3 or rounding > 0.01 * self.settings.tol * objectives[-1]
        if design.whitening is not None or rounding_matters:
            objectives[-1] = rows.evaluate(self.round_trip(theta)) + penalty.value(theta)
        bound = bound if self.is_resolved else 0.0
        gaps = np.array([relative_gap(each, bound, rows.size.at_zero) for each in objectives])
        residual = self.max_violation(theta, gradient) / rows.size.rows
        certificate = self.certificate(objectives[-1], gaps[-1], residual, len(objectives) - 1)
        limit = None if certificate.status == "optimal" else limit or "rounding"
        return Fit(coef, intercept, certificate, limit, history_from(gaps))

    def max_violation(self, theta: Floats, gradient: Floats) -> float:
        """Return the largest entry of the minimum-norm subgradient, in X's units."""
        design, violation = self.design, self.penalty.violation(theta, gradient)
        if design.whitening is not None:
            violation = np.abs(np.linalg.solve(design.whitening.T, gradient.T).T)
        violation[:, : len(design.scale)] *= design.scale
        return float(violation.max(initial=0))

    def certificate(
        self, objective: float, gap: float, residual: float, steps: int = 0
    ) -> Certificate:
        gap = gap if self.is_resolved else 1.0
        status: Status = "optimal" if gap <= self.settings.tol else "stopped"
        return Certificate(
            status, float(objective * self.objective_scale), float(gap), residual, steps, 0.0
        )
