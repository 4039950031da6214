"""Products with a design matrix Z, dense or sparse."""

from typing import Any, cast

import numpy as np

from separatrix._core.types import Array, Floats, Ints
from separatrix._models.linear.newton.implicit import ImplicitMatrix
from separatrix._numerics.rows import DenseOrCSR
from separatrix._runtime.jit import jit, jit_inner

_CACHED_BYTES = 2**17


def row_range(Z: DenseOrCSR, start: int, stop: int) -> DenseOrCSR:
    """Return a view of some consecutive rows."""
    if Z.is_sparse:
        return Z._replace(
            indptr=Z.indptr[start : stop + 1], squared_norms=Z.squared_norms[start:stop]
        )
    rows, matrix = slice(start, stop), cast("Any", Z.dense)
    part: Any = matrix.view(rows) if isinstance(matrix, ImplicitMatrix) else matrix[rows]
    return Z._replace(dense=part, squared_norms=Z.squared_norms[rows])


def scores_of(Z: DenseOrCSR, theta: Floats) -> Floats:
    """Return θ Zᵀ."""
    if not Z.is_sparse:
        return dense_scores(Z.dense, theta)
    out = np.empty((len(theta), len(Z.squared_norms)))
    _sparse_scores(Z.data, Z.indices, Z.indptr, theta, out)
    return out


def transpose_times(Z: DenseOrCSR, rho: Floats, squared: bool = False) -> Floats:
    """Return ρ Z, or the same with the entries of Z `squared`."""
    if not Z.is_sparse:
        return dense_transpose_times(np.square(Z.dense[:]) if squared else Z.dense, rho)
    out = np.zeros((len(rho), Z.dense.shape[1]))
    _sparse_transpose_times(Z.data, Z.indices, Z.indptr, rho, squared, out)
    return out


def dense_scores(Z: Floats | ImplicitMatrix, theta: Floats) -> Floats:
    """Return θ Zᵀ, in either precision."""
    if isinstance(Z, ImplicitMatrix):
        weights, offsets = Z.weights_for_X(theta)
        return dense_scores(Z.X, weights) + offsets
    if not prefers_gemv(Z, len(theta)):
        return np.asarray(np.dot(theta, Z.T))
    out = np.empty((len(theta), len(Z)), Z.dtype)
    _thin_scores(Z, np.ascontiguousarray(theta), max(_CACHED_BYTES // Z[0].nbytes, 4), out)
    return out


def dense_transpose_times(Z: Floats | ImplicitMatrix, rho: Floats) -> Floats:
    """Return ρ Z, in either precision."""
    if isinstance(Z, ImplicitMatrix):
        return Z.correlations(dense_transpose_times(Z.X, rho), rho)
    if not prefers_gemv(Z, len(rho)):
        return np.asarray(np.dot(rho, Z))
    out = np.zeros((len(rho), Z.shape[1]), Z.dtype)
    _thin_transpose_times(Z, np.ascontiguousarray(rho), max(_CACHED_BYTES // Z[0].nbytes, 4), out)
    return out


def prefers_gemv(Z: Floats, n_vectors: int) -> bool:
    """Tell whether several matrix-vector products would beat one matrix product.

    With so few vectors, BLAS spends longer repacking Z than multiplying. Products with one vector
    at a time are faster, provided that a block of Z stays in cache.
    """
    return 1 < n_vectors <= 4 and Z.shape[1] >= 32


def sparse_gram_times(Z: DenseOrCSR, h: Floats, v: Floats) -> Floats:
    """Return Zᵀ diag(h) Z v in one pass, which skips the rows where h is zero."""
    out = np.zeros(len(v))
    _sparse_gram_times(Z.data, Z.indices, Z.indptr, h, v, out)
    return out


def gram_of(Z: DenseOrCSR, index: Ints, h: Floats, dtype: type) -> Floats:
    """Return Σ h z zᵀ over the rows in `index`. Dense rows are multiplied in `dtype`."""
    width = Z.dense.shape[1]
    if Z.is_sparse:
        gram = np.zeros((width, width))
        add_sparse_gram(Z.data, Z.indices, Z.indptr, index, h, gram)
        _mirror(gram)
        return gram
    B: Floats = np.empty((len(index), width), dtype)
    A = cast("Any", Z.dense)
    if isinstance(A, ImplicitMatrix):
        A.fill(index, np.sqrt(h), B)
    else:
        _weighted_rows(A, index, h, B)
    return np.asarray(np.dot(B.T, B))


@jit_inner
def csr_row_range(starts: Ints, row: int) -> range:
    """Return a CSR row's positions. They are unsigned, so Numba skips its negative-index check."""
    return range(np.uint64(starts[row]), np.uint64(starts[row + 1]))


@jit
def _thin_scores(Z: Floats, theta: Floats, step: int, out: Floats) -> None:
    for start in range(0, len(Z), step):
        for c in range(len(theta)):
            np.dot(Z[start : start + step], theta[c], out[c][start : start + step])


@jit
def _thin_transpose_times(Z: Floats, rho: Floats, step: int, out: Floats) -> None:
    part = np.empty_like(out[0])
    for start in range(0, len(Z), step):
        for c in range(len(rho)):
            np.dot(rho[c][start : start + step], Z[start : start + step], part)
            for j in range(len(part)):
                out[c, j] += part[j]


@jit
def _sparse_scores(
    values: Floats, columns: Array, starts: Ints, theta: Floats, out: Floats
) -> None:
    for c in range(len(theta)):
        vector = theta[c]
        for k in range(out.shape[1]):
            total = 0.0
            for p in csr_row_range(starts, k):
                total += values[p] * vector[columns[p]]
            out[c, k] = total


@jit
def _sparse_transpose_times(
    values: Floats, columns: Array, starts: Ints, rho: Floats, squared: bool, out: Floats
) -> None:
    for c in range(len(rho)):
        vector = out[c]
        for k in range(rho.shape[1]):
            factor = rho[c, k]
            if factor != 0:
                for p in csr_row_range(starts, k):
                    vector[columns[p]] += factor * (values[p] * values[p] if squared else values[p])


@jit
def _sparse_gram_times(
    values: Floats, columns: Array, starts: Ints, h: Floats, v: Floats, out: Floats
) -> None:
    for k in range(len(h)):
        if h[k] != 0:
            total = 0.0
            for p in csr_row_range(starts, k):
                total += values[p] * v[columns[p]]
            total *= h[k]
            for p in csr_row_range(starts, k):
                out[columns[p]] += total * values[p]


@jit
def add_sparse_gram(
    values: Floats, columns: Array, starts: Ints, index: Ints, h: Floats, gram: Floats
) -> None:
    """Add Σ h_i z zᵀ, where z is row index[i], to the lower triangle of `gram`."""
    for i in range(len(index)):
        first = np.uint64(starts[index[i]])
        for p in csr_row_range(starts, index[i]):
            factor, j = h[i] * values[p], columns[p]
            for q in range(first, p + np.uint64(1)):
                gram[j, columns[q]] += factor * values[q]


@jit
def _mirror(gram: Floats) -> None:
    for a in range(len(gram)):
        for b in range(a):
            gram[b, a] = gram[a, b]


@jit
def _weighted_rows(Z: Floats, index: Ints, h: Floats, out: Floats) -> None:
    for i in range(len(index)):
        root, z = np.sqrt(h[i]), Z[index[i]]
        for j in range(len(z)):
            out[i, j] = root * z[j]
