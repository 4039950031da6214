"""Exact steps on the SVM's dual, for problems where SMO crawls: large C, or bad scaling.

SMO crawls because the kernel matrix is nearly singular. Often it is so singular that a thin
factor K = GGᵀ holds it to the last digit, and then one interior-point solve takes all rows.
Otherwise a step solves for a block of rows, with the rest fixed.
"""

import math

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.kernel.kernels import kernel_matrix
from separatrix._models.kernel.smo.problem import Dual
from separatrix._models.kernel.smo.resources import Resources
from separatrix._models.kernel.smo.subproblem import smo
from separatrix._numerics.interior_point import FeatureSystem, KernelSystem, interior_point
from separatrix._runtime.cached import cached_property

_SMALLEST_BLOCK = 768
_LARGEST_BLOCK = 2560
_LARGEST_RANK = 400
# The block, its shifted copy, LAPACK's copy and the factor.
_BYTES_PER_ENTRY = 32


class Finisher:
    """Exact steps on one problem."""

    def __init__(self, resources: Resources, dual: Dual) -> None:
        self._resources = resources
        self._dual = dual
        self._monitor = resources.monitor
        self._taken = 0

    def cost(self) -> float:
        """Return the work of the next step, in the rough nanoseconds of `run_rounds`."""
        size = self._block_size()
        return 20 * (size**3 / 90 + 8 * size**2 + 1.5e5)

    def step(self, b: float, max_steps: int) -> int:
        """Improve β, given the intercept and an exact gradient, and return the inner steps taken.

        The gradient is stale on return.
        """
        # The factor's second step mends the rounding of its first; later ones would add nothing.
        whole = self._taken < 2 and self._factor is not None
        steps = (self._solve_factored if whole else self._solve_block)(b, max_steps)
        self._taken += 1
        return steps

    def _block_size(self) -> int:
        """Take the free rows and as many again, and more each time that has not been enough."""
        _, lo, hi, beta, _ = self._dual
        if len(beta) <= _SMALLEST_BLOCK:
            return len(beta)
        free = int(np.count_nonzero((lo < beta) & (beta < hi)))
        wanted = max(2 * free, _SMALLEST_BLOCK * (2 + self._taken) // 2)
        affordable = math.isqrt(self._resources.memory_limit // _BYTES_PER_ENTRY)
        return min(len(beta), max(_SMALLEST_BLOCK, min(wanted, affordable, _LARGEST_BLOCK)))

    def _kernel(self, rows: Ints, columns: Ints) -> Floats:
        space, index = self._resources.space, self._dual.data_rows
        return kernel_matrix(space.formula, space.rows, index[rows], space.rows, index[columns])

    @cached_property
    def _factor(self) -> Floats | None:
        """A pivoted Cholesky factor of the whole kernel matrix, or None if it is not thin."""
        n = len(self._dual.g)
        everyone = np.arange(n)
        affordable = max(self._resources.memory_limit, 2**24) // (_BYTES_PER_ENTRY * n)
        G = np.empty((min(n // 2, _LARGEST_RANK, affordable), n))
        groups = np.array_split(everyone, -(-n // 32))
        rest = np.concatenate([self._kernel(group, group).diagonal() for group in groups])
        rounding = 2e-15 * rest
        for rank in range(len(G)):
            pivot = int(np.argmax(rest - rounding))
            if rest[pivot] <= rounding[pivot]:
                return np.asarray(G[:rank].T - G[:rank].mean(axis=1))
            column = self._kernel(everyone[pivot : pivot + 1], everyone)[0]
            G[rank] = (column - G[:rank, pivot] @ G[:rank]) / math.sqrt(rest[pivot])
            rest -= G[rank] ** 2
            rest[pivot] = 0
            if (
                self._monitor.out_of_time()
                or rest.min() < -1e-9 * rest.max() - 100 * rounding.max()
            ):
                break
        return None

    def _solve_factored(self, b: float, max_steps: int) -> int:
        G, (_, lo, hi, old, g) = self._factor, self._dual
        assert G is not None
        t = g - b + G @ (G.T @ old)
        beta, _, steps = interior_point(FeatureSystem(G), t, lo, hi, 0.0, max_steps, self._monitor)
        self._keep_if_better(np.arange(len(g)), beta, g - G @ (G.T @ (beta - old)), b)
        return steps

    def _solve_block(self, b: float, max_steps: int) -> int:
        dual, members = self._dual, self._members(b)
        lo, hi, old, g = dual.lo[members], dual.hi[members], dual.beta[members], dual.g[members]
        # With Σ β fixed, centring K changes nothing but the conditioning. The constant added
        # afterwards gives curvature to the one direction that centring flattens.
        K = self._kernel(members, members)
        K -= K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
        K += K.diagonal().mean() / len(K)
        beta, _, steps = interior_point(
            KernelSystem(K), g - b + K @ old, lo, hi, old.sum(), max_steps, self._monitor
        )
        g -= K @ (beta - old)
        if steps < max_steps:
            smo(K, lo, hi, beta, g, np.empty(4 * len(K)), 1e-12, 0.0, 20 * len(K))
        self._keep_if_better(members, beta, g, b)
        return steps

    def _members(self, b: float) -> Ints:
        """Return the worst violators at both ends, the free rows, then those near violating."""
        size, (_, lo, hi, beta, g) = self._block_size(), self._dual
        rise, fall = np.where(beta < hi, g - b, -np.inf), np.where(beta > lo, b - g, -np.inf)
        tier = ((lo < beta) & (beta < hi)).astype(int)
        for side in (rise, fall):
            tier[np.argsort(-side, kind="stable")[: size // 8]] = 2
        return np.sort(np.lexsort((-np.maximum(rise, fall), -tier))[:size])

    def _keep_if_better(self, members: Ints, beta: Floats, g: Floats, b: float) -> None:
        old, old_g = self._dual.beta[members], self._dual.g[members]
        gain = (beta - old) @ ((old_g + g) / 2 - b)
        if gain > -1e-12 * np.abs(old).sum():
            self._dual.beta[members] = beta
