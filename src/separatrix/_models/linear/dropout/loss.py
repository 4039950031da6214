"""The squared loss, averaged over masks that keep input i with probability p_i.

In the weights w = P a that predict, it is a ridge objective:

    ½ Σ s (y − wᵀx − b)² + ½ Σ_i (1 − p_i) / p_i ‖X_·i‖² w_i²,

where ‖X_·i‖² = Σ s x_i², of the centred column if there is an intercept.
"""

import numpy as np

from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Matrix
from separatrix._models.linear.standardised import centre_and_spread


def dropout_penalties(X: Matrix, weights: Floats, keep: Floats, fit_intercept: bool) -> Floats:
    spread = centre_and_spread(X, weights, fit_intercept)[1]
    with np.errstate(over="ignore"):
        penalties = (np.sqrt((1 - keep) / keep) * spread * np.sqrt(weights.sum())) ** 2
    lost = (penalties < np.finfo(float).tiny) & (spread > 0) & (keep < 1)
    bad = np.flatnonzero(np.isinf(penalties) | lost)
    if len(bad):
        raise DataError(
            f"The weighted squares of column {bad[0]} (counting from 0) are beyond the range of"
            " float64. Rescale the column: that changes no prediction."
        )
    return np.asarray(penalties)


def check_target_range(y: Floats, weights: Floats, fit_intercept: bool) -> None:
    """Refuse targets whose squares vanish, since any weights would then seem to fit them."""
    (spread,) = centre_and_spread(y[:, None], weights, fit_intercept)[1]
    if 0 < spread < np.sqrt(np.finfo(float).tiny):
        raise DataError("The squares of y are too small for float64 to hold. Scale y up.")
