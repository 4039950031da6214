"""Rows of a dense or sparse matrix, in the one type that compiled code takes."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._runtime.threads import parallel_map

# Below this density, our sparse product is faster than the dense one.
_SPARSE_BELOW = 0.3
_COPY_NUMBERS = 2**15


class Rows(NamedTuple):
    """Either `dense` has the rows or the three CSR arrays do; `dense` always has the width."""

    dense: Floats
    values: Floats
    columns: Array  # unsigned, so that compiled code skips the test for a negative index
    starts: Ints
    norms: Floats  # ‖x‖² of each row

    @property
    def is_sparse(self) -> bool:
        return len(self.starts) > 0

    @property
    def mean_length(self) -> float:
        """The numbers stored for an average row."""
        return len(self.values) / len(self.norms) if self.is_sparse else self.dense.shape[1]

    def to_float32(self, threads: int = 1) -> "Rows":
        """Return a copy. Rows that are too large become infinite, and must not be used."""
        with np.errstate(over="ignore"):
            values, norms = self.values.astype(np.float32), self.norms.astype(np.float32)
        dense = taken(self.dense, None, threads, np.float32)
        return self._replace(dense=dense, values=values, norms=norms)

    def matrix(self) -> Matrix:
        if not self.is_sparse:
            return self.dense
        shape = (len(self.norms), self.dense.shape[1])
        return sparse.csr_array((self.values, self.columns.view(np.int32), self.starts), shape)


def as_rows(X: Matrix) -> Rows:
    """Wrap a float64 matrix, sharing its memory where the layout allows."""
    if not sparse.issparse(X):
        # A read-only array is another type to Numba, and would be compiled for again.
        X = np.require(X, np.float64, ["C", "W"])
        nothing = np.empty(0, np.uint32), np.empty(0, np.int64)
        return Rows(X, np.empty(0), *nothing, np.einsum("ij,ij->i", X, X))
    values = np.require(X.data, np.float64, ["C", "W"])
    row_indices = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    return Rows(
        dense=np.empty((0, X.shape[1])),
        values=values,
        columns=X.indices.astype(np.uint32),
        starts=X.indptr.astype(np.int64),
        norms=np.bincount(row_indices, values * values, X.shape[0]).astype(np.float64),
    )


def taken(X: Floats, order: Ints | None, threads: int, dtype: type = np.float64) -> Floats:
    """Return a copy of these rows of X, or of all. Threads share the page faults."""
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


def in_layout(X: Matrix, as_sparse: bool) -> Matrix:
    if as_sparse == sparse.issparse(X):
        return X
    if not as_sparse:
        return X.toarray()
    # Several times quicker than SciPy's own conversion.
    n, d = X.shape
    nonzero = np.flatnonzero(X != 0)
    starts = np.searchsorted(nonzero, np.arange(n + 1) * d)
    return sparse.csr_array((X.ravel()[nonzero], nonzero % d, starts), (n, d))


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
