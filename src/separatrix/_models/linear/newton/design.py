"""The design matrix Z of a linear model: X centred and scaled, then a column of ones.

Scales are powers of two, so that weights map back exactly. The centre is a winsorised mean of a few
rows. It only needs to be near the bulk of the data, and outliers must not move it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.linear.newton.implicit import ImplicitMatrix
from separatrix._models.linear.newton.products import csr_row_range
from separatrix._numerics.precision import TSQR, hides_a_direction, scores_at, without_blurring
from separatrix._numerics.rows import DenseOrCSR, as_rows, is_mostly_zero, shifted, to_dense_or_csr
from separatrix._runtime.cached import cached_property
from separatrix._runtime.jit import jit
from separatrix._runtime.threads import parallel_map

_SAMPLE_ROWS = 96
_LARGE_OFFSET = 10  # an offset of this many spreads costs digits
# With fewer cells than this, a copy is small, and its products are a little quicker.
_MIN_IMPLICIT = 2**21
_SLICE_NUMBERS = 2**17


@dataclass(frozen=True)
class Design:
    """Z = [(X − centre)[:, columns] / scale, 1] @ whitening. The ones and whitening are optional.

    "Centred weights" are in X's units, with a last column for the score at the centre.
    """

    rows: DenseOrCSR
    centre: Floats
    columns: Ints
    scale: Floats
    intercept: bool
    whitening: Floats | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.squared_norms), self.rows.dense.shape[1]

    @cached_property
    def matrix(self) -> Matrix:
        return self.rows.matrix()

    def centred_weights(self, theta: Floats) -> Floats:
        if self.whitening is not None:
            theta = theta @ self.whitening.T
        weights = np.zeros((len(theta), len(self.centre) + 1))
        weights[:, self.columns] = theta[:, : len(self.columns)] / self.scale
        if self.intercept:
            weights[:, -1] = theta[:, -1]
        return weights

    def theta_of(self, weights: Floats) -> Floats:
        """Invert `centred_weights`, for the columns that Z has."""
        W, intercept = self.whitening, weights[:, -1:][:, : self.intercept]
        theta = np.hstack([weights[:, self.columns] * self.scale, intercept])
        return theta if W is None else np.linalg.solve(W, theta.T).T.copy()

    def resolves(self, X: Matrix, l1: float, l2: float, tsqr: TSQR | None = None) -> bool:
        """Tell whether a bound computed on Z can be trusted, under these penalties for each row."""
        sizes = np.abs(self.centre)
        sizes[self.columns] += self.scale
        return not hides_a_direction(X, sizes, max(l1 / 1e3, math.sqrt(l2) / 1e4), tsqr)

    def with_columns(self, kept: Ints, whitening: Floats | None) -> "Design":
        """Keep these columns of Z, which include any ones, and optionally whiten them."""
        Z = self.matrix[:, kept] if whitening is None else self.matrix[:, kept] @ whitening
        features = kept[: len(kept) - self.intercept]
        columns, scale = self.columns[features], self.scale[features]
        return Design(rows_of(Z), self.centre, columns, scale, self.intercept, whitening)


def rows_of(Z: Matrix) -> DenseOrCSR:
    return as_rows(Z.sorted_indices() if sparse.issparse(Z) else Z)


def uncentred(weights: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and intercepts that centred weights stand for."""
    coef = weights[:, :-1].copy()
    return coef, weights[:, -1] - coef @ centre


def centred(coef: Floats, intercept: Floats, centre: Floats) -> Floats:
    return np.column_stack([coef, scores_at(centre, coef, intercept)])


def standardise(
    X: Matrix, intercept: bool, strength: float, common_scale: bool = False, implicit_on: int = 0
) -> Design:
    """Build Z, given the penalty's `strength` for rows of mean weight 1.

    A caller that can take an `ImplicitMatrix` gives the threads on which to measure it.
    """
    n, d = X.shape
    if sparse.issparse(X) and not is_mostly_zero(X):
        X = to_dense_or_csr(X, as_sparse=False)
    centre = without_blurring(X, _centre(X)) if intercept else np.zeros(d)
    largest, squares = np.zeros(d), np.zeros(d)
    if sparse.issparse(X):
        X = _sparse_shifted(X, centre) if centre.any() else X
        values = _readonly(X.data, np.float64)
        indices = _readonly(X.indices, np.int32).view(np.uint32)
        _sparse_sizes(values, indices, largest, squares)
        columns = np.flatnonzero(largest != 0)
    else:
        X, columns = _readonly(X, np.float64), np.arange(d)
        _dense_sizes(X, centre, largest, squares)
    if not np.isfinite(largest).all():
        raise DataError(f"Column {largest.argmax()} spans more than float64 holds. Scale it down.")
    scale = _scales(largest[columns], squares[columns] / n, strength / n, common_scale)
    if sparse.issparse(X):
        width, norms = len(columns) + intercept, np.empty(n)
        size, new_index = X.nnz + n * intercept, np.zeros(d, np.uint32)
        new_index[columns] = np.arange(len(columns))
        csr = np.empty(size), np.empty(size, np.uint32), np.zeros(n + 1, np.int64)
        rows = DenseOrCSR(np.empty((0, width)), *csr, norms)
        starts = _readonly(X.indptr, np.int64)
        _fill_sparse(values, indices, starts, largest, new_index, 1 / scale, intercept, rows)
    else:
        is_implicit = implicit_on and X.size >= _MIN_IMPLICIT and _can_fold(centre, scale, strength)
        rows = dense_rows(X, centre, scale, intercept, implicit_on if is_implicit else 0)
    return Design(rows, centre, columns, scale, intercept)


