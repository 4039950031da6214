"""Adam, momentum and the max-norm projection, each in one pass over a block of weights."""

import math
from typing import NamedTuple

from separatrix._core.types import Floats
from separatrix._numerics.pointers import window
from separatrix._runtime.jit import jit_inner


class UpdateRule(NamedTuple):
    """The settings of Adam, or of gradient descent with momentum."""

    adam: bool
    nesterov: bool
    momentum: float  # Adam's β₁ too
    beta_2: float
    epsilon: float
    # Numbers below this become zero, before their products become denormal and slow.
    tiny: float


@jit_inner
def update(
    rule: UpdateRule, rate: float, l2: float, g: Floats, w: Floats, m: Floats, v: Floats
) -> None:
    """Step along the gradient g + l2 × w. Momentum keeps its velocity in m."""
    real = w.dtype.type
    zero, tiny, eta, decay = real(0), real(rule.tiny), real(rate), real(l2)
    b1, b2, epsilon = real(rule.momentum), real(rule.beta_2), real(rule.epsilon)
    if rule.adam:
        c1, c2 = real(1 - rule.momentum), real(1 - rule.beta_2)
        for j in range(len(w)):
            gradient = g[j] + decay * w[j]
            gradient = zero if abs(gradient) < tiny else gradient
            mean = b1 * m[j] + c1 * gradient
            square = b2 * v[j] + c2 * gradient * gradient
            weight = w[j] - eta * mean / (math.sqrt(square) + epsilon)
            m[j] = zero if abs(mean) < tiny else mean
            v[j] = zero if square < tiny * tiny else square
            w[j] = zero if abs(weight) < tiny else weight
    else:
        for j in range(len(w)):
            step = eta * (g[j] + decay * w[j])
            velocity = b1 * m[j] - step
            weight = w[j] + (b1 * velocity - step if rule.nesterov else velocity)
            m[j] = zero if abs(velocity) < tiny else velocity
            w[j] = zero if abs(weight) < tiny else weight


@jit_inner
def project_max_norm(W: Floats, factors: Floats, max_norm: float) -> None:
    """Shrink each column of W to a norm of at most `max_norm`. `factors` is a row of scratch."""
    n, any_too_long = len(factors), False
    for j in range(n):
        factors[j] = 0
    for i in range(len(W) // n):
        row = window(W, i * n, n)
        for j in range(n):
            factors[j] += row[j] * row[j]
    for j in range(n):
        factor = max_norm / math.sqrt(factors[j])
        factors[j] = factor if factor < 1 else 1.0
        any_too_long |= factor < 1
    for i in range(len(W) // n if any_too_long else 0):
        row = window(W, i * n, n)
        for j in range(n):
            row[j] *= factors[j]
