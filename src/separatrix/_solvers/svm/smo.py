"""Sequential minimal optimisation on a small, explicit kernel matrix:

    maximise gᵀδ − ½ δᵀKδ   subject to   lo ≤ β + δ ≤ hi,  Σ δ = 0.

Each step raises β_i and lowers β_j by the same amount. Row i has the largest gradient among
those that can rise, and j promises the most gain beside it: the second-order rule of Fan, Chen
and Lin.

An arg-max does not vectorise, but an integer maximum does. So each candidate becomes an integer
key that sorts as its value does, with its index in the low bits.
"""

import numpy as np

from separatrix._math.bits import bits_of_float64
from separatrix._runtime.jit import jit, jit_inner
from separatrix._types import Floats

LARGEST_BLOCK = 4096
_INDEX = LARGEST_BLOCK - 1
_MAGNITUDE = 2**63 - 1
_NONE = -(2**63) + 1


@jit_inner
def _key(value: float, index: int) -> int:
    bits = bits_of_float64(value)
    return int(((bits ^ ((bits >> 63) & _MAGNITUDE)) & ~_INDEX) | index)


@jit
def smo(
    K: Floats,
    lo: Floats,
    hi: Floats,
    beta: Floats,
    g: Floats,
    tol: float,
    reduction: float,
    max_steps: int,
) -> int:
    """Improve `beta` and `g` in place, and return the number of steps.

    It ends when the KKT violation is within `tol`, or `reduction` times its first value.
    """
    n = len(beta)
    diagonal = np.empty(n)
    flattest = 1e-300
    for k in range(n):
        diagonal[k] = K[k, k]
        flattest = max(flattest, 1e-15 * abs(diagonal[k]))

    i, j, delta = 0, 0, 0.0
    for step in range(max_steps + 1):
        # One pass applies the last step and finds the extreme gradients.
        top = bottom = _NONE
        for k in range(n):
            gk = g[k] - delta * (np.float64(K[i, k]) - np.float64(K[j, k]))
            g[k] = gk
            top = max(top, _key(gk, k) if beta[k] < hi[k] else _NONE)
            bottom = max(bottom, _key(-gk, k) if beta[k] > lo[k] else _NONE)
        if top == _NONE or bottom == _NONE or step == max_steps:
            return step
        i = top & _INDEX
        violation = g[i] - g[bottom & _INDEX]
        if step == 0:
            tol = max(tol, reduction * violation)
        if not violation > tol:
            return step

        gi, Kii, best = g[i], diagonal[i], _NONE
        for k in range(n):
            slope = gi - g[k]
            curvature = max(Kii + diagonal[k] - 2.0 * K[i, k], flattest)
            gain = _key(slope * slope / curvature, k)
            best = max(best, gain if (beta[k] > lo[k]) & (slope > 0) else _NONE)
        j = best & _INDEX

        room_i, room_j = hi[i] - beta[i], beta[j] - lo[j]
        curvature = max(Kii + diagonal[j] - 2.0 * K[i, j], flattest)
        delta = min((gi - g[j]) / curvature, room_i, room_j)
        # Land on a bound exactly: a multiplier a hair inside would count as free.
        beta[i] = hi[i] if room_i - delta <= 1e-14 * delta else beta[i] + delta
        beta[j] = lo[j] if room_j - delta <= 1e-14 * delta else beta[j] - delta
    return max_steps
