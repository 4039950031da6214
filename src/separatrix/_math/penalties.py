"""The penalty Σ ½ l2_j θ_j² + l1_j |θ_j|, with strengths by column.

Strengths differ between columns because the columns are rescaled; an intercept has neither.
"""

from typing import NamedTuple

import numpy as np

from separatrix._types import Floats


class ElasticNet(NamedTuple):
    l2: Floats
    l1: Floats

    @property
    def is_smooth(self) -> bool:
        return not self.l1.any()

    def value(self, theta: Floats) -> float:
        return float(np.vdot(self.l2 * theta, theta) / 2 + (np.abs(theta) @ self.l1).sum())

    def slope(self, theta: Floats, step: Floats) -> float:
        """Return the rate of change along `step`; for the L1 part, the mean over its length."""
        corners = (np.abs(theta + step) - np.abs(theta)) @ self.l1
        return float(np.vdot(self.l2 * theta, step) + corners.sum())

    def violation(self, theta: Floats, gradient: Floats) -> Floats:
        """Return the size of the least subgradient of loss plus penalty, given the loss's."""
        smooth = gradient + self.l2 * theta
        at_zero = np.maximum(np.abs(smooth) - self.l1, 0)
        return np.where(theta == 0, at_zero, np.abs(smooth + self.l1 * np.sign(theta)))

    def reach(self, V: Floats) -> float:
        """Return the largest t ≤ 1 at which the conjugate of t V is finite."""
        size = np.abs(V).max(axis=0)
        over = (self.l2 == 0) & (size > self.l1)
        return float((self.l1[over] / size[over]).min(initial=1.0))

    def conjugate(self, V: Floats) -> float:
        """Return the maximum of Vᵀθ − value(θ), for V within `reach`."""
        excess = np.maximum(np.abs(V) - self.l1, 0)
        return float(np.vdot(excess / np.where(self.l2 > 0, self.l2, np.inf), excess) / 2)


def elastic_net(strength: float, l1_ratio: float, scale: Floats, intercept: bool) -> ElasticNet:
    """Return the penalty for columns that have been divided by `scale`."""
    per_unit = np.append(1 / scale, [0.0] * intercept)
    return ElasticNet(
        strength * (1 - l1_ratio) * per_unit * per_unit, strength * l1_ratio * per_unit
    )
