"""Least squares on rows in blocks. It depends on [X, Y] only through their mean and scatter.

Both can be merged across blocks, the scatter as the R of a QR factorisation. If R has m rows, the
2m rows mean ± √m R have the same mean and scatter as the data. They replace it in `solve_ridge`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats
from separatrix._numerics.block_data import Block, stacked_qr
from separatrix._numerics.moments import column_moments
from separatrix._runtime.cluster.blocks import Blocks


class _Scatter(NamedTuple):
    total: float
    mean: Floats
    R: Floats  # RᵀR = Σ s (row − mean)(row − mean)ᵀ

    def merged(self, other: "_Scatter") -> "_Scatter":
        total, difference = self.total + other.total, other.mean - self.mean
        share = other.total / total
        between = np.sqrt(self.total * share) * difference
        return _Scatter(total, self.mean + share * difference, stacked_qr(self.R, other.R, between))


def equivalent_rows(
    blocks: Blocks[Block], targets_of: Callable[[Array], Floats], n_targets: int
) -> tuple[Floats, Floats, Floats]:
    """Return a small X, Y and weights, whose objective is that of all the rows."""

    def scatter(block: Block) -> _Scatter:
        A = np.column_stack([block.X, targets_of(block.y)])
        mean = column_moments(A, block.s)[0]
        A -= mean
        A *= np.sqrt(block.s)[:, None]
        return _Scatter(float(block.s.sum()), mean, stacked_qr(A))

    if (found := blocks.reduce(scatter, _Scatter.merged)) is None:
        raise DataError("X has no rows with a weight above zero. Give at least one.")
    total, mean, R = found
    rows = mean + np.vstack([R, -R]) * np.sqrt(len(R) / total)
    if not np.isfinite(rows).all():
        raise DataError("The squared errors are more than float64 can hold. Scale the data.")
    return rows[:, :-n_targets], rows[:, -n_targets:], np.full(len(rows), total / len(rows))
