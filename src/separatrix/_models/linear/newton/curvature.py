"""The Hessian of a loss summed over rows, from each row's second derivatives.

`curvature` has the shape of the scores. With one score, it is each row's second derivative h, and
the Hessian is the Gram matrix Σ h z zᵀ. For the softmax, it is b = √w p, and a row's Hessian is the
graph Laplacian Σ_{c<e} b_c b_e (e_c − e_e)(e_c − e_e)ᵀ. That equals w (diag(p) − ppᵀ) but has no
cancellation. It gives one Gram matrix for each pair of classes.

A Gram matrix can be estimated by importance sampling, with probabilities proportional to h ‖z‖².
"""

import math
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy import linalg

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.newton.pair_grams import pair_grams, pair_grams_cost
from separatrix._models.linear.newton.products import gram_of
from separatrix._numerics.rows import DenseOrCSR
from separatrix._runtime.jit import jit
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import parallel_map

_BLOCK_ROWS = 2048
_MAX_TASKS = 4
# The least work, in nanoseconds, that is worth handing to a thread.
_MIN_THREAD_WORK = 6e5
# Nanoseconds of work between checks for cancellation.
_CHECK_INTERVAL = 1e8


def row_hessians_times(curvature: Floats, change: Floats) -> Floats:
    """Multiply each row's change of scores by its Hessian, in place."""
    # Denormal numbers would slow the product that follows many times over.
    _row_hessians_times(curvature, change, 1e-30 if change.dtype == np.float32 else 1e-290)
    return change


def row_hessian_diagonals(curvature: Floats) -> Floats:
    """Return the diagonal of each row's Hessian."""
    if len(curvature) == 1:
        return curvature
    return np.asarray(curvature * (curvature.sum(axis=0) - curvature))


def gram_cost(Z: DenseOrCSR) -> float:
    """Return the estimated nanoseconds that one row adds to a Gram matrix (float32 if dense)."""
    if not Z.is_sparse:
        return 15 + Z.mean_length * (0.4 + Z.mean_length / 50)
    lengths = np.diff(Z.indptr[:1025])
    return float(np.mean(lengths * (4 + 0.5 * lengths)))


def joint_cost(Z: DenseOrCSR, scores: int) -> float:
    """Return that cost for all pairs of classes at once, or infinity if that is slower."""
    cost, pairs = pair_grams_cost(scores, Z.dense.shape[1]), scores * (scores - 1) / 2
    return cost if scores > 1 and not Z.is_sparse and cost < pairs * gram_cost(Z) else math.inf


