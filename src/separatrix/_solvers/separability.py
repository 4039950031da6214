"""Whether a hyperplane separates two classes, by the linear programme

    maximise m   subject to   y_k (aᵀx_k + b) ≥ m,  −1 ≤ a_j ≤ 1

on centred, scaled columns; on raw ones an offset of 1e9, or units of 1e-10, gives false answers.
If m is zero, the multipliers of the constraints weight the rows to a point in both convex hulls.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from separatrix._errors import DataError
from separatrix._math.linear_algebra import column_spreads
from separatrix._math.rows import centre_of, shifted
from separatrix._runtime.monitor import Monitor
from separatrix._solvers.linear_programme import solutions
from separatrix._types import Floats, Matrix

# The narrowest margin that is told from none, as a share of the columns' spread.
_RESOLUTION = 1e-10


class Hyperplane(NamedTuple):
    """Weights and an intercept that give every row a margin of at least 1."""

    coef: Floats
    intercept: float


class Witness(NamedTuple):
    """Row weights that sum to 1 within each class, with Σ u y x = 0."""

    weights: Floats


def hyperplane_or_witness(
    X: Matrix, y: Floats, monitor: Monitor | None = None
) -> Hyperplane | Witness:
    """Decide for labels y = ±1, and check the answer in float64.

    Raises `TimeoutError` if the monitor's time runs out first.
    """
    monitor = monitor or Monitor()
    centre = centre_of(X)
    Z = sparse.csr_array(shifted(X, centre))
    spread = column_spreads(Z)
    Z.data /= spread[Z.indices]
    n, d = Z.shape
    signed = sparse.diags_array(y) @ Z
    for result in solutions(
        np.append(np.zeros(d + 1), -1.0),
        monitor,
        A_ub=sparse.hstack([-signed, -y[:, None], np.ones((n, 1))]),
        b_ub=np.zeros(n),
        bounds=[(-1, 1)] * d + [(None, None)] * 2,
    ):
        a, b = result.x[:d], result.x[d]
        margin = (signed @ a + y * b).min()
        if margin > _RESOLUTION:
            coef = a / spread / margin
            return Hyperplane(coef, float(b / margin - coef @ centre))
        u = as_witness(-result.ineqlin.marginals, y)
        if np.abs(signed.T @ u).max() <= 100 * _RESOLUTION:
            return Witness(u)
    if monitor.out_of_time():
        raise TimeoutError
    raise DataError(
        "The classes touch so nearly that float64 cannot tell whether a hyperplane separates them."
    )


def as_witness(alpha: Floats, y: Floats) -> Floats:
    """Scale non-negative row weights to sum to 1 within each class."""
    alpha = np.maximum(alpha, 0.0)
    return np.asarray(alpha / np.where(y > 0, alpha[y > 0].sum(), alpha[y < 0].sum()))
