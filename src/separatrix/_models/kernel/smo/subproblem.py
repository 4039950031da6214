"""Sequential minimal optimisation on a small, explicit kernel matrix, with G the gradient at β:

    minimise Gᵀδ + ½ δᵀKδ   subject to   lower ≤ β + δ ≤ upper,  Σ δ = 0.

Each step raises β_i and lowers β_j by the same amount. Of the variables that can rise, i has the
lowest gradient, and j promises the largest decrease when paired with it. This is LIBSVM's
second-order working set selection, WSS2 (Fan, Chen and Lin, 2005).

An arg-max does not vectorise, but an integer maximum does. So each candidate becomes an integer
key that sorts as its value does, with its index in the low bits.
"""

import numpy as np

from separatrix._core.types import Floats
from separatrix._numerics.bits import sort_key
from separatrix._numerics.pointers import window
from separatrix._runtime.jit import jit_no_alloc

# The bits of a key that hold its index. They limit a subproblem to 4,096 variables.
_INDEX = 4095
# Exact steps zigzag where rows are correlated. Longer ones save a fifth of the steps at a large C.
_EXACT_STEPS, _OVER_RELAXATION = 16, 1.3


@jit_no_alloc
def smo(
    K: Floats,
    lower: Floats,
    upper: Floats,
    beta: Floats,
    gradient: Floats,
    scratch: Floats,
    tol: float,
    relative_tol: float,
    max_steps: int,
) -> int:
    """Improve `beta` and update `gradient` in place, and return the number of steps.

    It ends when the KKT violation is within `tol`, or `relative_tol` times its first value. K may
    have spare rows and columns. `scratch` holds 4 numbers of K's type for each variable.
    """
    n, real = len(beta), K.dtype.type
    G, diagonal = window(scratch, 0, n), window(scratch, n, n)
    # −∞ for the variables that cannot rise, or fall; 0 for the others.
    up_mask, down_mask = window(scratch, 2 * n, n), window(scratch, 3 * n, n)
    lowest, highest, largest = np.inf, -np.inf, 0.0
    for k in range(n):
        diagonal[k] = K[k, k]
        up_mask[k] = 0 if beta[k] < upper[k] else -np.inf
        down_mask[k] = 0 if beta[k] > lower[k] else -np.inf
        lowest = gradient[k] if beta[k] < upper[k] and gradient[k] < lowest else lowest
        highest = gradient[k] if beta[k] > lower[k] and gradient[k] > highest else highest
        largest = abs(K[k, k]) if abs(K[k, k]) > largest else largest
    violation = highest - lowest
    if not violation > tol:
        return 0
    tol = relative_tol * violation if relative_tol * violation > tol else tol
    tau = real(1e-15 * largest + (1e-300 if K.itemsize == 8 else 1e-30))  # the least curvature
    # Measured from the middle, the gradients that matter are small, which avoids cancellation.
    middle = (lowest + highest) / 2
    for k in range(n):
        G[k] = gradient[k] - middle

    i = j = step = 0
    # After an overflow no key need beat `no_key`, so it too must name a variable that exists.
    last_delta, zero, no_key = real(0), real(0), sort_key(real(-np.inf), 0, _INDEX)
    while True:
        Ki, Kj, best = window(K, i * K.shape[1], n), window(K, j * K.shape[1], n), no_key
        for k in range(n):
            G[k] += last_delta * (Ki[k] - Kj[k])
            key = sort_key(up_mask[k] - G[k], k, _INDEX)
            best = key if key > best else best
        if step >= max_steps:
            break
        i = best & _INDEX
        Ki, Gi, Kii = window(K, i * K.shape[1], n), G[i] - up_mask[i], diagonal[i]
        best, violates, real_tol = no_key, False, real(tol)
        for k in range(n):
            difference = (G[k] + down_mask[k]) - Gi
            violates |= difference > real_tol
            curvature = (Kii + diagonal[k]) - (Ki[k] + Ki[k])
            gain = difference * abs(difference) / (curvature if curvature > tau else tau)
            key = sort_key(gain, k, _INDEX)
            best = key if key > best else best
        j = best & _INDEX
        if not (violates and (G[j] + down_mask[j]) - Gi > zero):
            break

        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        curvature64 = np.float64(Kii) + diagonal[j] - 2.0 * Ki[j]
        delta = (G[j] - np.float64(Gi)) / (curvature64 if curvature64 > tau else tau)
        delta *= 1.0 if step < _EXACT_STEPS else _OVER_RELAXATION
        delta = room_i if room_i < delta else delta
        delta = room_j if room_j < delta else delta
        # Land on a bound exactly: a variable just inside it would count as free.
        beta[i] = upper[i] if room_i - delta <= 1e-14 * delta else beta[i] + delta
        beta[j] = lower[j] if room_j - delta <= 1e-14 * delta else beta[j] - delta
        up_mask[i], down_mask[i] = 0 if beta[i] < upper[i] else -np.inf, 0
        up_mask[j], down_mask[j] = 0, 0 if beta[j] > lower[j] else -np.inf
        last_delta, step = real(delta), step + 1
    for k in range(n):
        gradient[k] = G[k] + middle
    return step
