"""All that Newton's method sees of the data: sums over rows, of the size of the weights.

Every result of `RowSums` adds up over blocks of rows, so the rows may live anywhere.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.newton.curvature import (
    Hessians,
    curved,
    gram_cost,
    joint_cost,
    own_curvature,
)
from separatrix._models.linear.newton.design import Design
from separatrix._models.linear.newton.duality import DualSums, Multipliers
from separatrix._models.linear.newton.losses import Expansion, Loss, RoundedHinge
from separatrix._models.linear.newton.products import (
    dense_moments,
    dense_scores,
    is_thin,
    moments_of,
    row_range,
    scores_of,
    sparse_gram_times,
)
from separatrix._numerics.rows import Rows
from separatrix._runtime.cached import cached_property
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import parallel_map

T = TypeVar("T")

# A chunk stays in the processor's cache between its two products, and repays a thread.
_CHUNK_NUMBERS = 2**19


class Size(NamedTuple):
    """The shape of a problem, and rough nanoseconds by which to choose a method."""

    rows: int
    scores: int
    width: int
    intercept: bool  # whether the last column is all ones
    at_zero: float  # the loss at θ = 0
    product_cost: float
    gram_cost: float  # for one row
    joint_cost: float = math.inf  # for one row, of all pairs of classes at once


class RowSums(Protocol):
    """A loss summed over rows, at a current θ. `single` allows float32."""

    size: Size

    def start(self, theta: Floats) -> float:
        """Make θ current, and return the loss."""

    def gradient(self) -> Floats: ...

    def curved_rows(self) -> int:
        """Return the number of rows that add to the Hessian."""

    def product(self, v: Floats, single: bool) -> Floats:
        """Return the Hessian times v."""

    def hessian(self, sample: float, single: bool) -> Floats:
        """Return the Hessian, or an estimate from about `sample` rows for each class."""

    def blocks(self, sample: float, single: bool) -> list[Floats]:
        """Return the same, but only its block for each score vector."""

    def diagonal(self) -> tuple[Floats, Floats]:
        """Return Σ h z² and Σ h z for each score vector: its block's diagonal and last line."""

    def aim(self, step: Floats) -> None:
        """Set the step that the next three methods are about."""

    def dual(self) -> DualSums:
        """Return the dual variables: the pulls, plus their first-order change under the step."""

    def trial(self, length: float) -> tuple[float, float]:
        """Return the loss at θ + length × step, and its derivative in the length."""

    def advance(self) -> None:
        """Make the last trial current."""


class _Chunk:
    """Some consecutive rows, with their scores and derivatives."""

    f: Floats
    here: Expansion
    change: Floats
    ahead: tuple[Floats, Expansion]

    def __init__(self, Z: Rows, y: Ints, w: Floats, loss: Loss) -> None:
        self.Z, self.y, self.w, self.loss = Z, y, w, loss

    @cached_property
    def single(self) -> Floats:
        return self.Z.dense.astype(np.float32)

    def start(self, theta: Floats) -> float:
        self.f = scores_of(self.Z, theta) if theta.any() else np.zeros((len(theta), len(self.y)))
        self.here = self.loss.expand(self.f, self.y, self.w)
        return self.here.value

    def product(self, v: Floats) -> Floats:
        if v.dtype == np.float32:
            return self._single_product(v)
        if self.Z.is_sparse and len(v) == 1:
            return sparse_gram_times(self.Z, self.here.curvature[0], v[0])[None]
        return moments_of(self.Z, curved(self.here.curvature, scores_of(self.Z, v)))

    def _single_product(self, v: Floats) -> Floats:
        Z, curvature = self.single, self.here.curvature
        if not is_thin(Z, len(v)):
            return dense_moments(Z, curved(curvature, dense_scores(Z, v)))
        # Each line costs a pass. Only differences of scores matter, and the results sum to zero.
        change = np.zeros((len(v), len(Z)), np.float32)
        change[1:] = dense_scores(Z, v[1:] - v[0])
        others = dense_moments(Z, curved(curvature, change)[1:])
        return np.concatenate([-others.sum(axis=0, keepdims=True), others])

    def diagonal(self) -> Floats:
        own = own_curvature(self.here.curvature)
        return np.array([moments_of(self.Z, own, squared=True), moments_of(self.Z, own)])

    def aim(self, step: Floats) -> None:
        self.change = scores_of(self.Z, step)

    def dual(self) -> Floats:
        pull = self.here.pull - curved(self.here.curvature, self.change.copy())
        return self.loss.into_domain(pull, self.y, self.w)

    def trial(self, length: float) -> tuple[float, float]:
        f = self.f + (self.change if length == 1 else length * self.change)
        there = self.loss.expand(f, self.y, self.w)
        self.ahead = f, there
        return there.value, -float(np.vdot(there.pull, self.change))


