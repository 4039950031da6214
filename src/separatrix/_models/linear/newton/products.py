"""Products of data rows Z, dense or sparse, with weights θ and with numbers for each row."""

import numpy as np

from separatrix._core.types import Array, Floats, Ints
from separatrix._models.linear.newton.spans import span
from separatrix._numerics.rows import Rows
from separatrix._runtime.jit import jit

_CACHED_BYTES = 2**17


def row_range(Z: Rows, start: int, stop: int) -> Rows:
    """Return a view of some consecutive rows."""
    if Z.is_sparse:
        return Z._replace(starts=Z.starts[start : stop + 1], norms=Z.norms[start:stop])
    return Z._replace(dense=Z.dense[start:stop], norms=Z.norms[start:stop])


def scores_of(Z: Rows, theta: Floats) -> Floats:
    """Return θ Zᵀ."""
    if not Z.is_sparse:
        return dense_scores(Z.dense, theta)
    out = np.empty((len(theta), len(Z.norms)))
    _sparse_scores(Z.values, Z.columns, Z.starts, theta, out)
    return out


def moments_of(Z: Rows, pull: Floats, squared: bool = False) -> Floats:
    """Return ρ Z, or the same with the entries of Z `squared`."""
    if not Z.is_sparse:
        return dense_moments(np.square(Z.dense) if squared else Z.dense, pull)
    out = np.zeros((len(pull), Z.dense.shape[1]))
    _sparse_moments(Z.values, Z.columns, Z.starts, pull, squared, out)
    return out


def dense_scores(Z: Floats, theta: Floats) -> Floats:
    """Return θ Zᵀ, in either precision."""
    if not is_thin(Z, len(theta)):
        return np.asarray(np.dot(theta, Z.T))
    out = np.empty((len(theta), len(Z)), Z.dtype)
    _thin_scores(Z, np.ascontiguousarray(theta), max(_CACHED_BYTES // Z[0].nbytes, 4), out)
    return out


def dense_moments(Z: Floats, pull: Floats) -> Floats:
    """Return ρ Z, in either precision."""
    if not is_thin(Z, len(pull)):
        return np.asarray(np.dot(pull, Z))
    out = np.zeros((len(pull), Z.shape[1]), Z.dtype)
    _thin_moments(Z, np.ascontiguousarray(pull), max(_CACHED_BYTES // Z[0].nbytes, 4), out)
    return out


def is_thin(Z: Floats, lines: int) -> bool:
    """With so few lines, BLAS spends longer on repacking Z than on a matrix product.

    Products with one line at a time are then quicker, if a block of Z stays in the cache.
    """
    return 1 < lines <= 4 and Z.shape[1] >= 32


def sparse_gram_times(Z: Rows, h: Floats, v: Floats) -> Floats:
    """Return Zᵀ diag(h) Z v in one pass, which skips the rows where h is zero."""
    out = np.zeros(len(v))
    _sparse_gram_times(Z.values, Z.columns, Z.starts, h, v, out)
    return out


def gram_of(Z: Rows, index: Ints, h: Floats, dtype: type) -> Floats:
    """Return Σ h z zᵀ over the rows in `index`. Dense rows are multiplied in `dtype`."""
    width = Z.dense.shape[1]
    if Z.is_sparse:
        gram = np.zeros((width, width))
        add_sparse_gram(Z.values, Z.columns, Z.starts, index, h, gram)
        _mirror(gram)
        return gram
    B: Floats = np.empty((len(index), width), dtype)
    _weighted_rows(Z.dense, index, h, B)
    return np.asarray(np.dot(B.T, B))


@jit
def _thin_scores(Z: Floats, theta: Floats, step: int, out: Floats) -> None:
    for start in range(0, len(Z), step):
        for c in range(len(theta)):
            np.dot(Z[start : start + step], theta[c], out[c][start : start + step])


@jit
def _thin_moments(Z: Floats, pull: Floats, step: int, out: Floats) -> None:
    part = np.empty_like(out[0])
    for start in range(0, len(Z), step):
        for c in range(len(pull)):
            np.dot(pull[c][start : start + step], Z[start : start + step], part)
            for j in range(len(part)):
                out[c, j] += part[j]


@jit
def _sparse_scores(
    values: Floats, columns: Array, starts: Ints, theta: Floats, out: Floats
) -> None:
    for c in range(len(theta)):
        line = theta[c]
        for k in range(out.shape[1]):
            total = 0.0
            for p in span(starts, k):
                total += values[p] * line[columns[p]]
            out[c, k] = total


@jit
def _sparse_moments(
    values: Floats, columns: Array, starts: Ints, pull: Floats, squared: bool, out: Floats
) -> None:
    for c in range(len(pull)):
        line = out[c]
        for k in range(pull.shape[1]):
            factor = pull[c, k]
            if factor != 0:
                for p in span(starts, k):
                    line[columns[p]] += factor * (values[p] * values[p] if squared else values[p])


@jit
def _sparse_gram_times(
    values: Floats, columns: Array, starts: Ints, h: Floats, v: Floats, out: Floats
) -> None:
    for k in range(len(h)):
        if h[k] != 0:
            total = 0.0
            for p in span(starts, k):
                total += values[p] * v[columns[p]]
            total *= h[k]
            for p in span(starts, k):
                out[columns[p]] += total * values[p]


@jit
def add_sparse_gram(
    values: Floats, columns: Array, starts: Ints, index: Ints, h: Floats, gram: Floats
) -> None:
    """Add Σ h_i z zᵀ, where z is row index[i], to the lower triangle of `gram`."""
    for i in range(len(index)):
        first = np.uint64(starts[index[i]])
        for p in span(starts, index[i]):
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
