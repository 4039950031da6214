"""Whether a hyperplane separates two classes, by the linear programme

    maximise m   subject to   y_k (aᵀx_k + b) ≥ m,  −1 ≤ a_j ≤ 1.

If m is zero, the constraints' multipliers give a point that lies in both classes' convex hulls.
The columns are standardised first: an offset of 1e9, or units of 1e-10, would give false answers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Matrix
from separatrix._numerics.deviations import MedianCentredRows
from separatrix._numerics.linear_programme import MAX_RESCALINGS, solutions
from separatrix._runtime.monitor import Monitor, OutOfTime

# The smallest margin that counts as above zero, in the units of the scaled columns.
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

    Raises `OutOfTime` if the monitor's time runs out first.
    """
    monitor = monitor or Monitor()
    rows, d = MedianCentredRows(X, centred=True), X.shape[1]
    close = np.zeros(d, bool)
    for _ in range(MAX_RESCALINGS):
        (A, units, lengths), missed = rows.scaled(close), close
        signed = sparse.diags_array(y) @ A
        for result in solutions(
            np.append(np.zeros(d + 1), -1.0),
            monitor,
            A_ub=sparse.hstack([-signed, 1 / lengths[:, None]]),
            b_ub=np.zeros(len(y)),
            bounds=[(-1, 1)] * d + [(None, None)] * 2,
        ):
            margin = (lengths * (signed @ result.x[:-1])).min()
            if margin > _RESOLUTION:
                coef = result.x[:d] / units / margin
                return Hyperplane(coef, float(result.x[d] / margin - coef @ rows.centre))
            for u in _witnesses(np.maximum(-result.ineqlin.marginals, 0.0) / lengths, y, rows):
                unbalanced = rows.relative_residual(u * y) > 50 * _RESOLUTION
                if not unbalanced.any():
                    return Witness(u)
                missed = missed | unbalanced
        if np.array_equal(missed, close):
            break
        close = missed
    if monitor.out_of_time():
        raise OutOfTime
    raise DataError(
        "The classes touch so nearly, beside the range of the columns, that float64 cannot tell"
        " whether a hyperplane separates them. If a few cells lie far out, mend or clip them."
    )


def _witnesses(u: Floats, y: Floats, rows: MedianCentredRows) -> Iterator[Floats]:
    """Yield the programme's multipliers, raw and then corrected, if both classes have some."""
    for correct in (False, True):
        u = rows.balanced(u, y) if correct else u
        if u[y > 0].any() and u[y < 0].any():
            yield as_witness(u, y)


def as_witness(alpha: Floats, y: Floats) -> Floats:
    """Scale non-negative row weights to sum to 1 within each class."""
    alpha = np.maximum(alpha, 0.0)
    return np.asarray(alpha / np.where(y > 0, alpha[y > 0].sum(), alpha[y < 0].sum()))
