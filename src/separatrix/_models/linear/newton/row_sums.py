"""`RowSums`, which is all that Newton's method sees of the data.

Each of its results is a sum over rows, so the rows may be in memory or in blocks on a cluster.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from separatrix._core.types import Floats
from separatrix._models.linear.newton.curvature import (
    Hessians,
    gram_cost,
    joint_cost,
    row_hessian_diagonals,
    row_hessians_times,
)
from separatrix._models.linear.newton.design import Design
from separatrix._models.linear.newton.duality import DualSums, LocalDual
from separatrix._models.linear.newton.implicit import ImplicitMatrix
from separatrix._models.linear.newton.losses import Loss, LossDerivatives
from separatrix._models.linear.newton.products import (
    dense_scores,
    dense_transpose_times,
    prefers_gemv,
    row_range,
    scores_of,
    sparse_gram_times,
    transpose_times,
)
from separatrix._numerics.rows import DenseOrCSR
from separatrix._runtime.cached import cached_property
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import parallel_map

T = TypeVar("T")

# A chunk of this size stays in cache between its two products, and is worth a thread.
_CHUNK_NUMBERS = 2**19


class Size(NamedTuple):
    """The shape of a problem, and rough costs in nanoseconds for choosing a method."""

    rows: int
    scores: int
    width: int
    intercept: bool  # whether the last column is all ones
    at_zero: float  # the loss at θ = 0
    product_cost: float
    gram_cost: float  # for one row
    joint_cost: float = math.inf  # for one row, of all pairs of classes in one product


class RowSums(Protocol):
    """The data term of the objective: a loss summed over the samples, at a current θ."""

    size: Size

    def evaluate(self, theta: Floats) -> float:
        """Make θ current, and return the loss."""

    def gradient(self) -> Floats: ...

    def count_active_rows(self) -> int:
        """Return the number of rows that add to the Hessian."""

    def hessian_vector_product(self, v: Floats, use_float32: bool) -> Floats:
        """Return the Hessian times v."""

    def hessian(self, sample: float, use_float32: bool) -> Floats:
        """Return the Hessian, or an estimate from about `sample` rows for each class."""

    def hessian_blocks(self, sample: float, use_float32: bool) -> list[Floats]:
        """Return the same, but only its block for each score vector."""

    def hessian_diagonal(self) -> tuple[Floats, Floats]:
        """Return Σ h z² and Σ h z for each score vector: its block's diagonal and last row."""

    def set_direction(self, step: Floats) -> None:
        """Set the search direction for the next three methods."""

    def dual(self) -> DualSums:
        """Return the dual variables: the negative gradient after the step, to first order."""

    def try_step(self, length: float) -> tuple[float, float]:
        """Return the loss at θ + length × step, and its derivative in the length."""

    def accept_step(self) -> None:
        """Make the last trial current."""


class _Chunk:
    """Some consecutive rows, with their scores and derivatives."""

    f: Floats
    current: LossDerivatives
    change: Floats
    tried: tuple[Floats, LossDerivatives]

    def __init__(self, Z: DenseOrCSR, loss: Loss, rows: slice) -> None:
        self.Z, self.loss, self.rows = row_range(Z, rows.start, rows.stop), loss.subset(rows), rows

    @cached_property
    def Z32(self) -> Floats:
        return self.Z.dense[:].astype(np.float32)

    def evaluate(self, theta: Floats) -> float:
        shape = len(theta), len(self.Z.squared_norms)
        self.f = scores_of(self.Z, theta) if theta.any() else np.zeros(shape)
        self.current = self.loss.value_and_derivatives(self.f)
        return self.current.value

    def hessian_vector_product(self, v: Floats) -> Floats:
        if v.dtype == np.float32:
            return self._float32_product(v)
        if self.Z.is_sparse and len(v) == 1:
            return sparse_gram_times(self.Z, self.current.curvature[0], v[0])[None]
        change = row_hessians_times(self.current.curvature, scores_of(self.Z, v))
        return transpose_times(self.Z, change)

    def _float32_product(self, v: Floats) -> Floats:
        Z, curvature = self.Z32, self.current.curvature
        if not prefers_gemv(Z, len(v)):
            return dense_transpose_times(Z, row_hessians_times(curvature, dense_scores(Z, v)))
        # Skip one class's product: only differences of scores matter, and the results sum to zero.
        change = np.zeros((len(v), len(Z)), np.float32)
        change[1:] = dense_scores(Z, v[1:] - v[0])
        others = dense_transpose_times(Z, row_hessians_times(curvature, change)[1:])
        return np.concatenate([-others.sum(axis=0, keepdims=True), others])

    def hessian_diagonal(self) -> Floats:
        diagonals = row_hessian_diagonals(self.current.curvature)
        return np.array([transpose_times(self.Z, diagonals, squared) for squared in (True, False)])

    def set_direction(self, step: Floats) -> None:
        self.change = scores_of(self.Z, step)

    def dual(self) -> Floats:
        _, neg_grad, curvature = self.current
        return self.loss.project(neg_grad - row_hessians_times(curvature, self.change.copy()))

    def try_step(self, length: float) -> tuple[float, float]:
        f = self.f + (self.change if length == 1 else length * self.change)
        expansion = self.loss.value_and_derivatives(f)
        self.tried = f, expansion
        return expansion.value, -float(np.vdot(expansion.neg_grad, self.change))


