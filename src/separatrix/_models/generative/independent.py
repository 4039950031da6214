"""Families that need only the sum of each column in each class: counts and positive amounts."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.special import digamma, gammaln, polygamma

from separatrix._core.types import Array, Floats
from separatrix._formats.model_file.schema import Shaped, stored
from separatrix._models.generative.density import FLOOR, Density, Options, relative_distance
from separatrix._models.generative.masked import Cells, Classes, log_or_zero, ratio


@stored("GenerativeTally")
@dataclass(frozen=True)
class Tally:
    counts: Annotated[Floats, Shaped("k d", ge=0)]  # the weight of the observed cells
    sums: Annotated[Floats, Shaped("k d", ge=0)]
    base: Annotated[
        Floats, Shaped("d")
    ]  # the sum, over all classes, of what else the density depends on

    @classmethod
    def of(cls, cells: Cells, classes: Classes, base: Floats | None = None) -> "Tally":
        base = np.zeros(cells.values.shape[1]) if base is None else base
        return cls(classes.weight_outside(cells.missing), classes.sums(cells.values), base)

    def merged(self, other: "Tally") -> "Tally":
        return Tally(self.counts + other.counts, self.sums + other.sums, self.base + other.base)

    @property
    def pooled(self) -> Floats:
        """Each column's mean over all classes."""
        return ratio(self.sums.sum(axis=0), self.counts.sum(axis=0))

    @property
    def means(self) -> Floats:
        """Each class's means, or the pooled one where it has no cell."""
        return ratio(self.sums, self.counts, self.pooled)


class _Summed(Density):
    domain = "numbers from 0"

    @staticmethod
    def allows(values: Floats) -> Array:
        return values >= 0

    @classmethod
    def summarise(cls, cells: Cells, classes: Classes, options: Options) -> Tally:
        return Tally.of(cells, classes)

    @abstractmethod
    def terms(self) -> tuple[Floats, Floats]:
        """Return θ and A(θ), by class and column."""

    def scores(self, cells: Cells) -> Floats:
        return cells.linear_scores(*self.terms())

    def weights(self) -> tuple[Floats, Floats]:
        theta, terms = self.terms()
        return theta, terms.sum(axis=1)


@stored("GenerativeBernoulli")
@dataclass(frozen=True)
class Bernoulli(_Summed):
    odds: Annotated[
        Floats, Shaped("k d", gt=0)
    ]  # of a 1; unlike a probability, precise at both ends

    domain = "only 0 and 1"

    @staticmethod
    def allows(values: Floats) -> Array:
        return np.asarray((values == 0) | (values == 1))

    @classmethod
    def summarise(cls, cells: Cells, classes: Classes, options: Options) -> Tally:
        # Here `counts` is the weight of the zeros alone, which subtraction would blur.
        zeros = classes.weight_outside(cells.values + cells.missing)
        return Tally(zeros, classes.sums(cells.values), np.zeros(zeros.shape[1]))

    @classmethod
    def estimate(cls, tally: Tally, options: Options) -> Self:
        return cls((tally.sums + options.alpha) / (tally.counts + options.alpha))

    def terms(self) -> tuple[Floats, Floats]:
        return np.log(self.odds), -np.log1p(self.odds)

    def loss(self, tally: Tally, options: Options) -> float:
        ones, zeros = tally.sums + options.alpha, tally.counts + options.alpha
        return float(np.sum(ones * np.log1p(1 / self.odds) + zeros * np.log1p(self.odds)))

    def sample(self, code: int, n: int, width: int, rng: np.random.RandomState) -> Floats:
        odds = self.odds[code]
        return np.asarray(rng.random_sample((n, width)) < odds / (1 + odds), np.float64)


def _log_factorials(cells: Cells, classes: Classes) -> Floats:
    return np.asarray(classes.weights @ cells.map(lambda x: gammaln(x + 1)))


@stored("GenerativePoisson")
@dataclass(frozen=True)
class Poisson(_Summed):
    """Each class gets α further events, at the pooled rate. A column with no event is ignored."""

    rates: Annotated[Floats, Shaped("k d", ge=0)]

    @classmethod
    def summarise(cls, cells: Cells, classes: Classes, options: Options) -> Tally:
        return Tally.of(cells, classes, _log_factorials(cells, classes))

    @staticmethod
    def _smoothed(tally: Tally, alpha: float) -> tuple[Floats, Floats]:
        events = alpha * (tally.pooled > 0)
        return tally.sums + events, tally.counts + ratio(events, tally.pooled)

    @classmethod
    def estimate(cls, tally: Tally, options: Options) -> Self:
        return cls(ratio(*cls._smoothed(tally, options.alpha)))

    def terms(self) -> tuple[Floats, Floats]:
        return log_or_zero(self.rates), -self.rates

    def loss(self, tally: Tally, options: Options) -> float:
        events, exposure = self._smoothed(tally, options.alpha)
        fit = exposure * self.rates - events * log_or_zero(self.rates)
        return float(fit.sum() + tally.base.sum())

    def sample(self, code: int, n: int, width: int, rng: np.random.RandomState) -> Floats:
        return rng.poisson(self.rates[code], (n, width)).astype(np.float64)


