"""The Gram matrices Σ b_c b_e z zᵀ of all pairs of classes at once, for narrow dense rows.

They are one matrix product, of each row's b_c b_e with the lower triangle of its z zᵀ.
"""

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._runtime.jit import jit

_BLOCK_ROWS = 256


def pair_grams_cost(classes: int, width: int) -> float:
    """Return the estimated nanoseconds for one row, in float32."""
    pairs, entries = classes * (classes - 1) / 2, width * (width + 1) / 2
    return 2 * (classes + width) + (pairs + entries) / 2 + pairs * entries / 28


def pair_grams(Z: Floats, b: Floats, index: Ints, weights: Floats, dtype: type) -> Floats:
    """Sum over the weighted rows in `index`. The pairs are in the order of `combinations`."""
    m, width = len(b), Z.shape[1]
    triangles: Floats = np.zeros((m * (m - 1) // 2, width * (width + 1) // 2), dtype)
    # Denormal numbers would slow the product many times over.
    _add_triangles(Z, b, index, weights, 1e-14 if dtype == np.float32 else 1e-140, triangles)
    indices = np.arange(width)
    low, high = np.minimum.outer(indices, indices), np.maximum.outer(indices, indices)
    return triangles[:, high * (high + 1) // 2 + low]


@jit
def _add_triangles(
    Z: Floats, b: Floats, index: Ints, weights: Floats, negligible: float, triangles: Floats
) -> None:
    m, width, (pairs, entries), dtype = len(b), Z.shape[1], triangles.shape, triangles.dtype
    scaled_b, columns = np.empty((m, _BLOCK_ROWS), dtype), np.empty((width, _BLOCK_ROWS), dtype)
    left, right = np.empty((pairs, _BLOCK_ROWS), dtype), np.empty((entries, _BLOCK_ROWS), dtype)
    part = np.empty((pairs, entries), dtype)
    for start in range(0, len(index), _BLOCK_ROWS):
        for i in range(_BLOCK_ROWS):  # The last block is padded with rows of no weight.
            at = min(start + i, len(index) - 1)
            k, root = np.uint64(index[at]), np.sqrt(weights[at]) * (at == start + i)
            for c in range(m):
                scaled_b[c, i] = root * b[c, k] * (b[c, k] > negligible)
            for j in range(width):
                columns[j, i] = Z[k, j]
        out = 0
        for c in range(m):
            for e in range(c + 1, m):
                for i in range(_BLOCK_ROWS):
                    left[out, i] = scaled_b[c, i] * scaled_b[e, i]
                out += 1
        out = 0
        for j in range(width):
            for p in range(j + 1):
                for i in range(_BLOCK_ROWS):
                    right[out, i] = columns[j, i] * columns[p, i]
                out += 1
        np.dot(left, right.T, part)
        for c in range(pairs):
            for j in range(entries):
                triangles[c, j] += part[c, j]
