"""The length of a Newton step: roughly minimise the convex function t → objective(θ + t step).

Far from the optimum the logistic loss flattens faster than its model, so the best length is often
well above 1. A trial needs no pass over the data, only over the scores.
"""

import math
from typing import NamedTuple

from separatrix._core.types import Floats
from separatrix._models.linear.newton.penalties import ElasticNet
from separatrix._models.linear.newton.row_sums import RowSums

_MOST_TRIALS = 60
# The share of its first slope that the function may keep at the first trial; later ones, more.
_FLAT = 0.15
_SUFFICIENT = 1e-4
_ROUNDING = 1e-14


class _Trial(NamedTuple):
    length: float
    value: float
    rate: float


def line_search(
    rows: RowSums, penalty: ElasticNet, theta: Floats, step: Floats, objective: float, slope: float
) -> tuple[float, float] | None:
    """Return a length, the last that `rows` tried, and its objective; or None if none helps."""
    noise = _ROUNDING * objective
    if slope > noise or not step.any():
        return None
    # With an L1 penalty the full step ends on exact zeros, so it is taken whenever it will do.
    refine = penalty.is_smooth and -slope > noise
    low, high, t = _Trial(0.0, objective, slope), None, 1.0
    for count in range(_MOST_TRIALS):
        loss, rate = rows.trial(t)
        there = theta + t * step
        value = loss + penalty.value(there)
        lower = value <= objective + _SUFFICIENT * t * slope + noise
        if lower and not refine:
            return t, value
        rate += penalty.slope(there, step) if refine else penalty.slope(theta, step)
        flat = min(_FLAT * (1 + count), 0.9)
        if lower and (abs(rate) <= -flat * slope or (count > 12 and rate < 0)):
            return t, value
        if lower and rate < 0:
            low = _Trial(t, value, rate)
        else:
            high = _Trial(t, value, rate)
        if high is None:
            t *= min(1.2 * slope / min(slope - rate, slope / 4), 4.0)
        else:
            t = _between(low, high)
    return None


def _between(low: _Trial, high: _Trial) -> float:
    """Return a length near the minimum, well inside the bracket.

    The function may be like a parabola, or like two lines that meet at a corner, as when an
    outlier changes sides. Where the tangents cross tells which: for a parabola, in the middle.
    """
    width = high.length - low.length
    if not (high.rate > 0 and math.isfinite(high.value)):
        return low.length + width / 3
    turn = high.rate - low.rate
    crossing = (high.rate - (high.value - low.value) / width) / turn
    lopsided = min(abs(4 * crossing - 2), 1.0)
    share = lopsided * crossing + (1 - lopsided) * -low.rate / turn
    return low.length + min(max(share, 0.02), 0.9) * width
