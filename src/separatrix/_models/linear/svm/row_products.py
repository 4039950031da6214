"""Products with some of the rows of Z, dense or sparse, for compiled solvers."""

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.newton.products import add_sparse_gram, csr_row_range
from separatrix._numerics.rows import DenseOrCSR
from separatrix._runtime.jit import jit_inner

_BLOCK_ROWS = 128


@jit_inner
def fill_scores(Z: DenseOrCSR, v: Floats, out: Floats) -> None:
    """Set `out` to Z v."""
    dense, values, columns, starts, _ = Z
    if len(starts) == 0:
        np.dot(dense, v, out)
    for k in range(len(starts) - 1):
        total = 0.0
        for p in csr_row_range(starts, k):
            total += values[p] * v[columns[p]]
        out[k] = total


@jit_inner
def add_rows(Z: DenseOrCSR, index: Ints, factors: Floats, groups: Ints, out: Floats) -> None:
    """For each k in `index`, add factors[k] z_k to out[groups[k]]."""
    dense, values, columns, starts, _ = Z
    for i in range(len(index)):
        k = np.uint64(index[i])
        factor, group = factors[k], np.uint64(groups[k])
        if len(starts):
            for p in csr_row_range(starts, index[i]):
                out[group, columns[p]] += factor * values[p]
        else:
            for j in range(dense.shape[1]):
                out[group, j] += factor * dense[k, j]


@jit_inner
def add_gram(Z: DenseOrCSR, index: Ints, h: Floats, gram: Floats) -> None:
    """Add Σ h_i z zᵀ, where z is row index[i], to the lower triangle of `gram`."""
    dense, values, columns, starts, _ = Z
    if len(starts):
        add_sparse_gram(values, columns, starts, index, h, gram)
        return
    width = len(gram)
    plain, weighted = np.empty((_BLOCK_ROWS, width)), np.empty((_BLOCK_ROWS, width))
    part = np.empty((width, width))
    for start in range(0, len(index), _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, len(index) - start)
        for i in range(size):
            k, factor = index[start + i], h[start + i]
            for j in range(width):
                plain[i, j], weighted[i, j] = dense[k, j], factor * dense[k, j]
        np.dot(plain[:size].T, weighted[:size], part)
        for i in range(width):
            for j in range(i + 1):
                gram[i, j] += part[i, j]
