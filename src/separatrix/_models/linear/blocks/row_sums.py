"""`RowSums` and `DualSums` over blocks: each is `LocalRows` on every block, added up.

Nothing is kept with a block between passes, so each pass starts from θ. Reading a block costs more
than the arithmetic on it, so a pass also brings back what Newton's method will ask for next.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._models.linear.newton.design import Design, dense_rows, rows_of
from separatrix._models.linear.newton.duality import DualSums
from separatrix._models.linear.newton.losses import Loss
from separatrix._models.linear.newton.row_sums import LocalRows, RowSums
from separatrix._numerics.block_data import Block, Data
from separatrix._numerics.rows import Rows
from separatrix._runtime.cluster.blocks import Blocks, Steps
from separatrix._runtime.monitor import Monitor

# Rough nanoseconds to fetch a number, and to start a pass.
_NUMBER_COST, _PASS_COST = 15.0, 5e7
# The most weights for which a Hessian is sent before it is asked for.
_MOST_EAGER = 512
_SLICE_NUMBERS = 2**18


def design_matrix(design: Design, block: Block) -> Floats:
    """Return the block's rows of Z."""
    X, centre, kept = block.X, design.centre, len(design.columns)
    if kept < X.shape[1]:
        X, centre = X[:, design.columns], centre[design.columns]
    Z = np.empty((len(X), kept + design.intercept))
    np.subtract(X, centre, out=Z[:, :kept])
    Z[:, kept:] = 1.0
    Z *= np.append(1 / design.scale, [1.0] * design.intercept)
    return Z if design.mixing is None else Z @ design.mixing


def _design_rows(design: Design, block: Block) -> Rows:
    if design.mixing is None and len(design.columns) == block.X.shape[1]:
        return dense_rows(block.X, design.centre, design.scale, design.intercept)
    return rows_of(design_matrix(design, block))


@dataclass(frozen=True)
class _Opener:
    """Makes `LocalRows` of a block."""

    design: Design  # without rows
    mean_weight: float
    loss: Loss
    scores: int
    side: int | None  # the class that stands against the rest, if any

    def __call__(self, block: Block) -> RowSums:
        design = replace(self.design, rows=_design_rows(self.design, block))
        y = block.y if self.side is None else (block.y == self.side).astype(np.int64)
        w = np.maximum(block.s / self.mean_weight, 1e-300)
        return LocalRows(design, y, w, self.loss, self.scores, 1, Monitor())


class _Point(NamedTuple):
    loss: float
    gradient: Floats
    curved_rows: int
    hessian: Floats  # empty if it was not worth sending


