"""Families whose sufficient statistic is the sum of each column in each class."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.special import digamma, gammaln, polygamma

from separatrix._core.types import Array, Floats
from separatrix._formats.model_file.schema import Shaped, stored
from separatrix._models.generative.density import FLOOR, Density, Options, relative_distance
from separatrix._models.generative.masked import MaskedMatrix, Membership, log_or_zero, safe_divide


@stored("GenerativeTally")
@dataclass(frozen=True)
class ColumnSums:
    counts: Annotated[Floats, Shaped("k d", ge=0)]  # the weight of the observed cells
    sums: Annotated[Floats, Shaped("k d", ge=0)]
    base: Annotated[Floats, Shaped("d")]  # Σ log x! or Σ log x over all classes, if needed

    def merged(self, other: "ColumnSums") -> "ColumnSums":
        return ColumnSums(
            self.counts + other.counts, self.sums + other.sums, self.base + other.base
        )

    @property
    def pooled(self) -> Floats:
        """Each column's mean over all classes."""
        return safe_divide(self.sums.sum(axis=0), self.counts.sum(axis=0))

    @property
    def means(self) -> Floats:
        """Each class's means, or the pooled one where it has no cell."""
        return safe_divide(self.sums, self.counts, self.pooled)


class _SumFamily(Density):
    domain = "numbers from 0"

    @staticmethod
    def in_support(values: Floats) -> Array:
        return values >= 0

    @classmethod
    def summarise(cls, cells: MaskedMatrix, classes: Membership, options: Options) -> ColumnSums:
        counts = classes.unmasked_weight(cells.missing)
        return ColumnSums(
            counts, classes.sums(cells.values), cls._log_base_measure(cells, classes.weights)
        )

    @staticmethod
    def _log_base_measure(cells: MaskedMatrix, weights: Floats) -> Floats:
        return np.zeros(cells.values.shape[1])

    @abstractmethod
    def natural_parameters(self) -> tuple[Floats, Floats]:
        """Return θ and A(θ), by class and column."""

    def scores(self, cells: MaskedMatrix) -> Floats:
        return cells.linear_scores(*self.natural_parameters())

    def weights(self) -> tuple[Floats, Floats]:
        theta, terms = self.natural_parameters()
        return theta, terms.sum(axis=1)


@stored("GenerativeBernoulli")
@dataclass(frozen=True)
class Bernoulli(_SumFamily):
    odds: Annotated[Floats, Shaped("k d", gt=0)]  # of a 1; precise near both 0 and 1

    domain = "only 0 and 1"

    @staticmethod
    def in_support(values: Floats) -> Array:
        return np.asarray((values == 0) | (values == 1))

    @classmethod
    def summarise(cls, cells: MaskedMatrix, classes: Membership, options: Options) -> ColumnSums:
        # Here `counts` is the weight of the zeros alone, which subtraction would make inexact.
        zeros = classes.unmasked_weight(cells.values + cells.missing)
        return ColumnSums(zeros, classes.sums(cells.values), np.zeros(zeros.shape[1]))

    @classmethod
    def estimate(cls, stats: ColumnSums, options: Options) -> Self:
        return cls((stats.sums + options.alpha) / (stats.counts + options.alpha))

    def natural_parameters(self) -> tuple[Floats, Floats]:
        return np.log(self.odds), -np.log1p(self.odds)

    def loss(self, stats: ColumnSums, options: Options) -> float:
        ones, zeros = stats.sums + options.alpha, stats.counts + options.alpha
        return float(np.sum(ones * np.log1p(1 / self.odds) + zeros * np.log1p(self.odds)))

    def sample(self, code: int, n: int, width: int, rng: np.random.RandomState) -> Floats:
        odds = self.odds[code]
        return np.asarray(rng.random_sample((n, width)) < odds / (1 + odds), np.float64)


@stored("GenerativePoisson")
@dataclass(frozen=True)
class Poisson(_SumFamily):
    """Each class gets a pseudo-count of α at the pooled rate. An all-zero column is ignored."""

    rates: Annotated[Floats, Shaped("k d", ge=0)]

    @staticmethod
    def _log_base_measure(cells: MaskedMatrix, weights: Floats) -> Floats:
        return np.asarray(weights @ cells.map(lambda x: gammaln(x + 1)))

    @staticmethod
    def _smoothed(stats: ColumnSums, alpha: float) -> tuple[Floats, Floats]:
        events = alpha * (stats.pooled > 0)
        return stats.sums + events, stats.counts + safe_divide(events, stats.pooled)

    @classmethod
    def estimate(cls, stats: ColumnSums, options: Options) -> Self:
        return cls(safe_divide(*cls._smoothed(stats, options.alpha)))

    def natural_parameters(self) -> tuple[Floats, Floats]:
        return log_or_zero(self.rates), -self.rates

    def loss(self, stats: ColumnSums, options: Options) -> float:
        events, exposure = self._smoothed(stats, options.alpha)
        fit = exposure * self.rates - events * log_or_zero(self.rates)
        return float(fit.sum() + stats.base.sum())

    def sample(self, code: int, n: int, width: int, rng: np.random.RandomState) -> Floats:
        return rng.poisson(self.rates[code], (n, width)).astype(np.float64)


