"""The Newton step by coordinate descent, which allows an L1 penalty:

    minimise over Δ   gradientᵀΔ + ½ ΔᵀHΔ + penalty(θ + Δ).

Each weight in turn moves by its own curvature. Only a working set of columns takes part: those in
use, and the worst violators among the rest. If it is small, H is formed, and exact solves on the
non-zero weights finish what coordinate descent would do slowly on correlated columns.

The unknown is Δ, not θ + Δ: the dual point needs digits of Δ that lie below the last digit of θ.
"""

import math

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.linear.newton.curvature import Hessians, own_curvature
from separatrix._models.linear.newton.design import rows_of
from separatrix._models.linear.newton.penalties import ElasticNet
from separatrix._models.linear.newton.preconditioners import factored
from separatrix._models.linear.newton.row_sums import LocalRows
from separatrix._models.linear.newton.spans import span
from separatrix._runtime.jit import jit, jit_inner

_LEAST_NEW_COLUMNS = 64
_LARGEST_HESSIAN = 1024
_LARGEST_CAREFUL_HESSIAN = 2560
_MOST_ROUNDS = 30
_MOST_SWEEPS = 500


class CoordinateSteps:
    """With `diagonal`, no Hessian is ever formed."""

    def __init__(self, rows: LocalRows, penalty: ElasticNet, diagonal: bool) -> None:
        self._rows, self._penalty = rows, penalty
        self._largest = 0 if diagonal else _LARGEST_HESSIAN

    def take_care(self) -> None:
        self._largest = self._largest and _LARGEST_CAREFUL_HESSIAN

    def step(self, theta: Floats, gradient: Floats, near: float, gap: float) -> Floats:
        columns, Z = self._working_set(theta, gradient), self._rows.design.matrix
        step = np.zeros_like(theta)
        if len(columns) == 0:
            return step
        Z = Z if len(columns) == Z.shape[1] else Z[:, columns]
        penalty = ElasticNet(self._penalty.l2[columns], self._penalty.l1[columns])
        theta, gradient = theta.take(columns, axis=1), gradient.take(columns, axis=1)
        if theta.size <= self._largest:
            delta = self._on_hessian(Z, penalty, theta, gradient)
        else:
            delta = self._on_columns(sparse.csc_array(Z), penalty, theta, gradient, near)
        if len(theta) > 1:  # A shift of all classes changes only the penalty.
            delta -= (theta + delta).mean(axis=0) * (penalty.l1 == 0)
        step[:, columns] = delta
        return step

    def _working_set(self, theta: Floats, gradient: Floats) -> Ints:
        used = theta.any(axis=0) | (self._penalty.l1 == 0)
        violation = np.where(used, 0, self._penalty.violation(theta, gradient).max(axis=0))
        new = np.flatnonzero(violation)
        used[new[np.argsort(-violation[new])[: max(used.sum(), _LEAST_NEW_COLUMNS)]]] = True
        return np.flatnonzero(used)

    def _on_hessian(
        self, Z: Matrix, penalty: ElasticNet, theta: Floats, gradient: Floats
    ) -> Floats:
        rows, m = self._rows, len(theta)
        H = Hessians(rows_of(Z), threads=rows.threads, monitor=rows.monitor).whole(rows.curvature)
        H.flat[:: len(H) + 1] += np.tile(penalty.l2, m)
        delta, g = np.zeros(theta.size), (gradient + penalty.l2 * theta).ravel()
        model = H, np.tile(penalty.l1, m), theta.ravel(), delta, g
        first = _sweep_hessian(*model, 1)
        for _ in range(_MOST_ROUNDS):
            if _sweep_hessian(*model, 30) <= 1e-14 * first or rows.monitor.out_of_time():
                break
            _solve_on_support(*model)
        return delta.reshape(theta.shape)

    def _on_columns(
        self, Z: Matrix, penalty: ElasticNet, theta: Floats, gradient: Floats, near: float
    ) -> Floats:
        curvature, delta = self._rows.curvature, np.zeros_like(theta)
        own = np.ascontiguousarray(own_curvature(curvature) @ Z.power(2))
        matrix = Z.data, Z.indices.astype(np.uint32), Z.indptr.astype(np.int64)
        total = curvature.sum(axis=0) if len(theta) > 1 else np.ones(Z.shape[0])
        state = curvature, total, np.zeros_like(curvature), np.zeros_like(total)
        model = own, penalty.l2, penalty.l1, gradient, theta, delta
        rng, decrease = np.random.default_rng(0), 0.0
        for _ in range(_MOST_SWEEPS):
            gain = _sweep_columns(*matrix, rng.permutation(Z.shape[1]), *state, *model)
            decrease += gain
            enough = (1e-4 if decrease > near else 1e-7) * decrease
            if gain <= enough or self._rows.monitor.out_of_time():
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
        room = np.where((now * move < 0) & (l1[free] > 0), -now / move, math.inf)
        length = min(room.min(), 1.0)
        change = np.where(room <= length, -now, length * move)
        if not change @ (slope + block @ change / 2) < 0:
            return
        delta[free] = np.where(room <= length, -theta[free], delta[free] + change)
        g += change @ H[free]
        if length == 1:
            return


@jit_inner
def _best(theta: float, delta: float, slope: float, curvature: float, l1: float) -> float:
    """Return the u that minimises slope (u − Δ) + ½ curvature (u − Δ)² + l1 |θ + u|."""
    if not curvature > 0:
        return -theta if abs(slope) < l1 else delta
    pull = curvature * (theta + delta) - slope
    if pull > l1:
        return delta - (slope + l1) / curvature
    return delta - (slope - l1) / curvature if pull < -l1 else -theta


@jit
def _sweep_hessian(
    H: Floats, l1: Floats, theta: Floats, delta: Floats, g: Floats, sweeps: int
) -> float:
    """Update Δ and the smooth part's gradient g, and return the last sweep's gain."""
    gain = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for i in range(len(g)):
            best = _best(theta[i], delta[i], g[i], H[i, i], l1[i])
            change = best - delta[i]
            if change != 0:
                delta[i] = best
                gain += H[i, i] * change * change / 2
                for j in range(len(g)):
                    g[j] += change * H[i, j]
    return gain


@jit
def _sweep_columns(
    values: Floats,
    owners: Array,
    starts: Ints,
    order: Ints,
    curvature: Floats,
    total: Floats,
    moved: Floats,
    mean: Floats,
    own: Floats,
    l2: Floats,
    l1: Floats,
    gradient: Floats,
    theta: Floats,
    delta: Floats,
) -> float:
    """The same from CSC columns. `moved` is the change of scores; `mean`, its sum under b."""
    gain, coupled = 0.0, 1.0 if len(theta) > 1 else 0.0
    for j in order:
        for c in range(len(theta)):
            slope = gradient[c, j] + l2[j] * (theta[c, j] + delta[c, j])
            for p in span(starts, j):
                k = owners[p]
                slope += values[p] * curvature[c, k] * (total[k] * moved[c, k] - mean[k])
            best = _best(theta[c, j], delta[c, j], slope, own[c, j] + l2[j], l1[j])
            change = best - delta[c, j]
            if change != 0:
                delta[c, j] = best
                gain += (own[c, j] + l2[j]) * change * change / 2
                for p in span(starts, j):
                    k = owners[p]
                    moved[c, k] += change * values[p]
                    mean[k] += coupled * curvature[c, k] * change * values[p]
    return gain
