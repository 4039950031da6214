"""Small pieces of linear algebra that work alike on dense and sparse matrices."""

from collections.abc import Callable

import numpy as np
import scipy
from scipy import sparse

from separatrix._core.types import Floats, Matrix

_BLOCK_NUMBERS = 2**19


def weighted_gram(A: Matrix, weights: Floats) -> Floats:
    """Return Aᵀ diag(weights) A as a dense matrix, for weights ≥ 0."""
    n, d = A.shape
    root = np.sqrt(weights)
    if sparse.issparse(A) and A.nnz < 0.03 * n * d:
        B = sparse.diags_array(root) @ A
        return np.asarray((B.T @ B).toarray())
    gram = np.zeros((d, d))
    step = max(_BLOCK_NUMBERS // d, 256)
    for start in range(0, n, step):
        block = A[start : start + step]
        B = root[start : start + step, None] * (block.toarray() if sparse.issparse(A) else block)
        gram += B.T @ B
    return gram


def cholesky_solver(H: Floats) -> Callable[[Floats], Floats]:
    """Factor a positive semidefinite matrix, and return the map v → H⁻¹v.

    If rounding has made it indefinite, a small jitter is added to its diagonal, in place. The
    jitter is relative, so the result does not depend on the columns' units.
    """
    diagonal = H.diagonal().copy()
    for jitter in (0.0, 1e-15, 1e-13, 1e-11, 1e-9):
        H.flat[:: len(H) + 1] = diagonal * (1 + jitter)
        try:
            # NumPy's factorisation lets other threads run meanwhile; SciPy's does not.
            upper = np.linalg.cholesky(H).T
        except np.linalg.LinAlgError:
            continue
        return lambda v: scipy.linalg.cho_solve((upper, False), v, check_finite=False)
    raise scipy.linalg.LinAlgError("The matrix is not positive semidefinite.")


def qr_r(*matrices: Floats) -> Floats:
    """Return R of the QR factorisation of these matrices, stacked. RᵀR is their Gram matrix."""
    return np.asarray(np.linalg.qr(np.vstack(matrices), mode="r"))


def column_spreads(X: Matrix) -> Floats:
    """Return the largest magnitude in each column, or 1 where a column is all zero."""
    largest = abs(X).max(axis=0)
    spread = np.asarray(largest.toarray() if sparse.issparse(largest) else largest).ravel()
    return np.where(spread > 0, spread, 1.0)
