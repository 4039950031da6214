"""Rows z = x − median, as a linear programme takes them, and the test of a proof Σ u y z = 0.

A programme sees about nine digits of each column. Beside one far cell, those can miss all that
tells the other rows apart. So a proof is judged by the sizes of the cells that it uses, and one
that fails is mended in float64, or else its columns are looked at again, closely.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from separatrix._core.errors import DataError
from separatrix._core.types import Array, Floats, Matrix
from separatrix._numerics.linear_algebra import column_spreads
from separatrix._numerics.rows import in_layout, shifted
from separatrix._runtime.cached import cached_property

# The largest dense system that is solved to mend a proof.
_MOST_CELLS = 10**6


class Scaled(NamedTuple):
    """The rows (z / units, 1) / lengths, in which no entry exceeds 1."""

    A: Matrix
    units: Floats
    lengths: Floats


class Deviations:
    """Without `centred` there is no intercept: z = x, and the last entry of a scaled row is 0."""

    def __init__(self, X: Matrix, centred: bool) -> None:
        X = in_layout(X, as_sparse=True)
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
    def _typical(self) -> Floats:
        """Each column's median |z|, among those that are not zero."""
        sizes, columns = np.abs(self.Z.data), self.Z.indices
        counts = np.bincount(columns, minlength=len(self.centre))
        middles = np.cumsum(counts) - counts + (counts - 1) // 2
        typical = np.ones(len(counts))
        typical[counts > 0] = sizes[np.lexsort((sizes, columns))[middles[counts > 0]]]
        return np.asarray(np.maximum(typical, 1e-290 * self._largest))  # to keep ratios finite

    def imbalance(self, signed: Floats) -> Floats:
        """Return, for weights u y, by what share each column's cells must move to balance.

        It is a share of each cell's |z|, or of a typical one if that is more.
        """
        shares = signed / (np.abs(signed).sum() or 1.0)
        return np.asarray(np.abs(shares @ self.Z) / self._sizes(shares))

    def balanced(self, u: Floats, y: Floats, most: Floats | float = np.inf) -> Floats:
        """Return 0 ≤ u ≤ `most`, mended for the small cells that a programme takes for zero.

        Each weight moves in proportion to its room, so those at a bound stay there.
        """
        room = np.minimum(u, most - u)
        free = np.flatnonzero(room > 0)
        if not 0 < len(free) * len(self.centre) <= _MOST_CELLS:
            return u
        sizes, ones = self._sizes(u / u.sum()), np.full(len(u), float(self._centred))
        A = np.column_stack([self.Z[free].toarray() / sizes, ones[free]]).T * (room * y)[free]
        excess = np.append((u * y) @ self.Z / sizes, (u * y) @ ones)
        mended = u.copy()
        mended[free] -= room[free] * np.linalg.lstsq(A, excess, rcond=None)[0]
        return np.clip(mended, 0.0, most)

    def _sizes(self, shares: Floats) -> Floats:
        return np.asarray(np.maximum(np.abs(shares) @ abs(self.Z), self._typical))

    def scaled(self, close: Array) -> Scaled:
        """Measure columns by their largest |z|, or those marked `close` by a typical one."""
        units = np.where(close, self._typical, self._largest) if close.any() else self._largest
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
