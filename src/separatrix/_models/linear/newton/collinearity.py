"""Removal of collinear columns, for fits with no penalty.

Forming ZᵀZ loses half the digits, so it is trusted only to show that Z is well conditioned.
Otherwise the columns are tested in order, the intercept first, on the R of Z's QR factorisation.
"""

import numpy as np
from scipy import linalg

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.newton.curvature import Hessians
from separatrix._models.linear.newton.design import Design
from separatrix._numerics.linear_algebra import qr_r
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.monitor import Monitor

# The fraction of a column's norm that must lie outside the span of the earlier columns.
_RESOLUTION = 1e-11
# A column's rounding error, relative to its norm (from QR) and to its offset (from storage).
_QR_ERROR, _OFFSET_ERROR = 1e-13, 2.0**-50
# Beyond this condition number, the columns are whitened to keep the Hessian accurate.
_WELL_CONDITIONED = 1e4
_BLOCK_NUMBERS = 2**20


def drop_collinear(design: Design, monitor: Monitor) -> Design:
    """Return the design without its collinear columns, and well conditioned."""
    (n, width), intercept = design.shape, int(design.intercept)
    if width == 0:
        return design
    gram = Hessians(design.rows, monitor=monitor).full(np.ones((1, n)))
    lengths = np.sqrt(gram.diagonal())
    if lengths.all():
        R, failed = linalg.lapack.dpotrf(gram / lengths / lengths[:, None])
        if not failed and _is_well_conditioned(R):
            return design
    order = np.roll(np.arange(width), intercept)
    R = np.empty((0, width))
    step = max(_BLOCK_NUMBERS // width, width)
    for start in range(0, n, step):
        block = to_dense_or_csr(design.matrix[start : start + step], as_sparse=False)
        R = qr_r(R, block[:, order])
    offsets = np.append(np.abs(design.centre[design.columns]) / design.scale, [0.0] * intercept)
    noise = _QR_ERROR * lengths + _OFFSET_ERROR * np.sqrt(n) * offsets
    chosen = _independent_columns(R, noise[order])
    R, kept = qr_r(R[:, chosen]), order[chosen]
    whitening = None
    if len(kept) and not _is_well_conditioned(R / lengths[kept]):
        # R's first entry is ±√n, so this leaves the ones as they are.
        whitening = linalg.solve_triangular(R, np.diag(np.sqrt(n) * np.sign(R.diagonal())))
        if intercept:
            whitening[0, 0] = 1.0
        whitening = np.roll(whitening, (-intercept, -intercept), (0, 1))
    return design.with_columns(np.roll(kept, -intercept), whitening)


def _is_well_conditioned(R: Floats) -> bool:
    return bool(linalg.lapack.dtrcon(R)[0] * _WELL_CONDITIONED * np.sqrt(len(R)) > 1)


def _independent_columns(R: Floats, noise: Floats) -> Ints:
    """Return the columns that are independent of the earlier ones, by Gram-Schmidt.

    A column's remainder must exceed the `noise` of the columns that it is made from. For example, a
    duration is the difference of two times, and inherits their rounding errors.
    """
    # basis[k] is the chosen columns times combinations[k].
    (basis, combinations), chosen = np.zeros((2, len(R), len(R))), list[int]()
    for j, column in enumerate(R.T):
        k = len(chosen)
        parts = basis[:k] @ column
        remainder = column - parts @ basis[:k]
        combination = np.append(-parts @ combinations[:k, :k], 1.0)
        remainder -= (basis[:k] @ remainder) @ basis[:k]
        length, error = np.linalg.norm(remainder), np.abs(combination) @ noise[[*chosen, j]]
        if length > _RESOLUTION * np.linalg.norm(column) + error and k < len(R):
            basis[k], combinations[k, : k + 1] = remainder / length, combination / length
            chosen.append(j)
    return np.array(chosen, np.int64)