class BlockRows:
    """`RowSums` for rows in blocks."""

    def __init__(
        self, data: Data, design: Design, loss: Loss, scores: int, side: int | None = None
    ) -> None:
        n, width = data.rows, design.shape[1]
        self.opener = opener = _Opener(design, float(data.totals.sum()) / n, loss, scores, side)
        self._blocks = data.blocks
        self._slice = max(_SLICE_NUMBERS // (width + 8 * scores), 8 * scores * width)
        one = opener(Block(design.centre[None], np.zeros(1, np.int64), np.ones(1))).size
        cost = _PASS_COST + n * width * (_NUMBER_COST + 0.1 * scores)
        self.size = one._replace(rows=n, at_zero=n * loss.at_zero(scores), product_cost=cost)
        hessian_cost = n * max(scores * (scores - 1) / 2, 1) * one.gram_cost
        self._eager = scores * width <= _MOST_EAGER and hessian_cost <= 2 * cost
        self._full_step: _Point | None = None

    def start(self, theta: Floats) -> float:
        self._theta, self._here = theta, self._point(theta)
        return self._here.loss

    def gradient(self) -> Floats:
        return self._here.gradient

    def curved_rows(self) -> int:
        return self._here.curved_rows

    def product(self, v: Floats, single: bool) -> Floats:
        # Rounding a block to float32 would cost more than it saves on one product.
        return np.asarray(self._sum(lambda rows: rows.product(v, False)))

    def hessian(self, sample: float, single: bool) -> Floats:
        if self._here.hessian.size:
            return self._here.hessian
        share = sample / self.size.rows
        return np.asarray(self._sum(lambda rows: rows.hessian(_part(share, rows), single)))

    def blocks(self, sample: float, single: bool) -> list[Floats]:
        share = sample / self.size.rows
        return list(self._sum(lambda rows: np.array(rows.blocks(_part(share, rows), single))))

    def diagonal(self) -> tuple[Floats, Floats]:
        squares, sums = self._sum(lambda rows: tuple(rows.diagonal()))
        return squares, sums

    def aim(self, step: Floats) -> None:
        self._step, self._full_step = step, None

    def dual(self) -> DualSums:
        theta, step = self._theta, self._step

        def sums(rows: RowSums) -> tuple[Any, ...]:
            return _dual_at(theta, step, rows).flows(), _measure(theta + step, False, rows)

        flows, ahead = self._total(sums)
        self._full_step = _Point(*ahead)
        return _BlockDual(partial(self._total, first=partial(_dual_at, theta, step)), flows)

    def trial(self, length: float) -> tuple[float, float]:
        theta = self._theta + length * self._step
        there = self._full_step if length == 1 and self._full_step else self._point(theta)
        self._ahead = theta, there
        return there.loss, float(np.vdot(there.gradient, self._step))

    def advance(self) -> None:
        self._theta, self._here = self._ahead

    def _point(self, theta: Floats) -> _Point:
        return _Point(*self._total(partial(_measure, theta, self._eager)))

    def _sum(self, function: Callable[[RowSums], Any]) -> Any:
        return self._total(function, partial(_started, self._theta))

    def _total(
        self, function: Callable[[Any], Any], first: Callable[[Any], Any] | None = None
    ) -> Any:
        """Make one pass, and add up `function` of the rows, or of what `first` makes of them."""
        steps: Steps = (self.opener, first, function) if first else (self.opener, function)
        return self._blocks.total(partial(_in_slices, self._slice, steps))


class _BlockDual:
    def __init__(self, total: Callable[[Callable[[DualSums], Any]], Any], flows: Floats) -> None:
        self._total, self._flows = total, flows
        self._values: dict[bytes, float] = {}

    def flows(self) -> Floats:
        return self._flows

    def value(self, factors: Floats) -> float:
        if factors.tobytes() not in self._values:
            self.moments(factors)
        return self._values[factors.tobytes()]

    def moments(self, factors: Floats) -> Floats:
        V, value = self._total(lambda dual: (dual.moments(factors), dual.value(factors)))
        self._values[factors.tobytes()] = value
        return np.asarray(V)

    def magnitudes(self) -> Floats:
        return np.asarray(self._total(lambda dual: dual.magnitudes()))

    def gram(self, columns: Ints) -> Floats:
        return np.asarray(self._total(lambda dual: dual.gram(columns)))


def _in_slices(rows: int, steps: Steps, block: Block) -> Any:
    """Add up a block's result from slices, which stay in the processor's cache throughout."""
    count = max(len(block.y) // rows, 1)
    slices = [
        Block(*parts) for parts in zip(*(np.array_split(a, count) for a in block), strict=True)
    ]
    return Blocks(slices, steps=steps).total(lambda result: result)


def _started(theta: Floats, rows: RowSums) -> RowSums:
    rows.start(np.array(theta))  # An array that has travelled may be read-only.
    return rows


def _measure(theta: Floats, with_hessian: bool, rows: RowSums) -> _Point:
    loss = rows.start(np.array(theta))
    hessian = rows.hessian(math.inf, False) if with_hessian else np.empty(0)
    return _Point(loss, rows.gradient(), rows.curved_rows(), hessian)


def _dual_at(theta: Floats, step: Floats, rows: RowSums) -> DualSums:
    _started(theta, rows).aim(np.array(step))
    return rows.dual()


def _part(share: float, rows: RowSums) -> float:
    """Return a block's part of a sample. One of under a few rows would be biased."""
    return max(share * rows.size.rows, 16.0)