class LocalRows:
    """`RowSums` for rows in memory. The result does not depend on the number of threads."""

    def __init__(
        self,
        design: Design,
        y: Ints,
        w: Floats,
        loss: Loss,
        scores: int,
        threads: int,
        monitor: Monitor,
    ) -> None:
        self.design, self.y, self.w, self.loss = design, y, w, loss
        self.threads, self.monitor = threads, monitor
        Z, (n, width) = design.rows, design.shape
        if Z.is_sparse:
            per_row, cost = scores * (2 * Z.mean_length + 8), scores * (1.3 * Z.mean_length + 8)
        else:
            per_row, cost = (
                width + 8 * scores,
                width * (0.4 if scores == 1 else 0.9 + 0.06 * scores) + 2 * scores,
            )
        at_zero = float(w.sum()) * loss.at_zero(scores)
        cost = n * cost + 8 * scores * width + 3e4
        costs = cost, gram_cost(Z), joint_cost(Z, scores)
        self.size = Size(n, scores, width, design.intercept, at_zero, *costs)
        self._count = int(n * per_row / max(_CHUNK_NUMBERS, 16 * scores * width))

    @cached_property
    def _chunks(self) -> list[_Chunk]:
        # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise every
        # temporary array would get fresh pages, at twice the cost of the arithmetic.
        np.empty(2**24, np.uint8)
        Z, y, w, n = self.design.rows, self.y, self.w, self.size.rows
        count = min(self._count + self._count % 2, n) if self._count > 1 else 1
        ends = [n * part // count for part in range(count + 1)]
        return [_Chunk(row_range(Z, a, b), y[a:b], w[a:b], self.loss) for a, b in pairwise(ends)]

    @property
    def curvature(self) -> Floats:
        return _joined([chunk.here.curvature for chunk in self._chunks])

    @property
    def scores(self) -> Floats:
        return _joined([chunk.f for chunk in self._chunks])

    def change_loss(self, loss: Loss) -> None:
        """Use another loss from the next `start`."""
        self.loss = loss
        self.size = self.size._replace(at_zero=float(self.w.sum()) * loss.at_zero(self.size.scores))
        start = 0
        for chunk in self._chunks:
            own = slice(start, start := start + len(chunk.y))
            chunk.loss = loss.of_rows(own) if isinstance(loss, RoundedHinge) else loss

    def curved_rows(self) -> int:
        if self.size.scores > 1:
            return self.size.rows
        return sum(int(np.count_nonzero(chunk.here.curvature > 0)) for chunk in self._chunks)

    def start(self, theta: Floats) -> float:
        return sum(self._each(lambda chunk: chunk.start(theta)))

    def gradient(self) -> Floats:
        return -self._sum(lambda chunk: moments_of(chunk.Z, chunk.here.pull))

    def product(self, v: Floats, single: bool) -> Floats:
        if not single or self.design.rows.is_sparse:
            return self._sum(lambda chunk: chunk.product(v))
        unit = np.abs(v).max() or 1.0
        rounded = (v / unit).astype(np.float32)
        return np.asarray(self._sum(lambda chunk: chunk.product(rounded)) * unit)

    def hessian(self, sample: float, single: bool) -> Floats:
        return self._hessians(sample, single).whole(self.curvature)

    def blocks(self, sample: float, single: bool) -> list[Floats]:
        return self._hessians(sample, single).blocks(self.curvature)

    def diagonal(self) -> tuple[Floats, Floats]:
        squares, sums = self._sum(_Chunk.diagonal)
        return squares, sums

    def aim(self, step: Floats) -> None:
        self._each(lambda chunk: chunk.aim(step))

    def dual(self) -> Multipliers:
        pull = _joined(self._each(_Chunk.dual))
        return Multipliers(self.design.rows, self.y, self.w, self.loss, pull)

    def trial(self, length: float) -> tuple[float, float]:
        losses, slopes = zip(*self._each(lambda chunk: chunk.trial(length)), strict=True)
        return sum(losses), sum(slopes)

    def advance(self) -> None:
        for chunk in self._chunks:
            chunk.f, chunk.here = chunk.ahead

    def _hessians(self, sample: float, single: bool) -> Hessians:
        dtype = np.float32 if single else np.float64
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
