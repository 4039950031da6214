"""The losses of linear models, as functions of the scores f alone.

f has shape (scores, rows). A loss holds the targets and weights of its rows, so that the solver
sees neither. Dual variables ρ have the shape of f. By the Fenchel-Young inequality, any feasible ρ
gives

    loss(f) ≥ dual_value(ρ) − ρᵀf   for all f,

with equality if ρ is the negative gradient at f.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from separatrix._core.types import Floats, Ints
from separatrix._numerics.bits import bits_of_float64, float64_of_bits
from separatrix._numerics.exponential import exp_neg
from separatrix._numerics.reassociate import plus
from separatrix._runtime.jit import jit, jit_inner

_TINY = 1e-300
_LN2 = math.log(2)
_CACHED_ROWS = 256
# The series of log(1 + e) = 2 atanh(e / (2 + e)). Unlike libm's log1p, it vectorises.
_ATANH_EVEN = tuple(2 / k for k in range(29, 0, -4))
_ATANH_ODD = tuple(2 / k for k in range(31, 0, -4))


class LossDerivatives(NamedTuple):
    """A summed loss and its derivatives. See `curvature.py` for the form of the second."""

    value: float
    neg_grad: Floats
    curvature: Floats


class Loss(Protocol):
    """A weighted loss of the samples' scores, summed over them. It is convex and never negative."""

    @property
    def n_scores(self) -> int: ...

    def subset(self, rows: slice) -> Self:
        """Return the loss of these rows alone."""

    def value_and_derivatives(self, f: Floats) -> LossDerivatives: ...

    def at_zero(self) -> float:
        """Return the loss where all scores are zero, or a like scale for its rounding errors."""

    def project(self, dual: Floats) -> Floats:
        """Return feasible dual variables near these. Shrinking them must keep them feasible."""

    def dual_value(self, dual: Floats) -> float:
        """Return −loss*(−ρ), where loss* is the convex conjugate."""


@dataclass(frozen=True)
class _ClassLoss:
    y: Ints  # each row's class, from 0
    w: Floats
    n_scores: int = 1

    def subset(self, rows: slice) -> Self:
        return replace(self, y=self.y[rows], w=self.w[rows])

    def project(self, dual: Floats) -> Floats:
        return _clip_to_box(dual, self.y, self.w)


class Logistic(_ClassLoss):
    """log(1 + exp(−y f)) for two classes. The dual value is the entropy of a distribution q."""

    def value_and_derivatives(self, f: Floats) -> LossDerivatives:
        losses, neg_grad, curvature = np.empty(len(self.y)), np.empty_like(f), np.empty_like(f)
        _logistic(f[0], self.y, self.w, losses, neg_grad[0], curvature[0])
        return LossDerivatives(float(losses @ self.w), neg_grad, curvature)

    def at_zero(self) -> float:
        return float(self.w.sum()) * _LN2

    def dual_value(self, dual: Floats) -> float:
        return _entropy(np.abs(dual) / self.w, self.w)


class Softmax(_ClassLoss):
    """−log softmax(f)[y]. With ρ = w (onehot(y) − q), the dual value is the entropy of q."""

    def value_and_derivatives(self, f: Floats) -> LossDerivatives:
        neg_grad, curvature = np.empty_like(f), np.empty_like(f)
        return LossDerivatives(
            _softmax(f, self.y, self.w, neg_grad, curvature), neg_grad, curvature
        )

    def at_zero(self) -> float:
        return float(self.w.sum()) * math.log(self.n_scores)

    def project(self, dual: Floats) -> Floats:
        true_class, w = (self.y, np.arange(len(self.y))), self.w
        dual = np.minimum(dual, 0)
        dual[true_class] = 0
        total = -dual.sum(axis=0)
        dual *= w / np.maximum(total, w)
        dual[true_class] = np.minimum(total, w)
        return dual

    def dual_value(self, dual: Floats) -> float:
        return _entropy(np.maximum(dual / -self.w, 0), self.w)


class Hinge(_ClassLoss):
    """max(0, 1 − y f). With ρ = α y and 0 ≤ α ≤ w, the dual value is Σ α."""

    def value_and_derivatives(self, f: Floats) -> LossDerivatives:
        sign = signs(self.y)
        slack = np.maximum(1 - sign * f, 0)
        return LossDerivatives(
            float(slack[0] @ self.w), (slack > 0) * sign * self.w, np.zeros_like(f)
        )

    def at_zero(self) -> float:
        return float(self.w.sum())

    def dual_value(self, dual: Floats) -> float:
        return float(np.abs(dual).sum())


@dataclass(frozen=True, kw_only=True)
class HuberHinge(_ClassLoss):
    """The hinge with a quadratic corner: its slope is slack / `width`, up to `max_slope`.

    With ρ = α y and 0 ≤ α ≤ max_slope × w, the dual value is Σ α − width × α² / 2w. A `shift`
    raises each row's target margin to 1 + shift, which adds Σ α × shift.
    """

    width: float
    max_slope: float = 1.0
    shift: Floats | None = None

    def subset(self, rows: slice) -> Self:
        shift = None if self.shift is None else self.shift[rows]
        return replace(self, y=self.y[rows], w=self.w[rows], shift=shift)

    def value_and_derivatives(self, f: Floats) -> LossDerivatives:
        y, w = self.y, self.w
        losses, neg_grad, curvature = np.empty(len(y)), np.empty_like(f), np.empty_like(f)
        scores = f[0] if self.shift is None else f[0] - signs(y) * self.shift
        _huber_hinge(scores, y, w, self.width, self.max_slope, losses, neg_grad[0], curvature[0])
        return LossDerivatives(float(losses @ w), neg_grad, curvature)

    def at_zero(self) -> float:
        slack = 1.0 if self.shift is None else 1 + float(self.shift.max())  # An upper bound.
        slope = min(slack / self.width, self.max_slope)
        return float(self.w.sum()) * (slope * (slack - self.width * slope / 2))

    def project(self, dual: Floats) -> Floats:
        return _clip_to_box(dual, self.y, self.max_slope * self.w)

    def dual_value(self, dual: Floats) -> float:
        alpha = np.abs(dual[0])
        extra = 0.0 if self.shift is None else alpha @ self.shift
        return float(alpha.sum() + extra - self.width / 2 * np.dot(alpha / self.w, alpha))