@stored("GenerativeMultinomial")
@dataclass(frozen=True)
class Multinomial(_SumFamily):
    """The columns are one vector of counts, whose total says nothing about the class."""

    shares: Annotated[Floats, Shaped("k d", gt=0)]
    length: Annotated[Floats, Shaped("1", ge=0)]  # the mean total, for sampling

    @staticmethod
    def _log_base_measure(cells: MaskedMatrix, weights: Floats) -> Floats:
        totals = weights @ gammaln(cells.values.sum(axis=1) + 1)
        return np.asarray(
            Poisson._log_base_measure(cells, weights) - totals / cells.values.shape[1]
        )

    @staticmethod
    def _smoothed(stats: ColumnSums, alpha: float) -> Floats:
        # A column with missing cells is scaled up to the count of the most complete column.
        return np.asarray(stats.means * stats.counts.max(axis=1, keepdims=True) + alpha)

    @classmethod
    def estimate(cls, stats: ColumnSums, options: Options) -> Self:
        events = cls._smoothed(stats, options.alpha)
        return cls(events / events.sum(axis=1, keepdims=True), stats.pooled.sum(keepdims=True))

    @property
    def is_multivariate(self) -> bool:
        return True

    def natural_parameters(self) -> tuple[Floats, Floats]:
        return np.log(self.shares), np.zeros_like(self.shares)

    def scores(self, cells: MaskedMatrix) -> Floats:
        # Given their own total, the observed counts are multinomial with rescaled probabilities.
        observed = np.maximum(cells.observed_sum(self.shares), self.shares.min(axis=1))
        totals = cells.values.sum(axis=1)[:, None]
        return np.asarray(cells.values @ np.log(self.shares).T - totals * np.log(observed))

    def loss(self, stats: ColumnSums, options: Options) -> float:
        fit = self._smoothed(stats, options.alpha) * np.log(self.shares)
        return float(stats.base.sum() - fit.sum())

    def sample(self, code: int, n: int, width: int, rng: np.random.RandomState) -> Floats:
        # A multinomial with a Poisson total is a set of independent Poisson counts.
        rates = self.length * self.shares[code]
        return rng.poisson(rates, (n, width)).astype(np.float64)


@stored("GenerativeExponential")
@dataclass(frozen=True)
class Exponential(_SumFamily):
    """A gamma density of shape 1. A column that is all zero is ignored."""

    means: Annotated[Floats, Shaped("k d", ge=0)]
    shapes: Annotated[Floats, Shaped("d", gt=0)]

    @classmethod
    def estimate(cls, stats: ColumnSums, options: Options) -> Self:
        return cls(np.maximum(stats.means, FLOOR * stats.pooled), np.ones(len(stats.base)))

    def natural_parameters(self) -> tuple[Floats, Floats]:
        rates = safe_divide(self.shapes, self.means)
        return -rates, self.shapes * log_or_zero(rates)

    def loss(self, stats: ColumnSums, options: Options) -> float:
        theta, terms = self.natural_parameters()
        shared = stats.counts.sum(axis=0) @ gammaln(self.shapes) - (self.shapes - 1) @ stats.base
        return float(shared - np.sum(theta * stats.sums + terms * stats.counts))

    def sample(self, code: int, n: int, width: int, rng: np.random.RandomState) -> Floats:
        return np.asarray(rng.gamma(self.shapes, self.means[code] / self.shapes, (n, width)))


@stored("GenerativeGamma")
@dataclass(frozen=True)
class Gamma(Exponential):
    """Each column has one shape, which the classes share."""

    domain = "numbers above 0"

    @staticmethod
    def in_support(values: Floats) -> Array:
        return values > 0

    @staticmethod
    def _log_base_measure(cells: MaskedMatrix, weights: Floats) -> Floats:
        return np.asarray(weights @ cells.map(log_or_zero))

    @classmethod
    def estimate(cls, stats: ColumnSums, options: Options) -> Self:
        logs = np.sum(stats.counts * log_or_zero(stats.means), axis=0)
        excess = safe_divide(logs - stats.base, stats.counts.sum(axis=0), 1.0)
        return cls(stats.means, _gamma_shapes(np.maximum(excess, FLOOR)))

    def distance(self, other: Self) -> float:
        # A large shape is the inverse of a small, inexact difference, so compare the inverses.
        shapes = relative_distance(1 + 1 / self.shapes, 1 + 1 / other.shapes)
        return max(shapes, relative_distance(self.means, other.means))


def _gamma_shapes(excess: Floats) -> Floats:
    """Solve log a − ψ(a) = excess, by Newton's method in 1/a, where it is nearly linear."""
    start = (3 + np.sqrt(9 + 12 * excess)) / (12 * excess)  # from 1/(2a) + 1/(12a²)
    a = np.minimum(start, 1e3)
    for _ in range(8):
        slope = a * a * polygamma(1, a) - a
        a = 1 / (1 / a - (np.log(a) - digamma(a) - excess) / slope)
    # For a large shape the series is exact, and the difference would cancel.
    return np.asarray(np.where(start > 1e3, start, a))
