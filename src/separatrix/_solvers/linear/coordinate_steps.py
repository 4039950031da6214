"""The Newton step by coordinate descent, which allows an L1 penalty:

    minimise over Δ   gradientᵀΔ + ½ ΔᵀHΔ + penalty(θ + Δ).

Each weight in turn moves by its own curvature. Only a working set of columns takes part: those in
use, and the worst violators among the rest. If it is small, H is formed, and exact solves on the
non-zero weights finish what coordinate descent would do slowly on correlated columns.
"""

import math

import numpy as np
from scipy import sparse

from separatrix._math.curvature import Hessians, own_curvature
from separatrix._math.design import rows_of
from separatrix._math.penalties import ElasticNet
from separatrix._math.spans import span
from separatrix._runtime.jit import jit, jit_inner
from separatrix._solvers.linear.preconditioners import factored
from separatrix._solvers.linear.sums import LocalRows
from separatrix._types import Array, Floats, Ints, Matrix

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
        x, g = theta.take(columns, axis=1), gradient.take(columns, axis=1)
        if x.size <= self._largest:
            x = self._on_hessian(Z, penalty, x, g)
        else:
            self._on_columns(sparse.csc_array(Z), penalty, x, g, near)
        if len(x) > 1:  # A shift of all classes changes only the penalty.
            x -= x.mean(axis=0) * (penalty.l1 == 0)
        step[:, columns] = x - theta[:, columns]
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
        x, g = theta.flatten(), (gradient + penalty.l2 * theta).ravel()
        l1 = np.tile(penalty.l1, m)
        first = _sweep_hessian(H, l1, x, g, 1)
        for _ in range(_MOST_ROUNDS):
            if _sweep_hessian(H, l1, x, g, 30) <= 1e-14 * first or rows.monitor.out_of_time():
                break
            _solve_on_support(H, l1, x, g)
        return x.reshape(theta.shape)

    def _on_columns(
        self, Z: Matrix, penalty: ElasticNet, x: Floats, g: Floats, near: float
    ) -> None:
        curvature = self._rows.curvature
        own = np.ascontiguousarray(own_curvature(curvature) @ Z.power(2))
        matrix = Z.data, Z.indices.astype(np.uint32), Z.indptr.astype(np.int64)
        total = curvature.sum(axis=0) if len(x) > 1 else np.ones(Z.shape[0])
        state = curvature, total, np.zeros_like(curvature), np.zeros_like(total)
        rng, decrease = np.random.default_rng(0), 0.0
        for _ in range(_MOST_SWEEPS):
            gain = _sweep_columns(
                *matrix, rng.permutation(Z.shape[1]), *state, own, penalty.l2, penalty.l1, g, x
            )
            decrease += gain
            enough = (1e-4 if decrease > near else 1e-7) * decrease
            if gain <= enough or self._rows.monitor.out_of_time():
                break


def _solve_on_support(H: Floats, l1: Floats, x: Floats, g: Floats) -> None:
    """Minimise over the non-zero weights with their signs fixed, dropping those that reach zero."""
    for _ in range(8):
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
        x[free] += change
        g += change @ H[free]
        if length == 1:
            return


@jit_inner
def _best(x: float, slope: float, curvature: float, l1: float) -> float:
    """Return the u that minimises slope (u − x) + ½ curvature (u − x)² + l1 |u|."""
    if not curvature > 0:
        return 0.0 if abs(slope) < l1 else x
    if curvature * x - slope > l1:
        return x - (slope + l1) / curvature
    return x - (slope - l1) / curvature if curvature * x - slope < -l1 else 0.0


@jit
def _sweep_hessian(H: Floats, l1: Floats, x: Floats, g: Floats, sweeps: int) -> float:
    """Update x and the smooth part's gradient g, and return the last sweep's gain."""
    gain = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for i in range(len(x)):
            change = _best(x[i], g[i], H[i, i], l1[i]) - x[i]
            if change != 0:
                x[i] += change
                gain += H[i, i] * change * change / 2
                for j in range(len(x)):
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
    x: Floats,
) -> float:
    """The same from CSC columns. `moved` is the change of scores; `mean`, its sum under b."""
    gain, coupled = 0.0, 1.0 if len(x) > 1 else 0.0
    for j in order:
        for c in range(len(x)):
            slope = gradient[c, j] + l2[j] * x[c, j]
            for p in span(starts, j):
                k = owners[p]
                slope += values[p] * curvature[c, k] * (total[k] * moved[c, k] - mean[k])
            change = _best(x[c, j], slope, own[c, j] + l2[j], l1[j]) - x[c, j]
            if change != 0:
                x[c, j] += change
                gain += (own[c, j] + l2[j]) * change * change / 2
                for p in span(starts, j):
                    k = owners[p]
                    moved[c, k] += change * values[p]
                    mean[k] += coupled * curvature[c, k] * change * values[p]
    return gain
