"""A line search for the strong Wolfe conditions (Nocedal and Wright, chapter 3).

Far from the optimum the logistic loss flattens faster than its quadratic model, so the best step
length is often well above 1. A trial needs no pass over the data, only over the scores.
"""

import math
from typing import NamedTuple

from separatrix._core.types import Floats
from separatrix._models.linear.newton.penalties import ElasticNet
from separatrix._models.linear.newton.row_sums import RowSums

_MAX_TRIALS = 60
# c₂ of the curvature condition, at the first trial. Later trials relax it.
_CURVATURE = 0.15
_ARMIJO = 1e-4  # c₁ of the sufficient-decrease condition
_ROUNDING = 1e-14


class _Trial(NamedTuple):
    length: float
    value: float
    derivative: float


def line_search(
    rows: RowSums, penalty: ElasticNet, theta: Floats, step: Floats, objective: float, slope: float
) -> tuple[float, float] | None:
    """Return the step length that `rows` tried last and its objective, or None on failure."""
    noise = _ROUNDING * objective
    if slope > noise or not step.any():
        return None
    # Under an L1 penalty the full step gives exact zeros, so any sufficient decrease is accepted.
    refine = penalty.is_smooth and -slope > noise
    low, high, t = _Trial(0.0, objective, slope), None, 1.0
    for count in range(_MAX_TRIALS):
        loss, derivative = rows.try_step(t)
        point = theta + t * step
        value = loss + penalty.value(point)
        decreases = value <= objective + _ARMIJO * t * slope + noise
        if decreases and not refine:
            return t, value
        derivative += penalty.slope(point, step) if refine else penalty.slope(theta, step)
        c2 = min(_CURVATURE * (1 + count), 0.9)
        if decreases and (abs(derivative) <= -c2 * slope or (count > 12 and derivative < 0)):
            return t, value
        if decreases and derivative < 0:
            low = _Trial(t, value, derivative)
        else:
            high = _Trial(t, value, derivative)
        if high is None:
            t *= min(1.2 * slope / min(slope - derivative, slope / 4), 4.0)
        else:
            t = _interpolate(low, high)
    return None


def _interpolate(low: _Trial, high: _Trial) -> float:
    """Return a step length near the minimum, well inside the bracket.

    The function may resemble a parabola, or have a kink, as when an outlier changes sides. For a
    parabola, the two tangents cross in the middle of the bracket. The further from the middle they
    cross, the more the crossing is trusted over the secant step.
    """
    width = high.length - low.length
    if not (0 < high.derivative < math.inf and math.isfinite(high.value)):
        return low.length + width / 3
    slope_change = high.derivative - low.derivative
    crossing = (high.derivative - (high.value - low.value) / width) / slope_change
    asymmetry = min(abs(4 * crossing - 2), 1.0)
    fraction = asymmetry * crossing + (1 - asymmetry) * -low.derivative / slope_change
    # An exponential's tangents cross next to the high end, however far that has overshot.
    most = 1 / 3 if high.value > 4 * low.value else 0.9
    return low.length + min(max(fraction, 0.02), most) * width
