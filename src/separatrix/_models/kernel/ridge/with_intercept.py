"""A kernel machine on centres with a free intercept b:

    minimise Σ s ℓ(y, b + Wᵀφ(x)) + α‖W‖²,

where φ is the whitened features of `nystrom.problem`. The solver penalises every weight, so b is
the weight of a large constant feature, whose penalty is slight. Then b alone is moved to its
optimum. Minimised over b, the objective is still 2α-strongly convex, so the same gap holds.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from separatrix._core.certificate import Certificate, StopReason
from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats, Matrix
from separatrix._models.kernel.kernels import Kernel
from separatrix._models.kernel.nystrom import solver
from separatrix._models.kernel.nystrom.losses import Loss
from separatrix._models.kernel.nystrom.problem import Problem
from separatrix._models.kernel.nystrom.sample import Sample
from separatrix._models.kernel.nystrom.source import Rows, Source
from separatrix._models.kernel.ridge.centres import KernelCentres
from separatrix._runtime.monitor import Monitor

# The slight penalty adds about α b² to the gap, divided by the fourth power of this.
_CONSTANT = 30.0
_MAX_INTERCEPT_STEPS = 100


class Solution(NamedTuple):
    whitening: Floats  # L⁻¹, which turns kernel values into φ
    W: Floats
    intercept: Floats
    certificates: list[Certificate]
    limit: StopReason | None


class _WithConstant(KernelCentres):
    """The last centre only holds the place of the constant feature."""

    def blocks(self, X: Matrix, dtype: type, height: int) -> Iterator[tuple[slice, Array]]:
        for rows, K in super().blocks(X, dtype, height):
            K[:, -1] = _CONSTANT
            yield rows, K

    def gram(self, threads: int) -> Floats:
        M = super().gram(threads)
        M[-1] = M[:, -1] = np.arange(len(M)) == len(M) - 1
        return M


def solve(
    kernel: Kernel,
    source: Source,
    sample: Sample,
    count: int,
    loss: Loss,
    alpha: float,
    tol: float,
    monitor: Monitor,
) -> Solution:
    """The centres are the sample's first `count` rows, and the source is one block in memory.

    The loss's offset should be the best intercept for W = 0.
    """
    (rows,), X = source.blocks, sample.rows.X
    extended = _WithConstant(kernel, X[np.arange(count + 1) % count])
    problem = Problem.on_sample(extended, source, loss, alpha, sample)
    C, (first, *_), limit, _ = solver.solve(problem, sample, max(tol / 2, 1e-16), monitor, 1.0)
    del problem  # It holds an m × m matrix.
    centres, start, C = KernelCentres(kernel, X[:count]), loss.offset + _CONSTANT * C[-1], C[:-1]
    intercept = _best_intercept(loss, centres.product(rows.X, C, source.threads), rows, start)
    problem = Problem.on_sample(centres, source, type(loss)(intercept), alpha, sample)
    parts = problem.certificates(problem.measure(C / problem.target_unit), tol)
    parts[0] = replace(parts[0], iterations=first.iterations)
    limit = (limit or "rounding") if any(part.status == "stopped" for part in parts) else None
    whitening = linalg.lapack.dtrtri(problem.L.T)[0].T
    return Solution(whitening, problem.L.T @ C, intercept, parts, limit)


def _best_intercept(loss: Loss, F: Floats, rows: Rows, b: Floats) -> Floats:
    """Run Newton's method on b, given the rest of the scores."""
    for _ in range(_MAX_INTERCEPT_STEPS):
        means = loss.means(F + b)
        step, weighted = rows.weights @ (means - rows.Y), rows.weights[:, None] * means
        if loss.is_quadratic:
            return np.asarray(b - step / rows.weights.sum())
        hessian = np.diag(weighted.sum(axis=0)) - weighted.T @ means
        step = np.linalg.lstsq(hessian, step, rcond=1e-12)[0]
        b = b - step / max(np.abs(step).max(), 1.0)
        if np.abs(step).max() < 1e-8:
            return np.asarray(b)
    raise DataError("The intercept has no optimum in float64. Lower C, or use fewer centres.")
