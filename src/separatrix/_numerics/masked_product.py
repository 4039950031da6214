"""A matrix product that skips the zeros of its left factor, for compiled code.

Binary units, rectified units and the pixels of a drawing are mostly zero, yet too dense for a
sparse format to pay. So each run of 64 cells gets a bit mask, and the product adds up the rows of
the right factor that its bits pick. Those 64 rows, one vector wide, stay in the fastest cache.

Matrices are triples, as `pointers.gemm` takes them. No bounds are checked.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from separatrix._numerics.panels import PANEL_BYTES
from separatrix._numerics.pointers import window
from separatrix._numerics.simd import LANE_BYTES, add_scaled, store_lanes, zero_lanes
from separatrix._runtime.jit import jit_inner

# Past this share of non-zeros, BLAS is quicker. Wider vectors help it more.
MAX_DENSITY = 0.6 * 64 / PANEL_BYTES
_U64 = np.uint64


@jit_inner
def add_masked_product(transposed: Any, m: int, n: int, k: int, A: Any, B: Any, C: Any) -> None:
    """Add A B, or AᵀB, to the m × n matrix C, in as many columns as make whole vectors.

    Numba compiles it again for each constant, so pass `transposed` as an `np.bool_`.
    """
    (a, a_at, a_stride), (b, b_at, b_stride), (c, c_at, c_stride) = A, B, C
    lanes, row_step, column_step = LANE_BYTES // b.itemsize, a_stride, 1
    if transposed:
        row_step, column_step = 1, a_stride
    # Rows that lie an odd number of cache lines apart spread over the cache. Others are copied.
    packs = b_stride * b.itemsize % 128 != 64
    masks, panel = np.empty(m, _U64), np.empty(64 * lanes, b.dtype)
    for first in range(0, k, 64):
        depth, cells = min(k - first, 64), window(a, a_at + first * column_step, 0)
        for r in range(m):
            row, mask = window(cells, r * row_step, depth), _U64(0)
            for p in range(0 if transposed else depth):
                mask |= _U64(row[_U64(p)] != 0) << _U64(p)
            masks[r] = mask
        for p in range(depth if transposed else 0):
            column = window(cells, p * column_step, m)
            for r in range(m):
                masks[r] |= _U64(column[r] != 0) << _U64(p)

        for left in range(0, n - lanes + 1, lanes):
            rows, stride = window(b, b_at + first * b_stride + left, 0), b_stride
            if packs:
                for p in range(depth):
                    store_lanes(add_scaled(zero_lanes(b), 1, rows, p * stride), panel, p * lanes)
                rows, stride = window(panel, 0, 0), lanes
            for r in range(m):
                mask, at = masks[r], c_at + r * c_stride + left
                row = window(cells, r * row_step, depth * column_step)
                total = zero_lanes(c)
                while mask != 0:
                    bit = np.int64(trailing_zeros(mask))
                    total = add_scaled(total, row[_U64(bit * column_step)], rows, bit * stride)
                    mask &= mask - _U64(1)
                store_lanes(add_scaled(total, 1, c, at), c, at)
