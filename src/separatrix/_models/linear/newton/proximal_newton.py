"""The proximal Newton step by coordinate descent, as in glmnet and LIBLINEAR's newGLMNET:

    minimise over Δ   gradientᵀΔ + ½ ΔᵀHΔ + penalty(θ + Δ).

Only a working set of columns is updated: those with non-zero weights, and the worst violators of
the optimality conditions. If the set is small, H is formed. Exact solves on the support then finish
what coordinate descent would do slowly on correlated columns.

The unknown is Δ, not θ + Δ, because the dual point needs digits of Δ below the last digit of θ.
"""

import math

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.linear.newton.curvature import Hessians, row_hessian_diagonals
from separatrix._models.linear.newton.design import rows_of
from separatrix._models.linear.newton.penalties import ElasticNet
from separatrix._models.linear.newton.preconditioners import factored
from separatrix._models.linear.newton.products import csr_row_range
from separatrix._models.linear.newton.row_sums import InMemoryDataTerm
from separatrix._runtime.jit import jit, jit_inner

_MIN_NEW_COLUMNS = 64
_MAX_HESSIAN = 1024
_MAX_ACCURATE_HESSIAN = 2560
_MAX_ROUNDS = 30
_MAX_SWEEPS = 500


class ProximalNewton:
    """With `diagonal`, no Hessian is ever formed."""

    def __init__(self, rows: InMemoryDataTerm, penalty: ElasticNet, diagonal: bool) -> None:
        self._rows, self._penalty = rows, penalty
        self._max_hessian = 0 if diagonal else _MAX_HESSIAN

    def increase_accuracy(self) -> None:
        self._max_hessian = self._max_hessian and _MAX_ACCURATE_HESSIAN

    def step(self, theta: Floats, gradient: Floats, near: float, gap: float) -> Floats:
        columns, Z = self._working_set(theta, gradient), self._rows.design.matrix
        step = np.zeros_like(theta)
        if len(columns) == 0:
            return step
        Z = Z if len(columns) == Z.shape[1] else Z[:, columns]
        penalty = ElasticNet(self._penalty.l2[columns], self._penalty.l1[columns])
        theta, gradient = theta.take(columns, axis=1), gradient.take(columns, axis=1)
        if theta.size <= self._max_hessian:
            delta = self._on_hessian(Z, penalty, theta, gradient)
        else:
            delta = self._on_columns(sparse.csc_array(Z), penalty, theta, gradient, near)
        if len(theta) > 1:  # Shifting all classes changes only the penalty.
            delta -= (theta + delta).mean(axis=0) * (penalty.l1 == 0)
        step[:, columns] = delta
        return step

    def _working_set(self, theta: Floats, gradient: Floats) -> Ints:
        used = theta.any(axis=0) | (self._penalty.l1 == 0)
        violation = np.where(used, 0, self._penalty.violation(theta, gradient).max(axis=0))
        new = np.flatnonzero(violation)
        used[new[np.argsort(-violation[new])[: max(used.sum(), _MIN_NEW_COLUMNS)]]] = True
        return np.flatnonzero(used)

    def _on_hessian(
        self, Z: Matrix, penalty: ElasticNet, theta: Floats, gradient: Floats
    ) -> Floats:
        rows, m = self._rows, len(theta)
        H = Hessians(rows_of(Z), threads=rows.threads, monitor=rows.monitor).full(rows.curvature)
        H.flat[:: len(H) + 1] += np.tile(penalty.l2, m)
        delta, g = np.zeros(theta.size), (gradient + penalty.l2 * theta).ravel()
        model = H, np.tile(penalty.l1, m), theta.ravel(), delta, g
        first = _sweep_hessian(*model, 1)
        for _ in range(_MAX_ROUNDS):
            if _sweep_hessian(*model, 30) <= 1e-14 * first or rows.monitor.out_of_time():
                break
            _solve_on_support(*model)
        return delta.reshape(theta.shape)

    def _on_columns(
        self, Z: Matrix, penalty: ElasticNet, theta: Floats, gradient: Floats, near: float
    ) -> Floats:
        curvature, delta = self._rows.curvature, np.zeros_like(theta)
        diagonals = np.ascontiguousarray(row_hessian_diagonals(curvature) @ Z.power(2))
        matrix = Z.data, Z.indices.astype(np.uint32), Z.indptr.astype(np.int64)
        total = curvature.sum(axis=0) if len(theta) > 1 else np.ones(Z.shape[0])
        state = curvature, total, np.zeros_like(curvature), np.zeros_like(total)
        model = diagonals, penalty.l2, penalty.l1, gradient, theta, delta
        rng, decrease = np.random.default_rng(0), 0.0
        for _ in range(_MAX_SWEEPS):
            improvement = _sweep_columns(*matrix, rng.permutation(Z.shape[1]), *state, *model)
            decrease += improvement
            enough = (1e-4 if decrease > near else 1e-7) * decrease
            if improvement <= enough or self._rows.monitor.out_of_time():
                break
        return delta


