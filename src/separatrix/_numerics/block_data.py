"""Training rows in blocks, and what one pass has found out about them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._numerics.moments import column_moments
from separatrix._runtime.background import factoring
from separatrix._runtime.cluster.blocks import Blocks

_SAMPLE_ROWS = 96


class Block(NamedTuple):
    """At least one row. X is dense, and every weight is above zero."""

    X: Floats
    y: Ints
    s: Floats


class Extent(NamedTuple):
    """Where the columns lie. Rows count alike, whatever their weights."""

    rows: int
    mean: Floats
    deviation: Floats
    middle: Floats  # of the largest block. Unlike the mean, no outlier drags it away
    largest: int  # that block's rows

    @classmethod
    def of(cls, X: Floats) -> "Extent":
        middle = np.quantile(X[:: 1 + len(X) // _SAMPLE_ROWS], 0.5, axis=0, method="lower")
        return cls(len(X), *column_moments(X, np.ones(len(X))), middle, len(X))

    def merged(self, other: "Extent") -> "Extent":
        rows, move = self.rows + other.rows, other.mean - self.mean
        a, b = np.sqrt([self.rows / rows, other.rows / rows])
        deviation = np.hypot(np.hypot(a * self.deviation, b * other.deviation), a * b * move)
        larger = self if self.largest >= other.largest else other
        return Extent(rows, self.mean + b * b * move, deviation, larger.middle, larger.largest)


@dataclass(frozen=True)
class Data:
    blocks: Blocks[Block]
    rows: int
    totals: Floats  # the weight of each class
    lightest: float  # the least weight of a row
    # These two only if they were asked for.
    extent: Extent | None
    sample: Block | None  # a few rows of each block, with weights that stand for all its rows

    def triangle(self, matrix_of: Callable[[Block], Floats]) -> Floats:
        """Return R of the QR factors of all the blocks' matrices, stacked."""
        R: Floats = self.blocks.map(matrix_of).reduce(stacked, stacked)
        return R


def stacked(*matrices: Floats) -> Floats:
    """Return a triangle with the Gram matrix of these rows, and none of its loss of digits."""
    A = np.vstack(matrices)
    return factoring(A.shape[1], lambda: np.asarray(np.linalg.qr(A, mode="r")))
