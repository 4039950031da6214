"""Rows whose cells are a few equally spaced values, such as pixels, counts and indicators.

Their distances are whole numbers of steps. A processor multiplies 16-bit integers twice as fast as
float32, and four times as fast as float64, and the sums are exact.
"""

from typing import NamedTuple

import numpy as np

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.threads import parallel_map

_SAMPLE_ROWS, _SLICE_CELLS = 32, 2**16
# A cell may be off its step by this fraction of the largest. Scaling it would round it as much.
_ROUNDING = 2.0**-51


class IntegerRows(NamedTuple):
    words: Array  # a row has its cells, two to a uint32, and then the sum of their squares
    step: float


def as_integers(X: Matrix, order: Ints, threads: int) -> IntegerRows | None:
    """Return these rows, if they are whole numbers of a step from a common origin."""

    def dense(rows: Ints) -> Floats:
        return np.asarray(to_dense_or_csr(X[rows], as_sparse=False))

    values, d = np.unique(dense(order[:: 1 + len(order) // _SAMPLE_ROWS])), X.shape[1]
    origin, span = float(values[0]), float(values[-1]) - float(values[0])
    # Twice a cell must fit in an int16, and a squared distance in an int32.
    most = int(min(2**14 - 1, (2**31 / d) ** 0.5 / 2 - 1))
    if not (1e-100 < span < 1e100 and span <= most * np.diff(values).min()):
        return None
    step = span / round(span / np.diff(values).min())
    words, height = np.zeros((len(order), (d + 3) // 2), np.uint32), 1 + _SLICE_CELLS // d

    def convert(top: int) -> bool:
        cells, out = dense(order[top : top + height]), words[top : top + height]
        with np.errstate(all="ignore"):
            cells -= origin
            cells /= step
            whole = np.rint(cells)
            cells -= whole
            largest = max(whole.max(), -whole.min())
            if not (largest <= most and np.abs(cells, out=cells).max() <= _ROUNDING * largest):
                return False
        out.view(np.int16)[:, :d], out[:, -1] = whole, np.einsum("ij,ij->i", whole, whole)
        return True

    tops = range(0, len(order), height)
    is_whole = convert(0) and all(parallel_map(convert, tops[1:], threads))
    return IntegerRows(words, step) if is_whole else None
