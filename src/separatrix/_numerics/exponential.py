"""exp(−t) for t ≥ 0, for compiled code, in a form that vectorises, which a call to libm does not.

Write −t = n ln 2 + r with n whole and |r| ≤ ½ ln 2. Then exp(−t) = 2ⁿ exp(r): the second factor
is a polynomial, and the first is applied by adding n to the exponent field.

`exp_neg` takes one number, and has a small relative error. `exp_neg_inplace` takes an array of
distances, whose kernel values need only a small absolute error. It does that with fewer operations,
on enough values at once to hide their latency, and so takes about half the time of a loop over
`exp_neg`.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from separatrix._numerics.panels import lanes_of
from separatrix._numerics.simd import FUSED, INDEX, VectorAccess, absolute, product

# ln 2 in two parts (Cody and Waite). The first has so few bits that its product with n is exact.
_LN2_HEAD = 0.693359375
_LN2_TAIL = -2.1219444005469058277e-4
# By the float's width. The cut-offs keep later products clear of denormal numbers, which are slow.
_CUTOFF = {32: 70.0, 64: 600.0}
_FRACTION_BITS = {32: 23, 64: 52}
_PRECISE_DEGREE, _FAST_DEGREE = {32: 7, 64: 13}, {32: 5, 64: 11}


def _power_of_two_series(degree: int) -> list[float]:
    """Return a polynomial near to the best for 2ʳ on [−½, ½], and exact at 0; top power first."""
    taylor = [math.log(2) ** k / math.factorial(k) for k in range(1, 20)]
    # Chebyshev economisation: only the terms that are dropped need to be approximated.
    tail = np.polynomial.Polynomial([0.0] * degree + taylor[degree:])
    short = tail.convert([-0.5, 0.5], np.polynomial.Chebyshev).truncate(degree)
    return [*np.add(taylor[:degree], short.convert(kind=np.polynomial.Polynomial).coef)[::-1], 1.0]


def _emit_exp_neg(b: Any, t: Any, bits: int, precise: bool) -> Any:
    """Emit exp(−t) for a number or a vector."""
    real, integer, lanes = t.type, ir.IntType(bits), getattr(t.type, "count", 0)
    if lanes:
        integer = ir.VectorType(integer, lanes)

    def constant(value: float, kind: Any = real) -> Any:
        return kind([value] * lanes if lanes else value)

    # Adding this rounds to a whole number, and leaves it in the low bits.
    shifter = constant(1.5 * 2.0 ** _FRACTION_BITS[bits])
    power = b.fmul(t, constant(-1 / math.log(2)))
    shifted = b.fadd(power, shifter)
    n = b.fsub(shifted, shifter)
    if precise:
        r = b.fneg(t)
        for part in (_LN2_HEAD, _LN2_TAIL):
            r = b.fsub(r, product(b, n, constant(part)), flags=FUSED)
        coefficients = [1 / math.factorial(k) for k in range(_PRECISE_DEGREE[bits], -1, -1)]
    else:  # Here r is in units of ln 2.
        r, coefficients = b.fsub(power, n), _power_of_two_series(_FAST_DEGREE[bits])
    series, *rest = (constant(float(value)) for value in coefficients)
    for coefficient in rest:
        series = b.fadd(product(b, series, r), coefficient, flags=FUSED)
    exponent = b.shl(b.bitcast(shifted, integer), constant(_FRACTION_BITS[bits], integer))
    value = b.bitcast(b.add(b.bitcast(series, integer), exponent), real)
    return b.select(b.fcmp_ordered("<", t, constant(_CUTOFF[bits])), value, constant(0.0))


def _exp_neg(_: Any, t: Any) -> Any:
    """Return exp(−t), to two units in the last place of t's type; 0 where it is negligible."""

    def emit(_context: Any, b: Any, _signature: Any, arguments: Any) -> Any:
        return _emit_exp_neg(b, arguments[0], t.bitwidth, precise=True)

    return t(t), emit


def _exp_neg_inplace(_: Any, values: Any) -> Any:
    """Replace each t by exp(−|t|), to an absolute error of a few roundings of 1.

    It works on two panels' length at a time, and so may run past the end by less than that.
    """

    def emit(context: Any, b: Any, _signature: Any, arguments: Any) -> Any:
        lanes, bits = 2 * lanes_of(values), values.dtype.bitwidth
        x = VectorAccess(context, b, values, arguments[0], lanes)
        with cgutils.for_range_slice(b, INDEX(0), x.array.nitems, INDEX(lanes)) as (at, _):
            x.store(_emit_exp_neg(b, absolute(b, x.load(at)), bits, precise=False), at)
        return context.get_dummy_value()

    return types.none(values), emit


exp_neg = intrinsic(_exp_neg)
exp_neg_inplace = intrinsic(_exp_neg_inplace)
