"""Least squares over blocks. It depends on [X, Y] only through their weighted mean and scatter.

Both merge, the scatter as a triangular factor R. The rows mean ± √m R, where R has m lines, have
the same mean and scatter, so `solve_ridge` and `certify_ridge` take them in place of the data.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints
from separatrix._numerics.block_data import Block, Data, stacked
from separatrix._numerics.moments import column_moments


class _Scatter(NamedTuple):
    total: float
    mean: Floats
    R: Floats  # RᵀR = Σ s (row − mean)(row − mean)ᵀ

    def merged(self, other: "_Scatter") -> "_Scatter":
        total, move = self.total + other.total, other.mean - self.mean
        share = other.total / total
        between = np.sqrt(self.total * share) * move
        return _Scatter(total, self.mean + share * move, stacked(self.R, other.R, between))


def equivalent_rows(
    data: Data, targets_of: Callable[[Ints], Floats], width: int
) -> tuple[Floats, Floats, Floats]:
    """Return a small X of that width, Y and weights, whose objective is that of all the rows."""

    def scatter(block: Block) -> _Scatter:
        A = np.hstack([block.X, targets_of(block.y)])
        mean = column_moments(A, block.s)[0]
        A -= mean
        A *= np.sqrt(block.s)[:, None]
        return _Scatter(float(block.s.sum()), mean, stacked(A))

    total, mean, R = data.blocks.reduce(scatter, _Scatter.merged)
    rows = mean + np.vstack([R, -R]) * np.sqrt(len(R) / total)
    if not np.isfinite(rows).all():
        raise DataError("The squared errors are more than float64 can hold. Scale the data.")
    return rows[:, :width], rows[:, width:], np.full(len(rows), total / len(rows))
