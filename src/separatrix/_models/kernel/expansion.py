"""Sums Σ β K(v, x) over a set of vectors v, for new rows x and many sets of β at once."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.kernel.kernels import FeatureSpace
from separatrix._models.kernel.tiles import NO_ACROSS, NO_KEEP, Down, scratch_for, sweep
from separatrix._runtime.threads import parallel_map, single_threaded_blas

# Takes the scores of a block of rows, and which rows they are.
Reduction = Callable[[Floats, slice], Array]

# The rows and the vectors of one call. So many vectors stay in the shared cache.
ROWS, _VECTORS = 256, 2048
_BLOCK_NUMBERS = 2**20


def expansion(
    space: FeatureSpace, vectors: Ints, terms: tuple[Ints, Ints, Floats], width: int
) -> Callable[[Matrix], Floats]:
    """Return the function that gives `width` sums for each row.

    `terms` lists each β with its place in `vectors`, in rising order, and the sum that it is in.
    """
    holders, outputs, beta = terms
    starts = np.searchsorted(holders, np.arange(len(vectors) + 1))

    def score(X: Matrix) -> Floats:
        queries, everyone = space.embed(X), np.arange(X.shape[0])
        scratch, sums = scratch_for(space.formula, queries), np.zeros((width, len(everyone)))
        for top in range(0, len(vectors), _VECTORS):
            down = Down(starts[top:], outputs, beta, sums.ravel(), len(everyone))
            lists = space.rows, vectors[top : top + _VECTORS], queries, everyone
            sweep(space.formula, *lists, scratch, NO_ACROSS, down, NO_KEEP)
        return sums.T

    return score


def in_blocks(
    score: Callable[[Matrix], Floats],
    X: Matrix,
    intercepts: Floats,
    threads: int,
    reduce: Reduction,
    most_rows: int = ROWS,
) -> Array:
    """Score X a block at a time, and join what `reduce` makes of the blocks."""
    n, d = X.shape
    width = max(2 * len(intercepts), 1 if sparse.issparse(X) else d // 4)
    step = max(1, min(most_rows, _BLOCK_NUMBERS // width))

    def block(start: int) -> Array:
        rows = slice(start, start + step)
        return reduce(score(X[rows]) + intercepts, rows)

    with single_threaded_blas():
        return np.concatenate(parallel_map(block, range(0, n, step), threads))
