"""Resolves a kernel model's arguments: γ, C, and precomputed or callable kernel matrices."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Matrix
from separatrix._models.inputs import as_data_error, check_names, check_width
from separatrix._models.matrices import check_finite
from separatrix._runtime.threads import parallel_map

_BLOCK_NUMBERS = 2**17
_CALL_NUMBERS = 2**22


def resolve_gamma(gamma: str | float, X: Matrix, weights: Floats, threads: int = 1) -> float:
    """Return γ. For "scale", weights count as repeated rows, so a zero drops the row."""
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return float(1 / X.shape[1])
    if not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    if all(part.min() == part.max() for part in (X[:16], X)):
        return 1.0
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        scale = 1 / (X.shape[1] * _variance(X, weights / weights.sum(), threads))
    if not 0 < scale < np.inf:
        raise DataError(
            "X's values are too large or too small for their variance to fit in float64."
            " Rescale the columns."
        )
    return float(scale)


def _variance(X: Matrix, shares: Floats, threads: int) -> np.float64:
    """Return the variance of all entries together, without a copy of a dense X."""
    n, d = X.shape
    mean = (shares @ X).mean()
    if sparse.issparse(X):
        stored = np.diff(X.indptr)
        squares = np.repeat(shares, stored) @ (X.data - mean) ** 2
        return np.float64((squares + shares @ (d - stored) * mean**2) / d)
    step = max(_BLOCK_NUMBERS // d, 1)

    def block_sum(start: int) -> np.float64:
        with np.errstate(over="ignore", invalid="ignore"):  # Each thread has its own state.
            block = X[start : start + step] - mean
            return np.float64(shares[start : start + step] @ np.einsum("ij,ij->i", block, block))

    sums = parallel_map(block_sum, range(0, n, step), threads if n > 4 * step else 1)
    return np.float64(np.sum(sums) / d)


def per_sample_C(C: float, weights: Floats) -> Floats:
    """Return C times each row's weight. Only C = inf makes that infinite."""
    if np.isinf(C):
        return np.full(len(weights), np.inf)
    with np.errstate(over="ignore"):
        return np.asarray(np.clip(C * weights, 1e-300, 1e290))


def check_objects(estimator: Any, X: Any, fitting: bool) -> Any:
    """Check X without converting it: a kernel function may compare strings, graphs or anything."""
    if row_count(X) == 0:
        raise DataError("X has no rows. Give at least one.")
    check_names(estimator, X, fitting=fitting)
    if len(getattr(X, "shape", ())) == 2:
        check_width(estimator, X.shape[1], fitting=fitting)
    elif fitting:
        vars(estimator).pop("n_features_in_", None)
    return X.tocsr() if sparse.issparse(X) else X


def kernel_blocks(kernel: Callable[[Any, Any], Any], X: Any, vectors: Any) -> Iterator[Floats]:
    """Yield a callable kernel's values against the support vectors, for a few rows at a time."""
    n, count = row_count(X), row_count(vectors)
    step = max(_CALL_NUMBERS // max(count, 1), 1)
    for start in range(0, n, step):
        block = _safe_indexing(X, np.arange(start, min(start + step, n)))
        yield call_kernel(kernel, block, vectors) if count else np.empty((row_count(block), 0))


def call_kernel(kernel: Callable[[Any, Any], Any], A: Any, B: Any) -> Floats:
    """Return a callable kernel's matrix, checked."""
    K = kernel(A, B)
    with as_data_error():
        K = np.asarray(K.toarray() if sparse.issparse(K) else K, dtype=np.float64)
    shape = (row_count(A), row_count(B))
    if K.shape != shape:
        raise DataError(f"The kernel function returned shape {K.shape}; it must return {shape}.")
    check_finite(K, what="The kernel function's result")
    return K


def check_gram(K: Matrix) -> None:
    """Refuse a training kernel matrix that is not dense, square and symmetric."""
    if sparse.issparse(K):
        raise DataError("Sparse precomputed kernels are not supported. Call .toarray() first.")
    if K.shape[0] != K.shape[1]:
        raise DataError(
            f"A precomputed kernel must be a square matrix, and X has shape {K.shape}."
            " Give the kernel's value for every pair of training rows."
        )
    allowed = 1e-5 * max(K.max(), -K.min())
    step = max(_BLOCK_NUMBERS // len(K), 64)
    for start in range(0, len(K), step):
        band = slice(start, start + step)
        asymmetric = np.argwhere(abs(K[band] - K[:, band].T) > allowed)
        if len(asymmetric):
            i, j = asymmetric[0] + (start, 0)
            raise DataError(
                f"A kernel matrix must be symmetric, but K[{i}, {j}] is {K[i, j]:.6g} and"
                f" K[{j}, {i}] is {K[j, i]:.6g}. If that is rounding, pass (K + K.T) / 2."
            )


def row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)