def dense_rows(
    X: Floats, centre: Floats, scale: Floats, intercept: bool, implicit_on: int = 0
) -> DenseOrCSR:
    """Return Z for all the columns of a dense X. Given threads, it is an `ImplicitMatrix`."""
    Z: Any = ImplicitMatrix(_readonly(X, np.float64), centre.copy(), 1 / scale, intercept)
    if implicit_on:
        step = _SLICE_NUMBERS // X.shape[1] + 1
        parts = [Z.view(slice(top, top + step)) for top in range(0, len(X), step)]
        norms = np.concatenate(parallel_map(lambda part: part.stored()[1], parts, implicit_on))
    else:
        Z, norms = Z.stored()
    return DenseOrCSR(Z, np.empty(0), np.empty(0, np.uint32), np.empty(0, np.int64), norms)


def _can_fold(centre: Floats, scale: Floats, strength: float) -> bool:
    """Tell whether an `ImplicitMatrix` rounds far less than the penalty lets the bound resolve."""
    in_range = 1e-100 < scale.min() <= scale.max() < min(1e3 * math.sqrt(strength), 1e100)
    return bool(in_range and (np.abs(centre) <= _LARGE_OFFSET * scale).all())


def _readonly(array: Array, dtype: type) -> Array:
    """Return a C-ordered, read-only view, so that the loops below are compiled only once."""
    view: Array = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def _clip(values: Array, low: Array | int, high: Array | int) -> Array:
    """`np.clip` takes several times as long on a few numbers."""
    return np.asarray(np.minimum(np.maximum(values, low), high))


def _centre(X: Matrix) -> Floats:
    n, d = X.shape
    sample, full = X[:: 1 + n // _SAMPLE_ROWS], np.arange(d)
    if sparse.issparse(X):  # Centring a column that has zeros would make it dense.
        full = np.flatnonzero(np.bincount(sample.indices, minlength=d) == sample.shape[0])
        if len(full) == 0:
            return np.zeros(d)
        sample = sample[:, full].toarray()
    ordered, cut = np.sort(np.ascontiguousarray(sample), axis=0), (len(sample) + 5) // 8
    low, high = ordered[cut], ordered[-1 - cut]
    centre = np.zeros(d)
    centre[full] = _clip((_clip(ordered, low, high) / len(sample)).sum(axis=0), low, high)
    if sparse.issparse(X):  # Fill in zeros only where the offset would cost digits.
        is_indicator = (low == 1) & (high == 1)
        is_large = (np.abs(centre[full]) > _LARGE_OFFSET * (high - low)) & ~is_indicator
        centre[full] *= is_large | (np.bincount(X.indices, minlength=d)[full] == n)
    return centre


def _sparse_shifted(X: Matrix, centre: Floats) -> Matrix:
    offsets = centre[X.indices]
    if np.count_nonzero(offsets != 0) < X.shape[0] * np.count_nonzero(centre != 0):
        return shifted(X, centre)
    return sparse.csr_array((X.data - offsets, X.indices, X.indptr), X.shape)  # No fill-in.


def _scales(
    largest: Floats, mean_squares: Floats, strength_per_row: float, common_scale: bool
) -> Floats:
    # Far from 1, the squares have overflowed or vanished.
    spread = np.where((largest > 1e-100) & (largest < 1e100), np.sqrt(mean_squares), largest)
    if common_scale and (top := spread.max(initial=0)) > 0:
        spread = np.array([top * np.linalg.norm(spread / top) / 3])
    return np.full(len(largest), power_of_two_scales(spread, strength_per_row))


def power_of_two_scales(spread: Floats, strength_per_row: float) -> Floats:
    """Round spreads to powers of two. A column that the penalty dominates is not scaled up."""
    spread = np.maximum(spread, 3 * math.sqrt(strength_per_row))
    return np.asarray(np.ldexp(1.0, _clip(np.frexp(spread / math.sqrt(2))[1], -1000, 1000)))


@jit
def _dense_sizes(X: Floats, centre: Floats, largest: Floats, squares: Floats) -> None:
    for k in range(len(X)):
        for j in range(len(centre)):
            size = abs(X[k, j] - centre[j])
            largest[j] = size if size > largest[j] else largest[j]
            squares[j] += size * size


@jit
def _sparse_sizes(values: Floats, indices: Array, largest: Floats, squares: Floats) -> None:
    for p in range(len(values)):
        j, size = indices[p], abs(values[p])
        largest[j] = size if size > largest[j] else largest[j]
        squares[j] += size * size


@jit
def _fill_sparse(
    values: Floats,
    indices: Array,
    starts: Ints,
    largest: Floats,
    new_index: Array,
    factor: Floats,
    intercept: bool,
    Z: DenseOrCSR,
) -> None:
    new_values, new_indices, q, one = Z.data, Z.indices, np.uint64(0), np.uint64(1)
    for k in range(len(Z.squared_norms)):
        norm = 0.0
        for p in csr_row_range(starts, k):
            if largest[indices[p]] > 0:
                j = new_index[indices[p]]
                z = values[p] * factor[j]
                new_values[q], new_indices[q] = z, j
                norm += z * z
                q += one
        if intercept:
            new_values[q], new_indices[q] = 1.0, len(factor)
            q += one
        Z.squared_norms[k], Z.indptr[k + 1] = norm + intercept, q