def _solve_on_support(H: Floats, l1: Floats, theta: Floats, delta: Floats, g: Floats) -> None:
    """Minimise over the non-zero weights with their signs fixed, dropping those that reach zero."""
    for _ in range(8):
        x = theta + delta
        free = np.flatnonzero((x != 0) | (l1 == 0))
        if len(free) == 0:
            return
        block, now = H[np.ix_(free, free)], x[free]
        slope = g[free] + l1[free] * np.sign(now)
        move = -factored(block, 1e-13 * block.diagonal())(slope)
        to_zero = np.where((now * move < 0) & (l1[free] > 0), -now / move, math.inf)
        length = min(to_zero.min(), 1.0)
        change = np.where(to_zero <= length, -now, length * move)
        if not change @ (slope + block @ change / 2) < 0:
            return
        delta[free] = np.where(to_zero <= length, -theta[free], delta[free] + change)
        g += change @ H[free]
        if length == 1:
            return


@jit_inner
def _soft_threshold(theta: float, delta: float, slope: float, curvature: float, l1: float) -> float:
    """Return the u that minimises slope (u − Δ) + ½ curvature (u − Δ)² + l1 |θ + u|."""
    if not curvature > 0:
        return -theta if abs(slope) < l1 else delta
    target = curvature * (theta + delta) - slope
    if target > l1:
        return delta - (slope + l1) / curvature
    return delta - (slope - l1) / curvature if target < -l1 else -theta


@jit
def _sweep_hessian(
    H: Floats, l1: Floats, theta: Floats, delta: Floats, g: Floats, sweeps: int
) -> float:
    """Update Δ and the smooth part's gradient g. Return the last sweep's decrease."""
    improvement = 0.0
    for _ in range(sweeps):
        improvement = 0.0
        for i in range(len(g)):
            best = _soft_threshold(theta[i], delta[i], g[i], H[i, i], l1[i])
            change = best - delta[i]
            if change != 0:
                delta[i] = best
                improvement += H[i, i] * change * change / 2
                for j in range(len(g)):
                    g[j] += change * H[i, j]
    return improvement


@jit
def _sweep_columns(
    values: Floats,
    indices: Array,
    starts: Ints,
    order: Ints,
    curvature: Floats,
    total: Floats,
    score_change: Floats,
    mean: Floats,
    diagonals: Floats,
    l2: Floats,
    l1: Floats,
    gradient: Floats,
    theta: Floats,
    delta: Floats,
) -> float:
    """Sweep once over CSC columns. `score_change` is Δ Zᵀ; `mean` sums it by curvature."""
    improvement, coupled = 0.0, 1.0 if len(theta) > 1 else 0.0
    for j in order:
        for c in range(len(theta)):
            slope = gradient[c, j] + l2[j] * (theta[c, j] + delta[c, j])
            for p in csr_row_range(starts, j):
                k = indices[p]
                slope += values[p] * curvature[c, k] * (total[k] * score_change[c, k] - mean[k])
            best = _soft_threshold(theta[c, j], delta[c, j], slope, diagonals[c, j] + l2[j], l1[j])
            change = best - delta[c, j]
            if change != 0:
                delta[c, j] = best
                improvement += (diagonals[c, j] + l2[j]) * change * change / 2
                for p in csr_row_range(starts, j):
                    k = indices[p]
                    score_change[c, k] += change * values[p]
                    mean[k] += coupled * curvature[c, k] * change * values[p]
    return improvement
