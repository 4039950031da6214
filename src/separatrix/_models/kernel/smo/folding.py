"""SMO on a regression, with one variable for each row in place of two.

A row has a variable β⁺ in [0, C] with p = ε − y, and another, β⁻, in [−C, 0] with p = −ε − y. They
share their kernel values, their gradients differ by 2ε, and at most one of them needs to be
non-zero. So SMO works on one *folded* variable, which stands for either β⁺ or β⁻ and may change
sides while it is zero. That halves the length of a kernel row, and the number of rows to cache.
"""

import numpy as np

from separatrix._models.kernel.smo.decomposition import Decomposition
from separatrix._models.kernel.smo.problem import Variables
from separatrix._models.kernel.smo.resources import SolverContext


class FoldedDecomposition(Decomposition):
    """It takes and updates the unfolded variables: every β⁺, and then every β⁻."""

    def __init__(
        self,
        resources: SolverContext,
        variables: Variables,
        use_float32: bool,
        first_violation: float,
        epsilon: float | None,
    ) -> None:
        assert epsilon is not None
        self._unfolded, self._width = variables, 2 * epsilon
        super().__init__(resources, self._folded(), use_float32, first_violation, epsilon)

    def advance(self, tol: float, max_steps: int, max_work: float) -> tuple[float, int, float]:
        if self._shrunk is None:  # The caller may have changed the variables.
            self._variables.assign(slice(None), self._folded())
        result = super().advance(tol, max_steps, max_work)
        self._unfolded.assign(slice(None), self._unfold(self._variables))
        return result

    def estimate(self) -> Variables:
        return self._unfold(super().estimate())

    def unshrink(self) -> None:
        if self._shrunk is not None:
            super().unshrink()
            self._unfolded.assign(slice(None), self._unfold(self._variables))

    def _folded(self) -> Variables:
        n = len(self._unfolded.beta) // 2
        beta = self._unfolded.beta[:n] + self._unfolded.beta[n:]
        return self._unfolded.subset(np.arange(n) + n * (beta < 0))._replace(beta=beta)

    def _unfold(self, folded: Variables) -> Variables:
        _, _, upper, beta, gradient = folded
        shift = self._width * (upper > 0)
        return self._unfolded._replace(
            beta=np.concatenate([np.maximum(beta, 0), np.minimum(beta, 0)]),
            gradient=np.concatenate([gradient + (self._width - shift), gradient - shift]),
        )
