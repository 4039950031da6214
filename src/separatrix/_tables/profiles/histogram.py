"""The distribution of one variable in training, and whether new values have drifted from it.

A shift is measured by the population stability index (PSI), Σ (p − q) log(p / q) over bins. It is
large by chance in a few rows, so a shift counts only if a G-test also finds it significant.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from separatrix._core.types import Floats, Ints
from separatrix._formats.model_file.schema import Count, Finite, Sizes, require, stored

MAJOR_SHIFT = 0.25  # the usual limit on the PSI in credit scoring
# It is strict, because every column of every batch is tested, and rows are seldom independent.
_SIGNIFICANCE = 1e-8
_LEAST_SHARE = 1e-3  # of a bin. It keeps the PSI of an empty one finite.
# The test counts no more training rows than this, so one odd row is never significant.
_MOST_ROWS = 50_000
_BINS = 10
# Distances from the training range, in widths of that range.
_FAR, _EXTREME = 1, 20
_EXTREME_SHARE = 0.01  # So many extreme values need no test.


class Oddities(NamedTuple):
    """The counts that `predict` warns of. They add up over blocks."""

    rows: int
    missing: int
    far: int
    extreme: int


@stored("Histogram")
@dataclass(frozen=True)
class Histogram:
    edges: list[Finite]
    counts: list[Count]  # of the bins below, between and above the edges, then of missing values
    extremes: list[Finite]  # the least and the greatest value, or nothing if no value is far out

    def check(self, sizes: Sizes) -> None:
        require(self.edges == sorted(self.edges), "edges")
        require(len(self.counts) == len(self.edges) + 2 and sum(self.counts) > 0, "counts")
        require(len(self.extremes) in (0, 2) and self.extremes == sorted(self.extremes), "extremes")

    @classmethod
    def fit(cls, x: Floats, edges: Floats, has_range: bool) -> Self:
        present = x[~np.isnan(x)]
        extremes = [present.min(), present.max()] if has_range and len(present) else []
        return cls(edges.tolist(), _bin_counts(x, edges).tolist(), list(map(float, extremes)))

    def limits(self, widths: float = _EXTREME) -> tuple[float, float]:
        """Return the training range, widened on each side by so many times its own width."""
        if not self.extremes:
            return -np.inf, np.inf
        low, high = self.extremes
        margin = widths * (high - low or max(abs(high), 1.0))
        return low - margin, high + margin

    def oddities(self, x: Floats) -> Oddities:
        limits = self.limits(_FAR), self.limits(_EXTREME)
        outside = (int(np.count_nonzero((x < low) | (x > high))) for low, high in limits)
        return Oddities(len(x), int(np.count_nonzero(np.isnan(x))), *outside)

    @property
    def missing_share(self) -> float:
        return self.counts[-1] / sum(self.counts)

    def is_missing_more(self, found: Oddities) -> bool:
        return self._has_risen(self.counts[-1], found.missing, found.rows)

    def is_far_outside(self, found: Oddities) -> bool:
        # Of n + 1 rows from one source, two are outside the range of the others.
        is_common = self._has_risen(min(2, sum(self.counts)), found.far, found.rows)
        return is_common or found.extreme >= _EXTREME_SHARE * found.rows

    def shift(self, x: Floats) -> tuple[float, bool]:
        """Return the PSI of new values, and whether they have drifted."""
        return _compare(np.array(self.counts, float), _bin_counts(x, np.array(self.edges)))

    def _has_risen(self, before: int, now: int, rows: int) -> bool:
        trained = sum(self.counts)
        if now * trained <= before * rows:
            return False
        return _compare(np.array([before, trained - before], float), np.array([now, rows - now]))[1]


def decile_edges(x: Floats) -> Floats:
    """Return edges halfway between values, so that rounding moves no value to another bin."""
    values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
    if len(values) < 2:
        return np.empty(0)
    deciles = np.searchsorted(np.cumsum(counts), counts.sum() * np.arange(1, _BINS) / _BINS)
    below = np.unique(np.minimum(deciles, len(values) - 2))
    return np.asarray(values[below] / 2 + values[below + 1] / 2)


def _bin_counts(x: Floats, edges: Floats) -> Ints:
    bins = np.where(np.isnan(x), len(edges) + 1, np.searchsorted(edges, x))
    return np.bincount(bins, minlength=len(edges) + 2)


def _compare(before: Floats, now: Ints) -> tuple[float, bool]:
    """Return the PSI between two sets of counts, and whether it is both major and significant."""
    counts = np.array([before * min(1, _MOST_ROWS / before.sum()), now])
    counts = counts[:, counts.any(axis=0)]
    shares = counts / counts.sum(axis=1, keepdims=True)
    p, q = np.maximum(shares, _LEAST_SHARE)
    psi = float((p - q) @ np.log(p / q))
    if not psi > MAJOR_SHIFT:
        return psi, False
    g = 2 * scipy.special.xlogy(counts, shares / (counts.sum(axis=0) / counts.sum())).sum()
    return psi, bool(scipy.special.chdtrc(len(p) - 1, g) < _SIGNIFICANCE)
