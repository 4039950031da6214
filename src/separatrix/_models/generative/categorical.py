"""Columns whose values are categories.

A category's key is the complex number column + i·value, so that one sorted array holds the keys
of every column. The category 0 is counted by subtraction, which keeps sparse input sparse.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._formats.model_file.schema import INTEGERS, Shaped, stored
from separatrix._models.generative.density import Density, Options
from separatrix._models.generative.masked import MaskedMatrix, Membership, with_stored


@stored("GenerativeFrequencies")
@dataclass(frozen=True)
class CategoryCounts:
    columns: Annotated[Ints, Shaped("c", INTEGERS)]  # of each category
    values: Annotated[Floats, Shaped("c")]
    counts: Annotated[Floats, Shaped("k c", ge=0)]

    def merged(self, other: "CategoryCounts") -> "CategoryCounts":
        parts = [(part.columns + 1j * part.values, part.counts) for part in (self, other)]
        keys = np.union1d(parts[0][0], parts[1][0])
        counts = np.zeros((len(self.counts), len(keys)))
        for selected, weight in parts:
            counts[:, np.searchsorted(keys, selected)] += weight
        return CategoryCounts(keys.real.astype(np.int64), keys.imag.copy(), counts)


def _entries(cells: MaskedMatrix) -> tuple[Matrix, Array]:
    """Return a 0/1 matrix of the cells that are observed and not zero, and their categories."""
    X = sparse.csr_array(cells.values, copy=True)
    X.eliminate_zeros()
    return with_stored(X, np.ones(X.nnz)), X.indices + 1j * X.data


@stored("GenerativeCategorical")
@dataclass(frozen=True)
class Categorical(Density):
    columns: Annotated[Ints, Shaped("c", INTEGERS)]
    values: Annotated[Floats, Shaped("c")]
    shares: Annotated[Floats, Shaped("k c", gt=0)]  # the probability of each category

    @classmethod
    def summarise(
        cls, cells: MaskedMatrix, classes: Membership, options: Options
    ) -> CategoryCounts:
        mask, keys = _entries(cells)
        keys, indices = np.unique(keys, return_inverse=True)
        indicators = (mask.data, indices, mask.indptr)
        counts = classes.sums(sparse.csr_array(indicators, (mask.shape[0], len(keys))))
        zeros = classes.unmasked_weight(mask + cells.missing)
        with_zeros = np.flatnonzero(zeros.any(axis=0))
        return CategoryCounts(keys.real.astype(np.int64), keys.imag, counts).merged(
            CategoryCounts(with_zeros, np.zeros(len(with_zeros)), zeros[:, with_zeros])
        )

    @classmethod
    def estimate(cls, statistics: CategoryCounts, options: Options) -> Self:
        counts = statistics.counts + options.alpha
        totals = np.array(
            [np.bincount(statistics.columns, row)[statistics.columns] for row in counts]
        )
        return cls(statistics.columns, statistics.values, counts / totals)

    def _log_probabilities(self, keys: Array) -> Floats:
        """Return these categories' log probabilities by class. An unseen one gets 0."""
        return np.asarray(self._log_table[self._indices(keys)])

    @property
    def _log_table(self) -> Floats:
        return np.vstack([np.log(self.shares.T), np.zeros(len(self.shares))])

    def _indices(self, keys: Array) -> Ints:
        known = np.append(self.columns + 1j * self.values, np.inf)
        indices = np.searchsorted(known, keys)
        return np.where(known[indices] == keys, indices, len(self.values))

    def scores(self, cells: MaskedMatrix) -> Floats:
        (mask, keys), (n, d) = _entries(cells), cells.values.shape
        zero = self._log_probabilities(np.arange(d) + 0j)
        parts = (mask.data, self._indices(keys), mask.indptr)
        indicators = sparse.csr_array(parts, (n, len(self.values) + 1))
        return np.asarray(indicators @ self._log_table + cells.observed_sum(zero.T) - mask @ zero)

    def weights(self) -> tuple[Floats, Floats]:
        return np.log(self.shares), np.zeros(len(self.shares))

    def loss(self, statistics: CategoryCounts, options: Options) -> float:
        logs = self._log_probabilities(statistics.columns + 1j * statistics.values)
        return float(-np.sum((statistics.counts + options.alpha) * logs.T))

    def sample(self, code: int, n: int, width: int, rng: np.random.RandomState) -> Floats:
        X = np.full((n, width), np.nan)  # stays so in a column that has no category
        ends = np.searchsorted(self.columns, np.arange(width + 1))
        for j in np.unique(self.columns):
            selected = slice(ends[j], ends[j + 1])
            X[:, j] = rng.choice(self.values[selected], n, p=self.shares[code, selected])
        return X
