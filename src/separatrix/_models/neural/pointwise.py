"""The units, dropout and losses as compiled loops, in the float type of their arguments."""

import math
from typing import Any

from separatrix._core.types import Floats
from separatrix._models.neural.layers import UNITS
from separatrix._models.neural.losses import LOSSES
from separatrix._numerics.exponential import decay
from separatrix._numerics.random import uniform_at
from separatrix._runtime.jit import jit_inner

_RELU, _SATURATION, _LOGISTIC, _TANH, _SOFTPLUS = map(
    list(UNITS).index, ("relu", "saturation", "logistic", "tanh", "softplus")
)
_SOFTMAX, _HINGE, _SQUARED, _POISSON = map(LOSSES.index, ("softmax", "hinge", "squared", "poisson"))


@jit_inner
def activate(unit: int, x: Floats, slopes: Floats) -> None:
    """Replace the sums x by the units' values, and note their slopes."""
    real = x.dtype.type
    zero, one = real(0), real(1)
    if unit == _LOGISTIC or unit == _TANH:  # noqa: SIM109
        # tanh z = 2 σ(2z) − 1
        gain, shift = (real(2), one) if unit == _TANH else (one, zero)
        for j in range(len(x)):
            e = decay(gain * abs(x[j]))
            larger = one / (one + e)
            slopes[j] = gain * gain * e * larger * larger
            x[j] = gain * (larger if x[j] > zero else e * larger) - shift
    elif unit == _SOFTPLUS:
        for j in range(len(x)):
            e = decay(abs(x[j]))
            slopes[j] = (one if x[j] > zero else e) / (one + e)
            x[j] = (x[j] if x[j] > zero else zero) + math.log1p(e)
    else:
        low = zero if unit == _RELU or unit == _SATURATION else real(-math.inf)  # noqa: SIM109
        high = one if unit == _SATURATION else real(math.inf)
        for j in range(len(x)):
            z = x[j]
            slopes[j] = one if (z > low) & (z < high) else zero
            x[j] = low if z < low else (high if z > high else z)


@jit_inner
def drop(x: Floats, share: Any, key: Any, position: int) -> None:
    """Zero that share of x, and scale the rest to keep the mean. A key repeats its choice."""
    real = x.dtype.type
    scale = real(1 / (1 - share))
    for j in range(len(x)):
        x[j] *= scale if uniform_at(key, position + j) >= share else real(0)


@jit_inner
def row_loss(loss: int, f: Floats, y: Floats) -> float:
    """Return the loss of the scores f, and replace the targets y by its derivatives."""
    value = 0.0
    if loss == _SOFTMAX:
        top, own, total = f[0], f.dtype.type(0), f.dtype.type(0)
        for k in range(len(f)):
            top = f[k] if f[k] > top else top
            own += y[k] * f[k]
        for k in range(len(f)):
            f[k] = decay(top - f[k])
        for k in range(len(f)):
            total += f[k]
        for k in range(len(f)):
            y[k] = f[k] / total - y[k]
        return float(math.log(total) + (top - own))
    for k in range(len(f)):
        score, target = 1.0 * f[k], 1.0 * y[k]
        sign = 1.0 if target > 0 else -1.0
        if loss == _SQUARED:
            slope = score - target
            value += slope * slope / 2
        elif loss == _POISSON:
            slope = math.exp(score) - target
            value += slope + (target * (math.log(target) - score) if target > 0 else 0.0)
        elif loss == _HINGE:
            slope = 0.0 if sign * score >= 1 else -sign
            value += slope * (score - sign)
        else:
            e, right = math.exp(-abs(score)), sign * score > 0
            slope = -sign * (e if right else 1.0) / (1 + e)
            value += math.log1p(e) + (0.0 if right else abs(score))
        y[k] = slope
    return value
