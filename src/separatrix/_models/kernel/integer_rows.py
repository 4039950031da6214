"""Rows whose cells are a few equally spaced values, such as pixels, counts and indicators.

Their distances are whole numbers of steps. A processor multiplies 16-bit integers twice as fast as
float32, and four times as fast as float64, and the sums are exact.
"""

import numpy as np

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.kernel.formula import EXP, SQUARED_L2_OF_INTEGERS, Formula
from separatrix._models.kernel.kernels import Kernel
from separatrix._numerics.panels import HAS_PAIR_PRODUCTS
from separatrix._numerics.rows import DenseOrCSR, as_rows, is_mostly_zero, to_dense_or_csr
from separatrix._runtime.threads import parallel_map

_MIN_COLUMNS, _SAMPLE_ROWS, _SLICE_CELLS = 32, 32, 2**16
# A cell may be off its step by this fraction of the largest. Scaling it would round it as much.
_ROUNDING = 2.0**-51


def as_integers(
    kernel: Kernel, X: Matrix, order: Ints, threads: int
) -> tuple[Formula, DenseOrCSR] | None:
    """Return these rows for the RBF kernel, if they are whole steps from one origin, and that pays.

    Their `indices` hold the words. A row has its cells, two to a word, and then their squared norm.
    """
    suits = kernel.name == "rbf" and X.shape[1] >= _MIN_COLUMNS and HAS_PAIR_PRODUCTS
    if not suits or is_mostly_zero(X):
        return None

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
    gamma = float(kernel.gamma) * step**2
    if not (gamma < 1e20 and convert(0) and all(parallel_map(convert, tops[1:], threads))):
        return None
    rows = as_rows(np.empty((0, d)))._replace(
        indices=words.ravel(), squared_norms=gamma * words[:, -1]
    )
    return Formula(SQUARED_L2_OF_INTEGERS, EXP, gamma=gamma), rows