@dataclass(frozen=True)
class Hessians:
    """Builds Hessians from about `sample` rows for each class, or exactly if that is infinite."""

    Z: DenseOrCSR
    sample: float = math.inf
    dtype: type = np.float64
    threads: int = 1
    monitor: Monitor = field(default_factory=Monitor)

    def blocks(self, curvature: Floats) -> list[Floats]:
        """Return the diagonal block of each score vector."""
        diagonals, ones = row_hessian_diagonals(curvature), np.ones(curvature.shape[1])
        return self._grams([(h, ones, float(h @ self.Z.squared_norms)) for h in diagonals])

    def full(self, curvature: Floats) -> Floats:
        """Return the Hessian in θ.ravel()."""
        m, width = len(curvature), self.Z.dense.shape[1]
        if m == 1:
            return self.blocks(curvature)[0].astype(np.float64, copy=False)
        pairs = list(combinations(range(m), 2))
        if joint_cost(self.Z, m) < math.inf:
            grams = self._joint_grams(curvature)
        else:
            totals = (row_hessian_diagonals(curvature) @ self.Z.squared_norms).tolist()
            terms = [(curvature[c], curvature[e], min(totals[c], totals[e])) for c, e in pairs]
            grams = np.array(self._grams(terms))
        H, (first, second), each = np.zeros((m, width, m, width)), np.array(pairs).T, np.arange(m)
        H[first, :, second] = H[second, :, first] = -grams
        H[each, :, each] = -H.sum(axis=2)
        return H.reshape(m * width, m * width)

    def _joint_grams(self, curvature: Floats) -> Floats:
        """Return the Gram matrix of each pair of classes, from one sample for them all."""
        n, norms = len(self.Z.squared_norms), self.Z.squared_norms
        index, weights = np.arange(n), np.ones(n)
        if self.sample < math.inf:
            diagonals = row_hessian_diagonals(curvature)
            importance = (1 / np.maximum(diagonals @ norms, 1e-300)) @ diagonals
            # Each row contributes to at least two classes.
            size = _sample(importance, np.ones(n), norms, 0, n, 2 / self.sample, index, weights)
            index, weights = index[:size], weights[:size] / importance[index[:size]]
        work = len(index) * joint_cost(self.Z, len(curvature))
        count = max(_task_count(work / _MIN_THREAD_WORK / 2), int(work / _CHECK_INTERVAL))

        def piece(part: int) -> Floats:
            self.monitor.check()
            rows = slice(len(index) * part // count, len(index) * (part + 1) // count)
            Z, b, at = self.Z.dense, curvature, index[rows]
            if not isinstance(Z, np.ndarray):
                Z, b, at = Z[at], curvature.take(at, axis=1), np.arange(len(at))
            return pair_grams(Z, b, at, weights[rows], self.dtype)

        first, *others = parallel_map(piece, range(count), self.threads, self.monitor.cancel)
        return sum(others, first)

    def _grams(self, terms: list[tuple[Floats, Floats, float]]) -> list[Floats]:
        """Return Σ a b z zᵀ for each (a, b, total), where `total` sets the sampling rate."""
        n, width = len(self.Z.squared_norms), self.Z.dense.shape[1]
        fraction = 1 if self.sample == math.inf else 2 / max(len(terms), 2)
        work = min(n, self.sample) * gram_cost(self.Z) * fraction
        count = _task_count(work / (_MIN_THREAD_WORK + 10 * width**2)) if len(terms) == 1 else 1

        def piece(task: tuple[int, int]) -> Floats:
            (a, b, total), part = terms[task[0]], task[1]
            start, stop = n * part // count, n * (part + 1) // count
            index, h = np.empty(stop - start, np.int64), np.empty(stop - start)
            size = _sample(a, b, self.Z.squared_norms, start, stop, total / self.sample, index, h)
            step = _BLOCK_ROWS * (16 if self.Z.is_sparse else 1)
            gram = gram_of(self.Z, index[: min(step, size)], h[: min(step, size)], self.dtype)
            for first in range(step, size, step):
                self.monitor.check()
                block = slice(first, min(first + step, size))
                gram += gram_of(self.Z, index[block], h[block], self.dtype)
            return gram

        tasks = [(term, part) for term in range(len(terms)) for part in range(count)]
        threads = self.threads if work >= _MIN_THREAD_WORK else 1
        grams = parallel_map(piece, tasks, threads, self.monitor.cancel)
        return grams if count == 1 else [sum(grams[1:], grams[0])]


def _task_count(worth: float) -> int:
    """Return the number of tasks. It ignores the thread count, so results do not depend on it."""
    return min(1 << int(math.log2(1 + worth)), _MAX_TASKS)


@jit
def _sample(
    a: Floats,
    b: Floats,
    norms: Floats,
    start: int,
    stop: int,
    threshold: float,
    index: Ints,
    h: Floats,
) -> int:
    """Sample systematically with probability min(1, a b ‖z‖² / threshold), and reweight."""
    size, cumulative, inverse = 0, 0.5, 1 / threshold
    for k in range(np.uint64(start), np.uint64(stop)):
        weight = a[k] * b[k]
        probability = min(weight * norms[k] * inverse, 1.0) if weight * norms[k] > 0 else 0.0
        cumulative += probability
        if cumulative >= 1:
            cumulative -= 1
            index[size], h[size] = k, weight / probability
            size += 1
    return size


@jit
def _row_hessians_times(curvature: Floats, change: Floats, negligible: float) -> None:
    m, n = change.shape
    total, mean = np.empty(n), np.empty(n)
    for k in range(n):
        total[k], mean[k] = m == 1, 0.0
    for c in range(m if m > 1 else 0):
        for k in range(n):
            total[k] += curvature[c, k]
            mean[k] += curvature[c, k] * change[c, k]
    for c in range(m):
        for k in range(n):
            value = curvature[c, k] * (total[k] * change[c, k] - mean[k])
            change[c, k] = 0.0 if abs(value) < negligible else value


def invert_information(information: Floats) -> tuple[Floats, float] | None:
    """Return I⁻¹ and log det I, or None if I is singular."""
    if len(information) == 0:
        return information, 0.0
    L, failed = linalg.lapack.dpotrf(information, lower=True)
    if failed:
        return None
    lower = linalg.lapack.dpotri(L, lower=True)[0]
    inverse = lower + np.tril(lower, -1).T
    return (inverse, 2 * float(np.log(L.diagonal()).sum())) if np.isfinite(inverse).all() else None
