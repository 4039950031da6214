"""Rows of a dense or sparse matrix, in the one type that compiled code takes."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._runtime.threads import parallel_map

# Below this density, our sparse product is faster than the dense one.
_SPARSE_BELOW = 0.3
_COPY_NUMBERS = 2**15


class DenseOrCSR(NamedTuple):
    """Either `dense` has the rows or the three CSR arrays do; `dense` always has the width."""

    dense: Floats
    data: Floats
    indices: Array  # unsigned, so that compiled code skips the test for a negative index
    indptr: Ints
    squared_norms: Floats  # ‖x‖² of each row

    @property
    def is_sparse(self) -> bool:
        return len(self.indptr) > 0

    @property
    def mean_length(self) -> float:
        """The numbers stored for an average row."""
        return len(self.data) / len(self.squared_norms) if self.is_sparse else self.dense.shape[1]

    def to_float32(self, threads: int = 1) -> "DenseOrCSR":
        """Return a copy. Rows that are too large become infinite, and must not be used."""
        with np.errstate(over="ignore"):
            data, squared_norms = (
                self.data.astype(np.float32),
                self.squared_norms.astype(np.float32),
            )
        dense = take_rows(self.dense, None, threads, np.float32)
        return self._replace(dense=dense, data=data, squared_norms=squared_norms)

    def matrix(self) -> Matrix:
        if not self.is_sparse:
            return self.dense
        shape = (len(self.squared_norms), self.dense.shape[1])
        return sparse.csr_array((self.data, self.indices.view(np.int32), self.indptr), shape)


def as_rows(X: Matrix) -> DenseOrCSR:
    """Wrap a float64 matrix, sharing its memory where the layout allows."""
    if not sparse.issparse(X):
        # A read-only array is another type to Numba, and would be compiled for again.
        X = np.require(X, np.float64, ["C", "W"])
        nothing = np.empty(0, np.uint32), np.empty(0, np.int64)
        return DenseOrCSR(X, np.empty(0), *nothing, np.einsum("ij,ij->i", X, X))
    data = np.require(X.data, np.float64, ["C", "W"])
    row_indices = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    return DenseOrCSR(
        dense=np.empty((0, X.shape[1])),
        data=data,
        indices=X.indices.astype(np.uint32),
        indptr=X.indptr.astype(np.int64),
        squared_norms=np.bincount(row_indices, data * data, X.shape[0]).astype(np.float64),
    )


def take_rows(X: Floats, order: Ints | None, threads: int, dtype: type = np.float64) -> Floats:
    """Copy these rows of X, or all, in parallel, since first-touch page faults dominate."""
    out: Floats = np.empty((len(X if order is None else order), X.shape[1]), dtype)
    step = _COPY_NUMBERS // max(X.shape[1], 1) + 1

    def copy(start: int) -> None:
        with np.errstate(over="ignore"):  # Each thread has its own state.
            for first in range(start, min(start + 16 * step, len(out)), step):
                rows = slice(first, first + step)
                out[rows] = X[rows if order is None else order[rows]]

    parallel_map(copy, range(0, len(out), 16 * step), threads)
    return out


def is_mostly_zero(X: Matrix) -> bool:
    n, d = X.shape
    if sparse.issparse(X):
        return bool(n == 0 or X.nnz < _SPARSE_BELOW * n * d)
    sample = X[:: 1 + n // 256]
    return bool(np.count_nonzero(sample) < _SPARSE_BELOW * sample.size)


def to_dense_or_csr(X: Matrix, as_sparse: bool) -> Matrix:
    if as_sparse == sparse.issparse(X):
        return X
    if not as_sparse:
        return X.toarray()
    # Several times quicker than SciPy's own conversion.
    n, d = X.shape
    nonzero = np.flatnonzero(X != 0)
    indptr = np.searchsorted(nonzero, np.arange(n + 1) * d)
    return sparse.csr_array((X.ravel()[nonzero], nonzero % d, indptr), (n, d))


def centre_of(X: Matrix) -> Floats:
    """Return the column means; in a sparse matrix, only of columns that are mostly non-zero.

    The other columns cannot have an offset that is large beside their spread, and shifting
    them would make the matrix dense.
    """
    n, d = X.shape
    if not sparse.issparse(X):
        return np.asarray(X.sum(axis=0) / max(n, 1))
    full = np.bincount(X.indices, minlength=d) > n / 2
    return np.where(full, np.bincount(X.indices, X.data, d) / max(n, 1), 0.0)


def shifted(X: Matrix, centre: Floats) -> Matrix:
    """Return X − centre as a new matrix in the same layout."""
    if not sparse.issparse(X):
        return np.subtract(X, centre, order="C")
    if not centre.any():
        return X.copy()
    ones = sparse.csr_array(np.ones((X.shape[0], 1)))
    difference = X - ones @ sparse.csr_array(centre[None, :])
    difference.sort_indices()
    return difference
