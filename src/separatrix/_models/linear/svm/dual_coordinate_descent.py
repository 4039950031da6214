"""Coordinate descent on the dual of a linear SVM (Hsieh and others' method, as in LIBLINEAR):

    maximise  Σ α − ½ ‖Σ α y z‖² − ½ Σ ridge α²   over  0 ≤ α ≤ top,  Σ α y = 0.

The hinge has a top and no ridge; the squared hinge, the reverse. The equality, which a free
intercept brings, is met by the method of multipliers: the intercept is a weight like the others,
except that each epoch moves the point towards which it is penalised to where it now is.
"""

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.newton.spans import span
from separatrix._numerics.reassociate import plus
from separatrix._numerics.rows import Rows
from separatrix._runtime.jit import jit

# A problem that outlasts so many epochs has correlated rows, and gains by steps that overshoot.
_PLAIN_EPOCHS = 4
_OVERSHOOT = 1.5


class DualDescent:
    def __init__(self, Z: Rows, sign: Floats, top: Floats, ridge: Floats, intercept: bool) -> None:
        self._Z, self._sign, self._top, self._ridge = Z, sign, top, ridge
        self._intercept = intercept
        self.alpha = np.zeros(len(sign))
        self.theta = np.zeros(Z.dense.shape[1])
        self.work = 0.0  # in passes over all rows

    def run(self, margins: Floats, passes: float, goal: float) -> None:
        """Work on the rows that are not clearly settled, given all rows' margins.

        Stop after so many `passes`, or when the relative gap seems to be within `goal`.
        """
        slope = margins - 1 + self._ridge * self.alpha
        rising, falling = self.alpha < self._top, self.alpha > 0
        high, low = slope.max(where=falling, initial=0), slope.min(where=rising, initial=0)
        active = np.flatnonzero((falling | (slope <= high)) & (rising | (slope >= low)))
        n = len(margins)
        state = self.alpha, self.theta, active
        limits = goal, int(passes * n), int(self.work * n)
        visits = _epochs(
            self._Z, self._sign, self._top, self._ridge, self._intercept, *state, *limits
        )
        self.work += visits / n


@jit
def _epochs(
    Z: Rows,
    sign: Floats,
    top: Floats,
    ridge: Floats,
    intercept: bool,
    alpha: Floats,
    theta: Floats,
    active: Ints,
    goal: float,
    most_visits: int,
    seed: int,
) -> int:
    """Visit the active rows in random orders until the gap seems within `goal`; count visits."""
    dense, values, columns, starts, norms = Z
    size, visits, is_sparse = len(active), 0, len(starts) > 0
    random, high, low = np.uint64(seed), np.inf, -np.inf
    imbalance, total, epochs = 0.0, 0.0, _PLAIN_EPOCHS if seed else 0
    for k in range(len(sign)):
        imbalance, total = imbalance + alpha[k] * sign[k], total + alpha[k]
    while visits < most_visits:
        for i in range(size):
            random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = ((random >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
            active[i], active[other] = active[other], active[i]
        kept, highest, lowest, gap = 0, 0.0, 0.0, 0.0
        stride = 1.0 if epochs < _PLAIN_EPOCHS else _OVERSHOOT
        for k in active[:size]:
            score = 0.0
            if is_sparse:
                for p in span(starts, k):
                    score = plus(score, values[p] * theta[columns[p]])
            else:
                for j in range(len(theta)):
                    score = plus(score, dense[k, j] * theta[j])
            old = alpha[k]
            slope = sign[k] * score - 1 + ridge[k] * old
            if (old == 0 and slope > high) or (old == top[k] and slope < low):
                continue
            active[kept] = k
            kept += 1
            alpha[k] = min(max(old - stride * slope / (norms[k] + ridge[k] + 1e-300), 0.0), top[k])
            if alpha[k] == old:
                continue
            highest, lowest = max(highest, slope), min(lowest, slope)
            # The row's part in the duality gap, as the visit found it.
            best = min(max(old - slope / (ridge[k] + 1e-300), 0.0), top[k]) - old
            gap -= best * (slope + ridge[k] * best / 2)
            change = (alpha[k] - old) * sign[k]
            imbalance, total = imbalance + change, total + alpha[k] - old
            if is_sparse:
                for p in span(starts, k):
                    theta[columns[p]] += change * values[p]
            else:
                z = dense[k]
                for j in range(len(z)):
                    theta[j] += change * z[j]
        visits, size, epochs = visits + size + 1, kept, epochs + 1
        high, low = highest or np.inf, lowest or -np.inf
        if intercept:
            theta[-1] += imbalance
        if gap + intercept * imbalance * imbalance <= goal * total / 2:  # The optimum is no less.
            break
    return visits
