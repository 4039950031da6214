"""The one-class SVM of Schölkopf and others (2001), as a problem for SMO, in LIBSVM's scaling.

With f(x) = wᵀφ(x) + b, row weights s and t = ν Σ s, it is

    minimise ½‖w‖² + t b + Σ s_k max(0, −f(x_k)).

Its dual has p = 0, 0 ≤ β ≤ s and Σ β = t. The optimum is −½‖w‖², so it is never positive.
"""

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.kernel.matrix import KernelMatrix
from separatrix._models.kernel.smo.duality import Duality
from separatrix._models.kernel.smo.problem import Problem


class OneClass(Problem):
    def __init__(self, matrix: KernelMatrix, rows: Ints, weights: Floats, nu: float) -> None:
        # Start from the likely support vectors: the rows that are farthest from the centre.
        norms = matrix.rows.squared_norms[rows]
        order = np.argsort(-norms if matrix.function.is_shift_invariant else norms, kind="stable")
        sums, start = np.cumsum(np.append(0, weights[order])), np.empty(len(rows))
        total = nu * sums[-1]
        start[order] = np.where(sums[1:] <= total, weights[order], (total - sums[:-1]).clip(0))
        super().__init__(rows, np.zeros(len(rows)), np.zeros(len(rows)), weights, start)
        typical = float(np.median(abs(matrix.diagonal(rows[:: 1 + len(rows) // 64]))))
        self._least_size = 1e-12 * self.total * self.total * typical

    def intercept(self, beta: Floats, gradient: Floats) -> float:
        """Put the boundary just outside the free support vectors, which lie on it at the optimum.

        Then only rows at their upper bound are outliers, and those weigh at most a share ν.
        """
        inside = gradient[beta < self.upper]
        level = float(inside.min() if len(inside) else gradient.max())
        return 1e-13 * abs(level) - level

    def measure(
        self, beta: Floats, gradient: Floats, intercept: float, norm: float, mismatch: float
    ) -> Duality:
        """If rows surround the origin of the feature space, the optimum is zero.

        So the gap is relative to no less than a trillionth of a typical ‖w‖².
        """
        duality = super().measure(beta, gradient, intercept, norm, mismatch)
        if not abs(duality.objective) < self._least_size:
            return duality
        return duality._replace(gap=max(duality.objective - duality.dual, 0) / self._least_size)