@stored("GenerativeMultinomial")
@dataclass(frozen=True)
class Multinomial(_Summed):
    """All its columns share out one total, which says nothing about the class."""

    shares: Annotated[Floats, Shaped("k d", gt=0)]
    length: Annotated[Floats, Shaped("1", ge=0)]  # the mean total, for sampling

    @classmethod
    def summarise(cls, cells: Cells, classes: Classes, options: Options) -> Tally:
        base = _log_factorials(cells, classes)
        base -= classes.weights @ gammaln(cells.values.sum(axis=1) + 1) / len(base)
        return Tally.of(cells, classes, base)

    @staticmethod
    def _smoothed(tally: Tally, alpha: float) -> Floats:
        # A column with missing cells is scaled up to as many rows as the fullest has.
        return np.asarray(tally.means * tally.counts.max(axis=1, keepdims=True) + alpha)

    @classmethod
    def estimate(cls, tally: Tally, options: Options) -> Self:
        events = cls._smoothed(tally, options.alpha)
        return cls(events / events.sum(axis=1, keepdims=True), tally.pooled.sum(keepdims=True))

    @property
    def is_joint(self) -> bool:
        return True

    def terms(self) -> tuple[Floats, Floats]:
        return np.log(self.shares), np.zeros_like(self.shares)

    def scores(self, cells: Cells) -> Floats:
        # Given their own total, the observed counts are multinomial with renormalised shares.
        observed = np.maximum(cells.observed_sum(self.shares), self.shares.min(axis=1))
        totals = cells.values.sum(axis=1)[:, None]
        return np.asarray(cells.values @ np.log(self.shares).T - totals * np.log(observed))

    def loss(self, tally: Tally, options: Options) -> float:
        fit = self._smoothed(tally, options.alpha) * np.log(self.shares)
        return float(tally.base.sum() - fit.sum())

    def sample(self, code: int, n: int, width: int, rng: np.random.RandomState) -> Floats:
        # A Poisson total, shared out, is a set of independent Poisson counts.
        rates = self.length * self.shares[code]
        return rng.poisson(rates, (n, width)).astype(np.float64)


@stored("GenerativeExponential")
@dataclass(frozen=True)
class Exponential(_Summed):
    """A gamma density of shape 1. A column that is all zero is ignored."""

    means: Annotated[Floats, Shaped("k d", ge=0)]
    shapes: Annotated[Floats, Shaped("d", gt=0)]

    @classmethod
    def estimate(cls, tally: Tally, options: Options) -> Self:
        return cls(np.maximum(tally.means, FLOOR * tally.pooled), np.ones(len(tally.base)))

    def terms(self) -> tuple[Floats, Floats]:
        rates = ratio(self.shapes, self.means)
        return -rates, self.shapes * log_or_zero(rates)

    def loss(self, tally: Tally, options: Options) -> float:
        theta, terms = self.terms()
        shared = tally.counts.sum(axis=0) @ gammaln(self.shapes) - (self.shapes - 1) @ tally.base
        return float(shared - np.sum(theta * tally.sums + terms * tally.counts))

    def sample(self, code: int, n: int, width: int, rng: np.random.RandomState) -> Floats:
        return np.asarray(rng.gamma(self.shapes, self.means[code] / self.shapes, (n, width)))


@stored("GenerativeGamma")
@dataclass(frozen=True)
class Gamma(Exponential):
    """Each column has one shape, which the classes share."""

    domain = "numbers above 0"

    @staticmethod
    def allows(values: Floats) -> Array:
        return values > 0

    @classmethod
    def summarise(cls, cells: Cells, classes: Classes, options: Options) -> Tally:
        return Tally.of(cells, classes, classes.weights @ cells.map(log_or_zero))

    @classmethod
    def estimate(cls, tally: Tally, options: Options) -> Self:
        logs = np.sum(tally.counts * log_or_zero(tally.means), axis=0)
        excess = ratio(logs - tally.base, tally.counts.sum(axis=0), 1.0)
        return cls(tally.means, _gamma_shapes(np.maximum(excess, FLOOR)))

    def distance(self, other: Self) -> float:
        # A large shape is known only as well as the small difference that it is the inverse of.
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
