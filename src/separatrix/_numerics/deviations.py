"""Median-centred rows z = x − median for linear programmes, and the check of their dual solutions.

Weights u ≥ 0 with Σ u y z = 0 prove that no hyperplane separates the classes (Gordan's theorem).
An LP solver resolves about nine digits of each column, so one outlier can hide the differences
between all the other rows. The residual of Σ u y z is therefore measured relative to the cells
that u uses. If it is too large, u is refined in float64, or those columns are rescaled by their
median magnitude and the programme is solved again.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats, Matrix
from separatrix._numerics.linear_algebra import column_spreads
from separatrix._numerics.rows import shifted, to_dense_or_csr
from separatrix._runtime.cached import cached_property

# The largest dense system that is solved to refine a dual solution.
_MAX_REFINEMENT_SIZE = 10**6


class Scaled(NamedTuple):
    """The rows (z / units, 1) / lengths, in which no entry exceeds 1."""

    A: Matrix
    units: Floats
    lengths: Floats


class MedianCentredRows:
    """Without `centred` there is no intercept: z = x, and the last entry of a scaled row is 0."""

    def __init__(self, X: Matrix, centred: bool) -> None:
        X = to_dense_or_csr(X, as_sparse=True)
        self.centre = _medians(X) if centred else np.zeros(X.shape[1])
        self.Z = shifted(X, self.centre)
        self.Z.eliminate_zeros()
        self._largest, self._centred = column_spreads(self.Z), centred
        if len(bad := np.flatnonzero(np.isinf(self._largest))):
            raise DataError(
                f"The range of column {bad[0]} (counting from 0) is more than float64 can hold."
                " Scale it down."
            )

    @cached_property
    def _median_magnitudes(self) -> Floats:
        """Each column's median |z|, among those that are not zero."""
        sizes, columns = np.abs(self.Z.data), self.Z.indices
        counts = np.bincount(columns, minlength=len(self.centre))
        middles = np.cumsum(counts) - counts + (counts - 1) // 2
        magnitudes = np.ones(len(counts))
        magnitudes[counts > 0] = sizes[np.lexsort((sizes, columns))[middles[counts > 0]]]
        return np.asarray(np.maximum(magnitudes, 1e-290 * self._largest))  # to keep ratios finite

    def relative_residual(self, signed: Floats) -> Floats:
        """Return each column's relative residual of Σ u y z = 0, given the weights u y.

        It is relative to the weighted mean of |z|, or to the median |z| if that is larger.
        """
        weights = signed / (np.abs(signed).sum() or 1.0)
        return np.asarray(np.abs(weights @ self.Z) / self._sizes(weights))

    def balanced(self, u: Floats, y: Floats, upper: Floats | float = np.inf) -> Floats:
        """Refine u by least squares, to account for small cells that the LP solver took for zero.

        Each weight moves in proportion to its distance from a bound, and 0 ≤ u ≤ `upper` holds.
        """
        slack = np.minimum(u, upper - u)
        free = np.flatnonzero(slack > 0)
        if not 0 < len(free) * len(self.centre) <= _MAX_REFINEMENT_SIZE:
            return u
        sizes, ones = self._sizes(u / u.sum()), np.full(len(u), float(self._centred))
        A = np.column_stack([self.Z[free].toarray() / sizes, ones[free]]).T * (slack * y)[free]
        excess = np.append((u * y) @ self.Z / sizes, (u * y) @ ones)
        refined = u.copy()
        refined[free] -= slack[free] * np.linalg.lstsq(A, excess, rcond=None)[0]
        return np.clip(refined, 0.0, upper)

    def _sizes(self, weights: Floats) -> Floats:
        return np.asarray(np.maximum(np.abs(weights) @ abs(self.Z), self._median_magnitudes))

    def scaled(self, by_median: Array) -> Scaled:
        """Scale each column by its largest |z| or, where `by_median` is set, by its median |z|."""
        units = (
            np.where(by_median, self._median_magnitudes, self._largest)
            if by_median.any()
            else self._largest
        )
        A = sparse.hstack([self.Z, np.full((self.Z.shape[0], 1), float(self._centred))], "csr")
        A.data /= np.append(units, 1.0)[A.indices]
        lengths = np.maximum(abs(A).max(axis=1).toarray().ravel(), 1.0)
        A.data /= np.repeat(lengths, np.diff(A.indptr))
        return Scaled(A, units, lengths)


def _medians(X: Matrix) -> Floats:
    """Return each column's lower median, or zero for a column that is mostly zero."""
    n, d = X.shape
    full, medians = np.flatnonzero(2 * np.bincount(X.indices, minlength=d) >= n), np.zeros(d)
    medians[full] = np.partition(X[:, full].toarray(), (n - 1) // 2, axis=0)[(n - 1) // 2]
    return medians