def squared_hinge(y: Ints, w: Floats) -> Loss:
    """Return max(0, 1 − y f)²."""
    return HuberHinge(y, w, width=0.5, max_slope=math.inf)


def log_loss(y: Ints, w: Floats, n_scores: int) -> Loss:
    return Logistic(y, w) if n_scores == 1 else Softmax(y, w, n_scores)


def signs(y: Ints) -> Floats:
    return 2.0 * y - 1


def _clip_to_box(dual: Floats, y: Ints, upper: Floats) -> Floats:
    sign = signs(y)
    return np.asarray(sign * np.minimum(np.maximum(sign * dual, 0), upper))


def _entropy(others: Floats, w: Floats) -> float:
    """Sum the entropies, given q for the wrong classes. Their sum is more accurate than 1 − q."""
    wrong = np.minimum(others.sum(axis=0), 1 - 2.0**-53)
    terms = (others * np.log(others + _TINY)).sum(axis=0) + (1 - wrong) * np.log1p(-wrong)
    return -float(terms @ w)


@jit_inner
def _log1p(e: float) -> float:
    """Return log(1 + e) to full precision, for −½ ≤ e ≤ 1."""
    s, even, odd = e / (2 + e), 0.0, 0.0
    square = s * s
    for coefficient in _ATANH_EVEN:
        even = even * (square * square) + coefficient
    for coefficient in _ATANH_ODD:
        odd = odd * (square * square) + coefficient
    return s * (even + square * odd)


@jit
def _logistic(f: Floats, y: Ints, w: Floats, losses: Floats, neg_grad: Floats, h: Floats) -> None:
    for k in range(len(f)):
        h[k] = exp_neg(abs(f[k]))
    for k in range(len(f)):
        losses[k] = _log1p(h[k])
    for k in range(len(f)):
        sign, e, weight = 1.0 if y[k] else -1.0, h[k], w[k]
        p_max, margin = 1 / (1 + e), sign * f[k]
        losses[k] += (abs(margin) - margin) / 2
        neg_grad[k] = sign * weight * p_max * (e if margin > 0 else 1.0)
        h[k] = weight * e * p_max * p_max


@jit
def _softmax(f: Floats, y: Ints, w: Floats, neg_grad: Floats, e: Floats) -> float:
    value, (m, n) = 0.0, f.shape
    top, rest, root = np.empty(_CACHED_ROWS), np.empty(_CACHED_ROWS), np.empty(_CACHED_ROWS)
    true_score, true_exp = np.empty(_CACHED_ROWS), np.empty(_CACHED_ROWS)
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
            scores, exps = f[c, start:], e[c, start:]
            for k in range(size):
                exps[k] = exp_neg(top[k] - scores[k])
            for k in range(size):
                rest[k] += exps[k] * (0.0 if labels[k] == c else 1.0)
        for k in range(size):
            true_score[k], true_exp[k] = f[labels[k], start + k], e[labels[k], start + k]
        for k in range(size):
            # The total is 2ᵖ (1 + r). Where p = 0, r is summed directly, to avoid cancellation.
            total = rest[k] + true_exp[k]
            power = (bits_of_float64(total) >> 52) - 1023
            r = total * float64_of_bits((1023 - power) << 52) - 1
            log = np.int32(max(power, 0)) * _LN2 + _log1p(
                r if power > 0 else rest[k] + (true_exp[k] - 1)
            )
            value = plus(value, weights[k] * (top[k] - true_score[k] + log))
        for k in range(size):
            inverse_total = 1 / (rest[k] + true_exp[k])
            top[k], root[k] = weights[k] * inverse_total, math.sqrt(weights[k]) * inverse_total
        for c in range(m):
            residuals, exps = neg_grad[c, start:], e[c, start:]
            for k in range(size):
                residuals[k] = -top[k] * exps[k]
                exps[k] *= root[k]
        for k in range(size):
            neg_grad[labels[k], start + k] = top[k] * rest[k]
    return value


@jit
def _huber_hinge(
    f: Floats,
    y: Ints,
    w: Floats,
    width: float,
    max_slope: float,
    losses: Floats,
    neg_grad: Floats,
    h: Floats,
) -> None:
    inverse_width = 1 / width
    for k in range(len(f)):
        sign, weight = 1.0 if y[k] else -1.0, w[k]
        slack = 1 - sign * f[k]
        slope = 0.0 if slack <= 0 else slack * inverse_width
        h[k] = weight * (inverse_width if (slack > 0) & (slope <= max_slope) else 0.0)
        slope = max_slope if slope > max_slope else slope
        losses[k], neg_grad[k] = slope * (slack - width * slope / 2), sign * weight * slope
