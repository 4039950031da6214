"""The exact leave-one-out residuals of ridge regression, e_k / (1 − h_kk), for several α.

One eigendecomposition serves every α. It is of the columns' Gram matrix or, if the rows are fewer,
of theirs.
"""

import numpy as np
from scipy import linalg

from separatrix._core.errors import DataError
from separatrix._core.types import Floats
from separatrix._models.linear.squared_loss import SquaredLoss
from separatrix._runtime.background import run_interruptibly
from separatrix._runtime.memory import require_memory
from separatrix._runtime.threads import parallel_map

_BLOCK_NUMBERS = 2**16
# The relative jitter that keeps a singular Gram matrix positive definite under a tiny α.
_JITTER = 1e-15


def leave_one_out_residuals(loss: SquaredLoss, alphas: Floats) -> Floats:
    """Return the residuals in y's units, by row, target and α."""
    n, width = len(loss.s), loss.width
    require_memory(
        6 * min(n, width) ** 2 + 3 * loss.Y.size * len(alphas),
        f"Leave-one-out on {n:,} rows and {width:,} columns",
        "Set cv=5 to use folds.",
    )
    method = _by_rows if n <= width + loss.fit_intercept else _by_columns
    residuals = run_interruptibly(min(n, width), lambda: method(loss, alphas / loss.total))
    return np.asarray(residuals * loss.y_unit[:, None])


def _by_rows(loss: SquaredLoss, strengths: Floats) -> Floats:
    """With A = K + αI and c = A⁻¹y, row k's residual is c_k / (A⁻¹)_kk."""
    K, root = loss.kernel(), np.sqrt(loss.s)
    if not np.isfinite(K).all():
        raise DataError("The rows' squared norms are more than float64 can hold. Scale X down.")
    values, Q = np.linalg.eigh(K)
    if loss.fit_intercept:
        Q -= np.outer(root, root @ Q)
    inverses = 1 / (np.maximum(values, 0)[:, None] + strengths)
    c = np.stack([Q @ (inverses * (y * root @ Q)[:, None]) for y in loss.centred(loss.Y)], axis=1)
    return np.asarray(c / (Q**2 @ inverses * root[:, None])[:, None])


def _by_columns(loss: SquaredLoss, strengths: Floats) -> Floats:
    """Diagonalise the penalty and the Hessian together, so that the columns' units do no harm."""
    middle = float(np.sqrt(strengths.min()) * np.sqrt(strengths.max()))
    H, l2, Y = loss.gram(), loss.l2_strengths(middle), loss.centred(loss.Y)
    diagonal = H.diagonal() * (1 + _JITTER * len(H)) + l2
    np.fill_diagonal(H, np.where(diagonal > 0, diagonal, 1.0))
    shares, V = linalg.eigh(np.diag(l2), H, overwrite_a=True, overwrite_b=True, check_finite=False)
    shares, V = np.clip(shares, 0, 1)[:, None], np.ascontiguousarray(V)
    inverses = 1 / (1 - shares + shares * (strengths / middle))
    solutions = (loss.correlations(Y) @ V).T[:, :, None] * inverses[:, None]
    solutions = solutions.reshape(len(V), len(Y) * len(strengths))
    if loss.fit_intercept:  # The column of ones then centres the others.
        V = np.vstack([V, -loss.correlations(np.ones((1, len(loss.s)))) @ V])
    residuals = np.empty((len(loss.s), len(Y), len(strengths)))
    Z, step = loss.design.matrix, max(_BLOCK_NUMBERS // (len(V) + 1), 256)

    def fill(start: int) -> None:
        rows = slice(start, start + step)
        with np.errstate(all="ignore"):  # Each thread has its own state.
            U = Z[rows] @ V
            errors = Y.T[rows, :, None] - (U @ solutions).reshape(residuals[rows].shape)
            leverages = (np.square(U, out=U) @ inverses + loss.fit_intercept) * loss.s[rows, None]
            residuals[rows] = errors / (1 - leverages[:, None])

    parallel_map(fill, range(0, len(loss.s), step), loss.threads)
    return residuals
