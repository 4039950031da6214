"""Weighted means and standard deviations of columns, dense or sparse, at any offset or scale."""

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Matrix

_BLOCK_NUMBERS = 2**17


def column_moments(X: Matrix, weights: Floats) -> tuple[Floats, Floats]:
    """Return each column's mean and deviation. The deviation of a constant column is exactly 0.

    Rows of zero weight take no part. A sparse matrix must be CSR, and stays sparse.
    """
    if not weights.all():
        X, weights = X[np.flatnonzero(weights)], weights[weights > 0]
    (n, d), shares = X.shape, weights / weights.sum()
    low, high = (
        np.ravel(end.toarray() if sparse.issparse(end) else end).astype(np.float64)
        for end in (X.min(axis=0), X.max(axis=0))
    )
    mean = np.clip(shares @ X, low, high)
    # Deviations are measured in half-ranges, so that their squares neither overflow nor vanish.
    unit = np.where(high > low, high / 2 - low / 2, 1.0)
    if sparse.issparse(X):
        share = np.repeat(shares, np.diff(X.indptr))
        z = (X.data - mean[X.indices]) / unit[X.indices]
        has_zeros = np.bincount(X.indices, minlength=d) < n
        absent = np.maximum(1 - np.bincount(X.indices, share, d), 0) * has_zeros
        squares = np.bincount(X.indices, share * z * z, d) + absent * (has_zeros * mean / unit) ** 2
    else:
        squares, step = np.zeros(d), max(_BLOCK_NUMBERS // d, 1)
        for start in range(0, n, step):
            z = (X[start : start + step] - mean) / unit
            squares += shares[start : start + step] @ np.square(z, out=z)
    return mean, unit * np.sqrt(squares)
