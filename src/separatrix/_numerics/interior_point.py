"""A primal-dual interior-point method for the SVM's dual, where SMO would be slow:

    maximise tᵀβ − ½ βᵀKβ   subject to   lower ≤ β ≤ upper,  Σ β = total.

With f = Kβ + b, the optimum has t − f = z_upper − z_lower, where each z is non-negative and zero
unless β is at that bound. Mehrotra's predictor-corrector method follows the central path, on which
each z times its bound's slack equals μ, as μ falls. Some 10 to 40 steps suffice, whatever C and
the units.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg, sparse

from separatrix._core.types import Array, Floats, Matrix
from separatrix._numerics.linear_algebra import cholesky_solver, weighted_gram
from separatrix._runtime.monitor import Monitor

Direction = Callable[[Floats], tuple[Floats, Floats]]

_MAX_STEPS = 150
_PRECISION = 1e-14


class NewtonSystem(Protocol):
    """One way to hold K. The primal variables θ end with the intercept."""

    size: int

    def scores(self, beta: Floats, theta: Floats) -> Floats:
        """Return f."""

    def factor(self, D: Floats, beta: Floats, theta: Floats, total: float) -> Direction:
        """Return the map from h to the (Δβ, Δθ) with Δβ = D (h − Δf) that restore feasibility."""


class KernelSystem:
    """K is an explicit matrix, and θ is the intercept alone. A step costs n³/3."""

    size = 1

    def __init__(self, K: Floats) -> None:
        self._K = K

    def scores(self, beta: Floats, theta: Floats) -> Floats:
        return np.asarray(self._K @ beta + theta[0])

    def factor(self, D: Floats, beta: Floats, theta: Floats, total: float) -> Direction:
        moving = np.flatnonzero(D)
        H = self._K.copy() if len(moving) == len(D) else self._K[np.ix_(moving, moving)]
        H.flat[:: len(H) + 1] += 1 / D[moving]
        solve = cholesky_solver(H)
        per_intercept = solve(np.ones(len(H)))

        def direction(h: Floats) -> tuple[Floats, Floats]:
            step = solve(h[moving])
            d_b = (step.sum() + beta.sum() - total) / per_intercept.sum()
            d_beta = np.zeros(len(D))
            d_beta[moving] = step - d_b * per_intercept
            return d_beta, np.array([d_b])

        return direction


class FeatureSystem:
    """K = XXᵀ is never formed, and θ is the weights and intercept. A step costs n d².

    The weights are variables of their own. Taking them as Xᵀβ would lose every digit to
    cancellation when the columns are large.
    """

    def __init__(self, X: Matrix) -> None:
        ones = np.ones((X.shape[0], 1))
        self._A = sparse.hstack([X, ones], "csr") if sparse.issparse(X) else np.hstack([X, ones])
        self.size = X.shape[1] + 1
        self._penalised = np.append(np.ones(X.shape[1]), 0.0)

    def scores(self, beta: Floats, theta: Floats) -> Floats:
        return np.asarray(self._A @ theta)

    def factor(self, D: Floats, beta: Floats, theta: Floats, total: float) -> Direction:
        A = self._A
        solve = cholesky_solver(weighted_gram(A, D) + np.diag(self._penalised))
        infeasibility = A.T @ beta - self._penalised * theta
        infeasibility[-1] -= total

        def direction(h: Floats) -> tuple[Floats, Floats]:
            d_theta = solve(A.T @ (D * h) + infeasibility)
            d_beta = D * (h - A @ d_theta)
            # D spans many orders of magnitude, and magnifies the solve's error: refine once.
            correction = solve(A.T @ d_beta + infeasibility - self._penalised * d_theta)
            return d_beta - D * (A @ correction), d_theta + correction

        return direction


class _Point(NamedTuple):
    beta: Floats
    theta: Floats
    slack: Floats  # β − lower and upper − β, kept apart from β so that they keep their digits
    z: Floats  # z_lower and z_upper


class Solution(NamedTuple):
    beta: Floats
    theta: Floats
    steps: int


_SIGNS = np.array([[1.0], [-1.0]])


def interior_point(
    system: NewtonSystem,
    t: Floats,
    lower: Floats,
    upper: Floats,
    total: float,
    max_steps: int,
    monitor: Monitor,
) -> Solution:
    """Solve the problem above. β is always feasible, and exactly on the bounds that it reaches."""
    half = (upper - lower) / 2
    slack = np.array([half, half])
    point = _Point(lower + half, np.zeros(system.size), slack, np.ones(slack.shape))
    before, steps = point, 0
    with np.errstate(all="ignore"):
        while steps < min(max_steps, _MAX_STEPS) and not monitor.out_of_time():
            if np.sum(point.slack * point.z) <= _PRECISION * np.abs(point.beta).sum():
                break
            try:
                after = _step(system, t, total, point)
            except linalg.LinAlgError:
                break
            if not all(np.isfinite(part).all() for part in after):
                break
            before, point, steps = point, after, steps + 1
        # Towards the optimum one of each (slack, z) vanishes; the last step shows which. Unlike
        # a threshold, this needs no scale.
        at_bound = (point.slack / before.slack < point.z / before.z) & (point.slack < half)
        beta, theta = _crossover(system, t, lower, upper, total, point, at_bound)
    return Solution(_rebalanced(beta, lower, upper, total), theta, steps)


def _step(system: NewtonSystem, t: Floats, total: float, point: _Point) -> _Point:
    beta, theta, slack, z = point
    direction = system.factor(1 / (z / slack).sum(axis=0), beta, theta, total)
    residual = t - system.scores(beta, theta)

    def newton_step(products: Floats) -> tuple[_Point, float]:
        """Return the Newton step to slack × z = products, and the longest feasible step length."""
        d_beta, d_theta = direction(residual + (_SIGNS * products / slack).sum(axis=0))
        d_slack = _SIGNS * d_beta
        d_z = (products - z * d_slack) / slack - z
        shrinkage = max((-d_slack / slack).max(), (-d_z / z).max(), 1e-300)
        return _Point(d_beta, d_theta, d_slack, d_z), 1 / shrinkage

    mu = np.mean(slack * z)
    predictor, longest = newton_step(np.zeros_like(z))
    longest = min(longest, 1.0)
    predicted_mu = np.mean((slack + longest * predictor.slack) * (z + longest * predictor.z))
    # After a short predictor its second-order term is a poor guide, and is damped.
    second_order = predictor.slack * predictor.z * min(1.0, 4 * longest)
    corrector, longest = newton_step(mu * (predicted_mu / mu) ** 3 - second_order)
    length = min(1.0, 0.99 * longest)
    return _Point(*(old + length * change for old, change in zip(point, corrector, strict=True)))


def _crossover(
    system: NewtonSystem,
    t: Floats,
    lower: Floats,
    upper: Floats,
    total: float,
    point: _Point,
    at_bound: Array,
) -> tuple[Floats, Floats]:
    """Put multipliers on their bounds, and let the free ones make up for that by a Newton step."""
    beta = np.select(list(at_bound), [lower, upper], np.clip(point.beta, lower, upper))
    free = ~at_bound.any(axis=0)
    if free.any():
        D = np.where(free, 1 / (point.z / point.slack).sum(axis=0), 0.0)
        try:
            direction = system.factor(D, beta, point.theta, total)
        except linalg.LinAlgError:
            return beta, point.theta
        d_beta, d_theta = direction(t - system.scores(beta, point.theta))
        if np.all((lower <= beta + d_beta) & (beta + d_beta <= upper)):
            return beta + d_beta, point.theta + d_theta
    return beta, point.theta


def _rebalanced(beta: Floats, lower: Floats, upper: Floats, total: float) -> Floats:
    """Restore Σ β = total, moving free multipliers if they have enough slack."""
    excess = beta.sum() - total
    if abs(excess) <= 1e-15 * np.abs(beta).sum():
        return beta
    slack = np.minimum(beta - lower, upper - beta)
    if slack.sum() <= abs(excess):
        slack = beta - lower if excess > 0 else upper - beta
    return np.asarray(np.clip(beta - excess * (slack / slack.sum()), lower, upper))
