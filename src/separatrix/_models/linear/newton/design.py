"""The matrix Z on which linear models are fitted: X centred and scaled, then a column of ones.

Scales are powers of two, so weights map back exactly. The centre is a winsorised mean of a few
rows: it need only be near the bulk of the data, and an outlier must not drag it away.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._models.linear.newton.spans import span
from separatrix._numerics.rows import Rows, as_rows, in_layout, is_mostly_zero, shifted
from separatrix._runtime.cached import cached_property
from separatrix._runtime.jit import jit

_SAMPLE_ROWS = 96
_FAR = 10  # times the spread


@dataclass(frozen=True)
class Design:
    """Z = [(X − centre)[:, columns] / scale, 1] @ mixing. The ones and `mixing` are optional.

    "Centred weights" are in X's units, with a last column for the score at the centre.
    """

    rows: Rows
    centre: Floats
    columns: Ints
    scale: Floats
    intercept: bool
    mixing: Floats | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.norms), self.rows.dense.shape[1]

    @cached_property
    def matrix(self) -> Matrix:
        return self.rows.matrix()

    def centred_weights(self, theta: Floats) -> Floats:
        if self.mixing is not None:
            theta = theta @ self.mixing.T
        weights = np.zeros((len(theta), len(self.centre) + 1))
        weights[:, self.columns] = theta[:, : len(self.columns)] / self.scale
        if self.intercept:
            weights[:, -1] = theta[:, -1]
        return weights

    def theta_of(self, weights: Floats) -> Floats:
        """Invert `centred_weights`, for the columns that Z has."""
        theta = np.hstack(
            [weights[:, self.columns] * self.scale, weights[:, -1:][:, : self.intercept]]
        )
        return theta if self.mixing is None else np.linalg.solve(self.mixing, theta.T).T.copy()

    def with_columns(self, kept: Ints, mixing: Floats | None) -> "Design":
        """Keep some of Z's columns, the ones among them, and mix them if asked."""
        Z = self.matrix[:, kept] if mixing is None else self.matrix[:, kept] @ mixing
        own = kept[: len(kept) - self.intercept]
        return replace(
            self, rows=rows_of(Z), columns=self.columns[own], scale=self.scale[own], mixing=mixing
        )


def rows_of(Z: Matrix) -> Rows:
    return as_rows(Z.sorted_indices() if sparse.issparse(Z) else Z)


