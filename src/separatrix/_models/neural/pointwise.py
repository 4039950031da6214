"""The activations, dropout and losses as compiled loops, in the float type of their arguments."""

import math
from typing import Any

from separatrix._core.types import Floats
from separatrix._models.neural.layers import ACTIVATIONS
from separatrix._models.neural.losses import LOSSES
from separatrix._numerics.exponential import exp_neg
from separatrix._numerics.random import uniform_at
from separatrix._runtime.jit import jit_inner

_RELU, _SATURATION, _LOGISTIC, _TANH, _SOFTPLUS = map(
    list(ACTIVATIONS).index, ("relu", "saturation", "logistic", "tanh", "softplus")
)
_SOFTMAX, _HINGE, _SQUARED, _POISSON = map(LOSSES.index, ("softmax", "hinge", "squared", "poisson"))


@jit_inner
def activate(activation: int, x: Floats, derivatives: Floats) -> None:
    """Replace the pre-activations x by the activations, and store their derivatives."""
    real = x.dtype.type
    zero, one = real(0), real(1)
    if activation == _LOGISTIC or activation == _TANH:  # noqa: SIM109
        # tanh z = 2 σ(2z) − 1
        gain, shift = (real(2), one) if activation == _TANH else (one, zero)
        for j in range(len(x)):
            e = exp_neg(gain * abs(x[j]))
            larger = one / (one + e)
            derivatives[j] = gain * gain * e * larger * larger
            x[j] = gain * (larger if x[j] > zero else e * larger) - shift
    elif activation == _SOFTPLUS:
        for j in range(len(x)):
            e = exp_neg(abs(x[j]))
            derivatives[j] = (one if x[j] > zero else e) / (one + e)
            x[j] = (x[j] if x[j] > zero else zero) + math.log1p(e)
    else:
        low = zero if activation == _RELU or activation == _SATURATION else real(-math.inf)  # noqa: SIM109
        high = one if activation == _SATURATION else real(math.inf)
        for j in range(len(x)):
            z = x[j]
            derivatives[j] = one if (z > low) & (z < high) else zero
            x[j] = low if z < low else (high if z > high else z)


@jit_inner
def drop(x: Floats, dropout: Any, key: Any, position: int) -> None:
    """Apply inverted dropout to x. The same key and position give the same mask."""
    real = x.dtype.type
    scale = real(1 / (1 - dropout))
    for j in range(len(x)):
        x[j] *= scale if uniform_at(key, position + j) >= dropout else real(0)


@jit_inner
def row_loss(loss: int, f: Floats, y: Floats) -> float:
    """Return the loss of the scores f, and replace the targets y by its derivatives."""
    value = 0.0
    if loss == _SOFTMAX:
        largest, true_score, total = f[0], f.dtype.type(0), f.dtype.type(0)
        for k in range(len(f)):
            largest = f[k] if f[k] > largest else largest
            true_score += y[k] * f[k]
        for k in range(len(f)):
            f[k] = exp_neg(largest - f[k])
        for k in range(len(f)):
            total += f[k]
        for k in range(len(f)):
            y[k] = f[k] / total - y[k]
        return float(math.log(total) + (largest - true_score))
    for k in range(len(f)):
        score, target = 1.0 * f[k], 1.0 * y[k]
        sign = 1.0 if target > 0 else -1.0
        if loss == _SQUARED:
            derivative = score - target
            value += derivative * derivative / 2
        elif loss == _POISSON:
            derivative = math.exp(score) - target
            value += derivative + (target * (math.log(target) - score) if target > 0 else 0.0)
        elif loss == _HINGE:
            derivative = 0.0 if sign * score >= 1 else -sign
            value += derivative * (score - sign)
        else:
            e, right = math.exp(-abs(score)), sign * score > 0
            derivative = -sign * (e if right else 1.0) / (1 + e)
            value += math.log1p(e) + (0.0 if right else abs(score))
        y[k] = derivative
    return value
