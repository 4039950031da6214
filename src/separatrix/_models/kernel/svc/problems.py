"""The two-class support vector machine, as a problem for SMO. With labels y = ±1, it is

    minimise ½‖w‖² + Σ C_k max(0, 1 − y_k (wᵀφ(x_k) + b)),

where C_k is C times the row's weight. Its dual, in β = y α, has p = −y, 0 ≤ α ≤ C_k and Σ β = 0.
With C = ∞, the hard margin, every margin y (wᵀφ(x) + b) must reach 1.
"""

import copy
import math
from typing import Self

import numpy as np

from separatrix._core.errors import NotSeparableError, ParameterError
from separatrix._core.types import Floats, Ints
from separatrix._models.kernel.smo.duality import Duality, measure
from separatrix._models.kernel.smo.problem import Problem
from separatrix._models.kernel.smo.resources import SolverContext
from separatrix._numerics.separability import Witness, as_witness, hyperplane_or_witness
from separatrix._runtime.cached import cached_property
from separatrix._runtime.monitor import OutOfTime

# Under a hard margin α |K| is capped here. Beyond it, decision values would have few digits left.
_CAP = 1e12


class SoftMargin(Problem):
    def __init__(self, rows: Ints, y: Floats, C: Floats | float) -> None:
        super().__init__(rows, -y, *_box(y, C))

    def margin_scale_factor(self, duality: Duality, tol: float) -> float:
        """Scale β up slightly, if C × rounding error would dominate the gap."""
        return 1.0 if duality.gap <= tol else 1 + min(100 * duality.residual + 1e-13, tol / 8)


class HardMargin(SoftMargin):
    """The multipliers have no bound, so the box is a cap that no usable solution reaches."""

    def __init__(self, rows: Ints, y: Floats, resources: SolverContext) -> None:
        self._y, self._kernel, self._monitor = y, resources.kernel, resources.monitor
        self._cap = _CAP / self._kernel.magnitude(rows)
        super().__init__(rows, y, self._cap)

    def measure(
        self, beta: Floats, gradient: Floats, intercept: float, norm: float, mismatch: float
    ) -> Duality:
        return measure_margin(self._y, None, beta, gradient, intercept, norm, mismatch)

    def is_diverging(self, beta: Floats) -> bool:
        return bool(np.abs(beta).max() > self._cap / 2)

    def check_bounded(self, beta: Floats, duality: Duality, convex: bool) -> None:
        """Raise `NotSeparableError` if the convex hulls of the classes meet."""
        if math.isfinite(duality.objective):  # This point separates them.
            return
        if self._kernel.is_linear:
            _ = self._separating_norm
            return
        # α / (Σα / 2) weights each class to a point of its hull; the two lie 2‖w‖ / Σα apart.
        alpha, resolution = np.abs(beta), 2 / math.sqrt(self._cap)
        lost_in_rounding = convex and duality.norm < 0
        if lost_in_rounding or 2 * math.sqrt(abs(duality.norm)) < resolution * alpha.sum():
            raise NotSeparableError("", as_witness(alpha, self._y))
        if duality.norm < 0:  # Then the dual grows without bound along β.
            raise ParameterError(
                "C=inf has no solution with this kernel matrix, which is not positive"
                " semidefinite. Use a finite C, or another kernel."
            )

    def with_tight_box(self) -> Self:
        # At the optimum Σ α = ‖w‖², so any separating hyperplane bounds the multipliers.
        tight = copy.copy(self)
        tight.lower, tight.upper = _box(self._y, 2 * self._separating_norm)
        return tight

    @cached_property
    def _separating_norm(self) -> float:
        """‖w‖² of some hyperplane with margins of 1 or more. Raises if there is none."""
        try:
            answer = hyperplane_or_witness(self._kernel.features(self.rows), self._y, self._monitor)
        except OutOfTime:  # The fit is about to end, so any bound will do.
            return self._cap
        if isinstance(answer, Witness):
            raise NotSeparableError("", answer.weights)
        return float(answer.coef @ answer.coef)


def measure_margin(
    y: Floats,
    C: Floats | None,
    beta: Floats,
    gradient: Floats,
    b: float,
    norm: float,
    mismatch: float,
) -> Duality:
    """Measure a two-class SVM, as `duality.measure` does. C is None for the hard margin.

    A hard margin's (w, b) is first divided by the least margin, to make it feasible.
    """
    box = _box(y, 2 * float(np.abs(beta).max()) + 1 if C is None else C)  # None: out of reach
    duality = Duality(*measure(-y, *box, 0.0, beta, gradient, b, norm, mismatch))
    if C is not None:
        return duality
    with np.errstate(all="ignore"):
        margin = 1 + (y * (gradient + b)).min()
        if not margin > 0:
            return duality._replace(objective=math.inf, gap=1.0)
        objective = duality.norm / 2 / margin**2
        gap = (beta @ (gradient + b) + mismatch + (objective - duality.norm / 2)) / objective
    gap = max(float(gap), 0.0) if gap < 1 else 1.0
    return duality._replace(objective=float(objective), gap=gap)


def _box(y: Floats, C: Floats | float) -> tuple[Floats, Floats]:
    return np.minimum(y * C, 0.0), np.maximum(y * C, 0.0)
