"""Columns whose values are categories.

A category is known by the complex number column + i·value, so that one sorted array holds those
of every column. The category 0 is counted by subtraction, which keeps sparse input sparse.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy import sparse

from separatrix._core.types import Array, Floats, Ints, Matrix
from separatrix._formats.model_file.schema import INTEGERS, Shaped, stored
from separatrix._models.generative.density import Density, Options
from separatrix._models.generative.masked import Cells, Classes, with_stored


@stored("GenerativeFrequencies")
@dataclass(frozen=True)
class Frequencies:
    columns: Annotated[Ints, Shaped("c", INTEGERS)]  # of each category
    values: Annotated[Floats, Shaped("c")]
    counts: Annotated[Floats, Shaped("k c", ge=0)]

    def merged(self, other: "Frequencies") -> "Frequencies":
        parts = [(part.columns + 1j * part.values, part.counts) for part in (self, other)]
        keys = np.union1d(parts[0][0], parts[1][0])
        counts = np.zeros((len(self.counts), len(keys)))
        for own, weight in parts:
            counts[:, np.searchsorted(keys, own)] += weight
        return Frequencies(keys.real.astype(np.int64), keys.imag.copy(), counts)


def _entries(cells: Cells) -> tuple[Matrix, Array]:
    """Return a 0/1 matrix of the cells that are observed and not zero, and their categories."""
    X = sparse.csr_array(cells.values, copy=True)
    X.eliminate_zeros()
    return with_stored(X, np.ones(X.nnz)), X.indices + 1j * X.data


@stored("GenerativeCategorical")
@dataclass(frozen=True)
class Categorical(Density):
    columns: Annotated[Ints, Shaped("c", INTEGERS)]
    values: Annotated[Floats, Shaped("c")]
    shares: Annotated[Floats, Shaped("k c", gt=0)]

    @classmethod
    def summarise(cls, cells: Cells, classes: Classes, options: Options) -> Frequencies:
        marks, keys = _entries(cells)
        keys, places = np.unique(keys, return_inverse=True)
        indicators = (marks.data, places, marks.indptr)
        counts = classes.sums(sparse.csr_array(indicators, (marks.shape[0], len(keys))))
        zeros = classes.weight_outside(marks + cells.missing)
        with_zeros = np.flatnonzero(zeros.any(axis=0))
        return Frequencies(keys.real.astype(np.int64), keys.imag, counts).merged(
            Frequencies(with_zeros, np.zeros(len(with_zeros)), zeros[:, with_zeros])
        )

    @classmethod
    def estimate(cls, seen: Frequencies, options: Options) -> Self:
        counts = seen.counts + options.alpha
        totals = np.array([np.bincount(seen.columns, row)[seen.columns] for row in counts])
        return cls(seen.columns, seen.values, counts / totals)

    def _logs(self, keys: Array) -> Floats:
        """Return the log shares of these categories by class; 0 sums an unknown one out."""
        return np.asarray(self._table[self._places(keys)])

    @property
    def _table(self) -> Floats:
        return np.vstack([np.log(self.shares.T), np.zeros(len(self.shares))])

    def _places(self, keys: Array) -> Ints:
        known = np.append(self.columns + 1j * self.values, np.inf)
        places = np.searchsorted(known, keys)
        return np.where(known[places] == keys, places, len(self.values))

    def scores(self, cells: Cells) -> Floats:
        (marks, keys), (n, d) = _entries(cells), cells.values.shape
        zero = self._logs(np.arange(d) + 0j)
        parts = (marks.data, self._places(keys), marks.indptr)
        indicators = sparse.csr_array(parts, (n, len(self.values) + 1))
        return np.asarray(indicators @ self._table + cells.observed_sum(zero.T) - marks @ zero)

    def weights(self) -> tuple[Floats, Floats]:
        return np.log(self.shares), np.zeros(len(self.shares))

    def loss(self, seen: Frequencies, options: Options) -> float:
        logs = self._logs(seen.columns + 1j * seen.values)
        return float(-np.sum((seen.counts + options.alpha) * logs.T))

    def sample(self, code: int, n: int, width: int, rng: np.random.RandomState) -> Floats:
        X = np.full((n, width), np.nan)  # stays so in a column that has no category
        ends = np.searchsorted(self.columns, np.arange(width + 1))
        for j in np.unique(self.columns):
            own = slice(ends[j], ends[j + 1])
            X[:, j] = rng.choice(self.values[own], n, p=self.shares[code, own])
        return X
