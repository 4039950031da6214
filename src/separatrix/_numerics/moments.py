"""Weighted means and standard deviations of columns, dense or sparse, at any offset or scale."""

import numpy as np
from scipy import sparse

from separatrix._core.types import Floats, Matrix

_BLOCK_NUMBERS = 2**17


def column_moments(X: Matrix, weights: Floats) -> tuple[Floats, Floats]:
    """Return each column's mean and standard deviation, which is exactly 0 if it is constant.

    Rows of zero weight take no part. A sparse matrix must be CSR, and stays sparse.
    """
    if not weights.all():
        X, weights = X[np.flatnonzero(weights)], weights[weights > 0]
    (n, d), p = X.shape, weights / weights.sum()
    low, high = (
        np.ravel(end.toarray() if sparse.issparse(end) else end).astype(np.float64)
        for end in (X.min(axis=0), X.max(axis=0))
    )
    mean = np.clip(p @ X, low, high)
    # Deviations are measured in half-ranges, so that their squares neither overflow nor vanish.
    unit = np.where(high > low, high / 2 - low / 2, 1.0)
    if sparse.issparse(X):
        q = np.repeat(p, np.diff(X.indptr))
        z = (X.data - mean[X.indices]) / unit[X.indices]
        has_zeros = np.bincount(X.indices, minlength=d) < n
        absent = np.maximum(1 - np.bincount(X.indices, q, d), 0) * has_zeros
        squares = np.bincount(X.indices, q * z * z, d) + absent * (has_zeros * mean / unit) ** 2
    else:
        squares, step = np.zeros(d), max(_BLOCK_NUMBERS // d, 1)
        for start in range(0, n, step):
            z = (X[start : start + step] - mean) / unit
            squares += p[start : start + step] @ np.square(z, out=z)
    return mean, unit * np.sqrt(squares)


def pooled_moments(
    mean_a: Floats, std_a: Floats, weight_a: float, mean_b: Floats, std_b: Floats, weight_b: float
) -> tuple[Floats, Floats]:
    """Return the means and standard deviations of two sets of rows taken together."""
    a, b = weight_a / (weight_a + weight_b), weight_b / (weight_a + weight_b)
    within = np.hypot(np.sqrt(a) * std_a, np.sqrt(b) * std_b)
    between = np.sqrt(a * b) * (mean_b - mean_a)
    return mean_b + a * (mean_a - mean_b), np.hypot(within, between)
