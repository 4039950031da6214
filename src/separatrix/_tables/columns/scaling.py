"""The statistics by which numbers are scaled, computed so that they cannot overflow."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from separatrix._core.errors import DataError
from separatrix._core.preprocessing import Scaling
from separatrix._core.types import Floats

# Numbers that are closer than this count as equal, as dividing by their distance may overflow.
MIN_SPREAD = 1e-300
# Up to this size, no difference of two numbers overflows.
_MAX_MAGNITUDE = 1e300
_QUANTILES = 65


def check_magnitude(x: Floats, location: Callable[[int], str]) -> None:
    if (huge := np.abs(x) > _MAX_MAGNITUDE).any():
        k = int(np.argmax(huge))
        raise DataError(
            f"{location(k)}: {x[k]:g} is too large to scale, past {_MAX_MAGNITUDE:g}."
            " If it marks a missing value, give it to --na; otherwise use a larger unit."
        )


def fit_scaling(X: Floats, scaling: Scaling) -> tuple[Floats, Floats]:
    """Return each column's centre and scale. Binary ones are not scaled, lest a rare 1 be huge."""
    low, high = X.min(axis=0), X.max(axis=0)
    if scaling == "raw":
        return np.zeros_like(low), np.ones_like(low)
    varies = high - low >= MIN_SPREAD
    half = np.where(varies, high / 2 - low / 2, 0.5)
    if scaling == "unit":
        return low, 2 * half
    Z = (X / 2 - low / 2) / half  # No square of this can overflow.
    centre, scale = low + 2 * (half * Z.mean(axis=0)), half * (2 * Z.std(axis=0))
    binary = ((X == 0) | (X == 1)).all(axis=0)
    return np.where(binary, 0.0, centre), np.where(binary | ~varies, 1.0, scale)


def empirical_cdf(x: Floats) -> Floats:
    """Return a 2 × m array: quantiles, and then their mid-ranks, from 0 to 1.

    The rows are empty unless x has a high skewness or kurtosis.
    """
    centre, scale = fit_scaling(x, "standard")
    z = (x - centre) / scale
    z = (z - z.mean()) / (z.std() or 1)
    ordered = np.sort(x)
    values = np.unique(ordered[np.linspace(0, len(x) - 1, _QUANTILES).astype(int)])
    values = values[np.append(True, np.diff(values) >= MIN_SPREAD)]
    if len(values) < 3 or (abs(np.mean(z * z * z)) < 1 and np.mean(np.square(z * z)) < 6):
        return np.empty((2, 0))
    ends = (np.searchsorted(ordered, values, side) for side in ("left", "right"))
    return np.array([values, sum(ends) / (2 * len(x))])


@dataclass(frozen=True)
class Moments:
    """Statistics of the cells that are not missing. `+` merges them (Chan, Golub and LeVeque)."""

    count: int = 0
    low: float = np.inf
    high: float = -np.inf
    mean: float = 0.0
    std: float = 0.0
    binary: bool = True

    @classmethod
    def of(cls, x: Floats) -> "Moments":
        x = x[~missing] if (missing := np.isnan(x)).any() else x
        if len(x) == 0:
            return cls()
        low, high = float(x.min()), float(x.max())
        unit = max(-low, high) or 1.0  # No square of x / unit can overflow.
        z = x / unit
        mean = float(z.mean())
        z -= mean
        binary = low >= 0 and high <= 1 and bool(((x == 0) | (x == 1)).all())
        return cls(len(x), low, high, unit * mean, unit * float(z @ z / len(z)) ** 0.5, binary)

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.count and other.count):
            return self if self.count else other
        count, shift = self.count + other.count, other.mean - self.mean
        a, b = np.sqrt([self.count / count, other.count / count])
        std = np.hypot(np.hypot(a * self.std, b * other.std), a * b * shift)
        ends = min(self.low, other.low), max(self.high, other.high)
        return Moments(count, *ends, self.mean + b * b * shift, std, self.binary & other.binary)

    def with_extremes(self, sample: Floats) -> Floats:
        """Add the minimum and maximum to a sample, so that it covers the whole range."""
        return np.append(sample, [self.low, self.high] if self.count else [])