class InMemoryDataTerm:
    """`RowSums` for rows in memory. The result does not depend on the number of threads."""

    def __init__(self, design: Design, loss: Loss, threads: int, monitor: Monitor) -> None:
        self.design, self.loss, self.threads, self.monitor = design, loss, threads, monitor
        Z, (n, width), scores = design.rows, design.shape, loss.n_scores
        if Z.is_sparse:
            per_row, cost = scores * (2 * Z.mean_length + 8), scores * (1.3 * Z.mean_length + 8)
        else:
            per_row = width + 8 * scores
            cost = width * (0.4 if scores == 1 else 0.9 + 0.06 * scores) + 2 * scores
        cost = n * cost + 8 * scores * width + 3e4
        costs = cost, gram_cost(Z), joint_cost(Z, scores)
        self.size = Size(n, scores, width, design.intercept, loss.at_zero(), *costs)
        self._count = int(n * per_row / max(_CHUNK_NUMBERS, 16 * scores * width))

    @cached_property
    def _chunks(self) -> list[_Chunk]:
        n = self.size.rows
        count = min(self._count + self._count % 2, n) if self._count > 1 else 1
        ends = [n * part // count for part in range(count + 1)]
        return [_Chunk(self.design.rows, self.loss, slice(a, b)) for a, b in pairwise(ends)]

    @property
    def curvature(self) -> Floats:
        return _joined([chunk.current.curvature for chunk in self._chunks])

    @property
    def scores(self) -> Floats:
        return _joined([chunk.f for chunk in self._chunks])

    def change_loss(self, loss: Loss) -> None:
        """Use another loss from the next `evaluate`."""
        self.loss, self.size = loss, self.size._replace(at_zero=loss.at_zero())
        for chunk in self._chunks:
            chunk.loss = loss.subset(chunk.rows)

    def count_active_rows(self) -> int:
        if self.size.scores > 1:
            return self.size.rows
        return sum(int(np.count_nonzero(chunk.current.curvature > 0)) for chunk in self._chunks)

    def evaluate(self, theta: Floats) -> float:
        return sum(self._each(lambda chunk: chunk.evaluate(theta)))

    def gradient(self) -> Floats:
        return -self._sum(lambda chunk: transpose_times(chunk.Z, chunk.current.neg_grad))

    def hessian_vector_product(self, v: Floats, use_float32: bool) -> Floats:
        # With few scores, a float32 copy saves no more time than it takes to make.
        Z = self.design.rows
        if not use_float32 or Z.is_sparse or (isinstance(Z.dense, ImplicitMatrix) and len(v) <= 4):
            return self._sum(lambda chunk: chunk.hessian_vector_product(v))
        unit = np.abs(v).max() or 1.0
        rounded = (v / unit).astype(np.float32)
        return np.asarray(self._sum(lambda chunk: chunk.hessian_vector_product(rounded)) * unit)

    def hessian(self, sample: float, use_float32: bool) -> Floats:
        return self._hessians(sample, use_float32).full(self.curvature)

    def hessian_blocks(self, sample: float, use_float32: bool) -> list[Floats]:
        return self._hessians(sample, use_float32).blocks(self.curvature)

    def hessian_diagonal(self) -> tuple[Floats, Floats]:
        squares, sums = self._sum(_Chunk.hessian_diagonal)
        return squares, sums

    def set_direction(self, step: Floats) -> None:
        self._each(lambda chunk: chunk.set_direction(step))

    def dual(self) -> LocalDual:
        return LocalDual(self.design.rows, self.loss, _joined(self._each(_Chunk.dual)))

    def try_step(self, length: float) -> tuple[float, float]:
        losses, slopes = zip(*self._each(lambda chunk: chunk.try_step(length)), strict=True)
        return sum(losses), sum(slopes)

    def accept_step(self) -> None:
        for chunk in self._chunks:
            chunk.f, chunk.current = chunk.tried

    def _hessians(self, sample: float, use_float32: bool) -> Hessians:
        dtype = np.float32 if use_float32 else np.float64
        return Hessians(self.design.rows, sample, dtype, self.threads, self.monitor)

    def _each(self, function: Callable[[_Chunk], T]) -> list[T]:
        if len(self._chunks) == 1:
            return [function(self._chunks[0])]

        def quietly(chunk: _Chunk) -> T:
            with np.errstate(all="ignore"):  # The caller's setting does not reach other threads.
                return function(chunk)

        return parallel_map(quietly, self._chunks, self.threads)

    def _sum(self, function: Callable[[_Chunk], Floats]) -> Floats:
        first, *others = self._each(function)
        return sum(others, first.astype(np.float64, copy=False))


def _joined(parts: list[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.hstack(parts)
