"""Interior-point steps on the dual QP in problem.py, for when SMO is slow: large C, or bad scaling.

SMO is slow where the kernel matrix is nearly singular. Often it is so singular that a low-rank
factor K = LLᵀ holds it to the last digit, and then one solve takes all the variables (Fine and
Scheinberg, 2001). Otherwise a step solves for a block of variables, with the rest fixed.
"""

import math

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.kernel.smo.problem import Variables
from separatrix._models.kernel.smo.resources import SolverContext
from separatrix._models.kernel.smo.subproblem import smo
from separatrix._numerics.interior_point import FeatureSystem, KernelSystem, interior_point
from separatrix._runtime.cached import cached_property

_SMALLEST_BLOCK = 768
_LARGEST_BLOCK = 2560
_LARGEST_RANK = 400
# Copies of the block held at once: itself, a shifted one, LAPACK's and the factor.
_BYTES_PER_ENTRY = 32


class InteriorSteps:
    """Takes steps on one problem, whose variables sum to `total`."""

    def __init__(self, resources: SolverContext, variables: Variables, total: float) -> None:
        self._resources = resources
        self._variables = variables
        self._total = total
        self._monitor = resources.monitor
        self._taken = 0

    def cost(self) -> float:
        """Return the work of the next step, in the estimated nanoseconds of `outer_loop`."""
        size = self._block_size()
        return 20 * (size**3 / 90 + 8 * size**2 + 1.5e5)

    def step(self, b: float, max_steps: int) -> int:
        """Improve β, given the intercept and an exact gradient, and return the Newton steps taken.

        The gradient is stale on return.
        """
        # With the low-rank factor, one step of iterative refinement is enough.
        low_rank = self._taken < 2 and self._factor is not None
        steps = (self._solve_low_rank if low_rank else self._solve_block)(b, max_steps)
        self._taken += 1
        return steps

    def _block_size(self) -> int:
        """Take twice the number of free variables, and more each time that was not enough."""
        _, lower, upper, beta, _ = self._variables
        if len(beta) <= _SMALLEST_BLOCK:
            return len(beta)
        free = int(np.count_nonzero((lower < beta) & (beta < upper)))
        wanted = max(2 * free, _SMALLEST_BLOCK * (2 + self._taken) // 2)
        affordable = math.isqrt(self._resources.memory_limit // _BYTES_PER_ENTRY)
        return min(len(beta), max(_SMALLEST_BLOCK, min(wanted, affordable, _LARGEST_BLOCK)))

    @cached_property
    def _factor(self) -> Floats | None:
        """A centred, pivoted Cholesky factor of K, or None if the rank is not low."""
        rows, block = self._variables.rows, self._resources.kernel.block
        n = len(rows)
        affordable = max(self._resources.memory_limit, 2**24) // (_BYTES_PER_ENTRY * n)
        Lt = np.empty((min(n // 2, _LARGEST_RANK, affordable), n))
        residual = self._resources.kernel.diagonal(rows)
        rounding = 2e-15 * residual
        for rank in range(len(Lt)):
            pivot = int(np.argmax(residual - rounding))
            if residual[pivot] <= rounding[pivot]:
                return np.asarray(Lt[:rank].T - Lt[:rank].mean(axis=1))
            column = block(rows[pivot : pivot + 1], rows)[0]
            Lt[rank] = (column - Lt[:rank, pivot] @ Lt[:rank]) / math.sqrt(residual[pivot])
            residual -= Lt[rank] ** 2
            residual[pivot] = 0
            if (
                self._monitor.out_of_time()
                or residual.min() < -1e-9 * residual.max() - 100 * rounding.max()
            ):
                break
        return None

    def _solve_low_rank(self, b: float, max_steps: int) -> int:
        L, (_, lower, upper, old, gradient) = self._factor, self._variables
        assert L is not None
        t = L @ (L.T @ old) - (gradient + b)
        beta, _, steps = interior_point(
            FeatureSystem(L), t, lower, upper, self._total, max_steps, self._monitor
        )
        self._keep_if_better(np.arange(len(old)), beta, gradient + L @ (L.T @ (beta - old)), b)
        return steps

    def _solve_block(self, b: float, max_steps: int) -> int:
        members = self._select_block(b)
        rows, lower, upper, old, gradient = self._variables.subset(members)
        # With Σ β fixed, centring K changes nothing but the conditioning. The constant added
        # afterwards gives curvature to the one direction that centring flattens.
        K = self._resources.kernel.block(rows, rows)
        K -= K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
        K += K.diagonal().mean() / len(K)
        t = K @ old - (gradient + b)
        beta, _, steps = interior_point(
            KernelSystem(K), t, lower, upper, old.sum(), max_steps, self._monitor
        )
        gradient += K @ (beta - old)
        if steps < max_steps:
            smo(K, lower, upper, beta, gradient, np.empty(4 * len(K)), 1e-12, 0.0, 20 * len(K))
        self._keep_if_better(members, beta, gradient, b)
        return steps

    def _select_block(self, b: float) -> Ints:
        """Return the worst violators each way, the free variables, then those near violating."""
        size, (_, lower, upper, beta, gradient) = self._block_size(), self._variables
        up = np.where(beta < upper, -(gradient + b), -np.inf)
        down = np.where(beta > lower, gradient + b, -np.inf)
        priority = ((lower < beta) & (beta < upper)).astype(int)
        for violations in (up, down):
            priority[np.argsort(-violations, kind="stable")[: size // 8]] = 2
        return np.sort(np.lexsort((-np.maximum(up, down), -priority))[:size])

    def _keep_if_better(self, members: Ints, beta: Floats, gradient: Floats, b: float) -> None:
        old, old_gradient = self._variables.beta[members], self._variables.gradient[members]
        increase = (beta - old) @ ((old_gradient + gradient) / 2 + b)
        if increase < 1e-12 * np.abs(old).sum():
            self._variables.beta[members] = beta
