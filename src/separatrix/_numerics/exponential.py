"""exp(−t) for t ≥ 0, in a form that vectorises, which a call to libm does not.

Write −t = n ln 2 + r with n whole and |r| ≤ ½ ln 2. Then exp(−t) = 2ⁿ exp(r): the second factor
is a Taylor polynomial, and the first is made by putting n in a float's exponent field.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from separatrix._numerics.bits import (
    bits_of_float32,
    bits_of_float64,
    float32_of_bits,
    float64_of_bits,
)

# ln 2 in two parts; the first has so few bits that its product with n is exact.
_LN2_HEAD = 0.693359375
_LN2_TAIL = -2.1219444005469058277e-4


def decay(t: Any) -> Any:
    """Return exp(−t), to two units in the last place of t's type; 0 where it is negligible."""
    return np.exp(-t)


def _build(real: Any, terms: int, cutoff: float, to_bits: Any, of_bits: Any) -> Callable[..., Any]:
    fraction_bits = np.finfo(real).nmant
    bias = np.finfo(real).maxexp - 1
    # Adding this rounds to a whole number, and leaves n + bias in the low bits.
    shifter = real(1.5 * 2.0**fraction_bits + bias)
    minus_log2_e = real(-1 / math.log(2))
    head, tail, zero, last = real(_LN2_HEAD), real(_LN2_TAIL), real(0), real(cutoff)
    taylor = tuple(real(1 / math.factorial(k)) for k in reversed(range(terms)))

    def implementation(t: Any) -> Any:
        shifted = t * minus_log2_e + shifter
        n = shifted - shifter
        r = (-t - n * head) - n * tail
        series = zero
        for coefficient in taylor:
            series = series * r + coefficient
        value = series * of_bits(to_bits(shifted) << fraction_bits)
        return value if t < last else zero

    return implementation


# The cut-offs keep later products clear of denormal numbers, which are many times slower.
_IMPLEMENTATIONS = {
    types.float32: _build(np.float32, 8, 70.0, bits_of_float32, float32_of_bits),
    types.float64: _build(np.float64, 14, 600.0, bits_of_float64, float64_of_bits),
}


def _choose(t: Any) -> Callable[..., Any]:
    return _IMPLEMENTATIONS[t]


overload(decay, jit_options={"fastmath": {"contract"}, "forceinline": True})(_choose)
