"""The losses of linear classifiers, as functions of the scores f alone.

Scores have one line for each score vector and one column for each row; y holds class numbers and
w the rows' weights. A row's *pull* ρ is minus the derivative of its weighted loss. Any pull in a
loss's domain is a dual variable: w loss(f) ≥ dual(ρ) − ρᵀf for all f.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._numerics.bits import bits_of_float64, float64_of_bits
from separatrix._numerics.exponential import decay
from separatrix._numerics.reassociate import plus
from separatrix._runtime.jit import jit, jit_inner

_TINY = 1e-300
_LN2 = math.log(2)
_CACHED_ROWS = 256
# log(1 + e) = 2 atanh(e / (2 + e)). For e ≤ 1 these terms give every digit, and they vectorise.
_ATANH_EVEN = tuple(2 / k for k in range(29, 0, -4))
_ATANH_ODD = tuple(2 / k for k in range(31, 0, -4))


class Expansion(NamedTuple):
    """A summed loss and its derivatives. See `curvature.py` for the form of the second."""

    value: float
    pull: Floats
    curvature: Floats


class Loss(Protocol):
    def expand(self, f: Floats, y: Ints, w: Floats) -> Expansion: ...

    def into_domain(self, pull: Floats, y: Ints, w: Floats) -> Floats:
        """Return a nearby pull that is a dual variable."""

    def dual(self, pull: Floats, y: Ints, w: Floats) -> float: ...

    def at_zero(self, scores: int) -> float:
        """Return the loss of a row whose scores are all zero."""


def signs(y: Ints) -> Floats:
    return 2.0 * y - 1


class Logistic:
    """log(1 + exp(−y f)) for two classes. The dual is the entropy of a distribution q."""

    def expand(self, f: Floats, y: Ints, w: Floats) -> Expansion:
        losses, pull, curvature = np.empty(len(y)), np.empty_like(f), np.empty_like(f)
        _logistic(f[0], y, w, losses, pull[0], curvature[0])
        return Expansion(float(losses @ w), pull, curvature)

    def into_domain(self, pull: Floats, y: Ints, w: Floats) -> Floats:
        return _in_box(pull, y, w)

    def dual(self, pull: Floats, y: Ints, w: Floats) -> float:
        return _entropy(np.abs(pull) / w, w)

    def at_zero(self, scores: int) -> float:
        return math.log(2)


class Softmax:
    """−log softmax(f)[y]. The pull is w (e(y) − q), and the dual is the entropy of q."""

    def expand(self, f: Floats, y: Ints, w: Floats) -> Expansion:
        pull, curvature = np.empty_like(f), np.empty_like(f)
        return Expansion(_softmax(f, y, w, pull, curvature), pull, curvature)

    def into_domain(self, pull: Floats, y: Ints, w: Floats) -> Floats:
        own = y, np.arange(len(y))
        pull = np.minimum(pull, 0)
        pull[own] = 0
        total = -pull.sum(axis=0)
        pull *= w / np.maximum(total, w)
        pull[own] = np.minimum(total, w)
        return pull

    def dual(self, pull: Floats, y: Ints, w: Floats) -> float:
        return _entropy(np.maximum(pull / -w, 0), w)

    def at_zero(self, scores: int) -> float:
        return math.log(scores)


class RoundedHinge(NamedTuple):
    """The hinge with its corner rounded: its slope grows by 1 over each `width`, up to `top`.

    The pull is α y with 0 ≤ α ≤ top × w, and the dual is α − width × α² / 2w. A row with a `lead`
    wants a margin of 1 + lead, which adds α × lead.
    """

    width: float
    top: float = 1.0
    lead: Floats | None = None

    def of_rows(self, rows: slice) -> "RoundedHinge":
        return self if self.lead is None else self._replace(lead=self.lead[rows])

    def expand(self, f: Floats, y: Ints, w: Floats) -> Expansion:
        losses, pull, curvature = np.empty(len(y)), np.empty_like(f), np.empty_like(f)
        scores = f[0] if self.lead is None else f[0] - signs(y) * self.lead
        _rounded_hinge(scores, y, w, self.width, self.top, losses, pull[0], curvature[0])
        return Expansion(float(losses @ w), pull, curvature)

    def into_domain(self, pull: Floats, y: Ints, w: Floats) -> Floats:
        return _in_box(pull, y, self.top * w)

    def dual(self, pull: Floats, y: Ints, w: Floats) -> float:
        alpha = np.abs(pull[0])
        extra = 0.0 if self.lead is None else alpha @ self.lead
        return float(alpha.sum() + extra - self.width / 2 * np.dot(alpha / w, alpha))

    def at_zero(self, scores: int) -> float:
        short = 1.0 if self.lead is None else 1 + float(self.lead.max())  # At most.
        slope = min(short / self.width, self.top)
        return slope * (short - self.width * slope / 2)


# max(0, 1 − y f)²
SQUARED_HINGE = RoundedHinge(0.5, math.inf)


class Hinge:
    """max(0, 1 − y f). The pull is α y with 0 ≤ α ≤ w, and the dual is α."""

    def expand(self, f: Floats, y: Ints, w: Floats) -> Expansion:
        sign = signs(y)
        short = np.maximum(1 - sign * f, 0)
        return Expansion(float(short[0] @ w), (short > 0) * sign * w, np.zeros_like(f))

    def into_domain(self, pull: Floats, y: Ints, w: Floats) -> Floats:
        return _in_box(pull, y, w)

    def dual(self, pull: Floats, y: Ints, w: Floats) -> float:
        return float(np.abs(pull).sum())

    def at_zero(self, scores: int) -> float:
        return 1.0


def log_loss(scores: int) -> Loss:
    return Logistic() if scores == 1 else Softmax()


def _in_box(pull: Floats, y: Ints, top: Floats | float) -> Floats:
    sign = signs(y)
    return np.asarray(sign * np.minimum(np.maximum(sign * pull, 0), top))


def _entropy(others: Floats, w: Floats) -> float:
    """Sum the entropies, given q for the wrong classes. Their sum keeps digits that 1 − q loses."""
    wrong = np.minimum(others.sum(axis=0), 1 - 2.0**-53)
    terms = (others * np.log(others + _TINY)).sum(axis=0) + (1 - wrong) * np.log1p(-wrong)
    return -float(terms @ w)


@jit_inner
def _log1p(e: float) -> float:
    """For −½ ≤ e ≤ 1."""
    s, even, odd = e / (2 + e), 0.0, 0.0
    square = s * s
    for coefficient in _ATANH_EVEN:
        even = even * (square * square) + coefficient
    for coefficient in _ATANH_ODD:
        odd = odd * (square * square) + coefficient
    return s * (even + square * odd)


@jit
def _logistic(f: Floats, y: Ints, w: Floats, losses: Floats, pull: Floats, h: Floats) -> None:
    for k in range(len(f)):
        h[k] = decay(abs(f[k]))
    for k in range(len(f)):
        losses[k] = _log1p(h[k])
    for k in range(len(f)):
        sign, e, weight = 1.0 if y[k] else -1.0, h[k], w[k]
        likelier, margin = 1 / (1 + e), sign * f[k]
        losses[k] += (abs(margin) - margin) / 2
        pull[k] = sign * weight * likelier * (e if margin > 0 else 1.0)
        h[k] = weight * e * likelier * likelier


@jit
def _softmax(f: Floats, y: Ints, w: Floats, pull: Floats, e: Floats) -> float:
    value, (m, n) = 0.0, f.shape
    top, rest, root = np.empty(_CACHED_ROWS), np.empty(_CACHED_ROWS), np.empty(_CACHED_ROWS)
    own_score, own = np.empty(_CACHED_ROWS), np.empty(_CACHED_ROWS)
    for start in range(0, n, _CACHED_ROWS):
        labels, weights = y[start : start + _CACHED_ROWS], w[start : start + _CACHED_ROWS]
        size = len(labels)
        for k in range(size):
            top[k], rest[k] = -np.inf, 0.0
        for c in range(m):
            scores = f[c, start:]
            for k in range(size):
                score, best = scores[k], top[k]
                top[k] = score if score > best else best
        for c in range(m):
            scores, line = f[c, start:], e[c, start:]
            for k in range(size):
                line[k] = decay(top[k] - scores[k])
            for k in range(size):
                rest[k] += line[k] * (0.0 if labels[k] == c else 1.0)
        for k in range(size):
            own_score[k], own[k] = f[labels[k], start + k], e[labels[k], start + k]
        for k in range(size):
            # The total is 2ᵖ (1 + r). Where p = 0, r is taken from the terms, to keep its digits.
            total = rest[k] + own[k]
            power = (bits_of_float64(total) >> 52) - 1023
            r = total * float64_of_bits((1023 - power) << 52) - 1
            log = np.int32(max(power, 0)) * _LN2 + _log1p(
                r if power > 0 else rest[k] + (own[k] - 1)
            )
            value = plus(value, weights[k] * (top[k] - own_score[k] + log))
        for k in range(size):
            share = 1 / (rest[k] + own[k])
            top[k], root[k] = weights[k] * share, math.sqrt(weights[k]) * share
        for c in range(m):
            pulls, line = pull[c, start:], e[c, start:]
            for k in range(size):
                pulls[k] = -top[k] * line[k]
                line[k] *= root[k]
        for k in range(size):
            pull[labels[k], start + k] = top[k] * rest[k]
    return value


@jit
def _rounded_hinge(
    f: Floats, y: Ints, w: Floats, width: float, top: float, losses: Floats, pull: Floats, h: Floats
) -> None:
    bend = 1 / width
    for k in range(len(f)):
        sign, weight = 1.0 if y[k] else -1.0, w[k]
        short = 1 - sign * f[k]
        slope = 0.0 if short <= 0 else short * bend
        h[k] = weight * (bend if (short > 0) & (slope <= top) else 0.0)
        slope = top if slope > top else slope
        losses[k], pull[k] = slope * (short - width * slope / 2), sign * weight * slope
