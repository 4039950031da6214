"""The restricted machine in float32, laid out for products that skip a batch's zeros.

Binary rows are mostly zeros, and on a small batch BLAS spends much of its time repacking W.
Adding up the rows of W that the non-zeros pick does neither.
"""

from typing import Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from separatrix._core.types import Array, Floats
from separatrix._models.boltzmann.machine import Machine
from separatrix._models.boltzmann.restricted import RestrictedMachine
from separatrix._numerics.simd import LANE_BYTES, add_scaled, store_lanes, zero_lanes
from separatrix._runtime.jit import jit

_LANES = LANE_BYTES // 4
_CACHE_LINE = 16  # in numbers
# A padding unit with this bias is never on, so it adds nothing to any sum or gradient.
_OFF = -1e30
# Past this many rows in a batch, the operands leave the cache and BLAS wins.
_MAX_ROWS = 256


class PaddedRBM(RestrictedMachine):
    """The hidden layer is padded to a whole number of SIMD vectors, and one cache line more.

    That line makes the stride odd, so that a column of vectors spreads over all of the cache.
    """

    def __init__(self, inputs: int, labels: int, hidden: int) -> None:
        Machine.__init__(self, inputs, labels, hidden)
        width = -(-hidden // _LANES) * _LANES + _CACHE_LINE
        size = (self.visible + 1) * width + self.visible
        buffer = np.zeros(size + _CACHE_LINE, np.float32)
        start = -(buffer.ctypes.data // 4) % _CACHE_LINE
        self._lay_out(buffer[start : start + size], width)

    @classmethod
    def of(cls, source: RestrictedMachine) -> Self:
        padded = cls(source.inputs, source.labels, source.hidden)
        padded.hidden_bias[:] = _OFF
        copy_parameters(source, padded)
        return padded

    def _add_product(self, S: Floats, M: Floats, out: Floats) -> None:
        if min(S.shape) > _MAX_ROWS:
            out += S @ M
        else:
            masks = _row_masks(S) if S.flags.c_contiguous else _column_masks(S.T)
            _add_masked_product(S, masks, M, out)


def copy_parameters(source: RestrictedMachine, target: RestrictedMachine) -> None:
    hidden = source.hidden
    target.weights[:, :hidden] = source.weights[:, :hidden]
    target.hidden_bias[:hidden] = source.hidden_bias[:hidden]
    target.visible_bias[:] = source.visible_bias


@jit
def _row_masks(S: Floats) -> Array:
    """Return masks[b, r], whose bit k tells whether S[r, 64 b + k] is non-zero."""
    masks = np.empty((-(-S.shape[1] // 64), len(S)), np.uint64)
    for r in range(len(S)):
        for b in range(len(masks)):
            chunk, mask = S[r, 64 * b : 64 * b + 64], np.uint64(0)
            for k in range(len(chunk)):
                mask |= np.uint64(chunk[k] != 0) << np.uint64(k)
            masks[b, r] = mask
    return masks


@jit
def _column_masks(S: Floats) -> Array:
    """Return the `_row_masks` of Sᵀ, reading S in the order in which it is stored."""
    masks = np.zeros((-(-len(S) // 64), S.shape[1]), np.uint64)
    for k in range(len(S)):
        row, mask_row, offset = S[k], masks[k // 64], np.uint64(k % 64)
        for r in range(len(row)):
            mask_row[r] |= np.uint64(row[r] != 0) << offset
    return masks


@jit
def _add_masked_product(S: Floats, masks: Array, M: Floats, out: Floats) -> None:
    """Add S @ M to `out`, in as many columns as make whole vectors.

    It takes 64 rows of M at a time, one vector wide, and those stay in the fastest cache.
    """
    rows, width = out.shape
    for b in range(len(masks)):
        for left in range(0, width - _LANES + 1, _LANES):
            for r in range(rows):
                mask = masks[b, r]
                if mask == 0:
                    continue
                total, offset = zero_lanes(out), r * width + left
                while mask != 0:
                    k = np.uint64(64 * b) + trailing_zeros(mask)
                    total = add_scaled(total, S[r, k], M, np.int64(k) * width + left)
                    mask &= mask - np.uint64(1)
                store_lanes(add_scaled(total, np.float32(1), out, offset), out, offset)
