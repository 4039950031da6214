"""Which columns of a design repeat earlier ones, for fits that have no penalty to settle it.

ZᵀZ has lost half the digits, so it is trusted only to say that all is well. Otherwise the columns
are judged in order, the intercept first, on the triangular factor of Z itself.
"""

import numpy as np
from scipy import linalg

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.newton.curvature import Hessians
from separatrix._models.linear.newton.design import Design
from separatrix._numerics.rows import in_layout
from separatrix._runtime.monitor import Monitor

# The share of a column's length that must lie outside the span of those before it.
_RESOLUTION = 1e-11
# A column's rounding error, as a share of its length (from the factoring) and of its offset.
_FACTORING, _STORING = 1e-13, 2.0**-50
# Beyond this condition number, the Hessian would lose too many digits; the columns are whitened.
_WELL_CONDITIONED = 1e4
_BLOCK_NUMBERS = 2**20


def independent(design: Design, monitor: Monitor) -> Design:
    """Return the design without its collinear columns, and well conditioned."""
    (n, width), intercept = design.shape, int(design.intercept)
    if width == 0:
        return design
    gram = Hessians(design.rows, monitor=monitor).whole(np.ones((1, n)))
    lengths = np.sqrt(gram.diagonal())
    if lengths.all():
        R, failed = linalg.lapack.dpotrf(gram / lengths / lengths[:, None])
        if not failed and _is_well_conditioned(R):
            return design
    order = np.roll(np.arange(width), intercept)
    R = np.empty((0, width))
    step = max(_BLOCK_NUMBERS // width, width)
    for start in range(0, n, step):
        block = in_layout(design.matrix[start : start + step], as_sparse=False)
        R = _triangle(np.vstack([R, block[:, order]]))
    offsets = np.append(np.abs(design.centre[design.columns]) / design.scale, [0.0] * intercept)
    chosen = _not_spanned(R, (_FACTORING * lengths + _STORING * np.sqrt(n) * offsets)[order])
    R, kept = _triangle(R[:, chosen]), order[chosen]
    mixing = None
    if len(kept) and not _is_well_conditioned(R / lengths[kept]):
        # R's first entry is ±√n, so this leaves the ones as they are.
        mixing = linalg.solve_triangular(R, np.diag(np.sqrt(n) * np.sign(R.diagonal())))
        if intercept:
            mixing[0, 0] = 1.0
        mixing = np.roll(mixing, (-intercept, -intercept), (0, 1))
    return design.with_columns(np.roll(kept, -intercept), mixing)


def _triangle(A: Floats) -> Floats:
    return np.asarray(np.linalg.qr(A, mode="r"))


def _is_well_conditioned(R: Floats) -> bool:
    return bool(linalg.lapack.dtrcon(R)[0] * _WELL_CONDITIONED * np.sqrt(len(R)) > 1)


def _not_spanned(R: Floats, noise: Floats) -> Ints:
    """Return the columns that add a direction to those before them, by Gram and Schmidt.

    The direction must exceed the `noise` of the columns that it is made of: a duration is the
    difference of two times, and inherits their rounding.
    """
    # Line k of `recipes` makes line k of `basis` from the chosen columns.
    (basis, recipes), chosen = np.zeros((2, len(R), len(R))), list[int]()
    for j, column in enumerate(R.T):
        k = len(chosen)
        parts = basis[:k] @ column
        rest, preprocessor = column - parts @ basis[:k], np.append(-parts @ recipes[:k, :k], 1.0)
        rest -= (basis[:k] @ rest) @ basis[:k]
        length, error = np.linalg.norm(rest), np.abs(preprocessor) @ noise[[*chosen, j]]
        if length > _RESOLUTION * np.linalg.norm(column) + error and k < len(R):
            basis[k], recipes[k, : k + 1] = rest / length, preprocessor / length
            chosen.append(j)
    return np.array(chosen, np.int64)
