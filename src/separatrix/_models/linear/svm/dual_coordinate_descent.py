"""Dual coordinate descent for a linear SVM (Hsieh and others, 2008; as in LIBLINEAR):

    maximise  Σ α − ½ ‖Σ α y z‖² − ½ Σ ridge α²   over  0 ≤ α ≤ upper,  Σ α y = 0.

The hinge has an upper bound and no ridge. The squared hinge has a ridge and no upper bound. The
equality comes from the unpenalised intercept, and is met by the method of multipliers: the
intercept is penalised like any weight, but towards its value at the start of the epoch.
"""

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.newton.products import csr_row_range
from separatrix._numerics.reassociate import plus
from separatrix._numerics.rows import DenseOrCSR
from separatrix._runtime.jit import jit

# A problem that needs more epochs than this has correlated rows, and gains by over-relaxation.
_PLAIN_EPOCHS = 4
_OVER_RELAXATION = 1.5


class DualCoordinateDescent:
    def __init__(
        self, Z: DenseOrCSR, sign: Floats, upper: Floats, ridge: Floats, intercept: bool
    ) -> None:
        self._Z, self._sign, self._upper, self._ridge = Z, sign, upper, ridge
        self._intercept = intercept
        self.alpha = np.zeros(len(sign))
        self.theta = np.zeros(Z.dense.shape[1])
        self.work = 0.0  # in passes over all rows

    def run(self, margins: Floats, passes: float, goal: float) -> None:
        """Run epochs with shrinking, given the margins of all rows.

        Stop after this many `passes`, or when the relative gap seems to be within `goal`.
        """
        slope = margins - 1 + self._ridge * self.alpha
        can_increase, can_decrease = self.alpha < self._upper, self.alpha > 0
        high = slope.max(where=can_decrease, initial=0)
        low = slope.min(where=can_increase, initial=0)
        active = np.flatnonzero((can_decrease | (slope <= high)) & (can_increase | (slope >= low)))
        n = len(margins)
        state = self.alpha, self.theta, active
        limits = goal, int(passes * n), int(self.work * n)
        visits = _epochs(
            self._Z, self._sign, self._upper, self._ridge, self._intercept, *state, *limits
        )
        self.work += visits / n


@jit
def _epochs(
    Z: DenseOrCSR,
    sign: Floats,
    upper: Floats,
    ridge: Floats,
    intercept: bool,
    alpha: Floats,
    theta: Floats,
    active: Ints,
    goal: float,
    max_visits: int,
    seed: int,
) -> int:
    """Update the active rows in random orders until the gap seems met. Count the updates."""
    dense, values, columns, starts, norms = Z
    size, visits, is_sparse = len(active), 0, len(starts) > 0
    random, high, low = np.uint64(seed), np.inf, -np.inf
    imbalance, total, epochs = 0.0, 0.0, _PLAIN_EPOCHS if seed else 0
    for k in range(len(sign)):
        imbalance, total = imbalance + alpha[k] * sign[k], total + alpha[k]
    while visits < max_visits:
        for i in range(size):
            random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = ((random >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
            active[i], active[other] = active[other], active[i]
        kept, highest, lowest, gap = 0, 0.0, 0.0, 0.0
        omega = 1.0 if epochs < _PLAIN_EPOCHS else _OVER_RELAXATION
        for k in active[:size]:
            score = 0.0
            if is_sparse:
                for p in csr_row_range(starts, k):
                    score = plus(score, values[p] * theta[columns[p]])
            else:
                for j in range(len(theta)):
                    score = plus(score, dense[k, j] * theta[j])
            old = alpha[k]
            slope = sign[k] * score - 1 + ridge[k] * old
            if (old == 0 and slope > high) or (old == upper[k] and slope < low):
                continue
            active[kept] = k
            kept += 1
            alpha[k] = min(max(old - omega * slope / (norms[k] + ridge[k] + 1e-300), 0.0), upper[k])
            if alpha[k] == old:
                continue
            highest, lowest = max(highest, slope), min(lowest, slope)
            # The row's contribution to the duality gap, before this update.
            best = min(max(old - slope / (ridge[k] + 1e-300), 0.0), upper[k]) - old
            gap -= best * (slope + ridge[k] * best / 2)
            change = (alpha[k] - old) * sign[k]
            imbalance, total = imbalance + change, total + alpha[k] - old
            if is_sparse:
                for p in csr_row_range(starts, k):
                    theta[columns[p]] += change * values[p]
            else:
                z = dense[k]
                for j in range(len(z)):
                    theta[j] += change * z[j]
        visits, size, epochs = visits + size + 1, kept, epochs + 1
        high, low = highest or np.inf, lowest or -np.inf
        if intercept:
            theta[-1] += imbalance
        # At the optimum, the objective is at least Σ α / 2.
        if gap + intercept * imbalance * imbalance <= goal * total / 2:
            break
    return visits
