"""Columns with missing cells, and sums over the rows of each class, dense or sparse alike."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._numerics.rows import to_dense_or_csr
from separatrix._runtime.cached import cached_property


def stored_values(X: Matrix) -> Floats:
    """Return the stored values of a matrix, without its implicit zeros."""
    return np.asarray(X.data if sparse.issparse(X) else X)


def with_stored(X: Matrix, values: Array) -> Matrix:
    """Return a matrix with the sparsity pattern of X, and these values."""
    if sparse.issparse(X):
        return sparse.csr_array((values, X.indices, X.indptr), X.shape)
    return values


def by_column(X: Matrix, values: Floats) -> Floats:
    """Broadcast a value for each column to the shape of `stored_values(X)`."""
    return np.asarray(values[X.indices] if sparse.issparse(X) else values)


@dataclass(frozen=True)
class MaskedMatrix:
    """`values` has 0 in the missing cells, and the sparse mask `missing` has 1 there."""

    values: Matrix
    missing: Matrix

    @classmethod
    def of(cls, X: Matrix) -> "MaskedMatrix":
        """Read NaN as missing."""
        is_missing = np.isnan(stored_values(X))
        if not is_missing.any():
            return cls(X, sparse.csr_array(X.shape))
        missing = sparse.csr_array(with_stored(X, is_missing.astype(np.float64)), copy=True)
        missing.eliminate_zeros()
        return cls(with_stored(X, np.where(is_missing, 0.0, stored_values(X))), missing)

    def map(self, function: Callable[[Floats], Floats]) -> Matrix:
        """Apply a function that keeps 0 at 0 to each cell."""
        return with_stored(self.values, function(stored_values(self.values)))

    def zero_missing(self, X: Matrix) -> Matrix:
        """Zero the cells of X that are missing here. X may be overwritten."""
        if self.missing.nnz == 0:
            return X
        if sparse.issparse(X):
            return X - X.multiply(self.missing)
        X[self.missing.nonzero()] = 0
        return X

    def observed_sum(self, terms: Floats) -> Floats:
        """Sum (classes, columns) terms over each row's observed columns."""
        return np.asarray(terms.sum(axis=1) - self.missing @ terms.T)

    def linear_scores(self, theta: Floats, terms: Floats) -> Floats:
        """Return Σ (θ x + term) over each row's observed columns, for each class."""
        return np.asarray(self.values @ theta.T + self.observed_sum(terms))


@dataclass(frozen=True)
class Membership:
    """The class and the weight of each row. The weights are positive."""

    codes: Ints
    weights: Floats
    count: int

    @cached_property
    def totals(self) -> Floats:
        return np.bincount(self.codes, self.weights, self.count).astype(np.float64)

    @cached_property
    def _members(self) -> Matrix:
        return self._weighted_members(self.weights)

    def _weighted_members(self, weights: Floats) -> Matrix:
        n = len(self.codes)
        return sparse.csc_array((weights, self.codes, np.arange(n + 1)), (self.count, n))

    def sums(self, X: Matrix, weights: Floats | None = None) -> Floats:
        """Return the weighted sum of each class's rows."""
        members = self._members if weights is None else self._weighted_members(weights)
        product = (members.tocsr() if sparse.issparse(X) else members) @ X
        return np.asarray(to_dense_or_csr(product, as_sparse=False))

    def unmasked_weight(self, mask: Matrix) -> Floats:
        """Return the weight, by class and column, of the cells that a 0/1 matrix leaves at 0."""
        if sparse.issparse(mask) and mask.nnz == 0:
            return np.repeat(self.totals[:, None], mask.shape[1], axis=1)
        rest = np.maximum(self.totals[:, None] - self.sums(mask), 0)
        # Rows are counted too, so that a rounding error is not mistaken for a small weight.
        rows = np.bincount(self.codes, minlength=self.count)[:, None]
        return np.where(self.sums(mask, np.ones(len(self.codes))) < rows, rest, 0.0)


def safe_divide(numerator: Floats, denominator: Floats, otherwise: Floats | float = 0.0) -> Floats:
    """Divide where the denominator is positive, and return `otherwise` elsewhere."""
    usable = denominator > 0
    return np.where(usable, numerator / np.where(usable, denominator, 1.0), otherwise)


def log_or_zero(values: Floats) -> Floats:
    """Return the logarithm of what is positive, and 0 for the rest."""
    return np.log(np.where(values > 0, values, 1.0))
