"""The basis in which the curves are fitted and penalised.

Each knot has a position from 0 to 1: the mean of its rank among the rows and its rank among the
distinct values. So a value that most rows share takes little room from the others.

A curve with m knots has m basis functions: a straight line in the value, a straight line in the
position, and a hat for each inner knot. The first hat spans the whole range, the next two a half
each, and so on (the Faber-Schauder system). A row therefore meets only about log₂ m of them.

Each function has a scale, which is the prior standard deviation of its coefficient. The scales
of a Brownian motion in the position would penalise the integral of the squared slope. Ours start a
little larger for the narrow hats, so that a spike costs less.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from separatrix._core.errors import DataError
from separatrix._core.types import Floats, Ints, Matrix
from separatrix._models.linear.additive.model import curve_slices, interpolation_matrix
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.cached import cached_property

# The scales of a column without a curve, and of a line that rises by 1 per standard deviation.
_LINEAR_SCALE, _TREND_SCALE = 0.25, 0.15
# A hat's scale grows as its width to this power. For a Brownian motion it would be ½.
_HURST_EXPONENT = 0.35
# More mostly zero columns than this are taken for a sparse block, such as word counts.
_MAX_SPARSE_CURVES = 100
# Curves get fewer knots if they would have more weights than this, or more entries in the design.
_MAX_WEIGHTS, _MAX_ENTRIES = 4000, 2**24
_MIN_KNOTS = 3


class _Functions(NamedTuple):
    values: Matrix  # at each knot, of each basis function
    depths: Ints  # 0 for the two lines, 1 for the widest hat, and so on
    variances: Floats  # under a Brownian motion


@dataclass(frozen=True, eq=False)
class Basis:
    """Its features are X's columns, zeroed where they have a curve, and then one for each knot."""

    knot_columns: Ints
    knots: Floats
    positions: Floats

    @classmethod
    def fit(cls, X: Matrix, s: Floats, max_knots: int, n_scores: int) -> tuple[Self, Floats]:
        """Return the basis for rows with weights s, and the first scales of its features."""
        X, (n, d) = sparse.csc_array(X) if sparse.issparse(X) else X, X.shape
        columns = _curved_columns(X, s)
        count = max(len(columns), 1)
        levels = min(_MAX_ENTRIES // (n * count) - 2, 30)
        affordable = min(_MAX_WEIGHTS // (count * n_scores), 2 ** max(levels, 0)) + 1
        size = min(max_knots, max(affordable, _MIN_KNOTS))
        cells = (to_dense_or_csr(X[:, [j]], as_sparse=False)[:, 0] for j in columns)
        curves = [_place_knots(x, s, size, j) for j, x in zip(columns, cells, strict=True)]
        knot_columns = np.repeat(columns, [len(curve[0]) for curve in curves]).astype(np.int64)
        basis = cls(knot_columns, *(np.hstack([[], *(c[k] for c in curves)]) for k in (0, 1)))
        hats = (4 * basis._functions.variances) ** _HURST_EXPONENT / 2
        scales = np.where(basis.depths > 0, hats, 1.0)
        scales[basis._ends[0]] = [_TREND_SCALE / deviation for _, _, deviation in curves]
        return basis, np.append(np.full(d, _LINEAR_SCALE), scales)

    @property
    def depths(self) -> Ints:
        return self._functions.depths

    def features(self, X: Matrix) -> Matrix:
        """Return the unscaled features, as a CSR array."""
        linear = to_dense_or_csr(X, as_sparse=True).copy()
        linear.data[np.isin(linear.indices, self.knot_columns, kind="table")] = 0
        linear.eliminate_zeros()
        curves = interpolation_matrix(X, self.knot_columns, self.knots) @ self._functions.values
        curves.sort_indices()
        return sparse.hstack([linear, curves], "csr")

    def heights(self, coef: Floats) -> Floats:
        """Return the heights that these coefficients give. Each curve starts at 0."""
        return np.ascontiguousarray(coef @ self._functions.values.T)

    def least_norm_weights(self, heights: Floats, scales: Floats) -> Floats:
        """Return the least weights of the scaled functions that give each curve its shape."""
        weights = np.empty_like(heights)
        for curve in curve_slices(self.knot_columns):
            values = self._functions.values[curve, curve].toarray() * scales[curve]
            rises = heights[:, curve] - heights[:, [curve.start]]
            weights[:, curve] = np.linalg.lstsq(values[1:], rises.T[1:])[0].T
        return weights

    @cached_property
    def _ends(self) -> tuple[Ints, Ints]:
        """The first and last knot of each curve, which stand for its two lines."""
        starts = np.flatnonzero(np.diff(self.knot_columns, prepend=-1, append=-1))
        return starts[:-1], starts[1:] - 1

    @cached_property
    def _functions(self) -> _Functions:
        """Build all the curves at once. Each round splits every interval near its middle."""
        (low, high), x, m = self._ends, self.knots, len(self.knots)
        curve = np.repeat(np.arange(len(low)), high - low + 1)
        first, last, each = low[curve], high[curve], np.arange(m)
        trend = (x - x[first]) / (x[last] - x[first])
        entries: list[tuple[Floats, Ints, Ints]] = [(trend, each, first)]
        entries.append((self.positions, each, last))
        depths, variances = np.zeros(m, np.int64), np.ones(m)
        u = self.positions + 2 * curve  # This rises through all the curves.
        while (is_split := high - low > 1).any():
            low, high = low[is_split], high[is_split]
            centre = (u[low] + u[high]) / 2
            above = np.searchsorted(u, centre)
            nearest = above - (centre - u[above - 1] < u[above] - centre)
            middle = np.clip(nearest, low + 1, high - 1)
            nodes = np.column_stack([low, middle, high])
            hats = np.interp(u, u[nodes.ravel()], np.tile([0.0, 1.0, 0.0], len(low)))
            inside = np.flatnonzero(hats)
            entries.append((hats[inside], inside, middle[np.searchsorted(high, inside)]))
            depths[middle] = len(entries) - 2
            variances[middle] = 1 / (1 / (u[middle] - u[low]) + 1 / (u[high] - u[middle]))
            low, high = nodes[:, :2].ravel(), nodes[:, 1:].ravel()
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        matrix = sparse.csr_array((values, (rows, columns)), (m, m))
        matrix.eliminate_zeros()
        return _Functions(matrix, depths, variances)


def _curved_columns(X: Matrix, s: Floats) -> Ints:
    """Return the columns that have three or more values, unless they belong to a sparse block."""
    low, high = (
        to_dense_or_csr(end, as_sparse=False).ravel() for end in (X.min(axis=0), X.max(axis=0))
    )
    if sparse.issparse(X):
        column = np.repeat(np.arange(X.shape[1]), np.diff(X.indptr))
        is_inner = (low[column] < X.data) & (X.data < high[column])
        is_curved = np.bincount(column[is_inner], minlength=len(low)) > 0
        is_curved |= (low < 0) & (high > 0) & (np.diff(X.indptr) < X.shape[0])
    else:
        is_curved = ((low < X) & (high > X)).any(axis=0)
    columns = np.flatnonzero(is_curved)
    is_sparse = s @ (X[:, columns] != 0) < s.sum() / 2
    return columns[~is_sparse] if is_sparse.sum() > _MAX_SPARSE_CURVES else columns


def _place_knots(x: Floats, s: Floats, size: int, column: int) -> tuple[Floats, Floats, float]:
    """Return knots at even positions, those positions, and x's deviation over its range."""
    values, inverse = np.unique(x, return_inverse=True)
    if not np.isfinite(span := values[-1] - values[0]):
        raise DataError(f"Column {column} spans more than float64 holds. Scale it down.")
    weights, ranks = np.bincount(inverse, s), np.arange(len(values))
    row_ranks = np.append(0, np.cumsum(weights[1:] / 2 + weights[:-1] / 2))
    positions = (row_ranks / row_ranks[-1] + ranks / ranks[-1]) / 2
    shares, z = weights / weights.sum(), (values - values[0]) / span
    deviation = max(float(np.sqrt(shares @ (z - shares @ z) ** 2)), 1e-3)
    if len(values) > size:
        ranks = np.unique(np.rint(np.interp(np.linspace(0, 1, size), positions, ranks))).astype(int)
    return values[ranks], positions[ranks], deviation
