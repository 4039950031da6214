"""Facts about the columns of a dense or sparse matrix."""

import numpy as np
from scipy import sparse

from separatrix._core.types import Matrix


def non_binary_columns(X: Matrix) -> list[int]:
    """Return the columns that have more than two distinct values."""
    if sparse.issparse(X):
        X = sparse.csc_array(X)
        counted = np.flatnonzero(np.diff(X.indptr) > 1).tolist()
        return [j for j in counted if len({0.0, *X.data[X.indptr[j] : X.indptr[j + 1]]}) > 2]
    return np.flatnonzero(((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)).tolist()