def uncentred(weights: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and intercepts that centred weights stand for."""
    coef = weights[:, :-1].copy()
    return coef, weights[:, -1] - coef @ centre


def centred(coef: Floats, intercept: Floats, centre: Floats) -> Floats:
    return np.column_stack([coef, intercept + coef @ centre])


def standardise(X: Matrix, intercept: bool, strength: float, alike: bool = False) -> Design:
    """Build Z, for a penalty of this `strength` beside rows of mean weight 1.

    A column that the penalty holds near zero anyway is not scaled up. With `alike`, all columns
    share one scale.
    """
    n, d = X.shape
    if sparse.issparse(X) and not is_mostly_zero(X):
        X = in_layout(X, as_sparse=False)
    centre = _centre(X) if intercept else np.zeros(d)
    largest, squares = np.zeros(d), np.zeros(d)
    if sparse.issparse(X):
        X = _sparse_shifted(X, centre) if centre.any() else X
        values = _plain(X.data, np.float64)
        places = _plain(X.indices, np.int32).view(np.uint32)
        _sparse_sizes(values, places, largest, squares)
        columns = np.flatnonzero(largest != 0)
    else:
        X, columns = _plain(X, np.float64), np.arange(d)
        _dense_sizes(X, centre, largest, squares)
    if not np.isfinite(largest).all():
        raise DataError(f"Column {largest.argmax()} spans more than float64 holds. Scale it down.")
    scale = _scales(largest[columns], squares[columns] / n, strength / n, alike)
    if sparse.issparse(X):
        width, norms = len(columns) + intercept, np.empty(n)
        size, new_place = X.nnz + n * intercept, np.zeros(d, np.uint32)
        new_place[columns] = np.arange(len(columns))
        rows = Rows(
            np.empty((0, width)),
            np.empty(size),
            np.empty(size, np.uint32),
            np.zeros(n + 1, np.int64),
            norms,
        )
        starts = _plain(X.indptr, np.int64)
        _fill_sparse(values, places, starts, largest, new_place, 1 / scale, intercept, rows)
    else:
        rows = dense_rows(X, centre, scale, intercept)
    return Design(rows, centre, columns, scale, intercept)


def dense_rows(X: Floats, centre: Floats, scale: Floats, intercept: bool) -> Rows:
    """Return Z for all the columns of a dense X, in one pass."""
    Z, norms = np.empty((len(X), X.shape[1] + intercept)), np.empty(len(X))
    _fill_dense(_plain(X, np.float64), centre.copy(), 1 / scale, Z, norms)
    return Rows(Z, np.empty(0), np.empty(0, np.uint32), np.empty(0, np.int64), norms)


def _plain(array: Array, dtype: type) -> Array:
    """Return the one kind of array that the loops below are compiled for: C-ordered, read-only."""
    view: Array = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def _clip(values: Array, low: Array | int, high: Array | int) -> Array:
    """`np.clip` takes several times as long on a few numbers."""
    return np.asarray(np.minimum(np.maximum(values, low), high))


def _centre(X: Matrix) -> Floats:
    n, d = X.shape
    sample, full = X[:: 1 + n // _SAMPLE_ROWS], np.arange(d)
    if sparse.issparse(X):  # Shifting a column that has zeros would fill it, to no purpose.
        full = np.flatnonzero(np.bincount(sample.indices, minlength=d) == sample.shape[0])
        if len(full) == 0:
            return np.zeros(d)
        sample = sample[:, full].toarray()
    ordered, cut = np.sort(np.ascontiguousarray(sample), axis=0), (len(sample) + 5) // 8
    low, high = ordered[cut], ordered[-1 - cut]
    centre = np.zeros(d)
    centre[full] = _clip((_clip(ordered, low, high) / len(sample)).sum(axis=0), low, high)
    if sparse.issparse(X):  # Even a few zeros are filled only for an offset that would cost digits.
        is_indicator = (low == 1) & (high == 1)
        is_far = (np.abs(centre[full]) > _FAR * (high - low)) & ~is_indicator
        centre[full] *= is_far | (np.bincount(X.indices, minlength=d)[full] == n)
    return centre


def _sparse_shifted(X: Matrix, centre: Floats) -> Matrix:
    offsets = centre[X.indices]
    if np.count_nonzero(offsets != 0) < X.shape[0] * np.count_nonzero(centre != 0):
        return shifted(X, centre)
    return sparse.csr_array((X.data - offsets, X.indices, X.indptr), X.shape)  # Nothing fills in.


def _scales(largest: Floats, mean_squares: Floats, least_square: float, alike: bool) -> Floats:
    # Far from 1, the squares have overflowed or vanished.
    spread = np.where((largest > 1e-100) & (largest < 1e100), np.sqrt(mean_squares), largest)
    if alike and (top := spread.max(initial=0)) > 0:
        spread = np.array([top * np.linalg.norm(spread / top) / 3])
    spread = np.maximum(spread, 3 * math.sqrt(least_square))
    powers = np.ldexp(1.0, _clip(np.frexp(spread / math.sqrt(2))[1], -1000, 1000))
    return np.full(len(largest), powers)


@jit
def _dense_sizes(X: Floats, centre: Floats, largest: Floats, squares: Floats) -> None:
    for k in range(len(X)):
        for j in range(len(centre)):
            size = abs(X[k, j] - centre[j])
            largest[j] = size if size > largest[j] else largest[j]
            squares[j] += size * size


@jit
def _sparse_sizes(values: Floats, places: Array, largest: Floats, squares: Floats) -> None:
    for p in range(len(values)):
        j, size = places[p], abs(values[p])
        largest[j] = size if size > largest[j] else largest[j]
        squares[j] += size * size


@jit
def _fill_dense(X: Floats, centre: Floats, factor: Floats, Z: Floats, norms: Floats) -> None:
    for k in range(len(X)):
        z = Z[k]
        z[-1] = 1.0  # Overwritten if there is no intercept.
        for j in range(len(centre)):
            z[j] = (X[k, j] - centre[j]) * factor[j]
        norms[k] = np.dot(z, z)


@jit
def _fill_sparse(
    values: Floats,
    places: Array,
    starts: Ints,
    largest: Floats,
    new_place: Array,
    factor: Floats,
    intercept: bool,
    Z: Rows,
) -> None:
    new_values, new_places, q, one = Z.values, Z.columns, np.uint64(0), np.uint64(1)
    for k in range(len(Z.norms)):
        norm = 0.0
        for p in span(starts, k):
            if largest[places[p]] > 0:
                j = new_place[places[p]]
                z = values[p] * factor[j]
                new_values[q], new_places[q] = z, j
                norm += z * z
                q += one
        if intercept:
            new_values[q], new_places[q] = 1.0, len(factor)
            q += one
        Z.norms[k], Z.starts[k + 1] = norm + intercept, q
