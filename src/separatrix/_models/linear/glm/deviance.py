"""Half the Poisson or gamma deviance under a log link, as a `Loss` for Newton's method.

For a score f, a row of either family costs

    w (eʳ − t (1 + r)),   where r = sign × (f − offset).

    | Row            | sign | offset | w   | t |
    | gamma          | −1   | log y  | s   | 1 |
    | Poisson, y > 0 | +1   | log y  | s y | 1 |
    | Poisson, y = 0 | +1   | log ȳ  | s ȳ | 0 |

Unlike the usual μ − y log μ + constant, this form keeps its digits when the fit is close. The dual
variables are ρ = sign × w (t − q) for q ≥ 0, and their value is Σ w (q − t − q log q) + ρ × offset.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np

from separatrix._core.types import Floats
from separatrix._models.linear.newton.losses import LossDerivatives
from separatrix._numerics.exponential import exp_neg
from separatrix._runtime.cached import cached_property
from separatrix._runtime.jit import jit

Family: TypeAlias = Literal["poisson", "gamma"]

# A Poisson target below this fraction of the mean counts as zero, so that eʳ cannot overflow.
_NEGLIGIBLE = 1e-200
# Even a constant target has this much deviance, for each unit of weight, as far as rounding goes.
_LEAST_SCALE, _MOST_SCALE = 1e-8, 1e8
_MAX_EXPONENT, _ROUNDING = 700.0, 1e-14
# The Taylor series of (eʳ − 1 − r) / r², top power first, and the range in which it is used.
_SERIES, _SERIES_RANGE = tuple(1 / math.factorial(k) for k in range(13, 1, -1)), 0.25


@dataclass(frozen=True)
class Deviance:
    sign: float
    offset: Floats
    w: Floats
    t: Floats
    log_mean: float  # the best constant score
    n_scores: int = 1

    @classmethod
    def of(cls, family: Family, y: Floats, shares: Floats) -> "Deviance":
        """`shares` are row weights that sum to 1."""
        mean = float(shares @ y) or 1.0
        if family == "gamma":
            return cls(-1.0, np.log(y), shares, np.ones(len(y)), math.log(mean))
        is_positive = y > _NEGLIGIBLE * mean
        y = np.where(is_positive, y, mean)
        return cls(1.0, np.log(y), shares * y, is_positive.astype(np.float64), math.log(mean))

    def subset(self, rows: slice) -> Self:
        return replace(self, offset=self.offset[rows], w=self.w[rows], t=self.t[rows])

    def value_and_derivatives(self, f: Floats) -> LossDerivatives:
        losses, neg_grad, curvature = np.empty(len(self.w)), np.empty_like(f), np.empty_like(f)
        _derivatives(
            f[0], self.sign, self.offset, self.w, self.t, losses, neg_grad[0], curvature[0]
        )
        return LossDerivatives(float(losses @ self.w), neg_grad, curvature)

    @cached_property
    def at_mean(self) -> float:
        null = self.value_and_derivatives(np.full((1, len(self.w)), self.log_mean)).value
        return null + _LEAST_SCALE * float(self.w.sum())

    def at_zero(self) -> float:
        """A score of zero means nothing in y's units, so the best constant stands in for it.

        It sets the floor under a gap's denominator, which a few huge counts must not raise.
        """
        return min(self.at_mean, _MOST_SCALE * len(self.w) * self._typical_weight)

    @cached_property
    def _typical_weight(self) -> float:
        return float(np.quantile(self.w[self.t > 0], 0.1)) if self.t.any() else math.inf

    def project(self, dual: Floats) -> Floats:
        # A row that a column fits by itself, as a rare level's, needs a variable of exactly zero.
        dual = np.where(np.abs(dual) < _ROUNDING * np.abs(dual).mean(), 0.0, dual)
        return np.asarray(self.sign * np.minimum(self.sign * dual, self.w * self.t))

    def dual_value(self, dual: Floats) -> float:
        q = np.maximum(self.t - self.sign * dual[0] / self.w, 1e-300)
        terms = (q - self.t) - q * np.log(q)  # It is flat at q = 1, so q's rounding is harmless.
        offsets = dual[0] @ (self.offset - self.log_mean) + dual.sum() * self.log_mean
        return float(terms @ self.w + offsets)


@jit
def _derivatives(
    f: Floats,
    sign: float,
    offset: Floats,
    w: Floats,
    t: Floats,
    losses: Floats,
    neg_grad: Floats,
    h: Floats,
) -> None:
    for k in range(len(f)):
        r = sign * (f[k] - offset[k])
        h[k] = exp_neg(-r) if r < _MAX_EXPONENT else np.inf
    for k in range(len(f)):
        r, series = sign * (f[k] - offset[k]), 0.0
        for coefficient in _SERIES:
            series = series * r + coefficient
        is_close = (abs(r) < _SERIES_RANGE) & (t[k] > 0)
        losses[k] = series * r * r if is_close else h[k] - t[k] * (1 + r)
        neg_grad[k] = series * r * r + r if is_close else h[k] - t[k]
    for k in range(len(f)):
        neg_grad[k] *= -sign * w[k]
        h[k] *= w[k]
