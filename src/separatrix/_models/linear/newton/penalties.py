"""The elastic-net penalty Σ ½ l2_j θ_j² + l1_j |θ_j|.

Each column has its own strengths, because the columns are rescaled. An intercept's are zero.
"""

from dataclasses import dataclass

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._runtime.cached import cached_property


@dataclass(frozen=True)
class ElasticNet:
    l2: Floats
    l1: Floats
    is_absent: bool = False  # Strengths of zero may only have underflowed.

    @cached_property
    def is_smooth(self) -> bool:
        return not self.l1.any()

    @cached_property
    def _pure_l1(self) -> Ints:
        return np.flatnonzero(self.l2 == 0)

    @cached_property
    def _divisors(self) -> Floats:
        return np.where(self.l2 > 0, self.l2, np.inf)

    def value(self, theta: Floats) -> float:
        smooth = float(np.vdot(self.l2 * theta, theta)) / 2
        return smooth if self.is_smooth else smooth + float((np.abs(theta) @ self.l1).sum())

    def slope(self, theta: Floats, step: Floats) -> float:
        """Return the slope along `step`. For the L1 part, it is the mean over the step."""
        smooth = float(np.vdot(self.l2 * theta, step))
        if self.is_smooth:
            return smooth
        return smooth + float(((np.abs(theta + step) - np.abs(theta)) @ self.l1).sum())

    def violation(self, theta: Floats, gradient: Floats) -> Floats:
        """Return the magnitudes of the minimum-norm subgradient, given the loss's gradient."""
        smooth = gradient + self.l2 * theta
        if self.is_smooth:
            return np.asarray(np.abs(smooth))
        at_zero = np.maximum(np.abs(smooth) - self.l1, 0)
        return np.where(theta == 0, at_zero, np.abs(smooth + self.l1 * np.sign(theta)))

    def feasible_scale(self, V: Floats) -> float:
        """Return the largest t ≤ 1 at which the conjugate of t V is finite."""
        V = V.take(self._pure_l1, axis=1)
        if np.count_nonzero(V) == 0:
            return 1.0
        size, l1 = np.abs(V).max(axis=0), self.l1[self._pure_l1]
        over = size > l1
        return float((l1[over] / size[over]).min(initial=1.0))

    def conjugate(self, V: Floats) -> float:
        """Return the maximum of Vᵀθ − value(θ), for V within `feasible_scale`."""
        excess = V if self.is_smooth else np.maximum(np.abs(V) - self.l1, 0)
        return float(np.vdot(excess / self._divisors, excess)) / 2


def elastic_net(strength: float, l1_ratio: float, scale: Floats, intercept: bool) -> ElasticNet:
    """Return the penalty for columns that have been divided by `scale`."""
    per_unit = np.concatenate([1 / scale, np.zeros(int(intercept))])
    l2, l1 = strength * (1 - l1_ratio) * per_unit * per_unit, strength * l1_ratio * per_unit
    return ElasticNet(l2, l1, is_absent=strength == 0)
