"""Sequential minimal optimisation on a small, explicit kernel matrix:

    maximise gᵀδ − ½ δᵀKδ   subject to   lo ≤ β + δ ≤ hi,  Σ δ = 0.

Each step raises β_i and lowers β_j by the same amount. Row i has the largest gradient among
those that can rise, and j promises the most gain beside it: the second-order rule of Fan, Chen
and Lin.

An arg-max does not vectorise, but an integer maximum does. So each candidate becomes an integer
key that sorts as its value does, with its index in the low bits.
"""

import numpy as np

from separatrix._core.types import Floats
from separatrix._numerics.bits import key_of
from separatrix._numerics.pointers import window
from separatrix._runtime.jit import jit_bare

# The bits of a key that hold its index. They limit a block to 4,096 rows.
_INDEX = 4095


@jit_bare
def smo(
    K: Floats,
    lo: Floats,
    hi: Floats,
    beta: Floats,
    g: Floats,
    local: Floats,
    tol: float,
    reduction: float,
    max_steps: int,
) -> int:
    """Improve `beta` and `g` in place, and return the number of steps.

    It ends when the KKT violation is within `tol`, or `reduction` times its first value. K may
    have spare rows and columns. `local` is working memory: 4 numbers of K's type a row.
    """
    n, real = len(beta), K.dtype.type
    slope, diagonal = window(local, 0, n), window(local, n, n)
    # Added to a gradient, these hide the rows that cannot rise, or fall.
    top_mask, bottom_mask = window(local, 2 * n, n), window(local, 3 * n, n)
    top, bottom, largest = -np.inf, np.inf, 0.0
    for k in range(n):
        diagonal[k] = K[k, k]
        top_mask[k] = 0 if beta[k] < hi[k] else -np.inf
        bottom_mask[k] = 0 if beta[k] > lo[k] else np.inf
        top = g[k] if beta[k] < hi[k] and g[k] > top else top
        bottom = g[k] if beta[k] > lo[k] and g[k] < bottom else bottom
        largest = abs(K[k, k]) if abs(K[k, k]) > largest else largest
    if not top - bottom > tol:
        return 0
    tol = reduction * (top - bottom) if reduction * (top - bottom) > tol else tol
    flattest = real(1e-15 * largest + (1e-300 if K.itemsize == 8 else 1e-30))
    # Measured from the middle, the gradients that matter are small, and keep their digits.
    middle = (top + bottom) / 2
    for k in range(n):
        slope[k] = g[k] - middle

    i = j = step = 0
    # After an overflow no key need beat `nobody`, so it too must name a row that exists.
    last, zero, nobody = real(0), real(0), key_of(real(-np.inf), 0, _INDEX)
    while True:
        Ki, Kj, highest = window(K, i * K.shape[1], n), window(K, j * K.shape[1], n), nobody
        for k in range(n):
            slope[k] -= last * (Ki[k] - Kj[k])
            key = key_of(slope[k] + top_mask[k], k, _INDEX)
            highest = key if key > highest else highest
        if step >= max_steps:
            break
        i = highest & _INDEX
        Ki, gi, Kii = window(K, i * K.shape[1], n), slope[i] + top_mask[i], diagonal[i]
        best, violates, enough = nobody, False, real(tol)
        for k in range(n):
            rise = gi - (slope[k] + bottom_mask[k])
            violates |= rise > enough
            curvature = (Kii + diagonal[k]) - (Ki[k] + Ki[k])
            gain = rise * abs(rise) / (curvature if curvature > flattest else flattest)
            key = key_of(gain, k, _INDEX)
            best = key if key > best else best
        j = best & _INDEX
        if not (violates and gi - (slope[j] + bottom_mask[j]) > zero):
            break

        room_i, room_j = hi[i] - beta[i], beta[j] - lo[j]
        exact = np.float64(Kii) + diagonal[j] - 2.0 * Ki[j]
        delta = (np.float64(gi) - slope[j]) / (exact if exact > flattest else flattest)
        delta = room_i if room_i < delta else delta
        delta = room_j if room_j < delta else delta
        # Land on a bound exactly: a multiplier a hair inside would count as free.
        beta[i] = hi[i] if room_i - delta <= 1e-14 * delta else beta[i] + delta
        beta[j] = lo[j] if room_j - delta <= 1e-14 * delta else beta[j] - delta
        top_mask[i], bottom_mask[i] = 0 if beta[i] < hi[i] else -np.inf, 0
        top_mask[j], bottom_mask[j] = 0, 0 if beta[j] > lo[j] else np.inf
        last, step = real(delta), step + 1
    for k in range(n):
        g[k] = slope[k] + middle
    return step
