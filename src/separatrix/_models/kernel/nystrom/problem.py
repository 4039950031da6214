"""A kernel machine on m centres. With row weights s and a loss ℓ, it is

    minimise Σ s ℓ(y, f(x)) + α tr(CᵀMC),  where f(x) = offset + K(x, centres) C.

M is the centres' kernel matrix, with its diagonal raised by a small fraction δ so that it has a
Cholesky factor L. In the coordinates W = LᵀC this is a linear model on the whitened features
φ(x) = L⁻¹K(centres, x), with the penalty α‖W‖². So it is 2α-strongly convex. If its gradient in W
is 2G, the objective is within ‖G‖² / α of its least value. That is the duality gap.

No features are stored. A pass over the rows makes their kernel values block by block.
"""

import operator
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from separatrix._core.certificate import Certificate
from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats
from separatrix._models.kernel.nystrom.centres import Centres
from separatrix._models.kernel.nystrom.losses import Loss
from separatrix._models.kernel.nystrom.sample import Sample
from separatrix._models.kernel.nystrom.source import Rows, Source
from separatrix._numerics import cholesky
from separatrix._numerics.linear_algebra import column_spreads
from separatrix._runtime.background import run_interruptibly
from separatrix._runtime.memory import require_memory

ADVICE = "Set centres to a smaller number."
_SLICE_COST = 2e7  # estimated nanoseconds: Ctrl-C waits for a slice


class Point(NamedTuple):
    """`objectives` and `gaps` have an entry for each independent problem."""

    C: Floats
    gradient: Floats  # G
    objectives: Floats
    gaps: Floats  # relative to the objectives
    is_precise: bool  # whether it was measured in float64


class Problem:
    """It works in units in which the weights and targets are near 1, so that float32 holds them."""

    def __init__(
        self,
        centres: Centres,
        source: Source,
        loss: Loss,
        alpha: float,
        weight_unit: float,
        target_unit: Floats,
    ) -> None:
        m = len(centres)
        require_memory(2 * m * m + 4096 * m, f"A kernel on {m:,} centres", ADVICE)
        self.centres, self.alpha, self.threads = centres, alpha / weight_unit, source.threads
        self.weight_unit, self.target_unit = weight_unit, target_unit if loss.is_quadratic else 1.0
        self.loss = type(loss)(loss.offset / self.target_unit)
        self.in_units = partial(_in_units, weight_unit, self.target_unit)
        self._source = source.map(self.in_units)
        self._height = 96 * max(round(_SLICE_COST / (96 * m * centres.cost)), 2)
        self.L = centres.gram(self.threads)
        diagonal = self.L.diagonal()
        self.L.flat[:: m + 1] = np.where(diagonal > 0, diagonal * (1 + centres.jitter), 1.0)
        if not factor(self.L):
            raise DataError("The centres' kernel matrix is beyond float64. Scale the columns.")
        for top in range(0, m, 256):
            self.L[top : top + 256, top:] = np.tril(self.L[top : top + 256, top:])

    @classmethod
    def on_sample(
        cls, centres: Centres, source: Source, loss: Loss, alpha: float, sample: Sample
    ) -> Self:
        """Take the units from a sample."""
        units = sample.table_weight / sample.table_rows, column_spreads(sample.rows.Y - loss.offset)
        return cls(centres, source, loss, alpha, *units)

    def coefficients(self, W: Floats) -> Floats:
        """Return C = L⁻ᵀW."""
        return np.asarray(linalg.solve_triangular(self.L.T, W, check_finite=False))

    def measure(self, C: Floats, dtype: type = np.float64) -> Point:
        """Make one pass."""
        sums = self._total(partial(_loss_and_gradient, self.centres, self.loss, C, dtype))
        with np.errstate(all="ignore"):
            W, dot = self.L.T @ C, self.loss.dot
            G = self._whitened(sums[1:]) + self.alpha * W
            penalties = self.alpha * dot(W, W)
            objectives, excess = sums[0, : len(penalties)] + penalties, dot(G, G) / self.alpha
            gaps = np.where(excess == 0, 0.0, excess / objectives)
        return Point(C, G, objectives, np.where(gaps >= 0, gaps, np.inf), dtype is np.float64)

    def hessian_product(self, C: Floats, V: Floats, dtype: type) -> Floats:
        """Make one pass. Return half the Hessian in W, at C, times V."""
        sizes = column_spreads(V if self.loss.is_quadratic else V.reshape(-1, 1))
        given = self.centres, self.loss, C, self.coefficients(V / sizes), dtype
        return self._whitened(self._total(partial(_curvature, *given))) * sizes + self.alpha * V

    def certificates(self, point: Point, tol: float) -> list[Certificate]:
        """Return a certificate for each independent problem, in the data's units."""
        with np.errstate(all="ignore"):
            unit = self.weight_unit * self.target_unit
            objectives = point.objectives * unit * self.target_unit
            residual = float(np.max(abs(point.gradient) * unit))
        return [
            Certificate(
                "optimal" if gap <= tol else "stopped", value, min(gap, 1.0), residual, 0, 0
            )
            for value, gap in zip(objectives.tolist(), point.gaps.tolist(), strict=True)
        ]

    def _total(self, function: "partial[Floats]") -> Floats:
        return np.asarray(self._source.reduce(function, operator.add, self._height))

    def _whitened(self, B: Floats) -> Floats:
        return np.asarray(linalg.solve_triangular(self.L.T, B, trans="T", check_finite=False))


def factor(A: Array) -> bool:
    """Replace A by its Cholesky factor, so that Ctrl-C can interrupt. Tell whether it has one."""
    succeeded = run_interruptibly(len(A), lambda: cholesky.factor(A))
    return succeeded and bool(np.isfinite(A.diagonal()).all())


def _in_units(weight_unit: float, target_unit: Floats | float, rows: Rows) -> Rows:
    return Rows(rows.X, rows.Y / target_unit, rows.weights / weight_unit)


def _loss_and_gradient(centres: Centres, loss: Loss, C: Floats, dtype: type, rows: Rows) -> Floats:
    """Return Σ s ℓ in the first row, and Kᵀs(μ − y) below it."""
    (X, Y, weights), C = rows, C.astype(dtype)
    F, sums = np.empty(Y.shape), np.zeros((C.shape[1], 1 + len(C)))
    for part, K in centres.small_blocks(X, dtype):
        F[part] = K @ C + loss.offset
        errors = weights[part, None] * (loss.means(F[part]) - Y[part])
        sums[:, 1:] += errors.T.astype(dtype) @ K
    sums[:, 0] = weights @ loss.values(F, Y)
    return sums.T


def _curvature(
    centres: Centres, loss: Loss, C: Floats, V: Floats, dtype: type, rows: Rows
) -> Floats:
    """Return KᵀsΛKV, where Λ is half the loss's Hessian at C."""
    t, weights = V.shape[1], rows.weights[:, None]
    both: Array = (V if loss.is_quadratic else np.hstack([C, V])).astype(dtype)
    sums = np.zeros(V.T.shape)
    for part, K in centres.small_blocks(rows.X, dtype):
        F = K @ both
        changes = weights[part] * loss.hessian_product(F[:, :t] + loss.offset, F[:, -t:])
        sums += changes.T.astype(dtype) @ K
    return sums.T
