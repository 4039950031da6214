"""How close a kernel machine is to its optimum, from its multipliers and intercepts alone."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from benchmarks.datasets import Array

# A multiplier within this share of C of a bound is on it: float32 solvers land a few bits off.
_BOUND_ROUNDING = 1e-6
_BLOCK_NUMBERS = 2**22
# Sparse rows with no more columns than this multiply faster when dense.
_FEW_COLUMNS = 1000


class Parameters(NamedTuple):
    """A fitted model, in scikit-learn's layout."""

    support: Array
    dual_coef: Array
    intercept: Array

    @classmethod
    def of(cls, model: Any) -> Self:
        return cls(
            np.array(model.support_, np.int64),
            np.array(_dense(model.dual_coef_), np.float64),
            np.array(model.intercept_, np.float64),
        )


class Quality(NamedTuple):
    kkt_violation: float
    gap: float  # (primal − dual) / primal
    objective: float


def measure(
    model: Parameters, X: Any, y: Array, C: float, gamma: float, kernel: str = "rbf"
) -> Quality:
    """Return the worst violation and gap over pairs of classes, and the summed objective.

    The polynomial kernel has degree 3, and neither it nor the sigmoid has a constant.
    """
    from sklearn.metrics.pairwise import pairwise_kernels  # Late: measured processes import this.

    K = partial(pairwise_kernels, metric=kernel, filter_params=True, gamma=gamma, degree=3, coef0=0)
    X = _dense(X) if X.shape[1] <= _FEW_COLUMNS else X
    members = [np.flatnonzero(y == label) for label in np.unique(y)]
    # A pair's score favours its first class, except that scikit-learn flips a two-class model.
    sign = -1.0 if len(members) == 2 else 1.0
    beta = np.zeros((len(y), len(members) - 1))
    beta[model.support] = sign * model.dual_coef.T
    # shares[c][:, o] is what class c adds to every row's score against its o-th opponent.
    supports = [np.intersect1d(rows, model.support) for rows in members]
    shares = [_kernel_times(K, X, X[rows], beta[rows]) for rows in supports]

    pairs = []
    for (i, j), b in zip(combinations(range(len(members)), 2), model.intercept, strict=True):
        rows = np.concatenate([members[i], members[j]])
        side = np.repeat([1.0, -1.0], [len(members[i]), len(members[j])])
        alpha = side * np.concatenate([beta[members[i], j - 1], beta[members[j], i]])
        f = shares[i][rows, j - 1] + shares[j][rows, i]
        pairs.append(_measure_pair(side, alpha, f, sign * b, C))
    violations, gaps, objectives = np.transpose(pairs)
    return Quality(float(violations.max()), float(gaps.max()), float(objectives.sum()))


def _measure_pair(y: Array, alpha: Array, f: Array, b: float, C: float) -> Quality:
    """Measure one pair, with y = ±1 and scores f before the intercept b."""
    half_norm = (alpha * y) @ f / 2
    primal = half_norm + C * np.maximum(1 - y * (f + b), 0).sum()
    dual = alpha.sum() - half_norm

    # At the optimum, b is at least y − f where α y can rise, and at most y − f where it can fall.
    below_top, above_zero = alpha < C * (1 - _BOUND_ROUNDING), alpha > C * _BOUND_ROUNDING
    floor = np.max(y - f, where=np.where(y > 0, below_top, above_zero), initial=b)
    ceiling = np.min(y - f, where=np.where(y > 0, above_zero, below_top), initial=b)
    # Multipliers that break their constraints could show any gap, so that counts too.
    infeasibility = np.max([abs(alpha @ y), -alpha.min(), alpha.max() - C]) / C
    return Quality(np.maximum(floor - ceiling, infeasibility), (primal - dual) / primal, primal)


def measure_svr(
    model: Parameters, X: Array, y: Array, C: float, epsilon: float, gamma: float
) -> Quality:
    """Measure a support vector regression with the RBF kernel."""
    (beta, f), b, rounding = _expansion(model, X, gamma), model.intercept[0], C * _BOUND_ROUNDING
    primal = beta @ f / 2 + C * np.maximum(abs(y - f - b) - epsilon, 0).sum()
    dual = beta @ y - epsilon * abs(beta).sum() - beta @ f / 2
    rising = y - f - np.where(beta >= -rounding, epsilon, -epsilon)
    falling = y - f + np.where(beta <= rounding, epsilon, -epsilon)
    floor = np.max(rising, where=beta < C - rounding, initial=b)
    ceiling = np.min(falling, where=beta > rounding - C, initial=b)
    infeasibility = max(abs(beta.sum()), abs(beta).max() - C) / C
    return Quality(max(floor - ceiling, infeasibility), (primal - dual) / primal, primal)


def measure_one_class(model: Parameters, X: Array, nu: float, gamma: float) -> Quality:
    """Measure a one-class SVM with the RBF kernel. Its objective is negative."""
    (beta, f), b, total = _expansion(model, X, gamma), model.intercept[0], nu * len(X)
    primal = beta @ f / 2 + total * b + np.maximum(-f - b, 0).sum()
    floor = np.max(-f, where=beta < 1 - _BOUND_ROUNDING, initial=b)
    ceiling = np.min(-f, where=beta > _BOUND_ROUNDING, initial=b)
    infeasibility = max(abs(beta.sum() - total), -beta.min(), beta.max() - 1)
    gap = (primal + beta @ f / 2) / abs(primal)
    return Quality(max(floor - ceiling, infeasibility), gap, primal)


def measure_ridge(c: Array, X: Array, y: Array, alpha: float, gamma: float) -> Quality:
    """Measure the coefficients of a kernel ridge regression with the RBF kernel."""
    _, f = _expansion(Parameters(np.arange(len(c)), c[None], np.zeros(1)), X, gamma)
    primal, residual = (y - f) @ (y - f) + alpha * c @ f, y - f - alpha * c
    return Quality(abs(residual).max(), residual @ residual / primal, primal)


def _expansion(model: Parameters, X: Array, gamma: float) -> tuple[Array, Array]:
    """Return each row's multiplier, and its score before the intercept."""
    from sklearn.metrics.pairwise import rbf_kernel

    beta, K = np.zeros(len(X)), partial(rbf_kernel, gamma=gamma)
    beta[model.support] = model.dual_coef[0]
    return beta, _kernel_times(K, X, X[model.support], model.dual_coef.T)[:, 0]


def _kernel_times(K: Callable[[Any, Any], Array], X: Any, Z: Any, weights: Array) -> Array:
    """Return K(X, Z) @ weights, a block of rows at a time."""
    if not len(weights):
        return np.zeros((X.shape[0], weights.shape[1]))
    step = _BLOCK_NUMBERS // len(weights)
    return np.concatenate([K(X[k : k + step], Z) @ weights for k in range(0, X.shape[0], step)])


def _dense(X: Any) -> Array:
    return X.toarray() if hasattr(X, "toarray") else X
