"""The kernel matrix of a set of rows, which is all that the solver sees of a kernel.

It is never stored. It gives blocks, its diagonal, products with vectors, and bounds on rounding.
To add a kernel, see docs/architecture.md.
"""

import math
import threading
from functools import partial

import numpy as np

from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.kernel.formula import SQUARED_L2_BY_DOT, Formula
from separatrix._models.kernel.integer_rows import as_integers
from separatrix._models.kernel.kernels import Kernel, PreparedSamples
from separatrix._models.kernel.tiles import (
    NO_MATVEC,
    NO_SPARSE_PRODUCT,
    MatVec,
    Scratch,
    SparseProduct,
    Store,
    evaluate,
    new_scratch,
)
from separatrix._numerics.rows import DenseOrCSR
from separatrix._runtime.cached import cached_property
from separatrix._runtime.monitor import Monitor
from separatrix._runtime.threads import parallel_map

# A symmetric product is always split this many ways, so its rounding does not depend on threads.
_PARTS = 8
# The most columns and rows of one compiled call. This many rows fit in the L3 cache.
_COLUMNS, _ROWS = 256, 1536
# The least work, in estimated nanoseconds, for which a thread is worth its overhead.
_WORK_PER_THREAD = 3e5


class KernelMatrix(PreparedSamples):
    """K[i, j] is the kernel's value on rows i and j. Any thread may call any method."""

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        order: Ints | None = None,
        threads: int = 1,
        zero_sum: bool = False,
    ) -> None:
        order_or_all = np.arange(X.shape[0]) if order is None else order
        integers = as_integers(kernel, X, order_or_all, threads)
        super().__init__(kernel, X, order_or_all[:1] if integers else order, threads, zero_sum)
        self.is_integer = integers is not None
        self.formula, self.rows = integers or (self.formula, self.rows)
        self.n_features: int = self.rows.dense.shape[1]
        per_number = 0.0125 if integers else 0.045 if self.rows.is_sparse else 0.021
        # Estimated nanoseconds for one value in float32.
        self.entry_cost = 1.0 if self.is_precomputed else 0.5 + per_number * self.rows.mean_length
        self._threads, self._local, self._lock = threads, threading.local(), threading.Lock()
        self._rows32: DenseOrCSR | None = None

    def block(self, rows: Ints, columns: Ints, use_float32: bool = False) -> Floats:
        """Return K[rows, columns]."""
        formula, data, scratch = self.compiled_arguments(use_float32)
        out = np.empty((len(rows), len(columns)), data.dense.dtype)
        store = Store(np.arange(len(rows)), out.ravel(), len(columns))
        evaluate(formula, data, columns, data, rows, scratch, NO_MATVEC, NO_SPARSE_PRODUCT, store)
        return out

    def diagonal(self, rows: Ints) -> Floats:
        """Return K[i, i] for these rows, rounded exactly as `block` rounds it."""
        groups = np.array_split(rows, -(-len(rows) // 32))
        return np.concatenate([self.block(group, group).diagonal() for group in groups])

    def matvec(
        self,
        rows: Ints,
        columns: Ints,
        beta: Floats,
        threads: int,
        monitor: Monitor,
        use_float32: bool = False,
    ) -> Floats:
        """Return K[rows, columns] β."""
        n, out = len(rows), np.zeros(len(rows))
        threads = _useful_threads(threads, n * len(columns) * self.entry_cost)
        height = 1 + n // (threads * (1 + n // (threads * _ROWS)))

        def multiply(start: int) -> None:
            part = slice(start, start + height)
            for left in range(0, len(columns), 4 * _COLUMNS):
                band = slice(left, left + 4 * _COLUMNS)
                product = MatVec(beta[band], out[part])
                self._multiply(monitor, use_float32, rows[part], columns[band], product)

        parallel_map(multiply, range(0, n, height), threads, monitor.cancel)
        return out

    def symmetric_matvec(self, rows: Ints, beta: Floats, threads: int, monitor: Monitor) -> Floats:
        """Return K[rows, rows] β in float64. Where β is non-zero, each value is used twice."""
        support, others = np.flatnonzero(beta), np.flatnonzero(beta == 0)
        vectors, beta, m = rows[support], beta[support], len(support)
        work = m * m * self.entry_cost
        if work < _WORK_PER_THREAD:
            return self.matvec(rows, vectors, beta, threads, monitor)
        width = min(32 * (1 + m // 1024), _COLUMNS)
        lefts, one_column = range(0, m, width), (np.arange(_ROWS + 1), np.zeros(_ROWS, np.int64))
        multiply = partial(self._multiply, monitor, False)

        def partial_sum(first: int) -> Floats:
            f = np.zeros(m)
            for left in lefts[first::_PARTS]:
                band = slice(left, left + width)
                multiply(vectors[band], vectors[band], MatVec(beta[band], f[band]))
                for start in range(band.stop, m, _ROWS):
                    below = slice(start, start + _ROWS)
                    transposed = SparseProduct(*one_column, beta[below], f[band], 0)
                    product = MatVec(beta[band], f[below])
                    multiply(vectors[below], vectors[band], product, transposed)
            return f

        parts, out = range(min(len(lefts), _PARTS)), np.empty(len(rows))
        sums = parallel_map(partial_sum, parts, _useful_threads(threads, work), monitor.cancel)
        out[support] = sum(sums)
        out[others] = self.matvec(rows[others], vectors, beta, threads, monitor)
        return out

    def features(self, rows: Ints) -> Matrix:
        """Return the X for which K[rows, rows] = XXᵀ. Only for the linear kernel."""
        X = self.rows.matrix()
        return X if np.array_equal(rows, np.arange(X.shape[0])) else X[rows]

    def compiled_arguments(self, use_float32: bool) -> tuple[Formula, DenseOrCSR, Scratch]:
        """Return what `tiles.evaluate` needs of this matrix, with the calling thread's scratch."""
        data = self._rows_in_float32() if use_float32 else self.rows
        scratch = vars(self._local).setdefault("scratch", {})
        if use_float32 not in scratch:
            scratch[use_float32] = new_scratch(self.formula, data)
        return self.formula, data, scratch[use_float32]

    def is_convex_on(self, rows: Ints) -> bool:
        known = self.function.is_convex_at_zero_sum
        return is_convex_on(self.rows.dense, rows) if known is None else known

    def magnitude(self, rows: Ints) -> float:
        """Return a positive bound on |K[rows, rows]|."""
        return max(float(self.value_bounds[rows].max()), 1e-290)

    @cached_property
    def value_bounds(self) -> Floats:
        """A bound on the values of each row."""
        return self.function.value_bounds(self.rows)

    @cached_property
    def error_in_ulps(self) -> Floats:
        """The error of each row's values in float64, in ulps of its bound.

        A distance that comes from products has the rounding of ‖x‖², however small it is itself.
        One between centred rows has that of ‖x‖.
        """
        norms = np.maximum(self.rows.squared_norms, 1.0)
        if self.is_exact or not self.function.is_shift_invariant:
            return np.ones(len(norms))
        return norms if self.formula.base_op == SQUARED_L2_BY_DOT else np.sqrt(norms)

    @cached_property
    def float32_errors(self) -> Floats:
        """The error of each row's values in float32. A sum of d terms may have √d + 4 ulps."""
        if self.is_exact:
            return np.full(len(self.rows.squared_norms), np.inf)
        if self.is_integer:  # Only the exponential rounds.
            return np.full(len(self.rows.squared_norms), 2.0**-21)
        relative = 2.0**-24 * (math.sqrt(self.rows.mean_length) + 4)
        return relative * self.function.error_amplification(self.rows, self.formula) + 1e-37

    def _rows_in_float32(self) -> DenseOrCSR:
        with self._lock:  # A cached property would let each thread make a copy of its own.
            if self._rows32 is None:
                self._rows32 = self.rows.to_float32(self._threads)
            return self._rows32

    def _multiply(
        self,
        monitor: Monitor,
        use_float32: bool,
        rows: Ints,
        columns: Ints,
        product: MatVec,
        transposed: SparseProduct = NO_SPARSE_PRODUCT,
    ) -> None:
        monitor.check()
        formula, data, scratch = self.compiled_arguments(use_float32)
        # It is in the data's type, so that `evaluate` is compiled only once.
        no_store = Store(rows[:0], data.squared_norms, 0)
        evaluate(formula, data, rows, data, columns, scratch, product, transposed, no_store)


def _useful_threads(threads: int, work: float) -> int:
    return max(1, min(threads, int(work / _WORK_PER_THREAD)))


def is_convex_on(K: Floats, rows: Ints, zero_sum: bool = True) -> bool:
    """Tell whether βᵀKβ ≥ 0, up to rounding, for every β on these rows, or those of `zero_sum`.

    The test is a Cholesky factorisation, so past 5,000 rows it is not tried and the answer is no.
    """
    if len(rows) > 5000:
        return False
    block = K[np.ix_(rows, rows)]
    rounding = 64 * len(rows) * np.finfo(float).eps * np.abs(block).max()
    if zero_sum:
        block -= block.mean(axis=0)
        block -= block.mean(axis=1, keepdims=True)
    block.flat[:: len(rows) + 1] += rounding + np.finfo(float).tiny
    try:
        np.linalg.cholesky(block)
    except np.linalg.LinAlgError:
        return False
    return True
